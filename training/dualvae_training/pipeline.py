"""One training, in steps: prepare, hold out, fit, validate, fit on everything, and assemble."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from dualvae_model.errors import UserError
from dualvae_model.scoring import Scorer
from dualvae_model.store.bundle import Bundle, Items, Manifest, Users, Validation
from dualvae_model.store.files import new_version
from dualvae_training.assembly.aspects import describe, previous_probabilities
from dualvae_training.assembly.items import catalogue_of
from dualvae_training.assembly.sketching import sketch_of, with_enough_probes
from dualvae_training.assembly.stored_lists import stored_lists
from dualvae_training.dataset import Interactions, ItemFacts
from dualvae_training.fitting.devices import pick_device
from dualvae_training.fitting.text import text_neighbours
from dualvae_training.logged import LogContents
from dualvae_training.logged_events import with_events
from dualvae_training.progress import Track, untracked
from dualvae_training.sequences import bounded, clock_of, order_matters
from dualvae_training.settings import Settings
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.dualvae import DualVaeFitter
from dualvae_training.terms.fitter import Choices, FitContext
from dualvae_training.terms.presets import FITTERS
from dualvae_training.validation.calibration import Fitters, calibrated, in_use, scorer_of
from dualvae_training.validation.split import hold_out
from dualvae_training.validation.validate import validate
from dualvae_training.words import term_matrix


@dataclass(frozen=True)
class Inputs:
    data: Interactions
    log: LogContents
    listed: Mapping[str, ItemFacts]  # The items file,
    listed_at: float = 0  # and when it was saved.
    fingerprint: str = ""
    synthetic: bool = False


class Prepared(NamedTuple):
    data: Interactions  # The files' rows with the logged events.
    items: Items
    facts: list[ItemFacts]
    training: TrainingData


class Learned(NamedTuple):
    scorer: Scorer
    fitters: Fitters
    choices: Choices
    validation: Validation | None


def train(
    inputs: Inputs,
    settings: Settings,
    previous: Bundle | None = None,
    track: Track = untracked,
) -> Bundle:
    """`previous` is the model whose aspects this one should continue."""
    prepared = prepare(inputs)
    data, pairs = prepared.data, prepared.training.user_items.nnz
    context = FitContext(
        settings.for_data(data.history_count, len(data.item_ids), pairs),
        pick_device(settings.device),
        settings.seed,
        track,
        previous_probabilities(previous, data.item_ids),
    )
    learned = learn(prepared, settings, context)
    manifest = _manifest(inputs, prepared, learned, previous)
    return assemble(manifest, prepared, learned.scorer, track)


def prepare(inputs: Inputs) -> Prepared:
    """Join the files and the log, and work out what all the terms learn from."""
    listed = inputs.listed.keys() | {change.item_id for _, change in inputs.log.item_changes}
    data = with_events(inputs.data, inputs.log.events, listed)
    _require_enough(data)
    items, facts = catalogue_of(data, inputs.listed, inputs.listed_at, inputs.log)
    sequences = bounded(data.sequences())
    training = TrainingData(
        sequences,
        clock_of(sequences, len(data.user_ids), data.ordered),
        len(data.item_ids),
        text_neighbours(facts, items.counts),
        term_matrix([f.categories or () for f in facts])[0],
        data.ordered and order_matters(sequences),
    )
    return Prepared(data, items, facts, training)


def learn(prepared: Prepared, settings: Settings, context: FitContext) -> Learned:
    """Fit without the held-out rows, choose the blend on those, and fit again on everything."""
    data, training = prepared.data, prepared.training
    split = hold_out(data, training, np.random.default_rng(settings.seed))
    known = training.with_rows(split.fitted)
    fitters: Fitters = [
        fitter for kind in FITTERS[settings.preset] if (fitter := kind(context)).applies(known)
    ]
    for fitter in fitters:
        fitter.fit(known)
    for _ in context.track([split], "Validating"):
        choices, blend, validation = validate(fitters, split, settings.blend)
    fitters = in_use(fitters, choices)
    for fitter in fitters:
        fitter.fit(training)
    if blend is None:
        histories = [data.histories_table[row] for row in range(min(data.history_count, 1000))]
        scorer = calibrated(fitters, choices, [h for h in histories if h.interest_count])
    else:
        scorer = scorer_of(fitters, choices, blend)
    return Learned(scorer, fitters, choices, validation)


def assemble(manifest: Manifest, prepared: Prepared, scorer: Scorer, track: Track) -> Bundle:
    """Add what makes serving quick: the sketch for shortlists, and each user's list."""
    data = prepared.data
    histories = data.histories_table.first(len(data.user_ids))
    for _ in track([histories], "Listing each user's best items"):
        if sketch := sketch_of(scorer.dualvae):
            sketch = with_enough_probes(scorer, sketch, data.histories_table)
        lists = stored_lists(scorer, sketch, histories)
    terms = (scorer.dualvae, dict(scorer.terms), scorer.popularity)
    return Bundle(manifest, *terms, Users(data.user_ids), prepared.items, histories, sketch, lists)


def _require_enough(data: Interactions) -> None:
    interest = data.signals > 0
    histories, items = (
        np.count_nonzero(np.bincount(c[interest])) for c in (data.histories, data.items)
    )
    if histories < 2 or items < 2:
        raise UserError(
            f"Too little to learn from: the rows show interest from {histories} user(s) in "
            f"{items} item(s). Training needs at least two of each."
        )


def _manifest(
    inputs: Inputs, prepared: Prepared, learned: Learned, previous: Bundle | None
) -> Manifest:
    (data, items, facts, _), fitter, created = prepared, learned.fitters[0], time.time()
    assert isinstance(fitter, DualVaeFitter)
    context, interests = fitter.context, int(items.counts.sum())
    earlier = [
        previous.manifest.aspects[n] if previous and n >= 0 else None for n in fitter.forerunners
    ]
    probabilities = learned.scorer.dualvae.item_probabilities
    return Manifest(
        version=new_version(created),
        created=created,
        synthetic=inputs.synthetic,
        fingerprint=inputs.fingerprint,
        log_id=inputs.log.log_id,
        log_position=inputs.log.position,
        log_stamp=inputs.log.stamp,
        decimal_ids=sorted(inputs.log.decimal_ids),
        counts={
            "users": len(data.user_ids),
            "anonymous_histories": data.history_count - len(data.user_ids),
            "items": len(items.ids),
            "new_items": len(items.ids) - len(data.item_ids),
            "interactions": interests,
            "rejections": len(data.items) - interests,
            "file_pairs": len(inputs.data.items),
            "logged_events": len(inputs.log.events),
        },
        settings={"preset": context.settings.preset, "seed": context.seed}
        | {"device": context.device.type}
        | asdict(context.settings)
        | {name: learned.choices[name] for f in learned.fitters for name in f.settings},
        blend=learned.scorer.blend,
        aspects=describe(probabilities, items.counts, items.ids, facts, earlier),
        validation=learned.validation,
        rating_rule=data.rating_rule,
    )
