"""Repeats: an item of the history scores by how often and how lately it was chosen."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from dualvae_model.arrays import Floats, Indices
from dualvae_model.terms.sources import Sources, Weighting
from dualvae_model.terms.term import TermValues


@dataclass(frozen=True)
class Repeats:
    """`item_scales[i] * (count_i / largest count) ** power`, where each occasion is weighted."""

    group: ClassVar[Literal["latent", "links"]] = "links"

    item_scales: Floats  # Higher for items that people tend to come back to.
    weighting: Weighting
    power: float

    def score(self, sources: Sources) -> TermValues:
        rows = sources.sequence
        weights = self.weighting.weigh(sources.row_distances.astype(np.float32), rows.signals)
        counts = np.bincount(sources.row_sources, weights * rows.repeats, len(sources))
        own = self.item_scales.take(sources.items) * (counts / counts.max()) ** self.power
        values = np.zeros(len(self.item_scales), np.float32)
        values[sources.items] = own

        def by_source(items: Indices) -> Floats:
            parts = np.zeros((len(items), len(sources) + 1), np.float32)
            rows, columns = (items[:, None] == sources.items).nonzero()
            parts[rows, columns] = own[columns]
            return parts

        return TermValues(values, by_source)
