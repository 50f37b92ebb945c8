"""What an event says about a user and an item. Files and the HTTP API share this vocabulary."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal

MAX_ID_LENGTH = 256

Meaning = Literal["interest", "rejection", "neutral"]


class Signal(IntEnum):
    """Ordered by strength: a pair with several events of interest keeps the largest.

    Bundles and event logs store these numbers.
    """

    NEUTRAL = -1
    REJECTION = 0
    INTEREST = 1
    VIEW = 2
    CLICK = 3
    WATCH = 4
    PLAY = 5
    RATING = 6
    CART = 7
    LIKE = 8
    PURCHASE = 9


_BUILT_IN = {
    "view": Signal.VIEW,
    "click": Signal.CLICK,
    "watch": Signal.WATCH,
    "play": Signal.PLAY,
    "like": Signal.LIKE,
    "cart": Signal.CART,
    "purchase": Signal.PURCHASE,
    "dislike": Signal.REJECTION,
    "return": Signal.REJECTION,
    "impression": Signal.NEUTRAL,
}


def vocabulary(extra: Mapping[str, Meaning]) -> dict[str, Signal]:
    """The signal of each lower-case event type: the built-in ones and the operator's `extra`."""
    return _BUILT_IN | {name.lower(): Signal[meaning.upper()] for name, meaning in extra.items()}


def unknown_type_advice(name: str, known: Mapping[str, Signal]) -> str:
    return (
        f"Unknown event type {name!r}. The known types are {', '.join(known)}. Add yours with "
        """DUALVAE_EVENT_TYPES='{"your_type": "interest"}' (or "rejection", or "neutral")."""
    )
