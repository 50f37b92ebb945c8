"""Links: what having one item says of having another, in any order."""

import numpy as np

from dualvae_model.terms.blend import LINKS
from dualvae_model.terms.links import Links
from dualvae_training.fitting.regression import fit_links
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import (
    DECAYS,
    TREND,
    VIEW_WEIGHT,
    Choices,
    Setting,
    TermFitter,
    links_of,
)

HALF_LIFE = {"half_life": Setting(0, (), 0, 1e9)}


class LinksFitter(TermFitter[Links]):
    """Every default model has this term, as its best items set the scale of DualVAE's."""

    name, scale = LINKS, "history"
    settings = {
        "alpha": Setting(0.1, (-0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6), most=2),
        "sharpness": Setting(1, (0.85, 1, 1.2, 1.4, 1.7, 2), 0.01, 3),
        "links_decay": Setting(0.5, DECAYS, 0),
        **TREND,
        **VIEW_WEIGHT,
        **HALF_LIFE,
    }

    def fit(self, data: TrainingData) -> None:
        self.data, context = data, self.context
        for _ in context.track([data], "Linking items"):
            self.table = fit_links(data.user_items, context.settings.neighbours, context.device)
        self.table.resize(data.item_count, data.item_count)

    def weight(self, choices: Choices) -> float:
        return 1 - choices["latent_weight"]

    def term(self, choices: Choices) -> Links:
        data, table, sharpness = self.data, self.table, choices["sharpness"]
        weights = np.copysign(np.abs(table.data) ** sharpness, table.data)
        scales = data.counts.clip(1) ** (choices["alpha"] * sharpness)
        weighting = data.weighting(
            choices["links_decay"], choices["view_weight"], choices["half_life"]
        )
        return links_of(
            table, weights, scales, data.trend ** choices["trend"] / scales, weighting, 0
        )
