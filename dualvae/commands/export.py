"""`dualvae export`: the service's lists, as a file."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from dualvae.commands.terminal import note
from dualvae_model.arrays import Ranked
from dualvae_model.errors import UserError, first_problem
from dualvae_model.live import LiveModel
from dualvae_model.options import ListOptions
from dualvae_model.recommender import Recommender
from dualvae_model.state import current_model

COLUMNS = {
    "user": "VARCHAR",
    "rank": "INTEGER",
    "item": "VARCHAR",
    "score": "FLOAT",
    "aspect": "INTEGER",
    "title": "VARCHAR",
    "model": "VARCHAR",
}
_FORMULA = re.compile(r"(?!-?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")

_NEEDS_QUOTES = re.compile(r'[",\r\n]')

Listing = tuple[str, Ranked]  # With the user's id.


def run_export(
    out: Path, models: Path, events: str | None, users: Path | None, raw_options: dict[str, Any]
) -> None:
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(out.suffix.lower())
    if write is None:
        raise UserError(f"{out} must end in .csv or .parquet.")
    if not out.parent.is_dir():
        raise UserError(f"There is no folder {out.parent}.")
    try:
        options = ListOptions.model_validate(raw_options)
    except ValidationError as error:
        raise UserError(f"Bad option {first_problem(error.errors())}") from None
    live = current_model(models, events)
    if users is None:
        user_ids = list(live.users)
    else:
        from dualvae_training.reading import read_user_ids

        user_ids = read_user_ids(users)
    # Whoever reads last night's file never sees half of tonight's.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as folder:
        draft = Path(folder) / "draft"
        write(draft, live, _listings(live, user_ids, options), options.offset + 1)
        draft.replace(out)
    unknown = sum(not live.knows(user_id) for user_id in user_ids)
    note(
        f"Wrote lists for {len(user_ids):,} users to {out}."
        + (f" {unknown:,} of them are unknown and got the popular list." if unknown else "")
    )


def _listings(live: LiveModel, user_ids: list[str], options: ListOptions) -> Iterator[Listing]:
    return ((row.user, row.ranked) for row in Recommender(live).lists(user_ids, **vars(options)))


def _cell(text: str) -> str:
    """A spreadsheet would run a cell that looks like a formula, unless an apostrophe leads it."""
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _rows(ranked: Ranked, first_rank: int) -> Iterator[tuple[int, int, str, int]]:
    """Each item's rank, index, score as the API spells it, and leading aspect."""
    scores = orjson.dumps(ranked.scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
    return zip(count(first_rank), ranked.items.tolist(), scores.split(","), ranked.aspects.tolist())


def _write_csv(path: Path, live: LiveModel, listings: Iterable[Listing], first_rank: int) -> None:
    """Each id and title is escaped once, where `csv.writer` would do it in every row."""
    ids = [_cell(item_id) for item_id in live.catalogue.ids]
    ends = [
        f"{_cell(title) if title else ''},{live.version}\r\n" for title in live.catalogue.titles
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(COLUMNS) + "\r\n")
        for user_id, ranked in listings:
            user = _cell(user_id)
            lines = [
                f"{user},{rank},{ids[item]},{score},{aspect},{ends[item]}"
                for rank, item, score, aspect in _rows(ranked, first_rank)
            ]
            file.write("".join(lines))


def _write_parquet(
    path: Path, live: LiveModel, listings: Iterable[Listing], first_rank: int
) -> None:
    import duckdb

    ids, titles, lines = live.catalogue.ids, live.catalogue.titles, path.with_name("rows.jsonl")
    with lines.open("wb") as file:
        for user_id, ranked in listings:
            for rank, item, score, aspect in _rows(ranked, first_rank):
                row = (user_id, rank, ids[item], float(score), aspect, titles[item], live.version)
                file.write(orjson.dumps(dict(zip(COLUMNS, row, strict=True))) + b"\n")
    try:
        with duckdb.connect() as connection:
            rows = connection.read_json(str(lines), columns=COLUMNS, format="newline_delimited")
            rows.write_parquet(str(path))
    except duckdb.IOException as error:
        raise UserError(f"Could not write the file: {error}") from None
