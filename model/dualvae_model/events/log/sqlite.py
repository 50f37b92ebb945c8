"""The event log as one SQLite file in the model directory."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dualvae_model.events.log.base import FORMAT, INDEXES, EventLog, LogError, MissingLog, Row

FILE_NAME = "events.sqlite3"
_MOVED = "moved"
_TABLES = "SELECT name FROM sqlite_master WHERE name = 'dualvae_log'"

# Without AUTOINCREMENT an erasure could free a position that a follower has already passed.
_SCHEMA = """
CREATE TABLE dualvae_log (id TEXT NOT NULL, format INTEGER NOT NULL);
CREATE TABLE dualvae_entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL, time REAL NOT NULL,
    user_id TEXT, subject TEXT, signal INTEGER, detail TEXT, event_id TEXT
);
"""


class SqliteLog(EventLog):
    remote = False

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.path = folder.absolute() / FILE_NAME
        self.label = str(self.path)
        self._reading, self._writing = threading.Lock(), threading.Lock()
        if not create and not self.path.exists():
            raise MissingLog(f"{self.label} is missing")
        with self._explained():
            self._writer, self._reader = self._connect(), self._connect()
            self._inode = self.path.stat().st_ino
            if create and not self.read(_TABLES):
                self._writer.execute("PRAGMA journal_mode = WAL")
                self._create()
        self.id = self.identify()
        if self.id == _MOVED:
            self.close()
            raise LogError(f"{self.label} was moved to PostgreSQL. Give its URL with --events.")

    def close(self) -> None:
        with self._reading, self._writing:
            self._reader.close()
            self._writer.close()

    def read(self, query: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            with self._reading:
                return self._reader.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._writing, self._explained(), self._writer:
            if self.path.stat().st_ino != self._inode:
                raise LogError("The event log was replaced on disk. Restart the service.")
            self._writer.execute("BEGIN IMMEDIATE")
            yield

    def write(self, statement: str, values: Sequence[Any] = ()) -> int:
        return self._writer.execute(statement, values).rowcount

    def wipe(self) -> None:
        """Deleted rows are zeroed in the database, but live on in the write-ahead log."""
        with self._writing, self._explained():
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise LogError("The rows are deleted, but a long read blocks the wipe. Try again.")

    def retire(self) -> None:
        """Inside `writing`: leave only a mark, so that nobody goes on with a log that has moved."""
        self.write("DROP TABLE dualvae_entries")
        self.write("UPDATE dualvae_log SET id = ?", [_MOVED])

    def _create(self) -> None:
        with self.writing():
            if not self.read(_TABLES):
                for statement in (_SCHEMA + INDEXES).split(";"):
                    self.write(statement)
                self.write("INSERT INTO dualvae_log VALUES (?, ?)", [secrets.token_hex(8), FORMAT])

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
        )
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> LogError:
        return LogError(f"The event log {self.label} cannot be used: {error}.")
