"""Each format as a `Table`. The content decides the format, not the file's name."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow
from pyarrow.parquet import ParquetWriter
from python_calamine import CalamineWorkbook

from dualvae_model.errors import UserError, printable
from dualvae_training.reading.header import NameScore, find_header
from dualvae_training.reading.nesting import json_member, json_text
from dualvae_training.reading.tables import MAX_COLUMNS, Field, Part, Table
from dualvae_training.reading.text import MAX_LINE_LENGTH, Record, TextFile, find_delimiter
from dualvae_training.reading.workspace import Workspace, blamed_on, sql_path, sql_text

_HEAD_ROWS, _STORED_CELLS = 1000, 200_000
_JSON_START = re.compile(r'^(\[\s*)?\s*\{(\s*)"[^"]+"\s*:', re.MULTILINE)


def open_file(
    path: Path, label: str, workspace: Workspace, score: NameScore, split: bool
) -> list[Table]:
    """The file's table, or one for each sheet. Without `split`, a line of text is one cell."""
    with blamed_on(label):
        with path.open("rb") as file:
            magic = file.read(16)
        if magic.startswith(b"PAR1"):
            scan = f"read_parquet({sql_path(path)}, hive_partitioning=false)"
            return [typed_table(scan, label, "Parquet", workspace)]
        if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return list(_sheets(path, label, workspace, score))
        text = TextFile.of(path, workspace)
        with text.open() as stream:
            head = stream.read(1000)
        if re.match(r"\s*<(!doctype|html|\?xml)", head, re.IGNORECASE):
            raise UserError("This is a web page or XML, not a table. Export it as CSV.")
        # A cell of a CSV file can't start a line with a bare `{"key":`.
        if start := _JSON_START.search(head):
            shape = "array" if start[1] else "unstructured" if "\n" in start[2] else "nd"
            return [_json(text, shape, label, workspace)]
        delimiter = find_delimiter(text, workspace, score) if split else "\x1f"
        form = f"{text.encoding}, split at {delimiter!r}"
        # DuckDB would let a stray quote swallow rows, and those are usual between tabs or pipes.
        strict = delimiter in ",;" or (delimiter != "::" and not text.has_quotes())
        records, source = partial(text.records, delimiter), (text, delimiter) if strict else None
        return list(_with_header(records, source, Part(label, "", "line"), form, workspace, score))


def typed_table(scan: str, label: str, form: str, workspace: Workspace) -> Table:
    """From anything that DuckDB can select from."""
    schema = workspace.database.execute(f"DESCRIBE FROM {scan}").fetchall()
    fields = [
        Field(name, _as_text(f"c{at}", kind), at, raw=f"c{at}")
        for at, (name, kind, *_) in enumerate(schema, 1)
    ]
    names = ", ".join(field.raw for field in fields)
    part = Part(label, f"SELECT *, {len(fields)} AS size FROM {scan} AS typed({names})")
    return Table(workspace, form, [part], fields, width=len(fields))


