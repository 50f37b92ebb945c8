"""The requests and answers that only the service has. The recommender has its own.

Handlers return these answers as plain dictionaries, for speed. The models document them in OpenAPI,
and the tests check that the two agree.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints

from dualvae_model.events.posted import Amount, EventTime
from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_model.options import DEEPEST, MAX_LIST, Id
from dualvae_model.reviews.bundle import Factor, HeldOut
from dualvae_model.store.bundle import Validation

Json = dict[str, Any]
Title = Annotated[str, StringConstraints(max_length=2000)]
BATCH = Field(max_length=MAX_LIST, fail_fast=True)


def as_datetime(seconds: float) -> datetime | None:
    """None where the time is unknown or outside the calendar."""
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None


class Search(BaseModel):
    q: str = Field("", max_length=MAX_ID_LENGTH)
    n: int = Field(20, ge=1, le=DEEPEST)


class EventBody(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    user: Id
    item: Id
    type: Id | None = Field(
        None,
        description="By default, interest; with a quantity or an order, a purchase.",
        examples=["purchase"],
    )
    time: EventTime | None = Field(None, description="ISO 8601 or Unix time; by default, now.")
    id: Id | None = Field(None, description="An id that was seen before is ignored.")
    quantity: Amount | None = Field(None, description="Units bought; negative for a return.")
    rating: Amount | None = Field(None, description="On the scale of the training files.")
    order: Id | None = Field(None, description="The order's id, as in the files.")


class ItemFields(BaseModel, extra="forbid"):
    """A field that is left out, or null, stays as it is."""

    title: Title | None = None
    categories: Annotated[list[Id], Field(max_length=100, fail_fast=True)] | None = None
    available: bool | None = None


class ItemBody(ItemFields, coerce_numbers_to_str=True):
    item: Id


class NameBody(BaseModel, extra="forbid"):
    name: Id | None = Field(description="Null brings back the automatic name.")


class Titled(BaseModel):
    item: str
    title: str | None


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
    quantity: float | None
    rating: float | None
    order: str | None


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
    status: Literal["ok", "read_only", "stale"]
