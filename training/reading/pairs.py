"""Merge the rows of each user-item pair, with a result that does not depend on their order."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from model.signals import Signal
from training.reading.columns import Mask
from training.reading.rows import Rows

Value = TypeVar("Value", bound=np.generic)

_MAX_COUNT = 2**30
_BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Pairs:
    keys: NDArray[np.int64]
    signals: NDArray[np.int8]
    counts: NDArray[np.int32]
    times: NDArray[np.float64]
    positions: NDArray[np.int32]


def merge_pairs(keys: NDArray[np.int64], rows: Rows) -> Pairs:
    """One entry for each distinct key of a live row, in order. `keys` is used up."""
    keys, order = _sort(keys, rows.live)
    starts = _changes(keys)
    first = order[starts]
    keys = keys if starts.all() else keys[starts]
    pairs = Pairs(
        keys,
        _gather(rows.signals, first),
        _occasions(rows, first),
        _gather(rows.times, first),
        first,
    )

    # Most pairs have one row, and are done.
    repeated = ~starts
    repeated[:-1] |= ~starts[1:]
    merged = np.flatnonzero(repeated[starts])
    order, starts = order[repeated], starts[repeated]
    bounds = np.append(np.flatnonzero(starts), len(order))
    # A batch of whole pairs at a time bounds the memory, should most rows be repeats.
    edges = np.unique(np.searchsorted(bounds, [*range(0, len(order), _BATCH_ROWS), len(order)]))
    for begin, end in pairwise(edges):
        batch, part = merged[begin:end], slice(bounds[begin], bounds[end])
        results = _merge_repeats(rows, order[part], starts[part])
        pairs.signals[batch], pairs.counts[batch], pairs.times[batch] = results
    pairs.positions[merged] = np.maximum.reduceat(order, bounds[:-1])
    return pairs


def _sort(keys: NDArray[np.int64], live: Mask) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The live rows' keys in order, and those rows."""
    keys[~live] = -1
    dropped = len(live) - np.count_nonzero(live)
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        order = np.argsort(keys)[dropped:].astype(np.int32)
        return keys[order], order
    # Sorting keys that carry their row is several times faster than argsort.
    keys <<= row_bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    keys = keys[dropped:]
    order = keys.astype(np.int32)
    order &= (1 << row_bits) - 1
    keys >>= row_bits
    return keys, order


def _changes(values: NDArray[np.generic]) -> Mask:
    return np.concatenate(([True], values[1:] != values[:-1]))


def _gather(values: NDArray[Value], index: NDArray[np.int32]) -> NDArray[Value]:
    """A column that the file lacks is one broadcast value, which needs no look-ups."""
    return values[index] if values.strides[0] else np.full(len(index), values[0])


def _occasions(rows: Rows, index: NDArray[np.int32]) -> NDArray[np.int32]:
    repeats = _gather(rows.repeats, index)
    np.fmax(repeats, 1, out=repeats).clip(max=_MAX_COUNT, out=repeats)
    return np.ceil(repeats, out=repeats).astype(np.int32)


def _merge_repeats(
    rows: Rows, index: NDArray[np.int32], starts: Mask
) -> tuple[NDArray[np.int8], NDArray[np.int32], NDArray[np.float64]]:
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


def _is_rejected(rows: Rows, index: NDArray[np.int32], at: NDArray[np.intp]) -> Mask:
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


def _count(
    rows: Rows, index: NDArray[np.int32], pair: NDArray[np.int32], length: int
) -> NDArray[np.int32]:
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
