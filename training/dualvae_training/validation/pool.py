"""Each validation case's likely items, so that trying a blend is only arithmetic on them."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask, best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.retrieval.shortlists import shortlist
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.scoring import Scorer
from dualvae_model.terms.links import Links, link_totals
from dualvae_model.terms.sources import Sources
from dualvae_model.terms.term import Term
from dualvae_training.parallel import for_rows
from dualvae_training.validation.split import Case

UNSEEN, SEEN = 200, 60
# More cases would tell smaller gains from noise, and take longer.
ENOUGH_CASES = 4000
# A target at this rank counts half as much as one at the top.
HALVING_RANK = 8
# Lists with seen items are judged too if this share of the targets, and this many, are repeats.
LEAST_REPEAT_SHARE, FEWEST_REPEATS = 0.02, 20


def has_repeats(cases: Sequence[Case]) -> bool:
    repeats = sum(len(np.intersect1d(case.targets, case.history.items, True)) for case in cases)
    targets = sum(len(case.targets) for case in cases)
    return repeats >= max(FEWEST_REPEATS, LEAST_REPEAT_SHARE * targets)


class Pool:
    """Arrays of (cases, candidates). A case with no target among its candidates is left out."""

    def __init__(self, cases: Sequence[Case], scorer: Scorer, sketch: Sketch, with_seen: bool):
        self.with_seen = with_seen
        rules = Rules(np.ones(scorer.item_count, bool))
        width = UNSEEN + SEEN * with_seen

        def candidates(row: int) -> tuple[Indices, Mask, Mask, Floats, Floats] | None:
            case, profile = cases[row], scorer.profile(cases[row].history)
            items = shortlist(profile, sketch, rules.eligible(case.history), None, UNSEEN, True)[0]
            items = items[best(profile.scores(items), UNSEEN)]
            if with_seen:
                own = profile.sources.items
                items = np.append(items, own[best(profile.scores(own), SEEN)])
            table = np.zeros((3, scorer.item_count), np.float32)
            table[0, case.targets], table[1, profile.most_linked] = case.gains, 1
            table[2, case.history.items] = 1
            gains, linked, seen = table.take(items, axis=1)
            if not gains.any():
                return None
            totals = [case.gains @ (1 - table[2, case.targets]), case.gains.sum()]
            return items, linked > 0, seen > 0, gains, np.array(totals, np.float32)

        results = enumerate(for_rows(candidates, len(cases)))
        found = dict(islice(((row, result) for row, result in results if result), ENOUGH_CASES))
        self.sources = [Sources.of(cases[row].history) for row in found]
        self.items = np.zeros((len(found), width), np.int32)
        self.gains = np.zeros(self.items.shape, np.float32)
        self.most_linked, self.seen, self.filled = np.zeros((3, *self.items.shape), bool)
        self._total_gains = np.zeros((len(found), 2), np.float32)  # Of unseen targets, and of all.
        for row, (items, linked, seen, gains, self._total_gains[row]) in enumerate(found.values()):
            part = np.s_[row, : len(items)]
            self.items[part], self.gains[part], self.filled[part] = items, gains, True
            self.most_linked[part], self.seen[part] = linked, seen
        self.unseen = self.filled & ~self.seen
        self._offsets = np.cumsum([0, *map(len, self.sources)])
        self._columns = [
            np.concatenate([getattr(sources, name) for sources in self.sources] or [[]])
            for name in ("items", "ages", "signals")
        ]

    @property
    def has_order(self) -> bool:
        return bool(self._columns[1].max() > 1)

    def __len__(self) -> int:
        return len(self.sources)

    def each(self, score: Callable[[Sources, Indices], Floats]) -> Floats:
        """The values that a function gives each case's candidates."""
        rows = for_rows(lambda row: score(self.sources[row], self.items[row]), len(self))
        return np.stack(list(rows))

    def values(self, term: Term) -> Floats:
        if isinstance(term, Links) and not term.weighting.half_life:
            sources, ages, signals = self._columns
            histories = (self._offsets, sources, term.weighting.weigh(ages, signals))
            table = (term.offsets, term.targets, term.weights)
            return _link_totals(table, histories, np.float32(term.averaging), self.items)
        return self.each(lambda sources, items: term.score(sources).values.take(items))

    def merits(self, scores: Floats) -> Floats:
        """Each case's accuracy under these scores, for a default list and for one with repeats."""
        merits = _discounted_gains(scores, self.gains, self.unseen, self._total_gains[:, 0])
        if self.with_seen:
            merits += _discounted_gains(scores, self.gains, self.filled, self._total_gains[:, 1])
        return merits


Sparse = tuple[NDArray[np.int64], Indices, Floats]


@numba.njit(cache=True, parallel=True)
def _link_totals(table: Sparse, histories: Sparse, averaging: Any, items: Indices) -> Floats:
    totals, (offsets, sources, strengths) = np.empty(items.shape, np.float32), histories
    for row in numba.prange(len(items)):
        part = slice(offsets[row], offsets[row + 1])
        totals[row] = link_totals(*table, sources[part], strengths[part], averaging)[items[row]]
    return totals


@numba.njit(cache=True, fastmath=True)
def _discounted_gains(scores: Floats, gains: Floats, eligible: Mask, totals: Floats) -> Floats:
    """Counting the scores above each target is cheaper than sorting them all."""
    merits = np.zeros(len(scores), np.float32)
    for row in range(len(scores)):
        line, allowed = scores[row], eligible[row]
        for place in range(len(line)):
            if gains[row, place] and allowed[place]:
                own, rank = line[place], -1
                for other in range(len(line)):
                    rank += (line[other] >= own) & allowed[other]
                discount = 1 / (1 + (rank / HALVING_RANK) ** 1.25)
                merits[row] += gains[row, place] * discount / min(totals[row], HALVING_RANK * 2)
    return merits
