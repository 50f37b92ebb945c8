"""The review model at work: a pair's rating by factor, and the quotations for each."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dualvae_model.arrays import Floats
from dualvae_model.reviews.bundle import BANDS, Nodes, ReviewBundle


class Quote(NamedTuple):
    text: str
    rating: float
    item_id: str


class Ratings:
    """`erased` maps a user to the log position of their last erasure."""

    def __init__(self, bundle: ReviewBundle) -> None:
        self.bundle, self.version = bundle, bundle.manifest.version
        self.item_index = {item_id: index for index, item_id in enumerate(bundle.items.ids)}
        self._user_index = {user_id: index for index, user_id in enumerate(bundle.users.ids)}
        self._text = bundle.quotes.text.data

    def user_index(self, user_id: str, erased: Mapping[str, int]) -> int | None:
        """Training has left out the reviews of those who were erased before it."""
        if erased.get(user_id, 0) > self.bundle.manifest.log_position:
            return None
        return self._user_index.get(user_id)

    def predict(self, user: int, item: int) -> tuple[Floats, Floats]:
        """Each factor's rating, and its weight."""
        users, items, head = self.bundle.users, self.bundle.items, self.bundle.head
        first = np.maximum(users.halves[user] + items.halves[item], 0)
        hidden = np.maximum(first @ head.second.T + head.second_bias, 0)
        shifts, logits = (hidden @ head.last.T + head.last_bias).T
        odds, scale = np.exp(logits - logits.max()), self.bundle.manifest.scale
        biases = users.biases.item(user) + items.biases.item(item)
        return scale.mean + scale.deviation * (biases + shifts), odds / odds.sum()

    def quotes(self, nodes: Nodes, index: int, erased: Mapping[str, int]) -> list[list[Quote]]:
        """For each factor, a user's or an item's most telling quotation in each band of ratings."""
        quotes, factors = self.bundle.quotes, len(self.bundle.manifest.factors)
        first = index * factors * BANDS
        bounds = nodes.offsets[first : first + factors * BANDS + 1].tolist()
        found: list[list[Quote]] = [[] for _ in range(factors)]
        for group, (start, end) in enumerate(pairwise(bounds)):
            for place in range(start, end):
                row = nodes.quotes.item(place)
                author = self.bundle.users.ids[quotes.users.item(row)]
                if self.user_index(author, erased) is not None:
                    text = self._text[quotes.offsets.item(row) : quotes.offsets.item(row + 1)]
                    item_id = self.bundle.items.ids[quotes.items.item(row)]
                    rating = round(quotes.ratings.item(row), 4)
                    found[group // BANDS].append(Quote(str(text, "utf-8"), rating, item_id))
                    break
        return found
