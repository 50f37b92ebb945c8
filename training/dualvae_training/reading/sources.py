"""What can be read: files, and tables that are in memory."""

import glob
import hashlib
import os
import re
import time
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any, Protocol

import pyarrow

from dualvae_model.errors import UserError

# What systems and editors leave beside a file. WSL shows an NTFS stream as `name:stream`.
_SIDE_FILE = re.compile(
    r".*[:\uf03a](Zone\.Identifier|SmartScreen|mshield|sec\.endpointdlp|com\.(apple|dropbox)\..*)"
    r"|(\._|~\$|\.~lock\.).*|.*~|Thumbs\.db|desktop\.ini|\.DS_Store"
)


class Frame(Protocol):
    """A pandas or Polars data frame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | os.PathLike[str] | Frame


def expand(sources: Sequence[Source]) -> list[Path | Frame]:
    """Each table, and each file that the paths and globs name, once."""
    parts: dict[object, Path | Frame] = {}
    for source in sources:
        if isinstance(source, str | os.PathLike):
            for file in _files(Path(source).expanduser()):
                parts.setdefault(file.resolve(), file)
        else:
            parts[id(source)] = source
    if not parts:
        raise UserError("No file was given.")
    # A shell may have expanded the glob, so a named side file is read only if there is no other.
    found = list(parts.values())
    return [p for p in found if not (isinstance(p, Path) and _is_side_file(p))] or found


def describe(source: Source) -> str:
    """What a message calls the source."""
    is_path = isinstance(source, str | os.PathLike)
    return str(source) if is_path else f"The {type(source).__name__}"


def fingerprint(source: Source) -> str:
    """A digest that changes when the source's content does."""
    digest = hashlib.sha256()
    for part in expand([source]):
        if isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            table = to_arrow(part).replace_schema_metadata().combine_chunks()
            stream = pyarrow.BufferOutputStream()
            with pyarrow.ipc.new_stream(stream, table.schema) as writer:
                writer.write_table(table)
            digest.update(stream.getvalue())
    return digest.hexdigest()


def modified_at(source: Source) -> float:
    """The Unix time of the source's last change. A table in memory is current."""
    parts = expand([source])
    return max(part.stat().st_mtime if isinstance(part, Path) else time.time() for part in parts)


def to_arrow(frame: Any) -> pyarrow.Table:
    """The frame's columns, and those of a pandas index that has names."""
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "columns"):
        raise UserError(
            f"A {type(frame).__name__} can't be read. Give a path, or a pandas or Polars "
            "DataFrame or an Arrow Table with its rows in memory."
        )
    if not hasattr(frame, "reset_index"):
        return pyarrow.table(frame)
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    columns = [_from_pandas(frame.iloc[:, position]) for position in range(frame.shape[1])]
    return pyarrow.table(columns, names=[str(name) for name in frame.columns])


def _from_pandas(column: Any) -> pyarrow.Array:
    try:
        return pyarrow.array(column, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError):
        # A column of Python objects may mix numbers and text, as the ids of a spreadsheet do.
        return pyarrow.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)


def _is_side_file(path: Path) -> bool:
    return bool(_SIDE_FILE.fullmatch(path.name))


def _files(path: Path) -> list[Path]:
    """An existing name is never a pattern."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name its files, such as '{path / '*.csv'}'.")
    # Path.glob takes no absolute pattern.
    globbed = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
    matches = [path] if path.exists() else filterfalse(_is_side_file, globbed)
    if found := sorted(match for match in matches if match.is_file()):
        return found
    raise UserError(
        f"{path} is a pipe or a device. Save it as a file first."
        if path.exists()
        else f"No file matches {path}."
    )
