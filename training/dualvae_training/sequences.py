"""Plain facts about the order of the rows, which decide how to validate and what to fit."""

import math
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Mask
from dualvae_model.events.history import owners_of
from dualvae_model.events.sequence import Sequences

# A history counts up to this many times the length that 95% stay within, or up to `ALWAYS_KEPT`.
LONGEST_SHARE, ALWAYS_KEPT = 10, 500
TESTED_ROWS = 2_000_000
# Order matters if steps recur more than in shuffled histories, by this many deviations.
LEAST_ORDER_SIGMAS = 5


def kept_rows(sequences: Sequences, kept: Mask) -> Sequences:
    """The same histories, with only some of their rows."""
    names = [field.name for field in fields(Sequences) if field.name != "offsets"]
    offsets = np.append(0, kept.cumsum())[sequences.offsets]
    return Sequences(offsets=offsets, **{name: getattr(sequences, name)[kept] for name in names})


def rows_from_end(sequences: Sequences) -> NDArray[np.int64]:
    """For each row, how many more its history has after it."""
    ends = np.repeat(sequences.offsets[1:], np.diff(sequences.offsets))
    return ends - 1 - np.arange(len(ends))


def bounded(sequences: Sequences) -> Sequences:
    """Without the older rows of outsize histories, so that no visitor can take over training."""
    lengths = np.diff(sequences.offsets)
    usual = np.quantile(lengths[lengths > 0], 0.95, method="lower") if lengths.any() else 0
    most = max(ALWAYS_KEPT, LONGEST_SHARE * usual)
    if lengths.max() <= most:
        return sequences
    return kept_rows(sequences, rows_from_end(sequences) < most)


def order_matters(sequences: Sequences) -> bool:
    """Whether people take the same step from one item to another more often than by chance."""
    owners, items = owners_of(sequences.offsets)[-TESTED_ROWS:], sequences.items[-TESTED_ROWS:]
    shuffled = items[np.argsort(owners + np.random.default_rng(0).random(len(items)))]

    def common_steps(items: NDArray[np.int32]) -> float:
        """Of the steps between two different items, how many were taken before."""
        moves = (np.diff(owners) == 0) & (np.diff(items) != 0)
        steps = np.sort((items[:-1].astype(np.int64) << 32 | items[1:])[moves])
        return float(np.count_nonzero(np.diff(steps) == 0))

    found, by_chance = common_steps(items), common_steps(shuffled)
    return found - by_chance > LEAST_ORDER_SIGMAS * math.sqrt(by_chance + 1)


def has_times(sequences: Sequences) -> bool:
    known = sequences.times[np.isfinite(sequences.times)]
    return bool(len(known) and len(known) >= 0.5 * len(sequences.times) and np.ptp(known) > 0)


def clock_of(sequences: Sequences, user_count: int, ordered: bool) -> NDArray[np.float64] | None:
    """For each row, a number that grows with its time, or None if nothing tells.

    Without times the row order stands in, unless the file lists one user after another.
    """
    if has_times(sequences):
        return np.fmax(sequences.times, -np.inf)
    positions = sequences.positions[: sequences.offsets[user_count]]
    steps = np.diff(positions)[np.diff(owners_of(sequences.offsets[: user_count + 1])) == 0]
    grouped = len(steps) and np.median(np.abs(steps)) <= 1
    return sequences.positions.astype(np.float64) if ordered and not grouped else None
