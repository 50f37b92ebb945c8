"""DualVAE's term, from the two-sided fit to the arrays that serve."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dualvae_model.arrays import Floats, Places
from dualvae_model.networks.dualvae import PublishedSide
from dualvae_model.terms.blend import DUALVAE
from dualvae_model.terms.dualvae import TINY, DualVae
from dualvae_model.terms.published import PublishedDualVae
from dualvae_model.terms.sources import Weighting
from dualvae_training.assembly.aspects import align
from dualvae_training.fitting.devices import to_numpy
from dualvae_training.fitting.dualvae import Fit, schedule
from dualvae_training.fitting.topics import Texts
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import TREND, VIEW_WEIGHT, Choices, Setting, TermFitter
from dualvae_training.terms.links import HALF_LIFE
from dualvae_training.validation.pool import Pool

FINISHING_SHARE = 0.25


class DualVaeFitter(TermFitter[DualVae]):
    name, scale = DUALVAE, "history"
    settings = {
        "latent_weight": Setting(0.4, (0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9), 0, 1),
        "kappa": Setting(0, (-0.9, -0.6, -0.3, 0, 0.3, 0.6), most=2),
        "power": Setting(0.5, (0.35, 0.5, 0.75, 1), 0.1, 2),
        "latent_decay": Setting(0.5, (0, 0.5, 1, 2), 0),
        **TREND,
        **VIEW_WEIGHT,
        **HALF_LIFE,
    }
    forerunners: Places  # For each aspect, the previous model's that it continues, or -1.
    _fit: Fit | None = None

    def fit(self, data: TrainingData) -> None:
        context, user_items = self.context, data.user_items
        epochs, earlier = context.settings.epochs, context.earlier_aspects
        if self._fit is None:
            trained = slice(data.trained_count)
            texts = Texts(data.categories[trained], data.text_neighbours[trained, trained])
            start = (context.device, context.seed, earlier, texts)
            self._fit = Fit(user_items, context.settings, *start)
            context.spectral_items = self._fit.spectral_items
            self._fit.run(user_items, context.track(schedule(epochs), "Fitting"))
        else:
            # The more pairs the fit has yet to see, the longer it goes on.
            share = max(FINISHING_SHARE, 3 * (1 - self.data.user_items.nnz / user_items.nnz))
            rates = schedule(math.ceil(share * epochs), resumed=True)
            self._fit.run(user_items, context.track(rates, "Finishing on all the data"))
            probabilities = to_numpy(self._fit.items.frozen.probabilities.T)
            order, self.forerunners = align(probabilities, earlier, user_items.sum(axis=0))
            self._fit.reorder_aspects(order)
        self.data = data
        self._term = self._exported(self._fit)
        self._rates: dict[Weighting, Floats] = {}

    def weight(self, choices: Choices) -> float:
        return choices["latent_weight"]

    def term(self, choices: Choices) -> DualVae:
        data, power = self.data, float(choices["power"])
        scales = data.counts.clip(1) ** -choices["kappa"]
        scales *= data.trend ** (choices["trend"] / power) * self._term.item_scales
        weighting = data.weighting(
            choices["latent_decay"], choices["view_weight"], choices["half_life"]
        )
        return replace(self._term, item_scales=scales, power=power, weighting=weighting)

    def values(self, choices: Choices, pool: Pool) -> Floats:
        """Only the weighting needs the histories encoded again."""
        term = self.term(choices)
        if term.weighting not in self._rates:
            plain = replace(term, item_scales=np.ones_like(term.item_scales), power=1.0)
            self._rates[term.weighting] = pool.each(
                lambda sources, items: plain.score(plain.encode(sources), items)[0]
            )
        return (self._rates[term.weighting] * term.item_scales.take(pool.items)) ** term.power

    def _exported(self, fit: Fit) -> DualVae:
        fields = self._fields(fit, to_numpy(fit.items.frozen.popularity))
        return DualVae(**fields, mean_of_items=self.context.settings.user_aspects)

    def _fields(self, fit: Fit, scales: Floats) -> dict[str, Any]:
        """A new item has no latents, and so no score here."""
        side, settings, latents = fit.users.side, self.context.settings, fit.item_vectors()
        step = max(-float(latents.min()), float(latents.max()), TINY) / np.iinfo(np.int16).max
        new = [(0, self.data.item_count - len(scales))]
        return {
            "item_latents": np.pad(
                to_numpy(latents.div_(step).round_().short()), new + [(0, 0)] * 2
            ),
            "latent_step": step,
            "item_probabilities": self._probabilities(to_numpy(fit.items.frozen.probabilities.T)),
            "item_scales": np.pad(scales, new),
            "encoder_table": np.pad(to_numpy(side.table), [*new, (0, 0)]),
            "prototypes": to_numpy(side.prototypes),
            "tau": settings.tau,
            "mix": settings.mix,
            "aspect_temperature": settings.aspect_temperature,
            "user_aspects": settings.user_aspects,
            "power": 1.0,
            "weighting": Weighting(),
        }

    def _probabilities(self, trained: Floats) -> Floats:
        """A new item's aspects are those of the trained items with the most alike texts."""
        alike = self.data.text_neighbours[len(trained) :, : len(trained)].power(4)
        new = alike @ trained + 1e-20
        return np.vstack([trained, new / new.sum(axis=1, keepdims=True)], dtype=np.float32)


class PublishedFitter(DualVaeFitter):
    """The paper preset's only term. Its score is the published rate, with nothing to tune."""

    scale, settings = "none", {}

    def weight(self, choices: Choices) -> float:
        return 1

    def term(self, choices: Choices) -> DualVae:
        return self._term

    def _exported(self, fit: Fit) -> DualVae:
        side = fit.users.side
        assert isinstance(side, PublishedSide)
        return PublishedDualVae(
            **self._fields(fit, np.ones(self.data.trained_count, np.float32)),
            hidden_bias=to_numpy(side.hidden_bias),
            mean=to_numpy(side.mean.weight),
            mean_bias=to_numpy(side.mean.bias),
            skip=to_numpy(side.skip.weight),
            skip_bias=to_numpy(side.skip.bias),
        )
