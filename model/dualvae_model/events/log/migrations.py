"""The log's tables, as the steps that lead to each format. A new log takes every step.

A later format is one more entry. A released step never changes. Each database fills in its own
types for `{text}` and `{key}`, and its own `{events_view}`.
"""

import secrets

from dualvae_model.events.log.database import Database
from dualvae_model.events.log.errors import LogError, MissingLog

MOVED = "moved"  # The id that is left in a file whose log has gone to PostgreSQL.
MIGRATIONS = (
    """
    CREATE TABLE dualvae_log (id {text} NOT NULL, format INTEGER NOT NULL);
    CREATE TABLE dualvae_entries (
        position {key}, kind SMALLINT NOT NULL, time DOUBLE PRECISION NOT NULL, user_id {text},
        subject {text}, signal SMALLINT, detail {text}, event_id {text}
    );
    CREATE UNIQUE INDEX dualvae_event_ids ON dualvae_entries (event_id) WHERE event_id IS NOT NULL;
    CREATE INDEX dualvae_users ON dualvae_entries (user_id, position) WHERE user_id IS NOT NULL;
    CREATE INDEX dualvae_standing ON dualvae_entries (position) WHERE kind <> 0
    """,
    # The renaming stops a format-1 program that is still running from reading or writing.
    """
    ALTER TABLE dualvae_entries RENAME COLUMN subject TO subject_id;
    ALTER TABLE dualvae_entries ADD COLUMN extra {text};
    CREATE INDEX dualvae_erasures ON dualvae_entries (user_id, time) WHERE kind = 1;
    CREATE TABLE dualvae_erased_events (digest BIGINT PRIMARY KEY);
    CREATE TABLE dualvae_commits (position {key}, stamp BIGINT NOT NULL);
    INSERT INTO dualvae_commits SELECT coalesce(max(position), 0), 0 FROM dualvae_entries;
    {events_view}
    """,
)
FORMAT = len(MIGRATIONS)
# The tables beside `dualvae_log`, each with its first column, which is its key.
TABLES = {
    "dualvae_entries": "position",
    "dualvae_commits": "position",
    "dualvae_erased_events": "digest",
}


def migrate(database: Database, *, create: bool = False) -> str:
    """Bring the log to the current format in one transaction, and return its id."""
    log_id, stored_format = _identify(database)
    if not (stored_format or create):
        raise MissingLog(f"{database.label} is missing")
    if stored_format < FORMAT:
        with database.writing(slow=True):
            # Another process may have done it while this one waited for its turn.
            log_id, stored_format = _identify(database, writing=True)
            log_id = log_id or secrets.token_hex(8)
            run_steps(database, log_id, stored_format)
    return log_id


def run_steps(database: Database, log_id: str, stored_format: int = 0) -> None:
    """Inside `writing`, take the steps that follow `stored_format`."""
    for step in MIGRATIONS[stored_format:]:
        for statement in filter(str.strip, step.format(**database.types).split(";")):
            database.write(statement)
    database.write("DELETE FROM dualvae_log")
    database.insert("dualvae_log", [(log_id, FORMAT)])


def require_readable(label: str, log_id: str, stored_format: int) -> None:
    if log_id == MOVED:
        raise LogError(f"{label} was moved to PostgreSQL. Give its URL with --events.")
    if stored_format > FORMAT:
        raise LogError(f"{label} has format {stored_format}. Upgrade dualvae.")


def _identify(database: Database, *, writing: bool = False) -> tuple[str, int]:
    """The log's id and format. A database without a log has format 0."""
    if not database.read(database.log_exists, writing=writing):
        return "", 0
    if not (rows := database.read("SELECT id, format FROM dualvae_log", writing=writing)):
        raise LogError(f"{database.label} is incomplete. Is it being restored?")
    log_id, stored_format = rows[0]
    require_readable(database.label, log_id, stored_format)
    return log_id, stored_format
