"""What the event log holds and promises, in the SQL that both databases speak."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import orjson

from dualvae_model.errors import UserError
from dualvae_model.events.entries import AspectName, Entry, Erasure, Event, ItemChange, Logged
from dualvae_model.store.files import Header

FORMAT = 1
ROWS_AT_ONCE = 2000
EVENT, ERASURE, ITEM_CHANGE, ASPECT_NAME = range(4)
COLUMNS = ("kind", "time", "user_id", "subject", "signal", "detail", "event_id")
INDEXES = f"""
CREATE UNIQUE INDEX dualvae_event_ids ON dualvae_entries (event_id) WHERE event_id IS NOT NULL;
CREATE INDEX dualvae_users ON dualvae_entries (user_id, position) WHERE user_id IS NOT NULL;
CREATE INDEX dualvae_standing ON dualvae_entries (position) WHERE kind <> {EVENT};
"""

Row = tuple[Any, ...]


class LogError(UserError):
    """The log cannot be read or written."""

    @staticmethod
    def not_the_one(manifest: Header, problem: str) -> "LogError":
        return LogError(
            f"Model {manifest.version} needs the event log that it was trained with, but "
            f"{problem}. Restore the log, name it with --events, or move it with `dualvae "
            "move-log`. Training with --force goes on without its events and erasures."
        )


class MissingLog(LogError):
    """The place can be reached, and holds no log."""


class EventLog(ABC):
    """Positions become visible in order, so whoever has read up to one has missed none before it.

    Any thread may call any method.
    """

    id: str
    label: str  # Where it is, without a password.
    remote: bool  # Whether a read can keep its caller waiting.

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def read(self, query: str, values: Sequence[Any] = ()) -> list[Row]:
        """The rows of a query, with `?` for each value."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """A durable transaction, with no other writer beside it."""

    @abstractmethod
    def write(self, statement: str, values: Sequence[Any] = ()) -> int:
        """Inside `writing`. Returns the number of rows changed."""

    @abstractmethod
    def wipe(self) -> None:
        """Clear what deleted rows leave behind, as far as the database allows."""

    def identify(self) -> str:
        [(log_id, stored_format)] = self.read("SELECT id, format FROM dualvae_log")
        if stored_format > FORMAT:
            raise LogError(f"{self.label} has format {stored_format}. Upgrade dualvae.")
        return str(log_id)

    def require(self, manifest: Header) -> None:
        if self.id != manifest.log_id or self.last_position() < manifest.log_position:
            raise LogError.not_the_one(manifest, f"{self.label} is another one, or an older copy")

    def last_position(self) -> int:
        return int(self.read("SELECT max(position) FROM dualvae_entries")[0][0] or 0)

    def entries(self, after: int = 0) -> Iterator[Logged]:
        return self._select(after)

    def standing_entries(self, up_to: int) -> Iterator[Logged]:
        """All but the events: what goes on applying after a model has been trained on it."""
        return self._select(0, f"AND kind <> {EVENT} AND position <= ?", up_to)

    def events_of(self, user_id: str) -> list[Event]:
        logged = self._select(0, "AND user_id = ?", user_id)
        return [entry for _, entry in logged if isinstance(entry, Event)]

    def append(self, entries: Sequence[Entry]) -> int:
        """Store all or none, durably. Returns how many were not repeats of an event id."""
        with self.writing():
            return self.insert([_to_row(entry) for entry in entries])

    def erase(self, erasure: Erasure) -> None:
        with self.writing():
            self.write("DELETE FROM dualvae_entries WHERE user_id = ?", [erasure.user_id])
            self.insert([_to_row(erasure)])
        self.wipe()

    def insert(self, rows: Sequence[Row], columns: Sequence[str] = COLUMNS) -> int:
        # One statement for many rows: `executemany` would wait for the GIL after every row.
        stored, slots = 0, f"({', '.join('?' * len(columns))})"
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = rows[start : start + ROWS_AT_ONCE]
            stored += self.write(
                f"INSERT INTO dualvae_entries ({', '.join(columns)}) "
                f"VALUES {', '.join([slots] * len(part))} ON CONFLICT DO NOTHING",
                [value for row in part for value in row],
            )
        return stored

    def pages(self, after: int, where: str = "", *values: Any) -> Iterator[list[Row]]:
        """Stored rows, position first. Short reads keep a long one from blocking an erasure."""
        query = _SELECT.format(where)
        while rows := self.read(query, (after, *values)):
            yield rows
            if len(rows) < ROWS_AT_ONCE:
                return
            after = rows[-1][0]

    def _select(self, after: int, where: str = "", *values: Any) -> Iterator[Logged]:
        for rows in self.pages(after, where, *values):
            for position, *row in rows:
                try:
                    entry = _from_row(*row)
                except ValueError:
                    raise LogError(f"Entry {position} of {self.label} is damaged.") from None
                yield position, entry


_SELECT = (
    f"SELECT position, {', '.join(COLUMNS)} FROM dualvae_entries WHERE position > ? {{}} "
    f"ORDER BY position LIMIT {ROWS_AT_ONCE}"
)


def _to_row(entry: Entry) -> tuple[Any, ...]:
    if isinstance(entry, Event):
        return EVENT, entry.time, entry.user_id, entry.item_id, int(entry.signal), *entry[4:6]
    if isinstance(entry, Erasure):
        return ERASURE, entry.time, entry.user_id, None, None, None, None
    kind = ITEM_CHANGE if isinstance(entry, ItemChange) else ASPECT_NAME
    return kind, entry.time, None, entry[0], None, orjson.dumps(entry[1]).decode(), None


def _from_row(
    kind: int, time: float, user_id: str, subject: str, signal: int, detail: str, event_id: str
) -> Entry:
    if kind == EVENT:
        return Event(user_id, subject, signal, time, detail, event_id)
    if kind == ERASURE:
        return Erasure(user_id, time)
    return (ItemChange if kind == ITEM_CHANGE else AspectName)(subject, orjson.loads(detail), time)
