"""Give aspects names, and numbers that outlast retraining."""

import re
import secrets
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices, Places, best
from dualvae_model.store.bundle import Aspect, Bundle
from dualvae_training.dataset import ItemFacts
from dualvae_training.words import term_matrix, title_words

TYPICAL_ITEMS = 8
# Two aspects are the same one if the items that they share make up this much of their mean size.
SAME_ASPECT = 0.5
FILLERS = re.compile(
    "an|and|are|at|by|das|de|del|der|des|die|du|el|en|et|for|from|ii|iii|in|is|it|la|le|les|los|"
    "my|no|not|of|on|or|the|to|und|with|you|your"
)


def previous_probabilities(previous: Bundle | None, item_ids: Sequence[str]) -> Floats | None:
    """The last model's (item, aspect) probabilities, with zeros for items it did not train on."""
    if previous is None:
        return None
    index = {item_id: row for row, item_id in enumerate(previous.items.ids)}
    rows = np.array([index.get(item_id, -1) for item_id in item_ids])
    known = (rows >= 0) & (previous.items.counts[rows] > 0)
    return previous.dualvae.item_probabilities[rows] * known[:, None] if known.any() else None


def align(probabilities: Floats, before: Floats | None, counts: Indices) -> tuple[Places, Places]:
    """The order in which to number the aspects, and the earlier aspect that each one continues.

    The second array is in the new order, with -1 for an aspect that has no forerunner.
    """
    count = probabilities.shape[1]
    order, forerunners = np.full(count, -1), np.full(count, -1)
    if before is not None:
        shared = np.zeros((count, before.shape[1]))
        weights = np.sqrt(counts) * before.any(axis=1)
        np.add.at(shared, (probabilities.argmax(axis=1), before.argmax(axis=1)), weights)
        overlap = 2 * shared / (shared.sum(axis=0) + shared.sum(axis=1)[:, None] + 1e-9)
        aspects, numbers = linear_sum_assignment(shared[:, :count], maximize=True)
        order[numbers] = aspects
        forerunners[numbers] = np.where(overlap[aspects, numbers] >= SAME_ASPECT, numbers, -1)
    by_size = np.argsort(-(counts @ probabilities), kind="stable")
    order[order < 0] = by_size[~np.isin(by_size, order)]
    return order, forerunners


def describe(
    probabilities: Floats,
    counts: Indices,
    item_ids: Sequence[str],
    facts: Sequence[ItemFacts],
    forerunners: Sequence[Aspect | None],
) -> list[Aspect]:
    """An aspect that continues an earlier one keeps its name while that name still fits."""
    tops = probabilities.argmax(axis=1)
    members = (tops[:, None] == np.arange(len(forerunners))) & (counts > 0)[:, None]
    weights = (members * np.sqrt(counts)[:, None]).astype(np.float32)
    categories = _telling_terms(*term_matrix([f.categories or () for f in facts]), weights, 0.1)
    bags = [
        [w.capitalize() for w in title_words(f.title) if not FILLERS.fullmatch(w)] for f in facts
    ]
    words = _telling_terms(*term_matrix(bags), weights, 0.05)
    typical, candidates = [], []
    for number in range(len(forerunners)):
        fit = weights[:, number] * probabilities[:, number] ** 2
        typical.append([int(item) for item in best(fit, TYPICAL_ITEMS) if fit[item] > 0])
        labels = [facts[item].title or f"item {item_ids[item]}" for item in typical[-1]]
        terms = categories[number] or words[number]
        plain = [", ".join(terms[:2]), ", ".join(terms[:3])] if terms else []
        like = [f"things like {label}" for label in labels[:1]]
        names = [*plain, *(f"{p} ({label})" for p in plain[:1] for label in labels[:1]), *like]
        candidates.append([*names, f"aspect {number}"])
    chosen = {
        number: before.name
        for number, before in enumerate(forerunners)
        if before and _fits(before.name, categories[number] or words[number], candidates[number])
    }
    for number, names in enumerate(candidates):
        if number not in chosen:
            taken = {frozenset(name.split(", ")) for name in chosen.values()}
            free = (name for name in names if frozenset(name.split(", ")) not in taken)
            chosen[number] = next(free, f"aspect {number}")
    return [
        Aspect(
            key=before.key if before else secrets.token_hex(8),
            name=chosen[number],
            size=int(members[:, number].sum()),
            typical_items=typical[number],
            top_categories=categories[number],
        )
        for number, before in enumerate(forerunners)
    ]


def _fits(name: str, terms: list[str], candidates: list[str]) -> bool:
    return name in candidates[:-1] or set(name.split(", ")) <= set(terms)


def _telling_terms(
    items_terms: csr_array, terms: list[str], weights: Floats, least_share: float
) -> list[list[str]]:
    """For each aspect, up to five terms that are common inside it and rarer outside."""
    totals = (items_terms.T @ weights).T
    sizes = weights.sum(axis=0)[:, None]
    inside = totals / np.maximum(sizes, 1e-9)
    overall = totals.sum(axis=0) / sizes.sum()
    repeated = (items_terms.T @ np.sign(weights)).T > 1
    telling = inside * np.log((inside + 1e-9) / (overall + 1e-9))
    telling *= repeated & (inside >= least_share) & (inside >= 1.2 * overall)
    return [
        [terms[term] for term in best(row, 5) if row[term] > 0.1 * row.max()] for row in telling
    ]
