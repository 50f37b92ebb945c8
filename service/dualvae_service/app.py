"""The application factory. `dualvae serve` runs it under uvicorn."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from dualvae_model.events.signals import Vocabulary
from dualvae_service.access import Access
from dualvae_service.cache import Cache
from dualvae_service.diagnostics import log_event
from dualvae_service.errors import handle_errors
from dualvae_service.examples import add_examples
from dualvae_service.follower import Follower
from dualvae_service.metrics import Metrics
from dualvae_service.middleware import RequestMiddleware, RootPath
from dualvae_service.routes import changes, lists, lookups, ratings, status
from dualvae_service.routing import add_routes
from dualvae_service.settings import read_settings
from dualvae_service.worker import Worker

# The busiest first.
ROUTERS = (lists.router, ratings.router, changes.router, lookups.router, status.router)


def create_app() -> FastAPI:
    """Loads the model and reads the log, or raises the `UserError` that says why it cannot."""
    settings, metrics = read_settings(), Metrics()
    cache = Cache(settings.cache_mb, settings.redis)
    follower = Follower(settings.models, settings.events)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Worker]]:
        await follower.refresh()
        await cache.open()
        following = asyncio.create_task(follower.follow())
        # Spares every later collection a walk over the libraries' objects.
        gc.freeze()
        yield {"worker": Worker(follower, cache, metrics, Vocabulary(settings.event_types))}
        following.cancel()
        await cache.close()
        follower.close()
        log_event("info", "stopped")

    app: FastAPI = FastAPIOffline(
        title="dualvae",
        version=version("dualvae"),
        lifespan=lifespan,
        redirect_slashes=False,
        redoc_url=None,
        static_url="/docs-static",
        # Spans would carry the ids in paths to wherever OTEL_* variables point.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    add_routes(app, ROUTERS)
    app.mount("/static", StaticFiles(directory=status.STATIC))
    prefix = RootPath(settings.root_path, [getattr(route, "path", "") for route in app.routes])
    app.add_middleware(RequestMiddleware, access=Access(settings), metrics=metrics, prefix=prefix)
    handle_errors(app)

    def openapi() -> dict[str, Any]:
        schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
        add_examples(schema, follower.state.live)
        if settings.has_keys:
            key = {"type": "apiKey", "in": "header", "name": "X-API-Key"}
            schema["components"]["securitySchemes"] = {"key": key}
            schema["security"] = [{"key": []}]
            for probe in ("/health/live", "/health/ready"):
                schema["paths"][probe]["get"]["security"] = []
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
    return app
