"""From files of interactions to histories."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Indices
from dualvae_model.errors import UserError
from dualvae_model.events.history import Histories, owners_of
from dualvae_model.events.meaning import RatingRule
from dualvae_model.events.merging import MAX_COUNT, group_rows, order_by_time
from dualvae_model.events.rows import EventRows, gather, hash_id, is_broadcast
from dualvae_model.events.signals import Vocabulary
from dualvae_training.blocks import in_blocks
from dualvae_training.dataset import Interactions, ItemFacts
from dualvae_training.erasures import Erasures
from dualvae_training.reading.columns import Column
from dualvae_training.reading.evidence import holds_ratings
from dualvae_training.reading.files import read_files, require_rows
from dualvae_training.reading.layout import interaction_columns, interaction_layout
from dualvae_training.reading.ratings import default_rule, describe
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout, check_roles
from dualvae_training.reading.rows import CATEGORY_SEPARATOR, FileRows
from dualvae_training.reading.sources import Source
from dualvae_training.reading.suspicions import refuse_unshared_items
from dualvae_training.reading.tables import Table

_COMMON_REPEATS = 0.1
_ORDER_SAMPLE = 1_000_000
_BUILT_IN_TYPES = Vocabulary({})
_SHOWN_ROWS = 5


def read_interactions(
    sources: Sequence[Source],
    *,
    columns: Mapping[str, str] = {},
    min_rating: float | None = None,
    rating_rule: RatingRule | None = None,
    event_types: Vocabulary = _BUILT_IN_TYPES,
    erased: Erasures | None = None,
    known_items: Collection[str] = (),
    to_train_on: bool = False,
) -> tuple[Interactions, ReadReport]:
    """Reads sources whose layouts may differ.

    `columns` maps a role to a header or a position from 1. `rating_rule` replaces the guess at
    the scale and, unlike `min_rating`, which overrules it, needs no column of ratings.
    `known_items` helps to choose the item's column. With `to_train_on`, items that no two users
    share stop the read.
    """
    check_roles(columns)
    if min_rating is not None and math.isnan(min_rating):
        raise UserError("--min-rating must be a number.")
    columns, report = interaction_columns(columns), ReadReport()

    def layout_of(table: Table) -> Layout:
        return interaction_layout(table, columns, event_types, known_items)

    rows, layouts = read_files(sources, layout_of, columns, event_types, erased, report)
    if min_rating is not None and not any("rating" in layout.roles for layout in layouts):
        guess = layouts[0].guess(holds_ratings)
        problem = "--min-rating needs a column of ratings"
        raise layouts[0].refusal(
            problem, {"rating": guess if guess and holds_ratings(guess) else None}
        )
    source = require_rows(rows.live, layouts, report)
    rule = rating_rule if min_rating is None else RatingRule(min_rating)
    rows, rule = _judge_ratings(rows, rule, report)
    first = np.flatnonzero(rows.live[: rows.live.argmax() + 10_000])[:_SHOWN_ROWS]
    report.first_rows = [rows.shown(row) for row in first]
    live_count, facts = int(np.count_nonzero(rows.live)), _facts(rows)
    grouped = _by_history(rows)
    del rows  # Merging needs their memory.
    interactions = Interactions.of(*grouped, facts, rule)
    if to_train_on:
        refuse_unshared_items(interactions, layouts[0])
    report.rows_kept = len(interactions.items)
    report.rows_merged = live_count - report.rows_kept
    if not interactions.signals.any():
        raise UserError(
            f"{source}: no row shows interest, as every pair is a low rating, a dislike or a "
            "return. Where there are ratings, --min-rating sets the lowest one that counts."
        )
    report.notes += _remarks(interactions)
    return interactions, report


def _judge_ratings(
    rows: FileRows, rule: RatingRule | None, report: ReadReport
) -> tuple[FileRows, RatingRule | None]:
    """One rule for all files, since a small part may not show the whole scale."""
    given = rows.ratings[rows.live & ~np.isnan(rows.ratings)]
    if not len(given):
        return rows, rule
    rule = rule or default_rule(given)
    report.notes.append(describe(rule, given))
    signals, rated = rule.judge(rows.signals, rows.ratings, rows.rated)
    return replace(rows, signals=signals, ratings=np.where(rated, rows.ratings, np.nan)), rule


def _by_history(rows: FileRows) -> tuple[list[str], list[str], Histories, Indices]:
    """The users, the items, the histories, and the place in the input of each of their rows."""
    user_ids, history_count, owners = _owners(rows)
    offsets, positions = group_rows(owners, history_count)
    del owners
    item_ids, item_index = rows.items.in_use(rows.live)
    repeats = rows.repeats[:1] if is_broadcast(rows.repeats) else rows.repeats
    repeats = np.ceil(np.fmax(repeats, 1).clip(max=MAX_COUNT)).astype(np.int32)
    kept = EventRows(
        items=item_index[rows.items.codes],
        signals=rows.signals,
        times=rows.times,
        units=rows.bought,
        rated=~np.isnan(rows.ratings),
        repeats=np.broadcast_to(repeats, len(rows.live)),
        orders=rows.orders.map(hash_id, np.uint32),
        sessions=rows.sessions.map(hash_id, np.uint32),
    )
    kept = _in_order(kept.compacted(), offsets, positions)
    table = Histories.of_rows(kept, offsets, not _sorted_by_item(kept, offsets, item_ids))
    return user_ids, item_ids, table, positions


def _in_order(rows: EventRows, offsets: NDArray[np.int64], positions: Indices) -> EventRows:
    """Sorts each history's positions by time, and gives the rows at them."""
    size = len(positions)
    ordered = [
        gather(column, positions) if is_broadcast(column) else np.empty(size, column.dtype)
        for column in rows.columns()
    ]

    def fill(first: int, end: int) -> None:
        if not is_broadcast(rows.times):
            order_by_time(offsets[first : end + 1], positions, rows.times)
        block = slice(offsets[first], offsets[end])
        for old, new in zip(rows.columns(), ordered, strict=True):
            if not is_broadcast(old):
                old.take(positions[block], out=new[block], mode="wrap")

    list(in_blocks(fill, offsets))
    return EventRows(*ordered)


