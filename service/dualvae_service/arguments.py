"""A handler's arguments from a request, in one pydantic call for each.

FastAPI reads the same signature for the OpenAPI schema. Its own general resolver takes longer
than scoring a list, so routes use this one, which knows only path values, one query model and
one JSON body.
"""

from collections.abc import Awaitable, Callable
from typing import Any, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote

from fastapi import Request
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from dualvae_model.errors import UserError, first_problem
from dualvae_service.access import require_json

Arguments = Callable[[Request], Awaitable[dict[str, Any]]]


def decode_path(request: Request) -> None:
    """Routing saw the raw path, so each id in it is decoded here, once."""
    values = request.scope["path_params"]
    try:
        values.update({name: unquote(value, errors="strict") for name, value in values.items()})
    except UnicodeDecodeError:
        raise UserError("An id in the path is not UTF-8.") from None


def arguments_of(route: APIRoute) -> Arguments:
    hints, signature = get_type_hints(route.endpoint, include_extras=True), route.dependant
    path, query, body = (
        [(field.name, TypeAdapter(hints[field.name]).validator) for field in fields]
        for fields in (signature.path_params, signature.query_params, signature.body_params)
    )
    repeatable = {
        name
        for model in signature.query_params
        for name, field in get_type_hints(model.field_info.annotation).items()
        if get_origin(field) is list
    }

    async def arguments(request: Request) -> dict[str, Any]:
        scope, found = request.scope, {"request": request}
        try:
            for name, validator in path:
                found[name] = validator.validate_python(scope["path_params"][name])
            for name, validator in query:
                found[name] = validator.validate_python(_query(scope["query_string"], repeatable))
            for name, validator in body:
                require_json(request.headers.get("content-type", ""))
                found[name] = validator.validate_json(await request.body())
        except ValidationError as error:
            raise UserError(f"Bad {name}. {first_problem(error.errors())}") from None
        return found

    return arguments


def _query(text: bytes, repeatable: set[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in parse_qsl(text.decode(errors="replace"), keep_blank_values=True):
        if name in repeatable:
            values.setdefault(name, []).append(value)
        else:
            values[name] = value
    return values
