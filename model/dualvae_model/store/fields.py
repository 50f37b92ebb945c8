"""Between a bundle's nested dataclasses and the flat names of its files.

`bundle.terms["next"].weights` is stored as `terms.next.weights`. So a new field needs no code
here, and one that has a default may be absent from a stored bundle.
"""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_type_hints

from dualvae_model.terms.kinds import TERM_KINDS
from dualvae_model.terms.term import Term

Part = TypeVar("Part")

_KINDS = {kind.__name__: kind for kind in TERM_KINDS}


def flattened(part: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every array and JSON value by its name. The manifest is left to the caller."""
    if isinstance(part, TERM_KINDS):
        yield f"{prefix}kind", type(part).__name__
    for name, hint in _hints(type(part)).items():
        value, stem = getattr(part, name), prefix + name
        if hint == dict[str, Term]:
            yield stem, list(value)
            for key, term in value.items():
                yield from flattened(term, f"{stem}.{key}.")
        elif is_dataclass(value):
            yield from flattened(value, f"{stem}.")
        elif stem != "manifest":
            yield stem, value


def rebuilt(kind: type[Part], values: Mapping[str, Any], prefix: str = "") -> Part:
    """The reverse. It raises `TypeError` or `LookupError` where something is missing."""
    actual: Any = _KINDS[values[f"{prefix}kind"]] if f"{prefix}kind" in values else kind
    found = {}
    for name, hint in _hints(actual).items():
        stem = prefix + name
        if hint == dict[str, Term]:
            found[name] = {key: rebuilt(object, values, f"{stem}.{key}.") for key in values[stem]}
        elif stem in values:
            found[name] = values[stem]
        elif any(key.startswith(f"{stem}.") for key in values):
            inner = get_args(hint)[0] if isinstance(hint, UnionType) else hint  # `Part | None`
            found[name] = rebuilt(inner, values, f"{stem}.")
    part: Part = actual(**found)
    return part


def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}