def _facts(rows: FileRows) -> dict[str, ItemFacts]:
    titles, categories = _commonest(rows, rows.titles), _commonest(rows, rows.categories)
    return {
        item: ItemFacts(
            titles.get(item),
            tuple(categories[item].split(CATEGORY_SEPARATOR)) if item in categories else None,
        )
        for item in sorted(titles.keys() | categories.keys())
    }


def _owners(rows: FileRows) -> tuple[list[str], int, Indices]:
    """The users, the number of histories, and each row's history: -1 for a dropped row.

    A row with no user joins the anonymous history of its session, else of its order.
    """
    anonymous = rows.live & (rows.users.codes == 0)
    user_ids, user_index = rows.users.in_use(rows.live & ~anonymous)
    owners, count = user_index[rows.users.codes], len(user_ids)
    in_session = rows.sessions.codes > 0
    for visits, own in ((rows.orders, ~in_session), (rows.sessions, in_session)):
        ids, index = visits.in_use(own := own & anonymous)
        owners[own], count = count + index[visits.codes[own]], count + len(ids)
    owners[~rows.live] = -1
    return user_ids, count, owners


def _sorted_by_item(rows: EventRows, offsets: NDArray[np.int64], item_ids: list[str]) -> bool:
    """Whether rows without times follow the item ids, as text or as numbers, up or down."""
    if np.isnan(rows.times[:: len(rows.times) // _ORDER_SAMPLE + 1]).mean() <= 0.5:
        return False
    owners = owners_of(offsets.clip(max=_ORDER_SAMPLE))
    items, orders = rows.items[: len(owners)], rows.orders[: len(owners)]
    # The lines of an order are often sorted by item, which says nothing about the orders.
    same_order = (orders[1:] == orders[:-1]) & (orders[1:] > 0)
    steps = (np.diff(owners) == 0) & (np.diff(items) != 0) & ~same_order
    as_numbers = np.array([item.zfill(20) for item in item_ids], object).argsort().argsort()
    return bool(steps.any()) and any(
        abs((np.diff(keys)[steps] > 0).mean() - 0.5) > 0.45 for keys in (items, as_numbers[items])
    )


def _commonest(rows: FileRows, column: Column) -> dict[str, str]:
    """Each item's most frequent value; of equals, the first in the alphabet."""
    if len(column.values) == 1:
        return {}
    filled, size = rows.live & (column.codes > 0), len(column.values)
    keys = rows.items.codes[filled].astype(np.int64) * size + column.codes[filled]
    keys, counts = np.unique(keys, return_counts=True)
    rarest_first = keys[np.lexsort((-keys, counts))].tolist()
    return {rows.items.values[key // size]: column.values[key % size] for key in rarest_first}


def _remarks(interactions: Interactions) -> list[str]:
    remarks = []
    pairs, users = len(interactions.items), len(interactions.user_ids)
    if rejected := pairs - int(np.count_nonzero(interactions.signals)):
        remarks.append(
            f"Low ratings, dislikes and full returns: {rejected:,} of {pairs:,} pairs. "
            "They count as seen, not as interest"
        )
    if anonymous := interactions.history_count - users:
        remarks.append(
            f"Orders or sessions with no user: {anonymous:,}. They train the model, not as users"
            + ("" if users else ". If a column holds the user, choose it with --column")
        )
    if (share := np.count_nonzero(interactions.counts > 1) / pairs) >= _COMMON_REPEATS:
        remarks.append(
            f"Repeats are common ({share:.0%} of pairs). Lists leave out what a user has seen; "
            "ask with seen=include to allow it, or seen=only for a buy-again list"
        )
    return remarks
