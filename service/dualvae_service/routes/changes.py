"""Routes that write to the event log. Each answers only once the write is durable."""

import time
from collections.abc import Sequence
from typing import Annotated

from fastapi import Body, Path, Request, Response

from dualvae_model.events.entries import AspectName, Entry, ItemChange
from dualvae_model.events.posted import events_of
from dualvae_model.options import MAX_LIST
from dualvae_service import schemas
from dualvae_service.context import (
    BareRoute,
    PathId,
    context_of,
    follower_of,
    live_of,
    router_for,
)
from dualvae_service.errors import ApiError, json_response

router = router_for("Changes", BareRoute)


@router.post("/events", response_model=schemas.Accepted)
async def add_events(
    request: Request, events: Annotated[list[schemas.EventBody], Body(max_length=MAX_LIST)]
) -> Response:
    """Feedback. A batch is stored whole or not at all, and shows in the user's next list."""
    types, now = context_of(request).event_types, time.time()
    return await _append(request, events_of(events, types, now))


@router.put("/items/{item}", response_model=schemas.Accepted)
async def change_item(request: Request, item: PathId, body: schemas.ItemFields) -> Response:
    """Create or change an item. A new one can be recommended after the next training."""
    return await _append(request, [_change(item, body)])


@router.put("/items", response_model=schemas.Accepted)
async def change_items(
    request: Request, items: Annotated[list[schemas.ItemBody], Body(max_length=MAX_LIST)]
) -> Response:
    """Create or change many items."""
    return await _append(request, [_change(body.item, body) for body in items])


@router.put("/aspects/{aspect}", response_model=schemas.Accepted)
async def name_aspect(
    request: Request, aspect: Annotated[int, Path(ge=0)], body: schemas.NameBody
) -> Response:
    """Rename an aspect, for as long as retraining finds it again."""
    await follower_of(request).catch_up()
    live = live_of(request)
    aspects = live.bundle.manifest.aspects
    if aspect >= len(aspects):
        raise ApiError(404, "unknown_aspect", f"The last aspect is {len(aspects) - 1}.")
    if body.name in live.aspect_names[:aspect] + live.aspect_names[aspect + 1 :]:
        raise ApiError(422, "name_taken", "Another aspect has that name.")
    return await _append(request, [AspectName(aspects[aspect].key, body.name, time.time())])


@router.delete("/users/{user}", response_model=schemas.Erased)
async def erase_user(request: Request, user: PathId) -> Response:
    """Forget a user. It works for an unknown one too, whose rows may wait in the next file."""
    await follower_of(request).erase(user)
    return json_response({"user": user, "erased": True})


def _change(item_id: str, body: schemas.ItemFields) -> ItemChange:
    return ItemChange(item_id, body.model_dump(exclude_none=True, exclude={"item"}), time.time())


async def _append(request: Request, entries: Sequence[Entry]) -> Response:
    stored = await follower_of(request).append(entries)
    return json_response({"accepted": stored, "duplicates": len(entries) - stored})
