"""Where a fit runs."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dualvae_model.errors import UserError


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


def keep_freed_memory() -> None:
    """glibc hands each step's arrays back to the kernel, which then has to clear them again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
