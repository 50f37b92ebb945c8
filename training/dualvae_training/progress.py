"""How a long stage shows its progress."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

# Wraps a stage's steps, given its name.
Track = Callable[[Sequence[Any], str], Iterable[Any]]


def untracked(steps: Sequence[Any], _: str) -> Iterable[Any]:
    return steps
