"""A private database and a scratch folder that last for one read."""

import glob
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import duckdb
import numpy as np
import pyarrow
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
        selected = ", ".join(f"{sql} AS {name}" for name, sql in {**texts, **others}.items())
        rows = self.database.sql(f"SELECT {selected} FROM {scan}", params=bind(path))
        table: Any = rows.to_arrow_table()
        arrays = {name: np.require(table[name].to_numpy(), requirements="W") for name in others}
        with ThreadPoolExecutor() as pool:
            columns = dict(zip(texts, pool.map(_encoded, table.select(texts).columns), strict=True))
        del table
        pyarrow.default_memory_pool().release_unused()
        return columns, arrays


def _encoded(cells: pyarrow.ChunkedArray) -> Column:
    if not len(cells):
        return Column.empty(0)
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    words = chunks[-1].dictionary.to_pylist()
    texts = [(word or "").replace(LINE_BREAK, "\n").strip() for word in words]
    distinct = Column.of(np.arange(len(texts)), texts)
    codes = [distinct.codes.take(chunk.indices.to_numpy()) for chunk in chunks]
    return Column(np.concatenate(codes), distinct.values)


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
                "arrow_large_buffer_size": True,
                "temp_directory": str(Path(folder, "spill")),
            }
        ) as database,
    ):
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield Workspace(database, Path(folder))
