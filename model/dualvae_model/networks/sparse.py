"""Sparse products with one output per aspect. None of them gathers a (pairs, width) array."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


@dataclass(frozen=True)
class SparseRows:
    """A binary sparse matrix: row `r` has the entries `columns[offsets[r]:offsets[r + 1]]`."""

    offsets: Tensor
    columns: Tensor

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def owners(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.lengths, output_size=len(self.columns))

    def look_up(self, values: Tensor) -> Tensor:
        """From (aspects, columns) to each entry's column's values."""
        return values.gather(1, self.columns.expand(len(values), -1))

    def spread(self, values: Tensor) -> Tensor:
        """From (aspects, rows) to each entry's row's values."""
        return values.gather(1, self.owners.expand(len(values), -1))

    def take(self, indices: Tensor) -> "SparseRows":
        lengths = self.lengths[indices]
        offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        shifts = torch.repeat_interleave(self.offsets[indices] - offsets[:-1], lengths)
        return SparseRows(
            offsets, self.columns[shifts + torch.arange(len(shifts), device=shifts.device)]
        )

    def cut(self, spans: Sequence[tuple[int, int]]) -> list["SparseRows"]:
        """Runs of rows, from one look at the offsets."""
        places = self.offsets[torch.tensor(spans, device=self.offsets.device)].tolist()
        return [
            SparseRows(self.offsets[first : end + 1] - start, self.columns[start:stop])
            for (first, end), (start, stop) in zip(spans, places, strict=True)
        ]

    def keep(self, mask: Tensor) -> "SparseRows":
        """The same rows with only the entries where `mask` is true."""
        kept_before = torch.cat([self.offsets.new_zeros(1), mask.cumsum(0)])
        return SparseRows(kept_before[self.offsets], self.columns[mask])

    def stacked(self, copies: int, stride: int) -> "SparseRows":
        """The rows repeated below each other, each copy's columns moved on by `stride`."""
        steps = torch.arange(copies, device=self.columns.device)[:, None]
        starts = (self.offsets[:-1] + steps * len(self.columns)).flatten()
        offsets = torch.cat([starts, self.offsets[-1:] * copies])
        return SparseRows(offsets, (self.columns + steps * stride).flatten())


def weighted_sums(vectors: Tensor, rows: SparseRows, weights: Tensor) -> Tensor:
    """Each row's sum of its columns' vectors, as (aspects, rows, width).

    `weights` is (aspects, entries). `vectors` is (aspects, columns, width), or (columns, width)
    when the aspects share it.
    """
    aspects, width = len(weights), vectors.shape[-1]
    stack = rows.stacked(aspects, vectors.shape[1] if vectors.dim() == 3 else 0)
    sums = embedding_bag(
        stack.columns,
        vectors.detach().reshape(-1, width),
        stack.offsets,
        mode="sum",
        per_sample_weights=weights.flatten(),
        include_last_offset=True,
    )
    return sums.view(aspects, len(rows), width)


class _Pool(torch.autograd.Function):
    """Torch's own backward pass sorts every aspect's copy of the entries; this sorts them once."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: SparseRows, weights: Tensor) -> Tensor:
        context.saved = (len(table), rows, weights)
        return weighted_sums(table, rows, weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        table_rows, rows, weights = context.saved
        aspects = len(weights)
        order = rows.columns.int().argsort(stable=True)
        # Not `bincount`, which makes a GPU wait for the host.
        counts = order.new_zeros(table_rows + 1)
        offsets = counts.index_add_(0, rows.columns + 1, torch.full_like(order, aspects)).cumsum(0)
        steps = torch.arange(aspects, device=order.device) * len(rows)
        transposed = SparseRows(offsets, (rows.owners[order, None] + steps).flatten())
        flat_weights = weights.T.index_select(0, order).view(1, -1)
        return weighted_sums(gradient.flatten(0, 1), transposed, flat_weights)[0], None, None


def pool(table: Tensor, rows: SparseRows, weights: Tensor) -> Tensor:
    """`weighted_sums` of a shared table, with a gradient for the table."""
    pooled: Tensor = _Pool.apply(table, rows, weights)  # type: ignore[no-untyped-call]
    return pooled


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, own: Tensor, frozen: Tensor, rows: SparseRows) -> Tensor:
        context.saved = (frozen, rows)
        aspects, columns, width = frozen.shape
        stack = rows.stacked(aspects, columns)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse")
            pattern = torch.sparse_csr_tensor(
                stack.offsets,
                stack.columns,
                own.new_zeros(len(stack.columns)),
                (len(stack), aspects * columns),
                device=own.device,
                check_invariants=False,
            )
        dots: Tensor = torch.sparse.sampled_addmm(
            pattern, own.reshape(-1, width), frozen.view(-1, width).T
        ).values()
        return dots.view(aspects, -1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        frozen, rows = context.saved
        return weighted_sums(frozen, rows, gradient), None, None


def pair_dots(own: Tensor, frozen: Tensor, rows: SparseRows) -> Tensor:
    """Each entry's dot product of its row's and its column's vectors, as (aspects, entries).

    `own` is (aspects, rows, width) and gets a gradient; `frozen` is (aspects, columns, width).
    """
    dots: Tensor = _PairDots.apply(own, frozen, rows)  # type: ignore[no-untyped-call]
    return dots
