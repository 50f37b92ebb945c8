"""The kinds of term that a bundle can hold. A manifest names each by its class."""

from dualvae_model.terms.dualvae import DualVae
from dualvae_model.terms.links import Links
from dualvae_model.terms.ordered import OrderedLatent
from dualvae_model.terms.popularity import Popularity
from dualvae_model.terms.published import PublishedDualVae
from dualvae_model.terms.repeats import Repeats

TERM_KINDS = (DualVae, PublishedDualVae, Links, OrderedLatent, Popularity, Repeats)
