"""`dualvae export`: the service's lists, as a file."""

import csv
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from dualvae.terminal import note
from model.errors import UserError, first_problem
from model.scoring.directory import ModelDirectory
from model.scoring.live import LiveModel
from model.scoring.options import ListOptions
from model.scoring.ranking import aspect_scores, leading
from service.state import Served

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

# A user's id with the items, scores and leading aspects of their list.
Listing = tuple[str, list[int], list[float], list[int]]


def run_export(out: Path, models: Path, users: Path | None, raw_options: dict[str, Any]) -> None:
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(out.suffix.lower())
    if write is None:
        raise UserError(f"{out} must end in .csv or .parquet.")
    if not out.parent.is_dir():
        raise UserError(f"There is no folder {out.parent}.")
    try:
        options = ListOptions.model_validate(raw_options)
    except ValidationError as error:
        raise UserError(f"Bad option {first_problem(error.errors())}") from None
    live = Served.open(ModelDirectory(models)).live
    if users is None:
        user_ids = list(live.user_ids())
    else:
        from training.reading import read_user_ids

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
    rules = options.rules(live)
    for user_id in user_ids:
        profile, ranked = options.page(live, live.history(user_id), rules)
        aspects = leading(aspect_scores(profile, ranked.items, rules.boost), rules.boost)
        yield user_id, ranked.items.tolist(), ranked.scores.tolist(), aspects.tolist()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _write_csv(path: Path, live: LiveModel, listings: Iterable[Listing], first_rank: int) -> None:
    ids = [_as_text(item_id) for item_id in live.catalogue.ids]
    titles = [_as_text(title or "") for title in live.catalogue.titles]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for user_id, *columns in listings:
            user = _as_text(user_id)
            writer.writerows(
                (user, rank, ids[item], f"{score:.7g}", aspect, titles[item], live.version)
                for rank, (item, score, aspect) in enumerate(zip(*columns, strict=True), first_rank)
            )


def _write_parquet(
    path: Path, live: LiveModel, listings: Iterable[Listing], first_rank: int
) -> None:
    import duckdb

    ids, titles, lines = live.catalogue.ids, live.catalogue.titles, path.with_name("rows.jsonl")
    with lines.open("wb") as file:
        for user_id, *columns in listings:
            for rank, (item, score, aspect) in enumerate(zip(*columns, strict=True), first_rank):
                row = (user_id, rank, ids[item], score, aspect, titles[item], live.version)
                file.write(orjson.dumps(dict(zip(COLUMNS, row, strict=True))) + b"\n")
    try:
        with duckdb.connect() as connection:
            rows = connection.read_json(str(lines), columns=COLUMNS, format="newline_delimited")
            rows.write_parquet(str(path))
    except duckdb.IOException as error:
        raise UserError(f"Could not write the file: {error}") from None
