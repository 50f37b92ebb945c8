"""The error that a command reports as one message instead of a traceback."""

from collections.abc import Mapping, Sequence
from typing import Any


class UserError(Exception):
    """Something the user can fix. The message names the cause and the way out."""


class NotFound(UserError, LookupError):
    """A user, an item or a model that is not there. `code` says which, such as `unknown_item`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a file can't drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def first_problem(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first of pydantic's validation errors, as a sentence."""
    place, message = ".".join(map(str, errors[0]["loc"])), errors[0]["msg"]
    return f"{place}: {message}." if place else f"{message}."
