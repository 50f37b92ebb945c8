"""Choose the blend's settings on the held-out cases, one setting at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
from cachetools import LRUCache

from dualvae_model.arrays import Floats
from dualvae_model.terms.blend import REPEATS, Blend
from dualvae_training.terms.fitter import WEIGHTS, Choices, Setting, TermFitter
from dualvae_training.validation.calibration import Fitters, blend_of, in_use, sizes_in
from dualvae_training.validation.pool import Pool

ROUNDS = 2
# In standard errors: the gain that moves a setting, that keeps a term, and that keeps a setting
# which all terms read away from its neutral value.
TO_MOVE, TO_KEEP, TO_DEPART = 0.5, 1.5, 2.5
NEUTRAL = {"trend": 0, "view_weight": 1}
# The share of accuracy that may go to showing new items, which validation sees only as a cost.
NEW_ITEM_BUDGET = 0.01


class Tuner:
    def __init__(self, fitters: Fitters, pool: Pool, start: Choices, fixed: Iterable[str]) -> None:
        self.fitters, self.pool, self.choices = fitters, pool, dict(start)
        settings = {name: s for fitter in fitters for name, s in fitter.settings.items()}
        self.free = {name: s for name, s in settings.items() if s.grid and name not in fixed}
        self._values: dict[str, LRUCache[tuple[float, ...], tuple[Floats, Floats]]] = {
            fitter.name: LRUCache(4) for fitter in fitters
        }
        self._merits: dict[tuple[float, ...], Floats] = {}

    def tune(self) -> Choices:
        boost = self.free.pop("new_item_boost", None)
        if boost:
            self.choices["new_item_boost"] = 0
        # The weights of terms that a blend can do without.
        optional = [f"{f.name}_weight" for f in self.fitters if f.scale == "mean"]
        optional = [name for name in optional if name in self.free]
        for _ in range(ROUNDS):
            before = dict(self.choices)
            self._scale_together(optional)
            for name in sorted(self.free, key=lambda name: not name.endswith("_weight")):
                if self._matters(name):
                    self._move(name, self.free[name])
            if self.choices == before:
                break
        neutral = {name: value for name, value in NEUTRAL.items() if name in self.free}
        for name, value in (dict.fromkeys(optional, 0) | neutral).items():
            caution = TO_DEPART if name in neutral else TO_KEEP
            if self._gain(self.choices, {**self.choices, name: value}, caution) <= 0:
                self.choices[name] = value
        if boost:
            self._spend_on_new_items(boost)
        return self.choices

    def blend(self, choices: Choices) -> Blend:
        sizes = {name: term[1] for name, term in self._terms(choices).items()}
        return blend_of(in_use(self.fitters, choices), choices, sizes)

    def merits(self, choices: Choices) -> Floats:
        """Each case's accuracy."""
        if (key := tuple(choices.values())) not in self._merits:
            terms = self._terms(choices)
            values, sizes = ({name: term[n] for name, term in terms.items()} for n in (0, 1))
            scores = self.blend(choices).total(values, sizes, self.pool.seen)
            self._merits[key] = self.pool.merits(scores)
        return self._merits[key]

    def _terms(self, choices: Choices) -> dict[str, tuple[Floats, Floats]]:
        fitters = in_use(self.fitters, choices)
        judged = (fitter for fitter in fitters if self.pool.with_seen or fitter.name != REPEATS)
        return {fitter.name: self._term(fitter, choices) for fitter in judged}

    def _term(self, fitter: TermFitter[object], choices: Choices) -> tuple[Floats, Floats]:
        """A term's values and sizes. Most tries leave all terms but one as they were."""
        pool, known = self.pool, self._values[fitter.name]
        blend_only = (f"{fitter.name}_weight", "latent_weight", "seen_weight")
        key = tuple(choices[name] for name in fitter.settings if name not in blend_only)
        if key not in known:
            values = fitter.values(choices, pool)
            among = pool.most_linked if fitter.scale == "history" else pool.unseen
            known[key] = values, sizes_in(values, among)
        return known[key]

    def _matters(self, name: str) -> bool:
        """Whether the cases could tell one value of a setting from another."""
        data = self.fitters[0].data
        if name.startswith((REPEATS, "seen")) and not self.pool.with_seen:
            return False
        if name.endswith("view_weight"):
            return 0 < data.view_share < 1
        if name.endswith("decay"):
            return self.pool.has_order
        return name != "trend" or data.clock is not None

    def _move(self, name: str, setting: Setting) -> None:
        now = self.choices[name]
        higher = [value for value in setting.grid if value > now]
        lower = [value for value in reversed(setting.grid) if value < now]
        self._take_best(({name: value} for value in side) for side in (higher, lower))

    def _scale_together(self, names: list[str]) -> None:
        """Moving one weight at a time cannot follow a ridge along which all of them grow."""

        def scaled(factor: float) -> Choices:
            wanted = {name: self.choices[name] * factor for name in names}
            return {name: min(WEIGHTS, key=lambda w: abs(w - v)) for name, v in wanted.items()}

        self._take_best(map(scaled, factors) for factors in ((2, 4, 8), (0.5, 0.25, 0.125)))

    def _take_best(self, directions: Iterable[Iterable[Choices]]) -> None:
        """Of the changes whose gain stands out from its noise, take the one that gains most."""
        tried = [choices for changes in directions for choices in self._while_better(changes)]
        caution = TO_MOVE if len(self.pool) >= 500 else 2 * TO_MOVE
        sure = [choices for choices in tried if self._gain(choices, self.choices, caution) > 0]
        self.choices = dict(max(sure, key=self._mean, default=self.choices))

    def _while_better(self, changes: Iterable[Choices]) -> Iterator[Choices]:
        last: Choices = self.choices
        for change in changes:
            if self._mean(choices := {**self.choices, **change}) <= self._mean(last):
                return
            yield (last := choices)

    def _spend_on_new_items(self, boost: Setting) -> None:
        least = (1 - NEW_ITEM_BUDGET) * self._mean(self.choices)
        for value in boost.grid:
            if self._mean({**self.choices, "new_item_boost": value}) < least:
                break
            self.choices["new_item_boost"] = value

    def _mean(self, choices: Choices) -> float:
        return float(self.merits(choices).mean())

    def _gain(self, choices: Choices, over: Choices, caution: float) -> float:
        """The mean gain, less `caution` times its standard error."""
        gains = self.merits(choices) - self.merits(over)
        return float(gains.mean() - caution * gains.std() / np.sqrt(len(gains)))
