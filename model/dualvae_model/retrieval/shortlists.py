"""The likely items for a history, so that exact scoring need not look at all of them."""

from typing import NamedTuple

import numpy as np

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.retrieval import sketch as scan
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.scoring import Profile
from dualvae_model.selection import roughly_best
from dualvae_model.terms.blend import DUALVAE
from dualvae_model.terms.dualvae import Encoding

# A boost's effect can only be guessed, and worst where the user's main aspects are all but muted.
BOOST_WIDENING, MUTE_WIDENING, WIDEST = 4, 30, 12_000


class Shortlist(NamedTuple):
    items: Indices  # In order.
    doubtful: Indices  # Those with the lower half of the scan's best estimates, in order.


def shortlist(
    profile: Profile, sketch: Sketch, eligible: Mask, boost: Floats | None, count: int, probe: bool
) -> Shortlist:
    """`count` or more eligible items, or fewer if the estimates cannot tell.

    Every eligible item of the history is among them. `probe` allows a scan of only the most
    promising blocks of the sketch.
    """
    encoding, dualvae, seen = profile.encoding, profile.scorer.dualvae, profile.history.items
    unseen = eligible.copy()
    unseen[seen] = False
    totals = profile.totals * unseen
    if encoding is None:
        if boost is not None:
            totals *= dualvae.item_probabilities @ boost
        return Shortlist(np.union1d(roughly_best(totals, count), seen[eligible[seen]]), seen[:0])
    blocks, queries = (
        np.arange(len(sketch.items), dtype=np.int32),
        _queries(sketch, encoding, boost),
    )
    if probe and len(blocks) > sketch.probes:
        promising = block_estimates(sketch, encoding).argpartition(-sketch.probes)
        blocks = blocks.take(promising[-sketch.probes :])
    estimates = scan.latent_estimates(
        sketch.codes, sketch.weights, sketch.groups, blocks, queries, encoding.gates, dualvae.power
    )
    factor = profile.blend.factor(DUALVAE, profile.sizes)
    scan.add_other_terms(estimates, float(factor), totals, sketch.items, blocks, unseen)
    extra = np.concatenate([roughly_best(totals, count), seen])
    if boost is not None:
        scan.apply_boost(estimates, sketch.weights, blocks, encoding.gates, boost)
        muted = float(encoding.probabilities[boost < boost.max() / 8].sum())
        count = round(min(count * (BOOST_WIDENING + MUTE_WIDENING * muted**2), WIDEST))
    places = roughly_best(estimates.ravel(), count)
    lower = places.take(estimates.take(places).argsort()[: -count // 2])
    return Shortlist(
        scan.items_at(sketch.items, blocks, places, extra, eligible),
        scan.items_at(sketch.items, blocks, lower, seen[:0], eligible),
    )


def block_estimates(sketch: Sketch, encoding: Encoding) -> Floats:
    """How promising each block is for a plain list."""
    queries = _queries(sketch, encoding, None)
    return scan.block_estimates(
        sketch.centres, sketch.peaks, sketch.groups, queries, encoding.gates
    )


def _queries(sketch: Sketch, encoding: Encoding, boost: Floats | None) -> Floats:
    gates = encoding.gates if boost is None else encoding.gates * (boost + 1e-6)
    return scan.queries_for(sketch.affinities, encoding.vectors, gates)
