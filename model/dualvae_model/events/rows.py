"""Rows of files and logged events in the one form that histories are made from."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask, Places


class Row(NamedTuple):
    """One entry of `EventRows`."""

    item: int
    signal: int
    time: float
    units: float = 0
    rated: bool = False
    repeats: int = 1
    order: int = 0
    session: int = 0


_DTYPES = (np.int32, np.int8, np.float64, np.float32, np.bool_, np.int32, np.uint32, np.uint32)
_RECORD = np.dtype(list(zip(Row._fields, _DTYPES, strict=True)), align=True)


@dataclass(frozen=True)
class EventRows:
    """Parallel columns. One that holds a single value may be broadcast, and then takes no room."""

    items: Indices
    signals: NDArray[np.int8]  # A `Signal`, never NEUTRAL.
    times: NDArray[np.float64]  # Unix seconds; NaN where unknown.
    units: Floats  # Bought, or negative for a return; 0 for neither.
    rated: Mask  # Whether the row has a rating, and so is an opinion, as a like is.
    repeats: Indices  # How many occasions the row itself stands for, such as plays.
    orders: NDArray[np.uint32]  # See `hash_id`.
    sessions: NDArray[np.uint32]

    @staticmethod
    def of(rows: Sequence[tuple[Any, ...]]) -> "EventRows":
        """From `Row`s, or tuples of their first fields."""
        records = np.array([Row(*row) for row in rows], _RECORD)
        return EventRows(*(records[name] for name in Row._fields))

    def columns(self) -> tuple[NDArray[Any], ...]:
        return (
            self.items,
            self.signals,
            self.times,
            self.units,
            self.rated,
            self.repeats,
            self.orders,
            self.sessions,
        )

    def part(self, start: int, stop: int) -> "EventRows":
        return EventRows(*[column[start:stop] for column in self.columns()])

    def take(self, rows: Indices | Places) -> "EventRows":
        return EventRows(*[gather(column, rows) for column in self.columns()])

    def followed_by(self, later: "EventRows") -> "EventRows":
        pairs = zip(self.columns(), later.columns(), strict=True)
        return EventRows(*[np.concatenate(pair) for pair in pairs])

    def compacted(self) -> "EventRows":
        """With every column that holds a single value broadcast."""
        return EventRows(*map(_compacted, self.columns()))


def hash_id(text: str | None) -> int:
    """Stands for an order or a session; 0 for none. Only one history's hashes are ever compared."""
    return (zlib.crc32(text.encode(errors="surrogatepass")) or 1) if text else 0


def constant(value: float, dtype: type[np.generic], length: int) -> NDArray[Any]:
    return np.broadcast_to(np.array(value, dtype), length)


def is_broadcast(column: NDArray[Any]) -> bool:
    return column.strides == (0,) and len(column) > 0


def gather(column: NDArray[Any], rows: Indices | Places) -> NDArray[Any]:
    return np.broadcast_to(column[0], len(rows)) if is_broadcast(column) else column[rows]


def _compacted(column: NDArray[Any]) -> NDArray[Any]:
    if len(column) and not is_broadcast(column) and (column == column[0]).all():
        return np.broadcast_to(column[0], len(column))
    return column
