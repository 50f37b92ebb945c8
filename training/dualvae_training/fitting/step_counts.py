"""Count how often each item follows each other one in the histories."""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices, Places
from dualvae_model.events.history import owners_of
from dualvae_model.events.sequence import Sequences
from dualvae_training.fitting.neighbours import STRIPES, keep_largest, table_of

# A step of `k` occasions counts `k ** -STEP_DECAY`, for occasions that start within `REACH` rows.
STEP_DECAY, REACH = 0.8, 20
KEPT = 200


def count_steps(
    sequences: Sequences, source_rows: Places, item_count: int, direction: int
) -> csr_array:
    """The largest counts as (source item, target item). A `direction` of -1 looks backwards.

    Only the `source_rows` start a step, so that no history counts twice for one source.
    """
    rows = source_rows[sequences.items[source_rows].argsort(kind="stable")]
    starts = np.searchsorted(sequences.items[rows], np.arange(item_count + 1))
    columns = (sequences.items, sequences.occasions, owners_of(sequences.offsets))
    return table_of(*_count(*columns, rows, starts, direction))


@numba.njit(cache=True, parallel=True)
def _count(
    items: Indices,
    occasions: Indices,
    owners: Indices,
    rows: Places,
    starts: NDArray[np.intp],
    direction: int,
) -> tuple[Indices, Floats]:
    item_count = len(starts) - 1
    targets = np.full((item_count, KEPT), -1, np.int32)
    counts = np.zeros((item_count, KEPT), np.float32)
    even = np.ones(item_count, np.float32)
    for stripe in numba.prange(STRIPES):
        totals, touched = np.zeros(item_count, np.float32), np.empty(item_count + 1, np.int32)
        for item in range(stripe, item_count, STRIPES):
            found = 0
            for row in rows[starts[item] : starts[item + 1]]:
                found = _add_steps(items, occasions, owners, row, direction, totals, touched, found)
            keep_largest(item, touched[:found], totals, even, targets[item], counts[item])
    return targets, counts


@numba.njit(cache=True)
def _add_steps(
    items: Indices,
    occasions: Indices,
    owners: Indices,
    row: int,
    direction: int,
    totals: Floats,
    touched: Indices,
    found: int,
) -> int:
    """Add the steps from one row to `totals`. Returns how many items `touched` now lists."""
    first, passed, distance = row, 0, 0
    while 0 <= first < len(items) and owners[first] == owners[row] and passed < REACH:
        end, size = first, 0
        while 0 <= end < len(items) and owners[end] == owners[row]:
            if occasions[end] != occasions[first]:
                break
            end, size = end + direction, size + 1
        if distance:  # The rows of the row's own occasion have no order among themselves.
            for other in range(first, end, direction):
                touched[found] = items[other]
                found += totals[items[other]] == 0
                totals[items[other]] += distance**-STEP_DECAY / size**0.5
            passed += size
        first, distance = end, distance + 1
    return found
