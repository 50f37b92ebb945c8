"""Each item's most alike items, by the cosine of TF-IDF vectors of titles and categories."""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices
from dualvae_training.dataset import ItemFacts
from dualvae_training.fitting.neighbours import STRIPES, keep_largest, table_of
from dualvae_training.words import term_matrix, title_tokens

Sparse = tuple[Indices, Indices, Floats]

NEIGHBOURS = 100
# A common word proposes only its most popular items. The best proposals are then scored in full.
POSTINGS, PROPOSALS = 1000, 300


def text_neighbours(facts: Sequence[ItemFacts], counts: Indices) -> csr_array:
    """(items, items). Of equally alike items, the more popular one is a little closer."""
    bags = [[*title_tokens(f.title), *(f"#{name}" for name in f.categories or ())] for f in facts]
    vectors = term_matrix(bags)[0]
    if not vectors.nnz:
        return csr_array((len(facts), len(facts)), dtype=np.float32)
    rarities = np.log((1 + len(facts)) / vectors.sum(axis=0))
    vectors.data *= rarities[vectors.indices]
    lengths = np.sqrt((vectors * vectors).sum(axis=1) + 1e-12)
    vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
    by_popularity = np.argsort(-counts, kind="stable")
    postings = vectors[by_popularity].T.tocsr()
    postings.indices = by_popularity[postings.indices]
    ties = (1 + 1e-3 * counts / max(counts.max(), 1)).astype(np.float32)
    return table_of(*_nearest(_parts(vectors), _parts(postings), ties))


def _parts(matrix: csr_array) -> Sparse:
    return matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data


@numba.njit(cache=True, parallel=True)
def _nearest(vectors: Sparse, postings: Sparse, ties: Floats) -> tuple[Indices, Floats]:
    item_count, term_count = len(ties), len(postings[0]) - 1
    chosen = np.full((item_count, NEIGHBOURS), -1, np.int32)
    cosines = np.zeros((item_count, NEIGHBOURS), np.float32)
    for stripe in numba.prange(STRIPES):
        row, touched = np.zeros(item_count, np.float32), np.empty(item_count + 1, np.int32)
        own = np.zeros(term_count, np.float32)
        for item in range(stripe, item_count, STRIPES):
            others = _propose(item, vectors, postings, ties, row, touched)
            _score(item, others, vectors, own, row)
            keep_largest(item, others, row, ties, chosen[item], cosines[item])
    return chosen, cosines


@numba.njit(cache=True)
def _propose(
    item: int, vectors: Sparse, postings: Sparse, ties: Floats, row: Floats, touched: Indices
) -> Indices:
    found = 0
    for entry in range(vectors[0][item], vectors[0][item + 1]):
        first, end = postings[0][vectors[1][entry]], postings[0][vectors[1][entry] + 1]
        for posting in range(first, min(end, first + POSTINGS)):
            other = postings[1][posting]
            touched[found] = other
            found += row[other] == 0
            row[other] += vectors[2][entry] * postings[2][posting]
    proposed = np.empty(PROPOSALS, np.int32)
    keep_largest(item, touched[:found], row, ties, proposed, np.empty(PROPOSALS, np.float32))
    return proposed[proposed >= 0]


@numba.njit(cache=True)
def _score(item: int, others: Indices, vectors: Sparse, own: Floats, row: Floats) -> None:
    """Write the item's exact cosines into `row`. `own` is scratch space, and stays zeroed."""
    offsets, terms, weights = vectors
    entries = slice(offsets[item], offsets[item + 1])
    own[terms[entries]] = weights[entries]
    for other in others:
        for entry in range(offsets[other], offsets[other + 1]):
            row[other] += own[terms[entry]] * weights[entry]
    own[terms[entries]] = 0
