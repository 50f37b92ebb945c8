"""What handlers work with, and the route classes that prepare it."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from dualvae_model.events.signals import MAX_ID_LENGTH, Signal
from dualvae_model.live import LiveModel
from dualvae_service.arguments import arguments_of, decode_path
from dualvae_service.cache import Cache
from dualvae_service.errors import DECLARED, ApiError
from dualvae_service.follower import Follower
from dualvae_service.metrics import Metrics

PathId = Annotated[str, Path(min_length=1, max_length=MAX_ID_LENGTH)]


@dataclass(frozen=True)
class Context:
    follower: Follower
    cache: Cache
    metrics: Metrics
    event_types: dict[str, Signal]


def context_of(request: Request) -> Context:
    context: Context = request.scope["state"]["context"]
    return context


def follower_of(request: Request) -> Follower:
    return context_of(request).follower


def live_of(request: Request) -> LiveModel:
    if (live := follower_of(request).state.live) is None:
        raise ApiError(404, "no_model", "Only the review model is trained. Run `dualvae train`.")
    return live


def require_log(request: Request) -> None:
    """For routes that reveal a history: while the log is down, its owner may have been erased."""
    if outage := follower_of(request).outage:
        raise ApiError(503, "log_unavailable", str(outage))


def known_item(live: LiveModel, item_id: str) -> int:
    if (index := live.catalogue.index.get(item_id)) is None:
        later = " It joins at the next training." if item_id in live.catalogue.untrained else ""
        raise ApiError(404, "unknown_item", f"The model does not know item {item_id!r}.{later}")
    return index


def unknown_user(user_id: str) -> ApiError:
    return ApiError(404, "unknown_user", f"Nothing is known of user {user_id!r}.")


class Route(APIRoute):
    """A route whose handler takes the request and returns a finished `Response`.

    The handler starts level with everything that was acknowledged before the request came.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # FastAPI's own wrapper sets up dependencies, of which there are none.
        self.app, self._arguments = self._serve, arguments_of(self)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive, send)
        decode_path(request)
        await self.prepare(follower_of(request))
        await (await self.respond(request))(scope, receive, send)

    async def prepare(self, follower: Follower) -> None:
        await follower.catch_up()

    async def respond(self, request: Request) -> Response:
        response: Response = await self.endpoint(**await self._arguments(request))
        return response


class BareRoute(Route):
    """For routes that need not wait for the log to be read."""

    async def prepare(self, follower: Follower) -> None:
        pass


class CachedRoute(Route):
    """For GET routes whose handlers never wait, so that the model cannot move under the key."""

    async def respond(self, request: Request) -> Response:
        context, scope = context_of(request), request.scope
        follower, live = context.follower, context.follower.state.live
        if follower.outage:
            return await super().respond(request)
        user_id, reviews = scope["path_params"].get("user"), "{user}/{item}" in self.path
        state_key = follower.cache_key(user_id, reviews=reviews)
        key = b"%s %s?%s" % (state_key, scope["raw_path"], scope["query_string"])
        version = live.version if live else "reviews"
        if (body := context.cache.get(version, key)) is not None:
            result, response = "hit", Response(body, media_type="application/json")
        else:
            result, response = "miss", await super().respond(request)
            # A copy: orjson's bytes keep their whole buffer, often twice their length.
            context.cache.put(version, key, body := memoryview(response.body).tobytes())
        context.metrics.cache(result).inc()
        if self.path.startswith("/recommend"):
            # Quotes inside JSON strings are escaped, so an id cannot imitate this key.
            start = body.index(b',"source":"') + 11
            context.metrics.lists(body[start : body.index(b'"', start)].decode()).inc()
        response.raw_headers.append((b"x-cache", result.encode()))
        return response


def router_for(tag: str, route_class: type[Route] = Route) -> APIRouter:
    return APIRouter(route_class=route_class, tags=[tag], responses=DECLARED)
