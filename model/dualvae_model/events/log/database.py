"""What the event log needs from a database. SQLite and PostgreSQL both provide it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, TypeVar

from dualvae_model.events.log.rows import Row

ROWS_AT_ONCE = 2000
READ_SECONDS, WRITE_SECONDS = 2, 10

T = TypeVar("T")


class Database(ABC):
    """Statements have a `?` for each value. Failures raise `LogError`. Any thread may call."""

    types: ClassVar[dict[str, str]]  # Its names for the column types in `migrations.py`.
    log_exists: ClassVar[str]  # A query that gives a row if there is a table `dualvae_log`.
    remote: ClassVar[bool]  # Whether a read can keep its caller waiting.
    label: str  # Where it is, without a password.

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def read(self, query: str, values: Sequence[Any] = (), *, writing: bool = False) -> list[Row]:
        """The rows of a query. With `writing`, it is part of the caller's open transaction."""

    @abstractmethod
    def writing(self, *, slow: bool = False) -> AbstractContextManager[None]:
        """A durable transaction with no other writer beside it. A `slow` one has no time limit."""

    @abstractmethod
    def write(self, statement: str, values: Sequence[Any] = ()) -> int:
        """Run a statement inside `writing`. Returns the number of rows that it changed."""

    @abstractmethod
    def wipe(self) -> None:
        """Clear what deleted rows leave behind, as far as the database allows."""

    @abstractmethod
    def check_place(self) -> None:
        """Raise `ReplacedLog` if a new connection would not reach what the open ones do."""

    @abstractmethod
    def is_short_of_room(self) -> bool:
        """Whether its disk is known to be nearly full."""

    def insert(self, table: str, rows: Sequence[Row]) -> int:
        """Inside `writing`, add whole rows. Returns how many did not repeat a unique key."""
        # One statement for many rows: `executemany` would wait for the GIL after every row.
        return sum(
            self.write(
                f"INSERT INTO {table} VALUES {', '.join([slots(part[0])] * len(part))} "
                "ON CONFLICT DO NOTHING",
                [value for row in part for value in row],
            )
            for part in in_parts(rows)
        )

    def pages(
        self, table: str, key: str, after: int, where: str = "", *values: Any
    ) -> Iterator[list[Row]]:
        """A table's rows in the order of `key`, its first column.

        Each page is a read of its own, since one long read would block an erasure's wipe.
        """
        query = f"SELECT * FROM {table} WHERE {key} > ? {where} ORDER BY {key} LIMIT {ROWS_AT_ONCE}"
        while rows := self.read(query, (after, *values)):
            yield rows
            if len(rows) < ROWS_AT_ONCE:
                return
            after = rows[-1][0]

    def find(self, query: str, keys: Sequence[Any]) -> list[Row]:
        """Inside `writing`, the rows of a query that ends in `IN`, for any number of keys."""
        parts = (self.read(f"{query} {slots(part)}", part, writing=True) for part in in_parts(keys))
        return [row for rows in parts for row in rows]


def in_parts(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Parts that are short enough for one statement."""
    return (values[start : start + ROWS_AT_ONCE] for start in range(0, len(values), ROWS_AT_ONCE))


def slots(values: Sequence[Any]) -> str:
    return f"({', '.join('?' * len(values))})"
