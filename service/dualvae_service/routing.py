"""The route class, which does around each handler what the handler's `Policy` declares."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, FastAPI, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_service.arguments import Resolver, decode_path
from dualvae_service.cache import Answer, cache_key
from dualvae_service.errors import DECLARED, to_json
from dualvae_service.worker import Worker, current_worker

PathId = Annotated[str, Path(min_length=1, max_length=MAX_ID_LENGTH)]
Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class DependsOn:
    """What a cached answer depends on, besides its URL, the model and the catalogue."""

    user: str | None = None  # The history of the user whom this path parameter names.
    reviews: bool = False  # The review model.


@dataclass(frozen=True)
class Policy:
    """Decorates a handler, below the line that gives its path."""

    catch_up: bool = True  # Apply new log entries before the handler runs.
    cache: DependsOn | None = None
    count_source: bool = False  # Count the answer's `source` in `dualvae_lists_total`.
    ignore_query: bool = False  # Otherwise, an unknown option is refused.

    def __call__(self, handler: Handler) -> Handler:
        vars(handler)["policy"] = self
        return handler


class Route(APIRoute):
    """A handler returns its answer, which is sent as JSON, or a `Response` of its own."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.policy: Policy = getattr(self.endpoint, "policy", Policy())
        if self.policy.cache and self.methods != {"GET"}:
            raise TypeError(f"{self.name} cannot be cached: a key does not cover a body.")
        # With FastAPI's own handler and resolver, a whole request takes 25 to 70% more CPU.
        self.app = self._serve
        self._resolver = Resolver(self.dependant, ignore_query=self.policy.ignore_query)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive, send)
        decode_path(request)
        response = await self._respond(request, await current_worker(request))
        await response(scope, receive, send)

    async def _respond(self, request: Request, worker: Worker) -> Response:
        if self.policy.catch_up:
            await worker.follower.catch_up()
        dependencies = await self._resolver.dependencies(request)
        key, headers = self._cache_key(request, worker), None
        answer = await worker.cache.get(key) if key else None
        if key:
            headers = {"x-cache": "hit" if answer else "miss"}
        if answer is None:
            result = await self.endpoint(**dependencies, **await self._resolver.values(request))
            if isinstance(result, Response):
                return result
            answer = Answer(to_json(result), result.source if self.policy.count_source else "")
            # The model or the log may have moved on while this request waited for Redis.
            if key and key == self._cache_key(request, worker):
                worker.cache.put(key, answer)
        if headers:
            worker.metrics.cache(headers["x-cache"]).inc()
        if answer.source:
            worker.metrics.lists(answer.source).inc()
        return Response(answer.body, self.status_code or 200, headers, "application/json")

    def _cache_key(self, request: Request, worker: Worker) -> bytes | None:
        """None for a route that is not cached, and for every route while the log is down."""
        inputs, follower, scope = self.policy.cache, worker.follower, request.scope
        if inputs is None or follower.outage:
            return None
        user_id = scope["path_params"][inputs.user] if inputs.user else None
        state = follower.cache_key(user_id, reviews=inputs.reviews)
        return cache_key(follower.version, state, scope["raw_path"], scope["query_string"])


def router_for(tag: str) -> APIRouter:
    return APIRouter(route_class=Route, tags=[tag], responses=DECLARED)


def add_routes(app: FastAPI, routers: Iterable[APIRouter]) -> None:
    """Paths are tried in this order. `include_router` would slow every request by nesting them."""
    if app.router.dependencies:
        raise TypeError("The application's dependencies would not run. Give them to the routers.")
    app.router.routes[:0] = [route for router in routers for route in router.routes]
