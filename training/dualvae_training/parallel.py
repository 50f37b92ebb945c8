"""Scoring many histories at once. Half of that is Python, so it takes processes, not threads."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

import torch

from dualvae_model.errors import UserError

Result = TypeVar("Result")

ROWS_AT_ONCE = 200
WORTH_A_PROCESS = 1000

_function: Callable[[int], Any]  # Set in each worker.


def for_rows(function: Callable[[int], Result], count: int) -> Iterator[Result]:
    """The results for rows 0 to `count`, in order. What `function` changes may be lost.

    The workers are forked, so they share our memory and never import the main module again.
    """
    workers = min(torch.get_num_threads(), count // WORTH_A_PROCESS)
    if workers < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(function, range(count))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (function,))
    try:
        yield from pool.map(_call, range(count), chunksize=ROWS_AT_ONCE)
    except BrokenProcessPool:
        raise UserError(
            "A worker process died, perhaps for lack of memory. OMP_NUM_THREADS=1 trains without "
            "workers. The current model is unchanged."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[int], Any]) -> None:
    global _function
    _function = function
    torch.set_num_threads(1)  # The parent's threads are not there after a fork.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker that outlived a killed trainer would keep the model directory locked."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(row: int) -> Any:
    return _function(row)
