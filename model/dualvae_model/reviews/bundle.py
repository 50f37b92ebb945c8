"""One trained DGCLR with the quotations that explain it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dualvae_model.arrays import Floats, Indices
from dualvae_model.store.files import Header

BANDS = 3  # Low, middle and high ratings.


class Factor(BaseModel, frozen=True):
    words: list[str]
    review_share: float  # Of the reviews with text, those that it leads.
    mean_weight: float  # In the test pairs' predictions.


class Scale(BaseModel, frozen=True):
    lowest: float
    highest: float
    mean: float
    deviation: float


class HeldOut(BaseModel, frozen=True):
    """On the test reviews, before they joined the graph."""

    reviews: int
    mse: dict[str, float]
    # Between each two factors, of what they add to the biases.
    correlations: list[list[float]]


class ReviewManifest(Header, frozen=True):
    counts: dict[str, int]
    settings: dict[str, Any]
    scale: Scale
    factors: list[Factor]
    held_out: HeldOut


@dataclass(frozen=True)
class Nodes:
    """The users, or the items."""

    ids: list[str]
    halves: Floats  # (nodes, factors, hidden): this end's part of the head's first layer.
    biases: Floats  # In deviations of the scale.
    # `quotes` has a run for each node, factor and band, with the most telling first.
    offsets: Indices
    quotes: Indices


@dataclass(frozen=True)
class RatingHead:
    second: Floats  # (hidden, hidden)
    second_bias: Floats
    last: Floats  # (2, hidden): a factor's shift of the rating, and the logit of its weight.
    last_bias: Floats


@dataclass(frozen=True)
class Quotes:
    """One passage from each review that has text."""

    text: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    users: Indices
    items: Indices
    ratings: Floats


@dataclass(frozen=True)
class ReviewBundle:
    manifest: ReviewManifest
    users: Nodes
    items: Nodes
    head: RatingHead
    quotes: Quotes
