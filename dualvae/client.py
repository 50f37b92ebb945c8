"""`dualvae.connect`: the recommender's questions, and the changes, over HTTP."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypeVar
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from dualvae.transport import ServiceError, Transport
from dualvae_model.errors import UserError
from dualvae_model.options import (
    ExplainQuery,
    Id,
    Options,
    RankQuery,
    RecommendQuery,
    SimilarQuery,
)
from dualvae_model.results import Explanation, Rating, Recommendations, Similar

# The service caches a GET, but proxies limit the length of its URL.
LONGEST_QUERY = 1000

Answer = TypeVar("Answer")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass
class Accepted:
    """How many of the changes were stored, and how many the service had already."""

    accepted: int
    duplicates: int


@dataclass
class _Erased:
    erased: bool


class _User(Options):
    user: Id


class _Pair(_User):
    item: Id


def connect(url: str, key: str | None = None, *, timeout: float = 10, retries: int = 3) -> "Client":
    """A client of the service at `url`. It opens no connection until it is asked something.

    `timeout` is the seconds that each try may wait, and `retries` the number of further tries.
    """
    return Client(Transport(url, key, timeout, retries))


class Client:
    """Answers as a `Recommender` does, and raises the same errors. Threads may share one.

    Trouble with the service itself raises `ServiceError`.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def __repr__(self) -> str:
        return f"<Client of {self._transport.label}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def recommend(self, user: str | int | None = None, **options: Any) -> Recommendations:
        """The best items for a user, for a `history` of item ids, or for both together."""
        given = _given(RecommendQuery, user=user, **options)
        if "user" in given and "history" not in given and len(str(given)) <= LONGEST_QUERY:
            return self._call(Recommendations, "GET", "recommend", given.pop("user"), query=given)
        return self._call(Recommendations, "POST", "recommend", body=given)

    def similar(self, item: str | int, **options: Any) -> Similar:
        """What people who chose this item also choose."""
        given = _given(SimilarQuery, item=item, **options)
        return self._call(Similar, "GET", "similar", given.pop("item"), query=given)

    def rank(self, items: Iterable[str | int], **options: Any) -> Recommendations:
        """The given items, best first for a `user` or a `history`."""
        given = _given(RankQuery, items=items, **options)
        return self._call(Recommendations, "POST", "rank", body=given)

    def explain(
        self, user: str | int | None = None, item: str | int | None = None, **options: Any
    ) -> Explanation:
        """An item's score for a user or a `history`, by aspect and by history item."""
        given = _given(ExplainQuery, user=user, item=item, **options)
        if "user" in given and "history" not in given:
            pair = given.pop("user"), given.pop("item")
            return self._call(Explanation, "GET", "explain", *pair, query=given)
        return self._call(Explanation, "POST", "explain", body=given)

    def rating(self, user: str | int, item: str | int) -> Rating:
        """The review model's predicted rating, by factor."""
        pair = _Pair.parse({"user": user, "item": item})
        return self._call(Rating, "GET", "rating", pair.user, pair.item)

    def send(self, events: Iterable[Mapping[str, Any]]) -> Accepted:
        """Store events, all or none. Those without an `id` get one, so that a retry counts once."""
        body = [e | {"id": uuid4().hex} if e.get("id") is None else e for e in _dicts(events)]
        return self._call(Accepted, "POST", "events", body=body)

    def change_items(self, items: Iterable[Mapping[str, Any]]) -> Accepted:
        """Create or change items. Each has its `item` id, and the fields to set."""
        return self._call(Accepted, "PUT", "items", body=_dicts(items), repeatable=False)

    def name_aspect(self, aspect: int, name: str | None) -> None:
        """Rename an aspect. None brings back the automatic name."""
        self._call(Accepted, "PUT", "aspects", aspect, body={"name": name}, repeatable=False)

    def erase(self, user: str | int) -> None:
        """Forget a user."""
        self._call(_Erased, "DELETE", "users", _User.parse({"user": user}).user, repeatable=False)

    def _call(self, kind: type[Answer], method: str, *path: str | int, **request: Any) -> Answer:
        content = self._transport.call(method, *path, **request)
        try:
            answer: Answer = _adapter(kind).validate_json(content)
        except ValidationError as error:
            message = f"{self._transport.label} does not answer as this version of dualvae does."
            raise ServiceError(message, "bad_answer", 200) from error
        return answer


def _given(kind: type[Options], /, **options: Any) -> dict[str, Any]:
    """The options that were given, checked as the recommender would check them."""
    return kind.parse(options).model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _dicts(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    rows = list(rows)
    if not all(isinstance(row, Mapping) for row in rows):
        raise UserError("Give a list of dicts, such as a data frame's to_dict('records').")
    return [dict(row) for row in rows]
