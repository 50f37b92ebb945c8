"""Lists and latents as files, written in batches so that memory stays bounded."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Literal

import orjson

from dualvae_model.options import ListOptions
from dualvae_model.recommender import Recommender

ROWS_AT_ONCE = 250_000
LATENTS_AT_ONCE = 10_000

_FORMULA = re.compile(r"(?!-?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_csv(
    path: Path, recommender: Recommender, user_ids: Sequence[str], options: Mapping[str, Any]
) -> None:
    """The columns of `recommend_all`, without pyarrow, which the base install lacks."""
    catalogue, parsed = recommender.live.catalogue, ListOptions.parse(options)
    lists = recommender.lists(user_ids, **options)
    # Each id and title is escaped once, where `csv.writer` would do it in every row.
    ids = [_cell(item_id) for item_id in catalogue.ids]
    titles = [_cell(title or "") for title in catalogue.titles]
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(
            f"user,rank,item,score,aspect,title,model,source{',reason' * parsed.because}\r\n"
        )
        for entry in lists:
            user, end = _cell(entry.user), f"{recommender.version},{entry.source}"
            ranked = entry.ranked
            # As the API spells them.
            scores = orjson.dumps(ranked.scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
            rows = zip(
                count(parsed.offset + 1),
                ranked.items.tolist(),
                scores.split(","),
                ranked.aspects.tolist(),
            )
            lines = [
                f"{user},{rank},{ids[item]},{score},{aspect},{titles[item]},{end}"
                for rank, item, score, aspect in rows
            ]
            if entry.reasons:
                lines = [f"{a},{_cell(b)}" for a, b in zip(lines, entry.reasons, strict=True)]
            file.write("\r\n".join([*lines, ""]))


def write_parquet(
    path: Path, recommender: Recommender, user_ids: Sequence[str], options: Mapping[str, Any]
) -> None:
    batches = _slices(len(user_ids), ROWS_AT_ONCE // ListOptions.parse(options).n)
    _write_tables(path, (recommender.recommend_all(user_ids[part], **options) for part in batches))


def write_latents(
    path: Path, recommender: Recommender, side: Literal["items", "users"], user_ids: Sequence[str]
) -> None:
    """One row for each item, or for each of those users that the model knows."""
    from dualvae_model.tables import latents_table

    if side == "users":
        batches = _slices(len(user_ids), LATENTS_AT_ONCE)
        parts = (recommender.user_latents(user_ids[part]) for part in batches)
    else:
        item_ids = recommender.live.catalogue.ids
        batches = _slices(len(item_ids), LATENTS_AT_ONCE)
        parts = (recommender.item_latents(item_ids[part]) for part in batches)
    id_column = side.removesuffix("s")
    _write_tables(path, (latents_table(part, id_column, recommender.version) for part in parts))


def _slices(length: int, size: int) -> Iterable[slice]:
    """At least one, so that an empty file still has its columns."""
    return (slice(start, start + size) for start in range(0, max(length, 1), size))


def _write_tables(path: Path, tables: Iterator[Any]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with path.open("wb") as file, ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _cell(text: str) -> str:
    """A spreadsheet would run a cell that looks like a formula, unless an apostrophe leads it."""
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
