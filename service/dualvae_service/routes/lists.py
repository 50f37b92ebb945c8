"""Lists and explanations."""

import time
from dataclasses import replace
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response

from dualvae_model.arrays import Ranked
from dualvae_model.events.history import NO_HISTORY, History
from dualvae_model.live import LiveModel
from dualvae_model.options import BoostOptions
from dualvae_model.retrieval.ranking import Rules, eligible_items, in_order, profile_for, source_of
from dualvae_service import answers, schemas
from dualvae_service.context import (
    CachedRoute,
    PathId,
    context_of,
    follower_of,
    known_history,
    known_item,
    live_of,
    require_log,
    router_for,
)
from dualvae_service.errors import ApiError, json_response
from dualvae_service.routes.ratings import rating_of

cached = router_for("Lists", CachedRoute)
sessions = router_for("Lists")

ListQuery = Annotated[schemas.ListQuery, Query()]


@cached.get("/recommend/{user}", response_model=schemas.Recommendations)
async def recommend(request: Request, user: PathId, options: ListQuery) -> Response:
    """The best items for a user; the popular ones if nothing is known of them."""
    live = live_of(request)
    page = _page(request, live.history(user), options, options.rules(live))
    return json_response({"user": user} | page)


@cached.get("/explain/{user}/{item}", response_model=schemas.Explanation)
async def explain(
    request: Request, user: PathId, item: PathId, options: Annotated[BoostOptions, Query()]
) -> Response:
    """A pair's score by aspect, and the history items behind it."""
    require_log(request)
    live = live_of(request)
    history, index = known_history(live, user), known_item(live, item)
    boost = options.factors(live.scorer.aspect_count)
    answer = answers.explanation(live, user, history, index, boost)
    answer["review"] = rating_of(follower_of(request), user, item)
    return json_response(answer)


@cached.get("/similar/{item}", response_model=schemas.Similar)
async def similar(request: Request, item: PathId, options: ListQuery) -> Response:
    """What people who chose this item also choose."""
    live = live_of(request)
    history = NO_HISTORY.plus_chosen([known_item(live, item)], 0)
    rules = options.rules(live)
    page = _page(
        request, history, options, replace(rules, excluded=np.append(rules.excluded, history.items))
    )
    return json_response({"item": item} | page | {"source": "similar"})


@sessions.post("/recommend", response_model=schemas.SessionRecommendations)
async def recommend_for_session(request: Request, body: schemas.RecommendBody) -> Response:
    """A list for a session or a basket. Nothing is stored."""
    live = live_of(request)
    history, ignored = _visit(live, body)
    page = _page(request, history, body, body.rules(live))
    context_of(request).metrics.lists(page["source"]).inc()
    return json_response({"user": body.user} | page | {"ignored": ignored})


@sessions.post("/explain", response_model=schemas.SessionExplanation)
async def explain_for_session(request: Request, body: schemas.ExplainBody) -> Response:
    """The explanation for a session or a basket."""
    if body.user is not None:
        require_log(request)
    live = live_of(request)
    history, ignored = _visit(live, body)
    index, boost = known_item(live, body.item), body.factors(live.scorer.aspect_count)
    answer = answers.explanation(live, body.user, history, index, boost)
    answer["review"] = rating_of(follower_of(request), body.user, body.item)
    return json_response(answer | {"ignored": ignored})


@sessions.post("/rank", response_model=schemas.SessionRecommendations)
async def rank(request: Request, body: schemas.RankBody) -> Response:
    """The given items, best first; unknown ones last, with a null score.

    Unavailable and rejected items are left out. Seen ones stay, unless `seen` says otherwise.
    """
    if body.user is None and "history" not in body.model_fields_set:
        raise ApiError(422, "invalid_request", "Give a user, a history, or both.")
    live = live_of(request)
    (history, ignored), rules = _visit(live, body), body.rules(live)
    known, unknown = live.catalogue.known(body.items)
    items = np.array(sorted(known), np.int32)
    items = items[eligible_items(history, rules)[items]]
    ranked = in_order(profile_for(live.scorer, history, body.seen), rules, items, len(items))
    answer = _listing(request, history, body, rules, ranked)
    listed = answer["items"]
    for item_id in live.catalogue.allowed_untrained(unknown, body.category, body.exclude):
        title = live.catalogue.untrained.get(item_id, {}).get("title")
        listed.append(
            {"item": item_id, "score": None, "title": title, "aspect": None, "new": False}
        )
    end = body.offset + body.n if "n" in body.model_fields_set else None
    page = {"items": listed[body.offset : end], "ignored": ignored}
    return json_response({"user": body.user} | answer | page)


def _page(
    request: Request, history: History, options: schemas.ListQuery, rules: Rules
) -> answers.Answer:
    ranked = options.page(live_of(request), history, rules)
    return _listing(request, history, options, rules, ranked)


def _listing(
    request: Request, history: History, options: schemas.ListQuery, rules: Rules, ranked: Ranked
) -> answers.Answer:
    if options.seen == "only":
        require_log(request)
    live = live_of(request)
    items = answers.listed_items(live, ranked)
    if options.breakdown:
        _, parts = profile_for(live.scorer, history, options.seen).scored(ranked.items, rules.boost)
        for item, row in zip(items, parts, strict=True):
            item["aspect_scores"] = row
    return {
        "model": live.version,
        "source": source_of(history, options.seen),
        "stale": bool(follower_of(request).outage),
        "items": items,
    }


def _visit(live: LiveModel, visitor: schemas.Visitor) -> tuple[History, list[str]]:
    """The visitor's whole history, and the ids in it that the model does not know."""
    known, ignored = live.catalogue.known(visitor.history)
    return live.history(visitor.user).plus_chosen(known, time.time()), ignored
