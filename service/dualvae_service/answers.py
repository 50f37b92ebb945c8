"""Scoring results as the dictionaries that `schemas.py` describes."""

from datetime import UTC, datetime
from typing import Any

from dualvae_model.arrays import Floats
from dualvae_model.live import LiveModel

Answer = dict[str, Any]


def titled(live: LiveModel, index: int) -> Answer:
    return {"item": live.catalogue.ids[index], "title": live.catalogue.titles[index]}


def named_probabilities(live: LiveModel, probabilities: Floats | list[float]) -> list[Answer]:
    return [
        {"aspect": aspect, "name": name, "probability": probabilities[aspect]}
        for aspect, name in enumerate(live.aspect_names)
    ]


def item(live: LiveModel, index: int) -> Answer:
    return titled(live, index) | {
        "categories": live.catalogue.categories[index],
        "available": live.catalogue.available[index],
        "new": index >= live.first_new_item,
        "interactions": live.bundle.items.counts[index],
        "aspects": named_probabilities(live, live.scorer.weights.item_probabilities[index]),
    }


def moment(seconds: float) -> datetime | None:
    """None where the time is unknown or outside the calendar."""
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
