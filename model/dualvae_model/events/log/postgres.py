"""The event log's database in PostgreSQL, for replicas on several machines."""

import select
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from dualvae_model.errors import UserError
from dualvae_model.events.log.base import EventLog
from dualvae_model.events.log.database import READ_SECONDS, WRITE_SECONDS, Database
from dualvae_model.events.log.errors import LogError
from dualvae_model.events.log.migrations import MOVED, TABLES, run_steps
from dualvae_model.events.log.rows import EVENT, Row
from dualvae_model.events.signals import Signal

# Held to the end of a transaction. Without it a later position could commit before an earlier one.
_ONE_WRITER = "SELECT pg_advisory_xact_lock(hashtext('dualvae ' || current_schema()))"
# A frozen client must not keep the lock, and a lax server must not lose an acknowledged write.
_SESSION = f"""
SET idle_in_transaction_session_timeout = '{WRITE_SECONDS}s';
SET statement_timeout = '{WRITE_SECONDS}s';
SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off';
"""
# What the URL does not set. Without keepalives, a firewall drops an idle connection unnoticed.
_DEFAULTS = {
    "fallback_application_name": "dualvae",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}


def _as_text(column: str) -> str:
    """PostgreSQL's text can't hold a NUL, so an id that has one is shown with escapes."""
    return f"""CASE WHEN position(decode('00', 'hex') IN {column}) > 0
        THEN encode({column}, 'escape') ELSE convert_from({column}, 'UTF8') END"""


# For people and their tools. Nothing in dualvae reads it.
_EVENTS_VIEW = rf"""
CREATE VIEW dualvae_events AS SELECT
    position,
    to_timestamp(time) AS time,
    {_as_text("user_id")} AS user_id,
    {_as_text("subject_id")} AS item_id,
    {_as_text("detail")} AS type,
    CASE signal {" ".join(f"WHEN {one.value} THEN '{one.name.lower()}'" for one in Signal)} END
        AS meaning,
    (more ->> 'quantity')::float8 AS quantity,
    (more ->> 'rating')::float8 AS rating,
    more ->> 'order' AS order_id,
    {_as_text("event_id")} AS event_id
FROM dualvae_entries,
    LATERAL (SELECT replace(convert_from(extra, 'UTF8'), '\u0000', '\u001a')::json AS more) AS e
WHERE kind = {EVENT}
"""


class _Connection(psycopg.Connection[Row]):
    """Gives up on a server that accepts a query and never answers, which libpq does not."""

    seconds: float | None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.seconds)


class _Session:
    """One connection, for one thread at a time, which is made again when it has broken."""

    def __init__(self, label: str, parameters: dict[str, Any], seconds: int) -> None:
        self._label, self._seconds = label, seconds
        self._parameters: dict[str, Any] = parameters | {"connect_timeout": seconds}
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        self._closed = False

    @contextmanager
    def held(self) -> Iterator[_Connection]:
        if not self._lock.acquire(timeout=self._seconds):
            raise LogError(f"{self._label} does not answer.")
        try:
            if self._closed:
                raise LogError(f"{self._label} has been closed.")
            if self._connection is None or _hung_up(self._connection):
                self._disconnect()
                self._connection = _Connection.connect(
                    autocommit=True,
                    cursor_factory=psycopg.RawCursor,
                    prepare_threshold=None,
                    **self._parameters,
                )
                self._connection.seconds = self._seconds
                self._connection.execute(_SESSION)
            self._connection.seconds = self._seconds
            yield self._connection
        except BaseException as error:
            self._disconnect()  # Which rolls back.
            if isinstance(error, psycopg.Error):
                cause = str(error).partition("\n")[0] or type(error).__name__
                raise LogError(f"{self._label} cannot be used: {cause}") from error
            raise
        finally:
            self._lock.release()

    def close(self) -> None:
        """Waits for the statement in hand, and lets no other begin."""
        self._closed = True
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


class Postgres(Database):
    # Text is stored as UTF-8 bytes: an id may hold a NUL, and the database may have any encoding.
    types: ClassVar = {"text": "BYTEA", "key": "BIGINT PRIMARY KEY", "events_view": _EVENTS_VIEW}
    # Not `to_regclass`, whose cache can miss a table that was made while this session waited.
    log_exists = "SELECT 1 FROM pg_class WHERE relname = 'dualvae_log' AND pg_table_is_visible(oid)"
    remote = True

    def __init__(self, url: str) -> None:
        try:
            place = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:
            raise UserError("--events takes a URL such as postgresql://user@host/name.") from None
        self.label = f"the PostgreSQL log at {place.get('host', '')}/{place.get('dbname', '')}"
        self._reader = _Session(self.label, place, READ_SECONDS)
        self._writer = _Session(self.label, place, WRITE_SECONDS)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def read(self, query: str, values: Sequence[Any] = (), *, writing: bool = False) -> list[Row]:
        if writing:
            rows = _execute(self._transaction, query, values).fetchall()
        else:
            with self._reader.held() as connection:
                rows = _execute(connection, query, values).fetchall()
        return [tuple(v.decode() if type(v) is bytes else v for v in row) for row in rows]

    @contextmanager
    def writing(self, *, slow: bool = False) -> Iterator[None]:
        with self._writer.held() as self._transaction:
            begin = "BEGIN"
            if slow:
                begin, self._transaction.seconds = "BEGIN; SET LOCAL statement_timeout = 0", None
            self._transaction.execute(f"{begin}; {_ONE_WRITER}")
            yield
            self._transaction.execute("COMMIT")

    def write(self, statement: str, values: Sequence[Any] = ()) -> int:
        return _execute(self._transaction, statement, values).rowcount

    def wipe(self) -> None:
        """Deleted rows wait for the server's own vacuum, and for its WAL to be recycled."""

    def check_place(self) -> None:
        """A connection breaks when its database goes, so there is nothing to check."""

    def is_short_of_room(self) -> bool:
        return False  # The server does not say.


def move_log(log: EventLog, url: str) -> int:
    """Copy a log to PostgreSQL, then leave only a mark in its place. Returns its entry count."""
    source, target = log.database, Postgres(url)
    with source.writing():
        try:
            with target.writing(slow=True):
                if target.read(target.log_exists, writing=True):
                    raise UserError(f"Nothing was moved, as {target.label} exists already.")
                run_steps(target, log.id)
                for table, key in TABLES.items():
                    target.write(f"DELETE FROM {table}")
                    for rows in source.pages(table, key, -(2**63)):
                        target.insert(table, rows)
        finally:
            target.close()
        [(moved,)] = source.read("SELECT count(*) FROM dualvae_entries")
        source.write("DROP TABLE dualvae_entries")
        source.write("DROP TABLE dualvae_erased_events")
        source.write("UPDATE dualvae_log SET id = ?", [MOVED])
    source.wipe()
    return int(moved)


def _execute(connection: _Connection, query: str, values: Sequence[Any]) -> psycopg.Cursor[Row]:
    return connection.execute(
        _numbered(query), [v.encode() if type(v) is str else v for v in values]
    )


@lru_cache(64)
def _numbered(query: str) -> bytes:
    first, *rest = query.split("?")
    return (first + "".join(f"${n}{part}" for n, part in zip(count(1), rest))).encode()


def _hung_up(connection: _Connection) -> bool:
    """An idle connection has something to read only if the server has said goodbye."""
    watch = select.poll()
    watch.register(connection.fileno(), select.POLLIN)
    return bool(watch.poll(0))
