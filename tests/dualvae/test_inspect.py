"""`dualvae inspect`, and the advice in refusals, pasted as a shell would."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from dualvae.commands.cli import app
from dualvae_model.errors import UserError
from dualvae_training.reading import read_reviews
from tests.exports import LINES, ORDERS, PLAIN, TITLES, export, pairs

FIRSTS = [lines[0] for lines in ORDERS]
ITEMS = "sku,name,stock\n" + "".join(f"{k},{v},{int(k != 'P03')}\n" for k, v in TITLES.items())
RIGHT = {"users": 24, "items": 20, "pairs": len(pairs())}


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def inspect(files, *arguments, **variables):
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        named = [word for name in files for word in ["--items"] * ("items" in name) + [name]]
        command = ["inspect", *named, *arguments]
        return CliRunner().invoke(app, command, env=variables, catch_exceptions=False).stdout

    return inspect


def test_it_shows_columns_counts_and_rows_and_writes_nothing(inspect, tmp_path):
    files = {"a.csv": export(PLAIN | {"x": "{date}", "price": "3"}), "items.csv": ITEMS}
    shown = inspect(files)
    assert "Columns: user=customer_id, item=sku, time=x; not used: price" in shown
    assert re.search(
        rf"1 +{LINES[0].sku} +interest +2024-01-13T09:00:00\S* +{LINES[0].title}", shown
    )
    found = json.loads(inspect(files, "--json"))
    assert found.items() >= (RIGHT | {"unavailable_items": 1, "unused": ["price"]}).items()
    assert found["items_file"]["columns"] == {"id": "sku", "title": "name", "available": "stock"}
    assert sorted(path.name for path in tmp_path.iterdir()) == list(files)


def baskets(mark):
    skus = {lines[0].order: mark.join(line.sku for line in lines) for lines in ORDERS}
    return {"user": "{user}", "items": lambda line: skus[line.order], "day": "{date}"}


def few(spec):
    return lambda line: spec.format(**line._asdict()) if line.row % 3 == 0 else ""


# Each refusal's files, a part of its message, and the counts once its advice is taken.
REFUSALS = {
    "unknown names": (
        {"a.csv": export({"row": "{row}", "it's $who": "{user}", "co to": "{sku}"})},
        "no column is named like the user or the item",
        RIGHT,
    ),
    "two rivals": (
        {"a.csv": export({"user": "{user}", "item_id": "{sku}", "product_id": "{user}{sku}"})},
        "could each be the item",
        RIGHT,
    ),
    "line numbers as items": (
        {"a.csv": export({"user": "{user}", "item_id": "{row}", "towar": "{sku}"})},
        "'item_id' may not be the item",
        RIGHT,
    ),
    "line numbers and nothing else": (
        {"a.csv": export({"user": "{user}", "item_id": "{row}"})},
        "occur for one user only",
        {"items": len(LINES)},
    ),
    "one session for all": (
        {"a.csv": export({"session_id": "-1", "sku": "{sku}", "kto": "{user}"})},
        "belong to one user or session",
        RIGHT,
    ),
    "dates as items": (
        {"a.csv": export({"user": "{user}", "item": "{date}", "towar": "{sku}"})},
        "'item' holds dates",
        RIGHT,
    ),
    "dates in two columns": (
        {"a.csv": export({1: "{user}", 2: "{date}"}, header=False)},
        "'2' holds dates",
        {"items": 60},
    ),
    "most rows have no item": (
        {"a.csv": export(PLAIN | {"sku": few("{sku}")})},
        "'sku' may not be the item",
        {"users": len({line.user for line in LINES[::3]})},
    ),
    "most rows have no user": (
        {"a.csv": export(PLAIN | {"customer_id": few("{user}"), "kto": "{user}"})},
        "'customer_id' may not be the user",
        RIGHT,
    ),
    "words for ratings": ({"a.csv": export(PLAIN | {"rating": "PG"})}, "not a number", RIGHT),
    "zeros for quantities": ({"a.csv": export(PLAIN | {"qty": "0"})}, "quantity of zero", RIGHT),
    "lists with spaces": (
        {"a.tsv": export(baskets(" "), FIRSTS, header=False, delimiter="\t")},
        "holds lists",
        RIGHT | {"pairs_with_time": len(pairs())},
    ),
    "lists with commas": ({"my order.csv": export(baskets(", "), FIRSTS)}, "holds lists", RIGHT),
    "two tables": (
        {
            "lines.csv": export({"Order ID": "{order}", "sku": "{sku}"}),
            "order.csv": export({"order_no": "{order}", "user": "{user}"}, FIRSTS),
        },
        "To join them",
        RIGHT,
    ),
    "days or months": (
        {"a.csv": export(PLAIN | {"Sold on": "01/02/2024"})},
        "day or the month",
        RIGHT | {"last_time": "2024-01-02T00:00:00Z"},
    ),
    "unknown event types": (
        {"a.csv": export(PLAIN | {"event": lambda line: ["it's ok", "hüm", "x"][line.row % 3]})},
        "Unknown event types",
        RIGHT,
    ),
    "an unknown title": (
        {"a.csv": export(PLAIN), "items.csv": "sku,Nazwa towaru\nP01,Cup\n"},
        "like a title",
        {"titled_items": 1},
    ),
    "an unknown id": (
        {"a.csv": export(PLAIN), "items.csv": "nr,kod,name\n1,P01,Cup\n2,x,Pot\n"},
        "named like an id",
        {"titled_items": 1},
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_the_advice_that_ends_a_refusal_works_when_pasted(inspect, case):
    files, cause, counts = REFUSALS[case]
    variables = {"DUALVAE_EVENT_TYPES": '{"x": "view"}'}
    with pytest.raises(UserError, match=cause) as refusal:
        inspect(files, **variables)
    last_clause = re.split("as in |add |month, ", str(refusal.value), flags=re.IGNORECASE)[-1]
    words = shlex.split(last_clause)
    if words[0].startswith("DUALVAE_"):
        variables = dict([words.pop().split("=", 1)])
    assert json.loads(inspect(files, *words, "--json", **variables)).items() >= counts.items()


@pytest.mark.parametrize("options", [["--column", "item=nothing"], ["--min-rating", "3"]])
def test_the_advice_for_an_option_that_fits_nothing_works_too(inspect, options):
    files = {"a.csv": export(PLAIN | {"price": "19.99", "ocena": "4"})}
    with pytest.raises(UserError) as refusal:
        inspect(files, *options)
    words = shlex.split(str(refusal.value).partition("as in ")[2])
    assert json.loads(inspect(files, *options, *words, "--json")).items() >= RIGHT.items()


@pytest.mark.parametrize(
    "extra", [{"ocena": "4", "text": "So so"}, {"rating": "4"}, {"rating": "4", "opinia": "So so"}]
)
def test_the_advice_for_reviews_works_too(tmp_path, extra):
    (path := tmp_path / "a.csv").write_text(export(PLAIN | extra))
    with pytest.raises(UserError) as refusal:
        read_reviews([path])
    [choice] = shlex.split(str(refusal.value).partition("--column ")[2])
    reviews, _ = read_reviews([path], columns=dict([choice.split("=")]))
    assert set(reviews.texts) == {"So so" if len(extra) > 1 else ""}


@pytest.mark.parametrize("code", ["97801404456{}", "15932758{}", "0-14-0445{}-4", "12-{}-01"])
def test_isbns_and_barcodes_raise_no_suspicion(inspect, code):
    orders = export({"user": "{user}", "item": lambda line: code.format(line.sku[1:])})
    assert json.loads(inspect({"a.csv": orders}, "--json")).items() >= RIGHT.items()


@pytest.mark.parametrize("item", ["{title}", "{sku}|{title}", "Cup, {title}", "Size 2 {sku}"])
def test_titles_and_compound_ids_are_not_lists(inspect, item):
    orders = export({"user": "{user}", "item": item})
    assert json.loads(inspect({"a.csv": orders}, "--json")).items() >= RIGHT.items()
