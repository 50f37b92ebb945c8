"""The one rule that turns rows into histories, for files, the log and posted histories alike.

docs/input-files.md states it, under "Events, returns and repeats". The kernels take the columns of
`EventRows`, in which history `h` has the rows from `offsets[h]` to `offsets[h + 1]`, oldest first.
"""

from typing import Any

import numba
import numpy as np
from numba import boolean, float32, float64, int8, int32, int64, uint32
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.compiled import kernel, readonly
from dualvae_model.events.signals import Signal

Offsets = NDArray[np.int64]
Signals = NDArray[np.int8]
Times = NDArray[np.float64]
Hashes = NDArray[np.uint32]

MAX_COUNT = 2**30
# Up to this length, counting the smaller keys beats sorting, as it has no branch to mispredict.
_SHORT = 400
_UNDATED = np.finfo(np.float64).min
_REJECTION, _LIKE = Signal.REJECTION.value, Signal.LIKE.value


def column(kind: numba.types.Type) -> numba.types.Array:
    """The type of a kernel's argument that may be broadcast."""
    return numba.types.Array(kind, 1, "A", readonly=True)


_COLUMNS = [
    column(kind) for kind in (int32, int8, float64, float32, boolean, int32, uint32, uint32)
]


@numba.njit(cache=True)
def stable_argsort(keys: NDArray[Any]) -> NDArray[np.int64]:
    if len(keys) > _SHORT:
        return np.argsort(keys, kind="mergesort")
    order = np.empty(len(keys), np.int64)
    for place, key in enumerate(keys):
        rank = 0
        for other in range(len(keys)):
            rank += (keys[other] < key) | ((keys[other] == key) & (other < place))
        order[rank] = place
    return order


@kernel(column(int32), int64)
def group_rows(owners: Indices, history_count: int) -> tuple[Offsets, Indices]:
    """Each history's offsets, and its rows in their order. Rows whose owner is -1 are left out."""
    offsets = np.zeros(history_count + 1, np.int64)
    for owner in owners:
        offsets[owner + 1] += owner >= 0
    offsets = np.cumsum(offsets)
    rows, ends = np.empty(offsets[-1], np.int32), offsets[:-1].copy()
    for row, owner in enumerate(owners):
        if owner >= 0:
            rows[ends[owner]] = row
            ends[owner] += 1
    return offsets, rows


@kernel(readonly(int64), int32[::1], column(float64), exact=True)
def order_by_time(offsets: Offsets, rows: Indices, times: Times) -> None:
    """Sorts each history's rows in place. Undated ones come first, and their order breaks ties."""
    for history in range(len(offsets) - 1):
        own = rows[offsets[history] : offsets[history + 1]]
        keys, in_order = np.empty(len(own)), True
        for place, row in enumerate(own):
            keys[place] = _UNDATED if np.isnan(times[row]) else times[row]
        for place in range(1, len(own)):
            in_order &= keys[place - 1] <= keys[place]
        if not in_order:
            unsorted = own.copy()
            for place, source in enumerate(stable_argsort(keys)):
                own[place] = unsorted[source]


def sort_rows(owners: Indices, history_count: int, times: Times) -> tuple[Offsets, Indices]:
    """Each history's offsets, and its rows by time."""
    offsets, rows = group_rows(owners, history_count)
    order_by_time(offsets, rows, times)
    return offsets, rows


@numba.njit(cache=True, inline="always")
def _is_rejected(
    rows: NDArray[np.int64], signals: Signals, times: Times, units: Floats, rated: Mask
) -> bool:
    """Whether one item's rows leave it fully returned, or disliked with no later good opinion."""
    against = in_favour = -np.inf
    net = moved = 0.0
    for row in rows:
        time = _UNDATED if np.isnan(times[row]) else times[row]
        net, moved = net + units[row], moved + abs(units[row])
        if signals[row] == _REJECTION:
            if units[row] >= 0:
                against = max(against, time)
        elif signals[row] == _LIKE or rated[row]:
            in_favour = max(in_favour, time)
    # Quantities such as 0.1 kg don't cancel exactly.
    return (against > -np.inf and against >= in_favour) or (moved > 0 and net <= 1e-6 * moved)


