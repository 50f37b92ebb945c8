"""One trained model with its data."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from dualvae_model.arrays import Indices
from dualvae_model.events.history import Histories
from dualvae_model.events.meaning import RatingRule
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.retrieval.stored_lists import StoredLists
from dualvae_model.scoring import Scorer
from dualvae_model.store.files import Header
from dualvae_model.terms.blend import Blend
from dualvae_model.terms.dualvae import DualVae
from dualvae_model.terms.popularity import Popularity
from dualvae_model.terms.term import Term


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
    # Where repeats are common, the same two for lists with `seen=include`.
    model_with_seen: dict[str, float] | None = None
    popularity_with_seen: dict[str, float] | None = None


class Manifest(Header, frozen=True):
    synthetic: bool
    fingerprint: str
    counts: dict[str, int]
    settings: dict[str, Any]
    blend: Blend
    aspects: list[Aspect]
    validation: Validation | None
    rating_rule: RatingRule | None = None  # None where the files had no ratings, and in format 1.


@dataclass(frozen=True)
class Users:
    ids: list[str]


# The columns of `Items` that files and the API describe, with what an empty cell counts as.
ITEM_FIELDS: dict[str, Any] = {"title": None, "categories": [], "available": True}


@dataclass(frozen=True)
class Items:
    """The items as the input files describe them. Logged changes are applied on top."""

    ids: list[str]
    title: list[str | None]
    categories: list[list[str] | None]
    available: list[bool | None]
    counts: Indices
    # By item id and field: logged changes up to this position lost to a later edit of the file.
    superseded: dict[str, dict[str, int]]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    dualvae: DualVae
    terms: dict[str, Term]  # The score's other terms, by the names in the blend.
    popularity: Popularity
    users: Users
    items: Items
    histories: Histories
    sketch: Sketch | None = None  # Without one, every item is scored.
    stored_lists: StoredLists | None = None

    def scorer(self) -> Scorer:
        return Scorer(self.dualvae, self.terms, self.manifest.blend, self.popularity)
