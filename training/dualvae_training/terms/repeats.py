"""Repeats: which of a history's own items come again."""

import numpy as np

from dualvae_model.terms.blend import REPEATS
from dualvae_model.terms.repeats import Repeats
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import DECAYS, WEIGHTS, Choices, Setting, TermFitter

# An item's rate of return is drawn towards the overall one, as by this many more histories.
RATE_PRIOR = 10


class RepeatsFitter(TermFitter[Repeats]):
    """Where validation has no repeats to judge by, the starting values stand.

    A seen item then ranks below the best unseen ones, and a purchase above a few views.
    """

    name, scale = REPEATS, "none"
    settings = {
        "repeats_weight": Setting(8, (*WEIGHTS, 45, 64), 0, 1000),
        # The blend multiplies a seen item's whole score by this, the repeats included.
        "seen_weight": Setting(0.062, WEIGHTS[:14], 0, 1000),
        "repeats_decay": Setting(0.15, DECAYS, 0),
        "repeats_power": Setting(1, (0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.5), 0.01),
        "repeats_view_weight": Setting(0.125, (0.06, 0.125, 0.25, 0.5, 1), 0.001, 1),
        "repeats_rate_power": Setting(0, (0, 0.15, 0.3, 0.5, 0.75, 1), 0),
        "repeats_popularity_power": Setting(0, (0, 0.05, 0.1, 0.2, 0.3, 0.5), 0),
    }

    def start(self, with_seen: bool) -> Choices:
        if_judged = (
            {"repeats_weight": 1, "seen_weight": 1, "repeats_power": 0.5} if with_seen else {}
        )
        return {**super().start(with_seen), **if_judged}

    def fit(self, data: TrainingData) -> None:
        self.data = data
        keys = data.owners.astype(np.int64) * data.item_count + data.sequences.items
        pairs = np.searchsorted(keys[data.last_rows], keys)
        last_occasions = data.sequences.occasions[data.last_rows][pairs]
        came_back = np.unique(pairs[data.sequences.occasions < last_occasions])
        returns = data.per_item(data.last_rows[came_back])
        overall = (returns.sum() + 1) / data.counts.sum()
        self.relative_rates = (returns / overall + RATE_PRIOR) / (data.counts + RATE_PRIOR)

    def term(self, choices: Choices) -> Repeats:
        data = self.data
        lately = data.lately + 1
        popularity = lately / np.exp(np.average(np.log(lately), weights=data.counts))
        scales = self.relative_rates ** choices["repeats_rate_power"]
        scales *= popularity ** choices["repeats_popularity_power"]
        weighting = data.weighting(choices["repeats_decay"], choices["repeats_view_weight"])
        return Repeats(scales.astype(np.float32), weighting, float(choices["repeats_power"]))
