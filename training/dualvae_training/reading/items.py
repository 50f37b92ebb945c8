"""The items file: titles, categories and availability."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dualvae_model.errors import UserError
from dualvae_training.dataset import ItemFacts
from dualvae_training.reading import evidence, values
from dualvae_training.reading.cleaning import RowFilter
from dualvae_training.reading.header import is_numeric
from dualvae_training.reading.names import ITEMS, name_score, rank
from dualvae_training.reading.nesting import flattened
from dualvae_training.reading.opening import open_sources
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.roles import Layout, best_layouts, check_roles, header_score
from dualvae_training.reading.sources import Source, describe
from dualvae_training.reading.tables import Field, Table
from dualvae_training.reading.workspace import open_workspace

_STOCK_NAMES = ITEMS["available"][:3]  # The other columns of availability are flags.


def read_items(
    source: Source, *, columns: Mapping[str, str] = {}, known_items: Collection[str] = ()
) -> tuple[dict[str, ItemFacts], ReadReport]:
    """The facts of each item, by id. `known_items` helps to choose the id's column."""
    check_roles(columns)
    with open_workspace() as workspace:
        groups = open_sources([source], workspace, header_score(columns))
        return items_in(groups, describe(source), columns, known_items)


def items_in(
    groups: list[list[Table]], label: str, columns: Mapping[str, str], known: Collection[str]
) -> tuple[dict[str, ItemFacts], ReadReport]:
    report = ReadReport()
    facts: dict[str, ItemFacts] = {}
    for group in groups:
        for layout in best_layouts(group, partial(_layout, columns=columns, known=known), report):
            _read(layout, facts, report)
            report.notes += [
                f"{layout.table.label} has no column {name!r} for the {role}"
                for role, name in columns.items()
                if role in ITEMS and name and role not in layout.chosen
            ]
    if not facts:
        raise UserError(f"{label}: no items to use: {report.reasons() or 'only a header'}.")
    report.rows_kept = len(facts)
    return dict(sorted(facts.items())), report


def id_columns(table: Table) -> list[Field]:
    """The columns that are named like an item's id, or else the first."""
    named = [one for one in table.fields if rank(one.name, ITEMS["id"][:5]) is not None]
    return named or table.fields[:1]


def _layout(table: Table, columns: Mapping[str, str], known: Collection[str]) -> Layout:
    table = flattened(table)
    layout = Layout(table, ITEMS, {role: name for role, name in columns.items() if role in ITEMS})
    for role in ("id", "available", "unavailable"):
        if layout.columns.get(role) and role not in layout.roles:
            guess = next(iter(layout.nominees(role)), None)
            raise layout.refusal(f"there is no column {columns[role]!r}", {role: guess})
    _choose_id(layout, columns.get("item", ""), known)
    layout.choose("title", layout.nominees("title"))
    if layout.is_open("title") and rank(layout.name("id"), ITEMS["title"][:4]) is not None:
        layout.roles["title"] = layout.roles["id"]
    layout.choose("categories", layout.nominees("categories"))
    for role in ("available", "unavailable"):
        # `status` and `visibility` hold all sorts of things.
        if stating := [
            column
            for column, tier in layout.nominees(role).items()
            if column.filled and (tier < 4 or column.share(_is_yes_or_no) > 0.5)
        ]:
            layout.roles[role] = stating
    if not table.has_header:
        _choose_by_position(layout)
    if len(layout.roles) == 1 and "" not in layout.columns.values():
        others = [one for one in layout.free() if one.name and not name_score(one.name)]
        if len(table.fields) == 1 or len(others) == 1:
            problem = "no column is named like a title, categories or stock"
            raise layout.refusal(problem, {"title": next(iter(others), None)})
    layout.choose("parent", layout.nominees("parent"))
    layout.choose("language", layout.nominees("language"))
    if "parent" in layout.roles:  # A variant may name its parent by any of the parent's ids.
        layout.roles["parent"] += [one for one in id_columns(table) if one in layout.free()]
    return layout


def _choose_id(layout: Layout, item_column: str, known: Collection[str]) -> None:
    """The column that matches the interactions' items, whatever its name."""
    found = {one: evidence.match(one, known) * one.distinct for one in layout.free()}
    # Small numbers match by chance, so a column with another name has to match nearly all.
    enough = 0.8 * min(len(known), len(layout.table.fields[0].sample))
    ranks = layout.nominees("id", lambda one: found[one] >= max(enough, 1))
    ranks |= {one: -1 for one in found if item_column and one.name == item_column}
    if not layout.table.has_header:
        ranks |= {one: 0 for one in [layout.guess()] if one}
    most = max((found[one] for one in ranks), default=0)
    if layout.is_open("id") and (most or not any(found.values())):
        layout.choose("id", ranks, lambda one: found[one] >= 0.9 * most, careful=True)
    if "id" not in layout.roles:
        guess = layout.guess(lambda one: found[one], evidence.never_repeats)
        raise layout.refusal("no column that is named like an id holds the items", {"id": guess})


