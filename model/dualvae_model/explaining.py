"""Why a pair has its score: by aspect, by history item, and in one sentence."""

from dataclasses import dataclass

import numpy as np

from dualvae_model.arrays import Floats, best, shortest_floats
from dualvae_model.events.history import History
from dualvae_model.events.signals import Signal
from dualvae_model.live import LiveModel
from dualvae_model.results import AspectScore, Because, Explanation
from dualvae_model.terms import kernels
from dualvae_model.terms.profiles import Personal, Profile, by_aspect

REASONS = 3
# On the default model's scale, a user's best items score about 1.
WEAK_SCORE = 0.25
MOSTLY = 0.5

VERBS = {
    Signal.INTEREST: "chose",
    Signal.VIEW: "viewed",
    Signal.CLICK: "clicked on",
    Signal.WATCH: "watched",
    Signal.PLAY: "played",
    Signal.RATING: "rated",
    Signal.CART: "added to your cart",
    Signal.LIKE: "liked",
    Signal.PURCHASE: "bought",
}


@dataclass(frozen=True)
class Reason:
    item: int
    score: float
    aspect: int
    signal: Signal


@dataclass(frozen=True)
class Breakdown:
    """By aspect, `latent + links` is `parts`, whose sum is `score`."""

    score: float
    parts: Floats
    latent: Floats
    links: Floats
    reasons: list[Reason]


def explanation(live: LiveModel, history: History, item: int, boost: Floats | None) -> Explanation:
    """All but the user's id, the review and the ignored ids, which the caller knows."""
    profile, catalogue = live.scorer.profile(history), live.catalogue
    breakdown = break_down(profile, item, boost)
    scores = breakdown.parts
    of_user = np.full_like(scores, 1 / len(scores))
    if isinstance(profile, Personal):
        of_user = profile.encoding.probabilities
    shares = scores / breakdown.score if breakdown.score > 0 else np.zeros_like(scores)
    of_item = live.scorer.weights.item_probabilities[item]
    columns = [scores, shares, breakdown.latent, breakdown.links, of_user, of_item]
    rows = shortest_floats(np.column_stack(columns).astype(np.float32))
    return Explanation(
        user=None,
        item=catalogue.ids[item],
        title=catalogue.titles[item],
        model=live.version,
        source="personal" if history.interest_count else "popular",
        score=shortest_floats(np.array([breakdown.score], np.float32))[0],
        seen=item in history.items,
        new=item >= live.first_new_item,
        aspects=[
            AspectScore(aspect, live.aspect_names[aspect], *rows[aspect])
            for aspect in best(scores, len(scores)).tolist()
        ],
        because=[
            Because(catalogue.ids[r.item], catalogue.titles[r.item], r.score, r.aspect)
            for r in breakdown.reasons
        ],
        summary=summary(live, profile, item, breakdown),
        review=None,
        ignored=[],
    )


def break_down(profile: Profile, item: int, boost: Floats | None) -> Breakdown:
    latents, links, shares = profile.split(np.array([item], np.int32))
    scores, parts = by_aspect(latents + links, shares, boost)
    shares = shares[0] if boost is None else shares[0] * boost
    reasons = []
    if isinstance(profile, Personal):
        evidence, by_source = profile.evidence, attribution(profile, item, latents[0])
        totals = (by_source @ shares) * (evidence.items != item)
        reasons = [
            Reason(
                evidence.items.item(row),
                totals.item(row),
                int((by_source[row] * shares).argmax()),
                Signal(evidence.signals.item(row)),
            )
            for row in best(totals, REASONS).tolist()
            if totals.item(row) > 0
        ]
    return Breakdown(scores[0], parts[0], latents * shares, links * shares, reasons)


def attribution(profile: Personal, item: int, latent: float) -> Floats:
    """Each history item's part in the score as each aspect sees it, as (history, aspects).

    A link belongs to its source. The latent part is shared among the items that pull the aspect's
    latent towards this item's, in proportion to their pull.
    """
    scorer, sources, strengths = profile.scorer, profile.evidence.items, profile.strengths
    target = scorer.weights.item_latents[item].astype(np.float32)
    pulls = scorer.encoder.pulls(profile.encoding, sources, strengths, target)
    links = kernels.links_into(*scorer.links, sources, item) * strengths
    return kernels.shared_out(pulls, latent, links, profile.links_scale)


def summary(live: LiveModel, profile: Profile, item: int, breakdown: Breakdown) -> str:
    if not isinstance(profile, Personal):
        return "This score comes from popularity alone: we know of nothing that interested you."
    scores, formula = breakdown.parts.tolist(), live.scorer.formula
    if not breakdown.reasons or (largest := max(scores)) <= 0:
        sentence = "the evidence is weak: nothing in your history points to this item"
    else:
        name = live.aspect_names[scores.index(largest)]
        if breakdown.score < WEAK_SCORE and not formula.published:
            lead = f"the evidence is weak, and closest to your interest in {name}"
        else:
            # The parts of a score all have its sign.
            extent = "mostly" if largest >= MOSTLY * breakdown.score else "partly"
            lead = f"{extent} your taste for {name}"
        sentence = f"{lead}: you {_deeds(live, breakdown.reasons)}"
    lender = int(live.bundle.items.lenders[item])
    if lender >= 0:
        like = live.catalogue.label(lender)
        return f"This item is new, so its evidence is borrowed from items like {like}; {sentence}."
    return f"{sentence[0].upper()}{sentence[1:]}."


def _deeds(live: LiveModel, reasons: list[Reason]) -> str:
    by_signal: dict[Signal, list[str]] = {}
    for reason in reasons:
        by_signal.setdefault(reason.signal, []).append(live.catalogue.label(reason.item))
    return _series([f"{VERBS[signal]} {_series(labels)}" for signal, labels in by_signal.items()])


def _series(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
