"""SQL over files and over real databases, and files in a real S3 server."""

import sqlite3
from contextlib import closing
from urllib.parse import quote

import pandas as pd
import psycopg
import pytest

import dualvae
from dualvae_model.errors import UserError
from dualvae_training.reading import Query, fingerprint, read_items, with_queries
from tests.exports import LINES, ORDERS, PLAIN, TITLES, export, json_lines, pairs
from tests.harness import QUICK, free_port
from tests.stores import PASSWORD, mysql_server, s3_server

TIMES = {(str(line.user), line.sku): line.when.timestamp() for line in LINES}


def test_files_are_joined_and_filtered_with_their_ids_intact(read, save):
    lines = export({"order_id": "{order}", "sku": "00{sku}", "units": "{row}", "price": "{row}.5"})
    orders = json_lines(
        {"order_id": own[0].order, "who": {"id": f"00{own[0].user}"}, "day": own[0].date}
        for own in ORDERS
    )
    sql = """SELECT who.id AS user_id, sku, day FROM "order lines" JOIN orders USING (order_id)
             WHERE units > 9 AND price < 100 AND day + INTERVAL 1 DAY < now();"""
    files = [
        save(f"Report\n{lines}a,b,c,d,e\n", "order lines.csv"),
        save(orders, "orders.v2.jsonl"),
    ]
    result = read(Query(sql, files))
    assert result.pairs == pairs("00{user}", "00{sku}", LINES[10:100])
    assert f"order lines.csv, line {len(LINES) + 3}: left out (malformed)" in result.text


def test_a_folder_is_one_table_and_each_query_sees_the_items_file(read, save, tmp_path):
    (tmp_path / "sales").mkdir()
    save(export(PLAIN, LINES[:50]), "sales/1.csv")
    pd.DataFrame({"sku": [x.sku for x in LINES], "customer_id": [x.user for x in LINES]})[
        50:
    ].to_parquet(tmp_path / "sales/2.parquet")
    stock = save("sku,name,price\nP01,Cup,9\nP02,Pot,20\n", "stock.csv")
    sql, items_sql = "FROM sales SEMI JOIN stock USING (sku)", "FROM stock WHERE price < 10"
    [data], items = with_queries([tmp_path / "sales"], stock, sql, items_sql)
    assert read(data).pairs == {pair for pair in pairs() if pair[1] in ("P01", "P02")}
    assert list(read_items(items)[0]) == ["P01"]
    before = fingerprint(data)
    assert before != fingerprint(Query("FROM sales", data.sources))
    save(export(PLAIN), "sales/3.csv")
    assert fingerprint(data) != before


def test_a_faulty_query_is_told_its_tables(read, save):
    with pytest.raises(UserError, match=r"order does not exist.*Tables: orders"):
        read(Query('FROM "order"', [save(export(PLAIN), "orders.csv")]))


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def database(request, tmp_path):
    """A function that runs a statement, and the database's URL."""
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        with psycopg.connect(url, autocommit=True, client_encoding="utf8") as connection:
            yield connection.execute, url
    elif request.param == "mysql":
        with mysql_server(tmp_path) as (connection, url):
            yield connection.cursor().execute, url
    else:
        with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
            yield connection.execute, f"sqlite:///{tmp_path}/shop.db"


def test_a_database_is_read_and_never_written(read, database):
    execute, url = database
    execute("CREATE TABLE sales (customer_id BIGINT, sku TEXT, name TEXT, sold TIMESTAMP)")
    rows = (f"({x.user}, '{x.sku}', 'Thé, \"50%\"\n', '{x.date}')" for x in LINES)
    execute(f"INSERT INTO sales VALUES {', '.join(rows)}, (NULL, 'P01', NULL, NULL)")
    sql, items_sql = "SELECT * FROM sales WHERE sku LIKE 'P%';", "SELECT sku, name FROM sales"
    [data], items = with_queries([url], None, sql, items_sql)
    result = read(data)
    assert result.times == TIMES
    assert f"row {len(LINES) + 1}: dropped (no user)" in result.text
    assert {k: v.title for k, v in read_items(items)[0].items()} == dict.fromkeys(
        TITLES, 'Thé, "50%"'
    )

    before = fingerprint(data)
    for faulty in ("DELETE FROM sales RETURNING sku", "SELECT * FROM nowhere"):
        with pytest.raises(UserError, match="can't be queried") as refusal:
            read(Query(faulty, [url]))
        assert not shows_password(f"{refusal.value} {result.text} {data!r}")
    assert fingerprint(data) == before
    execute("UPDATE sales SET sku = 'P02' WHERE customer_id = 1")
    assert fingerprint(data) != before


