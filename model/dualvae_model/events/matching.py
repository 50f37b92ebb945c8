"""Add logged events to histories, so that one which is also a row of the files counts once.

An event and a row of the same user, item and type are the same thing if they have the same order
or, unless both have an order, if they are close in time. Each is matched at most once, so real
repeats survive. The event then stands for both: its time is exact, where a file's may be local or
a bare date. The row supplies what the event lacks.
"""

from collections.abc import Sequence

import numba
import numpy as np
from numba import boolean, float32, float64, int8, int32, int64, uint32
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.compiled import kernel
from dualvae_model.events.entries import Event
from dualvae_model.events.history import Histories, owners_of
from dualvae_model.events.meaning import RatingRule, rows_of
from dualvae_model.events.merging import (
    Hashes,
    Offsets,
    Signals,
    Times,
    sort_rows,
    stable_argsort,
)
from dualvae_model.events.signals import Signal

Places = NDArray[np.int64]

# A file's times may be local, and no zone is further from UTC than this.
ZONE_MARGIN = 14 * 3600
DAY = 86_400

# Where a row comes from. An event that an earlier training took in has had its chance to match.
_FILE, _EARLIER_EVENT, _EVENT, _UNTYPED_EVENT = range(4)
# How alike an event and a row are.
_UNLIKE, _ONE_IS_UNTYPED, _SAME_TYPE, _SAME_QUANTITY = range(4)
# The surest matches are made first: by order alone, and then within ever more seconds.
_REACHES = (-1, 0, 1, 900, DAY)
_REJECTION, _INTEREST = Signal.REJECTION.value, Signal.INTEREST.value


def add_events(
    table: Histories,
    events: Sequence[Event],
    owners: Indices,
    items: Sequence[int],
    rule: RatingRule | None,
) -> tuple[Histories, Indices]:
    """The table with the events, and the place that each of its rows had in (rows, then events).

    `owners` and `items` hold each event's history and item.
    """
    rows = table.followed_by(rows_of(events, items, rule))
    new = [_EVENT if event.type is not None else _UNTYPED_EVENT for event in events]
    origins = np.concatenate([table.logged, np.array(new, np.int8)])
    owners = np.concatenate([owners_of(table.offsets), owners])
    offsets, order = sort_rows(owners, len(table), rows.times)
    order = order[: _drop_matched_rows(offsets, order, origins, *rows.columns())]
    logged = origins[order] != _FILE
    return Histories.of_rows(rows.take(order), offsets, table.ordered, logged), order


@numba.njit(cache=True, inline="always")
def _likeness(event: int, row: int, origins: Signals, signals: Signals, units: Floats) -> int:
    if units[event] and units[row]:  # Purchases or returns, whatever ratings they have.
        if units[event] == units[row]:
            return _SAME_QUANTITY
        return _SAME_TYPE if (units[event] > 0) == (units[row] > 0) else _UNLIKE
    if signals[event] == signals[row] and units[event] == units[row]:
        return _SAME_QUANTITY
    untyped = signals[row] == _INTEREST or (origins[event] == _UNTYPED_EVENT and not units[event])
    return _ONE_IS_UNTYPED if untyped and signals[event] and signals[row] else _UNLIKE


@numba.njit(cache=True, inline="always")
def _is_within(reach: int, event: int, row: int, times: Times, orders: Hashes) -> bool:
    if orders[event] and orders[row]:
        return bool(orders[event] == orders[row])
    gap = abs(times[event] - times[row])
    on_that_date = gap < DAY and min(times[event], times[row]) % DAY == 0
    return bool(gap <= reach and (gap <= ZONE_MARGIN or on_that_date))


