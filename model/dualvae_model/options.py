"""What can be asked, declared once for Python, HTTP, `export` and the client."""

from collections.abc import Iterable, Mapping
from datetime import date
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from dualvae_model.errors import UserError, first_problem
from dualvae_model.events.signals import MAX_ID_LENGTH

MAX_LIST = 10_000
DEEPEST = 500

Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH)]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST, fail_fast=True)]
Boost = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,3}:([0-9]{1,3}(\.[0-9]*)?|\.[0-9]+)$")]
Seen = Literal["exclude", "include", "only"]


def unknown_option(name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is none of `known`, with the nearest one."""
    name, options = name[:60], list(known)
    nearest = get_close_matches(name.lower(), options, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f"The options are {', '.join(options)}." if options else "There are no options."
    return UserError(f"Unknown option {name!r}.{hint} {listing}")


class Options(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate keywords as if they had come as JSON, which lets numpy's numbers be ids too."""
        for name in given:
            if name not in cls.__pydantic_fields__:
                raise unknown_option(name, cls.__pydantic_fields__)
        try:
            return cls.model_validate_json(as_json(given))
        except ValidationError as error:
            raise UserError(f"Bad option {first_problem(error.errors())}") from None


def as_json(values: object) -> bytes:
    """Arrays, series and sets become lists, and pandas' times become text."""
    try:
        return orjson.dumps(values, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise UserError(f"Ids and options must be text, numbers or lists: {error}.") from None


def _plain(value: Any) -> object:
    return value.isoformat() if isinstance(value, date) else list(value)


class BoostOptions(Options):
    boost: list[Boost] = Field(
        default_factory=list,
        max_length=256,
        fail_fast=True,
        description="`ASPECT:FACTOR`, such as `1:2.5`, multiplies an aspect's part. 0 mutes it.",
    )


class ListOptions(BoostOptions):
    n: int = Field(default=20, ge=1, le=DEEPEST, description="How many items.")
    offset: int = Field(
        default=0, ge=0, lt=DEEPEST, description=f"`offset + n` is at most {DEEPEST}."
    )
    category: Ids = Field(default_factory=list, description="Only items in any of these.")
    exclude: Ids = Field(default_factory=list, description="Never these items.")
    seen: Seen = Field(default="exclude", description="`only` gives a buy-again list.")
    diversity: float = Field(
        default=0, ge=0, le=1, description="From 0 to 1: spreads the list over the aspects."
    )
    because: bool = Field(default=False, description="Give each item a `reason` for a customer.")


class ListQuery(ListOptions):
    """The options of a single list. Bulk lists have no breakdown."""

    breakdown: bool = Field(default=False, description="Give each item's score by aspect too.")


class Visitor(Options):
    history: Ids = Field(
        default_factory=list, description="A session or a basket, oldest first. Ids may repeat."
    )
    user: Id | None = Field(default=None, description="This user's own history comes before it.")


class RecommendQuery(ListQuery, Visitor):
    pass


class SimilarQuery(ListQuery):
    item: Id


class RankQuery(ListQuery, Visitor):
    items: Ids
    n: int = Field(default=DEEPEST, ge=1, le=DEEPEST, description="By default, all of the items.")
    seen: Seen = "include"


class ExplainQuery(BoostOptions, Visitor):
    item: Id
