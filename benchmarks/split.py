"""Cut a file's rows into train.csv and test.csv, for the other benchmarks.

A fifth of the rows go to the test file: at random, the latest of all, or the latest of each user.
Test rows of users with no training row are dropped, as every method gives them the same list.
"""

import argparse
from pathlib import Path

import duckdb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("out", type=Path)
    parser.add_argument("--user", required=True, help="the user column")
    parser.add_argument("--time", help="the time column; without it the split is random")
    parser.add_argument("--per-user", action="store_true")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    user, time = (duckdb.ColumnExpression(name or "rowid") for name in (options.user, options.time))
    order = time if options.time else "hash(rowid)"
    group = f"PARTITION BY {user}" if options.per_user else ""
    duckdb.read_csv(options.file, sample_size=-1).create("source")
    duckdb.execute(
        f"""CREATE TABLE marked AS SELECT *, percent_rank() OVER ({group} ORDER BY {order}) > 0.8
            AS is_test FROM source ORDER BY rowid"""
    )
    known = f"{user} IN (SELECT {user} FROM marked WHERE NOT is_test)"
    for name, condition in (("train", "NOT is_test"), ("test", f"is_test AND {known}")):
        rows = duckdb.sql(f"SELECT * EXCLUDE is_test FROM marked WHERE {condition}")
        rows.write_csv(str(options.out / f"{name}.csv"))


if __name__ == "__main__":
    main()
