"""What can be read: files here or in S3, tables in memory, and queries."""

import fnmatch
import glob
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

import pyarrow
from pyarrow import fs

from dualvae_model.errors import UserError, printable
from dualvae_training.reading.databases import is_database, query_rows, without_secrets
from dualvae_training.reading.workspace import Workspace

# What a folder or an archive holds besides its data: Spark's markers, checksums and documents.
_NOT_DATA = re.compile(
    r"(^|/)(\.|_[^=]*$|readme|licen[cs]e)|\.(md|pdf|html?|png|jpe?g|crc|md5|sha256)$", re.IGNORECASE
)
# What systems and editors leave beside a file. WSL shows an NTFS stream as `name:stream`.
_SIDE_FILE = re.compile(
    r".*[:\uf03a](Zone\.Identifier|SmartScreen|mshield|sec\.endpointdlp|com\.(apple|dropbox)\..*)"
    r"|(\._|~\$|\.~lock\.).*|.*~|Thumbs\.db|desktop\.ini|\.DS_Store"
)
_S3_URL = re.compile(r"(s3://(?:[^/:]*:[^@]*@)?([^/?]*))([^?]*)(.*)")


class Frame(Protocol):
    """A pandas or Polars data frame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True, repr=False)
class Query:
    """The result of SQL over files, or over the one database at a URL."""

    sql: str
    sources: Sequence["Source"]

    @property
    def url(self) -> str | None:
        urls = [str(source) for source in self.sources if is_database(source)]
        if urls and len(self.sources) > 1:
            raise UserError("A query reads either files or one database, but not both.")
        return urls[0] if urls else None


Source = str | os.PathLike[str] | Frame | Query


@dataclass(frozen=True)
class File:
    label: str
    path: str
    folder: str  # The one that the user named, or else the file's own path.
    modified: float
    store: fs.FileSystem | None = None  # None for this machine.

    def local(self, workspace: Workspace) -> Path:
        if not self.store:
            return Path(self.path)
        copy = workspace.new_file()
        with self.store.open_input_stream(self.path, None) as old, copy.open("wb") as new:
            shutil.copyfileobj(old, new, 1 << 24)
        return copy

    def digest(self) -> bytes:
        if self.store:
            with self.store.open_input_file(self.path) as remote:
                return bytes(remote.metadata().get("ETag") or str(self.modified).encode())
        with Path(self.path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def describe(source: Source) -> str:
    """What a message calls the source. It never shows a password."""
    if isinstance(source, Query):
        return f"The query over {', '.join(map(describe, source.sources))}"
    if isinstance(source, str | os.PathLike):
        return printable(without_secrets(str(source), str(source)))
    return f"The {type(source).__name__}"


def is_data(name: str) -> bool:
    return not (_NOT_DATA.search(name) or is_side_file(name))


def is_side_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and bool(_SIDE_FILE.fullmatch(Path(source).name))


def files_of(source: str | os.PathLike[str]) -> list[File]:
    """The files that a path, a folder or a glob names. An existing name is never a pattern."""
    if is_database(source):
        raise UserError(f"{describe(source)} is a database, so it needs a query in --sql.")
    if match := _S3_URL.fullmatch(str(source)):
        with reaching(source):
            files = _s3_files(*match.groups())
    else:
        path = Path(source).expanduser()
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is a pipe or a device. Save it as a file first.")
        # Path.glob takes no absolute pattern.
        globbed = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
        matches = [path] if path.exists() else filterfalse(is_side_file, globbed)
        files = [
            File(printable(str(file)), str(file), str(match), file.stat().st_mtime)
            for match in sorted(matches)
            for file in ([match] if match.is_file() else sorted(match.rglob("*")))
            if file == match or (file.is_file() and is_data(file.relative_to(match).as_posix()))
        ]
    if not files:
        raise UserError(f"No file matches {describe(source)}.")
    return files


def _s3_files(root: str, bucket: str, key: str, options: str) -> list[File]:
    store, pattern = fs.FileSystem.from_uri(root + options)[0], (bucket + key).rstrip("/")
    found = [store.get_file_info(pattern)]
    if not found[0].is_file:
        folder = re.sub(r"/[^/]*[*\[].*", "", pattern)
        listing = store.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))
        found = [
            one
            for one in sorted(listing, key=lambda one: one.path)
            if one.is_file and is_data(str(PurePosixPath(one.path).relative_to(folder)))
            if folder == pattern or fnmatch.fnmatchcase(one.path, pattern)
        ]
    whole = "" if glob.has_magic(pattern) else pattern
    return [
        File(printable(f"s3://{one.path}"), one.path, whole or one.path, one.mtime_ns / 1e9, store)
        for one in found
    ]


@contextmanager
def reaching(source: Source) -> Iterator[None]:
    """Reports a failure to reach the source, without the secrets in its URL."""
    try:
        yield
    except (OSError, pyarrow.ArrowException) as error:
        cause = without_secrets(str(error), source if isinstance(source, str) else "")
        raise UserError(f"{describe(source)} can't be read: {printable(cause)}") from None


def fingerprint(source: Source) -> str:
    """A digest that changes when the source's content does. A database has to run its query."""
    digest = hashlib.sha256()
    if isinstance(source, Query) and (url := source.url):
        for row in query_rows(url, source.sql):
            digest.update(repr(row).encode())
    elif isinstance(source, Query):
        digest.update(repr((source.sql, *map(fingerprint, source.sources))).encode())
    elif isinstance(source, str | os.PathLike):
        with reaching(source):
            digest.update(b"".join(file.digest() for file in files_of(source)))
    else:
        table = to_arrow(source).replace_schema_metadata().combine_chunks()
        stream = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        digest.update(stream.getvalue())
    return digest.hexdigest()


def modified_at(source: Source) -> float:
    """The Unix time of the source's last change. A database or a table in memory is current."""
    if isinstance(source, Query) and not source.url:
        return max(map(modified_at, source.sources))
    if isinstance(source, str | os.PathLike):
        return max(file.modified for file in files_of(source))
    return time.time()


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
