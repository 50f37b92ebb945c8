"""One trained DualVAE with its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dualvae_model.arrays import Floats, Indices, Ranked
from dualvae_model.events.history import Head, Histories
from dualvae_model.events.meaning import RatingRule
from dualvae_model.store.files import Header

TINY = 1e-9


class Formula(BaseModel, frozen=True):
    """The constants of the score. docs/model.md has the equations."""

    published: bool
    tau: float
    mix: float
    aspect_temperature: float
    user_aspects: bool
    latent_weight: float = 1
    power: float = 1
    half_life: float = 0
    latent_floor: float = 1e-12
    links_floor: float = 1e-12
    focus: int = 1

    def gate(self, probabilities: Floats) -> Floats:
        """The factor that aspect probabilities put on a rate."""
        return probabilities if self.published else np.sqrt(probabilities + TINY)


class Aspect(BaseModel, frozen=True):
    key: str  # Stays the same for as long as retraining finds the aspect again.
    name: str
    size: int
    typical_items: list[int]
    top_categories: list[str]


class Validation(BaseModel, frozen=True):
    held_out: str
    users: int
    model: dict[str, float]
    popularity: dict[str, float]


class Manifest(Header, frozen=True):
    synthetic: bool
    fingerprint: str
    counts: dict[str, int]
    settings: dict[str, Any]
    formula: Formula
    aspects: list[Aspect]
    validation: Validation | None
    rating_rule: RatingRule | None = None  # None where the files had no ratings, and in format 1.


@dataclass(frozen=True)
class Weights:
    """All that scoring needs. The links are a sparse matrix with a row for each source item."""

    # (items, aspects, width), in units of `latent_step`. Fetching them is most of a score's cost.
    item_latents: NDArray[np.int16]
    latent_step: float
    item_probabilities: Floats  # (items, aspects)
    item_scales: Floats
    popularity: Floats
    encoder_table: Floats  # (items, pooled width)
    encoder_layers: Floats  # The published encoder's dense layers; see `encoder.py`.
    prototypes: Floats
    link_offsets: NDArray[np.int64]
    link_targets: Indices
    link_weights: Floats

    def gated(self, formula: Formula) -> Floats:
        """What each item multiplies its aspects' rates by."""
        return formula.gate(self.item_probabilities) * self.item_scales[:, None]


@dataclass(frozen=True)
class Sketch:
    """The items in blocks, for the scan in `sketch.py`."""

    items: Indices  # (blocks, block length), padded with -1.
    groups: Indices  # Each block's top aspect.
    codes: NDArray[np.int8]  # (blocks, width, block length)
    weights: Floats  # (blocks, aspects, block length)
    centres: Floats  # (blocks, width), of unit length.
    peaks: Floats  # (blocks, aspects): the largest weights.
    affinities: Floats  # (top aspects, aspects): the sum of each group's weights.
    probes: int  # In how many blocks the head of a plain list is sought.


@dataclass(frozen=True)
class Heads:
    """A `Head` for each user, or for none. A user without one has sizes of zero."""

    items: Indices
    scores: Floats
    aspects: NDArray[np.int8]
    sizes: NDArray[np.float64]

    def get(self, user_index: int) -> Head | None:
        if user_index >= len(self.sizes) or not (sizes := self.sizes[user_index].tolist())[0]:
            return None
        ranked = Ranked(self.items[user_index], self.scores[user_index], self.aspects[user_index])
        return Head(ranked, sizes)


@dataclass(frozen=True)
class Users:
    ids: list[str]


@dataclass(frozen=True)
class Items:
    """The items as the input files describe them. Logged changes are applied on top."""

    ids: list[str]
    title: list[str | None]
    categories: list[list[str] | None]
    available: list[bool | None]
    counts: Indices
    lenders: Indices  # For a new item, the item that it borrows most from; else -1.
    # By item id and field: logged changes up to this position lost to a later edit of the file.
    superseded: dict[str, dict[str, int]]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    weights: Weights
    users: Users
    items: Items
    histories: Histories
    sketch: Sketch
    heads: Heads
