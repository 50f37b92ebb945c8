"""What training starts from: the histories, and what is known of the items."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_model.events.history import Histories, owners_of
from dualvae_model.events.meaning import RatingRule
from dualvae_model.events.merging import merge_rows, number_occasions
from dualvae_model.events.rows import is_broadcast
from dualvae_model.events.sequence import Sequences
from dualvae_training.blocks import in_blocks


@dataclass(frozen=True)
class ItemFacts:
    """One item's metadata. None means that the source does not say."""

    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None


@dataclass(frozen=True)
class Interactions:
    """The rows of every history, and one entry per (history, item) pair, sorted by both.

    History `h` belongs to `user_ids[h]`. Histories from `len(user_ids)` up to `history_count`
    are anonymous orders or sessions: they train the model and are not users. Every item has at
    least one pair, which may be a rejection. Only a user known from the log alone may have none.
    """

    user_ids: list[str]
    item_ids: list[str]
    facts: dict[str, ItemFacts]
    rating_rule: RatingRule | None  # None where there are no ratings.
    histories_table: Histories
    row_positions: NDArray[np.int32]  # Each row's place in the input. Logged events come last.
    # The pairs:
    histories: NDArray[np.int32]
    items: NDArray[np.int32]
    signals: NDArray[np.int8]  # A `Signal`, never NEUTRAL.
    counts: NDArray[np.int32]  # On how many occasions the pair occurred; at least 1.
    times: NDArray[np.float64]  # The pair's last time in Unix seconds; NaN where unknown.
    latest_rows: NDArray[np.int32]  # The row of `histories_table` that has that time.

    @staticmethod
    def of(
        user_ids: list[str],
        item_ids: list[str],
        table: Histories,
        row_positions: NDArray[np.int32],
        facts: dict[str, ItemFacts],
        rating_rule: RatingRule | None = None,
    ) -> "Interactions":
        def merge(first: int, end: int) -> list[NDArray[Any]]:
            block = table.between(first, end)
            offsets, items, signals, counts, latest = merge_rows(block.offsets, *block.columns())[
                :5
            ]
            owners, start = owners_of(offsets) + first, table.offsets.item(first)
            return [owners, items, signals, counts, block.times[latest], latest + start]

        kinds = (np.int32, np.int32, np.int8, np.int32, np.float64, np.int32)
        pairs: list[Any] = [np.empty(len(table.items), kind) for kind in kinds]
        if is_broadcast(table.times):
            pairs[4] = table.times
        count = 0
        for merged in in_blocks(merge, table.offsets):
            for column, part in zip(pairs, merged, strict=True):
                if column is not table.times:
                    column[count : count + len(part)] = part
            count += len(merged[0])
        pairs = [column[:count] for column in pairs]
        return Interactions(user_ids, item_ids, facts, rating_rule, table, row_positions, *pairs)

    @property
    def history_count(self) -> int:
        return len(self.histories_table)

    @property
    def ordered(self) -> bool:
        """False where the files have no times and are sorted by item."""
        return self.histories_table.ordered

    @cached_property
    def positions(self) -> NDArray[np.int32]:
        """The place in the input of each pair's latest row."""
        return self.row_positions[self.latest_rows]

    def sequences(self) -> Sequences:
        """Worked out anew at each call."""
        table = self.histories_table
        signals, repeats = merge_rows(table.offsets, *table.columns())[5:]
        offsets, rows, occasions = number_occasions(
            table.offsets, signals, table.times, table.orders, table.ordered
        )
        columns = (table.items[rows], occasions, signals[rows], repeats[rows], table.times[rows])
        return Sequences(*columns, offsets, self.row_positions[rows])


@dataclass(frozen=True)
class Reviews:
    """One entry per distinct (user, item) pair, sorted by user and then by item."""

    user_ids: list[str]
    item_ids: list[str]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float32]
    texts: list[str]  # Empty where there is none.
