"""Time the reader against DuckDB loading the same user and item columns from the same file.

python benchmarks/reading.py [--rows 20000000] [--repeats 3] [--layout pairs|ratings|quoted]
"""

import argparse
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import duckdb

from dualvae_training.reading import read_interactions

Result = TypeVar("Result")

# About as many users and items for each row as MovieLens 20M has, with a long tail, in no order.
_PAIR = """'u' || floor(pow(hash(4 * i + 1) / 2^64, 2) * $rows / 140)::INT AS user_id,
           'i' || floor(pow(hash(4 * i + 2) / 2^64, 3) * $rows / 700)::INT AS item_id"""
_RATING = """(1 + hash(4 * i + 3) % 10) / 2 AS rating,
             1200000000 + hash(4 * i + 4) % 400000000 AS timestamp"""
_LAYOUTS = {
    "pairs": (_PAIR, "HEADER"),
    "ratings": (f"{_PAIR}, {_RATING}", "HEADER"),
    "quoted": (_PAIR, "HEADER, FORCE_QUOTE *"),
}


def write_file(path: Path, rows: int, layout: str) -> None:
    columns, options = _LAYOUTS[layout]
    duckdb.execute("SET enable_progress_bar = false").execute(
        f"COPY (SELECT {columns} FROM range($rows) AS rows(i)) TO $path ({options})",
        {"rows": rows, "path": str(path)},
    )


def load_with_duckdb(path: Path) -> None:
    duckdb.execute("SET enable_progress_bar = false").execute(
        "CREATE TABLE pairs AS SELECT user_id, item_id FROM read_csv(?, all_varchar=true)",
        [str(path)],
    )


def load_with_reader(path: Path) -> None:
    read_interactions([path])


def measure(load: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    start = time.perf_counter()
    load(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def in_new_process(function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--layout", choices=_LAYOUTS, default="pairs")
    options = parser.parse_args()

    sides = {"DuckDB": load_with_duckdb, "reader": load_with_reader}
    with TemporaryDirectory() as folder:
        path = Path(folder, "interactions.csv")
        in_new_process(write_file, path, options.rows, options.layout)
        print(f"{options.rows:,} rows, {options.layout}, {path.stat().st_size / 1e6:.0f} MB")
        runs = [
            {side: in_new_process(measure, load, path) for side, load in sides.items()}
            for _ in range(options.repeats)
        ]
    medians = {}
    for side in sides:
        seconds, peaks = zip(*(run[side] for run in runs), strict=True)
        medians[side] = statistics.median(seconds)
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"{side}: median {medians[side]:.2f} s ({spread}), peak {max(peaks):.2f} GB")
    print(f"ratio: {medians['reader'] / medians['DuckDB']:.2f}")


if __name__ == "__main__":
    main()
