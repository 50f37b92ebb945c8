"""The terms of each preset. DualVAE comes first."""

from typing import Any

from dualvae_training.terms.dualvae import DualVaeFitter, PublishedFitter
from dualvae_training.terms.fitter import Setting, TermFitter
from dualvae_training.terms.links import LinksFitter
from dualvae_training.terms.new_items import NewItemsFitter
from dualvae_training.terms.ordered import OrderedFitter
from dualvae_training.terms.popularity import PopularityFitter
from dualvae_training.terms.repeats import RepeatsFitter
from dualvae_training.terms.steps import NextFitter, PreviousFitter
from dualvae_training.terms.text import TextFitter

FITTERS: dict[str, list[type[TermFitter[Any]]]] = {
    "default": [
        DualVaeFitter,
        LinksFitter,
        NextFitter,
        PreviousFitter,
        OrderedFitter,
        TextFitter,
        NewItemsFitter,
        PopularityFitter,
        RepeatsFitter,
    ],
    "paper": [PublishedFitter],
}


def blend_settings(preset: str) -> dict[str, Setting]:
    return {name: setting for kind in FITTERS[preset] for name, setting in kind.settings.items()}
