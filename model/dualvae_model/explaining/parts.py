"""A pair's score by aspect, by term and by history item."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualvae_model.arrays import Floats, best
from dualvae_model.events.signals import Signal
from dualvae_model.scoring import Profile
from dualvae_model.terms.blend import REPEATS

CITED_ITEMS = 3


class Citation(NamedTuple):
    """A history item, with its part in the score and the aspect through which it adds most."""

    item: int
    score: float
    aspect: int
    signal: Signal


@dataclass(frozen=True)
class Breakdown:
    """`latent + links` is the score by aspect."""

    latent: Floats
    links: Floats
    terms: dict[str, float]
    citations: list[Citation]


def break_down(profile: Profile, item: int, boost: Floats | None) -> Breakdown:
    term_parts, sources = profile.term_parts(item), profile.sources
    shape = (len(sources) + 1, profile.scorer.aspect_count)
    groups = {"latent": np.zeros(shape, np.float32), "links": np.zeros(shape, np.float32)}
    for name, parts in term_parts.items():
        if boost is not None:
            parts *= boost
        groups[profile.terms[name].group if name in profile.terms else "latent"] += parts
    by_source = (groups["latent"] + groups["links"])[:-1]
    totals = by_source.sum(axis=1)
    if REPEATS not in term_parts:  # Only as a repeat is an item a reason for itself.
        totals[sources.items == item] = 0
    citations = [
        Citation(
            sources.items.item(row),
            totals.item(row),
            int(by_source[row].argmax()),
            Signal(sources.signals.item(row)),
        )
        for row in best(totals, CITED_ITEMS).tolist()
        if totals.item(row) > 0
    ]
    terms = {name: float(parts.sum()) for name, parts in term_parts.items()}
    return Breakdown(groups["latent"].sum(axis=0), groups["links"].sum(axis=0), terms, citations)
