"""The formats of stored bundles, and the steps that bring an older one up to date in memory.

A step works on what was stored, before any dataclass is built: the manifest as a dict, and each
file's value by "part.field". A new field that has a default needs no step.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dualvae_model.events.history import Histories, History
from dualvae_model.scoring import Scorer
from dualvae_model.terms.blend import DUALVAE, REPEATS, Blend
from dualvae_model.terms.repeats import Repeats
from dualvae_model.terms.sources import Weighting

FORMAT = 2

RawManifest = dict[str, Any]
Values = dict[str, Any]


def upgrade(manifest: RawManifest, values: Values) -> None:
    """Change both in place. `values` is empty where only the manifest is being read."""
    for older in range(manifest["format"], FORMAT):
        _STEPS[older](manifest, values)


def buy_again_scorer_of_1(scorer: Scorer, history: History) -> Scorer:
    """Format 1 has no term for repeats. Its buy-again score is a count that halves in 90 days."""
    ages = np.nan_to_num(np.fmax.reduce(history.times, initial=-np.inf) - history.times)
    scores = np.zeros(scorer.item_count, np.float32)
    scores[history.items] = history.counts / (1 + ages / (90 * 86_400))
    repeats = Repeats(item_scales=scores, weighting=Weighting(), power=0)
    return replace(scorer, terms={REPEATS: repeats}, blend=Blend(weights={DUALVAE: 0, REPEATS: 1}))


def _from_1(manifest: RawManifest, values: Values) -> None:
    """Format 1 had two fixed terms, and one entry for each user and item in place of the rows."""
    if (formula := manifest.pop("formula", None)) is None:  # The review model has not changed.
        return
    weights = {"dualvae": formula["latent_weight"], "links": 1 - formula["latent_weight"]}
    floors = {"dualvae": formula["latent_floor"], "links": formula["links_floor"]}
    if formula["published"]:
        del weights["links"], floors["links"]
    manifest["blend"] = {"weights": weights, "floors": floors}
    if values:
        _terms_from_1(formula, values)
        names = ("offsets", "items", "signals", "counts", "times")
        histories = Histories.of_pairs(*(values.pop(f"histories.{name}") for name in names))
        values |= {f"histories.{name}": value for name, value in vars(histories).items()}


def _terms_from_1(formula: dict[str, Any], values: Values) -> None:
    """Its stored lists are not carried over, as their leading aspects follow another rule."""
    old = {key.removeprefix("weights."): value for key, value in values.items()}
    values |= {f"dualvae.{name}": value for name, value in (old | formula).items()}
    values |= {
        "dualvae.kind": "DualVae",
        "dualvae.weighting.half_life": formula["half_life"],
        "popularity.values": old["popularity"],
        "terms": ["links"],
        "terms.links.kind": "Links",
        "terms.links.weighting.half_life": formula["half_life"],
        **{
            f"terms.links.{name}": old[f"link_{name}"] for name in ("offsets", "targets", "weights")
        },
    }
    if formula["published"]:
        width, hidden = old["prototypes"].shape[1], old["encoder_table"].shape[1]
        ends = np.cumsum([hidden, width * hidden, width, width * width])
        hidden_bias, mean, mean_bias, skip, skip_bias = np.split(old["encoder_layers"], ends)
        values |= {
            "dualvae.kind": "PublishedDualVae",
            "dualvae.hidden_bias": hidden_bias,
            "dualvae.mean": mean.reshape(width, hidden),
            "dualvae.mean_bias": mean_bias,
            "dualvae.skip": skip.reshape(width, width),
            "dualvae.skip_bias": skip_bias,
            "terms": [],
            "sketch": None,
        }


_STEPS: dict[int, Callable[[RawManifest, Values], None]] = {1: _from_1}
