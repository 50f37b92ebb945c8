"""Vectors from a truncated SVD, and their clusters."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, one_hot

POWER_ITERATIONS = 4
RESTARTS = 8
CLUSTER_ROUNDS = 20
CLUSTER_SAMPLE = 10_000


def spectral_vectors(binary: csr_array, width: int, damping: float = 0) -> tuple[Tensor, Tensor]:
    """Unit-length row and column vectors from a randomised SVD of the degree-normalised matrix.

    Each degree is raised by `damping` times the mean degree. Without that, the leading components
    of sparse data each describe one small, isolated group.
    """
    row_scale, column_scale = (
        np.maximum(degrees + damping * degrees.mean(), 1) ** -0.5
        for degrees in (binary.sum(axis=1), binary.sum(axis=0))
    )
    matrix = (binary * row_scale[:, None] * column_scale).tocsr().astype(np.float32)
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


def centres_of(vectors: Tensor, weights: Tensor, clusters: Tensor) -> Tensor:
    """The centres of clusters that are given as (item, aspect) probabilities."""
    members = clusters * (clusters == clusters.amax(1, keepdim=True))
    return normalize((members.T * weights) @ vectors + 1e-6 * torch.randn_like(vectors[:1]), dim=1)
