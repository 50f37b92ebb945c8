"""Work on all histories a block at a time, which stays in the cache and can use every core."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")

_BLOCK_ROWS = 1 << 16


def in_blocks(work: Callable[[int, int], Result], offsets: NDArray[np.int64]) -> Iterator[Result]:
    """`work(first, end)` for consecutive runs of histories, in order. It should release the GIL."""
    starts = np.searchsorted(offsets[:-1], np.arange(0, offsets[-1], _BLOCK_ROWS))
    edges = np.unique([0, *starts, len(offsets) - 1]).tolist()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        yield from pool.map(work, edges[:-1], edges[1:])
