"""The error that a command reports as one message instead of a traceback."""

from collections.abc import Mapping, Sequence
from typing import Any


class UserError(Exception):
    """Something the user can fix. The message names the cause and the way out."""


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a file can't drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def first_problem(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first of pydantic's validation errors, as a sentence."""
    place, message = ".".join(map(str, errors[0]["loc"])), errors[0]["msg"]
    return f"{place}: {message}." if place else f"{message}."
