"""Items as bags of categories and title words."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

_WORD = re.compile(r"[^\W\d_]{2,}(?:'[^\W\d_]+)?")
_TOKEN = re.compile(r"\w+")


def title_tokens(title: str | None) -> list[str]:
    """Words and numbers, as a model number or a year can be what two titles share."""
    return _TOKEN.findall((title or "").casefold())


def title_words(title: str | None) -> list[str]:
    return _WORD.findall((title or "").lower())


def term_matrix(bags: Sequence[Iterable[str]]) -> tuple[csr_array, list[str]]:
    """A binary (item, term) matrix, and its terms in the order of their first use."""
    terms: dict[str, int] = {}
    rows = [sorted({terms.setdefault(term, len(terms)) for term in bag}) for bag in bags]
    offsets = np.cumsum([0, *map(len, rows)])
    columns = np.array([column for row in rows for column in row], np.int64)
    ones = np.ones(len(columns), np.float32)
    return csr_array((ones, columns, offsets), shape=(len(rows), len(terms))), list(terms)
