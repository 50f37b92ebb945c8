"""A handler's arguments from a request.

FastAPI reads the handler's signature, for this module and for the OpenAPI schema. However wrong a
request is, refusing it takes little time and memory: work stops at the first fault.
"""

from inspect import iscoroutinefunction, signature
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import unquote, unquote_plus

import numpy as np
from fastapi import Request
from fastapi.dependencies.models import Dependant
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import from_json

from dualvae_model.errors import UserError, first_problem
from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_model.options import MAX_LIST, unknown_option
from dualvae_service.access import require_json

MAX_QUERY_VALUES = 3 * MAX_LIST
MAX_QUERY_VALUE_BYTES = 16 * MAX_ID_LENGTH  # A percent-encoded character takes up to 12.
MAX_CONTAINERS = 10 * MAX_LIST  # A JSON list or object takes 2 bytes to send, and 60 to hold.


class Parameter:
    """One of a handler's parameters, with the fields of its model, or of its list's model."""

    def __init__(self, name: str, hint: Any) -> None:
        self.name, self._validate = name, TypeAdapter(hint).validator.validate_python
        while inner := get_args(hint):
            hint = inner[0]
        self.fields: dict[str, FieldInfo] = getattr(hint, "model_fields", {})

    def parse(self, value: object) -> Any:
        # pydantic would build an error for every unknown key.
        for row in value[:MAX_LIST] if isinstance(value, list) else [value]:
            if isinstance(row, dict) and not row.keys() <= self.fields.keys():
                raise unknown_option(
                    next(key for key in row if key not in self.fields), self.fields
                )
        try:
            return self._validate(value)
        except ValidationError as error:
            raise UserError(f"Bad {self.name}. {first_problem(error.errors())}") from None


class Resolver:
    """Knows path values, one query model, one JSON body, the `Request` and `Depends`.

    A handler or a dependency must be `async def`, and a dependency takes only the last two.
    Anything else raises `TypeError` here, so that the service does not start.
    """

    def __init__(self, dependant: Dependant, *, ignore_query: bool = False) -> None:
        self._dependant, self._ignore_query = dependant, ignore_query
        assert dependant.call
        hints = get_type_hints(dependant.call, include_extras=True)
        self._path, self._query, self._body = (
            [Parameter(field.name, hints[field.name]) for field in fields]
            for fields in (dependant.path_params, dependant.query_params, dependant.body_params)
        )
        for models in (self._query, self._body):
            if len(models) > 1 or not all(model.fields for model in models):
                raise TypeError(f"{dependant.call} must take a query or a body as one model.")
        _require_resolvable(dependant, {p.name for p in (*self._path, *self._query, *self._body)})
        fields = self._query[0].fields if self._query else {}
        self._repeatable = {name for name in fields if get_origin(fields[name].annotation) is list}

    async def dependencies(self, request: Request) -> dict[str, Any]:
        """Run the route's `Depends`. They run for a cached answer too."""
        return await _run_dependencies(self._dependant, request, {})

    async def values(self, request: Request) -> dict[str, Any]:
        """What the caller sent, validated."""
        scope = request.scope
        values = {each.name: each.parse(scope["path_params"][each.name]) for each in self._path}
        options = {} if self._ignore_query else _options(scope["query_string"], self._repeatable)
        if options and not self._query:
            raise self._no_query(next(iter(options)))
        for query in self._query:
            values[query.name] = query.parse(options)
        for body in self._body:
            require_json(request.headers.get("content-type", ""))
            values[body.name] = body.parse(_json(await request.body()))
        return values

    def _no_query(self, name: str) -> UserError:
        if not self._body:
            return unknown_option(name, ())
        fields = self._body[0].fields
        if name in fields:
            return UserError(f"Send {name!r} in the JSON body, not in the query.")
        return UserError(f"{unknown_option(name, fields)} They go in the JSON body.")


def decode_path(request: Request) -> None:
    """Routing saw the raw path, so each id in it is decoded here, once."""
    values = request.scope["path_params"]
    try:
        values.update({name: unquote(value, errors="strict") for name, value in values.items()})
    except UnicodeDecodeError:
        raise UserError("An id in the path is not UTF-8.") from None


def _require_resolvable(dependant: Dependant, sent: set[str]) -> None:
    call = dependant.call
    if not (call and iscoroutinefunction(call)):
        raise TypeError(f"{call} must be an `async def` function that returns its value.")
    known = {*sent, dependant.request_param_name, *(each.name for each in dependant.dependencies)}
    if unknown := signature(call).parameters.keys() - known:
        raise TypeError(f"Nothing would supply {sorted(unknown)} to {call}.")
    for dependency in dependant.dependencies:
        _require_resolvable(dependency, set())


async def _run_dependencies(
    dependant: Dependant, request: Request, results: dict[object, Any]
) -> dict[str, Any]:
    """The arguments for `dependant`. As in FastAPI, a shared dependency runs once a request."""
    arguments = {dependant.request_param_name: request} if dependant.request_param_name else {}
    for each in dependant.dependencies:
        if each.call and not (each.use_cache and each.call in results):
            results[each.call] = await each.call(**await _run_dependencies(each, request, results))
        if each.name:
            arguments[each.name] = results[each.call]
    return arguments


def _options(query: bytes, repeatable: set[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    pairs = query.decode(errors="replace").split("&", MAX_QUERY_VALUES)
    if len(pairs) > MAX_QUERY_VALUES:
        raise UserError(f"The query has too many values. An option takes at most {MAX_LIST}.")
    for pair in filter(None, pairs):
        if len(pair) > MAX_QUERY_VALUE_BYTES:
            raise UserError(f"A value in the query has more than {MAX_ID_LENGTH} characters.")
        name, _, value = map(unquote_plus, pair.partition("="))
        if name in repeatable:
            options.setdefault(name, []).append(value)
        else:
            options[name] = value
    return options


def _json(body: bytes) -> object:
    if len(body) > MAX_CONTAINERS and _count_containers(body) > MAX_CONTAINERS:
        raise UserError(
            f"The body has more than {MAX_CONTAINERS} lists and objects. "
            f"A batch has at most {MAX_LIST} rows."
        )
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise UserError(f"The body is not valid JSON: {error}.") from None


def _count_containers(json: bytes) -> int:
    """The opening brackets and braces that are outside strings."""
    text = np.frombuffer(json.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    in_string = np.logical_xor.accumulate(text == ord('"'))
    return int(np.count_nonzero(((text == ord("[")) | (text == ord("{"))) & ~in_string))
