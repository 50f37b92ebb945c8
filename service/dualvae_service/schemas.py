"""The bodies of requests and answers.

Handlers serialise plain dictionaries, for speed. The answer models document them in OpenAPI, and
the tests hold the two together.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints

from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_model.options import BoostOptions, Id, Ids, ListOptions
from dualvae_model.retrieval.ranking import DEEPEST, Seen, Source
from dualvae_model.reviews.bundle import Factor, HeldOut
from dualvae_model.store.bundle import Validation

Title = Annotated[str, StringConstraints(max_length=2000)]


class ListQuery(ListOptions):
    breakdown: bool = Field(False, description="Give each item's score by aspect too.")


class Search(BaseModel):
    q: str = Field("", max_length=MAX_ID_LENGTH)
    n: int = Field(20, ge=1, le=DEEPEST)


class Visitor(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    history: Ids = Field(default_factory=list, description="A session or a basket.")
    user: Id | None = Field(None, description="Adds this user's own history.")


class RecommendBody(ListQuery, Visitor):
    pass


class ExplainBody(BoostOptions, Visitor):
    item: Id


class RankBody(ListQuery, Visitor):
    items: Ids
    n: int = Field(DEEPEST, ge=1, le=DEEPEST, description="By default, all of the items.")
    seen: Seen = "include"


class EventBody(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    user: Id
    item: Id
    type: Id | None = Field(None, description="By default, interest.", examples=["purchase"])
    time: datetime | None = Field(None, description="ISO 8601 or Unix time; by default, now.")
    id: Id | None = Field(None, description="An id that was seen before is ignored.")


class ItemFields(BaseModel, extra="forbid"):
    """A field that is left out, or null, stays as it is."""

    title: Title | None = None
    categories: Annotated[list[Id], Field(max_length=100)] | None = None
    available: bool | None = None


class ItemBody(ItemFields, coerce_numbers_to_str=True):
    item: Id


class NameBody(BaseModel, extra="forbid"):
    name: Id | None = Field(description="Null brings back the automatic name.")


class Titled(BaseModel):
    item: str
    title: str | None


class ListedItem(Titled):
    score: float | None = Field(description="Null only in /rank, for an unknown item.")
    aspect: int | None = Field(description="The aspect that adds most to the score.")
    new: bool
    aspect_scores: list[float] | None = Field(None, description="With `breakdown`.")


class Listing(BaseModel):
    model: str
    stale: bool = Field(description="The event log is down, so the latest changes may be missing.")
    items: list[ListedItem]


class Recommendations(Listing):
    user: str | None
    source: Source


class SessionRecommendations(Recommendations):
    ignored: list[str] = Field(description="The history's unknown ids.")


class Similar(Listing):
    item: str
    source: Literal["similar"]


class Quotation(BaseModel):
    text: str
    rating: float = Field(description="The one that came with the review.")
    item: str


class FactorRating(BaseModel):
    factor: int
    rating: float
    weight: float
    words: list[str]
    item_quotes: list[Quotation] = Field(description="From this item's reviews, lowest first.")
    user_quotes: list[Quotation] = Field(description="From this user's reviews, lowest first.")


class Rating(BaseModel):
    user: str
    item: str
    model: str
    rating: float = Field(description="Clipped to the scale.")
    unclipped: float = Field(description="The sum of each factor's `weight * rating`.")
    factors: list[FactorRating]


class AspectScore(BaseModel):
    aspect: int
    name: str
    score: float
    share: float
    latent: float
    links: float
    user_probability: float
    item_probability: float


class Because(Titled):
    score: float
    aspect: int


class Explanation(Titled):
    user: str | None
    model: str
    source: Source
    score: float
    seen: bool
    new: bool
    aspects: list[AspectScore]
    because: list[Because]
    summary: str
    review: Rating | None = Field(description="If a review model knows the user and the item.")


class SessionExplanation(Explanation):
    ignored: list[str]


class AspectProbability(BaseModel):
    aspect: int
    name: str
    probability: float


class Item(Titled):
    categories: list[str]
    available: bool
    new: bool
    interactions: int
    aspects: list[AspectProbability] = Field(description="Empty until the item is in a model.")


class FoundItems(BaseModel):
    items: list[Item]


class HistoryItem(Titled):
    type: str
    count: int
    time: datetime | None


class LoggedEvent(BaseModel):
    item: str
    type: str | None
    time: datetime | None
    id: str | None


class User(BaseModel):
    user: str
    model: str
    aspects: list[AspectProbability]
    history: list[HistoryItem]
    events: list[LoggedEvent]


class FoundUsers(BaseModel):
    users: list[str]


class Aspect(BaseModel):
    aspect: int
    name: str
    size: int
    typical_items: list[Titled]
    top_categories: list[str]


class Aspects(BaseModel):
    model: str
    aspects: list[Aspect]


class ReviewModel(BaseModel):
    version: str
    counts: dict[str, int]
    settings: dict[str, Any]
    factors: list[Factor]
    held_out: HeldOut


class Model(BaseModel):
    version: str
    created: datetime
    synthetic: bool = Field(description="Whether it was trained on the generated sample.")
    counts: dict[str, int]
    settings: dict[str, Any]
    validation: Validation | None
    reviews: ReviewModel | None


class Accepted(BaseModel):
    accepted: int
    duplicates: int


class Erased(BaseModel):
    user: str
    erased: bool


class Health(BaseModel):
    status: Literal["ok", "stale"]
