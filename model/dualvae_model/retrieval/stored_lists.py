"""The top of each user's list, as training worked it out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Ranked


@dataclass(frozen=True)
class StoredLists:
    """Each array is (users, places). The row of a user with no stored list starts with item -1."""

    items: Indices
    scores: Floats
    aspects: NDArray[np.int8]

    def get(self, user_index: int) -> Ranked | None:
        if self.items.item(user_index, 0) < 0:
            return None
        return Ranked(self.items[user_index], self.scores[user_index], self.aspects[user_index])
