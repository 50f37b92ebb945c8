"""A read-only query on a user's PostgreSQL, MySQL or SQLite database.

Each database's own driver does the work. connectorx can't read an SQLite column that mixes
numbers and text, and panics on PostgreSQL types such as `money`.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from dualvae_model.errors import UserError, printable

# As in SQLAlchemy's URLs, a driver's name may follow the scheme.
_URL = re.compile(r"(postgres(?:ql)?|mysql|mariadb|sqlite)(?:\+\w+)?:(//.*)", re.DOTALL)
_SECRET = re.compile(
    r"(?<=:/)/?[^:/]*:(.*)@|(?i:passw(?:or)?d|pwd|secret\w*|token)=([^&]*)", re.DOTALL
)
_CONNECT_SECONDS = 10


def is_database(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.fullmatch(source))


def without_secrets(text: str, url: str) -> str:
    """The text without the URL's passwords, or any piece that a parser may have cut from one."""
    secrets = [secret for found in _SECRET.findall(url) for secret in found if secret]
    pieces = [piece for secret in secrets for piece in re.split("[@/:?#&]", secret) if piece]
    for secret in [*secrets, *map(unquote, secrets), *pieces]:
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text


def query_rows(url: str, sql: str) -> Iterator[Sequence[object]]:
    """The names of the columns, and then each row."""
    try:
        connection, cursor = _connect(url)
        with closing(connection), closing(cursor):
            cursor.execute(sql.strip().rstrip(";"))
            if not cursor.description:
                raise ValueError("The query must be a SELECT.")
            yield [column[0] for column in cursor.description]
            while rows := cursor.fetchmany(10_000):
                yield from rows
    except ModuleNotFoundError:
        raise
    # The drivers share no base class for their errors.
    except Exception as error:
        message = f"{url} can't be queried: {' '.join(str(error).split())}"
        raise UserError(printable(without_secrets(message, url))) from None


def _connect(url: str) -> tuple[Any, Any]:
    """A connection that can't write, and a cursor that leaves the result on the server."""
    scheme, rest = _URL.findall(url)[0]
    connection: Any
    if scheme == "sqlite":
        # sqlite:///shop.db is a relative path, and sqlite:////data/shop.db an absolute one.
        paths = [Path(unquote(rest[2:].removeprefix("/"))), Path(unquote(rest[2:]))]
        path = next(filter(Path.is_file, paths), paths[0])
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        return connection, connection.cursor()
    parts = urlsplit(f"{scheme}:{rest}")
    options: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, **dict(parse_qsl(parts.query))}
    if scheme.startswith("postgres"):
        import psycopg

        connection = psycopg.connect(f"postgresql:{rest}", **options)
        connection.read_only = True
        return connection, connection.cursor("dualvae")
    import pymysql.cursors

    connection = pymysql.connect(
        host=parts.hostname,
        port=parts.port or 3306,
        user=unquote(parts.username or ""),
        password=options.pop("password", unquote(parts.password or "")),
        database=unquote(parts.path[1:]),
        connect_timeout=int(options.pop("connect_timeout")),
        init_command="SET SESSION TRANSACTION READ ONLY",
        **options,
    )
    connection.cursor().execute("SET time_zone = '+00:00'")
    return connection, connection.cursor(pymysql.cursors.SSCursor)
