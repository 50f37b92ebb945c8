"""The client's requests: their time limits, their retries, and the errors that they raise."""

import random
import time
from collections.abc import Mapping
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx

from dualvae_model.errors import NotFound, UserError
from dualvae_model.options import as_json

FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 2
# Less than the service's own limit, so that no request meets a connection that is being closed.
KEEPALIVE_SECONDS = 2

_PASSING_STATUSES = {429, 502, 503, 504}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class ServiceError(UserError):
    """The service could not be reached, refused the key, or failed.

    `status` is None where no answer came. `code` is the service's, such as `bad_key`.
    """

    def __init__(self, message: str, code: str = "no_answer", status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


class Transport:
    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        address = _address(url)
        if key is not None and not (key.isprintable() and key == key.strip()):
            raise UserError("The key has a line break, or a space at one end.")
        self.label, self._retries = str(address.copy_with(userinfo=b"")), retries
        self._http = httpx.Client(
            base_url=address,
            headers={b"X-API-Key": key.encode()} if key else None,
            timeout=timeout,
            limits=httpx.Limits(max_connections=100, keepalive_expiry=KEEPALIVE_SECONDS),
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        *segments: str | int,
        query: Mapping[str, Any] | None = None,
        body: object = None,
        repeatable: bool = True,
    ) -> bytes:
        """The body of a successful answer.

        A request that is not `repeatable` is tried again only if it certainly never left.
        """
        request = self._http.build_request(
            method,
            "/".join(map(_encoded, segments)),
            content=None if body is None else as_json(body),
            headers=None if body is None else {"Content-Type": "application/json"},
        )
        if encoded := str(httpx.QueryParams(query)).encode():
            try:
                request.url = request.url.copy_with(query=encoded)
            except httpx.InvalidURL:  # Thousands of ids pass httpx's limit, but not the service's.
                request.extensions["target"] = request.url.raw_path + b"?" + encoded
        response = self._send(request, repeatable)
        if not response.is_success:
            raise self._error_of(response)
        return response.content

    def _send(self, request: httpx.Request, repeatable: bool) -> httpx.Response:
        for attempt in count():
            is_last = attempt >= self._retries
            try:
                response = self._http.send(request)
            except httpx.RequestError as error:
                if is_last or not (repeatable or isinstance(error, _NEVER_SENT)):
                    reason = str(error) or type(error).__name__
                    raise ServiceError(f"No answer from {self.label}: {reason}") from error
            else:
                if is_last or not (repeatable and response.status_code in _PASSING_STATUSES):
                    break
            pause = min(FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS)
            time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
        return response

    def _error_of(self, response: httpx.Response) -> UserError:
        status = response.status_code
        try:
            answer = response.json()
            code, detail = answer["error"], answer["detail"]
        except (ValueError, LookupError, TypeError):  # A proxy's page, or another program's.
            message = f"{self.label} answered {status} {response.reason_phrase}."
            return ServiceError(message, "bad_answer", status)
        if status == 404 and code != "not_found":  # That one means a wrong URL.
            return NotFound(code, detail)
        return (
            UserError(detail)
            if status in (413, 414, 422, 431)
            else ServiceError(detail, code, status)
        )


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise UserError("Give the service's URL, such as http://localhost:8000.")
    return address


def _encoded(segment: str | int) -> str:
    """Dots are escaped too, or the ids `.` and `..` would be read as steps along the path."""
    return quote(str(segment), safe="").replace(".", "%2E")
