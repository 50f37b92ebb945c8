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
_CHUNK = 1 << 16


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

    def _encode(self, name: str, salt: str = "") -> Column:
        """Match rows to distinct values by hash, in half the time of a join or an ENUM cast."""
        run = self.database.execute
        hashed = f"hash({name} || '{salt}') AS key" if salt else f"hash({name}) AS key"
        words = run(
            f"SELECT {name}, {hashed} FROM (SELECT DISTINCT {name} FROM loaded) ORDER BY key"
        ).fetchnumpy()
        known = np.asarray(words["key"])
        if (known[1:] == known[:-1]).any():
            return self._encode(name, salt + "x")
        texts = [word.replace(LINE_BREAK, "\n").strip() for word in words[name]]
        distinct = Column.of(np.arange(len(texts)), texts)
        keys = np.asarray(run(f"SELECT {hashed} FROM loaded").fetchnumpy()["key"])
        return Column(_look_up(keys, known, distinct.codes), distinct.values)


def _look_up(
    keys: NDArray[np.uint64], known: NDArray[np.uint64], codes: NDArray[np.int32]
) -> NDArray[np.int32]:
    """`codes[np.searchsorted(known, keys)]`, but a hash's top bits settle most rows at once."""
    bits = len(known).bit_length() + 4
    slots = known >> (64 - bits)
    table = np.zeros(1 << bits, np.int32)
    table[slots] = codes
    table[slots[1:][slots[1:] == slots[:-1]]] = -1
    found = np.empty(len(keys), np.int32)
    for start in range(0, len(keys), _CHUNK):
        chunk, result = keys[start : start + _CHUNK], found[start : start + _CHUNK]
        table.take((chunk >> (64 - bits)).view(np.int64), out=result, mode="clip")
        shared = np.flatnonzero(result < 0)
        result[shared] = codes[np.searchsorted(known, chunk[shared])]
    return found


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
