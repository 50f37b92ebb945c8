"""Rows that are not data, or not whole: each is dropped for a reason and named by line."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from dualvae_model.errors import UserError
from dualvae_model.events.decimal_ids import is_decimal
from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.layout import guess_id
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.roles import Layout
from dualvae_training.reading.values import is_missing

_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")


class RowFilter:
    """Loads a layout's columns. `live` marks the rows that nothing has dropped yet."""

    def __init__(
        self, layout: Layout, ids: Sequence[str], report: ReadReport, computed: Mapping[str, str]
    ) -> None:
        self.layout, self.report = layout, report
        roles = {role: own for role, own in layout.roles.items() if role != layout.time_role}
        self.loaded = layout.table.load(
            [*{one: 0 for own in roles.values() for one in own}], computed
        )
        self.live = np.ones(sum(self.loaded.sizes), np.bool_)
        self.text = {role: self.loaded.text[own[0]] for role, own in roles.items()}
        self.faults: Counter[tuple[str, str]] = Counter()  # Rows, by role and reason.
        layout.describe(report)
        report.rows_read += len(self.live)

        ids = [role for role in ids if role in self.text]
        self.drop(self.loaded.arrays["malformed"], "malformed", blame="")
        empty, header = self.live.copy(), self.live & layout.table.has_header
        for column in self.loaded.text.values():
            empty &= column.codes == 0
        self.drop(empty, "empty", named=False)
        for role in ids:
            name = (layout[role].parts or [layout[role]])[0].name
            header &= self[role].where({name, f"\ufeff{name}", f'\ufeff"{name}"'}.__contains__)
        self.drop(header, "repeated header", named=False)
        for role in ids:
            self._drop_totals(role)
        for role in ids:
            self._check_ids(role)

    def __getitem__(self, role: str) -> Column:
        return self.text.get(role) or Column.empty(len(self.live))

    def drop(
        self, rows: Mask, reason: str, *, named: bool = True, blame: str | None = None
    ) -> None:
        """`blame` is the role whose column is suspect if this befalls most rows; "" for none."""
        if rows.any() and (count := int(np.count_nonzero(rows := rows & self.live))):
            if named:
                self.note(rows, f"dropped ({reason})")
            if blame is not None:
                self.faults[blame, f"{reason}: {self.loaded.locate(rows, 1)}"] += count
            self.report.drop(reason, count)
            self.live &= ~rows

    def note(self, rows: Mask, remark: str) -> None:
        if rows.any() and (rows := rows & self.live).any():
            self.report.notes.append(f"{self.loaded.locate(rows)}: {remark}")

    def refuse_if_mostly_dropped(self) -> None:
        """Such a file was misunderstood, unless the user chose the column that is to blame."""
        faults = Counter(
            {key: n for key, n in self.faults.items() if key[0] not in self.layout.chosen}
        )
        if faults.total() <= np.count_nonzero(self.live):
            return
        [((role, reason), count)] = faults.most_common(1)
        problem, layout = f"most rows are unusable ({reason})", self.layout
        if role not in layout.roles:
            raise UserError(
                f"{layout.table.label}: {problem}. Check the delimiters and the quotes."
            )
        problem += f", so {quoted(layout[role].called)} may not be the {role}"
        if role not in ("user", "item"):
            raise UserError(f"{layout.table.label}: {problem}. Add {layout.option(role, None)}")
        if count >= 10 and self.live.any():
            guess = guess_id(layout)
            fuller = guess and len(guess.filled) > len(layout[role].filled) and guess.distinct > 10
            raise layout.refusal(
                f"{problem}. If it is, choose it", {role: guess if fuller else layout[role]}
            )

    def _drop_totals(self, role: str) -> None:
        """A last row that says "Total" where no other row of its file does."""
        column = self[role]
        if self.live.any() and self.layout[role].position == 1:
            last = len(self.live) - 1 - int(self.live[::-1].argmax())
            if _TOTAL.fullmatch(column[last]):
                rows = column.codes == column.codes[last]
                if np.count_nonzero(rows) <= len(self.loaded.sizes):
                    self.drop(rows, "totals")

    def _check_ids(self, role: str) -> None:
        column, field, label = self[role], self.layout[role], self.layout.table.label
        if not self.layout.table.has_header and field.share(re.compile("[;\t]").search) == 1:
            raise UserError(
                f"{label}: the delimiter is unclear, as the {role} would be "
                f"{quoted(field.filled[0])}. Add a header line that names the columns."
            )
        fits = max(map(len, column.values)) <= MAX_ID_LENGTH
        if not fits and (long := self.live & column.where(lambda c: len(c) > MAX_ID_LENGTH)).any():
            raise UserError(
                f"{self.loaded.locate(long)}: the {role} is longer than the limit of "
                f"{MAX_ID_LENGTH} characters. Shorten it, or choose another column."
            )
        if field.share(_ROUNDED.fullmatch) > 0.5:
            self.report.notes.append(
                f"{label}: {role} values such as {quoted(field.filled[0])} look like long ids that "
                "a spreadsheet has rounded. They are kept as written"
            )
        # pandas holds a column of integers as floats once one is missing.
        if field.share(is_decimal) > 0.5:
            ids = [cell for cell in column.in_use(self.live)[0] if not is_missing(cell)]
            if ids and all(map(is_decimal, ids)):
                self.text[role] = column.rewrite(lambda id: "" if is_missing(id) else id[:-2])
                self.report.respelled.add("item" if role == "id" else role)
                self.report.notes.append(
                    f"{label}: every {role} is a whole number with '.0', as pandas saves them, so "
                    f"{ids[0]} is read as {ids[0][:-2]}. Ask for it by that id; what was logged "
                    "under the other still applies"
                )
