"""Item-to-item links: each history item adds its row of a sparse table to the scores."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numba import float32, int64
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices
from dualvae_model.compiled import FLOATS, INDICES, kernel, readonly
from dualvae_model.terms.sources import Sources, Weighting
from dualvae_model.terms.term import TermValues

Offsets = NDArray[np.int64]

_TABLE = (readonly(int64), INDICES, FLOATS)


@dataclass(frozen=True)
class Links:
    """Source item `j` has the links `offsets[j]:offsets[j + 1]`.

    Regression links, next-item counts and text similarity are all tables of this kind.
    """

    group: ClassVar[Literal["latent", "links"]] = "links"

    offsets: Offsets
    targets: Indices
    weights: Floats
    weighting: Weighting
    averaging: float = 0  # The sum is divided by the history's total weight to this power.

    def score(self, sources: Sources) -> TermValues:
        table = (self.offsets, self.targets, self.weights)
        history = (sources.items, self.weighting.of_sources(sources), self.averaging)
        return TermValues(
            link_totals(*table, *history), lambda items: _by_source(*table, *history, items)
        )


@kernel(*_TABLE, INDICES, FLOATS, float32, exact=True)
def link_totals(
    offsets: Offsets,
    targets: Indices,
    weights: Floats,
    sources: Indices,
    strengths: Floats,
    averaging: float,
) -> Floats:
    """For every item, the sum of its links from the sources, each times the source's strength."""
    totals, divisor = np.zeros(len(offsets) - 1, np.float32), strengths.sum() ** averaging
    for place, source in enumerate(sources):
        strength = strengths[place] / divisor
        for link in range(np.uint64(offsets[source]), np.uint64(offsets[source + 1])):
            totals[np.uint32(targets[link])] += strength * weights[link]
    return totals


@kernel(*_TABLE, INDICES, FLOATS, float32, INDICES)
def _by_source(
    offsets: Offsets,
    targets: Indices,
    weights: Floats,
    sources: Indices,
    strengths: Floats,
    averaging: float,
    items: Indices,
) -> Floats:
    """The parts of `link_totals` for some distinct items."""
    parts, divisor = (
        np.zeros((len(items), len(sources) + 1), np.float32),
        strengths.sum() ** averaging,
    )
    rows = np.zeros(len(offsets) - 1, np.uint16)  # From 1. A list has at most 10,000 items.
    for row, item in enumerate(items):
        rows[item] = row + 1
    for place, source in enumerate(sources):
        for link in range(np.uint64(offsets[source]), np.uint64(offsets[source + 1])):
            number = rows[np.uint32(targets[link])]
            if number:
                parts[number - 1, place] = strengths[place] / divisor * weights[link]
    return parts
