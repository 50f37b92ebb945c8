"""Ids that pandas saved as `17801.0`, and that a model knows as `17801`.

The log may hold either spelling. A bundle's manifest lists the roles, "user" and "item", in which
both mean the same. Anywhere else `7` and `7.0` are two ids.
"""

import re
from collections.abc import Collection, Sequence
from typing import TypeVar

from dualvae_model.events.entries import Entry, Erasure, Event, ItemChange

SomeEntry = TypeVar("SomeEntry", bound=Entry)

_DECIMAL = re.compile(r"-?\d+\.0")


def is_decimal(text: str) -> bool:
    return text.endswith(".0") and bool(_DECIMAL.fullmatch(text))


def mostly_decimal(ids: Sequence[str]) -> bool:
    return 2 * sum(map(is_decimal, ids)) > len(ids)


def spellings(text: str) -> list[str]:
    """The id, and its other spelling if it has one."""
    whole = text.removesuffix(".0")
    return [whole, f"{whole}.0"] if is_decimal(f"{whole}.0") else [text]


def respelled(entry: SomeEntry, roles: Collection[str]) -> SomeEntry:
    """The entry with whole numbers as its ids in these roles."""
    changes = {}
    if "user" in roles and isinstance(entry, Event | Erasure):
        changes["user_id"] = spellings(entry.user_id)[0]
    if "item" in roles and isinstance(entry, Event | ItemChange):
        changes["item_id"] = spellings(entry.item_id)[0]
    return entry._replace(**changes) if changes else entry  # type: ignore[arg-type, return-value]
