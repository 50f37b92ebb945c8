"""Rows of text from the formats that DuckDB can't read faithfully or can't number by line."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from python_calamine import CalamineWorkbook

from dualvae_model.errors import UserError
from dualvae_training.reading.text import MAX_LINE_LENGTH, TextFile
from dualvae_training.reading.workspace import LINE_BREAK, SEPARATOR

Record = tuple[int, list[str]]  # The line on which a row starts, and its cells.

MAX_COLUMNS = 10_000


def write_records(records: Iterable[Record], path: Path) -> TextFile:
    """Write a plain file in which every row stands on the same line as in its source."""
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        previous = 0
        for line, cells in records:
            row = SEPARATOR.join(cells).replace("\n", LINE_BREAK).replace("\r", LINE_BREAK)
            file.write("\n" * (line - previous - 1) + row + "\n")
            previous = line
    return TextFile(path)


def delimited_records(text: TextFile, delimiter: str) -> Iterator[Record]:
    """DuckDB lets a cell such as `"Weird Al" Yankovic` swallow the rows below it; csv doesn't."""
    if delimiter == "::":
        for number, line in enumerate(text.lines(), 1):
            yield number, line.rstrip("\n").split(delimiter)
        return

    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for last_line in text.lines():  # noqa: UP028
            yield last_line

    csv.field_size_limit(MAX_LINE_LENGTH)
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        start = reader.line_num + 1
        try:
            yield start, next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Text after a closing quote is harmless within a line. Across lines it hides rows.
            if reader.line_num > start or last_line.count('"') == 1:
                raise UserError(
                    f"Line {start} opens a quote that is not closed. Close or remove it."
                ) from None
            yield start, next(csv.reader([last_line], delimiter=delimiter, skipinitialspace=True))


def json_records(text: TextFile, is_array: bool, keys: dict[str, None]) -> Iterator[Record]:
    """Rows in the order of `keys`, which grows as they are read. A first cell marks bad lines."""
    for number, value in enumerate(_json_values(text, is_array), 1):
        if isinstance(value, dict):
            cells = dict(_flatten(value))
            keys.update(dict.fromkeys(cells))
            if len(keys) > MAX_COLUMNS:
                raise UserError(f"It has more than {MAX_COLUMNS:,} keys. Write one object a row.")
            yield number, ["", *(cells.get(key, "") for key in keys)]
        elif value != "":
            yield number, ["malformed"]


def _json_values(text: TextFile, is_array: bool) -> Iterator[object]:
    if is_array:
        with text.open() as stream:
            yield from json.load(stream)
        return
    for line in text.lines():
        try:
            yield line.strip() and json.loads(line)
        except (ValueError, RecursionError):
            yield None


def _flatten(record: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and not prefix:
            yield from _flatten(value, f"{key}.")
        else:
            yield prefix + key, _cell(value)


def sheet_records(path: Path) -> Iterator[tuple[str, Iterator[Record]]]:
    """The name and the rows of each sheet."""
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            yield name, enumerate(([_cell(value) for value in row] for row in rows), 1)


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    # Spreadsheets and pandas hold whole numbers as floats, exactly up to 2**53.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)
