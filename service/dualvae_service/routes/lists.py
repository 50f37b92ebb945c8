"""Lists and explanations."""

from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response

from dualvae_model.options import (
    BoostOptions,
    ExplainQuery,
    ListQuery,
    Options,
    RankQuery,
    RecommendQuery,
)
from dualvae_model.recommender import Recommender
from dualvae_model.results import Explanation, Recommendations, Similar
from dualvae_service.context import (
    CachedRoute,
    PathId,
    context_of,
    follower_of,
    live_of,
    require_log,
    router_for,
)
from dualvae_service.errors import json_response
from dualvae_service.routes.ratings import rating_of

cached = router_for("Lists", CachedRoute)
sessions = router_for("Lists")


@cached.get("/recommend/{user}", response_model=Recommendations)
async def recommend(
    request: Request, user: PathId, options: Annotated[ListQuery, Query()]
) -> Response:
    """The best items for a user; the popular ones if nothing is known of them."""
    return _list(request, options, _recommender(request).recommend(user, **_given(options)))


@cached.get("/explain/{user}/{item}", response_model=Explanation)
async def explain(
    request: Request, user: PathId, item: PathId, options: Annotated[BoostOptions, Query()]
) -> Response:
    """A pair's score by aspect, and the history items behind it."""
    require_log(request)
    return json_response(_recommender(request).explain(user, item, **_given(options)))


@cached.get("/similar/{item}", response_model=Similar)
async def similar(
    request: Request, item: PathId, options: Annotated[ListQuery, Query()]
) -> Response:
    """What people who chose this item also choose."""
    return _list(request, options, _recommender(request).similar(item, **_given(options)))


@sessions.post("/recommend", response_model=Recommendations)
async def recommend_for_session(request: Request, body: RecommendQuery) -> Response:
    """A list for a session or a basket. Nothing is stored."""
    answer = _recommender(request).recommend(**_given(body))
    context_of(request).metrics.lists(answer.source).inc()
    return _list(request, body, answer)


@sessions.post("/explain", response_model=Explanation)
async def explain_for_session(request: Request, body: ExplainQuery) -> Response:
    """The explanation for a session or a basket."""
    if body.user is not None:
        require_log(request)
    return json_response(_recommender(request).explain(**vars(body)))


@sessions.post("/rank", response_model=Recommendations)
async def rank(request: Request, body: RankQuery) -> Response:
    """The given items, best first; unknown ones last, with a null score.

    Unavailable and rejected items are left out. Seen ones stay, unless `seen` says otherwise.
    """
    return _list(request, body, _recommender(request).rank(**_given(body)))


def _recommender(request: Request) -> Recommender:
    return Recommender(live_of(request), rate=partial(rating_of, follower_of(request)))


def _given(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in options.model_fields_set}


def _list(request: Request, options: ListQuery, answer: Recommendations | Similar) -> Response:
    if options.seen == "only":
        require_log(request)
    answer.stale = bool(follower_of(request).outage)
    return json_response(answer)
