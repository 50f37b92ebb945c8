"""A private database and a scratch folder that last for one read."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow
from numpy.typing import NDArray

from dualvae_training.reading.columns import Column

# In scratch files, ASCII's own separators are the delimiter and a line break within a cell.
SEPARATOR, LINE_BREAK = "\x1f", "\x1e"
_BATCH_ROWS = 1 << 20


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
        batches: Any = rows.to_arrow_reader(_BATCH_ROWS)
        chunks: dict[str, list[pyarrow.Array]] = {name: [] for name in batches.schema.names}
        for batch in chain([pyarrow.RecordBatch.from_pylist([], batches.schema)], batches):
            for name, cells in zip(chunks, batch.columns, strict=True):
                chunks[name].append(cells.dictionary_encode() if name in texts else cells)
        return (
            {name: _column(pyarrow.chunked_array(chunks.pop(name))) for name in texts},
            {name: pyarrow.chunked_array(chunks.pop(name)).to_numpy().copy() for name in others},
        )


def _column(chunks: pyarrow.ChunkedArray) -> Column:
    cells = chunks.combine_chunks()
    texts = [word.replace(LINE_BREAK, "\n").strip() for word in cells.dictionary.to_pylist()]
    return Column.of(cells.indices.fill_null(len(texts)).to_numpy(), [*texts, ""])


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