def stored_rows(rows: Iterator[Sequence[str]], width: int, workspace: Workspace) -> str:
    """Stores rows of any length for DuckDB, and gives their scan."""
    path, schema = workspace.new_file(), pyarrow.schema({"cells": pyarrow.list_(pyarrow.string())})
    with ParquetWriter(path, schema) as writer:
        while batch := list(islice(rows, _STORED_CELLS // width + 1)):
            writer.write_table(pyarrow.table([batch], schema))
    columns = ", ".join(f"cells[{at}] AS c{at}" for at in range(1, width + 1))
    # Empty cells past the last column do no harm.
    extra = f"len(cells) > {width} AND trim(array_to_string(cells[{width + 1}:], '')) <> ''"
    size = f"if({extra}, len(cells), least(len(cells), {width}))"
    return f"SELECT {columns}, {size} AS size FROM read_parquet({sql_path(path)})"


def cell_text(value: object) -> str:
    """A value of a spreadsheet or a database as text."""
    if value is None or value != value:
        return ""
    # Spreadsheets hold whole numbers as floats, exactly up to 2**53.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return value.decode()
        return value.hex()
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def _read_csv(text: TextFile, delimiter: str, width: int, skipped: int) -> str:
    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(1, width + 1))
    return f"""read_csv({text.sql}, auto_detect=false, header=false, columns={{{columns}}},
        delim={sql_text(delimiter)}, quote='"', escape='"', comment='', strict_mode=true,
        skip={skipped}, max_line_size={MAX_LINE_LENGTH}, buffer_size={4 * MAX_LINE_LENGTH})"""


def _with_header(
    records: Callable[[], Iterator[Record]],
    source: tuple[TextFile, str] | None,
    part: Part,
    form: str,
    workspace: Workspace,
    score: NameScore,
) -> Iterator[Table]:
    """The table below any title rows. DuckDB reads `source` itself if it can do so strictly."""
    head = [(line, [cell.strip() for cell in row]) for line, row in islice(records(), _HEAD_ROWS)]
    rows = [row for _, row in head]
    if not any(map(any, rows)):
        return
    start, has_header = find_header(rows, score)
    first, data = start + has_header, rows[start + has_header :]
    names = rows[start] if has_header else [""] * Counter(map(len, data)).most_common(1)[0][0]
    if (width := len(names)) > MAX_COLUMNS:
        raise UserError(f"It has more than the limit of {MAX_COLUMNS:,} columns.")
    form += ", with a header" if has_header else ", no header"
    if any(map(any, rows[:start])):
        form += f"; the table starts on line {head[start][0]}"

    def repair() -> str:
        return stored_rows((row for _, row in islice(records(), first, None)), width, workspace)

    part.numbers = lambda: (line for line, _ in islice(records(), first, None))
    # With one column, DuckDB takes an empty line for a row.
    if source and data and width > 1:
        scan = _read_csv(*source, width, head[first][0] - 1)
        with suppress(duckdb.Error):
            found = workspace.database.execute(f"FROM {scan} LIMIT {len(data)}").fetchall()
            if _words(found) == _words(data):
                part.scan, part.repair = f"SELECT *, {width} AS size FROM {scan}", repair
    part.scan = part.scan or repair()
    fields = [Field(name, f"c{at}", at) for at, name in enumerate(names, 1)]
    yield Table(workspace, form, [part], fields, width=width)


def _words(rows: Iterable[Sequence[str | None]]) -> list[list[str]]:
    return [" ".join(filter(None, row)).split() for row in rows]


def _sheets(path: Path, label: str, workspace: Workspace, score: NameScore) -> Iterator[Table]:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = [list(map(cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            part = Part(f"{label} [{printable(name)}]", "")
            records = partial(enumerate, rows, 1)
            yield from _with_header(records, None, part, "spreadsheet", workspace, score)


def _json(text: TextFile, shape: str, label: str, workspace: Workspace) -> Table:
    """One column for each key that any of the objects has."""
    objects = f"""read_json_objects({text.sql}, format='{shape}',
        ignore_errors={shape == "nd"}, maximum_object_size={1 << 26})"""
    listed = workspace.database.execute(
        f"""SELECT keys FROM (SELECT json_keys(json) AS keys, row_number() OVER () AS row
            FROM {objects}) WHERE len(keys) GROUP BY keys ORDER BY min(row) LIMIT {MAX_COLUMNS}"""
    ).fetchall()
    keys = dict.fromkeys(key for (own,) in listed for key in own)
    if not keys:
        raise UserError("No line holds a whole JSON object. Write one object a line.")
    members = [f"{json_member('json', key)} AS c{at}" for at, key in enumerate(keys, 1)]
    size = f"CASE WHEN starts_with(json, '{{') THEN {len(keys)} ELSE {len(keys) + 1} END"
    part = Part(label, f"SELECT {', '.join(members)}, {size} AS size FROM {objects}", "record")
    if shape == "nd":
        part = replace(part, unit="line", numbers=partial(_filled_lines, text))
    fields = [Field(key, json_text(f"c{at}"), at) for at, key in enumerate(keys, 1)]
    return Table(workspace, f"JSON, {text.encoding}", [part], fields, width=len(keys))


def _filled_lines(text: TextFile) -> Iterator[int]:
    with text.open() as stream:
        yield from (number for number, line in enumerate(stream, 1) if line.strip())


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "JSON")):
        return json_text(f"to_json({column})")
    if kind == "BLOB":
        return f"coalesce(try(decode({column})), lower(hex({column})))"
    if kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        # pandas turns a column of integer ids into floats as soon as one is missing.
        return rf"nullif(regexp_replace({column}::VARCHAR, '\.0+$', ''), 'nan')"
    return f"{column}::VARCHAR"
