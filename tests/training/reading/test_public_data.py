"""Public data sets, read with no options and counted again with the csv module."""

import csv
import gzip
from collections import Counter
from pathlib import Path

import pytest

from dualvae_model.events.signals import Signal
from dualvae_training.reading import read_items

DATA = Path(__file__).parents[4] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="no public data in ../shared/data")


def rows_of(name, delimiter, encoding="latin-1"):
    """The cells as tuples, which spare the garbage collector half a million lists."""
    opener = gzip.open if name.endswith(".gz") else open
    with opener(DATA / name, "rt", encoding=encoding, newline="") as file:
        if delimiter == "::":
            return [tuple(map(str.strip, line.split(delimiter))) for line in file]
        return [tuple(map(str.strip, row)) for row in csv.reader(file, delimiter=delimiter)]


@pytest.mark.parametrize(
    ("name", "delimiter", "header", "low_ratings"),
    [
        ("files/book-crossing/BX-Book-Ratings.csv", ";", 1, {1, 2, 3, 4}),
        ("files/lastfm-hetrec/user_artists.dat", "\t", 1, None),
        ("files/ml-100k/u.data", "\t", 0, {1, 2}),
        ("files/ml-latest-small/ratings.csv", ",", 1, {0.5, 1, 1.5, 2, 2.5}),
        ("files/personalize/interactions.csv", ",", 1, None),
        ("files/recbole-ml-100k/ml-100k.inter", "\t", 1, {1, 2}),
        ("splits/akindle/test.csv.gz", ",", 1, None),
    ],
)
def test_interactions(read, name, delimiter, header, low_ratings):
    rows = rows_of(name, delimiter)[header:]
    result = read(DATA / name)
    signals = result.signals
    assert (result.report.rows_read, result.report.rows_dropped) == (len(rows), {})
    assert signals.keys() == {(row[0], row[1]) for row in rows}
    low = {(row[0], row[1]) for row in rows if low_ratings and float(row[2]) in low_ratings}
    assert {pair for pair, signal in signals.items() if signal == Signal.REJECTION} == low


def test_online_retail(read):
    name = "files/online-retail/online_retail.csv.gz"
    rows = rows_of(name, ",", "utf-8")[1:]
    net, guests = Counter(), set()
    for invoice, item, _, quantity, _, _, customer, _ in rows:
        if customer:
            net[customer, item] += int(quantity)
        else:
            guests.add((invoice, item))
    result = read(DATA / name)
    assert (result.report.rows_read, result.report.rows_kept) == (len(rows), len(net) + len(guests))
    assert {pair: sign for pair, sign in result.signals.items() if isinstance(pair[0], str)} == {
        pair: Signal.PURCHASE if units > 0 else Signal.REJECTION for pair, units in net.items()
    }
    data = result.interactions
    assert data.history_count - len(data.user_ids) == len({invoice for invoice, _ in guests})
    titles = Counter((row[1], row[2]) for row in rows if row[2])
    assert all(titles[item, data.facts[item].title] >= count for (item, _), count in titles.items())


@pytest.mark.parametrize(
    ("name", "delimiter", "encoding", "header", "title", "categories"),
    [
        ("files/lastfm-hetrec/artists.dat", "\t", "utf-8", 1, 1, None),
        ("files/ml-100k/u.item", "|", "latin-1", 0, 1, None),
        ("files/ml-1m/movies.dat", "::", "latin-1", 0, 1, 2),
        ("files/ml-latest-small/movies.csv", ",", "utf-8", 1, 1, 2),
        ("files/personalize/item-meta.csv", ",", "utf-8", 1, None, 1),
        ("files/recbole-ml-100k/ml-100k.item", "\t", "utf-8", 1, 1, 3),
        ("splits/ml1m/items.csv", ",", "utf-8", 1, 1, 2),
    ],
)
def test_items(name, delimiter, encoding, header, title, categories):
    rows = rows_of(name, delimiter, encoding)[header:]
    facts, _ = read_items(DATA / name)
    separator = " " if name.endswith(".item") else "|"
    assert {item: (fact.title, fact.categories) for item, fact in facts.items()} == {
        row[0]: (title and row[title], categories and tuple(row[categories].split(separator)))
        for row in rows
    }
