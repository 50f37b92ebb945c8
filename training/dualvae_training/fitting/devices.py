"""Where a fit runs."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from dualvae_model.errors import UserError

_COMPILER_CACHE = "TORCHINDUCTOR_CACHE_DIR"


def pick_device(name: str) -> torch.device:
    """Under `torchrun`, each process of a machine takes its own GPU."""
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("--device cuda needs a GPU and a CUDA build of torch; none was found.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if (index := int(os.environ.get("LOCAL_RANK", 0))) >= torch.cuda.device_count():
        raise UserError("There are more processes than GPUs. Lower torchrun's --nproc-per-node.")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@contextmanager
def fitting_on(name: str, note: Callable[[str], None] = lambda _: None) -> Iterator[torch.device]:
    """The device to fit on. Afterwards, torch's random state is as the program had it."""
    device = pick_device(name)
    uses_gpus = device.type == "cuda" or torch.cuda.is_initialized()
    gpus = range(torch.cuda.device_count() if uses_gpus else 0)
    with torch.random.fork_rng(gpus, device_type="cuda"), _no_compiler_cache():
        yield device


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
