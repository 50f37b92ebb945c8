"""The one middleware: paths, access, the body limit, request ids, logs and metrics."""

import random
import re
import time
import traceback
from collections.abc import Iterable

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dualvae_service.access import MAX_BODY_BYTES, TOO_LARGE, Access
from dualvae_service.diagnostics import log_event
from dualvae_service.errors import ApiError, error_response
from dualvae_service.metrics import Metrics

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class RootPath:
    """The prefix under which a proxy shows the service. Some proxies strip it, and some don't."""

    def __init__(self, path: str, routes: Iterable[str]) -> None:
        self.path = path
        # With a prefix such as /recommend, a path that starts so is ours: the proxy must strip.
        self._may_arrive = not any(f"{route}/".startswith(f"{path}/") for route in routes)

    def within(self, path: str) -> str:
        """A request's path without the prefix."""
        if self._may_arrive and f"{path}/".startswith(f"{self.path}/"):
            return path.removeprefix(self.path) or "/"
        return path


class RequestMiddleware:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics, prefix: RootPath) -> None:
        self.app, self.access, self.metrics, self.prefix = app, access, metrics, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        # Routing on the decoded path would take the %2F in an id for a separator.
        path = self.prefix.within(scope["raw_path"].decode("latin-1"))
        scope["root_path"], scope["path"] = self.prefix.path, self.prefix.path + path
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            self.access.check(scope["method"], path, headers)
            chunked = b"transfer-encoding" in headers
            await self.app(scope, _limited(receive) if chunked else receive, send_marked)
        except ApiError as error:
            await error_response(error)(scope, receive, send_marked)
        except ClientDisconnect:
            status = status or 499  # As nginx records a caller that left.
        except Exception as error:
            # The exception's message could hold an id, so the log gets only its type and frames.
            frames = traceback.format_tb(error.__traceback__)
            name, mark = type(error).__name__, request_id.decode()
            log_event("error", "crash", request_id=mark, type=name, frames=frames)
            if not status:
                failure = ApiError(500, "internal_error", f"See request {mark} in the log.")
                await error_response(failure)(scope, receive, send_marked)
        self._record(scope, status, time.perf_counter() - started, request_id.decode())

    def _record(self, scope: Scope, status: int, seconds: float, request_id: str) -> None:
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self.metrics.requests(method, route, status).inc()
        self.metrics.latency(route).observe(seconds)
        log_event(
            "info",
            "request",
            request_id=request_id,
            method=method,
            route=route,
            status=status,
            ms=round(seconds * 1000, 2),
        )


def _limited(receive: Receive) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise ApiError(*TOO_LARGE)
        return message

    return limited
