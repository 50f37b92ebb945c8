"""Sparse item-to-item weights, after Steck, "Markov Random Fields for Collaborative Filtering".

Each item is regressed on its nearest neighbours alone, so the Gram matrix `G` is never held.
"""

import numba
import numpy as np
import torch
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices
from dualvae_training.fitting.neighbours import STRIPES, keep_largest

Sparse = tuple[Indices, Indices]

HISTORY_POWER = 0.25
RIDGE = 20.0
OWN_RIDGE = 1.0
BLOCK_BYTES, SOLVED_BYTES = 256 << 20, 8 << 20
LONGEST_HISTORY = 2000


def fit_links(user_items: csr_array, neighbours: int, device: torch.device) -> csr_array:
    """`B` as (source item, target item): what having the source adds to the target's score."""
    item_count = user_items.shape[1]
    if not neighbours:
        return csr_array((item_count, item_count), dtype=np.float32)
    user_items = _thinned(user_items)
    item_users = user_items.T.tocsr()
    weights = (np.maximum(np.diff(user_items.indptr), 1) ** -HISTORY_POWER).astype(np.float32)
    by_user = (user_items.indptr.astype(np.int32), user_items.indices.astype(np.int32))
    by_item = (item_users.indptr.astype(np.int32), item_users.indices.astype(np.int32))
    scale = (np.maximum(np.diff(item_users.indptr), 1) ** -0.5).astype(np.float32)
    chosen, values = _nearest(by_user, by_item, weights, scale, min(neighbours, item_count))
    count = chosen.shape[1]
    chunk = BLOCK_BYTES // (4 * count * count)
    for start in range(0, item_count, chunk):
        part = chosen[start : start + chunk]
        slots = np.flatnonzero(part >= 0)
        wanted = csr_array((slots, (part.ravel()[slots], slots)), shape=(item_count, part.size))
        wanted_by = (wanted.indptr.astype(np.int32), wanted.indices.astype(np.int32))
        blocks = _blocks(by_user, by_item, weights, part, wanted_by)
        _solve(blocks, values[start : start + chunk], device)
    targets, places = np.nonzero(chosen >= 0)
    entries = (chosen[targets, places], targets.astype(np.int32))
    return csr_array((values[targets, places], entries), shape=(item_count, item_count))


def _thinned(user_items: csr_array) -> csr_array:
    """A history costs the square of its length, so very long ones are sampled."""
    lengths = np.diff(user_items.indptr)
    chances = np.repeat(LONGEST_HISTORY / np.maximum(lengths, 1), lengths)
    thinned = user_items.copy()
    thinned.data = np.random.default_rng(0).random(len(chances)) < chances
    thinned.eliminate_zeros()
    return thinned


@numba.njit(cache=True)
def _gram_row(
    item: int, by_user: Sparse, by_item: Sparse, weights: Floats, row: Floats, touched: Indices
) -> int:
    """Add one row of `G` into the zeroed `row`. Returns how many columns it lists in `touched`."""
    count = 0
    for user in by_item[1][by_item[0][item] : by_item[0][item + 1]]:
        weight = weights[user]
        for other in by_user[1][by_user[0][user] : by_user[0][user + 1]]:
            column = np.uint32(other)
            touched[count] = other
            count += row[column] == 0
            row[column] += weight
    return count


@numba.njit(cache=True, parallel=True)
def _nearest(
    by_user: Sparse, by_item: Sparse, weights: Floats, scale: Floats, count: int
) -> tuple[Indices, Floats]:
    """Each item's neighbours, padded with -1, and its entries of `G` at them."""
    item_count = len(scale)
    chosen = np.full((item_count, count), -1, np.int32)
    values = np.zeros((item_count, count), np.float32)
    for stripe in numba.prange(STRIPES):
        row, touched = np.zeros(item_count, np.float32), np.empty(item_count + 1, np.int32)
        for item in range(stripe, item_count, STRIPES):
            others = touched[: _gram_row(item, by_user, by_item, weights, row, touched)]
            keep_largest(item, others, row, scale, chosen[item], values[item])
    return chosen, values


@numba.njit(cache=True, parallel=True)
def _blocks(
    by_user: Sparse, by_item: Sparse, weights: Floats, chosen: Indices, wanted_by: Sparse
) -> Floats:
    """The lower triangle of `G[S, S]` for each row `S` of `chosen`, from one pass over `G`."""
    item_count, count = len(by_item[0]) - 1, chosen.shape[1]
    blocks = np.zeros((len(chosen), count, count), np.float32)
    for stripe in numba.prange(STRIPES):
        row, touched = np.zeros(item_count + 1, np.float32), np.empty(item_count + 1, np.int32)
        for item in range(stripe, item_count, STRIPES):
            slots = wanted_by[1][wanted_by[0][item] : wanted_by[0][item + 1]]
            if len(slots):
                filled = _gram_row(item, by_user, by_item, weights, row, touched)
                for slot in slots:
                    target, place = slot // count, slot % count
                    for earlier in range(place + 1):
                        blocks[target, place, earlier] = row[chosen[target, earlier]]
                for column in touched[:filled]:
                    row[column] = 0
    return blocks


def _solve(blocks: Floats, values: Floats, device: torch.device) -> None:
    """Overwrite `values` with the ridge solutions."""
    together = max(SOLVED_BYTES // blocks[0].nbytes, 1)
    for grams, sides in zip(
        *(torch.from_numpy(x).split(together) for x in (blocks, values)), strict=True
    ):
        grams = grams.to(device)
        grams += grams.tril(-1).mT  # Only the lower triangle was filled.
        grams.diagonal(dim1=1, dim2=2).mul_(1 + OWN_RIDGE).add_(RIDGE)
        upper = torch.linalg.cholesky(grams.mT, upper=True)
        halfway = torch.linalg.solve_triangular(upper.mT, sides.to(device)[..., None], upper=False)
        sides.copy_(torch.linalg.solve_triangular(upper, halfway, upper=True)[..., 0])
