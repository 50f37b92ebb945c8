"""The names that people give their columns, in English, German, French and Spanish."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

# For each role, patterns for a column's `plain` name, from the most certain to the least.
Names = Mapping[str, tuple[str, ...]]


def _of(part: str, whole: str) -> str:
    """Matches `order_date`, `Bestelldatum`, `date de commande` and `fecha del pedido`."""
    return f"{whole}s?{part}|{part}(de|du|del|dela|d)?{whole}"


# `n` is for `N° client`. It does not make `shown` the number of a show.
_ID = (
    "(id|idx|no|nr|(?<!show)n|num|number|code|key|ref|uuid|nummer|numero|codigo|reference|"
    "identifiant)"
)
_PERSON = (
    "(user|customer|cust|client|household|reviewer|member|account|buyer|shopper|subscriber|"
    "listener|viewer|reader|player|student|person|profile|kunden?|kd|(be)?nutzer|kae?ufer|"
    "utilisateur|acheteur|cliente|usuario|comprador)"
)
_GOODS = (
    "(item|product|prod|article|movie|film|book|track|song|video|game|anime|show|content|course|"
    "recipe|business|listing|post|news|app|podcast|episode|artikel|produkt|produit|producto|"
    "articulo|pelicula)"
)
_MAKER = "(artist|album|variant)"
_THING = f"({_GOODS}|{_MAKER})"
_CODE = (
    f"(lineitem|{_THING})?(sku|asin|isbn(10|13)?|ean(13)?|upc|gtin|barcode|ugs)({_ID})?|"
    "stockcode|artnr"
)
_ORDER = (
    "(order|invoice|transaction|basket|receipt|bill|bestell(ung)?|auftrag|rechnung|beleg|commande|"
    "facture|pedido|factura|orden)"
)
_NAME = "(name|title|bezeichnung|titel|nom|titre|libelle|designation|nombre|titulo)"
_TITLE = "title|titel|titre|titulo"
_DESCRIBED = f"{_THING}?(desc(ription|ripcion)?|beschreibung)|bezeichnung|libelle|designation"
_ACT = (
    f"({_ORDER}|event|purchase|interaction|rating|review|unixreview|sale|click|view|visit|kauf|"
    "achat|vente|compra|venta)"
)
_DATE = "(date|datum|fecha)"
_PLAYS = "(plays|playcount|listens|listencount|scrobbles|streams)"
_QUANTITY = "(quantity|qty|menge|anzahl|stue?ck(zahl)?|quantite|qte|cantidad|unidades)"

VISITOR = f"(visitor|anonymous|userpseudo){_ID}?"
PERSON_NAME = f"{_of(_NAME, _PERSON)}|login"
ITEM_NAME = _of(_NAME, f"(lineitem|{_GOODS})")
# These are an order's number only where the values bear that out.
ANY_NUMBER = (
    f"name|{_ID}|(increment|entity|document|ticket|sale|checkout|cart|{_ORDER}){_ID}|ordername"
)

_USER = (
    f"{_of('(id|uuid)', _PERSON)}|uid",
    _of(f"(unique|external|global|user)?{_ID}", _PERSON),
    f"{_PERSON}s?",
    f"{VISITOR}|distinctid",
    f"({_PERSON}|billing|contact|adresse)?(e?mail(add?ress?e?)?|courriel|correo(electronico)?)",
    PERSON_NAME,
)
_ITEM = (f"{_of('id', _GOODS)}|[ai]id", _of(_ID, _GOODS))
_CATEGORIES = (
    f"{_THING}?(categor(y|ies|ie|ias?)|kategorien?|genres?|generos?)",
    f"({_THING}|main)?category(name|code)?1?",
    "class|product(type)(name)?|department|warengruppe|famille|familia",
    "productgroup(name)?|departmentname",
    "tags",
    "type",
)

INTERACTIONS: Names = {
    "user": _USER,
    "item": (
        *_ITEM,
        _CODE,
        f"{_MAKER}{_ID}|parentasin|referenc(e|ia)",
        f"{_GOODS}s?",
        ITEM_NAME,
        f"{_MAKER}(name)?",
        f"{_TITLE}|{_THING}desc(ription)?|bezeichnung|libelle|designation",
    ),
    "session": (f"(user)?(session|visit|sitzungs?|sesion){_ID}?", VISITOR),
    "order": (_of("id", _ORDER), f"{_of(_ID, _ORDER)}|{_ORDER}", ".+order(id|no|number)"),
    "rating": (
        f"({_THING}|user|star|review)?ratings?|stars|overall|bewertung|sterne|valoracion|"
        "puntuacion|calificacion",
        "(review|user|my)?score|vote",
        "liked?|label|clicked|note",
    ),
    "quantity": (
        f"(lineitem|{_GOODS}|{_ORDER})?{_QUANTITY}(ordered|sold|purchased)?",
        "units(sold)?",
    ),
    "count": (_PLAYS, "count|views|clicks|(view|click)count|frequency", "weight"),
    "event": (
        "event(type)?|(interaction|action|behaviou?r)type",
        "eventname|action|behaviou?r",
        "feedbacktype",
    ),
    "status": ("(is)?(returned|refunded|cancell?ed)(at|on)?",),
    "time": (
        f"{_ACT}?(timestamp|datetime)(utc|ms)?|unix(review)?time|ts|zeitstempel|horodatage",
        f"{_of(_DATE, _ACT)}|(ordered|purchased|rated|viewed|watched|played|occurred)(at|on)",
        _DATE,
        f"{_ACT}time|created(at|on|date)?",
        "time",
    ),
    # A bare `name` beside a user is as likely to be the person's.
    "title": (ITEM_NAME, _TITLE, _GOODS, f"{_MAKER}name", _DESCRIBED),
    "categories": _CATEGORIES[:3],
}

_STOCK = f"({_THING})?(stock|inventory)(level|count|{_QUANTITY})?|qty|(lager)?bestand|existencias"
ITEMS: Names = {
    # Beside `sku`, only the interactions can tell whether `id` is the one that they use.
    "id": (
        *_ITEM,
        f"id|{_CODE}|{_MAKER}{_ID}",
        "parentasin|reference|referencia",
        _THING,
        f"{ITEM_NAME}|{_MAKER}{_NAME}|{_NAME}",
    ),
    "title": (_TITLE, f"{_GOODS}title", ITEM_NAME, _NAME, f"{_MAKER}{_NAME}", _THING, _DESCRIBED),
    "categories": _CATEGORIES,
    "available": (
        "(is)?available|availability|verfue?gbar|lieferbar|disponible",
        "(is)?instock|stockstatus|auflager|enstock",
        _STOCK,
        "(is|product)?(active|enabled|published|online|visible)|aktiv|actif|activo|publi(e|cado)",
        "(product)?status|visibility.*",
    ),
    "unavailable": ("(is)?(unavailable|discontinued|outofstock|soldout|hidden|deleted|archived)",),
    "parent": (f"parent({_ID}|{_CODE})?", f"handle|{_GOODS}group{_ID}|{_GOODS}id"),
    "language": ("lang(uage)?(code|id)?|locale|store(view)?(code|id)|sprache|langue|idioma",),
}

REVIEWS: Names = {role: INTERACTIONS[role] for role in ("user", "item", "rating", "time")} | {
    "text": ("review(text|body|content)", "text|body|content", "reviews?|comments?|feedback")
}

USERS: Names = {"user": (*_USER, "id")}

# Names that are also words which a data row could hold.
_ORDINARY = re.compile(
    f"{_THING}s?|{_ORDER}|{_PLAYS}|liked?|vote|clicked|action|time|date|class|type|note|handle|"
    "parent|status|returned|refunded|cancell?ed|deleted|archived|online|visible"
)
_SOME_ID = re.compile(r"[^\W\d]+([_ -](id|ID)|[a-z](Id|ID))")
_ANY = re.compile(
    "|".join(name for names in (INTERACTIONS, ITEMS) for tiers in names.values() for name in tiers)
)


@lru_cache(1 << 14)
def plain(name: str) -> str:
    """`User-ID`, `userId` and RecBole's `user_id:token` are all `userid`. Accents go too."""
    name = unicodedata.normalize("NFKD", name).casefold()
    return re.sub(r":(token|float)(_seq)?$|(?<=.)\(.*\)$|[\W_]", "", name)


def is_named(name: str, pattern: str) -> bool:
    return rank(name, [pattern]) is not None


def rank(name: str, tiers: Sequence[str]) -> float | None:
    """The first tier that the name matches, or half a tier more if only its last parts do."""
    parts = name.split(".")
    for tier, pattern in enumerate(tiers):
        for tail in (parts, parts[-2:], parts[-1:]):
            if re.fullmatch(pattern, plain(".".join(tail))):
                return tier + 0.5 * (tail != parts)
    return None


def name_score(cell: str) -> int:
    name = plain(cell)
    if not _ANY.fullmatch(name):
        return 2 if _SOME_ID.fullmatch(cell) else 0
    return 1 if _ORDINARY.fullmatch(name) and name != "item" else 2


def names_an_id(name: str) -> bool:
    ids = [*(INTERACTIONS[role] for role in ("user", "item", "session", "order")), ITEMS["id"]]
    known = any(rank(name, tiers) is not None for tiers in ids)
    return known or bool(re.search("(id|no|nr|number|code|phone|zip)$", plain(name)))


def counts_plays(count_name: str, item_name: str) -> bool:
    return is_named(count_name, _PLAYS) or is_named(item_name, "(artist|track|song|album).*")
