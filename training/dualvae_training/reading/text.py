"""Text files: their compression, encoding, delimiter and quotes."""

import csv
import gzip
import io
import re
import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import chardet

from dualvae_model.errors import UserError
from dualvae_training.reading.header import NameScore, likely_header
from dualvae_training.reading.workspace import Workspace, sql_path

Record = tuple[int, list[str]]  # The line on which a row starts, and its cells.

MAX_LINE_LENGTH = 2_000_000
ENCODINGS = {
    **dict.fromkeys(["utf-8", "utf-8-sig"], "UTF-8"),
    **dict.fromkeys(["utf-16", "utf-16-le", "utf-16-be"], "UTF-16"),
    "cp1252": "Latin-1",
}
_BLOCK_BYTES = 1 << 18
_END_OF_VALUE = re.compile(rb'[\r\n]|[^\\]"')
_QUOTED_CELL = re.compile(r'(?<![^,;|\t\n ])"(?:[^"]|"")*+"')


@dataclass(frozen=True)
class TextFile:
    """A file in UTF-8, which may be gzipped."""

    path: Path
    encoding: str = "UTF-8"  # Of the file that the user gave.

    @staticmethod
    def of(path: Path, workspace: Workspace) -> "TextFile":
        """The file itself, or a copy in UTF-8 with line ends that DuckDB knows."""
        with _open_bytes(path) as file:
            # The first accent may come on the last line. UTF-16 may start with a zero byte.
            blocks = _blocks(file)
            has_lone_returns = re.search(b"\r[^\n]", file.read(_BLOCK_BYTES))
            file.seek(0)
            sample = next((b for b in blocks if not b.isascii() or 0 in b[:2]), b"")
            if _is_gzip(path):  # A small one may unpack to a value of any length, further on.
                deque(blocks, maxlen=0)
        encoding = chardet.detect(
            sample,
            max_bytes=2 * _BLOCK_BYTES,
            include_encodings=ENCODINGS,
            no_match_encoding=None,
            prefer_superset=False,
            compat_names=False,
        )["encoding"]
        if encoding is None:
            raise UserError(
                "This is not text in UTF-8, UTF-16 or Latin-1. Save it as CSV in UTF-8."
            )
        if encoding == "utf-8" and not has_lone_returns:
            return TextFile(path)
        copy = workspace.new_file()
        with (
            io.TextIOWrapper(_open_bytes(path), encoding) as old,
            copy.open("w", -1, "utf-8") as new,
        ):
            shutil.copyfileobj(old, new)
        return TextFile(copy, ENCODINGS[encoding])

    @property
    def sql(self) -> str:
        """The first arguments of DuckDB's reading functions."""
        compression = "gzip" if _is_gzip(self.path) else "uncompressed"
        return f"{sql_path(self.path)}, compression='{compression}', hive_partitioning=false"

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(_open_bytes(self.path), "utf-8")

    def has_quotes(self) -> bool:
        with _open_bytes(self.path) as file:
            return any(b'"' in block for block in iter(lambda: file.read(_BLOCK_BYTES), b""))

    def lines(self) -> Iterator[str]:
        with self.open() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise UserError(
                        f"Line {number} is longer than the limit of {MAX_LINE_LENGTH:,} characters."
                    )
                yield line

    def records(self, delimiter: str) -> Iterator[Record]:
        """The rows, read forgivingly and slowly. Empty lines are left out."""
        if delimiter == "::":
            rows = enumerate((line.rstrip("\n") for line in self.lines()), 1)
            yield from ((number, row.split(delimiter)) for number, row in rows if row)
            return
        line, start = "", 1

        def lines() -> Iterator[str]:
            nonlocal line
            for number, (line, below) in enumerate(pairwise(chain(self.lines(), [""])), 1):
                if number == start and '"' in line and _has_stray_quote(line, below, delimiter):
                    cells = line.rstrip("\n").replace('"', '""').split(delimiter)
                    line = delimiter.join(f'"{cell}"' for cell in cells)
                yield line

        csv.field_size_limit(MAX_LINE_LENGTH)
        reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            start = reader.line_num + 1
            try:
                if row := next(reader):
                    yield start, row
            except StopIteration:
                return
            except csv.Error:
                # Text after a closing quote is harmless within a line. Across lines it hides rows.
                if reader.line_num > start or line.count('"') == 1:
                    raise UserError(
                        f"Line {start} opens a quote that is not closed. Close or remove it."
                    ) from None
                yield start, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _blocks(file: gzip.GzipFile | io.BufferedReader) -> Iterator[bytes]:
    """The rest of the file. A JSON array may be all on one line, but no value may outrun a line."""
    unbroken = 0
    while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
        unbroken = 0 if _END_OF_VALUE.search(block) else unbroken + len(block)
        if unbroken > MAX_LINE_LENGTH:
            raise UserError(
                f"The line at byte {file.tell():,} is longer than the limit of "
                f"{MAX_LINE_LENGTH:,} bytes."
            )
        yield block


def _has_stray_quote(line: str, below: str, delimiter: str) -> bool:
    """Whether a cell opens a quote although its line and the next are whole rows.

    Programs that write tabs or pipes often quote nothing, so a title may start with a quote.
    """
    if delimiter in ",;" or delimiter not in line:
        return False
    mark, inside = re.escape(delimiter), '(?:[^"]|"")*+'
    opens = re.fullmatch(f'(?:(?:"{inside}"|(?!")[^{mark}]*){mark})*+"{inside}', line)
    whole = not below.strip() or below.count(delimiter) == line.count(delimiter)
    return bool(opens and whole and below != "\n" and not re.match(f'{inside}"({mark}|$)', below))


def find_delimiter(text: TextFile, workspace: Workspace, score: NameScore) -> str:
    lines = [line.strip("\n") for line in islice(text.lines(), 500) if line.strip()]

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.match(pattern, line)) for line in lines) > len(lines)

    # MovieLens's separator. In `shop::1,tea` the colons are part of an id.
    if mostly(r"[^,;|\t]*::.*::|\d+::"):
        return "::"
    shown = likely_header(lines, score)
    if not shown and mostly(r"[^,;|\t]*\S +\S[^,;|\t]*$") and not score(lines[0]):
        return " "
    # DuckDB is best shown the header alone, as commas in the cells below can outvote it. It gives
    # up on a sample with a stray quote, or one that ends inside a quoted cell.
    sample = workspace.new_file()
    sample.write_text(_QUOTED_CELL.sub("x", shown or "\n".join(lines)) + "\n", encoding="utf-8")
    [(delimiter,)] = workspace.database.execute(
        f"""SELECT Delimiter FROM sniff_csv({sql_path(sample)}, header=false, comment='', quote='',
            escape='', null_padding=true, strict_mode=false, all_varchar=true)"""
    ).fetchall()
    return str(delimiter)


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(path) if _is_gzip(path) else path.open("rb")
