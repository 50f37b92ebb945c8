"""The event log: one SQLite file in the model directory, shared by every process."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from model.entries import AspectName, Entry, Erasure, Event, ItemChange, Logged
from model.errors import UserError
from model.scoring.bundle import Manifest

FILE_NAME = "events.sqlite3"
FORMAT = 1
ROWS_AT_ONCE = 2000
EVENT, ERASURE, ITEM_CHANGE, ASPECT_NAME = range(4)

# Without AUTOINCREMENT an erasure could free a position that a follower has already passed.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS log (id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL, time REAL NOT NULL,
    user_id TEXT, subject TEXT, signal INTEGER, detail TEXT, event_id TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS by_event_id ON entries (event_id) WHERE event_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_user ON entries (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS catalogue ON entries (position) WHERE kind >= {ITEM_CHANGE};
PRAGMA user_version = {FORMAT};
"""
_COLUMNS = "kind, time, user_id, subject, signal, detail, event_id"


class LogError(UserError):
    """The log cannot be read or written."""


@dataclass(frozen=True)
class _Explained:
    """A context in which a storage failure becomes a `LogError`."""

    path: Path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, sqlite3.Error | OSError):
            raise LogError(f"The event log {self.path} cannot be used: {error}.") from error


class EventLog:
    """`entries` belongs to one thread at a time. The other methods may be called from any."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.path = folder.absolute() / FILE_NAME
        self._lock, self._explained = threading.Lock(), _Explained(self.path)
        with self._explained:
            self._writer = self._connect("rwc" if create else "rw")
            stored_format = self._writer.execute("PRAGMA user_version").fetchone()[0]
            if stored_format > FORMAT:
                raise LogError(f"{self.path} has format {stored_format}. Upgrade dualvae.")
            if create and not stored_format:
                self._writer.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA}"
                    f"INSERT INTO log VALUES ('{secrets.token_hex(8)}'); COMMIT;"
                )
            self._reader = self._connect("rw")
            self.id: str = self._reader.execute("SELECT id FROM log").fetchone()[0]
            self._inode = self.path.stat().st_ino

    @staticmethod
    def of(folder: Path, manifest: Manifest) -> "EventLog":
        """The log that a bundle was trained on. Any other would lose erasures or skip events."""
        log = EventLog(folder) if (folder / FILE_NAME).exists() else None
        if log and log.id == manifest.log_id and log.last_position() >= manifest.log_position:
            return log
        if log:
            log.close()
        state = "is another one, or an older copy" if log else "is missing"
        raise LogError(
            f"Model {manifest.version} needs the event log that it was trained with, but "
            f"{folder / FILE_NAME} {state}. Restore the log, or run `dualvae train --force` to go "
            "on without its events and erasures."
        )

    def close(self) -> None:
        with self._lock:
            self._reader.close()
            self._writer.close()

    def entries(self, after: int = 0) -> Iterator[Logged]:
        return self._select(self._reader, "position > ?", after)

    def catalogue_entries(self, up_to: int) -> Iterator[Logged]:
        return self._select(self._reader, f"kind >= {ITEM_CHANGE} AND position <= ?", up_to)

    def events_of(self, user_id: str) -> list[Event]:
        with self._lock:
            logged = self._select(self._writer, "user_id = ?", user_id)
            return [entry for _, entry in logged if isinstance(entry, Event)]

    def last_position(self) -> int:
        with self._lock, self._explained:
            row = self._writer.execute("SELECT max(position) FROM entries").fetchone()
        return int(row[0] or 0)

    def append(self, entries: Sequence[Entry]) -> int:
        """Store all or none, durably. Returns how many were not repeats of an event id."""
        with self._transaction():
            return self._insert(entries)

    def erase(self, erasure: Erasure) -> None:
        with self._transaction():
            self._writer.execute("DELETE FROM entries WHERE user_id = ?", (erasure.user_id,))
            self._insert([erasure])
        # The deleted rows are zeroed in the database, but live on in the write-ahead log.
        with self._lock, self._explained:
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise LogError("The user is erased, but a long read blocks the wipe. Try again.")

    def _insert(self, entries: Sequence[Entry]) -> int:
        # One statement for many rows: `executemany` would wait for the GIL after every row.
        stored = 0
        for start in range(0, len(entries), ROWS_AT_ONCE):
            part = entries[start : start + ROWS_AT_ONCE]
            slots = ", ".join(["(?, ?, ?, ?, ?, ?, ?)"] * len(part))
            stored += self._writer.execute(
                f"INSERT INTO entries ({_COLUMNS}) VALUES {slots} ON CONFLICT DO NOTHING",
                [value for entry in part for value in _to_row(entry)],
            ).rowcount
        return stored

    def _select(self, connection: sqlite3.Connection, where: str, value: Any) -> Iterator[Logged]:
        query = f"SELECT position, {_COLUMNS} FROM entries WHERE {where} ORDER BY position"
        with self._explained:
            for position, *row in connection.execute(query, (value,)):
                yield position, _from_row(*row)

    def _connect(self, mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
        )
        return connection

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._explained, self._writer:
            if self.path.stat().st_ino != self._inode:
                raise LogError("The event log was replaced on disk. Restart the service.")
            self._writer.execute("BEGIN IMMEDIATE")
            yield


def _to_row(entry: Entry) -> tuple[Any, ...]:
    if isinstance(entry, Event):
        return EVENT, entry.time, entry.user_id, entry.item_id, int(entry.signal), *entry[4:]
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
