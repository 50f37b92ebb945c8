"""Numbers, yes and no, and lists of categories, as people write them."""

import ast
import math
import re
import unicodedata
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.names import plain

MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "<na>", "(not set)"]
)

_YES = (
    "true t yes y on like liked up available instock active enabled published preorder backorder "
    "onbackorder publish visible catalog search ja wahr aktiv oui vrai actif si verdadero activo"
)
_NO = (
    "false f no n off dislike disliked down unavailable notavailable outofstock soldout "
    "discontinued inactive disabled hidden draft archived unpublished private deleted trash "
    "nein falsch inaktiv ausverkauft non faux inactif epuise falso inactivo agotado"
)
_TRUTH = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
# A number with an accountant's brackets or trailing minus, then a unit: "4 stars", "4/5".
_NUMBER = re.compile(
    r"(?P<before>[-+(]?)(?P<digits>[\d.,]+(e[-+]?\d+)?)(?P<after>[-)]?)([a-z]+|/\d+|outof\d+[a-z]*)?"
)
_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2]|[A-Za-z]{3,9})"
_DATE = re.compile(
    rf"((19|20)\d\d[-/.]{_MONTH}[-/.]{_DAY}|({_DAY}[-/. ]{_MONTH}|{_MONTH}[-/ ]{_DAY},?)[-/. ]"
    r"((19|20)\d\d|\d\d(?=.+:)|(?<=/)\d\d))(,?[ T]\d\d?:.*)?"
)
# Seconds since 1995, or thousandths, millionths or billionths of one since 2001; up to 2036.
_UNIX_TIME = re.compile(r"([89]\d{8}|(1\d|20)\d{8}(\d{3}){0,3})(\.\d+)?")
GROUPED_DIGITS = re.compile(r"\d{1,3}([,.\s]\d{3}){2,}")  # As a spreadsheet may show Unix time.
_UNDONE = re.compile(
    r"(order|wc|payment)?(refunded|returned|cancell?ed|void(ed)?|failed|declined|chargeback|"
    r"reversed|storniert|erstattet|retourniert|(annul|rembours|retourn)ee?|"
    r"(cancelad|reembolsad|anulad|devuelt)[oa])"
)
_DONE = re.compile(
    r"(order|wc|payment)?(paid|complete|completed|closed|pending.*|processing|onhold|authorized|"
    r"partial.*|(un)?fulfilled|shipped|delivered|invoiced|approved|confirmed|succe(ss|eded)|"
    r"bezahlt|abgeschlossen|versendet|(pay|livr|expedi|termin)ee?|"
    r"(pagad|completad|enviad|entregad)[oa])"
)


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def is_unix_time(cell: str) -> bool:
    return bool(
        _UNIX_TIME.fullmatch(re.sub(r"\D", "", cell) if GROUPED_DIGITS.fullmatch(cell) else cell)
    )


def is_undone(status: str) -> bool:
    """Whether an order with this status was refunded or never went through."""
    return bool(_UNDONE.fullmatch(plain(status)))


def is_status(cell: str) -> bool:
    return is_undone(cell) or bool(_DONE.fullmatch(plain(cell)))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def number(cell: str, thousands: str = "") -> float:
    """NaN unless the cell is a finite number, a yes (1) or a no (0)."""
    text = re.sub(r"[\s']", "", unicodedata.normalize("NFKC", cell)).lower().replace("\u2212", "-")
    if not (match := _NUMBER.fullmatch(text)):
        return _TRUTH.get(plain(cell), math.nan)
    digits = match["digits"].replace(thousands, "")
    if "." in digits and "," in digits:
        digits = digits.replace(min(".,", key=digits.rindex), "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        return math.nan
    negative = match["before"] in ("-", "(") or match["after"] == "-"
    return (-value if negative else value) if value < 1e15 else math.nan


def numbers(column: Column, *, grouped: bool = False) -> tuple[NDArray[np.float32], Mask]:
    """Each row's number or NaN, and the rows that hold something else than a number.

    With `grouped`, 1,234 and 1.234 are thousands where the rest of the column bears that out.
    """
    mark = _thousands_mark(column.values[1:]) if grouped else ""
    return (
        column.map(lambda cell: number(cell, mark), np.float32),
        column.where(lambda cell: not is_missing(cell) and math.isnan(number(cell, mark))),
    )


def _thousands_mark(cells: list[str]) -> str:
    for mark in ",.":
        marked = [cell for cell in cells if mark in cell]
        grouping = re.compile(rf"\D?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\D.*)?")
        if 0 < len(marked) < len(cells) and all(map(grouping.fullmatch, marked)):
            return mark
    return ""


def title(cell: str) -> str:
    """On one line, and without the padding of fixed-width exports."""
    return re.sub(r"\s*[\t\n]\s*", " ", cell.strip("\0 "))


def categories(column: Column, header: str) -> list[tuple[str, ...] | None]:
    """The categories in each of the column's distinct values."""
    if header.endswith(":token_seq"):
        separator = r"[\s|]"
    elif any("|" in cell for cell in column.values):
        separator = r"\|"
    else:
        # Under a singular name, "Food, Drink & Tobacco" is one category.
        separator = "[;,>]" if re.search("(ies|res|tags)$", plain(header)) else "[;>]"

    def split(cell: str) -> tuple[str, ...] | None:
        listed = _literal_list(cell)
        parts = re.split(separator, cell) if listed is None else _leaves(listed)
        return tuple(dict.fromkeys(filter(None, (title(part) for part in parts)))) or None

    return [None if is_missing(cell) else split(cell) for cell in column.values]


def _literal_list(cell: str) -> list[object] | None:
    """The list in a JSON or Python literal, which is how pandas writes one to CSV."""
    try:
        value = ast.literal_eval(cell) if cell.startswith("[") else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return list(cell.strip("[]").replace('"', "").split(","))
    return value if isinstance(value, list) else None


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for element in value:
            yield from _leaves(element)
    elif isinstance(value, dict):
        yield from _leaves(value.get("name"))
    elif value is not None:
        yield str(value)
