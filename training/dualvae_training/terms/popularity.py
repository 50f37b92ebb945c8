"""Popularity, of late where the rows have a clock."""

from dualvae_model.terms.blend import POPULARITY
from dualvae_model.terms.popularity import Popularity
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import Choices, Setting, TermFitter, weight_setting


def popularity_of(data: TrainingData, power: float = 1) -> Popularity:
    return Popularity((data.lately / data.lately.max()) ** power)


class PopularityFitter(TermFitter[Popularity]):
    name = POPULARITY
    settings = {
        "popularity_weight": weight_setting(0.125),
        "popularity_power": Setting(0.5, (0.25, 0.5, 1, 2), 0.01),
    }

    def term(self, choices: Choices) -> Popularity:
        return popularity_of(self.data, choices["popularity_power"])
