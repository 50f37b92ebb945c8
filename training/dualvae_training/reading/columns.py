"""A column of text, held so that work on it is done once for each distinct value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Column:
    """Row `r` holds `values[codes[r]]`. Values are sorted and distinct; code 0 is the empty one."""

    codes: NDArray[np.int32]
    values: list[str]

    @staticmethod
    def of(codes: NDArray[np.integer], values: Sequence[str]) -> "Column":
        """From values in any order, which may repeat."""
        distinct = sorted(dict.fromkeys(["", *values]))
        if len(distinct) == 1:
            return Column.empty(len(codes))
        return Column(_positions(values, distinct)[codes], distinct)

    @staticmethod
    def empty(length: int) -> "Column":
        return Column(np.broadcast_to(np.int32(0), length), [""])

    @staticmethod
    def join(parts: Sequence["Column"]) -> "Column":
        if len(parts) == 1:
            return parts[0]
        distinct = sorted({value for part in parts for value in part.values})
        codes = [_positions(part.values, distinct)[part.codes] for part in parts]
        return Column(np.concatenate(codes), distinct)

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def tolist(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def map(self, function: Callable[[str], Any], dtype: DTypeLike) -> NDArray[Any]:
        """The function's result for each row, which is not to be written to."""
        results = np.fromiter(map(function, self.values), dtype, len(self.values))
        if len(results) == 1 or (results == results[0]).all():
            return np.broadcast_to(results[0], len(self.codes))
        return results[self.codes]

    def where(self, test: Callable[[str], object]) -> Mask:
        return self.map(test, np.bool_)

    def in_use(self, rows: Mask) -> tuple[list[str], NDArray[np.int32]]:
        """The values that these rows hold, and each code's position among them."""
        used = np.zeros(len(self.values), np.bool_)
        used[self.codes if rows.all() else self.codes[rows]] = True
        ids = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return ids, np.cumsum(used, dtype=np.int32) - 1

    def rewrite(self, function: Callable[[str], str]) -> "Column":
        return Column.of(self.codes, [function(value) for value in self.values])


def _positions(values: Sequence[str], distinct: list[str]) -> NDArray[np.int32]:
    position = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(position.__getitem__, values), np.int32, len(values))
