"""The names that people give their columns."""

import re
import unicodedata
from collections.abc import Mapping

# For each role, patterns for a column's `plain` name, from the most certain to the least.
Names = Mapping[str, tuple[str, ...]]

_ID = "(id|idx|no|nr|num|number|code|key|ref|uuid)"
_PERSON = (
    "(user|customer|cust|client|household|reviewer|member|account|buyer|shopper|subscriber|"
    "listener|viewer|reader|player|student|person|profile)"
)
_VISITOR = "(visitor|anonymous|userpseudo)"
_GOODS = (
    "(item|product|prod|article|movie|film|book|track|song|video|game|anime|show|content|course|"
    "recipe|business|listing|post|news|app|podcast|episode)"
)
_MAKER = "(artist|album|variant)"
_THING = f"({_GOODS}|{_MAKER})"
_CODE = f"(lineitem|{_THING})?(sku|asin|isbn(10|13)?|ean|upc|gtin|barcode)({_ID})?|stockcode"
_ORDER = "(order|invoice|transaction|basket|receipt|bill)"
_NAMED = f"(lineitem|{_THING})(name|title)"
_DESCRIBED = f"{_THING}?desc(ription)?"
_ACT = f"({_ORDER}|event|purchase|interaction|rating|review|unixreview|sale|click|view|visit)"
_PLAYS = "(plays|playcount|listens|listencount|scrobbles|streams)"

_USER = (
    f"{_PERSON}(id|uuid)|id{_PERSON}|uid",
    f"{_PERSON}{_ID}",
    f"{_PERSON}s?",
    f"{_VISITOR}{_ID}?",
    f"{_PERSON}?email(address)?",
    f"{_PERSON}name|login",
)
_ITEM = (f"{_GOODS}id|id{_GOODS}|iid", f"{_GOODS}{_ID}")
_CATEGORIES = (
    f"{_THING}?(categor(y|ies)|genres?)",
    f"({_THING}|main)?category(name|code)?",
    "class|producttype|department",
    "tags",
)

INTERACTIONS: Names = {
    "user": _USER,
    "item": (
        *_ITEM,
        _CODE,
        f"{_MAKER}{_ID}|parentasin",
        f"{_GOODS}s?",
        f"(lineitem|{_GOODS})(name|title)",
        f"{_MAKER}(name)?",
        f"title|{_THING}desc(ription)?",
    ),
    "session": (f"(user)?(session|visit){_ID}?", f"{_VISITOR}{_ID}?"),
    "order": (f"{_ORDER}id", f"{_ORDER}{_ID}?"),
    "rating": (
        f"({_THING}|user|star|review)?ratings?|stars|overall",
        "(review|user|my)?score|vote",
        "liked?|label|clicked",
    ),
    "quantity": (f"(lineitem|{_GOODS}|order)?(quantity|qty)(ordered|sold)?", "units(sold)?"),
    "count": (_PLAYS, "count|views|clicks|(view|click)count|frequency", "weight"),
    "event": (
        "event(type)?|(interaction|action|behaviou?r)type",
        "eventname|action|behaviou?r",
        "type",
    ),
    "time": (
        f"{_ACT}?(timestamp|datetime)(utc|ms)?|unix(review)?time|ts",
        f"{_ACT}date|(ordered|purchased|rated|viewed|watched|played|occurred)(at|on)",
        "date",
        f"{_ACT}time|created(at|on|date)?",
        "time",
    ),
    # A bare `name` beside a user is as likely to be the person's.
    "title": (f"(lineitem|{_GOODS})(name|title)", "title", _GOODS, f"{_MAKER}name", _DESCRIBED),
    "categories": _CATEGORIES[:3],
}

ITEMS: Names = {
    # Beside `sku`, nothing says whether `id` is the one that the interactions use.
    "id": (*_ITEM, f"id|{_CODE}|{_MAKER}{_ID}", "parentasin", _THING, f"{_NAMED}|title|name"),
    "title": ("title", f"{_GOODS}title", f"{_GOODS}name", "name", _NAMED, _THING, _DESCRIBED),
    "categories": _CATEGORIES,
    "available": (
        "(is)?available|availability",
        "(is)?instock|stockstatus",
        "(stock|inventory)(level|count|quantity|qty)?",
        "(is)?(active|enabled|published)",
    ),
    "unavailable": ("(is)?(unavailable|discontinued|outofstock|soldout|hidden)",),
}

REVIEWS: Names = {role: INTERACTIONS[role] for role in ("user", "item", "rating", "time")} | {
    "text": ("review(text|body|content)", "text|body|content", "reviews?|comments?|feedback")
}

USERS: Names = {"user": (*_USER, "id")}

# Names that are also words which a data row could hold.
_ORDINARY = re.compile(
    f"{_THING}s?|{_ORDER}|{_PLAYS}|liked?|vote|clicked|action|time|date|class|type"
)
_SOME_ID = re.compile(r"[^\W\d]+([_ -](id|ID)|[a-z](Id|ID))")
_ANY = re.compile(
    "|".join(name for names in (INTERACTIONS, ITEMS) for tiers in names.values() for name in tiers)
)


def plain(name: str) -> str:
    """`User-ID`, `userId` and RecBole's `user_id:token` are all `userid`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r":(token|float)(_seq)?$|(?<=.)\(.*\)$|[\W_]", "", name)


def name_score(cell: str) -> int:
    name = plain(cell)
    if not _ANY.fullmatch(name):
        return 2 if _SOME_ID.fullmatch(cell) else 0
    return 1 if _ORDINARY.fullmatch(name) and name != "item" else 2


def counts_plays(count_name: str, item_name: str) -> bool:
    return bool(
        re.fullmatch(_PLAYS, plain(count_name))
        or re.match("artist|track|song|album", plain(item_name))
    )


def is_flag(rating_name: str) -> bool:
    """Whether a column that is read like a rating is not something that a person rated."""
    return plain(rating_name) in ("label", "clicked")


def is_review_text(name: str) -> bool:
    return any(re.fullmatch(pattern, plain(name)) for pattern in REVIEWS["text"])
