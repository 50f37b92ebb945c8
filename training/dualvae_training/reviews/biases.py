"""The baseline: the mean rating, plus a shrunken bias for the user and one for the item."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dualvae_model.networks.dgclr import LEVELS, Edges, Pair

RIDGES = (1, 2, 3, 5, 8, 12, 20, 35)
SWEEPS = 6
FACTS = LEVELS + 5


@dataclass(frozen=True)
class Biases:
    """Ridge regression on `sizes` users and items, each side with its own penalty."""

    sizes: tuple[int, int]
    ridges: tuple[float, float]

    def solve(self, edges: Edges) -> Pair:
        user_counts, item_counts = self._counts(edges)
        users = edges.ratings.new_zeros(self.sizes[0])
        for _ in range(SWEEPS):
            rest = edges.ratings - users.index_select(0, edges.users)
            items = edges.items.bincount(rest, self.sizes[1]) / (item_counts + self.ridges[1])
            rest = edges.ratings - items.index_select(0, edges.items)
            users = edges.users.bincount(rest, self.sizes[0]) / (user_counts + self.ridges[0])
        return users, items

    def predict(self, edges: Edges, pairs: Edges) -> Tensor:
        users, items = self.solve(edges)
        return users[pairs.users] + items[pairs.items]

    def facts(self, edges: Edges, biases: Pair) -> Pair:
        """`FACTS` numbers on each node, all of about unit size.

        They are its bias and log count, and shrunken means over its reviews: of each rating level,
        of the text's tone, and of the other end's bias and log count.
        """
        counts, ends = self._counts(edges), (edges.users, edges.items)
        own = [
            torch.stack([2 * bias, count.log1p() / 2 - 1], dim=1)
            for bias, count in zip(biases, counts, strict=True)
        ]
        said = 2 * torch.cat([one_hot(edges.levels, LEVELS), edges.texts[:, :1]], dim=1)

        def side(this: int) -> Tensor:
            values = torch.cat([said, own[1 - this].index_select(0, ends[1 - this])], dim=1)
            sums = values.new_zeros(self.sizes[this], values.shape[1])
            sums.index_add_(0, ends[this], values - values.mean(0))
            return torch.cat([own[this], 2 * sums / (counts[this] + self.ridges[this])[:, None]], 1)

        return side(0), side(1)

    def _counts(self, edges: Edges) -> Pair:
        users, items = self.sizes
        return edges.users.bincount(minlength=users), edges.items.bincount(minlength=items)


def tuned_biases(sizes: tuple[int, int], training: Edges, validation: Edges) -> Biases:
    def error(biases: Biases) -> float:
        return float((biases.predict(training, validation) - validation.ratings).square().mean())

    return min((Biases(sizes, ridges) for ridges in product(RIDGES, RIDGES)), key=error)
