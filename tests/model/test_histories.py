"""The rule that turns rows into a history and its sequence."""

import random
from math import isnan, nan

import numpy as np
import pytest

from dualvae_model.events.history import NO_HISTORY, History
from dualvae_model.events.rows import EventRows, Row
from dualvae_model.events.signals import Signal

NO, VIEW, LIKE, BOUGHT = Signal.REJECTION, Signal.VIEW, Signal.LIKE, Signal.PURCHASE


def occasions(history):
    sequence = history.sequence
    assert (
        np.diff(sequence.occasions, prepend=-1).clip(0, 1).cumsum() - 1 == sequence.occasions
    ).all()
    steps = range(len(set(sequence.occasions)))
    return [sorted(sequence.items[sequence.occasions == step].tolist()) for step in steps]


def as_documented(rows):
    """One item's signal, count and time, from the words of docs/input-files.md."""

    def latest(chosen):
        return max((-1 if isnan(row.time) else row.time for row in chosen), default=-2)

    interest = [row for row in rows if row.signal != NO]
    against = [row for row in rows if row.signal == NO and row.units >= 0]
    in_favour = [row for row in interest if row.signal == LIKE or row.rated]
    returned = any(row.units for row in rows) and sum(row.units for row in rows) <= 0
    if returned or (against and latest(against) >= latest(in_favour)):
        return NO, None, latest(rows)
    counts = {}
    for number, row in enumerate(interest):
        alone = isnan(row.time) and not row.order
        key = number if alone else (str(row.time), row.order or -row.session)
        counts[key] = max(counts.get(key, 0), row.repeats)
    return max(row.signal for row in interest), sum(counts.values()), latest(interest)


@pytest.mark.parametrize(("length", "items", "trials"), [(12, 3, 400), (900, 200, 3)])
def test_histories_follow_the_documented_rule(length, items, trials):
    chance = random.Random(0)
    kinds = [(VIEW, 0), (LIKE, 0), (BOUGHT, 1), (BOUGHT, 2), (NO, -1), (NO, 0), (NO, 1)]
    for _ in range(trials):
        rows = [
            Row(
                chance.randrange(items),
                signal,
                chance.choice([nan, 1.0, 2.0, 3.0]),
                units,
                *map(chance.choice, ([False, False, True], [1, 1, 3], [0, 0, 1, 2], [0, 1, 2])),
            )
            for signal, units in chance.choices(kinds, [6, 2, 4, 2, 2, 1, 1], k=length)
        ]
        history = NO_HISTORY.plus(rows)
        assert history.items.tolist() == sorted({row.item for row in rows})
        for place, item in enumerate(history.items):
            signal, count, time = as_documented([row for row in rows if row.item == item])
            steps = history.sequence.items == item
            assert (
                history.signals[place] == history.sequence.signals[steps].max(initial=0) == signal
            )
            assert np.nan_to_num(history.times[place], nan=-1) == time
            assert (
                count is None
                or history.counts[place] == history.sequence.repeats[steps].sum() == count
            )
        assert sum(map(len, occasions(history))) == len(history.sequence.items)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            [Row(5, VIEW, 9), Row(7, VIEW, 1), Row(3, VIEW, 1), Row(8, VIEW, nan)],
            [[8], [7], [3], [5]],
        ),
        ([Row(2, VIEW, 1, session=4), Row(2, VIEW, 2, session=4)], [[2], [2]]),
        ([Row(2, VIEW, nan, session=4), Row(2, VIEW, nan, session=4)], [[2], [2]]),
        ([Row(2, VIEW, 1), Row(3, VIEW, 1), Row(2, LIKE, 1)], [[3], [2]]),
        ([Row(i, BOUGHT, 1, order=7 + i % 2) for i in range(1, 5)], [[1, 3], [2, 4]]),
        ([Row(1, VIEW, 1), Row(2, VIEW, 2), Row(3, VIEW, 3), Row(2, NO, 4)], [[1], [3]]),
    ],
    ids=["time", "session", "undated session", "duplicate", "orders", "rejected"],
)
def test_occasions(rows, expected):
    assert occasions(NO_HISTORY.plus(rows)) == expected


def test_undated_rows_without_a_meaningful_order_are_one_occasion():
    history = History.of(EventRows.of([(1, VIEW, nan), (2, VIEW, nan)]), ordered=False)
    assert occasions(history.plus([(4, VIEW, 5)]).plus_chosen([3])) == [[1, 2], [4], [3]]


def test_a_posted_history_comes_last_and_keeps_its_repeats():
    own = NO_HISTORY.plus([(1, VIEW, 4e9), (2, NO, 1)])
    posted = own.plus_chosen([1, 3, 3, 2], 100)
    assert occasions(posted) == [[1], [1], [3], [3]]
    assert (posted.counts.tolist()[::2], posted.rejections().tolist()) == ([2, 2], [2])
    assert occasions(NO_HISTORY.plus_chosen([3, 1, 3])) == [[3], [1], [3]]
