"""An explanation in words: `summary` for an engineer, and `reason` for a customer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dualvae_model.catalogue.items import Catalogue
from dualvae_model.events.history import History
from dualvae_model.events.signals import Signal
from dualvae_model.explaining.parts import CITED_ITEMS, Breakdown, Citation
from dualvae_model.live import LiveModel
from dualvae_model.terms.blend import POPULARITY, REPEATS

# A user's best items score 1 or more.
WEAK_SCORE = 0.25
MOSTLY = 0.5
TEXT_TERMS = ("text", "new_items")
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
# One word with a digit in it, but for the likes of "80s" and "3D".
_CODE = re.compile(r"(?!\d+'?s$|\d[A-Z]$)(?=.*\d)\S+")


class Topic(NamedTuple):
    name: str
    citations: list[Citation]  # Those that the name fits.


def summary(live: LiveModel, item: int, breakdown: Breakdown, history: History) -> str:
    """Where the score comes from, after anything that a reader must know about the item."""
    sentences = []
    if item in history.rejections():
        sentences.append("You rejected this item, so no list shows it.")
    if item >= live.first_new_item:
        sentences.append("This item is new, and is known only by its title and categories.")
    if history.interest_count:
        sentences.append(_evidence(live, item, breakdown))
    else:
        sentences.append(
            "This score comes from popularity alone: we know of nothing that interested you."
        )
    return " ".join(sentences)


def reason(catalogue: Catalogue, item: int, citations: Sequence[Citation]) -> str:
    """It names only things that the customer did."""
    if not citations:
        return "You might like this."
    first, *others = citations[:2]
    if first.item == item:
        return f"You {_deed(first.signal, 'this')} before."
    told = [c for c in others if c.item != item and c.score >= SECOND_REASON * first.score]
    return f"Because you {_deeds(catalogue, item, [first, *told])}."


def is_code(category: str) -> bool:
    """Whether a category is an id such as `a173`, which would tell a reader nothing."""
    return bool(_CODE.fullmatch(category))


def _evidence(live: LiveModel, item: int, breakdown: Breakdown) -> str:
    parts, citations = breakdown.latent + breakdown.links, breakdown.citations
    score, leader = float(parts.sum()), int(parts.argmax())
    if not citations or score <= 0:
        return "The evidence is weak: nothing in your history points to this item."
    told, lead, cited = citations, "Because you", sum(c.score for c in citations)
    if score < WEAK_SCORE and not live.scorer.dualvae.saturates:
        lead = "The evidence is weak. The nearest is that you"
    elif breakdown.terms.get(POPULARITY, 0) >= MOSTLY * score:
        lead = "Mostly its popularity. You also"
    elif breakdown.terms.get(REPEATS, 0) >= MOSTLY * score:
        told, lead = [c for c in citations if c.item == item] or told, "Mostly a repeat: you"
    elif sum(breakdown.terms.get(name, 0) for name in TEXT_TERMS) >= MOSTLY * score:
        lead = "Mostly a likeness in title or categories: you"
    elif topic := _topic(live, leader, item, citations):
        backed = sum(c.score for c in topic.citations) >= MOSTLY * cited
        extent = "Mostly" if backed and parts[leader] >= MOSTLY * score else "Partly"
        told, lead = topic.citations, f"{extent} your taste for {topic.name}: you"
    sentence = f"{lead} {_deeds(live.catalogue, item, told)}"
    if others := [citation for citation in citations if citation not in told]:
        sentence += f". You also {_deeds(live.catalogue, item, others)}"
    uncited = score - cited - breakdown.terms.get(POPULARITY, 0)
    is_partial = len(citations) == CITED_ITEMS and uncited >= MOSTLY * score
    return f"{sentence}{', among others' * is_partial}."


def _topic(live: LiveModel, aspect: int, item: int, citations: Sequence[Citation]) -> Topic | None:
    """What to call the leading aspect, in words that fit both the pick and some cited items."""
    catalogue, described = live.catalogue, live.bundle.manifest.aspects[aspect]
    own = set(catalogue.categories[item])
    shared = {c: own.intersection(catalogue.categories[c.item]) for c in citations}
    name = live.aspect_names[aspect]
    if name != described.name and live.scorer.top_aspects[item] == aspect:  # The operator's name.
        named = catalogue.categories_in(name)
        if fitting := [c for c in citations if c.aspect == aspect and named <= shared[c]]:
            return Topic(name, fitting)
    for both in shared.values():
        if names := [c for c in described.top_categories if c in both and not is_code(c)][:2]:
            return Topic(" and ".join(names), [c for c in citations if shared[c] >= set(names)])
    return None


def _deeds(catalogue: Catalogue, item: int, citations: Sequence[Citation]) -> str:
    by_signal: dict[Signal, list[str]] = {}
    for citation in citations:
        label = "this item" if citation.item == item else catalogue.label(citation.item)
        by_signal.setdefault(citation.signal, []).append(label)
    return _series([_deed(signal, _series(labels)) for signal, labels in by_signal.items()])


def _deed(signal: Signal, what: str) -> str:
    return f"added {what} to your cart" if signal == Signal.CART else f"{VERBS[signal]} {what}"


def _series(phrases: list[str]) -> str:
    """Such as "A, B and C", with stronger marks where the phrases hold those marks themselves."""
    *firsts, last = phrases
    if len(firsts) > 1 and any("," in phrase for phrase in phrases):
        return f"{'; '.join(firsts)}; and {last}"
    comma = "," * any(" and " in phrase.lower() for phrase in phrases)
    return f"{', '.join(firsts)}{comma} and {last}" if firsts else last
