"""Keeping each item's strongest neighbours, for the loops that build a sparse table row by row."""

import heapq

import numba
import numpy as np
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices

# The items are dealt into this many stripes, which the threads share.
STRIPES = 32


@numba.njit(cache=True)
def keep_largest(
    item: int, others: Indices, row: Floats, scale: Floats, chosen: Indices, values: Floats
) -> None:
    """Fill `chosen` with the others of largest `row * scale`, and `values` from `row`.

    Spare places get -1, the item itself is left out, and `row` is zeroed again.
    """
    nearest = [(np.float32(0), np.int32(-1))] * len(chosen)
    for other in others:
        closeness = row[other] * scale[other]
        if closeness > nearest[0][0] and other != item:
            heapq.heapreplace(nearest, (closeness, other))
    for place, (_, other) in enumerate(nearest):
        chosen[place], values[place] = other, row[other] * (other >= 0)
    for other in others:
        row[other] = 0


def table_of(chosen: Indices, values: Floats) -> csr_array:
    """The square table that has each item's `chosen` neighbours in its row."""
    kept = chosen >= 0
    offsets = np.append(0, kept.sum(axis=1).cumsum())
    return csr_array((values[kept], chosen[kept], offsets), shape=(len(chosen), len(chosen)))
