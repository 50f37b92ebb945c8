"""The steps that files of interactions and files of reviews share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dualvae_model.errors import UserError, printable
from dualvae_model.events.decimal_ids import mostly_decimal
from dualvae_model.events.signals import Vocabulary
from dualvae_training.erasures import Erasures
from dualvae_training.reading.columns import Mask
from dualvae_training.reading.layout import guess_id
from dualvae_training.reading.opening import open_sources
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout, best_layouts, header_score
from dualvae_training.reading.rows import FileRows, read_rows
from dualvae_training.reading.sources import Source
from dualvae_training.reading.suspicions import refuse_dates_and_lists, refuse_unjoined_tables
from dualvae_training.reading.tables import Table
from dualvae_training.reading.workspace import open_workspace

MAX_ROWS = 2**31 - 1


def read_files(
    sources: Sequence[Source],
    layout_of: Callable[[Table], Layout],
    columns: Mapping[str, str],
    event_types: Vocabulary,
    erased: Erasures | None,
    report: ReadReport,
) -> tuple[FileRows, list[Layout]]:
    """Every row of every source, and the layouts in which they were read."""
    unknown: dict[str, str] = {}
    with open_workspace() as workspace:
        groups = open_sources(sources, workspace, header_score(columns))
        refuse_unjoined_tables([table for group in groups for table in group], columns)
        layouts = [one for group in groups for one in best_layouts(group, layout_of, report)]
        _check_columns(layouts, columns, report)
        for layout in layouts:
            refuse_dates_and_lists(layout)
        rows = FileRows.join([read_rows(one, event_types, report, unknown) for one in layouts])
    if unknown:
        advice = event_types.advice(name[:60] for name in unknown)
        raise UserError(f"{next(iter(unknown.values()))}: {printable(advice)}")
    if report.rows_read > MAX_ROWS:
        raise UserError(f"There are more rows than the limit of {MAX_ROWS:,}. Use the latest ones.")
    return without_erased(rows, erased, report), layouts


def require_rows(live: Mask, layouts: list[Layout], report: ReadReport) -> str:
    """Refuses a read that kept nothing. Gives what a message calls the sources."""
    source = layouts[0].table.label if len(layouts) == 1 else "The files"
    if not live.any():
        why = f"every row was dropped ({report.reasons()})" if report.rows_read else "only a header"
        raise UserError(
            " ".join([f"{source}: no rows to use: {why}.", *map(printable, report.notes)])
        )
    return source


def without_erased(rows: FileRows, erased: Erasures | None, report: ReadReport) -> FileRows:
    if erased is None:
        return rows
    misdated = erased.misdated(rows.times)  # Even with no erasure yet, as one may follow.
    if not erased.times:
        return rows
    until = rows.users.map(erased.covers_until, np.float64)
    if "user" in report.respelled or (erased.decimal and not mostly_decimal(rows.users.values)):
        decimal = rows.users.map(lambda user: erased.covers_until(f"{user}.0"), np.float64)
        until = np.fmax(until, decimal)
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
        if name and not any(role in layout.chosen for layout in layouts):
            if role not in ("title", "categories"):
                guess = guess_id(layouts[0]) if role == "user" else None
                guess = layouts[0].get(role) or guess
                raise layouts[0].refusal(f"there is no column {name!r}", {role: guess})
            report.notes.append(f"No column {name!r} here, so {role}={name} is left to --items")
