"""Where the default model starts: spectral vectors, and their clusters as the prototypes."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, one_hot

POWER_ITERATIONS = 4
RESTARTS = 8
CLUSTER_ROUNDS = 20
CLUSTER_SAMPLE = 10_000


def spectral_vectors(user_items: csr_array, width: int) -> tuple[Tensor, Tensor]:
    """Unit-length user and item vectors from a randomised SVD of the degree-normalised matrix."""
    user_scale = np.maximum(user_items.sum(axis=1), 1) ** -0.5
    item_scale = np.maximum(user_items.sum(axis=0), 1) ** -0.5
    matrix = (user_items * user_scale[:, None] * item_scale).tocsr().astype(np.float32)
    basis = torch.randn(matrix.shape[1], min(width + 16, *matrix.shape))
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(
            torch.from_numpy(matrix.T @ (matrix @ basis.contiguous().numpy()))
        ).Q
    left, values, right = torch.linalg.svd(
        torch.from_numpy(matrix @ basis.contiguous().numpy()), full_matrices=False
    )

    def unit(vectors: Tensor) -> Tensor:
        # LAPACK's results are in column order, in which every look-up of a row is slow.
        leading = (vectors * values)[:, :width].contiguous()
        return torch.nn.functional.pad(normalize(leading, dim=1), (0, width - leading.shape[1]))

    return unit(left), unit(basis @ right.T)


def cluster_centres(vectors: Tensor, weights: Tensor, count: int) -> Tensor:
    """The best of several runs of spherical k-means, on points drawn in proportion to `weights`."""
    points = vectors[torch.multinomial(weights, CLUSTER_SAMPLE, replacement=True)]

    def run() -> Tensor:
        centres = points[torch.randint(len(points), (count,))]
        for _ in range(CLUSTER_ROUNDS):
            members = one_hot((centres @ points.T).max(0).indices, count).float()
            centres = normalize(members.T @ points + centres, dim=1)
        return centres

    runs = [run() for _ in range(RESTARTS)]
    return max(runs, key=lambda centres: float((points @ centres.T).amax(1).sum()))


def continued_centres(vectors: Tensor, weights: Tensor, earlier: Tensor) -> Tensor:
    """The centres of an earlier model's aspects, given as (item, aspect) probabilities."""
    members = earlier * (earlier == earlier.amax(1, keepdim=True))
    return normalize((members.T * weights) @ vectors + 1e-6 * torch.randn_like(vectors[:1]), dim=1)
