"""DualVAE's alternating loop. It needs only a sparse matrix and the settings."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from model.errors import UserError
from model.networks.dualvae import Frozen, PublishedSide, Side, SphericalSide
from model.networks.settings import FitSettings
from model.networks.sparse import Rows
from training.start import cluster_centres, spectral_vectors

FEWEST_STEPS = 24
SMALLEST_BATCH = 16
ENCODED_AT_ONCE = 2048


class Learner:
    """One side with its optimiser, and its table as of the end of its last phase."""

    def __init__(self, side: Side, frozen: Frozen, device: torch.device) -> None:
        self.side = side.to(device)
        self.frozen = Frozen(frozen.vectors.to(device), frozen.probabilities.to(device))
        s = side.settings
        self.optimiser = torch.optim.AdamW([
            {"params": [p], "scale": s.bias_rate if n == "column_bias" else 1.0, "weight_decay": s.decay if n == "table" else 0.0}
            for n, p in side.named_parameters()], fused=True)

    def phase(self, rows: Rows, other: Frozen, first_rate: float, last_rate: float) -> None:
        """One pass over the rows, with the learning rate moving linearly between two shares."""
        settings = self.side.settings
        size = max(SMALLEST_BATCH, min(settings.batch, len(rows) // FEWEST_STEPS))
        order = torch.randperm(len(rows), device=rows.columns.device)
        batches = order.tensor_split(math.ceil(len(rows) / size))
        for step, batch in enumerate(batches):
            share = first_rate + (last_rate - first_rate) * step / len(batches)
            for group in self.optimiser.param_groups:
                group["lr"] = settings.learning_rate * share * group["scale"]
            self.optimiser.zero_grad()
            self.side.loss(rows.take(batch), other).backward()
            self.optimiser.step()
        if not all(parameter.isfinite().all() for parameter in self.side.parameters()):
            raise UserError(
                "The fit diverged. Lower the learning rate (--set learning_rate="
                f"{FitSettings.learning_rate} is the default), or raise tau."
            )
        self.refresh(rows, other)

    @torch.no_grad()
    def refresh(self, rows: Rows, other: Frozen) -> None:
        for start in range(0, len(rows), ENCODED_AT_ONCE):
            stop = min(start + ENCODED_AT_ONCE, len(rows))
            batch = rows.take(torch.arange(start, stop, device=rows.columns.device))
            encoded = self.side.encode(batch, other)
            self.frozen.vectors[:, start:stop] = encoded.vectors
            self.frozen.probabilities[:, start:stop] = encoded.probabilities


class Fit:
    """Both sides of one model. `run` may be called again, on more pairs of the same shape."""

    def __init__(
        self, user_items: csr_array, settings: FitSettings, device: torch.device, seed: int
    ) -> None:
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)
        self.device = device
        start = _published_start if settings.published else _spectral_start
        self.users, self.items = (Learner(*pair, device) for pair in start(user_items, settings))

    def run(self, user_items: csr_array, rates: Iterable[tuple[float, float]]) -> None:
        """One epoch for each pair of first and last shares of the learning rate."""
        by_user, by_item = self._rows(user_items), self._rows(user_items.T.tocsr())
        self.users.refresh(by_user, self.items.frozen)
        for first_rate, last_rate in rates:
            self.items.phase(by_item, self.users.frozen, first_rate, last_rate)
            self.users.phase(by_user, self.items.frozen, first_rate, last_rate)

    def _rows(self, matrix: csr_array) -> Rows:
        offsets, columns = (
            torch.from_numpy(array).to(self.device, torch.int64)
            for array in (matrix.indptr, matrix.indices)
        )
        return Rows(offsets, columns)


def _spectral_start(user_items: csr_array, settings: FitSettings) -> list[tuple[Side, Frozen]]:
    users, items = spectral_vectors(user_items, settings.width, settings.svd_power)
    popularity = torch.from_numpy(user_items.sum(axis=0))
    prototypes = cluster_centres(items, popularity.sqrt(), settings.aspects)

    def start(own: Tensor, other: Tensor, disentangled: bool, counts) -> tuple[Side, Frozen]:
        table = other * settings.start_scale * math.sqrt(settings.width)
        side = SphericalSide(table, prototypes, settings, disentangled)
        side.column_bias.data += settings.bias_start * torch.from_numpy(counts).clamp(min=1).log()
        latents = own.repeat(settings.aspects, 1, 1)
        return side, Frozen(latents, side.probabilities(latents).detach())

    return [start(users, items, settings.user_aspects, user_items.sum(axis=0)), start(items, users, settings.item_aspects, user_items.sum(axis=1))]


def _published_start(user_items: csr_array, settings: FitSettings) -> list[tuple[Side, Frozen]]:
    def start(rows: int, columns: int, disentangled: bool) -> tuple[Side, Frozen]:
        side = PublishedSide(columns, settings, disentangled)
        latents = 0.01 * torch.randn(settings.aspects, rows, settings.width)
        return side, Frozen(side.vectors(latents).detach(), side.probabilities(latents).detach())

    users, items = user_items.shape
    return [start(users, items, settings.user_aspects), start(items, users, settings.item_aspects)]
