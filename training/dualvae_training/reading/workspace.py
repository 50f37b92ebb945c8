"""A private DuckDB database and a scratch folder that last for one read."""

import csv
import glob
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import duckdb
from python_calamine import CalamineError

from dualvae_model.errors import UserError, printable

_DAMAGE = (OSError, EOFError, ValueError, csv.Error, zlib.error, zipfile.BadZipFile, duckdb.Error)


@dataclass(frozen=True)
class Workspace:
    database: duckdb.DuckDBPyConnection
    folder: Path

    def new_file(self) -> Path:
        return self.folder / uuid4().hex


@contextmanager
def open_workspace() -> Iterator[Workspace]:
    with (
        TemporaryDirectory(prefix="dualvae-") as folder,
        duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": str(Path(folder, "spill")),
            }
        ) as database,
    ):
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        # Lets DuckDB parse ahead while Arrow encodes the last batch.
        database.execute("SET streaming_buffer_size = '32MB'")
        yield Workspace(database, Path(folder))


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_name(name: str) -> str:
    """Quoted only where it has to be, as messages show queries."""
    is_bare = re.fullmatch("[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in _keywords()
    return name if is_bare else '"' + name.replace('"', '""') + '"'


@cache
def _keywords() -> set[str]:
    with duckdb.connect() as database:
        rows = database.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    return {name for (name,) in rows}


def sql_path(path: Path) -> str:
    """DuckDB reads any name as a glob, and some relative ones as URLs."""
    return sql_text(glob.escape(str(path.absolute())))


@contextmanager
def blamed_on(label: str) -> Iterator[None]:
    """Reports whatever a damaged file makes a library raise as a fault of that file."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{label}: {error}") from None
    except UnicodeError:
        raise UserError(f"{label} mixes encodings or is not text. Save it as UTF-8.") from None
    except CalamineError:
        raise UserError(f"{label} is not a readable workbook, or has a password.") from None
    except _DAMAGE as error:
        lines = [line for line in str(error).split("\n") if not line.startswith("Original Line")]
        raise UserError(f"{label} can't be read: {printable(' '.join(lines[:2])[:300])}") from None
