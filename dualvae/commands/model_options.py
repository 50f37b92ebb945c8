"""Command-line options from a pydantic model, so that an option is declared only there."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Option

Command = Callable[..., None]


def with_options_of(model: type[BaseModel]) -> Callable[[Command], Command]:
    """Replaces a command's `**options` with the model's fields.

    The command gets those that were given, as text, and leaves it to the model to check them.
    """
    fields = model.model_fields

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**given: Any) -> None:
            command(**{k: v for k, v in given.items() if v is not None or k not in fields})

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(_parameter(name, field) for name, field in fields.items())]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
    origin, text, metavar = get_origin(field.annotation), field.description or "", "TEXT"
    kind: Any = list[str] if origin is list else bool if field.annotation is bool else str
    if origin is Literal:
        metavar = "|".join(get_args(field.annotation))
    elif field.annotation in (int, float):
        metavar = "NUMBER"
    if kind is str and field.default is not None:
        text += f"  [default: {field.default}]"
    annotation = Annotated[kind | None, Option(flag, help=text, metavar=metavar)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
