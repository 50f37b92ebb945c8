"""The one object that answers every question. Routes, commands and Python programs all call it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dualvae_model.arrays import Ranked, shortest_floats
from dualvae_model.catalogue.rules import Rules, boost_factors
from dualvae_model.errors import NotFound, UserError
from dualvae_model.events.history import NO_HISTORY, History
from dualvae_model.explaining import explanation
from dualvae_model.live import LiveModel
from dualvae_model.options import (
    DEEPEST,
    ExplainQuery,
    ListOptions,
    ListQuery,
    RankQuery,
    RecommendQuery,
    SimilarQuery,
    Visitor,
)
from dualvae_model.results import (
    Explanation,
    Latents,
    ListedItem,
    Rating,
    Recommendations,
    Similar,
    UserList,
)
from dualvae_model.retrieval.ranking import in_order, profile_for, ranking, source_of
from dualvae_model.store.saving import save_bundle
from dualvae_model.terms.profiles import Personal

if TYPE_CHECKING:
    import pyarrow

AnyId = str | int


class Recommender:
    """Lists and explanations from one trained model.

    Options have their HTTP names, such as `n`, `category` and `seen`. A wrong one raises
    `UserError`, and an unknown user or item `NotFound`.
    """

    def __init__(
        self,
        live: LiveModel,
        *,
        rate: Callable[[str, str], Rating | None] = lambda user_id, item_id: None,
        catch_up: Callable[[], None] = lambda: None,
    ) -> None:
        """`rate` asks the review model. `catch_up` applies new log entries before each answer."""
        self.live, self._rate, self._catch_up = live, rate, catch_up

    def __repr__(self) -> str:
        return f"<Recommender {self.version}>"

    @property
    def version(self) -> str:
        return self.live.version

    def recommend(self, user: AnyId | None = None, **options: Any) -> Recommendations:
        """The best items for a user, for a `history` of item ids, or for both together.

        Where nothing is known that interested them, these are the popular items.
        """
        query = RecommendQuery.parse({"user": user, **options})
        self._catch_up()
        (history, ignored), rules = self._history(query), self._rules(query)
        items = self._listed(history, self._page(history, query, rules), query, rules)
        source = source_of(history, query.seen)
        return Recommendations(query.user, self.version, source, False, items, ignored)

    def similar(self, item: AnyId, **options: Any) -> Similar:
        """What people who chose this item also choose."""
        query = SimilarQuery.parse({"item": item, **options})
        self._catch_up()
        history, rules = (
            NO_HISTORY.plus_chosen([self.item_index(query.item)], 0),
            self._rules(query),
        )
        rules = replace(rules, excluded=np.append(rules.excluded, history.items))
        items = self._listed(history, self._page(history, query, rules), query, rules)
        return Similar(query.item, self.version, "similar", False, items)

    def rank(self, items: Iterable[AnyId], **options: Any) -> Recommendations:
        """The given items, best first for a `user` or a `history`; unknown ones last, unscored.

        Unavailable and rejected items are left out. Seen ones stay, unless `seen` says otherwise.
        """
        query = RankQuery.parse({"items": items, **options})
        if query.user is None and "history" not in query.model_fields_set:
            raise UserError("Give a user, a history, or both.")
        self._catch_up()
        (history, ignored), rules = self._history(query), self._rules(query)
        catalogue = self.live.catalogue
        known, unknown = catalogue.known(query.items)
        indices = np.array(sorted(known), np.int32)
        indices = indices[rules.eligible(history)[indices]]
        profile = profile_for(self.live.scorer, history, query.seen)
        ranked = in_order(profile, rules, indices, len(indices))
        listed = self._listed(history, ranked, query, rules) + [
            ListedItem(i, None, catalogue.untrained.get(i, {}).get("title"), None, False)
            for i in catalogue.allowed_untrained(unknown, query.category, query.exclude)
        ]
        end = query.offset + query.n if "n" in query.model_fields_set else None
        source, page = source_of(history, query.seen), listed[query.offset : end]
        return Recommendations(query.user, self.version, source, False, page, ignored)

    def explain(
        self, user: AnyId | None = None, item: AnyId | None = None, **options: Any
    ) -> Explanation:
        """An item's score for a user or a `history`, by aspect and by history item."""
        query = ExplainQuery.parse({"user": user, "item": item, **options})
        self._catch_up()
        user_id, live = query.user, self.live
        if user_id and "history" not in query.model_fields_set and not live.knows(user_id):
            raise NotFound("unknown_user", f"Nothing is known of user {user_id!r}.")
        history, ignored = self._history(query)
        boost = boost_factors(query.boost, live.scorer.aspect_count)
        answer = explanation(live, history, self.item_index(query.item), boost)
        answer.user, answer.ignored = user_id, ignored
        answer.review = self._rate(user_id, query.item) if user_id else None
        return answer

    def lists(self, users: Iterable[AnyId] | None = None, **options: Any) -> Iterator[UserList]:
        """A list for each of the users, or for every known one, as `recommend` gives it."""
        parsed = ListOptions.parse(options)
        self._catch_up()
        rules, live = self._rules(parsed), self.live

        def list_for(user_id: str) -> UserList:
            history = live.history(user_id)
            ranked = self._page(history, parsed, rules)
            return UserList(user_id, source_of(history, parsed.seen), ranked)

        return map(list_for, list(live.users) if users is None else _id_list(users))

    def recommend_all(
        self, users: Iterable[AnyId] | None = None, **options: Any
    ) -> "pyarrow.Table":
        """Those lists as the table that `export` writes. Its `to_pandas()` gives a data frame."""
        from dualvae_model.tables import lists_table

        lists = list(self.lists(users, **options))
        return lists_table(self.live, lists, ListOptions.parse(options).offset + 1)

    def item_latents(self, items: Iterable[AnyId] | None = None) -> Latents:
        """DualVAE's latents and aspect probabilities, of the given items or of all."""
        weights = self.live.scorer.weights
        item_ids = list(self.live.catalogue.ids) if items is None else _id_list(items)
        rows, width = list(map(self.item_index, item_ids)), weights.prototypes.shape[1]
        latents = weights.item_latents[rows, :, :width] * np.float32(weights.latent_step)
        return Latents(item_ids, latents, weights.item_probabilities[rows])

    def user_latents(self, users: Iterable[AnyId] | None = None) -> Latents:
        """The same for users, encoded from their history as it is now. Unknown ones are omitted."""
        self._catch_up()
        scorer, asked = self.live.scorer, self.live.users if users is None else _id_list(users)
        user_ids = list(filter(self.live.knows, asked))
        aspects, width = scorer.weights.prototypes.shape
        latents = np.zeros((len(user_ids), aspects, width), np.float32)
        probabilities = np.full((len(user_ids), aspects), 1 / aspects, np.float32)
        for row, user_id in enumerate(user_ids):
            if isinstance(profile := scorer.profile(self.live.history(user_id)), Personal):
                latents[row] = profile.encoding.vectors[:, :width]
                probabilities[row] = profile.encoding.probabilities
        return Latents(user_ids, latents, probabilities)

    def taste(self, user: AnyId) -> list[float]:
        """A user's aspect probabilities, which are all equal if nothing interested them."""
        self._catch_up()
        scorer = self.live.scorer
        profile = scorer.profile(self.live.history(str(user)))
        if isinstance(profile, Personal):
            return list(shortest_floats(profile.encoding.probabilities))
        return [1 / scorer.aspect_count] * scorer.aspect_count

    def save(self, models: str | Path) -> None:
        """Store the model in a directory, as its current version, for `load` or `dualvae serve`."""
        save_bundle(self.live.bundle, Path(models))

    def item_index(self, item_id: str) -> int:
        """An item's row in the model's arrays, such as those of `item_latents`."""
        catalogue = self.live.catalogue
        if (index := catalogue.index.get(item_id)) is None:
            later = " It joins at the next training." if item_id in catalogue.untrained else ""
            raise NotFound("unknown_item", f"The model does not know item {item_id!r}.{later}")
        return index

    def _history(self, visitor: Visitor) -> tuple[History, list[str]]:
        """The visitor's whole history, and the posted ids that the model does not know."""
        history = self.live.history(visitor.user)
        if not visitor.history:
            return history, []
        known, ignored = self.live.catalogue.known(visitor.history)
        return history.plus_chosen(known, time.time()), ignored

    def _rules(self, options: ListOptions) -> Rules:
        return Rules.of(options, self.live.catalogue, self.live.scorer.aspect_count)

    def _page(self, history: History, options: ListOptions, rules: Rules) -> Ranked:
        if options.offset + options.n > DEEPEST:
            raise UserError(f"offset + n is at most {DEEPEST}.")
        depth = options.offset + options.n
        return ranking(self.live.scorer, history, rules, depth)[options.offset :]

    def _listed(
        self, history: History, ranked: Ranked, query: ListQuery, rules: Rules
    ) -> list[ListedItem]:
        ids, titles = self.live.catalogue.ids, self.live.catalogue.titles
        first_new = self.live.first_new_item
        breakdowns: Sequence[list[float] | None] = [None] * len(ranked)
        if query.breakdown:
            profile = profile_for(self.live.scorer, history, query.seen)
            breakdowns = shortest_floats(profile.scored(ranked.items, rules.boost)[1])
        columns = (ranked.items.tolist(), shortest_floats(ranked.scores), ranked.aspects.tolist())
        return [
            ListedItem(ids[index], score, titles[index], aspect, index >= first_new, parts)
            for index, score, aspect, parts in zip(*columns, breakdowns, strict=True)
        ]


def _id_list(ids: Iterable[AnyId]) -> list[str]:
    if isinstance(ids, str):
        raise UserError(f"Give a list of ids, such as [{ids!r}].")
    return list(map(str, ids))
