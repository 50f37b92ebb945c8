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
import pyarrow
from numpy.typing import NDArray

from dualvae_training.reading.columns import BATCH_ROWS, Column
from dualvae_training.reading.interning import Interner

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
        batches: Any = rows.to_arrow_reader(BATCH_ROWS)
        interners = {name: Interner() for name in texts}
        # These grow in place. Joining parts would take as much fresh memory again.
        stores = {name: bytearray() for name in batches.schema.names}
        for batch in batches:
            for name, cells in zip(stores, batch.columns, strict=True):
                values = interners[name].add(cells) if name in texts else cells.to_numpy(False)
                stores[name] += values.data
        kinds = pyarrow.RecordBatch.from_pylist([], batches.schema)
        return (
            {name: _column(stores[name], interners[name].words()) for name in texts},
            {
                name: np.frombuffer(stores[name], kinds[name].to_numpy(False).dtype)
                for name in others
            },
        )


def _column(store: bytearray, words: list[str]) -> Column:
    codes = np.frombuffer(store, np.int32)
    texts = [word.replace(LINE_BREAK, "\n").strip() for word in words]
    distinct = Column.of(np.arange(len(texts)), texts)
    for part in np.array_split(codes, len(codes) // BATCH_ROWS + 1):
        part[:] = distinct.codes.take(part)
    return Column(codes, distinct.values)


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
        # Lets DuckDB parse ahead while we number the last batch.
        database.execute("SET streaming_buffer_size = '32MB'")
        yield Workspace(database, Path(folder))
