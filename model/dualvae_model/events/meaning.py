"""What a quantity and a rating make of a row of a file or of a logged event."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Mask
from dualvae_model.events.entries import Event
from dualvae_model.events.rows import EventRows, hash_id
from dualvae_model.events.signals import Signal

Signals = NDArray[np.int8]

_REJECTION, _RATING, _PURCHASE = map(np.int8, (Signal.REJECTION, Signal.RATING, Signal.PURCHASE))


@dataclass(frozen=True)
class RatingRule:
    """Which ratings show interest."""

    lowest_interest: float  # Minus infinity where the values fit no usual scale.
    unrated: tuple[float, ...] = ()  # Values that mean "used, but not rated".

    __pydantic_config__ = {"ser_json_inf_nan": "strings"}  # noqa: RUF012

    def judge(
        self, signals: Signals, ratings: Floats, by_person: Mask | bool = True
    ) -> tuple[Signals, Mask]:
        """The signals, and which rows are rated. `by_person` is False for a flag like `liked`."""
        rated = ~np.isnan(ratings)
        for value in self.unrated:
            rated &= ratings != value
        signals = signals.copy()
        if self.lowest_interest > -math.inf:
            signals[rated & by_person & (signals > _REJECTION) & (signals < _RATING)] = _RATING
        signals[rated & (ratings < np.float32(self.lowest_interest))] = _REJECTION
        return signals, rated


# For the events of a model whose files show no scale. A guess from the events themselves could
# change at the next training, and with it what the earlier events meant.
FIVE_STARS = RatingRule(3, (-1, 0))


def with_quantities(signals: Signals, returns: Mask, quantities: Floats) -> tuple[Signals, Floats]:
    """The signals, and the units bought. A purchase of less than nothing is a return.

    `returns` marks the rows whose type is "return". A quantity is NaN where none is given.
    """
    units = np.where(np.isnan(quantities), np.float32(1), quantities)
    bought = units * (signals == _PURCHASE)
    returned = returns & (signals == _REJECTION)
    if returned.any():
        bought = np.where(returned, -np.abs(units) - (units == 0), bought)
    return np.where(bought < 0, _REJECTION, signals), bought


def rows_of(events: Sequence[Event], items: Sequence[int], rule: RatingRule | None) -> EventRows:
    """`items` holds the index of each event's item, and `rule` is the training's."""
    signals, units = with_quantities(
        np.array([event.signal for event in events], np.int8),
        np.array([(event.type or "").lower() == "return" for event in events], np.bool_),
        np.array([event.quantity for event in events], np.float32),
    )
    ratings, rated = [event.rating for event in events], np.zeros(len(events), np.bool_)
    if ratings.count(None) < len(events):
        signals, rated = (rule or FIVE_STARS).judge(signals, np.array(ratings, np.float32))
    return EventRows(
        items=np.array(items, np.int32),
        signals=signals,
        times=np.array([event.time for event in events], np.float64),
        units=units,
        rated=rated,
        repeats=np.ones(len(events), np.int32),
        orders=np.array([hash_id(event.order) for event in events], np.uint32),
        sessions=np.zeros(len(events), np.uint32),
    )
