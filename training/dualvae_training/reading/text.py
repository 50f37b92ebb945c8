"""Text files: their compression, encoding and delimiter."""

import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet

from dualvae_model.errors import UserError
from dualvae_training.reading.header import NameScore, likely_header
from dualvae_training.reading.workspace import Workspace

MAX_LINE_LENGTH = 2_000_000
ENCODINGS = {
    **dict.fromkeys(["utf-8", "utf-8-sig"], "UTF-8"),
    **dict.fromkeys(["utf-16", "utf-16-le", "utf-16-be"], "UTF-16"),
    "cp1252": "Latin-1",
}
_BLOCK_BYTES = 1 << 18
_QUOTED_CELL = re.compile(r'(?<![^,;|\t\n ])"(?:[^"]|"")*+"')


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str = "utf-8"
    # UTF-8 with no quotes and one kind of line end, so that each line is one row.
    plain: bool = True

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(_open_bytes(self.path), self.encoding)

    def lines(self) -> Iterator[str]:
        with self.open() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise UserError(
                        f"Line {number} is longer than the limit of {MAX_LINE_LENGTH:,} characters."
                    )
                yield line


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(path) if is_gzip(path) else path.open("rb")


def inspect_text(path: Path) -> TextFile:
    """Go through the whole file, since its first accent or quote may come on the last line."""
    sample, has_quotes, line_ends = b"", False, set()
    with _open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            # End on a whole character and a whole line end. Steps of two bytes suit UTF-16.
            while (block[-1] > 127 or block[-1] == 13) and len(block) < 2 * _BLOCK_BYTES:
                if not (more := file.read(2)):
                    break
                block += more
            if not sample and (not block.isascii() or 0 in block[:2]):
                sample = block
            has_quotes = has_quotes or b'"' in block
            if b"\r" in block:
                uniform = block.count(b"\r") == block.count(b"\r\n") == block.count(b"\n")
                line_ends.add("crlf" if uniform else "mixed")
            elif b"\n" in block:
                line_ends.add("lf")
            elif len(block) >= _BLOCK_BYTES:
                line_ends.add("none")  # DuckDB fails obscurely on a huge line; `lines` names it.
    encoding = chardet.detect(
        sample,
        max_bytes=2 * _BLOCK_BYTES,
        include_encodings=ENCODINGS,
        no_match_encoding=None,
        prefer_superset=False,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise UserError("This is not text in UTF-8, UTF-16 or Latin-1. Save it as CSV in UTF-8.")
    one_line_end = line_ends in ({"lf"}, {"crlf"})
    is_utf_8 = ENCODINGS[encoding] == "UTF-8"
    return TextFile(path, encoding, is_utf_8 and one_line_end and not has_quotes)


def find_delimiter(text: TextFile, workspace: Workspace, score: NameScore) -> str:
    head = "".join(islice(text.lines(), 500))
    lines = [line for line in head.split("\n") if line.strip()]
    # MovieLens's separator. In `shop::1,tea` the colons are part of an id.
    if 2 * sum(bool(re.match(r"[^,;|\t]*::.*::|\d+::", line)) for line in lines) > len(lines):
        return "::"
    # DuckDB is best shown the header alone, as commas in the cells below can outvote it. It gives
    # up on a sample with a stray quote, or one that ends inside a quoted cell.
    sample = workspace.new_file()
    shown = likely_header(lines, score) or "\n".join(lines)
    sample.write_text(_QUOTED_CELL.sub("x", shown) + "\n", encoding="utf-8")
    [(delimiter,)] = workspace.database.execute(
        """SELECT Delimiter FROM sniff_csv(?, header=false, comment='', quote='', escape='',
           null_padding=true, strict_mode=false, all_varchar=true)""",
        [str(sample)],
    ).fetchall()
    return str(delimiter)
