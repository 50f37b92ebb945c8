"""DualVAE's alternating loop. It needs only a sparse matrix and the settings."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from model.errors import UserError
from model.networks.dualvae import Frozen, PublishedSide, Side, SphericalSide
from model.networks.settings import FitSettings
from model.networks.sparse import Rows
from model.scoring.arrays import Floats, Places
from training.start import cluster_centres, continued_centres, spectral_vectors

FEWEST_STEPS = 24
SMALLEST_BATCH = 16
ENCODED_AT_ONCE = 2048
START_SCALE = 0.1


def _parts(rows: Rows) -> Iterator[tuple[slice, Rows]]:
    indices = torch.arange(len(rows), device=rows.columns.device)
    for start in range(0, len(rows), ENCODED_AT_ONCE):
        part = slice(start, start + ENCODED_AT_ONCE)
        yield part, rows.take(indices[part])


class Learner:
    """One side with its optimiser, and its table as of the end of its last phase."""

    def __init__(self, side: Side, frozen: Frozen, device: torch.device) -> None:
        self.side = side.to(device)
        self.frozen = Frozen(*(tensor.to(device) for tensor in vars(frozen).values()))
        self.optimiser = torch.optim.Adam(side.parameters(), fused=True)

    def phase(self, rows: Rows, other: Frozen, first_rate: float, last_rate: float) -> None:
        """One pass over the rows, with the learning rate moving linearly between two shares."""
        settings = self.side.settings
        size = max(SMALLEST_BATCH, min(settings.batch, len(rows) // FEWEST_STEPS))
        order = torch.randperm(len(rows), device=rows.columns.device)
        batches = order.tensor_split(math.ceil(len(rows) / size))
        for step, batch in enumerate(batches):
            share = first_rate + (last_rate - first_rate) * step / len(batches)
            for group in self.optimiser.param_groups:
                group["lr"] = settings.learning_rate * share
            self.optimiser.zero_grad()
            self.side.loss(rows.take(batch), other).backward()
            self.optimiser.step()
        if not all(parameter.isfinite().all() for parameter in self.side.parameters()):
            raise UserError(
                f"The fit diverged at learning_rate={settings.learning_rate:g}. Try a lower one, "
                "such as --set learning_rate=0.005."
            )
        self.refresh(rows, other, sampled=settings.published)

    @torch.no_grad()
    def refresh(self, rows: Rows, other: Frozen, *, sampled: bool = False) -> None:
        for part, batch in _parts(rows):
            encoded = self.side.encode(batch, other, sampled=sampled)
            self.frozen.vectors[:, part] = encoded.vectors
            self.frozen.probabilities[:, part] = encoded.probabilities
            self.frozen.popularity[part] = encoded.popularity


class Fit:
    """Both sides of one model. `run` may be called again, on more pairs of the same shape."""

    def __init__(
        self,
        user_items: csr_array,
        settings: FitSettings,
        device: torch.device,
        seed: int,
        earlier: Floats | None = None,
    ) -> None:
        """`earlier` holds a previous model's (item, aspect) probabilities, to start from."""
        torch.manual_seed(seed)
        self.device = device
        if settings.published:
            sides = _published_start(user_items, settings)
        else:
            sides = _spectral_start(user_items, settings, earlier)
        self.users, self.items = (Learner(*pair, device) for pair in sides)

    def run(self, user_items: csr_array, rates: Iterable[tuple[float, float]]) -> None:
        """One epoch for each pair of first and last shares of the learning rate."""
        by_user, by_item = self._rows(user_items), self._rows(user_items.T.tocsr())
        self._by_item = by_item
        self.users.refresh(by_user, self.items.frozen)
        torch.set_flush_denormal(True)
        try:
            for first_rate, last_rate in rates:
                self.items.phase(by_item, self.users.frozen, first_rate, last_rate)
                self.users.phase(by_user, self.items.frozen, first_rate, last_rate)
        finally:
            torch.set_flush_denormal(False)
        # The published model learns against samples of the frozen side, and scores with means.
        if self.users.side.settings.published:
            self.items.refresh(by_item, self.users.frozen)
            self.users.refresh(by_user, self.items.frozen)

    def item_vectors(self) -> Tensor:
        """As (items, aspects, width), each drawn towards its users' by the `smoothing` setting."""
        vectors = self.items.frozen.vectors.transpose(0, 1).clone(
            memory_format=torch.contiguous_format
        )
        if smoothing := self.items.side.settings.smoothing:
            for part, batch in _parts(self._by_item):
                around = normalize(self.users.frozen.neighbourhoods(batch), dim=-1).transpose(0, 1)
                vectors[part] = normalize(vectors[part] + smoothing * around, dim=-1)
        return vectors

    def reorder_aspects(self, order: Places) -> None:
        """The encoders are shared by the aspects, so renumbering them changes no score."""
        index = torch.from_numpy(order).to(self.device)
        for learner in (self.users, self.items):
            learner.side.prototypes.data = learner.side.prototypes.data[index]
            frozen = learner.frozen
            learner.frozen = Frozen(
                frozen.vectors[index], frozen.probabilities[index], frozen.popularity
            )

    def _rows(self, matrix: csr_array) -> Rows:
        offsets, columns = (
            torch.from_numpy(array).to(self.device, torch.int64)
            for array in (matrix.indptr, matrix.indices)
        )
        return Rows(offsets, columns)


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("--device cuda needs a GPU and a CUDA build of torch; none was found.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def schedule(epochs: int, *, resumed: bool = False) -> list[tuple[float, float]]:
    """The learning rate holds and then falls to zero. A resumed fit falls from half of it."""
    points = np.interp(
        np.arange(epochs + 1) / epochs, [0, 0.5, 1], [0.5, 0.25, 0] if resumed else [1, 1, 0]
    )
    return list(pairwise(points.tolist()))


def _spectral_start(
    user_items: csr_array, settings: FitSettings, earlier: Floats | None
) -> list[tuple[Side, Frozen]]:
    users, items = spectral_vectors(user_items, settings.width)
    weights = torch.from_numpy(user_items.sum(axis=0)).sqrt()
    if earlier is not None and earlier.shape[1] == settings.aspects:
        prototypes = continued_centres(items, weights, torch.from_numpy(earlier))
    else:
        prototypes = cluster_centres(items, weights, settings.aspects)

    def start(own: Tensor, other: Tensor, disentangled: bool) -> tuple[Side, Frozen]:
        table = other * START_SCALE * math.sqrt(settings.width)
        side = SphericalSide(table, prototypes, settings, disentangled)
        latents = own.repeat(settings.aspects, 1, 1)
        return side, Frozen(latents, side.probabilities(latents).detach(), torch.ones(len(own)))

    return [start(users, items, settings.user_aspects), start(items, users, settings.item_aspects)]


def _published_start(user_items: csr_array, settings: FitSettings) -> list[tuple[Side, Frozen]]:
    """The two `f` start opposed, by as much as brings the mean rate to the data's density.

    From a logit of zero, the first several epochs would learn nothing else.
    """
    users, items = user_items.shape
    share = min(user_items.nnz / (users * items) * settings.aspects / settings.rate_scale, 0.5)
    offset = math.atanh(min(math.sqrt(math.log(1 / share - 1) / settings.width), 0.9))

    def start(rows: int, columns: int, disentangled: bool, sign: int) -> tuple[Side, Frozen]:
        side = PublishedSide(columns, settings, disentangled)
        side.skip.bias.data.fill_(sign * offset)
        latents = 0.01 * torch.randn(settings.aspects, rows, settings.width)
        vectors, probabilities = side.vectors(latents), side.probabilities(latents)
        return side, Frozen(vectors.detach(), probabilities.detach(), torch.ones(rows))

    return [
        start(users, items, settings.user_aspects, 1),
        start(items, users, settings.item_aspects, -1),
    ]
