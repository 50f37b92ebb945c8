"""Describe the aspects, and give them numbers that outlast retraining."""

import secrets
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from dualvae_model.arrays import Floats, Indices, Places, best
from dualvae_model.store.bundle import Aspect, Bundle
from dualvae_training.assembly.aspect_names import TO_LIST, aspect_names, telling_terms
from dualvae_training.dataset import ItemFacts

TYPICAL_ITEMS = 8
# Two aspects are the same one if the items that they share make up this much of their mean size.
SAME_ASPECT = 0.5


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
    """Each aspect's key, name, best-known items and categories."""
    tops = probabilities.argmax(axis=1)
    members = (tops[:, None] == np.arange(len(forerunners))) & (counts > 0)[:, None]
    interactions = (members * counts[:, None]).astype(np.float32)
    typical = [
        [int(item) for item in best(fit, TYPICAL_ITEMS) if fit[item] > 0]
        for fit in (interactions * probabilities**2).T
    ]
    labels = [[facts[i].title or f"item {item_ids[i]}" for i in items] for items in typical]
    earlier = [before.name if before else None for before in forerunners]
    names = aspect_names(facts, interactions, labels, earlier)
    categories = telling_terms([f.categories or () for f in facts], interactions, *TO_LIST)
    return [
        Aspect(
            key=before.key if before else secrets.token_hex(8),
            name=names[number],
            size=int(members[:, number].sum()),
            typical_items=typical[number],
            top_categories=categories[number],
        )
        for number, before in enumerate(forerunners)
    ]
