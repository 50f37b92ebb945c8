"""What an event says about a user and an item. Files and the HTTP API share this vocabulary."""

import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Literal

MAX_ID_LENGTH = 256

# What a declared event type can mean: one of three verdicts, or a built-in type.
Meaning = Literal[
    "interest",
    "rejection",
    "neutral",
    "view",
    "click",
    "watch",
    "play",
    "like",
    "cart",
    "purchase",
    "dislike",
    "return",
    "impression",
]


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


# Each built-in type's signal, and the names that analytics tools give the same event.
_BUILT_IN: dict[Meaning, tuple[Signal, str]] = {
    "view": (
        Signal.VIEW,
        "viewed view_item view_product view_content product_view product_viewed viewed_product "
        "detail_view detail_page_view pv read",
    ),
    "click": (Signal.CLICK, "clicked clicks select_item select_content product_clicked"),
    "watch": (Signal.WATCH, "watched video_playback_started video_playback_completed"),
    "play": (Signal.PLAY, "played listen stream"),
    "like": (
        Signal.LIKE,
        "liked star fav favorite favourite bookmark share product_shared wishlist add_to_wishlist "
        "product_added_to_wishlist wishlist_product_added_to_cart",
    ),
    "cart": (
        Signal.CART,
        "carts add_cart add_to_cart added_to_cart add_to_basket product_added view_cart "
        "cart_viewed begin_checkout checkout_started add_shipping_info add_payment_info",
    ),
    "purchase": (
        Signal.PURCHASE,
        "purchased buy bought sale payment order orders transaction order_completed "
        "completed_order ordered_product product_purchased ecommerce_purchase in_app_purchase",
    ),
    "dislike": (Signal.REJECTION, "disliked not_interested"),
    "return": (Signal.REJECTION, "returned refund refunded order_refunded order_cancelled"),
    "impression": (
        Signal.NEUTRAL,
        "view_item_list view_promotion select_promotion view_search_results remove_from_cart "
        "product_list_viewed product_list_filtered products_searched product_removed "
        "product_removed_from_wishlist promotion_viewed promotion_clicked order_updated "
        "checkout_step_viewed checkout_step_completed payment_info_entered",
    ),
}


def _key(name: str) -> str:
    """`Add to Cart`, `add_to_cart` and `addToCart` are one name."""
    return re.sub(r"(?<=\w)[\s_.-]+(?=\w)", "", unicodedata.normalize("NFKC", name).casefold())


class Vocabulary:
    """The built-in event types under all their names, and those that the operator declared."""

    def __init__(self, declared: Mapping[str, Meaning]) -> None:
        self._declared = dict(declared)
        self._meanings = {
            _key(name): meaning
            for meaning, (_, names) in _BUILT_IN.items()
            for name in (meaning, *names.split())
        } | {_key(name): meaning for name, meaning in declared.items()}

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._meanings

    def signal(self, name: str, default: Signal = Signal.INTEREST) -> Signal:
        if (meaning := self._meanings.get(_key(name))) is None:
            return default
        return _BUILT_IN[meaning][0] if meaning in _BUILT_IN else Signal[meaning.upper()]

    def is_return(self, name: str) -> bool:
        return self._meanings.get(_key(name)) == "return"

    def advice(self, unknown: Iterable[str]) -> str:
        """The message for unknown types. It ends with the setting that declares them all."""
        added = dict.fromkeys(unknown, "interest")
        setting = shlex.quote(json.dumps(self._declared | added))
        return (
            f"Unknown event type{'s' * (len(added) > 1)} {', '.join(map(repr, added))}. A type "
            f"can mean interest, rejection, neutral or a built-in type ({', '.join(_BUILT_IN)}). "
            f"Declare what each means, as in DUALVAE_EVENT_TYPES={setting}"
        )
