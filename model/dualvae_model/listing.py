"""One list in the making: from a history and the options to a page, and on to its items."""

from functools import cached_property

import numpy as np

from dualvae_model.arrays import Ranked, shortest_floats
from dualvae_model.catalogue.rules import Rules
from dualvae_model.errors import UserError
from dualvae_model.events.history import History
from dualvae_model.explaining.parts import break_down
from dualvae_model.explaining.sentences import reason
from dualvae_model.live import LiveModel
from dualvae_model.options import DEEPEST, ListOptions, ListQuery
from dualvae_model.results import ListedItem, Source
from dualvae_model.retrieval.ranking import in_order, ranking, usable_part
from dualvae_model.scoring import Profile
from dualvae_model.store.formats import buy_again_scorer_of_1


class Listing:
    def __init__(
        self, live: LiveModel, history: History, rules: Rules, user_id: str | None = None
    ) -> None:
        """`user_id` says that the history is just that user's, so a stored list may serve."""
        self.live, self.history, self.rules, self._user_id = live, history, rules, user_id

    @cached_property
    def profile(self) -> Profile:
        scorer = self.live.scorer
        if self.rules.seen == "only" and self.live.bundle.manifest.format == 1:
            scorer = buy_again_scorer_of_1(scorer, self.history)
        return scorer.profile(self.history)

    @property
    def source(self) -> Source:
        if self.rules.seen == "only":
            return "repeat"
        return "personal" if self.history.interest_count else "popular"

    def page(self, options: ListOptions) -> Ranked:
        if (depth := options.offset + options.n) > DEEPEST:
            raise UserError(f"offset + n is at most {DEEPEST}.")
        ranked = self._stored()
        if not ranked or len(ranked) < depth:
            ranked = ranking(self.profile, self.live.bundle.sketch, self.rules, depth, ranked)
        return ranked[options.offset : depth]

    def in_order(self, items: list[int]) -> Ranked:
        """All of these items that the rules allow."""
        indices = np.array(sorted(items), np.int32)
        indices = indices[self.rules.eligible(self.history)[indices]]
        return in_order(self.profile, self.rules, indices, len(indices))

    def items(self, ranked: Ranked, query: ListQuery) -> list[ListedItem]:
        ids, titles = self.live.catalogue.ids, self.live.catalogue.titles
        first_new, boost = self.live.first_new_item, self.rules.boost
        columns = (ranked.items.tolist(), shortest_floats(ranked.scores), ranked.aspects.tolist())
        listed = [
            ListedItem(ids[index], score, titles[index], aspect, index >= first_new)
            for index, score, aspect in zip(*columns, strict=True)
        ]
        if query.breakdown:
            parts = self.profile.by_aspect(ranked.items)
            rows = shortest_floats(parts if boost is None else parts * boost)
            for item, row in zip(listed, rows, strict=True):
                item.aspect_scores = row
        if query.because:
            for item, sentence in zip(listed, self.reasons(ranked), strict=True):
                item.reason = sentence
        return listed

    def reasons(self, ranked: Ranked) -> list[str]:
        """A sentence for a customer on each item, as its explanation has it."""
        profile, catalogue, boost = self.profile, self.live.catalogue, self.rules.boost
        return [
            reason(catalogue, item, break_down(profile, item, boost).citations)
            for item in ranked.items.tolist()
        ]

    def _stored(self) -> Ranked | None:
        lists, index = self.live.bundle.stored_lists, self.live.users.unchanged_index(self._user_id)
        stored = lists.get(index) if lists and index is not None else None
        return usable_part(stored, self.rules, len(self.history.items)) if stored else None
