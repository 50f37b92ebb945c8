"""The review model at work: a pair's rating by factor, and the quotations for each."""

import html
import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from dualvae_model.arrays import Floats
from dualvae_model.events.decimal_ids import spellings
from dualvae_model.results import FactorRating, Quotation, Rating
from dualvae_model.reviews.bundle import BANDS, Nodes, ReviewBundle

_ENTITY = re.compile(r"&(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]{2,8});")


def unescaped(text: str) -> str:
    """With the characters that an export wrote as HTML entities, such as `&#34;`."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


class Ratings:
    """`erased` maps a user to the log position of their last erasure."""

    def __init__(self, bundle: ReviewBundle) -> None:
        self.bundle, self.version = bundle, bundle.manifest.version
        self.item_index = {item_id: index for index, item_id in enumerate(bundle.items.ids)}
        self._user_index = {user_id: index for index, user_id in enumerate(bundle.users.ids)}
        self._text = bundle.quotes.text.data

    def user_index(self, user_id: str, erased: Mapping[str, int]) -> int | None:
        """Training has left out the reviews of those who were erased before it."""
        manifest = self.bundle.manifest
        names = spellings(user_id) if "user" in manifest.decimal_ids else [user_id]
        if any(erased.get(name, 0) > manifest.log_position for name in names):
            return None
        return self._user_index.get(user_id)

    def rate(self, user_id: str, item_id: str, erased: Mapping[str, int]) -> Rating | None:
        """The predicted rating with its quotations, if the model knows the user and the item."""
        user, item = self.user_index(user_id, erased), self.item_index.get(item_id)
        if user is None or item is None:
            return None
        bundle, scale = self.bundle, self.bundle.manifest.scale
        ratings, weights = (column.tolist() for column in self.predict(user, item))
        of_item = self.quotes(bundle.items, item, erased)
        of_user = self.quotes(bundle.users, user, erased)
        total = sum(rating * weight for rating, weight in zip(ratings, weights, strict=True))
        factors = [
            FactorRating(n, ratings[n], weights[n], factor.words, of_item[n], of_user[n])
            for n, factor in enumerate(bundle.manifest.factors)
        ]
        clipped = min(max(total, scale.lowest), scale.highest)
        return Rating(user_id, item_id, self.version, clipped, total, factors)

    def predict(self, user: int, item: int) -> tuple[Floats, Floats]:
        """Each factor's rating, and its weight."""
        users, items, head = self.bundle.users, self.bundle.items, self.bundle.head
        first = np.maximum(users.halves[user] + items.halves[item], 0)
        hidden = np.maximum(first @ head.second.T + head.second_bias, 0)
        shifts, logits = (hidden @ head.last.T + head.last_bias).T
        odds, scale = np.exp(logits - logits.max()), self.bundle.manifest.scale
        biases = users.biases.item(user) + items.biases.item(item)
        return scale.mean + scale.deviation * (biases + shifts), odds / odds.sum()

    def quotes(self, nodes: Nodes, index: int, erased: Mapping[str, int]) -> list[list[Quotation]]:
        """For each factor, a user's or an item's most telling quotation in each band of ratings."""
        quotes, factors = self.bundle.quotes, len(self.bundle.manifest.factors)
        first = index * factors * BANDS
        bounds = nodes.offsets[first : first + factors * BANDS + 1].tolist()
        found: list[list[Quotation]] = [[] for _ in range(factors)]
        for group, (start, end) in enumerate(pairwise(bounds)):
            for place in range(start, end):
                row = nodes.quotes.item(place)
                author = self.bundle.users.ids[quotes.users.item(row)]
                if self.user_index(author, erased) is not None:
                    text = self._text[quotes.offsets.item(row) : quotes.offsets.item(row + 1)]
                    item_id = self.bundle.items.ids[quotes.items.item(row)]
                    rating = round(quotes.ratings.item(row), 4)
                    quotation = Quotation(unescaped(str(text, "utf-8")), rating, item_id)
                    found[group // BANDS].append(quotation)
                    break
        return found
