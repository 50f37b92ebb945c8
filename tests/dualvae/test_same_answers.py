"""Python, the client, HTTP and `export` agree."""

import csv

import numpy as np
import orjson
import pyarrow.parquet
import pytest

import dualvae
from dualvae import exporting
from tests.conftest import servers
from tests.harness import QUICK, SHARED, needs_shared

OPTIONS = [
    {},
    {"n": 7, "offset": 2, "boost": ["1:2", "0:0.5"], "diversity": 0.5},
    {"n": 5, "category": ["Games", "Horror"], "exclude": ["1", "2"], "seen": "include"},
    {"n": 3, "seen": "only"},
]
USERS = ["42", "7", "nobody"]


@pytest.fixture(scope="module", params=["sample", pytest.param("movielens", marks=needs_shared)])
def served(request, tmp_path_factory):
    """A model directory, and a server on it."""
    if request.param == "sample":
        yield request.getfixturevalue("shop_models"), request.getfixturevalue("api")
        return
    folder, files = tmp_path_factory.mktemp("movielens"), SHARED / "files/ml-latest-small"
    trained = dualvae.train(files / "ratings.csv", items=files / "movies.csv", set=QUICK)
    trained.save(folder / "models")
    with servers(folder) as start:
        yield folder / "models", start(folder / "models")


def as_json(answer):
    return orjson.loads(orjson.dumps(answer))


def test_python_the_client_and_http_give_the_same_answers(served):
    models, server = served
    recommender = dualvae.load(models)
    with dualvae.connect(server.url) as client:

        def same(over_http, question, *arguments, **options):
            answer = getattr(recommender, question)(*arguments, **options)
            assert getattr(client, question)(*arguments, **options) == answer
            assert as_json(answer) == over_http
            return answer

        def posted(question, **body):
            return same(server.call("POST", f"/{question}", body), question, **body)

        for options in [*OPTIONS, {"breakdown": True}]:
            for user in USERS:
                same(server.get(f"/recommend/{user}", **options), "recommend", user, **options)
            same(server.get("/similar/1", **options), "similar", 1, **options)
            posted("recommend", history=["1", "3", "unknown"], user="7", **options)
            posted("rank", items=["6", "unknown", "3", "47"], user="42", **options)
        for listed in posted("recommend", user="42", n=5).items:
            over_http = server.get(f"/explain/42/{listed.item}")
            assert same(over_http, "explain", "42", listed.item).because
            posted("explain", history=["1", "3"], item=listed.item, boost=["1:2"])
        many = [str(item) for item in range(100, 9100)]
        posted("recommend", user="42", exclude=many)
        assert client.similar(1, exclude=many) == recommender.similar(1, exclude=many)


@pytest.mark.parametrize("options", OPTIONS)
def test_export_gives_the_same_lists(served, command, tmp_path, monkeypatch, options):
    models, server = served
    monkeypatch.setattr(exporting, "ROWS_AT_ONCE", 2 * options.get("n", 20))
    (tmp_path / "users.txt").write_text("\n".join(USERS))
    flags = ["--models", models, "--users", tmp_path / "users.txt"]
    for name, values in options.items():
        flags += [
            x for v in np.atleast_1d(values) for x in ("-n" if name == "n" else f"--{name}", v)
        ]
    command("export", tmp_path / "it's.parquet", *flags)
    command("export", tmp_path / "lists.csv", *flags)
    expected = [
        {"user": user, "rank": rank}
        | {name: listed[name] for name in ("item", "score", "aspect", "title")}
        | {name: answer[name] for name in ("model", "source")}
        for user in USERS
        for answer in [server.get(f"/recommend/{user}", **options)]
        for rank, listed in enumerate(answer["items"], options.get("offset", 0) + 1)
    ]
    table = pyarrow.parquet.read_table(tmp_path / "it's.parquet")
    assert table == dualvae.load(models).recommend_all(USERS, **options)
    assert table.column_names == list(expected[0])
    assert table.to_pylist() == [row | {"score": np.float32(row["score"])} for row in expected]
    with (tmp_path / "lists.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == table.column_names
    numbers = {"rank": int, "score": float, "aspect": int}
    assert [{k: numbers.get(k, str)(v) for k, v in row.items()} for row in rows] == expected


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("similar", {"item": "unknown"}),
        ("explain", {"user": "nobody", "item": "1"}),
        ("recommend", {"user": "42", "exclude_category": ["Games"]}),
        ("recommend", {"user": "42", "n": 0}),
        ("recommend", {"user": "42", "n": 300, "offset": 300}),
        ("recommend", {"user": "42", "boost": ["99:2"]}),
        ("rank", {"items": ["1"]}),
    ],
)
def test_python_and_the_client_raise_the_same_errors(api, shop_models, question, options):
    errors = []
    with dualvae.connect(api.url) as client:
        for asked in (dualvae.load(shop_models), client):
            with pytest.raises(dualvae.UserError) as caught:
                getattr(asked, question)(**options)
            errors.append((caught.type, str(caught.value), vars(caught.value)))
    assert errors[0] == errors[1]
