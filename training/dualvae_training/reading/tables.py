"""Any supported file as a table of text. Nothing here knows what the columns mean."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError

from dualvae_model.errors import UserError, printable
from dualvae_training.reading import records
from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.header import NameScore, find_header
from dualvae_training.reading.records import MAX_COLUMNS, write_records
from dualvae_training.reading.sources import Frame, describe, to_arrow
from dualvae_training.reading.text import (
    ENCODINGS,
    MAX_LINE_LENGTH,
    TextFile,
    find_delimiter,
    inspect_text,
    is_gzip,
)
from dualvae_training.reading.workspace import SEPARATOR, Workspace, bind

_SAMPLE_ROWS = 1000
_SPARE_CELLS = 2


@dataclass(frozen=True)
class Loaded:
    """Some columns of a table, with one entry for each data row."""

    text: dict[str, Column]
    computed: dict[str, NDArray[Any]]
    malformed: Mask
    short: Mask  # The row ends before one of the columns that were asked for.


@dataclass(frozen=True)
class Table:
    label: str
    form: str  # How the file was understood, in words.
    names: list[str] | None
    sample: list[list[str]]  # The first data rows, trimmed and padded to the table's width.
    workspace: Workspace
    scan: str  # SQL whose `$path` is `path`.
    path: Path
    cells: list[str]  # The SQL for each column's text.
    malformed: str = "false"
    first_line: int = 1
    unit: str = "line"
    lines: TextFile | None = None  # Where blank lines count but yield no row.

    def sampled(self, position: int) -> list[str]:
        return [row[position] for row in self.sample if row[position]]

    def load(self, positions: Mapping[str, int], computed: Mapping[str, str] = {}) -> Loaded:
        """Read whole columns as trimmed text. `computed` holds SQL over `cells`."""
        used = sorted(set(positions.values()))
        texts = {f"text{at}": self.cells[at] for at in used}
        fault = (
            f"CASE WHEN {self.malformed} THEN 1 ELSE 2 * ({self.cells[used[-1]]} IS NULL)::INT END"
        )
        others = {**computed, "fault": f"({fault})::TINYINT"}
        with _explained(self.label):
            text, arrays = self.workspace.fetch(self.scan, self.path, texts, others)
        return Loaded(
            {role: text[f"text{at}"] for role, at in positions.items()},
            {name: arrays[name] for name in computed},
            malformed=arrays["fault"] == 1,
            short=arrays["fault"] == 2,
        )

    def locate(self, rows: Mask, shown: int = 5) -> str:
        """Where the first of the marked rows are in the file: "lines 7, 12 and 3 more"."""
        marked = np.flatnonzero(rows)
        wanted = marked[:shown].tolist()
        numbers = [self.first_line + row for row in wanted]
        if self.lines:
            with self.lines.open() as stream:
                data = islice(enumerate(stream, 1), self.first_line - 1, None)
                filled = (number for number, line in data if line != "\n")
                steps = np.diff(wanted, prepend=-1).tolist()
                numbers = [next(islice(filled, step - 1, None)) for step in steps]
        more = f" and {len(marked) - shown:,} more" if len(marked) > shown else ""
        return f"{self.unit}{'s' * (len(wanted) > 1)} {', '.join(map(str, numbers))}{more}"


def open_tables(
    path: Path | Frame, workspace: Workspace, score: NameScore, *, split: bool = True
) -> list[Table]:
    """The file's table, or one for each sheet. Without `split`, a line of text is one cell."""
    label = printable(describe(path))
    if not isinstance(path, Path):
        frame, copy = to_arrow(path), workspace.new_file()
        with _explained(label):
            numbers = [str(at) for at in range(frame.num_columns)]
            workspace.database.from_arrow(frame.rename_columns(numbers)).write_parquet(str(copy))
            table = replace(_parquet(label, copy, workspace), form="in memory")
        # pandas numbers the columns of a table that has no header.
        return [replace(table, names=None if frame.column_names == numbers else frame.column_names)]
    with _explained(label):
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            tables = [_parquet(label, path, workspace)]
        elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            tables = []
            for name, rows in records.sheet_records(path):
                sheet, plain = (
                    f"{label} [{printable(name)}]",
                    write_records(rows, workspace.new_file()),
                )
                if found := _delimited(sheet, "spreadsheet", plain, SEPARATOR, workspace, score):
                    tables.append(replace(found, unit="row"))
        else:
            found = _text(label, inspect_text(path), workspace, score, split)
            tables = [found] if found else []
        if not tables:
            raise UserError("The file is empty.")
    return tables


def _text(
    label: str, text: TextFile, workspace: Workspace, score: NameScore, split: bool
) -> Table | None:
    encoding = ENCODINGS[text.encoding]
    with text.open() as stream:
        head = stream.read(1000)
    if re.match(r"\s*<(!doctype|html|\?xml)", head, re.IGNORECASE):
        raise UserError("This is a web page or XML, not a table. Export it as CSV.")
    start = re.search(r'^(\[\s*)?\s*\{\s*"[^"]+"\s*:', head, re.MULTILINE)
    if start:
        return _json(label, f"JSON, {encoding}", text, bool(start[1]), workspace)
    delimiter = find_delimiter(text, workspace, score) if split else SEPARATOR
    form = f"{encoding}, split at {delimiter!r}"
    if not text.plain or delimiter == "::":
        text = write_records(records.delimited_records(text, delimiter), workspace.new_file())
        delimiter = SEPARATOR
    return _delimited(label, form, text, delimiter, workspace, score)


