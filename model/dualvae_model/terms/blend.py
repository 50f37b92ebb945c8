"""The blend: how the terms add up to a score. Serving and tuning both call it."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from dualvae_model.arrays import Floats, Indices, Mask

DUALVAE, LINKS, POPULARITY, REPEATS = "dualvae", "links", "popularity", "repeats"
# A term's size for a history is the mean of this many of its best values.
SIZE_SAMPLE = 20


class Blend(BaseModel, frozen=True):
    """`score = sum of weight * value / size` over the terms, times `seen_weight` if it is seen."""

    weights: dict[str, float]
    # The terms that are divided by their size, so that a long history does not outgrow the other
    # terms. The floor under each size keeps a thin history from inflating weak evidence.
    floors: dict[str, float] = {}
    seen_weight: float = 1

    def total(
        self,
        values: Mapping[str, Floats],
        sizes: Mapping[str, Floats] | Mapping[str, float],
        seen: Mask | Indices,
    ) -> Floats:
        """The score, or the part of it that some of the terms give.

        The values are arrays of one shape, in which `seen` selects the history's own items. A
        size is one number, or a column with one for each row of the values.
        """
        parts = (value * self.factor(name, sizes) for name, value in values.items())
        total = next(parts)
        for part in parts:
            total += part
        if self.seen_weight != 1:
            total[seen] *= self.seen_weight
        return total

    def factor(self, name: str, sizes: Mapping[str, Floats] | Mapping[str, float]) -> Floats:
        size = np.maximum(sizes[name], self.floors[name]) if name in self.floors else 1
        return np.divide(self.weights[name], size, dtype=np.float32)
