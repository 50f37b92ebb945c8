"""The one object that answers every question. Routes, commands and Python programs all call it."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dualvae_model.arrays import shortest_floats
from dualvae_model.catalogue.rules import Rules, boost_factors
from dualvae_model.errors import NotFound, UserError
from dualvae_model.events.history import NO_HISTORY, History
from dualvae_model.explaining.explanation import explanation
from dualvae_model.extras import install_advice
from dualvae_model.listing import Listing
from dualvae_model.live import LiveModel
from dualvae_model.options import (
    ExplainQuery,
    ListOptions,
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
from dualvae_model.store.saving import save_bundle
from dualvae_model.terms.sources import Sources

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
        history, ignored = self._history(query)
        owner = None if query.history else query.user
        listing = Listing(self.live, history, self._rules(query), owner)
        items = listing.items(listing.page(query), query)
        return Recommendations(query.user, self.version, listing.source, False, items, ignored)

    def similar(self, item: AnyId, **options: Any) -> Similar:
        """What people who chose this item also choose."""
        query = SimilarQuery.parse({"item": item, **options})
        self._catch_up()
        index, rules = self.item_index(query.item), self._rules(query)
        history = NO_HISTORY.plus_chosen([index])
        rules = replace(rules, excluded=np.append(rules.excluded, history.items))
        listing = Listing(self.live, history, rules)
        items = listing.items(listing.page(query), query.model_copy(update={"because": False}))
        for listed in items if query.because else ():
            listed.reason = f"Similar to {self.live.catalogue.label(index)}."
        return Similar(query.item, self.version, "similar", False, items)

    def rank(self, items: Iterable[AnyId], **options: Any) -> Recommendations:
        """The given items, best first for a `user` or a `history`; unknown ones last, unscored.

        Unavailable and rejected items are left out. Seen ones stay, unless `seen` says otherwise.
        """
        query = RankQuery.parse({"items": items, **options})
        if query.user is None and "history" not in query.model_fields_set:
            raise UserError("Give a user, a history, or both.")
        self._catch_up()
        (history, ignored), catalogue = self._history(query), self.live.catalogue
        known, unknown = catalogue.known(query.items)
        listing = Listing(self.live, history, self._rules(query))
        listed = listing.items(listing.in_order(known), query) + [
            ListedItem(i, None, catalogue.untrained.get(i, {}).get("title"), None, False)
            for i in catalogue.allowed_untrained(unknown, query.category, query.exclude)
        ]
        end = query.offset + query.n if "n" in query.model_fields_set else None
        page = listed[query.offset : end]
        return Recommendations(query.user, self.version, listing.source, False, page, ignored)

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
            listing = Listing(live, live.history(user_id), rules, user_id)
            ranked = listing.page(parsed)
            reasons = listing.reasons(ranked) if parsed.because else None
            return UserList(user_id, listing.source, ranked, reasons)

        return map(list_for, list(live.users) if users is None else _id_list(users))

    @install_advice()
    def recommend_all(
        self, users: Iterable[AnyId] | None = None, **options: Any
    ) -> "pyarrow.Table":
        """Those lists as the table that `export` writes. Its `to_pandas()` gives a data frame."""
        from dualvae_model.tables import lists_table

        lists = list(self.lists(users, **options))
        return lists_table(self.live, lists, ListOptions.parse(options))

    def item_latents(self, items: Iterable[AnyId] | None = None) -> Latents:
        """DualVAE's latents and aspect probabilities, of the given items or of all."""
        dualvae = self.live.scorer.dualvae
        item_ids = list(self.live.catalogue.ids) if items is None else _id_list(items)
        rows, width = list(map(self.item_index, item_ids)), dualvae.prototypes.shape[1]
        latents = dualvae.item_latents[rows, :, :width] * np.float32(dualvae.latent_step)
        return Latents(item_ids, latents, dualvae.item_probabilities[rows])

    def user_latents(self, users: Iterable[AnyId] | None = None) -> Latents:
        """The same for users, encoded from their history as it is now. Unknown ones are omitted."""
        self._catch_up()
        dualvae = self.live.scorer.dualvae
        asked = self.live.users if users is None else _id_list(users)
        user_ids = list(filter(self.live.knows, asked))
        aspects, width = dualvae.prototypes.shape
        latents = np.zeros((len(user_ids), aspects, width), np.float32)
        probabilities = np.full((len(user_ids), aspects), 1 / aspects, np.float32)
        for row, user_id in enumerate(user_ids):
            if sources := Sources.of(self.live.history(user_id)):
                latents[row], probabilities[row] = dualvae.encode(sources)[:2]
        return Latents(user_ids, latents, probabilities)

    def taste(self, user: AnyId) -> list[float]:
        """A user's aspect probabilities, which are all equal if nothing interested them."""
        self._catch_up()
        profile = self.live.scorer.profile(self.live.history(str(user)))
        return list(shortest_floats(profile.probabilities))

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
        indices = list(map(self.live.catalogue.index.get, visitor.history))
        ignored = {
            i: None for i, index in zip(visitor.history, indices, strict=True) if index is None
        }
        known = [index for index in indices if index is not None]
        return history.plus_chosen(known, time.time()), list(ignored)

    def _rules(self, options: ListOptions) -> Rules:
        return Rules.of(options, self.live.catalogue, self.live.scorer)


def _id_list(ids: Iterable[AnyId]) -> list[str]:
    if isinstance(ids, str):
        raise UserError(f"Give a list of ids, such as [{ids!r}].")
    return list(map(str, ids))
