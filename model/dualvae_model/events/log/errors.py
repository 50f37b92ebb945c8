"""The ways in which the event log can fail."""

from dualvae_model.errors import UserError


class LogError(UserError):
    """The log cannot be read or written."""


class MissingLog(LogError):
    """The place can be reached, and holds no log."""


class ReplacedLog(LogError):
    """The log no longer holds what this process has seen in it."""
