"""From torch to the arrays that scoring uses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from model.networks.dualvae import PublishedSide
from model.scoring.arrays import Floats
from model.scoring.bundle import Formula, Weights
from model.scoring.encoder import pack_layers
from model.scoring.history import Histories
from model.scoring.profiles import Personal, Scorer
from training.fit import Fit
from training.popularity import Popularity
from training.settings import Blend
from training.sketching import sketch_of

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
        weights = Weights(
            item_latents=to_numpy(fit.item_vectors()),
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
            published=settings.published,
            tau=settings.tau,
            mix=settings.mix,
            aspect_temperature=settings.aspect_temperature,
            user_aspects=settings.user_aspects,
        )
        return Fitted(weights, formula, popularity)

    def item_factors(self, blend: Blend) -> tuple[Floats, Floats]:
        """What the blend multiplies each item's rate by, and the links into it."""
        counts, trend = self.popularity.counts, self.popularity.trend**blend.trend
        return counts**-blend.kappa * trend ** (1 / blend.power), trend

    def link_weights(self, alpha: float, sharpness: float) -> Floats:
        weights, powers = self.weights, self.popularity.counts**alpha
        links = weights.link_weights * np.repeat(powers, np.diff(weights.link_offsets))
        links /= powers[weights.link_targets]
        sharpened: Floats = np.copysign(np.abs(links) ** sharpness, links)
        return sharpened

    def scorer(self, blend: Blend, histories: Histories | None = None) -> Scorer:
        """With `histories`, the floors are set just under what an ordinary one of them reaches."""
        weights = self.weights
        to_rates, to_links = self.item_factors(blend)
        links = self.link_weights(blend.alpha, blend.sharpness)
        weights = replace(
            weights,
            item_scales=weights.item_scales * to_rates,
            link_weights=links * to_links[weights.link_targets],
        )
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
        if isinstance(profile, Personal) and len(profile.base()):
            sizes.append(profile.sizes)
            if len(sizes) == FLOOR_SAMPLE:
                break
    # With no links there are no base candidates, and a floor of 1 leaves the rates as they are.
    latent, links = np.quantile(sizes, FLOOR_QUANTILE, axis=0) if sizes else (1, 1)
    return {"latent_floor": float(latent), "links_floor": float(links)}
