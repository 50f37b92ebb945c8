"""The items file: titles, categories and availability."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from dualvae_model.errors import UserError
from dualvae_training.dataset import ItemFacts
from dualvae_training.reading import values
from dualvae_training.reading.columns import Column
from dualvae_training.reading.header import is_numeric
from dualvae_training.reading.names import ITEMS, name_score
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import (
    Layout,
    ask_for,
    assign,
    check_roles,
    choose_layouts,
    find_column,
    header_score,
)
from dualvae_training.reading.screening import Screen
from dualvae_training.reading.sources import Source, describe, expand
from dualvae_training.reading.tables import Table, open_tables
from dualvae_training.reading.workspace import open_workspace


def read_items(
    source: Source, *, columns: Mapping[str, str] = {}
) -> tuple[dict[str, ItemFacts], ReadReport]:
    """The facts of each item, by id. Where an id repeats, its later cells win unless empty."""
    check_roles(columns)
    report = ReadReport()
    facts: dict[str, ItemFacts] = {}
    with open_workspace() as workspace:
        for file in expand([source]):
            tables = open_tables(file, workspace, header_score(columns))
            for layout in choose_layouts(tables, partial(_layout, columns=columns), report):
                _read(layout, facts, report)
                report.notes += [
                    f"{layout.table.label} has no column {name!r} for the {role}"
                    for role, name in columns.items()
                    if role in ITEMS and name and find_column(layout.table, name) is None
                ]
    if not facts:
        raise UserError(
            f"{describe(source)}: no items to use: {report.reasons() or 'only a header'}."
        )
    report.rows_kept = len(facts)
    return dict(sorted(facts.items())), report


def _layout(table: Table, columns: Mapping[str, str]) -> Layout:
    own = {role: name for role, name in columns.items() if role in ITEMS}
    for role in ("id", "available", "unavailable"):
        if own.get(role) and find_column(table, own[role]) is None:
            raise ask_for(table, role, f"there is no column {own[role]!r}")
    if (item := columns.get("item")) and not item.isdecimal():
        own.setdefault("id", item)
    positions = assign(table, ITEMS, own)
    if table.names is None:
        _assign_by_position(table, positions, own)
    if "id" not in positions:
        raise ask_for(table, "id", "no column is named like the item's id")
    if len(positions) == 1 and not any(own.get(role) == "" for role in ITEMS):
        others = [name for name in table.names or [] if name and not name_score(name)]
        if len(table.cells) == 1 or len(others) == 1:
            raise ask_for(table, "title", "no column is named like a title, categories or stock")
    return Layout(table, positions)


def _assign_by_position(table: Table, positions: dict[str, int], own: Mapping[str, str]) -> None:
    """The id, then the first column of words, then one with lists."""
    for position in range(len(table.cells)):
        cells = table.sampled(position)
        if not cells or position in positions.values():
            continue
        fits = {
            "id": True,
            "title": 2 * sum(map(is_numeric, cells)) < len(cells),
            "categories": any("|" in cell for cell in cells),
        }
        open_roles = (role for role in fits if role not in positions and own.get(role) != "")
        if role := next((role for role in open_roles if fits[role]), None):
            positions[role] = position


def _read(layout: Layout, facts: dict[str, ItemFacts], report: ReadReport) -> None:
    loaded = layout.table.load(layout.positions)
    screen = Screen(layout, loaded, ["id"], report)
    text = dict.fromkeys(ITEMS, Column.empty(len(screen.live))) | loaded.text
    screen.drop(text["id"].codes == 0, "no id")
    if len(layout.positions) > 1:
        others = [column.codes == 0 for role, column in loaded.text.items() if role != "id"]
        screen.drop(loaded.short & np.logical_and.reduce(others), "too few fields")

    stock, unclear = values.numbers(text["available"], grouped=True)
    withdrawn, also_unclear = values.numbers(text["unavailable"])
    screen.note(
        unclear | also_unclear, "availability is left open, as it is not yes, no or a number"
    )
    stated = ~(np.isnan(stock) & np.isnan(withdrawn))
    available = ~((stock <= 0) | (withdrawn > 0))
    categories = values.categories(text["categories"], layout.name("categories"))

    for row in np.flatnonzero(screen.live).tolist():
        item = text["id"][row]
        report.rows_merged += item in facts
        earlier = facts.get(item, ItemFacts())
        facts[item] = ItemFacts(
            values.title(text["title"][row]) or earlier.title,
            categories[text["categories"].codes[row]] or earlier.categories,
            bool(available[row]) if stated[row] else earlier.available,
        )