@kernel(readonly(int64), *_COLUMNS, exact=True)
def merge_rows(
    offsets: Offsets,
    items: Indices,
    signals: Signals,
    times: Times,
    units: Floats,
    rated: Mask,
    repeats: Indices,
    orders: Hashes,
    sessions: Hashes,
) -> tuple[Offsets, Indices, Signals, Indices, Indices, Signals, Indices]:
    """One pair for each history and item, sorted by item, and what each row is in the sequence.

    Returns the pairs' offsets, items, signals, counts and latest rows; then each row's signal and
    repeats in the sequence, where a signal of 0 leaves it out.
    """
    size, pair, pair_offsets = len(items), 0, np.zeros(len(offsets), np.int64)
    pair_items, pair_signals = np.empty(size, np.int32), np.empty(size, np.int8)
    counts, latest = np.empty(size, np.int32), np.empty(size, np.int32)
    step_signals, step_repeats = np.zeros(size, np.int8), np.empty(size, np.int32)
    for history in range(len(offsets) - 1):
        first = offsets[history]
        # By item, then by order or else session, and then by time: duplicates become neighbours.
        keys = np.empty(offsets[history + 1] - first, np.int64)
        for place in range(len(keys)):
            row = first + place
            visit = (1 << 32) + np.int64(orders[row]) if orders[row] else np.int64(sessions[row])
            keys[place] = (np.int64(items[row]) << 33) + visit
        rows = stable_argsort(keys)
        rows += first
        start = 0
        for end in range(1, len(rows) + 1):
            if end < len(rows) and items[rows[end]] == items[rows[start]]:
                continue
            strongest, count, before, last, last_interest = 0, 0, -1, -1, -1
            for place in range(start, end):
                row = rows[place]
                last = max(last, row)
                if signals[row] == _REJECTION:
                    continue
                signal, own = signals[row], repeats[row]
                if before >= 0 and keys[before - first] == keys[row - first]:
                    undated = np.isnan(times[before]) and np.isnan(times[row])
                    if times[before] == times[row] or (undated and orders[row]):
                        signal, own = (
                            max(signal, step_signals[before]),
                            max(own, step_repeats[before]),
                        )
                        step_signals[before], count = 0, count - step_repeats[before]
                step_signals[row], step_repeats[row], before = signal, own, row
                strongest, count = max(strongest, signal), count + own
                last_interest = max(last_interest, row)
            if end - start > 1 and _is_rejected(rows[start:end], signals, times, units, rated):
                strongest = _REJECTION
                for place in range(start, end):
                    step_signals[rows[place]] = 0
            pair_items[pair], pair_signals[pair] = items[last], strongest
            counts[pair] = min(count, MAX_COUNT) if count else repeats[last]
            # A return is not an occasion, nor the last time that the item was chosen.
            latest[pair] = last_interest if strongest else last
            pair, start = pair + 1, end
        pair_offsets[history + 1] = pair
    pairs = (pair_items[:pair], pair_signals[:pair], counts[:pair], latest[:pair])
    return (pair_offsets, *pairs, step_signals, step_repeats)


@numba.njit(cache=True, inline="always")
def _first_of_order(rows: Indices, orders: Hashes) -> NDArray[np.int64]:
    """For each row, the place of the first row of its order; without an order, its own place."""
    keys, firsts = np.empty(len(rows), np.int64), np.arange(len(rows))
    for place, row in enumerate(rows):
        keys[place] = orders[row]
    if keys.any():
        places = stable_argsort(keys)
        for at in range(1, len(places)):
            if keys[places[at]] and keys[places[at]] == keys[places[at - 1]]:
                firsts[places[at]] = firsts[places[at - 1]]
    return firsts


@kernel(readonly(int64), column(int8), column(float64), column(uint32), boolean, exact=True)
def number_occasions(
    offsets: Offsets, step_signals: Signals, times: Times, orders: Hashes, ordered: bool
) -> tuple[Offsets, Indices, Indices]:
    """The offsets, rows and occasions of the sequences. An order stands where its first row does.

    Unless `ordered`, a history's undated rows are all one occasion.
    """
    size, step_offsets = np.count_nonzero(step_signals), np.zeros(len(offsets), np.int64)
    rows, occasions, end = np.empty(size, np.int32), np.empty(size, np.int32), 0
    for history in range(len(offsets) - 1):
        start = end
        for row in range(offsets[history], offsets[history + 1]):
            if step_signals[row]:
                rows[end], end = row, end + 1
        own = rows[start:end].copy()
        firsts, scattered = _first_of_order(own, orders), False
        for place in range(1, len(own)):
            if not ordered and np.isnan(times[own[firsts[place]]]):
                firsts[place] = 0
            scattered |= firsts[place] < firsts[place - 1]
        places = stable_argsort(firsts) if scattered else np.arange(len(own))
        occasion = -1
        for at, place in enumerate(places):
            occasion += firsts[place] == place
            rows[start + at], occasions[start + at] = own[place], occasion
        step_offsets[history + 1] = end
    return step_offsets, rows, occasions


@kernel(boolean, *_COLUMNS, exact=True)
def merge_one(
    ordered: bool,
    items: Indices,
    signals: Signals,
    times: Times,
    units: Floats,
    rated: Mask,
    repeats: Indices,
    orders: Hashes,
    sessions: Hashes,
) -> tuple[
    tuple[Indices, Signals, Indices, Times], tuple[Indices, Indices, Signals, Indices, Times]
]:
    """The arrays of one `History` and of its `ItemSequence`, in one call, as a request waits."""
    offsets = np.array([0, len(items)])
    _, seen, strongest, counts, latest, step_signals, step_repeats = merge_rows(
        offsets, items, signals, times, units, rated, repeats, orders, sessions
    )
    _, rows, occasions = number_occasions(offsets, step_signals, times, orders, ordered)
    sequence = (items[rows], occasions, step_signals[rows], step_repeats[rows], times[rows])
    return (seen, strongest, counts, times[latest]), sequence
