"""Says which extra to install when a package is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from dualvae_model.errors import UserError

_TRAIN = ["torch", "scipy", "duckdb", "pyarrow", "chardet", "python_calamine"]
EXTRAS = dict.fromkeys(_TRAIN, "train") | {
    "sentence_transformers": "reviews",
    "psycopg": "postgres",
    "pymysql": "mysql",
}


@contextmanager
def install_advice() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not (extra := EXTRAS.get((error.name or "").partition(".")[0])):
            raise
        raise UserError(
            f"This needs {error.name}, from the `{extra}` extra. In a clone, run:\n"
            f'  pip install -c constraints.txt ".[{extra}]"'
        ) from error
