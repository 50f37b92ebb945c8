"""One training: hold out, fit, choose the blend, finish on everything, assemble a bundle."""

import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.sparse import csr_array

from dualvae_model.arrays import Indices
from dualvae_model.errors import UserError
from dualvae_model.store.bundle import Bundle, Items, Manifest, Users, Validation
from dualvae_model.store.files import new_version
from dualvae_model.terms.profiles import Scorer
from dualvae_training.assembly.aspects import align, describe, previous_probabilities
from dualvae_training.assembly.fitted import Fitted, to_numpy
from dualvae_training.assembly.new_items import find_lenders, with_new_items
from dualvae_training.assembly.sketching import sketch_of, with_enough_probes
from dualvae_training.assembly.stored_lists import heads_of
from dualvae_training.dataset import Interactions, ItemFacts
from dualvae_training.fitting.devices import pick_device
from dualvae_training.fitting.dualvae import Fit, schedule
from dualvae_training.fitting.links import fit_links
from dualvae_training.fitting.popularity import popularity_of
from dualvae_training.logged import LogContents
from dualvae_training.logged_events import with_events
from dualvae_training.logged_items import known_items
from dualvae_training.progress import Track, untracked
from dualvae_training.settings import PUBLISHED_BLEND, Blend, Settings
from dualvae_training.validation.split import Split, histories_of, hold_out, interest_matrix
from dualvae_training.validation.tuning import choose_blend, validate

FINISHING_SHARE = 0.25


@dataclass(frozen=True)
class Inputs:
    data: Interactions
    log: LogContents
    listed: Mapping[str, ItemFacts]  # The items file,
    listed_at: float = 0  # and when it was saved.
    fingerprint: str = ""
    synthetic: bool = False


def train(
    inputs: Inputs,
    settings: Settings,
    previous: Bundle | None = None,
    track: Track = untracked,
) -> Bundle:
    """`previous` is the model whose aspects this one should continue."""
    listed = inputs.listed.keys() | {change.item_id for _, change in inputs.log.item_changes}
    data = with_events(inputs.data, inputs.log.events, listed)
    everything = np.ones(len(data.items), bool)
    user_items = interest_matrix(data, everything)
    counts = user_items.sum(axis=0).astype(np.int32)
    _require_enough(user_items)
    before = previous_probabilities(previous, data.item_ids)

    split = hold_out(data, np.random.default_rng(settings.seed))
    known = interest_matrix(data, split.fitted)
    fit_settings = settings.for_data(data.history_count, len(data.item_ids), user_items.nnz)
    fit = Fit(known, fit_settings, pick_device(settings.device), settings.seed, before)
    fit.run(known, track(schedule(fit_settings.epochs), "Fitting"))
    for _ in track([split], "Validating"):
        blend, validation = _validated(fit, data, split, known, settings.blend)
    # The more pairs the fit has yet to see, the longer it goes on.
    share = max(FINISHING_SHARE, 3 * (1 - split.fitted.mean()))
    finishing = schedule(math.ceil(share * fit_settings.epochs), resumed=True)
    fit.run(user_items, track(finishing, "Finishing on all the data"))
    order, forerunners = align(to_numpy(fit.items.frozen.probabilities.T), before, counts)
    fit.reorder_aspects(order)
    for _ in track([fit], "Linking items"):
        fitted = Fitted.of(
            fit,
            fit_links(user_items, fit_settings.neighbours, fit.device),
            popularity_of(data, everything),
        )
        all_histories = data.histories_table
        scorer = fitted.scorer(blend, all_histories)

    items, facts, lenders = _catalogue(inputs, data, counts)
    weights, user_count = with_new_items(scorer.weights, lenders), len(data.user_ids)
    if lenders.shape[0]:
        scorer = Scorer(weights, scorer.formula, sketch_of(weights, scorer.formula))
    histories = all_histories.first(user_count)
    for _ in track([histories], "Listing each user's best items"):
        scorer.sketch = with_enough_probes(scorer, all_histories)
        heads = heads_of(scorer, histories)
    earlier = [previous.manifest.aspects[n] if previous and n >= 0 else None for n in forerunners]
    created = time.time()
    manifest = Manifest(
        version=new_version(created),
        created=created,
        synthetic=inputs.synthetic,
        fingerprint=inputs.fingerprint,
        log_id=inputs.log.log_id,
        log_position=inputs.log.position,
        log_stamp=inputs.log.stamp,
        counts={
            "users": user_count,
            "anonymous_histories": data.history_count - user_count,
            "items": len(items.ids),
            "new_items": lenders.shape[0],
            "interactions": user_items.nnz,
            "rejections": len(data.items) - user_items.nnz,
            "file_pairs": len(inputs.data.items),
            "logged_events": len(inputs.log.events),
        },
        settings={"preset": settings.preset, "seed": settings.seed, "device": fit.device.type}
        | asdict(fit_settings)
        | blend.model_dump(),
        formula=scorer.formula,
        aspects=describe(weights.item_probabilities, items.counts, items.ids, facts, earlier),
        validation=validation,
        rating_rule=data.rating_rule,
    )
    users = Users(data.user_ids)
    return Bundle(manifest, weights, users, items, histories, scorer.sketch, heads)


