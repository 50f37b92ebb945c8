"""The event log, which every process shares: SQLite in the model directory, or PostgreSQL."""

from dualvae_model.events.log.base import EventLog
from dualvae_model.events.log.errors import LogError, ReplacedLog
from dualvae_model.events.log.opening import (
    has_log,
    log_of,
    log_to_train_on,
    open_log,
    require_log_of,
)

__all__ = [
    "EventLog",
    "LogError",
    "ReplacedLog",
    "has_log",
    "log_of",
    "log_to_train_on",
    "open_log",
    "require_log_of",
]
