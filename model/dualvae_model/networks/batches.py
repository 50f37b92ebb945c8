"""Batches of rows, with their random choices made ahead, so that a step never asks for a size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from dualvae_model.networks.sparse import SparseRows

CONTRAST_ROWS = 128
POSITIVES_PER_ROW = 100
ROWS_AT_ONCE = 32_768


@dataclass(frozen=True)
class Batch:
    members: Tensor
    lengths: Tensor  # Of the whole rows.
    inputs: SparseRows  # What dropout leaves for the encoder.
    targets: SparseRows  # A sample of each long row's entries.
    contrasted: SparseRows  # The first few rows, for the neighbour constraint.

    @property
    def chances(self) -> Tensor:
        """Each target's chance of being in the sample."""
        return _chances(self.lengths).index_select(0, self.targets.owners)


def _chances(lengths: Tensor) -> Tensor:
    return (POSITIVES_PER_ROW / lengths.clamp(min=1)).clamp(max=1)


def batches(
    rows: SparseRows, members: Sequence[Tensor], dropout: float, *, contrast_whole_rows: bool
) -> Iterator[Batch]:
    """One batch for each tensor of row numbers. Many are cut at once, on the rows' own device."""
    together = max(ROWS_AT_ONCE // len(members[0]), 1)
    for first in range(0, len(members), together):
        group = members[first : first + together]
        whole = rows.take(torch.cat(list(group)))
        spans = list(pairwise([0, *accumulate(map(len, group))]))
        draws = torch.rand(2, len(whole.columns), device=whole.columns.device)
        inputs = whole.keep(draws[0] >= dropout)
        targets = whole.keep(draws[1] < _chances(whole.lengths).index_select(0, whole.owners))
        heads = [(start, min(end, start + CONTRAST_ROWS)) for start, end in spans]
        contrasted = (whole if contrast_whole_rows else targets).cut(heads)
        lengths = whole.lengths.split([len(batch) for batch in group])
        yield from map(Batch, group, lengths, inputs.cut(spans), targets.cut(spans), contrasted)
