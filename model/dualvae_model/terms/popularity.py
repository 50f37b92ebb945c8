"""Popularity: the same for everyone, and the whole score where nothing is known of a person."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from dualvae_model.arrays import Floats, Indices
from dualvae_model.terms.sources import Sources
from dualvae_model.terms.term import TermValues


@dataclass(frozen=True)
class Popularity:
    group: ClassVar[Literal["latent", "links"]] = "latent"

    values: Floats  # The most popular item has 1.

    def score(self, sources: Sources) -> TermValues:
        def by_source(items: Indices) -> Floats:
            parts = np.zeros((len(items), len(sources) + 1), np.float32)
            parts[:, -1] = self.values.take(items)
            return parts

        return TermValues(self.values, by_source)
