"""Where a fit runs, and on how many threads."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from dualvae_model.errors import UserError

_COMPILER_CACHE = "TORCHINDUCTOR_CACHE_DIR"


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


def pick_device(name: str, note: Callable[[str], None] = lambda _: None) -> torch.device:
    """The device that `auto`, `cpu` or `cuda` stands for. `note` is told which, in a sentence."""
    gpu, problem = (None, "") if name == "cpu" else _working_gpu()
    if gpu:
        note(f"Training on GPU {gpu.index}, {torch.cuda.get_device_name(gpu)}.")
        return gpu
    if name == "cuda":
        problem = problem or "None was found, or this is a CPU build of torch."
        raise UserError(f"--device cuda needs a GPU that torch can use. {problem}")
    note(f"Training on the CPU. {problem}".strip())
    return torch.device("cpu")


@contextmanager
def fitting_on(name: str, note: Callable[[str], None] = lambda _: None) -> Iterator[torch.device]:
    """The device to fit on. Afterwards, the random state and the threads are as they were."""
    device = pick_device(name, note)
    uses_gpus = device.type == "cuda" or torch.cuda.is_initialized()
    gpus = range(torch.cuda.device_count() if uses_gpus else 0)
    with torch.random.fork_rng(gpus, device_type="cuda"), _torchs_threads(), _no_compiler_cache():
        yield device


def _working_gpu() -> tuple[torch.device | None, str]:
    """A GPU that has just run a kernel. Failing that, why one that is there can't be used."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        if not torch.cuda.is_available():
            # Torch only warns of a driver that is too old.
            return None, _gpu_advice(caught[0].message) if caught else ""
        # Under `torchrun`, each process of a machine takes its own GPU.
        rank = os.environ.get("LOCAL_RANK")
        if rank and int(rank) >= torch.cuda.device_count():
            raise UserError("There are more processes than GPUs. Lower --nproc-per-node.")
        try:
            if rank:
                torch.cuda.set_device(int(rank))
            square = torch.ones(2, 2, device="cuda")
            (square @ square).sum().item()
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            return None, _gpu_advice(error)
    return square.device, ""


def _gpu_advice(problem: object) -> str:
    reason = str(problem).strip().partition("\n")[0].rstrip(".")
    return (
        f"The GPU can't be used: {reason}. An older card or driver needs another build of torch; "
        "see docs/install.md."
    )


@contextmanager
def _torchs_threads() -> Iterator[None]:
    """Holds numba to torch's number of threads, which follows OMP_NUM_THREADS.

    The two share OpenMP, so numba's start also sets torch to its own default of every core.
    """
    threads, numba_threads = torch.get_num_threads(), numba.get_num_threads()
    numba.set_num_threads(min(threads, numba_threads))
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        numba.set_num_threads(numba_threads)


@contextmanager
def _no_compiler_cache() -> Iterator[None]:
    """Torch's optimisers import its compiler, which would make itself a folder in TMPDIR."""
    was_set = _COMPILER_CACHE in os.environ
    os.environ.setdefault(_COMPILER_CACHE, tempfile.gettempdir())
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_COMPILER_CACHE, None)


@contextmanager
def memory_advice(smaller: str) -> Iterator[None]:
    """`smaller` is a setting that needs less memory."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        if not (on_gpu or isinstance(error, MemoryError) or "allocate memory" in str(error)):
            raise
        raise UserError(
            f"The {'GPU' if on_gpu else 'machine'} ran out of memory. Try --set {smaller}, "
            + ("or --device cpu." if on_gpu else "or fewer rows.")
            + " The current model is unchanged."
        ) from None
