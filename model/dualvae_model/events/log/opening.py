"""Finds the log that belongs to a model. Any other would lose erasures or skip events.

A bundle that was trained without a log has an empty `log_id`. It takes the first log that is used
with it, and the file `log-id` in its directory then names that log.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dualvae_model.events.log.base import EventLog
from dualvae_model.events.log.errors import LogError, MissingLog
from dualvae_model.events.log.sqlite import FILE_NAME, Sqlite
from dualvae_model.store.files import Header, sync
from dualvae_model.store.versions import ModelDirectory

ID_FILE = "log-id"


def open_log(models: Path, url: str | None = None, *, create: bool = False) -> EventLog:
    """Whichever log is at the URL, or else in the directory, migrated to the current format."""
    if url is None:
        return EventLog(Sqlite(models, create=create), create=create)
    from dualvae_model.events.log.postgres import Postgres

    return EventLog(Postgres(url), create=create)


def has_log(models: Path) -> bool:
    """Whether a log belongs to this directory, in it or in PostgreSQL."""
    named = any(manifest.log_id for manifest in _manifests(ModelDirectory(models)))
    return named or (models / ID_FILE).exists() or (models / FILE_NAME).exists()


def log_of(manifest: Header, models: Path, url: str | None = None) -> EventLog:
    """The log that a bundle was trained with. If it had none: the directory's, or a new one."""
    log_id = manifest.log_id or _recorded_id(models)
    try:
        log = open_log(models, url, create=not log_id)
    except MissingLog as error:
        raise _wrong_log(manifest, str(error)) from None
    with _closed_on_error(log):
        if not log_id:
            _record_id(models, log)
        require_log_of(manifest, models, log)
    return log


def require_log_of(manifest: Header, models: Path, log: EventLog) -> None:
    """Raise unless this is the bundle's log, and it still has all that the bundle learned from."""
    log.last_position()  # From here on, the log notices if it loses what is checked below.
    if log.id != (manifest.log_id or _recorded_id(models)) or not log.has_training_of(manifest):
        raise _wrong_log(manifest, f"{log.label} is another one, or an older copy")


def log_to_train_on(directory: ModelDirectory, url: str | None, force: bool) -> EventLog:
    """The log of the directory's models. Only `force` starts another, which forgets erasures."""
    for store in () if force else (directory, directory.reviews):
        if manifests := store.manifests():
            return log_of(store.current_manifest() or manifests[-1], directory.path, url)
    log = open_log(directory.path, url, create=True)
    with _closed_on_error(log):
        if not all(manifest.log_id for manifest in _manifests(directory)):
            _record_id(directory.path, log)
    return log


def _manifests(directory: ModelDirectory) -> list[Header]:
    return [*directory.manifests(), *directory.reviews.manifests()]


def _recorded_id(models: Path) -> str:
    try:
        return (models / ID_FILE).read_text().strip()
    except FileNotFoundError:
        return ""


def _record_id(models: Path, log: EventLog) -> None:
    draft = models / f".{ID_FILE}-{os.getpid()}"
    draft.write_text(log.id + "\n")
    sync(draft)
    draft.replace(models / ID_FILE)
    sync(models)


@contextmanager
def _closed_on_error(log: EventLog) -> Iterator[None]:
    try:
        yield
    except BaseException:
        log.close()
        raise


def _wrong_log(manifest: Header, problem: str) -> LogError:
    return LogError(
        f"Model {manifest.version} needs the event log that it was "
        f"{'trained' if manifest.log_id else 'served'} with, but {problem}. Restore the log, name "
        "it with --events, or move it with `dualvae move-log`. Training with --force goes on "
        "without its events and erasures."
    )
