"""uvicorn's HTTP protocol, with the limits that it lacks: on URLs, on headers and on time."""

import asyncio
from http import HTTPStatus
from typing import Any, NoReturn

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from dualvae_service.access import MAX_BODY_BYTES
from dualvae_service.diagnostics import log_event
from dualvae_service.errors import ApiError, error_response

MAX_HEADER_BYTES = 64 << 10
MAX_PATH_BYTES = 32 << 10
MAX_URL_BYTES = MAX_BODY_BYTES  # So that a GET takes the options that a POST does.
# A request has this long to arrive, and longer for as long as it keeps up this rate.
ARRIVAL_SECONDS = 10
BYTES_PER_SECOND = 20_000
LINGER_SECONDS = 2

_MALFORMED = (400, "bad_request", "The request is not valid HTTP.")
_TOO_SLOW = (408, "request_timeout", "The request did not arrive in time.")
_LONG_URL = (
    414,
    "url_too_long",
    f"A path is at most {MAX_PATH_BYTES >> 10} KiB, and a URL {MAX_URL_BYTES >> 20} MiB.",
)
_LARGE_HEADERS = (431, "headers_too_large", f"Headers are at most {MAX_HEADER_BYTES >> 10} KiB.")

Refusal = tuple[int, str, str]


class LimitedProtocol(HttpToolsProtocol):
    """One for each connection. The parser calls the `on_` methods from within `data_received`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._url = bytearray()
        self._header_bytes = 0  # Received since the last piece of a URL or a body.
        self._receiving = False  # Whether a request has begun, and has not yet ended.
        self._timer: asyncio.TimerHandle | None = None
        self._earned_seconds = 0.0
        self._refusal: Refusal = _MALFORMED
        self._refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer(ARRIVAL_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._refused:
            return
        # The parser holds a header back until it is whole, so its bytes are counted here.
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES:
            self._refuse(_LARGE_HEADERS)
        elif not self._timer and (self._receiving or not self._is_answering()):
            self._start_timer(ARRIVAL_SECONDS)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._stop_timer()
        self._receiving, self._url = True, bytearray()

    def on_url(self, url: bytes) -> None:
        self._url += url
        self._made_progress(url)
        if len(self._url) > MAX_URL_BYTES:
            self._stop_parsing(_LONG_URL)

    def on_headers_complete(self) -> None:
        # httptools cannot split a URL of over 64 KiB, so it is given the path alone.
        self.url, _, query = bytes(self._url).partition(b"?")
        self._url.clear()
        if len(self.url) > MAX_PATH_BYTES:
            self._stop_parsing(_LONG_URL)
        if sum(len(name) + len(value) + 4 for name, value in self.headers) > MAX_HEADER_BYTES:
            self._stop_parsing(_LARGE_HEADERS)
        super().on_headers_complete()
        self.scope["query_string"] = query

    def on_body(self, body: bytes) -> None:
        self._made_progress(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving, self._header_bytes = False, 0
        self._stop_timer()
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        """uvicorn calls this whenever the parser stops."""
        self._refuse(self._refusal)

    def _made_progress(self, piece: bytes) -> None:
        self._header_bytes = 0
        self._earned_seconds += len(piece) / BYTES_PER_SECOND

    def _stop_parsing(self, refusal: Refusal) -> NoReturn:
        self._refusal = refusal
        raise ApiError(*refusal)

    def _start_timer(self, seconds: float) -> None:
        if not self._refused:
            self._timer = self.loop.call_later(seconds, self._time_out)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._earned_seconds = None, 0.0

    def _time_out(self) -> None:
        if self.flow.read_paused:  # The wait is ours: the handler has not asked for the body yet.
            self._start_timer(ARRIVAL_SECONDS)
        elif not self._receiving:
            self.transport.close()
        elif self._earned_seconds >= 1:
            self._start_timer(min(self._earned_seconds, ARRIVAL_SECONDS))
            self._earned_seconds = 0
        else:
            self._refuse(_TOO_SLOW)

    def _refuse(self, refusal: Refusal) -> None:
        """Send the error, unless it could be taken for part of another answer, and close."""
        if self._refused:
            return
        self._refused, (status, code, _) = True, refusal
        self._stop_timer()
        log_event("warning", "request_refused", status=status, error=code)
        if not self._can_answer():
            self.transport.close()
            return
        if self.cycle:  # Its handler may be waiting for the rest of the body.
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        response = error_response(ApiError(*refusal))
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode(), b"connection: close"]
        lines += map(b": ".join, response.raw_headers)
        self.transport.write(b"\r\n".join([*lines, b"", response.body]))
        # Closing on a caller who is still sending would reset the connection, and lose the error.
        self.transport.write_eof()
        self.flow.resume_reading()
        self._timer = self.loop.call_later(LINGER_SECONDS, self.transport.close)

    def _can_answer(self) -> bool:
        if self._receiving and self.cycle and self.cycle.scope is self.scope:
            return not (self.cycle.response_started or self.pipeline)
        return not self._is_answering()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete
