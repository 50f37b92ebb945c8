"""Several processes on one fit, under `torchrun`. In a single process none of this does anything.

Rank 0 alone reads, validates and exports. It sends the others what they need to take part.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

# The others wait for this long while rank 0 reads or validates.
PATIENCE = timedelta(hours=6)


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=PATIENCE)
    try:
        yield
        tell(None)
    finally:
        with suppress(RuntimeError):
            distributed.destroy_process_group()


def tell(order: Any) -> None:
    """From rank 0. None ends the others' `orders`."""
    if size() > 1 and rank() == 0:
        distributed.broadcast_object_list([order])


def orders() -> Iterator[Any]:
    while True:
        received = [None]
        distributed.broadcast_object_list(received)
        if received[0] is None:
            return
        yield received[0]


def shared(tensor: Tensor, source: int = 0) -> Tensor:
    """Overwrite the tensor with that of one rank."""
    if size() > 1:
        whole = tensor.detach().contiguous()
        distributed.broadcast(whole, source)
        tensor.detach().copy_(whole)
    return tensor


def own_part(batch: Tensor) -> Tensor:
    return batch[rank() :: size()] if len(batch) >= size() else batch


def average_gradients(parameters: Iterable[Tensor]) -> None:
    if size() > 1:
        gradients = [p.grad for p in parameters if p.grad is not None]
        for pending in [distributed.all_reduce(g.div_(size()), async_op=True) for g in gradients]:
            pending.wait()
