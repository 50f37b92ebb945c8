"""Rows that are not data, or not whole: each is dropped for a reason and named by line."""

import re
from collections.abc import Sequence

import numpy as np

from dualvae_model.errors import UserError
from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_training.reading.columns import Mask
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.roles import Layout, ask_for
from dualvae_training.reading.tables import Loaded

_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum:?", re.IGNORECASE)
_UNSPLIT = re.compile(r"[;\t]")
_FLOAT = re.compile(r"\d+\.0|\d[.,]\d+[eE]\+\d+")


class Screen:
    """`live` marks the rows of one table that nothing has dropped yet."""

    def __init__(self, layout: Layout, loaded: Loaded, ids: Sequence[str], report: ReadReport):
        self.layout, self.report = layout, report
        self.live = np.ones(len(loaded.malformed), np.bool_)
        report.layouts += layout.describe()
        report.rows_read += len(self.live)

        columns = {role: loaded.text[role] for role in ids if role in loaded.text}
        empty, header = self.live.copy(), self.live.copy()
        for column in loaded.text.values():
            empty &= column.codes == 0
        for role, column in columns.items():
            name = layout.name(role)
            header &= column.where({name, f"\ufeff{name}", f'\ufeff"{name}"'}.__contains__)
        self.drop(loaded.malformed, "malformed", advice="Check the delimiters and the quotes.")
        self.drop(empty, "empty", named=False)
        if layout.table.names:
            self.drop(header, "repeated header", named=False)
        self._drop_totals(loaded, list(columns))
        for role, column in columns.items():
            self._check_ids(role)
            if (long := self.live & column.where(lambda cell: len(cell) > MAX_ID_LENGTH)).any():
                raise UserError(
                    f"{layout.table.label}, {layout.table.locate(long)}: the {role} is longer than "
                    f"the limit of {MAX_ID_LENGTH} characters. Shorten it, or choose another "
                    f"column with --column {role}=NAME."
                )

    def drop(self, rows: Mask, reason: str, *, named: bool = True, advice: str = "") -> None:
        """With `advice`, refuse a file in which most rows have this fault: it was misunderstood."""
        rows = rows & self.live
        if not (count := int(np.count_nonzero(rows))):
            return
        table = self.layout.table
        if advice and 2 * count > np.count_nonzero(self.live):
            raise UserError(
                f"{table.label}: most rows are unusable ({reason}): {table.locate(rows)}. {advice}"
            )
        if named:
            self.note(rows, f"dropped ({reason})")
        self.report.drop(reason, count)
        self.live &= ~rows

    def note(self, rows: Mask, remark: str) -> None:
        if (rows := rows & self.live).any():
            table = self.layout.table
            self.report.notes.append(f"{table.label}, {table.locate(rows)}: {remark}")

    def _drop_totals(self, loaded: Loaded, roles: list[str]) -> None:
        """A last row that says "Total" where no other row does."""
        if not self.live.any():
            return
        last = len(self.live) - 1 - int(self.live[::-1].argmax())
        for role in roles:
            column = loaded.text[role]
            if _TOTAL.fullmatch(column[last]):
                rows = column.codes == column.codes[last]
                if np.count_nonzero(rows) == 1 and self.layout.positions[role] == 0:
                    self.drop(rows, "totals")

    def _check_ids(self, role: str) -> None:
        table = self.layout.table
        sample = table.sampled(self.layout.positions[role])
        if sample and all(re.fullmatch(r"""\[(["'].*["']|[\d, ]+)?\]""", cell) for cell in sample):
            raise ask_for(table, role, f"the {role} column holds lists; write a row for each id")
        if table.names is None and sample and all(map(_UNSPLIT.search, sample)):
            raise UserError(
                f"{table.label}: the delimiter is unclear, as the {role} would be "
                f"{quoted(sample[0])}. Add a header line that names the columns."
            )
        if 2 * len(floats := list(filter(_FLOAT.fullmatch, sample))) > len(sample):
            self.report.notes.append(
                f"{table.label}: {role} values such as {quoted(floats[0])} look like ids that were "
                "saved as decimal numbers. They are kept as written"
            )
