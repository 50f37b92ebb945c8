"""New items: text links that stand in for the interactions that an item does not have yet.

Validation cannot ask for this term, since it holds few cases of an item that nobody has chosen.
"""

import numpy as np
from scipy.sparse import csr_array

from dualvae_model.terms.links import Links
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import Choices, Setting, TermFitter, links_of

# An item counts as half new with this many interactions, and not at all from `ESTABLISHED` on.
HALF_NEW, ESTABLISHED = 4, 20
# Links from a new item outweigh what the other terms make of its first few interactions.
SOURCE_WEIGHT = 3


class NewItemsFitter(TermFitter[Links]):
    name, scale = "new_items", "none"
    # The weight of links to a new item. It is the largest that costs little on validation.
    # Above 1.5, little-known namesakes crowd into the neighbours of well-known items.
    settings = {"new_item_boost": Setting(1.5, (0, 0.25, 0.5, 1, 1.5), 0, 100)}

    def applies(self, data: TrainingData) -> bool:
        return bool(data.text_neighbours.nnz and data.counts.min() < ESTABLISHED)

    def weight(self, choices: Choices) -> float:
        return 1

    def term(self, choices: Choices) -> Links:
        data, cosines = self.data, self.data.text_neighbours
        newness = np.exp2(-data.counts / HALF_NEW) * (data.counts < ESTABLISHED)
        of_sources = np.repeat(SOURCE_WEIGHT * newness, np.diff(cosines.indptr))
        of_targets = choices["new_item_boost"] * newness[cosines.indices]
        weights = cosines.data**1.5 * np.maximum(of_sources, of_targets)
        table = csr_array((weights, cosines.indices, cosines.indptr), cosines.shape, copy=True)
        table.eliminate_zeros()
        return links_of(table, table.data, None, np.ones_like(newness), data.weighting(1, 1), 1)
