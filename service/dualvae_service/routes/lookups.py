"""Users, items and aspects, as the model sees them."""

import asyncio
from itertools import islice
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response

from dualvae_model.events.signals import Signal
from dualvae_model.recommender import Recommender
from dualvae_service import answers, schemas
from dualvae_service.context import (
    PathId,
    follower_of,
    known_item,
    live_of,
    require_log,
    router_for,
    unknown_user,
)
from dualvae_service.errors import json_response

router = router_for("Look-ups")

Search = Annotated[schemas.Search, Query()]


@router.get("/aspects", response_model=schemas.Aspects)
async def list_aspects(request: Request) -> Response:
    """Each aspect, with the number of items that it leads and the most typical of them."""
    live = live_of(request)
    aspects = [
        {
            "aspect": number,
            "name": live.aspect_names[number],
            "size": aspect.size,
            "typical_items": [answers.titled(live, index) for index in aspect.typical_items],
            "top_categories": aspect.top_categories,
        }
        for number, aspect in enumerate(live.bundle.manifest.aspects)
    ]
    return json_response({"model": live.version, "aspects": aspects})


@router.get("/items", response_model=schemas.FoundItems)
async def search_items(request: Request, options: Search) -> Response:
    """The model's items whose title has every word of `q`, the most popular first."""
    live = live_of(request)
    found = await asyncio.to_thread(live.catalogue.search, options.q, options.n)
    return json_response({"items": [answers.item(live, index) for index in found]})


@router.get("/items/{item}", response_model=schemas.Item)
async def get_item(request: Request, item: PathId) -> Response:
    """An item with its aspect probabilities."""
    live = live_of(request)
    if (fields := live.catalogue.untrained.get(item)) is None:
        return json_response(answers.item(live, known_item(live, item)))
    blank: answers.Answer = {"item": item, "title": None, "categories": [], "available": True}
    return json_response(blank | fields | {"new": True, "interactions": 0, "aspects": []})


@router.get("/users", response_model=schemas.FoundUsers)
async def search_users(request: Request, options: Search) -> Response:
    """Some users whose id starts with `q`."""
    require_log(request)
    found = (user_id for user_id in live_of(request).users if user_id.startswith(options.q))
    return json_response({"users": list(islice(found, options.n))})


@router.get("/users/{user}", response_model=schemas.User)
async def get_user(request: Request, user: PathId) -> Response:
    """A taste profile, with all that is stored on the user: history (latest first) and events."""
    require_log(request)
    events = await follower_of(request).events_of(user)
    live = live_of(request)
    if not (events or live.knows(user)):
        raise unknown_user(user)
    history = live.history(user)
    probabilities = Recommender(live).taste(user)
    rows = [
        answers.titled(live, history.items[row])
        | {
            "type": Signal(history.signals[row]).name.lower(),
            "count": history.counts[row],
            "time": answers.moment(history.times[row]),
        }
        for row in np.argsort(-history.times, kind="stable")
    ]
    return json_response(
        {
            "user": user,
            "model": live.version,
            "aspects": answers.named_probabilities(live, probabilities),
            "history": rows,
            "events": [
                {"item": e.item_id, "type": e.type, "time": answers.moment(e.time), "id": e.id}
                | {"quantity": e.quantity, "rating": e.rating, "order": e.order}
                for e in events
            ],
        }
    )
