"""What the list options mean: which items a list may hold, and how it is steered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.catalogue.items import Catalogue
from dualvae_model.errors import UserError
from dualvae_model.events.history import NO_HISTORY, History
from dualvae_model.options import ListOptions, RankQuery, Seen
from dualvae_model.scoring import Scorer


@dataclass(frozen=True)
class Rules:
    """The list options, in item indices."""

    allowed: Mask  # Available, in a wanted category, and not of a muted aspect.
    excluded: Indices = field(default_factory=lambda: NO_HISTORY.items)
    seen: Seen = "exclude"
    boost: Floats | None = None
    diversity: float = 0

    @staticmethod
    def of(options: ListOptions, catalogue: Catalogue, scorer: Scorer) -> "Rules":
        allowed = catalogue.allowed(options.category)
        boost = boost_factors(options.boost, scorer.aspect_count)
        # Muting an aspect leaves its items out, unless the caller has asked for them by name.
        if boost is not None and not boost.all() and not isinstance(options, RankQuery):
            allowed = allowed & (boost > 0).take(scorer.top_aspects)
        excluded = np.array(catalogue.known(options.exclude)[0], np.int32)
        return Rules(allowed, excluded, options.seen, boost, options.diversity)

    @cached_property
    def allowed_count(self) -> int:
        return int(np.count_nonzero(self.allowed))

    def eligible(self, history: History) -> Mask:
        """The items that a list for this history may hold."""
        eligible = self.allowed.copy()
        if self.seen == "only":
            eligible = np.zeros_like(eligible)
            eligible[history.items] = self.allowed[history.items]
        eligible[history.items if self.seen == "exclude" else history.rejections()] = False
        eligible[self.excluded] = False
        return eligible


def boost_factors(boosts: Sequence[str], aspect_count: int) -> Floats | None:
    """One factor an aspect, from texts such as `1:2.5`. None when all are 1."""
    if not boosts:
        return None
    factors = np.ones(aspect_count, np.float32)
    for aspect, factor in (boost.split(":") for boost in boosts):
        if int(aspect) >= aspect_count:
            raise UserError(f"boost names aspect {aspect}; the last is {aspect_count - 1}.")
        factors[int(aspect)] = float(factor)
    return None if (factors == 1).all() else factors
