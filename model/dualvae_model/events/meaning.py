"""What a quantity makes of a row of a file or of a logged event."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Mask
from dualvae_model.events.entries import Event
from dualvae_model.events.rows import EventRows, hash_id
from dualvae_model.events.signals import Signal


def with_quantities(
    signals: NDArray[np.int8], returns: Mask, quantities: Floats
) -> tuple[NDArray[np.int8], Floats]:
    """The signals, and the units bought. A purchase of less than nothing is a return.

    `returns` marks the rows whose type is "return". A quantity is NaN where none is given.
    """
    units = np.where(np.isnan(quantities), np.float32(1), quantities)
    returned = returns & (signals == Signal.REJECTION.value)
    bought = np.where(signals == Signal.PURCHASE.value, units, np.float32(0))
    bought = np.where(returned, -np.abs(units) - (units == 0), bought)
    return np.where(bought < 0, np.int8(Signal.REJECTION), signals), bought


def rows_of(events: Sequence[Event], items: Sequence[int]) -> EventRows:
    """`items` holds the index of each event's item."""
    signals, units = with_quantities(
        np.array([event.signal for event in events], np.int8),
        np.array([(event.type or "").lower() == "return" for event in events], bool),
        np.array([event.quantity for event in events], np.float32),
    )
    return EventRows(
        items=np.array(items, np.int32),
        signals=signals,
        times=np.array([event.time for event in events], np.float64),
        units=units,
        rated=np.zeros(len(events), bool),
        repeats=np.ones(len(events), np.int32),
        orders=np.array([hash_id(event.order) for event in events], np.uint32),
        sessions=np.zeros(len(events), np.uint32),
    )