def _is_yes_or_no(cell: str) -> bool:
    return values.number(cell) in (0, 1)


def _choose_by_position(layout: Layout) -> None:
    """The first column of words, and then one with lists."""
    for column in layout.free():
        if layout.is_open("title") and column.filled and column.share(is_numeric) < 0.5:
            layout.roles["title"] = [column]
        elif layout.is_open("categories") and any("|" in cell for cell in column.filled):
            layout.roles["categories"] = [column]


def _read(layout: Layout, facts: dict[str, ItemFacts], report: ReadReport) -> None:
    rows = RowFilter(layout, ["id"], report, {})
    parents = _parents(rows)
    rows.drop(rows["id"].codes == 0, "no id")
    if others := [one.codes == 0 for role, one in rows.text.items() if role != "id"]:
        rows.drop(rows.loaded.arrays["short"] & np.logical_and.reduce(others), "too few fields")
    rows.refuse_if_mostly_dropped()

    def inherited(codes: NDArray[np.int32]) -> list[int]:
        return np.where(codes > 0, codes, codes[parents]).tolist()  # type: ignore[no-any-return]

    ids, titles = rows["id"].tolist(), [values.title(cell) for cell in rows["title"].values]
    categories = values.categories(rows["categories"], layout.name("categories"))
    title_of, categories_of = inherited(rows["title"].codes), inherited(rows["categories"].codes)
    available = _availability(rows, parents)
    # Rows that share an id are versions of one item, unless another id tells them apart.
    variants = any(one.distinct > layout["id"].distinct for one in id_columns(layout.table)[-1:])
    for row in _translations_first(rows):
        report.rows_merged += ids[row] in facts
        earlier = facts.get(ids[row], ItemFacts())
        stated = earlier.available if np.isnan(available[row]) else bool(available[row])
        facts[ids[row]] = ItemFacts(
            titles[title_of[row]] or earlier.title,
            categories[categories_of[row]] or earlier.categories,
            (variants and earlier.available) or stated,
        )


def _parents(rows: RowFilter) -> NDArray[np.intp]:
    """For each variant, the row of its product. Any other row is its own."""
    own = np.arange(len(rows.live))
    if "parent" not in rows.layout.roles:
        return own
    columns = [rows.loaded.text[one] for one in rows.layout.roles["parent"]]
    found: dict[str, int] = {}
    # The product is the row with that id, or else the first row of the group.
    for column in [*columns[1:], rows["id"], columns[0]]:
        for row, cell in enumerate(column.tolist()):
            if cell != "0" and not values.is_missing(cell):
                found.setdefault(cell, row)
    named = rank(rows.layout.name("parent"), ITEMS["parent"][:1]) is not None
    if not named:
        found = {cell: row for row, cell in reversed([*enumerate(columns[0].tolist())]) if cell}
    parents = columns[0].map(
        lambda cell: found.get(cell.removeprefix("id:"), found.get(cell, -1)), np.intp
    )
    return np.where(parents < 0, own, parents)


def _availability(rows: RowFilter, parents: NDArray[np.intp]) -> NDArray[np.float32]:
    """0 where any column says no, else 1 where any says yes, else NaN."""
    verdict = np.full(len(rows.live), np.nan, np.float32)
    roles = rows.layout.roles
    stating = [(role, one) for role in ("available", "unavailable") for one in roles.get(role, [])]
    for role, field in stating:
        said, unclear = values.numbers(rows.loaded.text[field], grouped=True)
        is_flag = rank(field.name, _STOCK_NAMES) is None
        if is_flag and len(stating) > 1:
            # Some programs write -1 for true and others for a draft, so the other columns decide.
            unclear = unclear | (said < 0) | (said > 1)
            said = np.where(unclear, np.nan, said)
        rows.note(unclear, f"availability is left open by {quoted(field.called)}: not yes or no")
        if is_flag:
            said = np.where(np.isnan(said), said[parents], said)
        says = np.where(np.isnan(said), np.nan, (said > 0) == (role == "available"))
        if hidden := np.count_nonzero(rows.live & (says == 0)):
            rows.report.notes.append(f"{quoted(field.called)} makes items unavailable: {hidden:,}")
        verdict = np.fmin(verdict, says)
    return verdict


def _translations_first(rows: RowFilter) -> list[int]:
    """The live rows. Later cells win, so the rows in the default language come last."""
    live, language = np.flatnonzero(rows.live), rows["language"]
    default = language.where(lambda cell: cell.lower() in ("", "0", "default", "admin"))
    if len(live) and not default[live].any():
        default = language.codes == language.codes[live[0]]
    return [*live[~default[live]].tolist(), *live[default[live]].tolist()]
