"""Ids travel from a file to HTTP and back unchanged."""

import csv
import random

import duckdb
import pytest

from tests.harness import ids, segment, train

ODD = ["0140445684", "007", "7", "1e3", "NA", "null", "a/b", "c", "b/c", "b:c", "a:b", "a"]
ODD += ["50%", "%2F", "u 2", "東京", "bob", "bob/", "..", "a?b#c", "a+b", 'q"', "é" * 256]


def random_ids(count):
    source = random.Random(0)
    letters = [*map(chr, range(32, 127)), *"éß東😀\u0301"]
    drawn = ("".join(source.choices(letters, k=source.randint(1, 12))) for _ in range(count))
    return [text.strip() for text in drawn if text.strip()]


@pytest.fixture
def names():
    return list(dict.fromkeys(ODD + random_ids(60)))


@pytest.fixture
def server(names, tmp_path, serve):
    with (tmp_path / "odd.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(user, names[row - step]) for row, user in enumerate(names) for step in range(4)]
        csv.writer(file).writerows([("user", "item"), *rows])
    train(tmp_path / "models", tmp_path / "odd.csv")
    return serve(tmp_path / "models")


def test_every_id_reaches_its_own_user_and_item(server, names):
    assert sorted(ids(server.get("/recommend/nobody", n=500))) == sorted(names)
    for name in names:
        answer = server.get(f"/recommend/{segment(name)}")
        assert (answer["user"], answer["source"]) == (name, "personal")
    pairs = [
        ("a/b", "c"),
        ("a", "b/c"),
        ("a:b", "c"),
        ("a", "b:c"),
        *zip(names, names, strict=True),
    ]
    for user, item in pairs * 2:
        answer = server.get(f"/explain/{segment(user)}/{segment(item)}")
        assert (answer["user"], answer["item"]) == (user, item)
    server.call("DELETE", "/users/bob/", status=404)
    server.call("DELETE", "/users/bob%2F")
    assert server.get("/recommend/bob")["source"] == "personal"
    assert server.get("/recommend/bob%2F")["source"] == "popular"


def test_integer_ids_in_parquet_are_asked_for_as_text(tmp_path, serve):
    rows = duckdb.sql("SELECT 190 + range % 10 AS user_id, range % 23 AS item_id FROM range(80)")
    rows.write_parquet(str(tmp_path / "clicks.parquet"))
    train(tmp_path / "models", tmp_path / "clicks.parquet")
    assert serve(tmp_path / "models").get("/recommend/196")["source"] == "personal"
