"""The event log, which every process shares: SQLite in the model directory, or PostgreSQL."""

from pathlib import Path

from dualvae_model.events.log.base import EventLog, LogError, MissingLog
from dualvae_model.events.log.sqlite import SqliteLog
from dualvae_model.store.files import Header

__all__ = ["EventLog", "LogError", "log_of", "open_log"]


def open_log(models: Path, url: str | None = None, *, create: bool = False) -> EventLog:
    if url is None:
        return SqliteLog(models, create=create)
    from dualvae_model.events.log.postgres import PostgresLog

    return PostgresLog(url, create=create)


def log_of(manifest: Header, models: Path, url: str | None = None) -> EventLog:
    """The log that a bundle was trained on. Any other would lose erasures or skip events."""
    try:
        log = open_log(models, url)
    except MissingLog as error:
        raise LogError.not_the_one(manifest, str(error)) from None
    try:
        log.require(manifest)
    except LogError:
        log.close()
        raise
    return log
