"""The steps that files of interactions and files of reviews share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dualvae_model.errors import UserError, printable
from dualvae_model.events.signals import Signal
from dualvae_training.erasures import Erasures
from dualvae_training.reading.columns import Mask
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import (
    Layout,
    ask_for,
    choose_layouts,
    find_column,
    header_score,
)
from dualvae_training.reading.rows import FileRows, read_rows
from dualvae_training.reading.sources import Source, expand
from dualvae_training.reading.tables import Table, open_tables
from dualvae_training.reading.workspace import open_workspace

MAX_ROWS = 2**31 - 1


def read_files(
    paths: Sequence[Source],
    layout_of: Callable[[Table], Layout],
    columns: Mapping[str, str],
    event_types: Mapping[str, Signal],
    report: ReadReport,
    check: Callable[[list[Layout]], None] = lambda layouts: None,
) -> tuple[FileRows, str]:
    """Every row, and what to call their source. `check` sees the layouts before any is loaded."""
    with open_workspace() as workspace:
        layouts = []
        for path in expand(paths):
            tables = open_tables(path, workspace, header_score(columns))
            layouts += choose_layouts(tables, layout_of, report)
        _check_columns(layouts, columns, report)
        check(layouts)
        rows = FileRows.join([read_rows(layout, event_types, report) for layout in layouts])
    if report.rows_read > MAX_ROWS:
        raise UserError(f"There are more rows than the limit of {MAX_ROWS:,}. Use the latest ones.")
    return rows, layouts[0].table.label if len(layouts) == 1 else "The files"


def require_rows(live: Mask, source: str, report: ReadReport) -> None:
    if not live.any():
        why = f"every row was dropped ({report.reasons()})" if report.rows_read else "only a header"
        raise UserError(
            " ".join([f"{source}: no rows to use: {why}.", *map(printable, report.notes)])
        )


def without_erased(rows: FileRows, erased: Erasures | None, report: ReadReport) -> FileRows:
    if erased is None:
        return rows
    misdated = erased.misdated(rows.times)  # Even with no erasure yet, as one may follow.
    if not erased.times:
        return rows
    until = rows.users.map(erased.covers_until, np.float64)
    gone = ~np.isnan(until)
    theirs = np.flatnonzero(gone)
    gone[theirs] = ~(rows.times[theirs] > until[theirs]) | np.isin(rows.times[theirs], misdated)
    # What the person did in the same session before signing in is theirs too.
    own = gone.copy()
    for visits in (rows.sessions.codes, rows.orders.codes):
        gone |= (rows.users.codes == 0) & np.isin(visits, np.setdiff1d(visits[own], [0]))
    report.drop("erased user", int(np.count_nonzero(gone & rows.live)))
    return replace(rows, live=rows.live & ~gone)


def _check_columns(layouts: list[Layout], columns: Mapping[str, str], report: ReadReport) -> None:
    """A --column need only suit one of the files."""
    for role, name in columns.items():
        if name and all(find_column(layout.table, name) is None for layout in layouts):
            if role not in ("title", "categories"):
                raise ask_for(layouts[0].table, role, f"there is no column {name!r}")
            report.notes.append(f"No column {name!r} here, so {role}={name} is left to --items")
