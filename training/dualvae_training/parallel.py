"""Scoring many histories at once. Half of that is Python, so it takes processes, not threads."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader

Result = TypeVar("Result")

ROWS_AT_ONCE = 200
WORTH_A_PROCESS = 1000


def for_rows(function: Callable[[int], Result], count: int) -> Iterator[Result]:
    """The results for rows 0 to `count`, in order. What `function` changes may be lost.

    Torch's loader forks workers that share our memory, and notices when either side dies.
    """
    workers = min(torch.get_num_threads(), count // WORTH_A_PROCESS)
    if workers < 2 or sys.platform != "linux":
        return map(function, range(count))
    rows: Any = range(count)
    loader = DataLoader(
        rows,
        ROWS_AT_ONCE,
        num_workers=workers,
        collate_fn=lambda part: list(map(function, part)),
        multiprocessing_context="fork",
        generator=torch.Generator(),
    )
    return (result for part in loader for result in part)
