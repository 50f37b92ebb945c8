"""An explanation in words: `summary` for an engineer, and `reason` for a customer."""

from collections.abc import Sequence

from dualvae_model.catalogue.items import Catalogue
from dualvae_model.events.signals import Signal
from dualvae_model.explaining.parts import Breakdown, Citation
from dualvae_model.live import LiveModel

# A user's best items score about 1.
WEAK_SCORE = 0.25
MOSTLY = 0.5
# A customer is told of at most two items, and of the second only if it adds this much of the first.
SECOND_REASON = 0.25

VERBS = {
    Signal.INTEREST: "chose",
    Signal.VIEW: "viewed",
    Signal.CLICK: "clicked on",
    Signal.WATCH: "watched",
    Signal.PLAY: "played",
    Signal.RATING: "rated",
    Signal.LIKE: "liked",
    Signal.PURCHASE: "bought",
}


def summary(live: LiveModel, item: int, breakdown: Breakdown, *, personal: bool) -> str:
    if not personal:
        return "This score comes from popularity alone: we know of nothing that interested you."
    parts, citations = breakdown.latent + breakdown.links, breakdown.citations
    score, leader = float(parts.sum()), int(parts.argmax())
    if not citations or score <= 0:
        sentence = "the evidence is weak: nothing in your history points to this item"
    else:
        deeds = f"you {_deeds(live.catalogue, citations)}"
        topic = _topic(live, leader, item, citations)
        if breakdown.terms.get("popularity", 0) >= MOSTLY * score:
            sentence = f"mostly its popularity; also, {deeds}"
        elif score < WEAK_SCORE and not live.scorer.dualvae.saturates:
            closest = f", and closest to your interest in {topic}" if topic else ""
            sentence = f"the evidence is weak{closest}: {deeds}"
        elif topic:
            extent = "mostly" if parts[leader] >= MOSTLY * score else "partly"
            sentence = f"{extent} your taste for {topic}: {deeds}"
        else:
            sentence = f"because {deeds}"
    if item >= live.first_new_item:
        return f"This item is new, and is known only by its title and categories; {sentence}."
    return f"{sentence[0].upper()}{sentence[1:]}."


def reason(catalogue: Catalogue, item: int, citations: Sequence[Citation]) -> str:
    """It names only things that the customer did."""
    if not citations:
        return "You might like this."
    first, *others = citations[:2]
    if first.item == item:
        return f"You {_deed(first.signal, 'this')} before."
    told = [c for c in others if c.item != item and c.score >= SECOND_REASON * first.score]
    return f"Because you {_deeds(catalogue, [first, *told])}."


def _topic(live: LiveModel, aspect: int, item: int, citations: Sequence[Citation]) -> str | None:
    """What to call the leading aspect, in words that fit both the pick and a cited item."""
    catalogue, described = live.catalogue, live.bundle.manifest.aspects[aspect]
    own = set(catalogue.categories[item])
    shared = [own.intersection(catalogue.categories[c.item]) for c in citations]
    name = live.aspect_names[aspect]
    if name != described.name:  # The operator's own name.
        named = catalogue.categories_in(name)
        if live.scorer.top_aspects[item] == aspect and any(named <= both for both in shared):
            return name
    fitting = ([c for c in described.top_categories if c in both][:2] for both in shared)
    return ", ".join(next(filter(None, fitting), ())) or None


def _deeds(catalogue: Catalogue, citations: Sequence[Citation]) -> str:
    by_signal: dict[Signal, list[str]] = {}
    for citation in citations:
        by_signal.setdefault(citation.signal, []).append(catalogue.label(citation.item))
    return _series([_deed(signal, _series(labels)) for signal, labels in by_signal.items()])


def _deed(signal: Signal, what: str) -> str:
    return f"added {what} to your cart" if signal == Signal.CART else f"{VERBS[signal]} {what}"


def _series(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
