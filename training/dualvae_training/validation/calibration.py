"""From the terms' relative weights to a blend under which a user's best items score about 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numba
import numpy as np

from dualvae_model.arrays import Floats, Mask
from dualvae_model.events.history import History
from dualvae_model.scoring import Scorer
from dualvae_model.selection import mean_of_best
from dualvae_model.terms.blend import DUALVAE, SIZE_SAMPLE, Blend
from dualvae_training.terms.fitter import Choices, TermFitter
from dualvae_training.terms.popularity import popularity_of

Fitters = Sequence[TermFitter[Any]]

FLOOR_QUANTILE = 0.1
SAMPLED_HISTORIES = 300


def in_use(fitters: Fitters, choices: Choices) -> Fitters:
    """The terms that have a weight, and those that set the scale of the others."""
    return [fitter for fitter in fitters if fitter.weight(choices) or fitter.scale == "history"]


def blend_of(fitters: Fitters, choices: Choices, sizes: Mapping[str, Floats]) -> Blend:
    """`sizes` has each scaled term's size for some histories."""
    scaled = sum(fitter.weight(choices) for fitter in fitters if fitter.scale != "none")
    weights, floors = {}, {}
    for fitter in fitters:
        name, weights[fitter.name] = fitter.name, fitter.weight(choices)
        if fitter.scale != "none":
            weights[name] /= scaled
            positive = sizes[name][sizes[name] > 0]
            if fitter.scale == "history":
                floors[name] = float(np.quantile(positive, FLOOR_QUANTILE)) if len(positive) else 1
            elif len(positive):
                weights[name] /= float(sizes[name].mean())
    return Blend(weights=weights, floors=floors, seen_weight=choices.get("seen_weight", 1))


def scorer_of(fitters: Fitters, choices: Choices, blend: Blend) -> Scorer:
    terms = {fitter.name: fitter.term(choices) for fitter in fitters}
    return Scorer(terms.pop(DUALVAE), terms, blend, popularity_of(fitters[0].data))


def calibrated(fitters: Fitters, choices: Choices, histories: Sequence[History]) -> Scorer:
    """The scorer whose terms' sizes are measured on the first of these histories."""
    floors = {fitter.name: 0.0 for fitter in fitters if fitter.scale == "history"}
    scorer = scorer_of(fitters, choices, Blend(weights={}, floors=floors))
    sizes: dict[str, list[float]] = {fitter.name: [] for fitter in fitters}
    for history in histories[:SAMPLED_HISTORIES]:
        profile = scorer.profile(history)
        for name, size in profile.sizes.items():
            sizes[name].append(size)
        for name in profile.term_values.keys() - floors:
            unseen = np.delete(profile.term_values[name].values, history.items)
            sizes[name].append(mean_of_best(unseen, SIZE_SAMPLE))
    arrays = {name: np.array(found, np.float32) for name, found in sizes.items()}
    blend = blend_of(fitters, choices, arrays)
    return Scorer(scorer.dualvae, scorer.terms, blend, scorer.popularity)


@numba.njit(cache=True, parallel=True)
def sizes_in(values: Floats, among: Mask) -> Floats:
    """The size of each row of a term's values, as a column."""
    sizes = np.empty((len(values), 1), np.float32)
    for row in numba.prange(len(values)):
        sizes[row, 0] = mean_of_best(values[row][among[row]], SIZE_SAMPLE)
    return sizes
