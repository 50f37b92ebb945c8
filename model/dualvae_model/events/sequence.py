"""A history's interests in the order in which they happened."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Indices


@dataclass(frozen=True)
class ItemSequence:
    """The rows of interest in items that are not rejected, oldest first.

    An occasion is one step. The rows of one order share it; any other row has its own.
    """

    items: Indices
    occasions: Indices  # From 0, never falling, with no gaps.
    signals: NDArray[np.int8]
    repeats: Indices  # The row's own count, such as plays; usually 1.
    times: NDArray[np.float64]  # NaN where unknown.


@dataclass(frozen=True)
class Sequences:
    """The `ItemSequence` of every history, end to end."""

    items: Indices
    occasions: Indices
    signals: NDArray[np.int8]
    repeats: Indices
    times: NDArray[np.float64]
    offsets: NDArray[np.int64]
    positions: Indices  # Each row's place in the input. Logged events come last.

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, history: int) -> ItemSequence:
        part = slice(self.offsets.item(history), self.offsets.item(history + 1))
        columns = (self.items, self.occasions, self.signals, self.repeats, self.times)
        return ItemSequence(*[column[part] for column in columns])  # type: ignore[arg-type]
