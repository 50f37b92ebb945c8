"""The recommender's answers. Each is also the JSON of its route, field for field."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from dualvae_model.arrays import Floats, Ranked

Source = Literal["personal", "popular", "repeat"]
Stale = Annotated[bool, Field(description="The event log is down, so changes may be missing.")]
Ignored = Annotated[list[str], Field(description="The posted history's unknown ids.")]


@dataclass
class ListedItem:
    item: str
    score: Annotated[float | None, Field(description="Null only in /rank, for an unknown item.")]
    title: str | None
    aspect: Annotated[int | None, Field(description="The aspect that adds most to the score.")]
    new: bool
    aspect_scores: Annotated[list[float] | None, Field(description="With `breakdown`.")] = None
    reason: Annotated[str | None, Field(description="With `because`.")] = None

    def __post_init__(self) -> None:
        # What was not asked for stays out of the JSON, and still reads as None.
        if self.aspect_scores is None:
            del self.aspect_scores
        if self.reason is None:
            del self.reason


@dataclass
class Recommendations:
    user: str | None
    model: str
    source: Source
    stale: Stale
    items: list[ListedItem]
    ignored: Ignored


@dataclass
class Similar:
    item: str
    model: str
    source: Literal["similar"]
    stale: Stale
    items: list[ListedItem]


@dataclass
class Quotation:
    text: str
    rating: Annotated[float, Field(description="The one that came with the review.")]
    item: str


@dataclass
class FactorRating:
    factor: int
    rating: float
    weight: float
    words: list[str]
    item_quotes: Annotated[list[Quotation], Field(description="Of this item, lowest first.")]
    user_quotes: Annotated[list[Quotation], Field(description="By this user, lowest first.")]


@dataclass
class Rating:
    user: str
    item: str
    model: str
    rating: Annotated[float, Field(description="Clipped to the scale.")]
    unclipped: Annotated[float, Field(description="The sum of each factor's `weight * rating`.")]
    factors: list[FactorRating]


@dataclass
class AspectScore:
    aspect: int
    name: str
    score: float
    share: float
    latent: Annotated[float, Field(description="From learned vectors and popularity.")]
    links: Annotated[float, Field(description="From item-to-item terms.")]
    user_probability: float
    item_probability: float


@dataclass
class Because:
    """A history item, and its part in the score."""

    item: str
    title: str | None
    score: float
    aspect: int


@dataclass
class Explanation:
    user: str | None
    item: str
    title: str | None
    model: str
    source: Source
    score: float
    seen: bool
    new: bool
    aspects: list[AspectScore]
    terms: Annotated[dict[str, float], Field(description="The score by term.")]
    because: list[Because]
    rest: Annotated[float, Field(description="What uncited history and popularity add.")]
    summary: str
    reason: Annotated[str, Field(description="A sentence for a customer.")]
    review: Annotated[Rating | None, Field(description="If a review model knows the pair.")]
    ignored: Ignored


class Latents(NamedTuple):
    """DualVAE's view of the users, or of the items."""

    ids: list[str]
    latents: Floats  # (ids, aspects, width)
    probabilities: Floats  # (ids, aspects); each row adds up to 1.


class UserList(NamedTuple):
    """One of many lists, left as arrays of item indices for speed."""

    user: str
    source: Source
    ranked: Ranked
    reasons: list[str] | None  # With `because`.
