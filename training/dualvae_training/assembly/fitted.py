"""From torch to the arrays that scoring uses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from dualvae_model.arrays import Floats
from dualvae_model.events.history import Histories
from dualvae_model.networks.dualvae import PublishedSide
from dualvae_model.store.bundle import TINY, Formula, Weights
from dualvae_model.terms.encoder import pack_layers
from dualvae_model.terms.profiles import Personal, Scorer
from dualvae_training.assembly.sketching import sketch_of
from dualvae_training.fitting.dualvae import Fit
from dualvae_training.fitting.popularity import Popularity
from dualvae_training.settings import Blend

FLOOR_SAMPLE = 500
FLOOR_QUANTILE = 0.1


def to_numpy(tensor: Tensor) -> Floats:
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


@dataclass(frozen=True)
class Fitted:
    """Latents and links before any blend is applied."""

    weights: Weights
    formula: Formula
    popularity: Popularity

    @staticmethod
    def of(fit: Fit, links: csr_array, popularity: Popularity) -> "Fitted":
        side, items = fit.users.side, fit.items.frozen
        scales, layers = to_numpy(items.popularity), np.empty(0, np.float32)
        if isinstance(side, PublishedSide):
            dense = [side.hidden_bias, *side.mean.parameters(), *side.skip.parameters()]
            scales, layers = np.ones_like(scales), pack_layers(*map(to_numpy, dense))
        latents = fit.item_vectors()
        step = max(-float(latents.min()), float(latents.max()), TINY) / np.iinfo(np.int16).max
        weights = Weights(
            item_latents=latents.div_(step).round_().short().cpu().numpy(),
            latent_step=step,
            item_probabilities=to_numpy(items.probabilities.T),
            item_scales=scales,
            popularity=popularity.lately,
            encoder_table=to_numpy(side.table),
            encoder_layers=layers,
            prototypes=to_numpy(side.prototypes),
            link_offsets=links.indptr.astype(np.int64),
            link_targets=links.indices.astype(np.int32, copy=False),
            link_weights=links.data.astype(np.float32, copy=False),
        )
        settings = side.settings
        formula = Formula(
            published=isinstance(side, PublishedSide),
            tau=settings.tau,
            mix=settings.mix,
            aspect_temperature=settings.aspect_temperature,
            user_aspects=settings.user_aspects,
        )
        return Fitted(weights, formula, popularity)

    def rate_factors(self, blend: Blend) -> Floats:
        """What the blend multiplies each item's rate by."""
        counts, trend = self.popularity.counts, self.popularity.trend
        return (counts**-blend.kappa * trend ** (blend.trend / blend.power)).astype(np.float32)

    def link_weights(self, blend: Blend) -> Floats:
        weights, powers = self.weights, self.popularity.counts ** (blend.alpha * blend.sharpness)
        links: Floats = np.power(np.abs(weights.link_weights), blend.sharpness)
        np.copysign(links, weights.link_weights, out=links)
        links *= np.repeat(powers, np.diff(weights.link_offsets))
        links *= (self.popularity.trend**blend.trend / powers).take(weights.link_targets)
        return links

    def scorer(self, blend: Blend, histories: Histories | None = None) -> Scorer:
        """With `histories`, the floors are set just under what an ordinary one of them reaches."""
        scales = self.weights.item_scales * self.rate_factors(blend)
        weights = replace(self.weights, item_scales=scales, link_weights=self.link_weights(blend))
        chosen = blend.model_dump(include={"latent_weight", "power", "half_life", "focus"})
        formula = self.formula.model_copy(update=chosen)
        scorer = Scorer(weights, formula, sketch_of(weights, formula))
        if histories is not None:
            scorer.formula = scorer.formula.model_copy(update=_floors(scorer, histories))
        return scorer


def _floors(scorer: Scorer, histories: Histories) -> dict[str, float]:
    count = len(histories.offsets) - 1
    rows = np.random.default_rng(0).permutation(count)[: FLOOR_SAMPLE * 20]
    sizes = []
    for row in rows:
        profile = scorer.profile(histories[row])
        if isinstance(profile, Personal) and len(profile.base):
            sizes.append(profile.sizes)
            if len(sizes) == FLOOR_SAMPLE:
                break
    # With no links there are no base candidates, and a floor of 1 leaves the rates as they are.
    latent, links = np.quantile(sizes, FLOOR_QUANTILE, axis=0) if sizes else (1, 1)
    return {"latent_floor": float(latent), "links_floor": float(links)}
