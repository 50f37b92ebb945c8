"""The columns that say more about an interaction: its rating, type, status, time and order."""

import math
import re

from dualvae_model.events.signals import Vocabulary
from dualvae_training.reading import evidence
from dualvae_training.reading.evidence import describes, determines, holds_dates, holds_times
from dualvae_training.reading.names import (
    ANY_NUMBER,
    REVIEWS,
    is_named,
    name_score,
    names_an_id,
    plain,
    rank,
)
from dualvae_training.reading.roles import Layout
from dualvae_training.reading.tables import Field
from dualvae_training.reading.values import is_date, is_status, number

_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_LONG_NUMBER = re.compile(r"[1-9]\d{8,9}(\.\d+)?")


def choose_details(layout: Layout, events: Vocabulary) -> None:
    """Needs the user and the item to be chosen."""
    for role in ("rating", "quantity", "count", "title", "categories", "text"):
        ranks = {one: at for one, at in layout.nominees(role).items() if _suits(layout, role, one)}
        layout.choose(role, ranks, careful=role == "rating")
    _choose_event(layout, events)
    _choose_statuses(layout)
    _choose_time(layout)
    _choose_vaguely_named_order(layout)


def _suits(layout: Layout, role: str, column: Field) -> bool:
    """Whether a column is what its name may mean."""
    names = [one.name for one in layout.table.fields if one.name]
    match plain(column.name.split(".")[-1]):
        case "weight":  # Among a shop's other columns it is in grams.
            return len(names) <= 4 and all(map(name_score, names))
        case "title" if any(rank(name, REVIEWS["text"]) is not None for name in names):
            return False  # It is the review's headline.
        case "label" | "liked" | "like" | "clicked":
            return {number(cell) for cell in set(column.filled)} <= {-1, 0, 1}
        case "note":  # French for a rating.
            return evidence.holds_ratings(column)
    if role == "text" or rank(column.name.replace(".", ""), layout.names[role]) is not None:
        return True
    # Only the last part of a nested name matched, so it may belong to a page or a device.
    if role in ("title", "categories"):
        beside = column.name.rpartition(".")[0] == layout.name("item").rpartition(".")[0]
        return beside or (evidence.varies(column) and determines(layout["item"], column))
    is_numeric = column.share(lambda cell: not math.isnan(number(cell))) > 0.9
    return is_numeric and not describes(column, layout["item"])


def _choose_event(layout: Layout, known: Vocabulary) -> None:
    def holds_events(column: Field) -> bool:
        # "refunded" is an event's name too.
        return evidence.holds_events(column, known) and column.share(is_status) <= 0.7

    ranks = layout.nominees(
        "event", lambda column: holds_events(column) and not describes(column, layout["item"])
    )
    layout.choose("event", ranks, holds_events)


def _choose_statuses(layout: Layout) -> None:
    """Every column that can say that an order was refunded or cancelled."""
    named = layout.nominees("status")

    def is_status_column(column: Field) -> bool:
        if column in named:
            return column.share(lambda cell: number(cell) in (0, 1) or is_date(cell)) > 0.9
        if is_named(column.name, ".*(statu[st]|state|estado|etat).*"):
            return column.distinct < 50 and any(map(is_status, set(column.filled)))
        return column.share(is_status) > 0.7

    if layout.is_open("status") and (statuses := list(filter(is_status_column, layout.free()))):
        layout.roles["status"] = statuses


def _choose_time(layout: Layout) -> None:
    user, item = layout.get("user"), layout["item"]

    def is_time(column: Field) -> bool:
        if not column.name:
            return holds_times(column) or column.share(_LONG_NUMBER.fullmatch) > 0.7
        numeric = holds_times(column) or column.share(_COMPACT_DATE.fullmatch) > 0.95
        return (
            (holds_dates(column) or (numeric and not names_an_id(column.name)))
            and 4 * len(column.filled) >= len(item.filled)
            and not (describes(column, user) or describes(column, item))
        )

    def tells_the_day(column: Field) -> bool:
        """As a clock time, a duration or a counter does not."""
        return column.share(lambda cell: ":" in cell[:3] or number(cell) < 20_000) < 0.5

    ranks = layout.nominees("time", is_time)
    fullest = max((len(column.filled) for column in ranks), default=0)
    layout.choose("time", ranks, lambda column: 4 * len(column.filled) >= fullest, tells_the_day)


def _choose_vaguely_named_order(layout: Layout) -> None:
    """A column such as `Name` or `id` is the order if its rows share a user and a time."""
    user, order, time = (layout.get(role) for role in ("user", "order", layout.time_role or ""))
    if not user or (order and order.filled) or "order" in layout.columns:
        return
    for column in layout.free() if "order" in layout.names else []:
        if (
            is_named(column.name, ANY_NUMBER)
            and column.distinct < len(column.filled) > 0.9 * len(layout["item"].filled)
            and column.share(re.compile(r"\d").search) > 0.9
            and (column.distinct > user.distinct or len(user.filled) < len(column.filled))
            and all(determines(column, other) for other in (user, time) if other)
        ):
            layout.roles["order"] = [column]
            return
