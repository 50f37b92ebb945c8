"""Which column is which. Names nominate columns for a role, and values decide between them."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from dualvae_model.errors import UserError
from dualvae_training.reading.evidence import likeliest_title, never_together, one_to_one
from dualvae_training.reading.header import NameScore
from dualvae_training.reading.names import INTERACTIONS, ITEMS, Names, name_score, plain, rank
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.tables import Field, Table

DATE_ORDERS = ("time_dmy", "time_mdy")
ROLES = (*(role for role in INTERACTIONS if role not in ITEMS), *DATE_ORDERS, *ITEMS, "text")
BY_VALUES = 99  # The rank of a column that only its values nominate.

Test = Callable[[Field], object]
Ranks = dict[Field, float]


@dataclass
class Layout:
    """The columns of each role that a table has. Most roles have one."""

    table: Table
    names: Names
    columns: Mapping[str, str]  # The user's choices. An empty name switches a role off.
    roles: dict[str, list[Field]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        found = {role: find_column(self.table, name) for role, name in self.columns.items()}
        self.roles = {role: [column] for role, column in found.items() if column}
        self.chosen = set(self.roles)

    def __getitem__(self, role: str) -> Field:
        return self.roles[role][0]

    def get(self, role: str) -> Field | None:
        return self[role] if role in self.roles else None

    def name(self, role: str) -> str:
        return self[role].name if role in self.roles else ""

    @property
    def time_role(self) -> str | None:
        return next((role for role in self.roles if role.startswith("time")), None)

    def is_open(self, role: str) -> bool:
        return role in self.names and role not in self.roles and self.columns.get(role) != ""

    def free(self) -> list[Field]:
        used = [column for columns in self.roles.values() for column in columns]
        return [one for one in self.table.fields if not any(one in (c, *c.parts) for c in used)]

    def nominees(self, role: str, by_values: Test | None = None) -> Ranks:
        """The free columns that are named for an open role, or whose values suit it."""
        ranks: Ranks = {}
        for column in self.free() if self.is_open(role) else []:
            if (named := rank(column.name, self.names[role])) is not None:
                ranks[column] = named
            elif by_values and by_values(column):
                ranks[column] = BY_VALUES
        return ranks

    def choose(self, role: str, ranks: Ranks, *tests: Test, careful: bool = False) -> None:
        """Each test in turn removes the nominees that fail it, unless all do. Then rank decides.

        If `careful`, a tie that the values don't settle stops the read.
        """
        left = list(ranks)
        for test in (lambda column: column.filled, *tests):
            if len(left) > 1:
                left = list(filter(test, left)) or left
        if not left:
            return
        best, *rivals = sorted(left, key=lambda column: (ranks[column], -len(column.filled)))
        # Copies of one column, as a join leaves them, are no choice at all.
        for rival in (one for one in rivals if ranks[one] == ranks[best] and careful):
            both = f"{quoted(best.called)} and {quoted(rival.called)}"
            if rival.sample != best.sample and not never_together(best, rival):
                if not one_to_one(best, rival):
                    raise self.refusal(f"{both} could each be the {role}", {role: best})
                self.notes.append(f"{both} are one to one. To swap, {self.option(role, rival)}")
        # Events of different types may keep the same value under different keys.
        for twin in ranks:
            same = plain(twin.name.split(".")[-1]) == plain(best.name.split(".")[-1]) != ""
            if same and twin is not best and twin.filled and never_together(best, twin):
                best = best.or_else(twin)
        self.roles[role] = [best]

    def option(self, role: str, column: Field | None) -> str:
        """The option that gives the role to the column, as a shell needs it."""
        column = column.parts[0] if column and column.parts else column
        if column is None:
            return f"--column {role}="
        value = column.name
        if value != column.called or value.isdecimal() or find_column(self.table, value) != column:
            value = str(self.table.fields.index(column) + 1)
        return f"--column {role}={shlex.quote(value)}"

    def refusal(self, problem: str, guesses: Mapping[str, Field | None]) -> UserError:
        """Lists the columns, and ends with options that can be pasted."""
        table = self.table
        cells = [one.name if table.has_header else "".join(one.sample[:1]) for one in table.fields]
        listing = ", ".join(f"{at} {quoted(cell)}" for at, cell in enumerate(cells[:60], 1))
        options = " ".join(self.option(role, guess) for role, guess in guesses.items() if guess)
        return UserError(
            f"{table.label}: {problem}. Its {'columns are' if table.has_header else 'first row is'}"
            f" {listing}{', ...' * (len(cells) > 60)}."
            + (f" Choose by name or number, as in {options}" if options else "")
        )

    def guess(self, *tests: Test, besides: Iterable[Field | None] = ()) -> Field | None:
        """A free column to suggest."""
        left = [column for column in self.free() if column.filled and column not in besides]
        for test in tests:
            left = list(filter(test, left)) or left
        return next(iter(left), None)

    def describe(self, report: ReadReport) -> None:
        used = {
            role: " and ".join(column.called for column in self.roles[role])
            for role in ROLES
            if role in self.roles
        }
        unused = [column.called for column in self.free() if column.name or column.filled]
        line = f"Columns: {', '.join(map('='.join, used.items()))}"
        line += f"; not used: {', '.join(unused)}" if unused else ""
        report.layouts += [f"{self.table.label}: {self.table.form}", line]
        report.columns, report.unused = used | report.columns, report.unused + unused
        report.notes += self.notes
        item = self.get("id") or self.get("item")
        if item and self.is_open("title") and (title := likeliest_title(self.free(), item)):
            report.title_option = self.option("title", title)


def check_roles(columns: Mapping[str, str]) -> None:
    for role in columns:
        if role not in ROLES:
            raise UserError(f"Unknown role {role!r} in --column. The roles are {', '.join(ROLES)}.")


def header_score(columns: Mapping[str, str]) -> NameScore:
    """The usual names mark a header, and so do those that the user gave."""
    given = {plain(name) for name in columns.values() if not name.isdecimal()} - {""}
    return lambda cell: 2 if plain(cell) in given else name_score(cell)


def find_column(table: Table, name: str) -> Field | None:
    """The column with this header, or with this number counted from 1."""
    if name.isdecimal() and 0 < int(name) <= len(table.fields):
        return table.fields[int(name) - 1]
    for spelling in (str.strip, plain):
        for column in table.fields:
            if spelling(column.name) == spelling(name) != "":
                return column
    return None


def best_layouts(
    tables: list[Table], layout_of: Callable[[Table], Layout], report: ReadReport
) -> list[Layout]:
    """Of the tables in a workbook, a folder or an archive: the best fit, and those like it."""
    layouts, refusals = {}, []
    for table in sorted(tables, key=lambda table: -len(table.fields[0].sample)):
        try:
            layouts[id(table)] = layout_of(table)
        except UserError as refusal:
            refusals.append((not table.has_header, refusal))
    named = [layout for layout in layouts.values() if layout.table.has_header]
    # A sheet of notes without a header must not stand in for the one that was meant.
    if not named and refusals and (not layouts or not all(bare for bare, _ in refusals)):
        raise min(refusals, key=lambda refusal: refusal[0])[1]
    best = max(named or layouts.values(), key=lambda one: (len(one.roles), -len(one.table.fields)))

    def is_alike(layout: Layout) -> bool:
        own, wanted = ({one.name for one in fit.table.fields} - {""} for fit in (layout, best))
        alike = layout.roles.keys() == best.roles.keys() or own <= wanted
        return alike and layout.table.has_header == best.table.has_header

    chosen = {key: layout for key, layout in layouts.items() if is_alike(layout)}
    report.notes += [
        f"{table.label}: not read, as its columns are different"
        for table in tables
        if id(table) not in chosen
    ]
    return [chosen[id(table)] for table in tables if id(table) in chosen]
