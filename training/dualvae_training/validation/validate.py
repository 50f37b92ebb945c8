"""The validation step: choose the blend on the held-out cases, and measure its lists."""

from collections.abc import Sequence

import numpy as np

from dualvae_model.arrays import best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.options import Seen
from dualvae_model.retrieval.ranking import ranking
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.scoring import Scorer
from dualvae_model.store.bundle import Validation
from dualvae_model.terms.blend import Blend
from dualvae_training.assembly.sketching import sketch_of
from dualvae_training.parallel import for_rows
from dualvae_training.terms.fitter import Choices
from dualvae_training.validation.calibration import Fitters, calibrated, in_use, scorer_of
from dualvae_training.validation.metrics import CUTOFFS, figures
from dualvae_training.validation.pool import Pool, has_repeats
from dualvae_training.validation.split import Case, HoldOut
from dualvae_training.validation.tuning import Tuner

FEWEST_CASES, MEASURED_CASES = 20, 3000


def validate(
    fitters: Fitters, split: HoldOut, fixed: Choices
) -> tuple[Choices, Blend | None, Validation | None]:
    """The blend's settings, the blend that they give, and its figures beside popularity's.

    `fixed` holds the settings that the user chose. With no cases, the others keep their start.
    """
    cases = [split.cases[n] for n in np.random.default_rng(0).permutation(len(split.cases))]
    with_seen = has_repeats(cases)
    choices: Choices = {
        name: value for f in fitters for name, value in f.start(with_seen).items()
    } | dict(fixed)
    if not cases:
        return choices, None, None
    scorer = calibrated(in_use(fitters, choices), choices, [case.history for case in cases])
    if (sketch := sketch_of(scorer.dualvae)) and len(cases) >= FEWEST_CASES:
        pool = Pool(cases, scorer, sketch, with_seen)
        if len(pool):
            tuner = Tuner(fitters, pool, choices, fixed)
            choices = tuner.tune()
            scorer = scorer_of(in_use(fitters, choices), choices, tuner.blend(choices))
            sketch = sketch_of(scorer.dualvae)
    cases = cases[-MEASURED_CASES:]  # Tuning takes its cases from the other end.
    count, *plain = _figures(scorer, sketch, cases, "exclude")
    repeated = _figures(scorer, sketch, cases, "include")[1:] if with_seen else (None, None)
    if not count:
        return choices, scorer.blend, None
    names = ("model", "popularity", "model_with_seen", "popularity_with_seen")
    found = dict(zip(names, (*plain, *repeated), strict=True))
    return choices, scorer.blend, Validation(held_out=split.description, users=count, **found)


def _figures(
    scorer: Scorer, sketch: Sketch | None, cases: Sequence[Case], seen: Seen
) -> tuple[int, dict[str, float], dict[str, float]]:
    """How many cases ask for an item that such a list may hold, our figures, and popularity's."""
    rules = Rules(np.ones(scorer.item_count, bool), seen=seen)
    truths = [case.targets[case.gains == 1] for case in cases]
    if seen == "exclude":
        truths = [
            np.setdiff1d(t, c.history.items, True) for t, c in zip(truths, cases, strict=True)
        ]
    rows = [row for row, truth in enumerate(truths) if len(truth)]
    if not rows:
        return 0, {}, {}

    histories, truths = [cases[row].history for row in rows], [truths[row] for row in rows]
    depth, longest = max(CUTOFFS), max(len(history.items) for history in histories)
    ours = for_rows(
        lambda row: ranking(scorer.profile(histories[row]), sketch, rules, depth).items, len(rows)
    )
    top = best(scorer.popularity.values, depth + longest).astype(np.int32)
    popular = (top[rules.eligible(history)[top]][:depth] for history in histories)
    count = scorer.item_count
    return len(rows), figures(ours, truths, count), figures(popular, truths, count)
