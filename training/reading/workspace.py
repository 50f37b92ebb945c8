"""A private database and a scratch folder that last for one read."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import duckdb
import numpy as np
from numpy.typing import NDArray

from training.reading.columns import Column

# In scratch files, ASCII's own separators are the delimiter and a line break within a cell.
SEPARATOR, LINE_BREAK = "\x1f", "\x1e"


@dataclass(frozen=True)
class Workspace:
    database: duckdb.DuckDBPyConnection
    folder: Path

    def new_file(self) -> Path:
        return self.folder / uuid4().hex

    def fetch(
        self, scan: str, path: Path, texts: Mapping[str, str], others: Mapping[str, str]
    ) -> tuple[dict[str, Column], dict[str, NDArray[Any]]]:
        """Evaluate named SQL expressions for each row of a file, in one pass over it."""
        run = self.database.execute
        stored = [f"coalesce({sql}, '') AS {name}" for name, sql in texts.items()]
        stored += [f"{sql} AS {name}" for name, sql in others.items()]
        run(f"CREATE TABLE loaded AS SELECT {', '.join(stored)} FROM {scan}", bind(path))
        columns = {name: self._encode(name) for name in texts}
        arrays = run(f"SELECT {', '.join(others)} FROM loaded").fetchnumpy()
        run("DROP TABLE loaded")
        return columns, {name: np.asarray(array) for name, array in arrays.items()}

    def _encode(self, name: str) -> Column:
        run = self.database.execute
        run(f"CREATE OR REPLACE TABLE words AS SELECT DISTINCT {name} AS word FROM loaded")
        words = run("SELECT word FROM words").fetchnumpy()["word"]
        # A join is faster than a cast to an ENUM, but does not keep the order of the rows.
        found = run(
            f"""SELECT loaded.rowid::INT AS row, words.rowid::INT AS code
                FROM loaded JOIN words ON {name} = word"""
        ).fetchnumpy()
        codes = np.empty(len(found["row"]), np.int32)
        codes[found.pop("row")] = found.pop("code")
        return Column.of(codes, [word.replace(LINE_BREAK, "\n").strip() for word in words])


def bind(path: Path) -> dict[str, str]:
    """The value of `$path`. DuckDB reads any name as a glob, and some relative ones as URLs."""
    return {"path": glob.escape(str(path.absolute()))}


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
        yield Workspace(database, Path(folder))
