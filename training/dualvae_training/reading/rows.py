"""The rows of files of interactions, screened and with their cells understood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_model.errors import UserError
from dualvae_model.events.meaning import with_quantities
from dualvae_model.events.signals import Signal, unknown_type_advice
from dualvae_training.reading import values
from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.names import counts_plays, is_flag
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.roles import Layout
from dualvae_training.reading.screening import Screen
from dualvae_training.reading.times import read_times, time_role, time_sql

# Joins an item's categories, so that they can be held as one value of a `Column`.
CATEGORY_SEPARATOR = "\n"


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


def read_rows(layout: Layout, event_types: Mapping[str, Signal], report: ReadReport) -> FileRows:
    positions = {role: at for role, at in layout.positions.items() if role != time_role(layout)}
    loaded = layout.table.load(positions, time_sql(layout))
    screen = Screen(layout, loaded, ("user", "item", "session", "order"), report)
    absent = Column.empty(len(screen.live))
    text = dict.fromkeys(
        ("user", "rating", "quantity", "count", "event", "title", "categories", "text"), absent
    )
    text |= loaded.text

    orders, sessions = (_ids(loaded.text.get(role, absent)) for role in ("order", "session"))
    users = _without_guests(text["user"], len(orders.values + sessions.values) > 2, screen)
    screen.drop(text["item"].codes == 0, "no item")
    screen.drop((users.codes == 0) & (orders.codes == 0) & (sessions.codes == 0), "no user")
    screen.drop(loaded.short, "too few fields", advice="Check the delimiters and the header.")

    numbers = {}
    for role in ("rating", "quantity", "count"):
        numbers[role], unreadable = values.numbers(text[role], grouped=role != "rating")
        advice = f"Choose another column with --column {role}=NAME, or none with --column {role}=."
        screen.drop(unreadable, f"{role} is not a number", advice=advice)
    signals, bought = _signals(layout, text["event"], numbers, event_types, screen)
    times, unreadable = read_times(layout, loaded.computed, screen.live)
    screen.note(unreadable, "kept without a time, as it is not a date that can be read")

    listed = values.categories(text["categories"], layout.name("categories"))
    joined = [CATEGORY_SEPARATOR.join(names or ()) for names in listed]
    return FileRows(
        live=screen.live,
        users=users,
        orders=orders,
        sessions=sessions,
        items=text["item"],
        signals=signals,
        ratings=numbers["rating"],
        rated=np.broadcast_to(not is_flag(layout.name("rating")), len(times)),
        bought=bought,
        repeats=numbers["count"],
        times=times,
        titles=text["title"].rewrite(
            lambda cell: "" if values.is_missing(cell) else values.title(cell)
        ),
        categories=Column.of(text["categories"].codes, joined),
        texts=text["text"],
    )


def _ids(column: Column) -> Column:
    """Orders or sessions, where NULL and the like mean none."""
    if not any(map(values.is_missing, column.values[1:])):
        return column
    return column.rewrite(lambda cell: "" if values.is_missing(cell) else cell)


def _without_guests(users: Column, has_visits: bool, screen: Screen) -> Column:
    """R and databases write NA or NULL for a guest, who would become one enormous customer."""
    words = [cell for cell in users.values[1:] if not cell.isdecimal()]
    if not words or len(words) == len(users.values) - 1:
        return users
    missing = users.where(lambda cell: cell and values.is_missing(cell))
    others = users.where(lambda cell: cell and not cell.isdecimal()) & ~missing & screen.live
    if others.any() or not missing.any():
        return users
    marker = quoted(users[int(missing.argmax())])
    if not has_visits:
        screen.note(missing, f"{marker} is read as a user's id. Empty the cell if it means nobody")
        return users
    screen.note(missing, f"{marker} among numeric user ids is read as no user")
    return users.rewrite(lambda cell: "" if values.is_missing(cell) else cell)


def _signals(
    layout: Layout,
    events: Column,
    numbers: Mapping[str, NDArray[np.float32]],
    event_types: Mapping[str, Signal],
    screen: Screen,
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """What each row says, and how many units it buys or returns."""
    roles = layout.positions.keys()
    unknown = screen.live & events.where(lambda cell: cell and cell.lower() not in event_types)
    if unknown.any():
        advice = unknown_type_advice(events[int(unknown.argmax())][:60], event_types)
        raise UserError(f"{layout.table.label}, {layout.table.locate(unknown, 1)}: {advice}")

    default = Signal.INTEREST
    if roles & {"quantity", "order"}:
        default = Signal.PURCHASE
    elif "count" in roles and counts_plays(layout.name("count"), layout.name("item")):
        default = Signal.PLAY
    signals = events.map(lambda cell: event_types.get(cell.lower(), default), np.int8)
    screen.drop(signals == Signal.NEUTRAL, "neutral event", named=False)
    if not roles & {"event", "quantity", "order", "count"}:
        return signals, np.broadcast_to(np.float32(0), len(signals))

    nothing = (signals == Signal.PURCHASE) & (numbers["quantity"] == 0)
    screen.drop(nothing, "quantity of zero", named=False)
    screen.drop(numbers["count"] == 0, "count of zero", named=False)
    returns = events.where(lambda cell: cell.lower() == "return")
    signals, bought = with_quantities(signals, returns, numbers["quantity"])
    return np.where(numbers["count"] < 0, np.int8(Signal.REJECTION), signals), bought