def shows_password(text):
    return any(piece in text for piece in ("not-for-logs", "s3cr", "p@ss", "p%40ss"))


def test_training_from_a_database_waits_for_a_change_and_stores_no_password(postgres, tmp_path):
    url = postgres.new_database()

    def version():
        sql = "SELECT * FROM sales"
        return dualvae.train(url, sql=sql, models=tmp_path, set=QUICK, if_changed=True).live.version

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE sales (customer_id INT, sku TEXT, price MONEY)")
        rows = ", ".join(f"({line.user}, '{line.sku}', 2)" for line in LINES)
        connection.execute(f"INSERT INTO sales VALUES {rows}")
        first = version()
        assert version() == first
        connection.execute("INSERT INTO sales VALUES (99, 'P01', 2)")
        assert version() != first
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"not-for-logs" not in stored


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:not-for-logs@127.0.0.1:{port}/shop",
        "postgresql+psycopg://127.0.0.1:{port}/shop?password=not-for-logs",
        "postgresql://ann:not-for-logs%zz@127.0.0.1:{port}/shop",
        "mysql://ann:s3cr%3Aet@127.0.0.1:{port}/shop",
        "postgresql://127.0.0.1:{port}/shop?passwd=not-for-logs",
        "mysql://127.0.0.1:{port}/shop?PWD=not-for-logs",
        "mysql://127.0.0.1:s3cr/et@127.0.0.1:{port}/shop",
        "postgres:/ann:not-for-logs@127.0.0.1:{port}/shop",
        "oracle://ann:s3cr:et/p@ss@127.0.0.1:{port}/shop",
    ],
)
def test_no_error_shows_a_password(read, url):
    url = url.format(port=free_port())
    for attempt in (lambda: read_items(url), lambda: read(Query("SELECT 1", [url]))):
        with pytest.raises(UserError, match=r"\*\*\*") as refusal:
            attempt()
        assert not shows_password(str(refusal.value))


def test_files_folders_and_globs_are_read_from_s3(read, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with s3_server(tmp_path) as (store, endpoint):

        def put(key, lines):
            with store.open_output_stream(f"shop/{key}") as file:
                file.write(export(PLAIN, lines).encode())

        def url(key, password=PASSWORD):
            options = f"region=us-east-1&endpoint_override={endpoint}"
            return f"s3://tester:{quote(password, safe='')}@shop/{key}?{options}"

        def pairs_in(source):
            result = read(Query("FROM sales", [source]) if "sales?" in source else source)
            assert not shows_password(result.text)
            return result.pairs

        put("sales/day 1.csv", LINES[:90])
        put("sales/day 2.csv.gz", LINES[90:])
        put("sales/_SUCCESS", [])
        assert pairs_in(url("sales/day 1.csv")) == pairs(lines=LINES[:90])
        assert (
            pairs_in(url("sales/")) == pairs_in(url("s*/day*")) == pairs_in(url("sales")) == pairs()
        )

        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
        assert pairs_in("s3://" + url("sales/").partition("@")[2]) == pairs()

        before = fingerprint(url("sales"))
        put("sales/day 1.csv", LINES[:90])
        assert fingerprint(url("sales")) == before
        put("sales/day 1.csv", LINES[:89])
        assert fingerprint(url("sales")) != before

        for source in (url("nothing.csv"), url("sales", "s3cr-wrong")):
            with pytest.raises(UserError, match=r"No file matches|can't be read") as refusal:
                fingerprint(source)
            assert not shows_password(str(refusal.value))
