"""The columns of a file of interactions."""

import re
import statistics
from collections.abc import Collection, Mapping

from dualvae_training.reading.names import INTERACTIONS, Names, is_review_text, name_score, plain
from dualvae_training.reading.roles import DATE_ORDERS, Layout, ask_for, assign
from dualvae_training.reading.tables import Table
from dualvae_training.reading.values import number

_TIME = re.compile(r"\d{9,10}(\.\d+)?|\d{13}|\d{1,4}[-/.]\d\d?[-/.]\d{2,4}([ T].*)?")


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
    event_types: Collection[str],
    names: Names = INTERACTIONS,
) -> Layout:
    headers = table.names or []

    def plausible(role: str, position: int) -> bool:
        match plain(headers[position]):
            case "type":
                return _holds_events(table.sampled(position), event_types)
            case "weight":  # Among a shop's other columns it is in grams.
                return len(headers) <= 4 and all(map(name_score, filter(None, headers)))
            case "title":  # Beside a review's text it is the review's headline.
                return not any(map(is_review_text, headers))
            case "label" | "liked" | "like" | "clicked":
                return {number(cell) for cell in table.sampled(position)} <= {-1, 0, 1}
        return True

    positions = assign(table, names, columns, plausible)
    if table.names is None:
        _assign_by_position(table, positions, columns, event_types)
    if not positions.keys() & {"user", "session", "order"}:
        also = "" if "item" in positions else " or the item (--column item=NAME)"
        raise ask_for(table, "user", f"no column is named like the user{also}")
    if "item" not in positions:
        raise ask_for(table, "item", "no column is named like the item")
    if positions["item"] == positions.get("user"):
        raise ask_for(table, "item", "the user and the item can't be the same column")
    return Layout(table, positions)


def _assign_by_position(
    table: Table, positions: dict[str, int], columns: Mapping[str, str], events: Collection[str]
) -> None:
    """The user, then the item, then whatever shows by its values what it is."""
    free = [at for at in range(len(table.cells)) if table.sampled(at)]
    free = [at for at in free if at not in positions.values()]
    wanted = [
        role for role in ("user", "item") if role not in positions and columns.get(role) != ""
    ]
    if len(free) < len(wanted):
        problem = "it needs two columns, separated by commas, semicolons, tabs, pipes or '::'"
        raise ask_for(table, wanted[-1], problem)
    for role in wanted:
        cells = table.sampled(free[0])
        if len(free) > len(wanted) and (_numbers_rows(cells) or all(map(_is_date, cells))):
            problem = (
                f"column {free[0] + 1} holds row numbers or dates, so it may not be the {role}"
            )
            raise ask_for(table, role, problem, free[1])
        positions[role] = free.pop(0)
    for position in free:
        cells = table.sampled(position)
        if _mostly([bool(_TIME.fullmatch(cell)) for cell in cells]):
            role = "time"
        elif _holds_events(cells, events):
            role = "event"
        elif position - 1 == positions.get("item") and _holds_ratings(cells):
            role = "rating"
        else:
            continue
        if role not in columns:
            positions.setdefault(role, position)


def _mostly(tests: list[bool]) -> bool:
    return sum(tests) > 0.7 * len(tests)


def _is_date(cell: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}", cell))


def _numbers_rows(cells: list[str]) -> bool:
    counted = [[str(start + row) for row in range(len(cells))] for start in (0, 1)]
    return len(cells) >= 10 and cells in counted


def _holds_events(cells: list[str], event_types: Collection[str]) -> bool:
    return 2 * sum(cell.lower() in event_types for cell in cells) > len(cells)


def _holds_ratings(cells: list[str]) -> bool:
    """Ratings lean to the top of their scale, while quantities and counts are mostly 1 or 2."""
    values = [number(cell) for cell in cells]
    if not _mostly([-1 <= value <= 10 for value in values]) or any(value > 10 for value in values):
        return False
    positive = [value for value in values if value > 0]
    return set(values) <= {-1, 0, 1} or (bool(positive) and statistics.median(positive) >= 2.5)