def _require_enough(user_items: csr_array) -> None:
    histories, items = (np.count_nonzero(user_items.sum(axis=axis)) for axis in (1, 0))
    if histories < 2 or items < 2:
        raise UserError(
            f"Too little to learn from: the rows show interest from {histories} user(s) in "
            f"{items} item(s). Training needs at least two of each."
        )


def _validated(
    fit: Fit, data: Interactions, split: Split, known: csr_array, start: Blend
) -> tuple[Blend, Validation | None]:
    fit_settings = fit.users.side.settings
    blend = PUBLISHED_BLEND if fit_settings.preset == "paper" else start
    if not len(split.judged):
        return blend, None
    fitted = Fitted.of(
        fit,
        fit_links(known, fit_settings.neighbours, fit.device),
        popularity_of(data, split.fitted),
    )
    kept, held = (histories_of(data, m, data.history_count) for m in (~split.held, split.held))
    histories = [kept[row] for row in split.judged]
    truths = [held[row].items for row in split.judged]
    if fit_settings.preset != "paper":
        blend = choose_blend(fitted, blend, histories, truths, timed=split.timed)
    scorer = fitted.scorer(blend, kept)
    return blend, Validation(
        held_out=split.description,
        users=len(histories),
        model=validate(scorer, histories, truths, popular=False),
        popularity=validate(scorer, histories, truths, popular=True),
    )


def _catalogue(
    inputs: Inputs, data: Interactions, counts: Indices
) -> tuple[Items, list[ItemFacts], csr_array]:
    """The trained items and then the new ones, their facts as of now, and the new ones' lenders."""
    filed, current, superseded = known_items(
        data.facts, inputs.listed, inputs.listed_at, inputs.log
    )
    trained = set(data.item_ids)
    new_ids = [i for i, f in current.items() if i not in trained and (f.title or f.categories)]
    ids = data.item_ids + new_ids
    facts = [current.get(item_id, ItemFacts()) for item_id in ids]
    lenders = find_lenders(facts[: len(trained)], facts[len(trained) :], counts)
    nearest = np.full(len(ids), -1, np.int32)
    if new_ids:
        nearest[len(trained) :] = np.where(np.diff(lenders.indptr), lenders.argmax(axis=1), -1)
    rows = [filed.get(item_id, ItemFacts()) for item_id in ids]
    items = Items(
        ids=ids,
        title=[row.title for row in rows],
        categories=[None if row.categories is None else list(row.categories) for row in rows],
        available=[row.available for row in rows],
        counts=np.pad(counts, (0, len(new_ids))),
        lenders=nearest,
        superseded=superseded,
    )
    return items, facts, lenders
