"""Score a served model against a file of later interactions."""

import numpy as np

from dualvae_model.errors import UserError
from dualvae_model.live import LiveModel
from dualvae_model.recommender import Recommender
from dualvae_training.dataset import Interactions
from dualvae_training.validation.metrics import CUTOFFS, figures
from dualvae_training.validation.split import histories_of


def evaluate(live: LiveModel, test: Interactions) -> dict[str, float]:
    """The figures of the lists that the service gives, popular ones for unknown users included.

    A test item that the model does not know is a miss. One that the user has already seen is left
    out, since no default list could hold it.
    """
    indices = np.array([live.catalogue.index.get(item_id, -1) for item_id in test.item_ids])
    tested = histories_of(test, test.signals > 0, len(test.user_ids))
    user_ids, truths, seen, unknown = [], [], 0, 0
    for row, user_id in enumerate(test.user_ids):
        history, items = live.history(user_id), indices[tested[row].items]
        truth = items[~np.isin(items, history.items)]
        seen += len(items) - len(truth)
        if len(truth):
            user_ids.append(user_id)
            truths.append(truth)
            unknown += not live.knows(user_id)
    if not truths:
        raise UserError(
            "Nothing to evaluate: the test file has no user with an item of interest that is "
            "new to them. Is it the training file?"
        )
    lists = (row.ranked.items for row in Recommender(live).lists(user_ids, n=max(CUTOFFS)))
    return figures(lists, truths, live.scorer.item_count) | {
        "users": len(truths),
        "unknown_users": unknown,
        "unknown_item_pairs": sum(int((truth < 0).sum()) for truth in truths),
        "already_seen_pairs": seen,
    }
