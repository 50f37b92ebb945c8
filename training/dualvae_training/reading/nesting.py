"""Objects and lists within cells. Whatever the format, they are handled as JSON text."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dualvae_training.reading.tables import Field, Table
from dualvae_training.reading.workspace import sql_text

# An object with more keys than this is keyed by ids, and its keys are no columns.
_MAX_KEYS = 300


def json_member(value: str, *keys: str) -> str:
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
    return f"json_extract({value}, {sql_text(pointer)})"


def json_text(value: str) -> str:
    """SQL for a JSON value as text, where the number 196.0 is `196` and NaN is nothing."""
    whole = rf"regexp_replace({value}::VARCHAR, '\.0$', '')"
    return f"json_extract_string(regexp_replace({whole}, '^NaN$', 'null'), '$')"


def is_list(field: Field) -> bool:
    return field.share(lambda cell: cell[0] + cell[-1] == "[]") > 0.9


def nested_paths(field: Field, *, through_lists: bool = False) -> list[tuple[str, ...]]:
    """The keys that lead to each value in the field's sampled cells."""

    def paths(value: object, keys: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if isinstance(value, dict):
            for key, member in value.items():
                yield from paths(member, (*keys, key))
        elif isinstance(value, list) and through_lists:
            for element in value:
                yield from paths(element, keys)
        elif keys:
            yield keys

    found: dict[tuple[str, ...], None] = {}
    for cell in dict.fromkeys(field.filled):
        if cell[0] in "{[":
            with suppress(ValueError, RecursionError):
                found |= dict.fromkeys(paths(json.loads(cell), ()))
    return list(found) if len(found) <= _MAX_KEYS else []


def flattened(table: Table) -> Table:
    """With `{"id": 7}` in the column `user` as the column `user.id`."""
    fields = []
    for field in table.fields:
        paths = nested_paths(field) if field.share(lambda cell: cell[0] == "{") > 0.5 else []
        for keys in paths:
            member = json_member(f"try_cast({field.sql} AS JSON)", *keys)
            name = ".".join(filter(None, [field.name, *keys]))
            fields.append(Field(name, json_text(member), field.position))
        fields += [] if paths else [field]
    return table if fields == table.fields else table.sampled(fields)


def exploded(table: Table, listing: Field) -> Table:
    """With a row for each element of the list, and one for an empty list."""
    at = table.rows.count("unnest(")
    # The cast reads a Python list, which is how pandas writes one to CSV.
    elements = f"""coalesce(nullif(json_extract(coalesce(try_cast({listing.sql} AS JSON),
        to_json(try_cast({listing.sql} AS VARCHAR[]))), '$[*]'), []), [NULL])"""
    rows = f"""SELECT *, unnest(list{at}) AS element{at},
        generate_subscripts(list{at}, 1) AS place{at}
        FROM (SELECT *, {elements} AS list{at} FROM ({table.rows}))"""
    element = Field(listing.name, json_text(f"element{at}"), listing.position)
    table = replace(table, rows=rows, starts=f"{table.starts} AND place{at} = 1")
    return flattened(table.sampled([element if one is listing else one for one in table.fields]))
