"""What training starts from: merged user-item pairs, and what is known of the items."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ItemFacts:
    """One item's metadata. None means that the source does not say."""

    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None


@dataclass(frozen=True)
class Interactions:
    """One entry per distinct (history, item) pair, sorted by history and then by item.

    History `h` belongs to `user_ids[h]`. Histories from `len(user_ids)` up to `history_count`
    are anonymous orders or sessions: they train the model and are not users. Every history and
    every item has at least one pair, which may be a rejection.
    """

    user_ids: list[str]
    item_ids: list[str]
    history_count: int
    histories: NDArray[np.int32]
    items: NDArray[np.int32]
    signals: NDArray[np.int8]  # A `Signal`, never NEUTRAL.
    counts: NDArray[np.int32]  # On how many occasions the pair occurred; at least 1.
    times: NDArray[np.float64]  # The pair's last time in Unix seconds; NaN where unknown.
    # Grows with the place of the pair's last row in the input. It is the one field that depends on
    # row order: without times, validation holds out a history's last rows.
    positions: NDArray[np.int32]
    facts: dict[str, ItemFacts] = field(default_factory=dict)


@dataclass(frozen=True)
class Reviews:
    """One entry per distinct (user, item) pair, sorted by user and then by item."""

    user_ids: list[str]
    item_ids: list[str]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float32]
    texts: list[str]  # Empty where there is none.
