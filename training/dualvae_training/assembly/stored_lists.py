"""The top of every user's list, worked out once at training instead of at each request."""

import numpy as np

from dualvae_model.arrays import Ranked
from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import Histories
from dualvae_model.retrieval.ranking import FEW_ITEMS, FIRST_PLACES, ranking
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.retrieval.stored_lists import StoredLists
from dualvae_model.scoring import Scorer
from dualvae_training.parallel import for_rows


def stored_lists(scorer: Scorer, sketch: Sketch | None, histories: Histories) -> StoredLists | None:
    """None are kept where lists come from scoring every item."""
    if sketch is None or scorer.item_count <= FEW_ITEMS:
        return None
    shape, rules = (len(histories), FIRST_PLACES), Rules(np.ones(scorer.item_count, bool))
    lists = StoredLists(
        np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.int8)
    )

    def list_of(row: int) -> Ranked | None:
        # People with one item are often most of a log, and few of them come back.
        if (history := histories[row]).interest_count < 2:
            return None
        return ranking(scorer.profile(history), sketch, rules, FIRST_PLACES)

    for row, ranked in enumerate(for_rows(list_of, len(histories))):
        if ranked and len(ranked) == FIRST_PLACES:
            lists.items[row], lists.scores[row], lists.aspects[row] = vars(ranked).values()
    return lists
