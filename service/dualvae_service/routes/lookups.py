"""Users, items and aspects, as the model sees them."""

import asyncio
from itertools import islice
from typing import Annotated

import numpy as np
from fastapi import Query

from dualvae_model.arrays import Floats
from dualvae_model.errors import NotFound
from dualvae_model.events.signals import Signal
from dualvae_model.live import LiveModel
from dualvae_model.store.bundle import ITEM_FIELDS
from dualvae_service import schemas
from dualvae_service.routing import PathId, router_for
from dualvae_service.schemas import Json, as_datetime
from dualvae_service.worker import CurrentWorker

router = router_for("Look-ups")

Search = Annotated[schemas.Search, Query()]


@router.get("/aspects", response_model=schemas.Aspects)
async def list_aspects(worker: CurrentWorker) -> Json:
    """Each aspect, with the number of items that it leads and the most typical of them."""
    live = worker.live
    aspects = [
        {
            "aspect": number,
            "name": live.aspect_names[number],
            "size": aspect.size,
            "typical_items": [_titled(live, index) for index in aspect.typical_items],
            "top_categories": aspect.top_categories,
        }
        for number, aspect in enumerate(live.bundle.manifest.aspects)
    ]
    return {"model": live.version, "aspects": aspects}


@router.get("/items", response_model=schemas.FoundItems)
async def search_items(worker: CurrentWorker, options: Search) -> Json:
    """The model's items whose title has every word of `q`, with exact titles first."""
    live = worker.live
    found = await asyncio.to_thread(live.catalogue.search, options.q, options.n)
    return {"items": [_item(live, index) for index in found]}


@router.get("/items/{item}", response_model=schemas.Item)
async def get_item(worker: CurrentWorker, item: PathId) -> Json:
    """An item with its aspect probabilities."""
    live = worker.live
    if (fields := live.catalogue.untrained.get(item)) is None:
        return _item(live, worker.recommender.item_index(item))
    return {"item": item, **ITEM_FIELDS, **fields, "new": True, "interactions": 0, "aspects": []}


@router.get("/users", response_model=schemas.FoundUsers)
async def search_users(worker: CurrentWorker, options: Search) -> Json:
    """Some users whose id starts with `q`."""
    worker.require_log()
    found = (user_id for user_id in worker.live.users if user_id.startswith(options.q))
    return {"users": list(islice(found, options.n))}


@router.get("/users/{user}", response_model=schemas.User)
async def get_user(worker: CurrentWorker, user: PathId) -> Json:
    """A taste profile, with all that is stored on the user: history (latest first) and events."""
    worker.require_log()
    events = await worker.follower.events_of(user)
    live = worker.live
    if not (events or live.knows(user)):
        raise NotFound("unknown_user", f"Nothing is known of user {user!r}.")
    history = live.history(user)
    probabilities = worker.recommender.taste(user)
    rows = [
        _titled(live, history.items[row])
        | {
            "type": Signal(history.signals[row]).name.lower(),
            "count": history.counts[row],
            "time": as_datetime(history.times[row]),
        }
        for row in np.argsort(-history.times, kind="stable")
    ]
    return {
        "user": user,
        "model": live.version,
        "aspects": _named_probabilities(live, probabilities),
        "history": rows,
        "events": [
            {"item": e.item_id, "type": e.type, "time": as_datetime(e.time), "id": e.id}
            | {"quantity": e.quantity, "rating": e.rating, "order": e.order}
            for e in events
        ],
    }


def _titled(live: LiveModel, index: int) -> Json:
    return {"item": live.catalogue.ids[index], "title": live.catalogue.titles[index]}


def _item(live: LiveModel, index: int) -> Json:
    return {
        "item": live.catalogue.ids[index],
        **live.catalogue.fields(index),
        "new": index >= live.first_new_item,
        "interactions": live.bundle.items.counts[index],
        "aspects": _named_probabilities(live, live.scorer.dualvae.item_probabilities[index]),
    }


def _named_probabilities(live: LiveModel, probabilities: Floats | list[float]) -> list[Json]:
    return [
        {"aspect": aspect, "name": name, "probability": probabilities[aspect]}
        for aspect, name in enumerate(live.aspect_names)
    ]
