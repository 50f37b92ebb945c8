"""The columns of a table of interactions."""

import re
from collections.abc import Collection, Mapping

from dualvae_model.events.signals import Vocabulary
from dualvae_training.reading import evidence
from dualvae_training.reading.details import choose_details
from dualvae_training.reading.evidence import determines, holds_dates, holds_times
from dualvae_training.reading.names import (
    INTERACTIONS,
    ITEM_NAME,
    PERSON_NAME,
    Names,
    is_named,
    plain,
    rank,
)
from dualvae_training.reading.nesting import exploded, flattened, is_list, nested_paths
from dualvae_training.reading.roles import DATE_ORDERS, Layout
from dualvae_training.reading.tables import Field, Table

_COORDINATE = re.compile(r"-?\d{1,3}\.\d{5,}")
_ITEM_IDS = INTERACTIONS["item"][:6]  # Without the names that are mostly titles.


def interaction_columns(columns: Mapping[str, str], names: Names = INTERACTIONS) -> dict[str, str]:
    """The part of `--column` that is meant for files of interactions."""
    own = {role: name for role, name in columns.items() if role in (*names, *DATE_ORDERS)}
    for role in ("title", "categories"):
        # One number can't be right for both files, and the items file is the one that needs it.
        if own.get(role, "").isdecimal():
            del own[role]
    if own.keys() & DATE_ORDERS:
        own["time"] = ""
    return own


def interaction_layout(
    table: Table,
    columns: Mapping[str, str],
    events: Vocabulary,
    known_items: Collection[str] = (),
    names: Names = INTERACTIONS,
) -> Layout:
    table = flattened(table)
    wanted = [tier for role in ("user", "item", "order", "event") for tier in INTERACTIONS[role]]
    table = table.deepened([one for one in table.fields if rank(one.name, wanted) is not None])
    layout = Layout(_with_a_row_for_each_item(table, columns.get("item", "")), names, columns)
    if table.has_header:
        layout.choose(
            "order", layout.nominees("order"), lambda one: not evidence.never_repeats(one)
        )
        _choose_user(layout)
        _choose_item(layout, known_items)
        layout.choose("session", layout.nominees("session"))
    else:
        _choose_by_position(layout)
    _require_user_and_item(layout)
    choose_details(layout, events)
    return layout


def _with_a_row_for_each_item(table: Table, chosen: str) -> Table:
    """Expands the list that holds the items, unless its rows name an item themselves."""

    def names_item(name: str) -> bool:
        return plain(name) == plain(chosen) if chosen else rank(name, _ITEM_IDS) is not None

    lists = list(filter(is_list, table.fields))
    own = [one for one in table.fields if one not in lists and one.filled and names_item(one.name)]
    for listing in lists:
        paths = nested_paths(listing, through_lists=True)
        inner = [".".join([listing.name, *keys]) for keys in paths] or [listing.name]
        inner = [name for name in inner if names_item(name) or names_item(name.removesuffix("s"))]
        by_place = chosen or ("" if table.has_header else "2")
        ends = {plain(name.split(".")[-1]) for name in inner}
        if by_place == str(table.fields.index(listing) + 1) or (
            (inner or (paths and not own and not chosen and len(lists) == 1))
            and all(evidence.never_together(one, listing) for one in own)
            and all(plain(one.name.split(".")[-1]) in ends for one in own)
        ):
            return _with_a_row_for_each_item(exploded(table, listing), chosen)
    return table


def _choose_user(layout: Layout) -> None:
    ranks, order = layout.nominees("user"), layout.get("order")

    def reach(column: Field) -> int:
        """Orders where there are any, as an export may name the customer on one line of each."""
        keys = order.sample if order and order.filled else range(len(column.sample))
        named = set(column.filled)
        return len({key for key, cell in zip(keys, column.sample, strict=True) if cell in named})

    def outlasts_order(column: Field) -> bool:
        per_order = order and column.distinct >= order.distinct >= 5 and determines(column, order)
        return not per_order and not is_named(column.name, PERSON_NAME)

    # Rows without a user are of use where they have a session or an order.
    share = 0.01 if layout.nominees("session") else 0.25 if order else 0.5
    least = share * max(map(reach, ranks), default=0)
    layout.choose(
        "user",
        ranks,
        lambda column: reach(column) >= least,
        evidence.varies,
        lambda column: not evidence.never_repeats(column) or len(column.sample) > 1000,
        outlasts_order,
        careful=True,
    )


