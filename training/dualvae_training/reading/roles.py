"""Which column is which: by the user's word, else by name, else by position."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dualvae_model.errors import UserError, printable
from dualvae_training.reading.header import NameScore
from dualvae_training.reading.names import INTERACTIONS, ITEMS, Names, name_score, plain
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.tables import Table

DATE_ORDERS = ("time_dmy", "time_mdy")
ROLES = (*(role for role in INTERACTIONS if role not in ITEMS), *DATE_ORDERS, *ITEMS, "text")


@dataclass(frozen=True)
class Layout:
    table: Table
    positions: dict[str, int]

    def name(self, role: str) -> str:
        """The header of the role's column, or "" where there is none."""
        names = self.table.names
        return names[self.positions[role]] if names and role in self.positions else ""

    def describe(self) -> list[str]:
        table = self.table
        used = [f"{role}={_called(table, at)}" for role, at in self.positions.items()]
        unused = [at for at in range(len(table.cells)) if at not in self.positions.values()]
        unused = [at for at in unused if table.sampled(at)]
        columns = f"Columns: {', '.join(used)}"
        if unused:
            columns += f"; not used: {_listed([_called(table, at) for at in unused], 8)}"
        return [f"{table.label}: {table.form}", columns]


def check_roles(columns: Mapping[str, str]) -> None:
    for role in columns:
        if role not in ROLES:
            raise UserError(f"Unknown role {role!r} in --column. The roles are {', '.join(ROLES)}.")


def header_score(columns: Mapping[str, str]) -> NameScore:
    """The usual names mark a header, and so do those that the user gave."""
    given = {plain(name) for name in columns.values() if not name.isdecimal()} - {""}
    return lambda cell: 2 if plain(cell) in given else name_score(cell)


def find_column(table: Table, name: str) -> int | None:
    """The position of the column with this header, or with this number counted from 1."""
    if name.isdecimal() and 0 < int(name) <= len(table.cells):
        return int(name) - 1
    for spelling in (str.strip, plain):
        for position, header in enumerate(table.names or []):
            if spelling(header) == spelling(name) != "":
                return position
    return None


def assign(
    table: Table,
    names: Names,
    columns: Mapping[str, str],
    plausible: Callable[[str, int], bool] = lambda role, position: True,
) -> dict[str, int]:
    """The position of each role found. An empty name in `columns` switches a role off."""
    found = {role: find_column(table, name) for role, name in columns.items()}
    positions = {role: position for role, position in found.items() if position is not None}
    headers = [plain(name) for name in table.names or []]
    for role, tiers in names.items():
        if role in positions or columns.get(role) == "":
            continue
        free = [at for at in range(len(headers)) if at not in positions.values()]
        for pattern in tiers:
            matches = [at for at in free if re.fullmatch(pattern, headers[at])]
            matches = [at for at in matches if plausible(role, at)]
            # Copies of one column, as a join leaves them, are no choice at all.
            if len({tuple(table.sampled(at)) for at in matches if table.sampled(at)}) > 1:
                rivals = " and ".join(quoted(_called(table, at)) for at in matches)
                raise ask_for(table, role, f"{rivals} could each be the {role}", matches[0])
            if matches:
                positions[role] = max(matches, key=lambda at: bool(table.sampled(at)))
                break
    return {role: positions[role] for role in ROLES if role in positions}


def ask_for(table: Table, role: str, problem: str, suggestion: int | None = None) -> UserError:
    """The refusal that lists the columns and shows the option that settles the matter."""
    headers = table.names or (table.sample[0] if table.sample else [])
    listing = _listed([f"{at} {quoted(name)}" for at, name in enumerate(headers, 1)], 40)
    value = "NAME" if suggestion is None else _called(table, suggestion)
    value = value if re.fullmatch(r"[\w.:-]+", value) else quoted(value)
    return UserError(
        f"{table.label}: {problem}. Its {'columns are' if table.names else 'first row is'} "
        f"{listing}. Choose by name or number with --column {role}={value}."
    )


def choose_layouts(
    tables: list[Table], layout_of: Callable[[Table], Layout], report: ReadReport
) -> list[Layout]:
    """Of a workbook's sheets, the one that fits best and those that continue it."""
    layouts, refusals = [], []
    for table in sorted(tables, key=lambda table: -len(table.sample)):
        try:
            layouts.append(layout_of(table))
        except UserError as refusal:
            # A sheet of notes without a header must not stand in for the one that was meant.
            refusals.append((table.names is not None, refusal))
    named = [layout for layout in layouts if layout.table.names]
    if not named and refusals and (not layouts or any(header for header, _ in refusals)):
        raise refusals[0][1]
    best = max(named or layouts[:1], key=_fit)
    chosen = [layout for layout in named if layout.table.names == best.table.names] or [best]
    for table in tables:
        if not any(table is layout.table for layout in chosen):
            report.notes.append(f"{table.label}: not read, as its columns are different")
    return chosen


def _fit(layout: Layout) -> tuple[int, int]:
    return len(layout.positions), -len(layout.table.cells)


def _called(table: Table, position: int) -> str:
    return printable((table.names and table.names[position][:60]) or str(position + 1))


def _listed(entries: list[str], shown: int) -> str:
    more = f" and {len(entries) - shown} more" if len(entries) > shown else ""
    return ", ".join(entries[:shown]) + more
