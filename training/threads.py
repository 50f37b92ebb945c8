"""Scoring many histories at once. The scoring loops release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Task = TypeVar("Task")
Result = TypeVar("Result")

TASKS_AT_ONCE = 100
# The Python between the loops holds the GIL, so more threads than this only wait for it.
MOST_THREADS = 4


def in_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    def run(start: int) -> list[Result]:
        return [function(task) for task in tasks[start : start + TASKS_AT_ONCE]]

    with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_THREADS)) as pool:
        parts = pool.map(run, range(0, len(tasks), TASKS_AT_ONCE))
        return [result for part in parts for result in part]
