"""Events as callers send them, and the entries of the log that they become."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Protocol

from pydantic import BeforeValidator, Field

from dualvae_model.errors import UserError
from dualvae_model.events.entries import Event
from dualvae_model.events.signals import Signal, Vocabulary

SPREADSHEET_DAYS = (20_000, 73_000)  # 1954 to 2099, counted from 30 December 1899.
SPREADSHEET_EPOCH = 25_569

_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?")
_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)
# Between the events of a batch that have no time of their own, so that their order holds.
_TICK = 1e-6


class UnknownEventType(UserError):
    pass


def _number_as_in_files(value: object) -> object:
    """20240131 is a date, 45322.5 a spreadsheet's day, and Unix time may run to nanoseconds."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    with suppress(ValueError, OverflowError):
        number = float(value)
        if number.is_integer() and (parts := _COMPACT_DATE.fullmatch(f"{number:.0f}")):
            with suppress(ValueError):
                year, month, day, hour, minute, second = (int(part) for part in parts.groups("0"))
                return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        if SPREADSHEET_DAYS[0] < number < SPREADSHEET_DAYS[1]:
            return _UNIX_EPOCH + timedelta(seconds=round((number - SPREADSHEET_EPOCH) * 86_400))
        if 1e11 < number < 1e20:
            units = 1000 ** math.floor((math.log10(number) - 8) / 3)
            return _UNIX_EPOCH + timedelta(seconds=number / units)
    return value


EventTime = Annotated[datetime, BeforeValidator(_number_as_in_files)]
# Histories hold these in single precision, whose range is far above this.
Amount = Annotated[float, Field(allow_inf_nan=False, ge=-1e15, le=1e15)]


class PostedEvent(Protocol):
    user: str
    item: str
    type: str | None
    time: datetime | None
    id: str | None
    quantity: float | None
    rating: float | None
    order: str | None


def events_of(batch: Sequence[PostedEvent], types: Vocabulary, now: float) -> list[Event]:
    """Events without a time happen now, one after another. Those of one order share a moment."""
    if unknown := [one.type for one in batch if one.type is not None and one.type not in types]:
        raise UnknownEventType(types.advice(list(dict.fromkeys(unknown))[:100]))
    events: list[Event] = []
    moments: dict[object, float] = {}
    for number, posted in enumerate(batch):
        given = posted.time
        time = None if given is None else given.replace(tzinfo=given.tzinfo or UTC).timestamp()
        # A clock that runs ahead must not make an event the latest one for ever.
        if time is None or time > now:
            occasion = (time, posted.order) if time or posted.order else number
            time = moments.setdefault(occasion, now + _TICK * len(moments))
        # A signal does not tell a return from a dislike, so the log knows returns by this name.
        name = "return" if types.is_return(posted.type or "") else posted.type
        details = (name, posted.id, posted.quantity, posted.rating, posted.order)
        events.append(Event(posted.user, posted.item, _signal(posted, types), time, *details))
    return events


def _signal(posted: PostedEvent, types: Vocabulary) -> Signal:
    """As for a row of a file, before its quantity and rating are judged."""
    if posted.type is None:
        sold = posted.quantity is not None or posted.order is not None
        signal = Signal.PURCHASE if sold else Signal.INTEREST
    else:
        signal = types.signal(posted.type)
    return Signal.NEUTRAL if signal == Signal.PURCHASE and posted.quantity == 0 else signal