@numba.njit(cache=True)
def _match(
    events: Places,
    rows: Places,
    origins: Signals,
    signals: Signals,
    times: Times,
    units: Floats,
    repeats: Indices,
    orders: Hashes,
) -> Places:
    """Each row's event, or -1, for one user and item. Both are oldest first.

    A match uses up one of the row's `repeats`. Taking the earliest row in reach leaves the most
    for later events.
    """
    partners, waiting = np.full(len(rows), -1), np.ones(len(events), np.bool_)
    for reach in _REACHES:
        for wanted in (_SAME_QUANTITY, _SAME_TYPE, _ONE_IS_UNTYPED):
            first = 0
            for number, event in enumerate(events):
                if not waiting[number] or (reach < 0 and not orders[event]):
                    continue
                while first < len(rows) and not (
                    repeats[rows[first]]
                    and (reach < 0 or times[rows[first]] >= times[event] - reach)
                ):
                    first += 1
                for place in range(first, len(rows)):
                    row = rows[place]
                    if reach >= 0 and times[row] > times[event] + reach:
                        break
                    if (
                        repeats[row]
                        and _is_within(reach, event, row, times, orders)
                        and _likeness(event, row, origins, signals, units) >= wanted
                    ):
                        partners[place], waiting[number] = event, False
                        repeats[row] -= 1
                        break
    return partners


@numba.njit(cache=True)
def _add_other_lines(
    partners: Places, rows: Places, signals: Signals, times: Times, repeats: Indices, orders: Hashes
) -> None:
    """A row that is one occasion with a matched row goes with it to the event's time.

    Otherwise two lines of an invoice and one event would become two occasions.
    """
    for step in (1, -1):
        for place in range(1, len(rows)):
            own = place if step > 0 else len(rows) - 1 - place
            row, other, event = rows[own], rows[own - step], partners[own - step]
            if partners[own] >= 0 or event < 0 or times[event] == times[row]:
                continue
            together = times[row] == times[other] or (np.isnan(times[row]) and orders[row])
            if together and orders[row] == orders[other] and signals[row] == signals[other]:
                partners[own], repeats[row] = event, 0


_COLUMNS = [kind[::1] for kind in (int32, int8, float64, float32, boolean, int32, uint32, uint32)]


@kernel(int64[::1], int32[::1], int8[::1], *_COLUMNS, exact=True)
def _drop_matched_rows(
    offsets: Offsets,
    order: Indices,
    origins: Signals,
    items: Indices,
    signals: Signals,
    times: Times,
    units: Floats,
    rated: Mask,
    repeats: Indices,
    orders: Hashes,
    sessions: Hashes,
) -> int:
    """Take them out of `offsets` and `order`, in place, and complete their events from them.

    Returns how many rows are left.
    """
    dropped, filed_units = np.zeros(len(items), np.bool_), np.zeros(len(items), np.float32)
    first = kept = 0
    for history in range(len(offsets) - 1):
        own = order[first : offsets[history + 1]]
        # By item, with the files' rows before the events.
        keys, has_events = np.empty(len(own), np.int64), False
        for place, row in enumerate(own):
            keys[place] = 4 * np.int64(items[row]) + min(origins[row], _EVENT)
            has_events |= origins[row] >= _EVENT
        by_item = stable_argsort(keys) if has_events else keys[:0]
        for at, place in enumerate(by_item):
            by_item[at] = own[place]
        start = rows_end = events_start = 0
        for end in range(1, len(by_item) + 1):
            rows_end += origins[by_item[end - 1]] == _FILE
            events_start += origins[by_item[end - 1]] < _EVENT
            if end < len(by_item) and items[by_item[end]] == items[by_item[start]]:
                continue
            if start < rows_end and events_start < end:
                rows, events = by_item[start:rows_end], by_item[events_start:end]
                partners = _match(events, rows, origins, signals, times, units, repeats, orders)
                _add_other_lines(partners, rows, signals, times, repeats, orders)
                for place, event in enumerate(partners):
                    if event < 0:
                        continue
                    row = rows[place]
                    dropped[row] = True
                    against = signals[event] == _REJECTION or signals[row] == _REJECTION
                    signals[event] = _REJECTION if against else max(signals[event], signals[row])
                    rated[event] |= rated[row]
                    repeats[event] += repeats[row]
                    orders[event], sessions[event] = orders[event] or orders[row], sessions[row]
                    # One side may give no quantity, which counts as 1.
                    filed_units[event] += units[row]
                    if abs(filed_units[event]) > abs(units[event]):
                        units[event] = filed_units[event]
            start = rows_end = events_start = end
        for row in own:
            if not dropped[row]:
                order[kept], kept = row, kept + 1
        first, offsets[history + 1] = offsets[history + 1], kept
    return kept
