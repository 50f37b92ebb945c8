"""DualVAE's alternating loop. It needs only a sparse matrix and the settings."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from dualvae_model.arrays import Floats, Places
from dualvae_model.errors import UserError
from dualvae_model.networks.batches import Batch
from dualvae_model.networks.dualvae import Frozen, Side
from dualvae_model.networks.settings import FitSettings
from dualvae_model.networks.sparse import SparseRows
from dualvae_training.fitting import distributed
from dualvae_training.fitting.start import STARTS
from dualvae_training.fitting.topics import Texts

FEWEST_STEPS = 24
SMALLEST_BATCH = 16
ENCODED_AT_ONCE = 2048
# An item's probabilities are a weighted mean of the encoder's and its topics. The encoder sees only
# the item's users, so the topics weigh more where those are few.
TOPIC_SAY, FEW_USERS = 1, 5

Rates = tuple[float, float]


def _parts(rows: SparseRows) -> list[tuple[slice, SparseRows]]:
    spans = list(pairwise([*range(0, len(rows), ENCODED_AT_ONCE), len(rows)]))
    return [(slice(*span), part) for span, part in zip(spans, rows.cut(spans), strict=True)]


class Learner:
    """One side with its optimiser, and its latents as of the end of its last phase."""

    def __init__(self, side: Side, frozen: Frozen, device: torch.device) -> None:
        self.side = side.to(device)
        self.topics: Tensor | None = None  # (aspects, rows); see `item_topics`.
        self.frozen = Frozen(*(tensor.to(device) for tensor in vars(frozen).values()))
        self.optimiser = torch.optim.Adam(side.parameters(), fused=True)
        for tensor in (*side.parameters(), *vars(self.frozen).values()):
            distributed.shared(tensor)

    def phase(self, rows: SparseRows, other: Frozen, first_rate: float, last_rate: float) -> None:
        """One pass over the rows, with the learning rate moving linearly between two shares."""
        settings = self.side.settings
        size = max(SMALLEST_BATCH, min(settings.batch, len(rows) // FEWEST_STEPS))
        order = distributed.shared(torch.randperm(len(rows), device=rows.columns.device))
        members = [
            distributed.own_part(part) for part in order.tensor_split(math.ceil(len(rows) / size))
        ]
        for number, batch in enumerate(self.side.batches(rows, members)):
            share = first_rate + (last_rate - first_rate) * number / len(members)
            self.step(batch, other, settings.learning_rate * share)
        if not all(parameter.isfinite().all() for parameter in self.side.parameters()):
            raise UserError(
                f"The fit diverged at learning_rate={settings.learning_rate:g}. Try a lower one, "
                "such as --set learning_rate=0.005."
            )
        self.refresh(rows, other, sampled=self.side.shows_samples)

    def step(self, batch: Batch, other: Frozen, learning_rate: float) -> None:
        self.side.loss(batch, other, self.topics).backward()
        distributed.average_gradients(self.side.parameters())
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.step()
        self.optimiser.zero_grad()

    @torch.no_grad()
    def refresh(self, rows: SparseRows, other: Frozen, *, sampled: bool = False) -> None:
        frozen, parts = self.frozen, _parts(rows)
        for part, batch in parts[distributed.rank() :: distributed.size()]:
            encoded = self.side.encode(batch, other, sampled=sampled)
            frozen.vectors[:, part] = encoded.vectors
            frozen.probabilities[:, part] = encoded.probabilities
            if self.topics is not None:
                say = TOPIC_SAY + FEW_USERS / batch.lengths.clamp(min=1)
                votes = encoded.probabilities + say * self.topics[:, part]
                frozen.probabilities[:, part] = votes / votes.sum(0)
            frozen.popularity[part] = encoded.popularity
        for number, (part, _) in enumerate(parts):
            for tensor in (frozen.vectors, frozen.probabilities, frozen.popularity[None]):
                distributed.shared(tensor[:, part], number % distributed.size())


class Fit:
    """Both sides of one model. `run` may be called again, on more pairs of the same shape."""

    def __init__(
        self,
        user_items: csr_array,
        settings: FitSettings,
        device: torch.device,
        seed: int,
        earlier: Floats | None = None,
        texts: Texts | None = None,
    ) -> None:
        """`earlier` holds a previous model's (item, aspect) probabilities, to stay near."""
        if earlier is not None and earlier.shape[1] != settings.aspects:
            earlier = None
        distributed.tell((user_items, settings, seed))
        torch.manual_seed(seed + distributed.rank())
        self.device = device
        start = STARTS[settings.preset](user_items, settings, earlier, texts)
        self.users, self.items = Learner(*start.users, device), Learner(*start.items, device)
        self.spectral_items = start.spectral_items
        if start.topics is not None:
            self.items.topics = distributed.shared(start.topics.T.contiguous().to(device))

    def run(self, user_items: csr_array, rates: Iterable[Rates]) -> None:
        """One epoch for each pair of first and last shares of the learning rate."""
        self.take_in(user_items)
        for pair in rates:
            self.epoch(pair)
        self.settle()

    def take_in(self, user_items: csr_array) -> None:
        distributed.tell(("take_in", user_items))
        self._by_user, self._by_item = self._rows(user_items), self._rows(user_items.T.tocsr())
        self.users.refresh(self._by_user, self.items.frozen)

    def epoch(self, rates: Rates) -> None:
        distributed.tell(("epoch", rates))
        torch.set_flush_denormal(True)
        try:
            self.items.phase(self._by_item, self.users.frozen, *rates)
            self.users.phase(self._by_user, self.items.frozen, *rates)
        finally:
            torch.set_flush_denormal(False)

    def settle(self) -> None:
        """Scoring uses the means, so any samples in the frozen tables give way to them."""
        distributed.tell(("settle",))
        if self.users.side.shows_samples:
            self.items.refresh(self._by_item, self.users.frozen)
            self.users.refresh(self._by_user, self.items.frozen)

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
        """This ends the fit. The aspects share the encoders, so renumbering changes no score."""
        index = torch.from_numpy(order).to(self.device)
        for learner in (self.users, self.items):
            learner.side.prototypes.data = learner.side.prototypes.data[index]
            learner.optimiser.state.clear()
            for part in learner.frozen.vectors.split(ENCODED_AT_ONCE, dim=1):
                part.copy_(part[index])
            learner.frozen.probabilities.copy_(learner.frozen.probabilities[index])

    def _rows(self, matrix: csr_array) -> SparseRows:
        offsets, columns = (
            torch.from_numpy(array).to(self.device, torch.int64)
            for array in (matrix.indptr, matrix.indices)
        )
        return SparseRows(offsets, columns)


def assist(device: torch.device) -> None:
    """On a rank other than 0: take part in whatever fit that one runs."""
    orders = distributed.orders()
    if start := next(orders, None):
        user_items, settings, seed = start
        fit = Fit(user_items, settings, device, seed)  # It takes on the start of rank 0.
        for method, *arguments in orders:
            getattr(fit, method)(*arguments)


def schedule(epochs: int, *, resumed: bool = False) -> list[Rates]:
    """The learning rate holds and then falls to zero. A resumed fit falls from half of it."""
    points = np.interp(
        np.arange(epochs + 1) / epochs, [0, 0.5, 1], [0.5, 0.25, 0] if resumed else [1, 1, 0]
    )
    return list(pairwise(points.tolist()))
