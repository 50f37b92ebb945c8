"""Routes that write to the event log. Each answers only once the write is durable."""

import time
from collections.abc import Sequence
from typing import Annotated

from fastapi import Body, Path

from dualvae_model.events.entries import AspectName, Entry, ItemChange
from dualvae_model.events.posted import events_of
from dualvae_service import schemas
from dualvae_service.errors import ApiError
from dualvae_service.routing import PathId, Policy, router_for
from dualvae_service.schemas import BATCH, Json
from dualvae_service.worker import CurrentWorker, Worker

router = router_for("Changes")


@router.post("/events", response_model=schemas.Accepted)
@Policy(catch_up=False)
async def add_events(
    worker: CurrentWorker, events: Annotated[list[schemas.EventBody], BATCH, Body()]
) -> Json:
    """Feedback. A batch is stored whole or not at all, and shows in the user's next list."""
    return await _append(worker, events_of(events, worker.event_types, time.time()))


@router.put("/items/{item}", response_model=schemas.Accepted)
@Policy(catch_up=False)
async def change_item(worker: CurrentWorker, item: PathId, body: schemas.ItemFields) -> Json:
    """Create or change an item. A new one can be recommended after the next training."""
    return await _append(worker, [_change(item, body)])


@router.put("/items", response_model=schemas.Accepted)
@Policy(catch_up=False)
async def change_items(
    worker: CurrentWorker, items: Annotated[list[schemas.ItemBody], BATCH, Body()]
) -> Json:
    """Create or change many items."""
    return await _append(worker, [_change(body.item, body) for body in items])


@router.put("/aspects/{aspect}", response_model=schemas.Accepted)
async def name_aspect(
    worker: CurrentWorker, aspect: Annotated[int, Path(ge=0)], body: schemas.NameBody
) -> Json:
    """Rename an aspect, for as long as retraining finds it again."""
    live = worker.live
    aspects = live.bundle.manifest.aspects
    if aspect >= len(aspects):
        raise ApiError(404, "unknown_aspect", f"The last aspect is {len(aspects) - 1}.")
    if body.name in live.aspect_names[:aspect] + live.aspect_names[aspect + 1 :]:
        raise ApiError(422, "name_taken", "Another aspect has that name.")
    return await _append(worker, [AspectName(aspects[aspect].key, body.name, time.time())])


@router.delete("/users/{user}", response_model=schemas.Erased)
@Policy(catch_up=False)
async def erase_user(worker: CurrentWorker, user: PathId) -> Json:
    """Forget a user. It works for an unknown one too, whose rows may wait in the next file."""
    await worker.follower.erase(user)
    return {"user": user, "erased": True}


def _change(item_id: str, body: schemas.ItemFields) -> ItemChange:
    return ItemChange(item_id, body.model_dump(exclude_none=True, exclude={"item"}), time.time())


async def _append(worker: Worker, entries: Sequence[Entry]) -> Json:
    stored = await worker.follower.append(entries)
    return {"accepted": stored, "duplicates": len(entries) - stored}
