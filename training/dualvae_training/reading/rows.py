"""The rows of tables of interactions, with their cells understood."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_model.events.meaning import with_quantities
from dualvae_model.events.signals import Signal, Vocabulary
from dualvae_training.reading import values
from dualvae_training.reading.cleaning import RowFilter
from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.names import counts_plays, is_named
from dualvae_training.reading.orders import from_same_order, undone_rows, without_guests
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout
from dualvae_training.reading.times import read_times, time_sql

# Joins an item's categories, so that they can be held as one value of a `Column`.
CATEGORY_SEPARATOR = "\n"
# A refunded line is a purchase and its return in one. It counts as a return of next to nothing, so
# that it does not cancel another order of the same item.
_REFUNDED_UNITS = np.float32(-1e-5)


@dataclass(frozen=True)
class FileRows:
    """One entry for each row, dropped or not. A missing number is NaN."""

    live: Mask
    users: Column
    orders: Column
    sessions: Column
    items: Column
    signals: NDArray[np.int8]  # Before ratings are judged.
    ratings: NDArray[np.float32]
    rated: Mask  # Whether the rating is one that a person gave, and not a flag.
    bought: NDArray[np.float32]  # Negative for a return, 0 for neither a purchase nor a return.
    repeats: NDArray[np.float32]  # How many occasions the row itself stands for.
    times: NDArray[np.float64]
    titles: Column
    categories: Column
    texts: Column  # Of reviews.

    @staticmethod
    def join(parts: Sequence["FileRows"]) -> "FileRows":
        if len(parts) == 1:
            return parts[0]
        joined: dict[str, Any] = {}
        for name in (field.name for field in fields(FileRows)):
            pieces = [getattr(part, name) for part in parts]
            is_text = isinstance(pieces[0], Column)
            joined[name] = Column.join(pieces) if is_text else np.concatenate(pieces)
        return FileRows(**joined)

    def shown(self, row: int) -> dict[str, object]:
        """One row as it was understood, without what it lacks."""
        time, rating = self.times[row], self.ratings[row]
        cells = {
            "user": self.users[row],
            "item": self.items[row],
            "meaning": Signal(self.signals[row]).name.lower(),
            "time": "" if np.isnan(time) else datetime.fromtimestamp(round(time), UTC).isoformat(),
            "rating": "" if np.isnan(rating) else float(f"{rating:g}"),
            "order": self.orders[row],
            "session": self.sessions[row],
            "title": self.titles[row],
        }
        return {name: cell for name, cell in cells.items() if cell != ""}


def read_rows(
    layout: Layout, event_types: Vocabulary, report: ReadReport, unknown: dict[str, str]
) -> FileRows:
    """Event types that are not known are added to `unknown`, with where they first stand."""
    rows = RowFilter(layout, ("user", "item", "session", "order"), report, time_sql(layout))
    orders, sessions = (_without(rows[role], values.MISSING) for role in ("order", "session"))
    items, events = _without(rows["item"], {"(not set)"}), rows["event"]
    users = without_guests(rows, orders if len(orders.values) > 1 else sessions)
    users = Column(from_same_order(users.codes, users.codes == 0, orders), users.values)

    if "event" in layout.roles and not items.codes.all():
        # An export of all events has many that are about no item, such as page views.
        about_items = np.bincount(events.codes[items.codes > 0], None, len(events.values)) > 0
        about_items[0] = False
        rows.drop((items.codes == 0) & ~about_items[events.codes], "no item", named=False)
    rows.drop(items.codes == 0, "no item", blame="item")
    if not users.codes.all():
        nobody = (users.codes == 0) & (orders.codes == 0) & (sessions.codes == 0)
        rows.drop(nobody, "no user", blame="user")
    rows.drop(rows.loaded.arrays["short"], "too few fields", blame="")
    numbers = {}
    for role in ("rating", "quantity", "count"):
        numbers[role], unreadable = values.numbers(rows[role], grouped=role != "rating")
        rows.drop(unreadable, f"{role} is not a number", blame=role)
    for name in events.in_use(rows.live)[0] if "event" in layout.roles else []:
        if name and name not in event_types and name not in unknown and len(unknown) < 100:
            unknown[name] = "" if unknown else rows.loaded.locate(events.where(name.__eq__), 1)
    signals, bought = _signals(rows, numbers, event_types, orders)
    rows.refuse_if_mostly_dropped()
    times = read_times(rows)
    if layout.time_role and len(orders.values) > 1:
        times = from_same_order(times, np.isnan(times), orders)

    listed = values.categories(rows["categories"], layout.name("categories"))
    joined = [CATEGORY_SEPARATOR.join(names or ()) for names in listed]
    return FileRows(
        live=rows.live,
        users=users,
        orders=orders,
        sessions=sessions,
        items=items,
        signals=signals,
        ratings=numbers["rating"],
        rated=np.broadcast_to(not is_named(layout.name("rating"), "label|clicked"), len(times)),
        bought=bought,
        repeats=numbers["count"],
        times=times,
        titles=_without(rows["title"], values.MISSING).rewrite(values.title),
        categories=Column.of(rows["categories"].codes, joined),
        texts=rows["text"],
    )


def _without(column: Column, words: Collection[str]) -> Column:
    """With these words, in any letter case, as empty cells."""
    if not any(cell.lower() in words for cell in column.values[1:]):
        return column
    return column.rewrite(lambda cell: "" if cell.lower() in words else cell)


def _signals(
    rows: RowFilter, numbers: dict[str, NDArray[np.float32]], known: Vocabulary, orders: Column
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """What each row says, and how many units it buys or returns."""
    layout, events, roles = rows.layout, rows["event"], rows.layout.roles.keys()
    default = Signal.INTEREST
    if roles & {"quantity", "order"}:
        default = Signal.PURCHASE
    elif "count" in roles and counts_plays(layout.name("count"), layout.name("item")):
        default = Signal.PLAY
    signals = events.map(lambda cell: known.signal(cell, default), np.int8)
    if not roles & {"event", "quantity", "order", "count", "status"}:
        return signals, np.broadcast_to(np.float32(0), len(signals))

    rows.drop(signals == Signal.NEUTRAL.value, "neutral event", named=False)
    nothing = (signals == Signal.PURCHASE.value) & (numbers["quantity"] == 0)
    rows.drop(nothing, "quantity of zero", named=False, blame="quantity")
    rows.drop(numbers["count"] == 0, "count of zero", named=False, blame="count")
    signals, bought = with_quantities(signals, events.where(known.is_return), numbers["quantity"])
    undone = undone_rows(rows, orders)
    rows.note(undone, "refunded, cancelled or failed, so no sign of interest")
    bought = np.where(undone & (bought >= 0), _REFUNDED_UNITS, bought)
    return np.where(undone | (numbers["count"] < 0), np.int8(Signal.REJECTION), signals), bought
