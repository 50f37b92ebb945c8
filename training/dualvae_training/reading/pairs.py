"""Merge the rows of each user-item pair, with a result that does not depend on their order."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numba import int32, int64
from numpy.typing import NDArray

from dualvae_model.arrays import Indices
from dualvae_model.compiled import kernel
from dualvae_model.events.signals import Signal
from dualvae_training.reading.columns import BATCH_ROWS, Mask
from dualvae_training.reading.rows import Rows

Value = TypeVar("Value", bound=np.generic)

_MAX_COUNT = 2**30


@dataclass(frozen=True)
class Pairs:
    keys: NDArray[np.int64]
    signals: NDArray[np.int8]
    counts: Indices
    times: NDArray[np.float64]
    positions: Indices


def merge_pairs(keys: NDArray[np.int64], rows: Rows) -> Pairs:
    """One entry for each distinct key of a live row, in order. `keys` is used up."""
    keys, order = _sort(keys, rows.live)
    # Most pairs have one row, and are done.
    count, merged, repeats, starts = _first_of_each(keys, order)
    first = order[:count]
    signals, times = _gather(rows.signals, first), _gather(rows.times, first)
    pairs = Pairs(keys[:count], signals.copy(), _occasions(rows, first), times, first)
    order, bounds = repeats, np.append(np.flatnonzero(starts), len(repeats))
    # A batch of whole pairs at a time bounds the memory, should most rows be repeats.
    edges = np.unique(np.searchsorted(bounds, [*range(0, len(order), BATCH_ROWS), len(order)]))
    for begin, end in pairwise(edges):
        batch, part = merged[begin:end], slice(bounds[begin], bounds[end])
        results = _merge_repeats(rows, order[part], starts[part])
        pairs.signals[batch], pairs.counts[batch], last_times = results
        if times.flags.writeable:
            times[batch] = last_times
    pairs.positions[merged] = np.maximum.reduceat(order, bounds[:-1])
    return pairs


def _sort(keys: NDArray[np.int64], live: Mask) -> tuple[NDArray[np.int64], Indices]:
    """The live rows' keys in order, and those rows."""
    keys[~live] = -1
    dropped = len(live) - np.count_nonzero(live)
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        order = np.argsort(keys)[dropped:].astype(np.int32)
        return keys[order], order
    # Sorting keys that carry their row is several times faster than argsort.
    for first in range(0, len(keys), BATCH_ROWS):
        part = keys[first : first + BATCH_ROWS]
        part <<= row_bits
        part |= np.arange(first, first + len(part))
    keys.sort()
    keys = keys[dropped:]
    order = keys.astype(np.int32)
    order &= (1 << row_bits) - 1
    keys >>= row_bits
    return keys, order


@kernel(int64[::1], int32[::1])
def _first_of_each(keys: NDArray[np.int64], order: Indices) -> tuple[int, Indices, Indices, Mask]:
    """Move each run's first key and row to the front, in place, and count the runs.

    Also the runs with several rows, all of those rows, and which of them start a run.
    """
    merged, repeats = np.empty(len(keys) // 2, np.int32), np.empty_like(order)
    starts = np.empty(len(keys), np.bool_)
    count = runs = rows = start = 0
    for end in range(1, len(keys) + 1):
        if end < len(keys) and keys[end] == keys[start]:
            continue
        if end - start > 1:
            merged[runs], runs = count, runs + 1
            for place in range(start, end):
                repeats[rows], starts[rows], rows = order[place], place == start, rows + 1
        keys[count], order[count] = keys[start], order[start]
        count, start = count + 1, end
    return count, merged[:runs], repeats[:rows], starts[:rows]


def _gather(values: NDArray[Value], index: Indices) -> NDArray[Value]:
    """A column that the file lacks is one broadcast value, and stays so."""
    return values[index] if values.strides[0] else np.broadcast_to(values[0], len(index))


def _occasions(rows: Rows, index: Indices) -> Indices:
    repeats = rows.repeats[index if rows.repeats.strides[0] else [0]]
    counts = np.ceil(np.fmax(repeats, 1).clip(max=_MAX_COUNT))
    return np.broadcast_to(counts, len(index)).astype(np.int32)


def _merge_repeats(
    rows: Rows, index: Indices, starts: Mask
) -> tuple[NDArray[np.int8], Indices, NDArray[np.float64]]:
    """The signal, count and last time of each run of rows that `starts` marks."""
    at, pair = np.flatnonzero(starts), np.cumsum(starts, dtype=np.int32) - 1
    signals, times = rows.signals[index], rows.times[index]
    interest = signals > Signal.REJECTION
    merged = np.maximum.reduceat(signals, at)
    # Only a pair with rows both for and against the item needs a verdict.
    mixed = (merged > Signal.REJECTION) & ~np.logical_and.reduceat(interest, at)
    if (contested := mixed[pair]).any():
        merged[mixed] *= ~_is_rejected(rows, index[contested], np.flatnonzero(starts[contested]))
    # A return is not an occasion, nor the last time that the item was chosen.
    times[~interest & (merged > Signal.REJECTION)[pair]] = np.nan
    counts = _count(rows, index[interest], pair[interest], len(at))
    return merged, counts, np.fmax.reduceat(times, at)


def _is_rejected(rows: Rows, index: Indices, at: NDArray[np.intp]) -> Mask:
    signals, bought = rows.signals[index], rows.bought[index]
    times = np.fmax(rows.times[index], np.finfo(np.float64).min)
    interest = signals > Signal.REJECTION

    def latest(chosen: Mask) -> NDArray[np.float64]:
        return np.maximum.reduceat(np.where(chosen, times, -np.inf), at)

    # Only a later opinion undoes a dislike or a low rating: looking at the item again does not.
    against = latest(~interest & (bought >= 0))
    in_favour = latest(interest & ((signals == Signal.LIKE) | ~np.isnan(rows.ratings[index])))
    disliked = (against > -np.inf) & (against >= in_favour)
    # Quantities such as 0.1 kg don't cancel exactly.
    net, moved = (np.add.reduceat(units, at, dtype=np.float64) for units in (bought, abs(bought)))
    returned: Mask = (moved > 0) & (net <= 1e-6 * moved)
    return disliked | returned


def _count(rows: Rows, index: Indices, pair: Indices, length: int) -> Indices:
    """Rows of one moment and one visit, such as two lines of an invoice, are one occasion."""
    times, visits = rows.times[index], rows.visits.codes[index]
    occasions = _occasions(rows, index)
    if (placed := ~np.isnan(times) | (visits > 0)).any():
        group = pair[placed].astype(np.int64)
        for part in (times, visits) if visits.any() else (times,):
            group = _ranks(group * len(index) + _ranks(part[placed]))
        largest, owner = np.zeros((2, group.max() + 1), np.int32)
        np.maximum.at(largest, group, occasions[placed])
        owner[group] = pair[placed]
        pair, occasions = np.append(pair[~placed], owner), np.append(occasions[~placed], largest)
    return np.bincount(pair, occasions, length).clip(1, _MAX_COUNT).astype(np.int32)


def _ranks(values: NDArray[np.generic]) -> NDArray[np.intp]:
    return np.unique(values, return_inverse=True)[1]
