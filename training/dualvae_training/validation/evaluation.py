"""Score a served model against a file of later interactions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dualvae_model.arrays import Indices
from dualvae_model.errors import UserError
from dualvae_model.options import ListOptions, Seen
from dualvae_model.recommender import Recommender
from dualvae_training.dataset import Interactions
from dualvae_training.validation.metrics import CUTOFFS, figures


class Question(NamedTuple):
    """Whose list to ask for, and the items that it should hold. An unknown one is -1."""

    user_id: str | None
    history: list[str]
    seen: Indices
    truth: Indices


def evaluate(
    recommender: Recommender,
    test: Interactions,
    seen: Seen = "exclude",
    more_cutoffs: Sequence[int] = (),
) -> dict[str, float]:
    """The figures of the lists that the service gives, popular ones for unknown users included.

    A test item that the model does not know is a miss. One that `seen` keeps out of the list is
    left out. A file with no users is taken for sessions, and each step of each is a question.
    """
    live, depth = recommender.live, max(*CUTOFFS, *more_cutoffs)
    for cutoff in more_cutoffs:
        ListOptions.parse({"n": cutoff})
    indices = np.array([live.catalogue.index.get(i, -1) for i in test.item_ids], np.int32)
    asked = _of_users(recommender, test, indices) if test.user_ids else _of_sessions(test, indices)
    questions, seen_pairs = [], 0
    for question in asked:
        repeats = np.isin(question.truth, question.seen) & (question.truth >= 0)
        seen_pairs += int(repeats.sum())
        truth = question.truth if seen == "include" else question.truth[repeats == (seen == "only")]
        if len(truth):
            questions.append(question._replace(truth=truth))
    if not questions:
        raise UserError(
            "Nothing to evaluate: the test file has no user with an item of interest that is "
            + ("not new to them." if seen == "only" else "new to them. Is it the training file?")
        )

    def lists() -> Iterator[Indices]:
        if test.user_ids:
            user_ids = [str(question.user_id) for question in questions]
            yield from (row.ranked.items for row in recommender.lists(user_ids, n=depth, seen=seen))
            return
        for question in questions:
            items = recommender.recommend(history=question.history, n=depth, seen=seen).items
            yield np.array([live.catalogue.index[item.item] for item in items], np.int32)

    truths = [question.truth for question in questions]
    return figures(lists(), truths, live.scorer.item_count, more_cutoffs) | {
        "users": len(truths),
        "unknown_users": sum(not live.knows(q.user_id) for q in questions if q.user_id),
        "unknown_item_pairs": sum(int((truth < 0).sum()) for truth in truths),
        "already_seen_pairs": seen_pairs,
    }


def _of_users(recommender: Recommender, test: Interactions, indices: Indices) -> Iterator[Question]:
    for row, user_id in enumerate(test.user_ids):
        later = test.histories_table[row]
        truth = indices[later.items[later.signals > 0]]
        yield Question(user_id, [], recommender.live.history(user_id).items, truth)


def _of_sessions(test: Interactions, indices: Indices) -> Iterator[Question]:
    for row in range(test.history_count):
        rows = test.histories_table[row].sequence
        for occasion in range(1, rows.occasions.max(initial=0) + 1):
            before, now = (
                rows.items[rows.occasions < occasion],
                rows.items[rows.occasions == occasion],
            )
            history = [test.item_ids[item] for item in before]
            yield Question(None, history, indices[before], indices[np.unique(now)])
