"""The terms of DualVAE's objective (Guo et al., SDM 2024), as pure functions.

Latents are (aspects, rows, width), and aspect weights are (aspects, rows).
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize


def aspect_probabilities(latents: Tensor, prototypes: Tensor, temperature: float) -> Tensor:
    """ADD in the paper: a softmax over each aspect's cosine to its prototype."""
    cosines = (normalize(latents, dim=-1) * normalize(prototypes, dim=-1)[:, None]).sum(-1)
    return (cosines / temperature).softmax(0)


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
    anchors = normalize(latents, dim=-1) / temperature
    targets = normalize(neighbourhoods, dim=-1)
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
    """Keeps one (rows, columns) array an aspect, where autograd would make four."""

    @staticmethod
    def forward(context: Any, own: Tensor, other: Tensor, weights: Tensor, bounded: bool) -> Tensor:
        own, other, weights = (x.to(_product_type(own.device)) for x in (own, other, weights))
        products = (left @ right.T for left, right in zip(own, other, strict=True))
        rates = [product.sigmoid_() if bounded else product.exp_() for product in products]
        context.saved = (rates, other, weights, bounded)
        return torch.stack([r @ w for r, w in zip(rates, weights, strict=True)]).float()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        rates, other, weights, bounded = context.saved
        to_own, to_weights = [], []
        for aspect, rate in enumerate(rates):
            to_weights.append(gradient[aspect].to(rate.dtype) @ rate)
            slope = rate.addcmul_(rate, rate, value=-1) if bounded else rate
            to_own.append(slope @ (weights[aspect, :, None] * other[aspect]))
        own_gradient = torch.stack(to_own).float() * gradient[..., None]
        return own_gradient, None, torch.stack(to_weights).float(), None


def poisson_mass(own: Tensor, other: Tensor, weights: Tensor, *, bounded: bool) -> Tensor:
    """Per aspect and row, the sum over columns of `weights * link(own . other)`.

    The link is the sigmoid if `bounded`, else the exponential. `other` gets no gradient.
    """
    mass: Tensor = _Mass.apply(own, other, weights, bounded)  # type: ignore[no-untyped-call]
    return mass
