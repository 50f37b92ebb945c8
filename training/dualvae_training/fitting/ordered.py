"""The ordered latent's loop. It needs only the histories, oldest row first."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from dualvae_model.arrays import Floats, Indices, Mask, Places
from dualvae_model.networks.ordered import OrderedLatent, OrderedSettings
from dualvae_training.fitting.sequences import Offsets, Sequences
from dualvae_training.progress import Track, untracked

# Many cases an item can teach a larger model, and for longer, before it overfits.
DENSE = OrderedSettings(
    width=128, heads=3, places=64, gate_width=16, tied=False, temperature=0.08, dropout=0.2,
    negatives=768, passes=6,
)  # fmt: skip
SPARSE = OrderedSettings(
    width=96, heads=2, places=12, gate_width=0, tied=True, temperature=0.12, dropout=0.3,
    negatives=1024, passes=3,
)  # fmt: skip
DENSE_CASES_PER_ITEM = 50
MOST_CASES = 20_000_000
"""Over all passes. It bounds the time that large data takes."""

RATES = {"inputs": 0.5, "outputs": 0.5, "biases": 0.1, "heads": 0.001}
OTHER_RATE = 0.01
WARM_UP_BATCHES = 20
BATCH_SLOTS, WINDOW_SLOTS = 2048, 32
FEWEST_BATCHES = 20
"""In a pass. Small data gets smaller batches."""
RECENT_ROWS, LATEST_ROWS = 200, 40
"""A history's older rows are drawn ever less often: beyond the first, and in the last pass the
second. So an enormous history counts for little more than a long one."""
RESUMED_RATE, RESUMED_PASSES, OLD_ROWS_PER_NEW = 0.7, 2, 2


@dataclass(frozen=True)
class OrderedArrays:
    """What scoring needs. `dualvae_model.networks.ordered` has the formula.

    An item that is in no history has zero vectors.
    """

    inputs: Floats
    """(items, width)"""
    outputs: Floats
    """(items, width): unit rows, divided by the temperature."""
    biases: Floats
    """(items,)"""
    heads: Floats
    """(heads, width, width), each to be multiplied by a column vector."""
    decays: Floats
    """(heads, places)"""
    gate_queries: Floats
    """(items, gate width). With no gate the width is 0, which makes every gate 1."""
    gate_keys: Floats
    """(items, gate width)"""


def settings_for(sequences: Sequences) -> OrderedSettings:
    cases = int(sequences.predictable.sum())
    if not cases:
        return SPARSE
    dense = cases >= DENSE_CASES_PER_ITEM * np.count_nonzero(sequences.counts)
    settings = DENSE if dense else SPARSE
    # Places that short histories never reach would cost time and learn nothing.
    reached = max(SPARSE.places, int(np.quantile(sequences.ages, 0.95)))
    # An occasion's rows all have the same past, so they tell less about order than they cost.
    passes = min(max(1, settings.passes / math.sqrt(sequences.occasion_size)), MOST_CASES / cases)
    return replace(settings, places=min(settings.places, reached), passes=passes)


class OrderedFit:
    """History `h` is rows `offsets[h]:offsets[h + 1]`. Rows of one occasion have no order."""

    def __init__(
        self,
        offsets: Offsets,
        items: Indices,
        occasions: Indices,
        item_count: int,
        start: Tensor,
        device: torch.device,
        seed: int,
        settings: OrderedSettings | None = None,
    ) -> None:
        """`start` holds unit item vectors, as (items, any width)."""
        self.item_count, self.device = item_count, device
        self.sequences = Sequences(offsets, items, occasions, item_count)
        self.settings = settings or settings_for(self.sequences)
        self.random = np.random.default_rng(seed)
        counts = self.sequences.counts + 1
        biases = torch.from_numpy(np.log(counts / counts.mean()) / 2).float()
        generator = torch.Generator().manual_seed(seed)
        self.network = OrderedLatent(start.cpu(), biases, self.settings, generator).to(device)
        self.optimiser = Optimiser(self.network)

    def run(self, track: Track = untracked) -> None:
        """Ends on the latest rows of each history, which are most like what will be asked."""
        count = math.ceil(self.settings.passes)
        scale = self.settings.passes / count
        recent = scale * np.minimum(1, RECENT_ROWS / self.sequences.ages)
        latest = scale * np.minimum(1, LATEST_ROWS / self.sequences.ages) ** 2
        self._learn([recent] * (count - 1) + [latest], 1, track)

    def resume(
        self, offsets: Offsets, items: Indices, occasions: Indices, first_new: Offsets
    ) -> None:
        """Learns rows `first_new[h]:offsets[h + 1]`, among enough old rows not to forget them."""
        if ((first_new < offsets[:-1]) | (first_new > offsets[1:])).any():
            raise ValueError("first_new[h] must lie between offsets[h] and offsets[h + 1].")
        self.sequences = sequences = Sequences(offsets, items, occasions, self.item_count)
        new = np.arange(len(items)) >= first_new[sequences.owners]
        shares = np.minimum(1, RECENT_ROWS / sequences.ages)
        shares[~new] *= min(1, OLD_ROWS_PER_NEW * shares[new].sum() / max(shares[~new].sum(), 1))
        self._learn([shares] * RESUMED_PASSES, RESUMED_RATE, untracked)

    @torch.no_grad()
    def arrays(self) -> OrderedArrays:
        network = self.network
        known = torch.from_numpy(self.sequences.counts > 0).to(self.device)[:, None]
        inputs = network.inputs * known
        outputs, biases = network.scorers(torch.arange(self.item_count, device=self.device))
        gates = (inputs @ network.gate_query, inputs @ network.gate_key)
        tensors = (inputs, outputs * known, biases, network.heads, network.decays, *gates)
        return OrderedArrays(*(tensor.detach().cpu().numpy().copy() for tensor in tensors))

    def _learn(self, passes: list[Floats], rate: float, track: Track) -> None:
        """Each pass gives every row's chance of being a case. The rate rises, holds and falls."""
        sequences, device = self.sequences, self.device
        batches = [batch for shares in passes for batch in self._batches(shares)]
        # One negative is drawn from each of `count` equal slices of the root of popularity.
        count = min(self.settings.negatives, self.item_count)
        draws = np.sqrt(sequences.counts + 1)
        draws *= count / draws.sum()
        edges = draws.cumsum()[:-1]
        for number, (starts, used) in enumerate(track(batches, "Learning the order")):
            rows = (starts[:, None] + np.arange(used.shape[1]))[used]
            negatives = edges.searchsorted(np.arange(count) + self.random.random(count))
            self.network.loss(
                sequences.windows(starts, used, self.settings.places, device),
                torch.from_numpy(sequences.items[rows]).to(device),
                torch.from_numpy(negatives).to(device),
                torch.from_numpy(draws[negatives]).to(device, torch.float32),
                torch.from_numpy(sequences.rivals(rows, negatives)).to(device),
            ).backward()
            share = min((number + 1) / WARM_UP_BATCHES, 1, 2 * (1 - number / len(batches)))
            self.optimiser.step(rate * share)

    def _batches(self, shares: Floats) -> list[tuple[Places, Mask]]:
        """One pass, as the `starts` and `used` of shuffled windows."""
        slots = min(WINDOW_SLOTS, self.settings.places)
        shift = int(self.random.integers(slots))
        padding = (shift, -(shift + len(shares)) % slots)
        shares = np.pad(shares * self.sequences.predictable, padding).reshape(-1, slots)
        # A window's rows share one draw, so that the chosen rows fill few windows.
        used = shares > self.random.random((len(shares), 1))
        order = self.random.permutation(np.flatnonzero(used.any(1)))
        size = max(1, min(BATCH_SLOTS // slots, len(order) // FEWEST_BATCHES))
        parts = (order[first : first + size] for first in range(0, len(order), size))
        return [(part * slots - shift, used[part]) for part in parts]


class Optimiser:
    """Adam for dense gradients. Item tables get row-wise Adagrad, on the batch's rows alone."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = dict(network.named_parameters())
        self.states: dict[str, list[Tensor]] = {}

    @torch.no_grad()
    def step(self, share: float) -> None:
        """Applies and clears the gradients, at this share of the learning rates."""
        for name, parameter in self.parameters.items():
            if (gradient := parameter.grad) is not None:
                update = self._adagrad if gradient.is_sparse else self._adam
                update(name, parameter, gradient, share * RATES.get(name, OTHER_RATE))
                parameter.grad = None

    def _adagrad(self, name: str, table: Tensor, gradient: Tensor, rate: float) -> None:
        if name not in self.states:
            self.states[name] = [table.new_full((len(table),), 1e-3)]
        [squares] = self.states[name]
        gradient = gradient.coalesce()
        rows, values = gradient.indices()[0], gradient.values()
        squares[rows] += torch.linalg.vector_norm(values, dim=1).square()
        table.index_add_(0, rows, values.mul_(-rate * squares[rows, None].rsqrt()))

    def _adam(self, name: str, parameter: Tensor, gradient: Tensor, rate: float) -> None:
        if name not in self.states:
            shapes = (parameter.shape, parameter.shape, ())
            self.states[name] = [parameter.new_zeros(shape) for shape in shapes]
        means, squares, steps = ([state] for state in self.states[name])
        adam(
            [parameter], [gradient.contiguous()], means, squares, [], steps, fused=True, lr=rate,
            beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
        )  # fmt: skip
