"""Ordered histories, cut into the windows that the ordered latent learns from."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices, Mask, Places
from dualvae_model.networks.ordered import Windows

MOST_ROWS_BACK = 64
"""Large occasions make windows long. Beyond this, their oldest rows are left out."""
RARE_REPEATS = 0.01

Offsets = NDArray[np.integer[Any]]


class Sequences:
    """All histories end to end, so that a window may span several and needs no padding."""

    def __init__(
        self, offsets: Offsets, items: Indices, occasions: Indices, item_count: int
    ) -> None:
        self.items = items
        self.counts = np.bincount(items, minlength=item_count)
        lengths = np.diff(offsets)
        self.owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        opens = (np.diff(self.owners, prepend=-1) != 0) | (np.diff(occasions, prepend=0) != 0)
        self.steps = opens.cumsum(dtype=np.int32)
        """Each row's occasion, numbered from 1 through all histories."""
        self.occasion_size = len(items) / max(int(opens.sum()), 1)
        self.predictable = self.steps > self.steps[offsets[self.owners]]
        self.ages = (offsets[1:][self.owners] - np.arange(len(items))).astype(np.float32)
        """Rows from the end of the history, from 1."""
        pairs, firsts = np.unique(self.owners * np.int64(item_count) + items, return_index=True)
        self.repeats_are_rare = len(pairs) >= (1 - RARE_REPEATS) * len(items)
        self._first_steps = csr_array(
            (self.steps[firsts], np.divmod(pairs, item_count)), (len(lengths), item_count)
        )

    def windows(self, starts: Places, used: Mask, places: int, device: torch.device) -> Windows:
        """Slot `s` of window `w` is row `starts[w] + s`, and is a case if `used[w, s]`."""
        back = min(round(places * self.occasion_size), max(places, MOST_ROWS_BACK))
        rows = starts[:, None] + np.arange(-back, used.shape[1])
        # A gap puts each history out of the next one's reach, as it does the rows before the first.
        gaps = np.where(rows < 0, -1, self.owners.take(rows, mode="clip")) * np.int64(places)
        steps = torch.from_numpy(self.steps.take(rows, mode="clip") + gaps).to(device)
        distances = steps[:, back:, None] - steps[:, None, :-1]
        return Windows(
            torch.from_numpy(self.items.take(rows[:, :-1], mode="clip")).to(device, torch.int64),
            distances.clamp_(0, places + 1),
            torch.from_numpy(np.flatnonzero(used)).to(device),
        )

    def rivals(self, rows: Places, negatives: Places) -> Floats:
        """As (rows, negatives), 1 where a negative competes with the row's item, and else 0.

        Where repeats are rare, seen items do not compete: lists leave them out, so learning to
        rank them low would be wasted.
        """
        if self.repeats_are_rare:
            histories, inverse = np.unique(self.owners[rows], return_inverse=True)
            firsts = self._first_steps[histories][:, negatives].toarray()
            firsts[firsts == 0] = np.iinfo(firsts.dtype).max
            competes: Mask = firsts[inverse] > self.steps[rows, None]
        else:
            competes = self.items[rows, None] != negatives.astype(np.int32)
        return competes.astype(np.float32)
