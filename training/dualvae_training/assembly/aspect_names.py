"""Names for aspects that a reader can check against the aspects' items."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

import numpy as np

from dualvae_model.arrays import Floats, best
from dualvae_model.explaining.sentences import is_code
from dualvae_training.dataset import ItemFacts
from dualvae_training.words import term_matrix, title_tokens, title_words

# A term must cover this share of an aspect's interactions, and so many times its share elsewhere:
TO_NAME = (0.5, 2.0)
TO_LIST = (0.25, 1.5)  # For `top_categories`.
MOST_TERMS = 5
LONGEST_LABEL = 40

_YEAR = re.compile(r"\(((?:18|19|20)\d)\d\)\s*$")
# Short words, small words and units.
_FILLERS = re.compile(
    "..|and|are|das|del|der|des|die|for|from|iii|les|los|not|the|und|with|your?|count|each|fluid|"
    "gal(lon)?|grams?|inch(es)?|lbs|lit(er|re)s?|ounces?|pack|pcs|pieces?|pkg|pounds?|qty|set|size"
)


def telling_terms(
    bags: Sequence[Iterable[str]], interactions: Floats, share: float, lift: float
) -> list[list[str]]:
    """For each aspect, the terms of its items that set it apart, the most telling first.

    `interactions` is (items, aspects), with each item's count under the aspect that leads it.
    """
    items_terms, terms = term_matrix(bags)
    totals, sizes = (items_terms.T @ interactions).T, interactions.sum(axis=0)[:, None]
    inside = totals / np.maximum(sizes, 1)
    outside = (totals.sum(axis=0) - totals) / np.maximum(sizes.sum() - sizes, 1)
    repeated = (items_terms.T @ np.sign(interactions)).T > 1
    telling = (inside - outside) * (repeated & (inside >= share) & (inside >= lift * outside))
    return [[terms[term] for term in best(row, MOST_TERMS) if row[term] > 0] for row in telling]


def aspect_names(
    facts: Sequence[ItemFacts],
    interactions: Floats,
    labels: Sequence[Sequence[str]],
    earlier: Sequence[str | None],
) -> list[str]:
    """No two have the same words. `labels` are those of each aspect's best-known items.

    An aspect keeps its `earlier` name for as long as that is true.
    """
    kinds = (_categories, _words, _decades)
    found = [telling_terms([kind(f) for f in facts], interactions, *TO_NAME) for kind in kinds]
    options = [
        list(_true_names((categories or words)[:3] + decades, known))
        for categories, words, decades, known in zip(*found, labels, strict=True)
    ]
    names = [name if name in own else None for name, own in zip(earlier, options, strict=True)]
    for number, own in enumerate(options):
        taken = [set(title_tokens(name)) for name in names if name]
        free = (name for name in own if set(title_tokens(name)) not in taken)
        names[number] = names[number] or next(free, None)
    return [name or f"Aspect {number}" for number, name in enumerate(names)]


def _true_names(terms: list[str], labels: Sequence[str]) -> Iterator[str]:
    """The best comes first."""
    labels = [_shortened(label) for label in labels]
    if terms:
        for count in (2, 3, 1):
            yield from map(", ".join, permutations(terms, count))
        yield from (f"{', '.join(terms[:2])}, like {label}" for label in labels)
    else:
        # Two parts of one series would say less than two items that differ.
        pairs = sorted(permutations(labels, 2), key=lambda pair: _alike(*pair))
        yield from (f"Like {first} and {second}" for first, second in pairs)
        yield from (f"Like {label}" for label in labels)


def _categories(facts: ItemFacts) -> list[str]:
    return [name for name in facts.categories or () if not is_code(name)]


def _words(facts: ItemFacts) -> list[str]:
    return [w.capitalize() for w in title_words(facts.title) if not _FILLERS.fullmatch(w)]


def _decades(facts: ItemFacts) -> list[str]:
    return [f"{decade}0s" for decade in _YEAR.findall(facts.title or "")]


def _alike(first: str, second: str) -> bool:
    return title_tokens(first)[:2] == title_tokens(second)[:2]


def _shortened(label: str) -> str:
    label = " ".join(label.split())
    if len(label) <= LONGEST_LABEL:
        return label
    head = label[:LONGEST_LABEL]
    return (head.rpartition(" ")[0] or head).rstrip(" ,:;-(") + "…"
