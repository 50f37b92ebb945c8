"""Array types, and the selection that every ranking uses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]


@dataclass(frozen=True)
class Ranked:
    """Items in order, each with its score and the aspect that adds most to it."""

    items: Indices
    scores: Floats
    aspects: NDArray[np.int8]

    def __getitem__(self, places: slice | Mask | Places | int) -> "Ranked":
        return Ranked(self.items[places], self.scores[places], self.aspects[places])

    def __len__(self) -> int:
        return len(self.items)


def best(scores: Floats, count: int) -> Places:
    """The places of the `count` highest scores, best first. Ties go to the earlier place."""
    costs = -scores
    if len(scores) <= 2 * count + 64:
        return costs.argsort(kind="stable")[:count]
    places: Places = (costs <= np.partition(costs, count)[count]).nonzero()[0]
    return places.take(costs.take(places).argsort(kind="stable")[:count])


def shortest_floats(values: Floats) -> Any:
    """Nested lists of Python floats, with only the digits that a float32 holds."""
    return orjson.loads(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))
