"""Which rows to hold out, so that validation asks what the service will be asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask, Places
from dualvae_model.events.history import History
from dualvae_model.events.rows import EventRows
from dualvae_model.events.sequence import Sequences
from dualvae_model.events.signals import Signal
from dualvae_training.dataset import Interactions
from dualvae_training.terms.data import TrainingData

MOST_CASES = 10_000
MOST_HELD_ROWS = 150_000
HISTORY_SHARE = 0.2
# Where order matters, this many occasions are asked for, and each counts half as much as the last.
OCCASIONS_AHEAD, LATER_GAIN = 3, 0.5
SESSION_SHARE, CASES_PER_SESSION = 0.1, 10
# With fewer histories of several occasions, rows are held out of single ones too.
FEWEST_SEQUENCES = 200


@dataclass(frozen=True)
class Case:
    """A history as it once stood, and the items that came afterwards."""

    owner: int  # The history's number in the data.
    history: History
    targets: Indices
    gains: Floats  # 1 for what came next, and less for what came later.


@dataclass(frozen=True)
class HoldOut:
    fitted: Mask  # By row: what the first fit learns from.
    cases: list[Case]
    description: str


def hold_out(data: Interactions, training: TrainingData, random: np.random.Generator) -> HoldOut:
    """Hold out the ends of the most recently active histories.

    A user stays in the fit with the rest of their history. An anonymous session is held out whole,
    as a visitor's is new to the model, and every step of it is a case.
    """
    sequences, clock = training.sequences, training.clock
    starts, ends = sequences.offsets[:-1], sequences.offsets[1:]
    histories = np.flatnonzero(ends - starts >= 2)
    occasions = sequences.occasions[ends[histories] - 1] - sequences.occasions[starts[histories]]
    in_sequence = np.count_nonzero(occasions) >= min(FEWEST_SEQUENCES, len(histories) / 2)
    histories = random.permutation(histories[occasions > 0] if in_sequence else histories)
    if clock is not None:
        histories = histories[np.argsort(-clock[ends[histories] - 1], kind="stable")]
    ahead = OCCASIONS_AHEAD if training.order_matters else None
    fitted, cases = np.ones(len(sequences.items), bool), list[Case]()
    held_count, rejections = 0, _Rejections(data)
    sessions_left = int(SESSION_SHARE * np.count_nonzero(histories >= len(data.user_ids)))
    for history in histories.tolist():
        rows = np.arange(starts[history], ends[history])
        steps = sequences.occasions[rows] - sequences.occasions[rows[0]]
        if not in_sequence:
            rows, steps = random.permutation(rows), np.arange(len(rows))
        if in_sequence and history >= len(data.user_ids):
            if (sessions_left := sessions_left - 1) < 0:
                continue
            cuts, held = range(1, steps[-1] + 1)[:CASES_PER_SESSION], rows
        else:
            count = min(max(round(HISTORY_SHARE * (steps[-1] + 1)), 1), ahead or len(rows))
            cuts, held = range(cut := steps[-1] + 1 - count, cut + 1), rows[steps >= cut]
        fitted[held], held_count = False, held_count + len(held)
        cases += _cases(sequences, history, rows, steps, cuts, ahead, rejections.of(history))
        if len(cases) >= MOST_CASES or held_count >= MOST_HELD_ROWS:
            break
    if not in_sequence:
        return HoldOut(fitted, cases, "a random fifth of each history")
    return HoldOut(
        fitted, cases, "the next occasion" if ahead else "the last fifth of each history"
    )


def _cases(
    sequences: Sequences,
    owner: int,
    rows: Places,
    steps: NDArray[np.integer],
    cuts: range,
    ahead: int | None,
    rejected: Indices,
) -> Iterator[Case]:
    for cut in cuts:
        later = (steps >= cut) & (steps < cut + (ahead or len(rows)))
        targets, firsts = np.unique(sequences.items[rows[later]], return_index=True)
        gains = (LATER_GAIN if ahead else 1.0) ** (steps[later][firsts] - cut)
        known = np.sort(rows[steps < cut])
        yield Case(owner, _history(sequences, known, rejected), targets, gains.astype(np.float32))


def _history(sequences: Sequences, rows: Places, rejected: Indices) -> History:
    """The history that has these rows of interest, with their occasions, and these rejections."""

    def column(values: NDArray[Any], for_rejected: object) -> NDArray[Any]:
        return np.concatenate([np.full(len(rejected), for_rejected, values.dtype), values[rows]])

    blank = np.zeros(len(rejected) + len(rows), np.uint32)
    return History.of(
        EventRows(
            column(sequences.items, rejected),
            column(sequences.signals, Signal.REJECTION),
            column(sequences.times, np.nan),
            units=blank.view(np.float32),
            rated=blank > 0,
            repeats=column(sequences.repeats, 1),
            orders=column(sequences.occasions, 0).astype(np.uint32) + 1,
            sessions=blank,
        )
    )


class _Rejections:
    def __init__(self, data: Interactions) -> None:
        rejected = data.signals == Signal.REJECTION
        self._items = data.items[rejected]
        self._offsets: list[int] = np.searchsorted(
            data.histories[rejected], range(data.history_count + 1)
        ).tolist()

    def of(self, history: int) -> Indices:
        items: Indices = self._items[self._offsets[history] : self._offsets[history + 1]]
        return items
