"""Directed links: how often one item came soon after another, or soon before it.

After Petrov et al., arXiv 2608.19833.
"""

from typing import ClassVar

import numpy as np

from dualvae_model.terms.links import Links
from dualvae_training.fitting.step_counts import count_steps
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

ALPHAS = (-0.2, -0.1, 0, 0.1, 0.2, 0.35, 0.5, 0.7)


class NextFitter(TermFitter[Links]):
    name = "next"
    direction: ClassVar[int] = 1
    settings = {
        "next_weight": weight_setting(0.5),
        "next_decay": Setting(1, DECAYS, 0),
        "next_alpha": Setting(0, ALPHAS),
        **TREND,
        **VIEW_WEIGHT,
    }

    def applies(self, data: TrainingData) -> bool:
        return data.order_matters

    def fit(self, data: TrainingData) -> None:
        self.data = data
        self.table = count_steps(data.sequences, data.last_rows, data.item_count, self.direction)
        self.weights = np.log1p(self.table.data)

    def term(self, choices: Choices) -> Links:
        data = self.data
        targets = (
            data.counts.clip(1) ** -choices[f"{self.name}_alpha"] * data.trend ** choices["trend"]
        )
        weighting = data.weighting(choices[f"{self.name}_decay"], choices["view_weight"])
        return links_of(self.table, self.weights, None, targets, weighting, 0.5)


class PreviousFitter(NextFitter):
    name, direction = "previous", -1
    settings = {
        key.replace("next", "previous"): setting for key, setting in NextFitter.settings.items()
    } | {"previous_weight": weight_setting(0.25)}
