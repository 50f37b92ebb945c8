"""The event log's database as one SQLite file in the model directory."""

import fcntl
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from dualvae_model.events.log.database import WRITE_SECONDS, Database
from dualvae_model.events.log.errors import LogError, MissingLog, ReplacedLog
from dualvae_model.events.log.rows import Row

FILE_NAME = "events.sqlite3"


class Sqlite(Database):
    types: ClassVar = {"text": "TEXT", "key": "INTEGER PRIMARY KEY", "events_view": ""}
    log_exists = "SELECT 1 FROM sqlite_master WHERE name = 'dualvae_log'"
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
        if self.read("PRAGMA journal_mode") != [("wal",)]:
            with self._only_writer():
                self._writer.execute("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        with self._writing, self._reading:
            self._reader.close()
            self._writer.close()

    def read(self, query: str, values: Sequence[Any] = (), *, writing: bool = False) -> list[Row]:
        if writing:
            return self._writer.execute(query, values).fetchall()
        try:
            with self._reading:
                return self._reader.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    @contextmanager
    def writing(self, *, slow: bool = False) -> Iterator[None]:
        with self._only_writer(float("inf") if slow else WRITE_SECONDS), self._writer:
            self.check_place()
            self._writer.execute("BEGIN IMMEDIATE")
            yield

    def write(self, statement: str, values: Sequence[Any] = ()) -> int:
        return self._writer.execute(statement, values).rowcount

    def wipe(self) -> None:
        """Deleted rows are zeroed in the database, but live on in the write-ahead log."""
        with self._only_writer():
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise LogError("The rows are deleted, but a long read blocks the wipe. Try again.")

    def check_place(self) -> None:
        with self._explained():
            if not self.path.exists() or self.path.stat().st_ino != self._inode:
                raise ReplacedLog(f"{self.label} was replaced or removed on disk. Restart.")

    def is_short_of_room(self) -> bool:
        with self._explained():
            return shutil.disk_usage(self.path).free < 2**20

    @contextmanager
    def _only_writer(self, seconds: float = WRITE_SECONDS) -> Iterator[None]:
        """Exclude the writes and checkpoints of every process, by a lock on the file's folder.

        SQLite's own locks let a checkpoint run beside a write, and before 3.51.3 that race can
        lose commits (the "WAL-reset bug"). Automatic checkpoints are part of a commit, so they
        are under this lock too.
        """
        deadline = time.monotonic() + seconds
        with self._writing, self._explained():
            folder = os.open(self.path.resolve().parent, os.O_RDONLY)
            try:
                while not _try_lock(folder):
                    if time.monotonic() > deadline:
                        raise LogError(f"Another process keeps {self.label} locked.")
                    time.sleep(0.001)
                yield
            finally:
                fcntl.flock(folder, fcntl.LOCK_UN)  # Closing is not enough after a fork.
                os.close(folder)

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


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
