"""The terms of DualVAE's objective (Guo et al., SDM 2024), as pure functions.

Latents are (aspects, rows, width), and aspect weights are (aspects, rows).
"""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

TINY = 1e-9


class _Unit(torch.autograd.Function):
    """Autograd's own derivative takes three times as many passes over the vectors."""

    @staticmethod
    def forward(context: Any, vectors: Tensor) -> Tensor:
        scales = (torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).square() + TINY).rsqrt()
        units: Tensor = vectors * scales
        context.save_for_backward(units, scales)
        return units

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        units, scales = context.saved_tensors
        along = (gradient * units).sum(-1, keepdim=True)
        return torch.addcmul(gradient, units, along, value=-1).mul_(scales)


def unit(vectors: Tensor) -> Tensor:
    """Scaled to length 1. A zero vector stays zero."""
    units: Tensor = _Unit.apply(vectors)  # type: ignore[no-untyped-call]
    return units


def aspect_probabilities(directions: Tensor, prototypes: Tensor, temperature: float) -> Tensor:
    """ADD in the paper: a softmax over the cosine of each aspect's unit latent to its prototype."""
    return (directions @ unit(prototypes)[..., None] / temperature).squeeze(-1).softmax(0)


def gaussian_kl(means: Tensor, log_deviations: Tensor) -> Tensor:
    """KL divergence from a unit Gaussian, per aspect and row."""
    return 0.5 * (means.square() + (2 * log_deviations).exp() - 1 - 2 * log_deviations).sum(-1)


def neighbour_contrast(
    latents: Tensor,
    neighbourhoods: Tensor,
    temperature: float,
    *,
    other_rows: bool = True,
    other_aspects: bool = True,
) -> Tensor:
    """InfoNCE that ties each aspect's latent to its own neighbourhood (NRC), per aspect and row.

    The negatives are the batch's other rows and the row's other aspects.
    """
    anchors, targets = unit(latents), unit(neighbourhoods) / temperature
    positives = (anchors * targets).sum(-1)
    total = positives.exp()
    if other_rows:
        total = (anchors @ targets.mT).exp().sum(-1)
    if other_aspects:
        across = torch.einsum("ard,brd->abr", anchors, targets).exp().sum(1)
        total = total + across - positives.exp()
    return total.log() - positives


@cache
def _product_type(device: torch.device) -> torch.dtype:
    """bf16 where the hardware multiplies it natively. Elsewhere it is emulated, and slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(f) for f in ("amx_bf16", "avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


class _Mass(torch.autograd.Function):
    """Works in place on one (aspects, rows, columns) array, where autograd would make four."""

    @staticmethod
    def forward(context: Any, own: Tensor, other: Tensor, weights: Tensor, bounded: bool) -> Tensor:
        own, other, weights = (x.to(_product_type(own.device)) for x in (own, other, weights))
        # Powers of two are twice as fast.
        rates = (own @ other.mT).sigmoid_() if bounded else (own @ (other / math.log(2)).mT).exp2_()
        mass = (weights[:, None].contiguous() @ rates.mT).squeeze(1)
        slopes = rates.addcmul_(rates, rates, value=-1) if bounded else rates
        context.save_for_backward(slopes @ (weights[..., None] * other))
        return mass.float()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return context.saved_tensors[0] * gradient[..., None], None, None, None


def poisson_mass(own: Tensor, other: Tensor, weights: Tensor, *, bounded: bool) -> Tensor:
    """Per aspect and row, the sum over columns of `weights * link(own . other)`.

    The link is the sigmoid if `bounded`, else the exponential. Only `own` gets a gradient.
    """
    mass: Tensor = _Mass.apply(own, other, weights, bounded)  # type: ignore[no-untyped-call]
    return mass
