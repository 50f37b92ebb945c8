"""The account of a read: what became of every row, and which choices were made."""

from dataclasses import asdict, dataclass, field

from dualvae_model.errors import printable


def quoted(cell: str) -> str:
    """A cell as a message shows it."""
    return f"'{printable(cell[:60])}{'...' * (len(cell) > 60)}'"


@dataclass
class ReadReport:
    """Every data row is kept, merged into a kept one, or dropped for a reason."""

    rows_read: int = 0
    rows_kept: int = 0
    rows_merged: int = 0
    rows_dropped: dict[str, int] = field(default_factory=dict)
    layouts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # By role, from the first table.
    unused: list[str] = field(default_factory=list)
    first_rows: list[dict[str, object]] = field(default_factory=list)  # As they were understood.
    title_option: str = ""  # Would take the titles from the likeliest unused column.
    respelled: set[str] = field(default_factory=set)  # The roles whose ids lost a `.0`.

    def drop(self, reason: str, count: int) -> None:
        if count:
            self.rows_dropped[reason] = self.rows_dropped.get(reason, 0) + count

    def reasons(self) -> str:
        return "; ".join(f"{reason}: {count:,}" for reason, count in self.rows_dropped.items())

    def summary(self) -> dict[str, object]:
        """As JSON can hold it."""
        return asdict(self) | {"respelled": sorted(self.respelled)}

    def lines(self) -> list[str]:
        """Plain text, safe to print."""
        account = (
            f"Rows: {self.rows_read:,} read, {self.rows_kept:,} kept, "
            f"{self.rows_merged:,} merged as repeats, {sum(self.rows_dropped.values()):,} dropped"
        )
        if self.rows_dropped:
            account += f" ({self.reasons()})"
        return [printable(line) for line in (*self.layouts, account, *self.notes)]