def _delimited(
    label: str, form: str, text: TextFile, delimiter: str, workspace: Workspace, score: NameScore
) -> Table | None:
    head = _head(text, delimiter)
    if not head:
        return None
    numbers, rows = list(head), list(head.values())
    start, has_header = find_header(rows, score)
    data = rows[start + has_header :]
    width = len(rows[start]) if has_header else Counter(map(len, data)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise UserError(f"It has more than the limit of {MAX_COLUMNS:,} columns.")
    form += ", with a header" if has_header else ", no header"
    if start:
        form += f"; the table starts on line {numbers[start]}"
    skipped = numbers[start] - 1 + has_header
    # DuckDB discards cells past the columns that it was told of, without a word.
    spare = [f"c{width + extra}" for extra in range(_SPARE_CELLS)]
    return Table(
        label,
        form,
        rows[start] if has_header else None,
        _padded(data, width),
        workspace,
        _scan(text, delimiter, width + _SPARE_CELLS, skipped),
        text.path,
        [f"c{position}" for position in range(width)],
        malformed=" OR ".join(f"({cell} IS NOT NULL AND trim({cell}) <> '')" for cell in spare),
        first_line=skipped + 1,
        lines=text,
    )


def _json(label: str, form: str, text: TextFile, is_array: bool, workspace: Workspace) -> Table:
    keys: dict[str, None] = {}
    plain = write_records(records.json_records(text, is_array, keys), workspace.new_file())
    if not keys:
        raise UserError("No line holds a whole JSON object. Write one object a line.")
    return Table(
        label,
        form,
        list(keys),
        _padded([row[1:] for row in _head(plain, SEPARATOR).values()], len(keys)),
        workspace,
        _scan(plain, SEPARATOR, len(keys) + 2, 0),
        plain.path,
        [f"coalesce(c{position + 1}, '')" for position in range(len(keys))],
        malformed=f"c0 <> '' OR c{len(keys) + 1} IS NOT NULL",
        unit="record" if is_array else "line",
        lines=plain,
    )


def _parquet(label: str, path: Path, workspace: Workspace) -> Table:
    scan, bound = "read_parquet($path, hive_partitioning=false)", bind(path)
    schema = workspace.database.execute(f"DESCRIBE FROM {scan}", bound).fetchall()
    cells = [_as_text(f"c{position}", column[1]) for position, column in enumerate(schema)]
    scan += f" AS parquet({', '.join(f'c{position}' for position in range(len(schema)))})"
    query = f"SELECT {', '.join(cells)} FROM {scan} LIMIT {_SAMPLE_ROWS}"
    rows = workspace.database.execute(query, bound).fetchall()
    sample = [[cell.strip() for cell in row] for row in rows]
    names = [column[0] for column in schema]
    return Table(label, "Parquet", names, sample, workspace, scan, path, cells, unit="row")


def _as_text(column: str, kind: str) -> str:
    text = f"{column}::VARCHAR"
    if kind.endswith("]"):
        text = f"to_json({column})::VARCHAR"
    elif kind == "BLOB":
        text = f"coalesce(try(decode({column})), lower(hex({column})))"
    elif kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        # pandas turns a column of integer ids into floats as soon as one is missing.
        text = rf"nullif(regexp_replace({text}, '\.0+$', ''), 'nan')"
    return f"coalesce({text}, '')"


def _head(text: TextFile, delimiter: str) -> dict[int, list[str]]:
    """The first rows that hold anything, by line number."""
    rows = ([cell.strip() for cell in line.split(delimiter)] for line in text.lines())
    return dict(islice((row for row in enumerate(rows, 1) if any(row[1])), _SAMPLE_ROWS))


def _padded(rows: list[list[str]], width: int) -> list[list[str]]:
    return [(row + [""] * width)[:width] for row in rows]


def _scan(text: TextFile, delimiter: str, width: int, skipped: int) -> str:
    """No cell holds a line break, so NULL is left to mean a cell past the end of its row."""
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    compression = "gzip" if is_gzip(text.path) else "none"
    return f"""read_csv($path, auto_detect=false, header=false, columns={{{columns}}},
        delim=chr({ord(delimiter)}), quote='', escape='', comment='', nullstr=chr(10),
        null_padding=true, strict_mode=false, skip={skipped}, hive_partitioning=false,
        max_line_size={MAX_LINE_LENGTH}, compression='{compression}')"""


@contextmanager
def _explained(label: str) -> Iterator[None]:
    """Report whatever a damaged file makes a library raise as a fault of that file."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{label}: {error}") from None
    except UnicodeError:
        raise UserError(f"{label} mixes encodings or is not text. Save it as UTF-8.") from None
    except CalamineError:
        raise UserError(
            f"{label} is not a readable workbook. Unpack it if it is a zip archive, "
            "or remove its password."
        ) from None
    except (OSError, EOFError, ValueError, csv.Error, zlib.error, duckdb.Error) as error:
        lines = [line for line in str(error).split("\n") if not line.startswith("Original Line")]
        raise UserError(f"{label} can't be read: {printable(' '.join(lines[:2])[:300])}") from None
