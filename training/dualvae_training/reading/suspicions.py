"""Signs that a file was misunderstood. Each stops the read, unless the user chose the column."""

import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import permutations

import numpy as np

from dualvae_model.errors import UserError, printable
from dualvae_training.dataset import Interactions
from dualvae_training.reading.evidence import ENOUGH_ROWS, holds_dates, list_separator
from dualvae_training.reading.layout import guess_id
from dualvae_training.reading.names import INTERACTIONS
from dualvae_training.reading.nesting import is_list
from dualvae_training.reading.queries import column_name, table_name
from dualvae_training.reading.report import quoted
from dualvae_training.reading.roles import Layout
from dualvae_training.reading.tables import Field, Table
from dualvae_training.reading.workspace import sql_name

_ENOUGH_PAIRS = 50


def refuse_dates_and_lists(layout: Layout) -> None:
    for role in ("user", "item"):
        if not (column := layout.get(role)) or role in layout.chosen:
            continue
        called, example = quoted(column.called), quoted("".join(column.filled[:1]))
        if holds_dates(column):
            problem = f"{called} holds dates such as {example}, so it may not be the {role}"
            raise layout.refusal(problem, {role: guess_id(layout) or column})
        if is_list(column):
            problem = f"{called} holds lists such as {example}, but a row can have only one {role}"
            raise layout.refusal(problem, {role: guess_id(layout) or column})
        if mark := list_separator(column):
            problem = f"{called} holds lists of ids such as {example}"
            cells = {name: sql_name(column_name(own[0])) for name, own in layout.roles.items()}
            lists = [f"string_split({cells[role]}, '{mark}')"]
            lists += _flagged_lists(layout, column, mark)
            joined = f"list_concat({', '.join(lists)})" if lists[1:] else lists[0]
            cells[role] = f"unnest({joined})"
            selected = ", ".join(f"{cell} AS {name}" for name, cell in cells.items())
            query = f"SELECT {selected} FROM {sql_name(table_name(layout.table.parts[0].label))}"
            raise UserError(
                f"{layout.table.label}: {problem}. To give each its own row, add {_option(query)}"
            )


def _flagged_lists(layout: Layout, listing: Field, mark: str) -> Iterator[str]:
    """SQL for the chosen ids in each other list that flags the same ids, as `a1:1 b2:0` does."""
    ids = {part.strip() for cell in listing.filled for part in cell.split(mark)}
    for column in layout.free():
        parts = {part.strip() for cell in column.filled for part in cell.split(mark)}
        flagged = all(re.fullmatch(r".+\W[01]", part) for part in parts)
        if flagged and any(part[:-2] in ids for part in parts):
            split = f"string_split({sql_name(column_name(column))}, '{mark}')"
            yield f"[trim(x)[:-3] FOR x IN {split} IF trim(x) LIKE '%1']"


def refuse_unjoined_tables(tables: list[Table], columns: Mapping[str, str]) -> None:
    """Where one table has the orders' items and another their users."""
    if not 1 < len(tables) <= 20:
        return
    found = []
    for table in tables:
        layout = Layout(table, INTERACTIONS, columns)
        roles = [role for role in ("user", "item") if layout.get(role) or layout.nominees(role)]
        layout.choose("order", layout.nominees("order"))
        found.append((sql_name(table_name(table.parts[0].label)), roles, layout.name("order")))
    for (lines, has, key), (orders, other_has, other_key) in permutations(found, 2):
        if (has, other_has) == (["item"], ["user"]) and key and other_key:
            link = f"{lines}.{sql_name(key)} = {orders}.{sql_name(other_key)}"
            link = f"USING ({sql_name(key)})" if key == other_key else f"ON {link}"
            raise UserError(
                f"{printable(lines)} has the orders' items, and {printable(orders)} their users. "
                f"To join them, add {_option(f'SELECT * FROM {lines} LEFT JOIN {orders} {link}')}"
            )


def refuse_unshared_items(data: Interactions, layout: Layout) -> None:
    """Nothing can be learned where each item has one user, as with the ids of order lines."""
    if data.history_count == 1 and len(data.items) >= ENOUGH_ROWS and "user" not in layout.chosen:
        problem = "all the rows belong to one user or session, so the user's column may be another"
        raise layout.refusal(problem, {"user": guess_id(layout) or layout.get("user")})
    if "item" in layout.chosen or len(data.items) < _ENOUGH_PAIRS:
        return
    if (once := np.count_nonzero(np.bincount(data.items) == 1)) > 0.95 * len(data.items):
        problem = (
            f"{once:,} of {len(data.item_ids):,} items occur for one user only, so "
            f"{quoted(layout['item'].called)} may not be the item. If it is, choose it"
        )
        raise layout.refusal(problem, {"item": guess_id(layout) or layout["item"]})


def _option(query: str) -> str:
    plain = not set(query) & set('"$`\\!')
    return printable(f'--sql "{query}"' if plain else f"--sql {shlex.quote(query)}")
