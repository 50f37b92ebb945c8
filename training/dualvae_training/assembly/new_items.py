"""Items with a title or categories and no interactions borrow from the items most like them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, vstack

from dualvae_model.arrays import Floats, Indices, best
from dualvae_model.store.bundle import Weights
from dualvae_training.dataset import ItemFacts
from dualvae_training.words import term_matrix, title_words

LENDERS = 8
LIKENESS_POWER = 4
POSTINGS = 1000
# Borrowed evidence is less sure than an item's own, so a new item ranks below its lenders.
DISCOUNT = 0.5


def find_lenders(
    trained: Sequence[ItemFacts], new: Sequence[ItemFacts], counts: Indices
) -> csr_array:
    """A (new, trained) matrix whose rows add up to 1, by the cosine of TF-IDF vectors.

    An item that shares no term with any trained one has an empty row.
    """
    terms, _ = term_matrix(
        [
            [*title_words(facts.title), *(f"#{name}" for name in facts.categories or ())]
            for facts in (*trained, *new)
        ]
    )
    terms = (terms * np.log1p(terms.shape[0] / terms.sum(axis=0))).tocsr()
    terms = (terms / np.sqrt((terms * terms).sum(axis=1) + 1e-12)[:, None]).tocsr()
    # Popular items come first: they win ties, and a very common term keeps only them.
    by_popularity = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    postings = terms[by_popularity].T.tocsr()
    ranks = np.arange(postings.nnz) - np.repeat(postings.indptr[:-1], np.diff(postings.indptr))
    postings.data[ranks >= POSTINGS] = 0
    postings.eliminate_zeros()
    offsets, lenders, shares = [0], [by_popularity[:0]], [np.empty(0, np.float32)]
    for start in range(len(trained), terms.shape[0], 1000):
        likeness = (terms[start : start + 1000] @ postings).tocsr().sorted_indices()
        for first, last in zip(likeness.indptr, likeness.indptr[1:], strict=False):
            places = first + best(likeness.data[first:last], LENDERS)
            weights = likeness.data[places] ** LIKENESS_POWER
            lenders.append(by_popularity[likeness.indices[places]])
            shares.append(weights / weights.sum())
            offsets.append(offsets[-1] + len(places))
    parts = (np.concatenate(shares).astype(np.float32), np.concatenate(lenders), offsets)
    return csr_array(parts, shape=(len(new), len(trained)))


def with_new_items(weights: Weights, lenders: csr_array) -> Weights:
    """Append the new items, each the mean of its lenders. One without lenders scores nothing."""
    if not lenders.shape[0]:
        return weights
    trained, aspects = weights.item_probabilities.shape
    mixing = vstack([eye_array(trained, dtype=np.float32), lenders], format="csr")
    discounts = np.r_[np.ones(trained), DISCOUNT * lenders.sum(axis=1)].astype(np.float32)

    def mixed(array: NDArray[Any]) -> Floats:
        rows: Floats = (mixing @ array.reshape(trained, -1)).reshape(-1, *array.shape[1:])
        return rows

    probabilities = mixed(weights.item_probabilities)
    probabilities[discounts == 0] = 1 / aspects
    links = csr_array(
        (weights.link_weights, weights.link_targets, weights.link_offsets), shape=(trained, trained)
    )
    links = _strongest(mixing @ _strongest(mixing @ links.T, trained).T, trained)
    return replace(
        weights,
        item_latents=mixed(weights.item_latents).round().astype(np.int16),
        item_probabilities=probabilities,
        item_scales=mixed(weights.item_scales) * discounts,
        popularity=np.pad(weights.popularity, (0, lenders.shape[0])),
        encoder_table=mixed(weights.encoder_table),
        link_offsets=links.indptr.astype(np.int64),
        link_targets=links.indices.astype(np.int32),
        link_weights=links.data * discounts[links.indices],
    )


def _strongest(links: csr_array, first_new: int, count: int = 100) -> csr_array:
    """Keep a new item's largest links only, so that it costs no more than a trained one."""
    links = links.tocsr()
    for first, last in zip(links.indptr[first_new:], links.indptr[first_new + 1 :], strict=False):
        row = links.data[first:last]
        row[np.argsort(-np.abs(row))[count:]] = 0
    links.eliminate_zeros()
    return links.sorted_indices()