def _choose_item(layout: Layout, known: Collection[str]) -> None:
    ranks, order, user = layout.nominees("item"), layout.get("order"), layout.get("user")
    for column in [one for one in ranks if is_named(one.name, "referenc(e|ia)")]:
        if not user or determines(column, user):  # It is the order's or the payment's.
            del ranks[column]
    fullest = max((len(column.filled) for column in ranks), default=0)
    closest = max((evidence.match(column, known) for column in ranks), default=0)
    layout.choose(
        "item",
        ranks,
        lambda column: not is_list(column),
        lambda column: 2 * len(column.filled) >= fullest,
        lambda column: 2 * evidence.match(column, known) >= closest,
        evidence.varies,
        lambda column: not evidence.never_repeats(column),
        lambda column: not (order and evidence.one_to_one(column, order)),
        careful=True,
    )
    item, names = layout.get("item"), [one for one in ranks if is_named(one.name, ITEM_NAME)]
    if item and names and "item" not in layout.chosen:
        if item is not names[0] and len(item.filled) < 0.9 * len(names[0].filled):
            layout.roles["item"] = [item.or_else(names[0])]
            layout.notes.append(f"Where {item.called} is empty, the id is the {names[0].called}")
        if layout.is_open("title") and names[0] not in layout.free():
            layout.roles["title"] = names[:1]


def _choose_by_position(layout: Layout) -> None:
    """The user and then the item, passing over row numbers, times and coordinates."""
    wanted = list(filter(layout.is_open, ("user", "item")))
    free = [column for column in layout.free() if any(column.sample)]
    if len(free) < len(wanted):
        problem = "it needs two columns, separated by commas, semicolons, tabs, pipes or spaces"
        raise layout.refusal(problem, {})
    while wanted:
        column, user = free.pop(0), layout.get("user")
        if len(free) >= len(wanted):
            # A long number can be an id too, but a moment is not shared as an id is.
            moments = holds_times(column) and not any(map(holds_times, free))
            if moments and (
                determines(column, user) if user else column.distinct > free[0].distinct
            ):
                continue
            if user and column.share(_COORDINATE.fullmatch) > 0.7:
                continue
            if holds_dates(column) or (not user and evidence.holds_row_numbers(column)):
                continue
            has_gaps = len(column.filled) < 0.99 * len(free[0].filled)
            if user and has_gaps and evidence.one_to_one(column, free[0]):
                continue
        layout.roles[wanted.pop(0)] = [column]
    item, user, last = layout.get("item"), layout.get("user"), layout.table.fields[-1]
    if free and item and free[0].position == item.position + 1 and evidence.holds_ratings(free[0]):
        if layout.is_open("rating"):
            layout.roles["rating"] = free[:1]
    elif free == [last] and layout.is_open("count") and last.share(str.isdecimal) == 1:
        plays = 100 < max(map(int, last.filled)) < 1e6 and len(last.filled) >= evidence.ENOUGH_ROWS
        if plays and item and user and not (determines(item, last) or determines(user, last)):
            layout.roles["count"] = free


def _require_user_and_item(layout: Layout) -> None:
    missing = [] if layout.roles.keys() & {"user", "session", "order"} else ["user"]
    missing += [] if "item" in layout.roles else ["item"]
    problem = f"no column is named like the {' or the '.join(missing)}"
    if not missing and layout["item"] is layout.get("user"):
        missing, problem = ["item"], "the user and the item can't be the same column"
    guesses: dict[str, Field | None] = {}
    for role in missing:
        guesses[role] = guess_id(layout, guesses.values())
    if missing:
        raise layout.refusal(problem, guesses)


def guess_id(layout: Layout, besides: Collection[Field | None] = ()) -> Field | None:
    return layout.guess(
        lambda column: not (holds_times(column) or evidence.never_repeats(column)),
        lambda column: column.name,
        lambda column: 2 * len(column.filled) > len(column.sample) and column.distinct > 10,
        besides=besides,
    )
