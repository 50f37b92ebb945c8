"""The top of every user's list, worked out once at training instead of at each request."""

import numpy as np

from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import Head, Histories
from dualvae_model.retrieval.ranking import FEW_ITEMS, HEAD, profile_ranking
from dualvae_model.store.bundle import Heads
from dualvae_model.terms.profiles import Personal, Scorer
from dualvae_training.parallel import for_rows


def heads_of(scorer: Scorer, histories: Histories) -> Heads:
    """None are kept where lists come from scoring every item."""
    shortlisted = scorer.item_count > FEW_ITEMS and len(scorer.blocks)
    count = len(histories.offsets) - 1 if shortlisted else 0
    heads = Heads(
        np.zeros((count, HEAD), np.int32),
        np.zeros((count, HEAD), np.float32),
        np.zeros((count, HEAD), np.int8),
        np.zeros((count, 2)),
    )
    rules = Rules(np.ones(scorer.item_count, bool))

    def head_of(row: int) -> Head | None:
        history = histories[row]
        # People with one item are often most of a log, and few of them come back.
        if history.interest_count < 2:
            return None
        profile = Personal(scorer, history)
        return Head(profile_ranking(profile, rules, HEAD), profile.sizes)

    for row, head in enumerate(for_rows(head_of, count)):
        if head and len(head.ranked) == HEAD:
            heads.items[row], heads.scores[row], heads.aspects[row] = vars(head.ranked).values()
            heads.sizes[row] = head.sizes
    return heads
