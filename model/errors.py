"""The error that a command reports as one message instead of a traceback."""


class UserError(Exception):
    """Something the user can fix. The message names the cause and the way out."""
