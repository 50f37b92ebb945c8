"""One shape for every error."""

from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dualvae_model.errors import NotFound, UserError
from dualvae_model.events.log import LogError
from dualvae_model.events.posted import UnknownEventType
from dualvae_service.diagnostics import log_event


class Error(BaseModel):
    error: str
    detail: str


class ApiError(HTTPException):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


DECLARED: dict[int | str, dict[str, Any]] = {
    status: {"model": Error} for status in (400, 401, 403, 404, 408, 413, 414, 415, 422, 431, 503)
}


def to_json(content: object) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def error_response(error: Exception) -> Response:
    status, code, detail = 422, "invalid_request", str(error)
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
        code = error.code if isinstance(error, ApiError) else HTTPStatus(status).name.lower()
    elif isinstance(error, NotFound):
        status, code = 404, error.code
    elif isinstance(error, UnknownEventType):
        code = "unknown_event_type"
    elif isinstance(error, LogError):
        log_event("error", "log_unavailable", detail=detail)
        status, code = 503, "log_unavailable"
    body = to_json({"error": code, "detail": detail})
    return Response(body, status, getattr(error, "headers", None), "application/json")


def handle_errors(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> Response:
        return error_response(error)

    for kind in (HTTPException, UserError):
        app.add_exception_handler(kind, handler)
