"""Text links: items whose titles and categories are alike. They need no interactions."""

import numpy as np

from dualvae_model.terms.links import Links
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import (
    DECAYS,
    TREND,
    VIEW_WEIGHT,
    Choices,
    Setting,
    TermFitter,
    links_of,
    weight_setting,
)


class TextFitter(TermFitter[Links]):
    name = "text"
    settings = {
        "text_weight": weight_setting(0.5),
        "text_decay": Setting(1, DECAYS, 0),
        "text_sharpness": Setting(1, (0.5, 1, 1.5, 2, 3, 4), 0.01),
        "text_alpha": Setting(0, (-0.5, -0.35, -0.2, -0.1, 0, 0.1, 0.2)),
        **TREND,
        **VIEW_WEIGHT,
    }

    def applies(self, data: TrainingData) -> bool:
        return bool(data.text_neighbours.nnz)

    def term(self, choices: Choices) -> Links:
        data, table = self.data, self.data.text_neighbours
        targets = (1 + data.counts) ** -choices["text_alpha"] * data.trend ** choices["trend"]
        weighting = data.weighting(choices["text_decay"], choices["view_weight"])
        weights = table.data ** np.float32(choices["text_sharpness"])
        return links_of(table, weights, None, targets, weighting, 0.5)
