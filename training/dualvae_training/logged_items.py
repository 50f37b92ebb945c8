"""Combines the items file with the logged item changes: for each field, the later one wins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dualvae_training.dataset import ItemFacts
from dualvae_training.logged import EarlierTraining, LogContents


class KnownItems(NamedTuple):
    filed: dict[str, ItemFacts]  # As the files describe them.
    current: dict[str, ItemFacts]  # With the logged changes that are in force.
    superseded: dict[str, dict[str, int]]  # See `Items.superseded`.


def known_items(
    in_rows: Mapping[str, ItemFacts],
    listed: Mapping[str, ItemFacts],
    listed_at: float,
    log: LogContents,
) -> KnownItems:
    """`in_rows` is from the interactions; `listed` is the items file, saved at `listed_at`."""
    filed = dict(in_rows)
    for item_id, facts in listed.items():
        stated = {name: value for name, value in vars(facts).items() if value is not None}
        filed[item_id] = replace(in_rows[item_id], **stated) if item_id in in_rows else facts
    superseded, current = _superseded(listed, listed_at, log), dict(filed)
    for position, change in log.item_changes:
        fields = change.fields_in_force(position, superseded)
        current[change.item_id] = replace(current.get(change.item_id, ItemFacts()), **fields)
    return KnownItems(filed, current, superseded)


def _superseded(
    listed: Mapping[str, ItemFacts], listed_at: float, log: LogContents
) -> dict[str, dict[str, int]]:
    """The logged changes that lose to a cell of the items file which was edited after them."""
    superseded: dict[str, dict[str, int]] = {}
    for position, (item_id, fields, time) in log.item_changes if log.earlier else ():
        for name in fields:
            if (value := getattr(listed.get(item_id), name, None)) is None:
                continue
            same, differed = _search(log.earlier, item_id, name, value)
            if same:
                loses = position <= same.superseded_up_to(item_id, name)
            else:
                # Items are available by default, so a new cell that says so is no edit.
                loses = time <= listed_at and (differed or value is not True)
            if loses:
                superseded.setdefault(item_id, {})[name] = position
    return superseded


def _search(
    earlier: Sequence[EarlierTraining], item_id: str, name: str, value: Any
) -> tuple[EarlierTraining | None, bool]:
    """The recent training that read this value in this cell, and whether one read another.

    A file has one time for all its cells, so only this can tell an edited cell from one that was
    saved again. The search goes back past trainings that lacked the cell, and past held-back
    ones, whose export may have been wrong.
    """
    stored, differed = list(value) if isinstance(value, tuple) else value, False
    for training in earlier:
        if (before := training.cell(item_id, name)) == stored:
            return training, differed
        if before is not None:
            differed = True
            if not training.held_back:
                break
    return None, differed
