"""The one middleware: raw paths, access, the body limit, request ids, logs and metrics."""

import random
import re
import time
import traceback

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dualvae_service.access import MAX_BODY_BYTES, TOO_LARGE, Access
from dualvae_service.diagnostics import log_event
from dualvae_service.errors import ApiError, error_response
from dualvae_service.metrics import Metrics

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class RequestMiddleware:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self.app, self.access, self.metrics = app, access, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        # Routing on the decoded path would take the %2F in an id for a separator.
        scope["path"] = scope["raw_path"].decode("latin-1")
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
            self.access.check(scope["method"], scope["path"], headers)
            chunked = b"transfer-encoding" in headers
            await self.app(scope, _limited(receive) if chunked else receive, send_marked)
        except ApiError as error:
            await error_response(error)(scope, receive, send_marked)
        except ClientDisconnect:
            pass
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
