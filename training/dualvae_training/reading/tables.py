"""A table of text, whatever it came from. Nothing here knows what the columns mean."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import Any

import duckdb
import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

from dualvae_model.errors import UserError, printable
from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.values import is_missing
from dualvae_training.reading.workspace import Workspace, blamed_on

MAX_COLUMNS = 10_000
_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 300_000
# The batches of one run share a dictionary. More of them are faster, and hold more text in memory.
_BATCH_ROWS, _BATCHES_AT_ONCE = 1 << 17, 20


@dataclass(frozen=True, eq=False)
class Field:
    """A column of a table, or a value that is nested in one."""

    name: str  # Empty where the table has no header.
    sql: str
    position: int  # Of the column that holds it, from 1.
    sample: Sequence[str] = ()  # One cell for each sampled row of the table.
    raw: str = ""  # The SQL for the value with its own type, where the format has types.
    parts: tuple["Field", ...] = ()  # The fields that `or_else` made it from.

    @cached_property
    def filled(self) -> list[str]:
        missing = set(filter(is_missing, set(self.sample)))
        return [cell for cell in self.sample if cell not in missing]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled))

    @property
    def called(self) -> str:
        return printable(self.name[:60]) or str(self.position)

    def share(self, test: Callable[[str], object]) -> float:
        """The share of filled cells that pass, judged by a few hundred of them."""
        cells = self.filled[:: len(self.filled) // 300 + 1]
        return sum(map(bool, map(test, cells))) / max(len(cells), 1)

    def or_else(self, other: "Field") -> "Field":
        return Field(
            f"{self.name} or {other.name}",
            f"coalesce(nullif(trim({self.sql}), ''), {other.sql})",
            min(self.position, other.position),
            [own or spare for own, spare in zip(self.sample, other.sample, strict=True)],
            parts=(*(self.parts or [self]), other),
        )


@dataclass
class Part:
    """One file or sheet of a table."""

    label: str
    scan: str  # A query for the columns c1, c2, ... and for `size`, the number of the row's cells.
    unit: str = "row"
    numbers: Callable[[], Iterator[int]] = lambda: count(1)  # Each row's number in that unit.
    repair: Callable[[], str] | None = None  # Makes another scan, should DuckDB refuse this one.
    constants: str = ""  # More columns for the scan, each after a comma.

    @property
    def query(self) -> str:
        return f"SELECT *{self.constants} FROM ({self.scan})"


@dataclass(frozen=True)
class Table:
    workspace: Workspace
    form: str  # How the file was understood, in words.
    parts: list[Part]
    fields: list[Field]
    rows: str = "{scan}"  # Wraps a part's scan, to give each element of a list its own row.
    starts: str = "true"  # Whether such a row is the first of its record.
    rare: str = ""  # A condition for rows to sample besides the first ones.
    width: int = 0  # A row with more cells is malformed.

    @property
    def label(self) -> str:
        more = len(self.parts) - 1
        return self.parts[0].label + (f" and {more:,} more" if more else "")

    @property
    def has_header(self) -> bool:
        return any(field.name for field in self.fields)

    def sampled(self, fields: Sequence[Field] | None = None) -> "Table":
        """With these fields, and their cells from the first rows of each part."""
        fields = self.fields if fields is None else fields
        if len(fields) > MAX_COLUMNS:
            raise UserError(f"{self.label} has more than the limit of {MAX_COLUMNS:,} columns.")
        texts = {f"text{at}": field.sql for at, field in enumerate(fields)}
        limit = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(fields)) // len(self.parts), 100)
        tails = [f"LIMIT {limit}", *[f"WHERE {self.rare} LIMIT {limit // 5}"] * bool(self.rare)]
        cells = pyarrow.concat_tables(
            self._fetch(part, texts, {}, tail) for part in self.parts for tail in tails
        )
        samples = [_column(column).tolist() for column in cells.columns]
        pairs = zip(fields, samples, strict=True)
        return replace(self, fields=[replace(field, sample=sample) for field, sample in pairs])

    def deepened(self, fields: Sequence[Field]) -> "Table":
        """With later rows in the sample too, if the first rows leave any of these fields empty."""
        empty = [f"{field.sql} <> ''" for field in fields if not any(field.sample)]
        if not empty or len(fields[0].sample) < 100:
            return self
        return replace(self, rare=" OR ".join(empty)).sampled()

    def load(self, fields: Sequence[Field], computed: Mapping[str, str] = {}) -> "Loaded":
        """Reads these fields as trimmed text, and evaluates SQL over them, in one pass."""
        texts = {f"text{at}": field.sql for at, field in enumerate(fields)}
        needed = max((field.position for field in fields), default=0)
        others = {
            "fault": f"((size > {self.width})::INT - (size < {needed})::INT)::TINYINT",
            **computed,
        }
        others |= {"starts": self.starts} if self.starts != "true" else {}
        parts = [self._fetch(part, texts, others) for part in self.parts]
        sizes = [len(part) for part in parts]
        cells = dict(zip(parts[0].column_names, pyarrow.concat_tables(parts).columns, strict=True))
        del parts
        with ThreadPoolExecutor(2) as pool:
            columns = pool.map(_column, map(cells.pop, texts))
            arrays = {name: cells.pop(name).to_numpy() for name in others}
            text = dict(zip(fields, columns, strict=True))
        pyarrow.default_memory_pool().release_unused()
        fault = arrays.pop("fault")
        arrays |= {"malformed": fault > 0, "short": fault < 0}
        arrays.setdefault("starts", np.broadcast_to(True, len(fault)))
        return Loaded(self, text, arrays, sizes)

    def _fetch(
        self, part: Part, texts: Mapping[str, str], others: Mapping[str, str], tail: str = ""
    ) -> pyarrow.Table:
        """Text is dictionary-encoded as it streams by, so that no column is held as strings."""
        selected = ", ".join(f"{sql} AS {name}" for name, sql in {**texts, **others}.items())

        def encode(batches: list[pyarrow.RecordBatch]) -> pyarrow.Table:
            rows = pyarrow.Table.from_batches(batches)
            text = {name: rows[name].dictionary_encode().combine_chunks() for name in texts}
            # These are copied, as one column would keep all of its batch in memory.
            return pyarrow.table(text | {name: rows[name].combine_chunks() for name in others})

        def stream(query: str) -> Iterator[pyarrow.Table]:
            reader = self.workspace.database.sql(query).to_arrow_reader(_BATCH_ROWS)
            empty = pyarrow.RecordBatch.from_pylist([], reader.schema)
            with ThreadPoolExecutor(1) as pool:
                last = pool.submit(encode, [empty])
                while batches := list(islice(reader, _BATCHES_AT_ONCE)):
                    yield last.result()
                    last = pool.submit(encode, batches)
                yield last.result()

        with blamed_on(part.label):
            while True:
                query = f"SELECT {selected} FROM ({self.rows.replace('{scan}', part.query)}) {tail}"
                try:
                    return pyarrow.concat_tables(stream(query))
                except (duckdb.Error, OSError):
                    if not part.repair:
                        raise
                    part.scan, part.repair = part.repair(), None


@dataclass(frozen=True)
class Loaded:
    """Whole columns of a table, with one entry for each row of each part."""

    table: Table
    text: dict[Field, Column]
    arrays: dict[str, NDArray[Any]]  # The computed ones, `malformed`, `short` and `starts`.
    sizes: list[int]

    def locate(self, rows: Mask, shown: int = 5) -> str:
        """Where the first of the marked rows are: "orders.csv, lines 7, 12 and 3 more"."""
        marked, ends = np.flatnonzero(rows), np.cumsum(self.sizes)
        index = int(np.searchsorted(ends, marked[0], "right"))
        part, start = self.table.parts[index], ends[index] - self.sizes[index]
        wanted = marked[:shown][marked[:shown] < ends[index]]
        records = np.cumsum(self.arrays["starts"][start : wanted[-1] + 1])[wanted - start]
        numbers = part.numbers()
        steps = np.diff(np.unique(records), prepend=0).tolist()
        found = [str(next(islice(numbers, step - 1, None), "?")) for step in steps]
        more = f" and {len(marked) - len(wanted):,} more" if len(marked) > len(wanted) else ""
        return f"{part.label}, {part.unit}{'s' * (len(found) > 1)} {', '.join(found)}{more}"


def _column(chunks: pyarrow.ChunkedArray) -> Column:
    chunks = chunks.unify_dictionaries()
    words = compute.utf8_trim_whitespace(chunks.chunk(0).dictionary)
    words = pyarrow.concat_arrays(
        [compute.replace_substring_regex(words, "\r\n?", "\n"), pyarrow.array([""])]
    )
    distinct = words.unique().sort()
    # NULL gets the last word, which is the empty one.
    places, codes = compute.index_in(words, distinct).to_numpy(), np.empty(len(chunks), np.int32)
    ends = np.cumsum([len(chunk) for chunk in chunks.chunks])
    for chunk, own in zip(chunks.chunks, np.split(codes, ends[:-1]), strict=True):
        places.take(chunk.indices.fill_null(-1).to_numpy(), out=own, mode="wrap")
    return Column(codes, distinct.to_pylist())
