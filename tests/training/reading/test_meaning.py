import math
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.matching import ZONE_MARGIN
from dualvae_model.events.signals import Signal, Vocabulary
from dualvae_training.dataset import ItemFacts
from dualvae_training.erasures import Erasures

NO, SEEN, RATED, BOUGHT = Signal.REJECTION, Signal.INTEREST, Signal.RATING, Signal.PURCHASE


def column(name, cells):
    rows = "".join(f"ann;{row:03};{cell}\n" for row, cell in enumerate(cells))
    return f"user;item;{name}\n{rows}"


@pytest.mark.parametrize(
    "expected",
    [
        {"1": NO, "2": NO, "3": RATED, "5": RATED, "": SEEN, "n/a": SEEN},
        {"0.5": NO, "2,5": NO, "3,5": RATED, "4 stars": RATED, "5/5": RATED},
        {"0": SEEN, "4": NO, "5": RATED, "10": RATED},
        {"-1": SEEN, "1": NO, "9": RATED},
        {"0": NO, "1": RATED},
        {"false": NO, "TRUE": RATED},
        {"-1": NO, "1": RATED},
        {"20": NO, "80": RATED},
        {"1": SEEN, "13883": SEEN},
    ],
    ids=lambda expected: " ".join(expected),
)
def test_the_scale_decides_which_ratings_are_interest(read, expected):
    assert list(read(column("rating", expected)).signals.values()) == list(expected.values())


def test_a_typo_does_not_change_the_scale(read):
    assert NO not in read(column("rating", [4] * 200 + [55])).signals.values()


def test_min_rating_overrides_the_default(read):
    result = read(column("rating", [0, 3.6, 3.7, 10]), min_rating=3.7)
    assert list(result.signals.values()) == [NO, NO, RATED, RATED]
    assert "Ratings below 3.7" in result.text
    with pytest.raises(UserError, match="no row shows interest"):
        read(column("rating", [4, 5]), min_rating=6)


def test_a_cell_that_is_not_a_number_is_named(read):
    assert "line 3: dropped (rating is not a number)" in read(column("rating", [4, "?", 5])).text
    with pytest.raises(UserError, match="--column rating="):
        read(column("rating", ["PG", "R"]))


def test_play_counts_are_counts(read):
    result = read("user,artist,weight\nann,a,1\nann,b,13883\nann,c,0\n")
    assert result.counts == {("ann", "a"): 1, ("ann", "b"): 13883}
    assert set(result.signals.values()) == {Signal.PLAY}
    assert "seen=include" in result.text
    grouped = read(column("count", ["2", "1.234"]))
    assert (list(grouped.counts.values()), set(grouped.signals.values())) == ([2, 1234], {SEEN})


SHOP = """\
invoice,sku,description,quantity,timestamp,customer_id
1,tea,Green tea,6,100,ann
1,tea,Green tea,1,100,ann
2,tea,Green tea,1,200,ann
C3,tea,damaged,-2,300,ann
1,jam,Jam,2,100,ann
C3,jam,,(2),300,ann
C4,mug,Mug,-1,300,bob
5,tea,damaged,1,400,
5,jam,,1,400,
6,jam,,0,400,bob
,jam,,1,400,
"""


def test_a_shop_export(read):
    result = read(SHOP)
    assert result.signals == {
        ("ann", "tea"): BOUGHT,
        ("ann", "jam"): NO,
        ("bob", "mug"): NO,
        (0, "tea"): BOUGHT,
        (0, "jam"): BOUGHT,
    }
    assert (result.counts["ann", "tea"], result.times["ann", "tea"]) == (2, 200)
    assert result.interactions.facts["tea"] == ItemFacts("Green tea")
    assert result.report.rows_dropped == {"no user": 1, "quantity of zero": 1}
    assert result.report.rows_merged == 4


def test_only_positions_depend_on_the_order_of_rows(read):
    header, *rows = SHOP.splitlines(keepends=True)
    random.Random(0).shuffle(rows)
    one, other = read(SHOP), read(header + "".join(rows))
    assert (one.signals, one.counts, one.times) == (other.signals, other.counts, other.times)
    assert one.interactions.facts == other.interactions.facts


def test_a_repeated_pair_is_merged_and_placed_at_its_last_row(read):
    result = read("user,item\nann,tea\nann,jam\nann,tea\n", "user,item\nann,ale\n")
    assert result.counts == {("ann", "ale"): 1, ("ann", "jam"): 1, ("ann", "tea"): 2}
    assert result.interactions.positions.tolist() == [3, 1, 2]
    assert "1 merged" in result.text


def test_many_repeats_are_counted_exactly(read):
    chance = random.Random(0)
    rows = [(f"u{chance.randrange(2000)}", f"i{chance.randrange(9)}") for _ in range(70_000)]
    assert read("user,item\n" + "\n".join(map(",".join, rows))).counts == Counter(rows)


def test_na_among_numeric_customers_is_a_guest(read):
    result = read("order_id,user,item\n1,17,tea\n2,NA,tea\n3,NA,jam\n")
    assert result.pairs == {("17", "tea"), (0, "tea"), (1, "jam")}
    assert ("NA", "tea") in read("order_id,user,item\n1,ann,tea\n2,NA,tea\n").pairs


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("View purchase click", BOUGHT),
        ("impression view", Signal.VIEW),
        ("like dislike view", NO),
        ("dislike like", Signal.LIKE),
        ("view purchase return", NO),
        ("purchase purchase return", BOUGHT),
        ("save", SEEN),
    ],
)
def test_the_events_of_a_pair_are_merged(read, events, expected):
    rows = "".join(f"ann,tea,{event},{time}\n" for time, event in enumerate(events.split()))
    result = read(
        f"user,item,event_type,timestamp\nbob,jam,view,1\n{rows}",
        event_types=Vocabulary({"save": "interest"}),
    )
    assert result.signals["ann", "tea"] == expected


def test_the_latest_rating_stands(read):
    result = read("user,item,rating,ts\nann,a,5,2\nann,a,1,1\nann,b,1,2\nann,b,5,1\n")
    assert result.signals == {("ann", "a"): RATED, ("ann", "b"): NO}


def test_an_unknown_event_type_is_refused_by_name(read):
    with pytest.raises(UserError, match="line 3: Unknown event type 'wish'"):
        read(column("event", ["view", "wish"]))


def test_erased_rows_leave_no_trace(read):
    result = read(
        "user,session,item,product_name,timestamp\n"
        "ann,s1,old,Secret,100\nann,s2,undated,Secret,\n,s1,before,Secret,90\n"
        "ann,s3,new,,101\nbob,s4,old,,50\n",
        erased=Erasures({"ann": 100 - ZONE_MARGIN}),
    )
    assert result.pairs == {("ann", "new"), ("bob", "old")}
    assert not result.interactions.facts
    assert result.report.rows_dropped == {"erased user": 3}


MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("hours", "cells"),
    [
        (0, ["1706659200", "1706659200000", "1706659200000000", "1706659200000000000"]),
        (0, ["2024-01-31", "2024/01/31", "20240131", "31 Jan 2024", "January 31, 2024"]),
        (15, ["2024-01-31T15:00:00Z", "2024-01-31 20:30:00+05:30", "2024-01-31 15:00:00 UTC"]),
        (15, ["20240131150000", "2024-01-31 10:00:00 -0500", "2024-01-31 15:00"]),
        (15, ["31/01/2024 15:00", "31.01.2024 15:00:00", "31-01-24 15:00"]),
        (15, ["1/31/2024 3:00 PM", "1/31/24 15:00"]),
        (12, ["45322.5"]),
    ],
)
def test_times_in_their_usual_spellings(read, hours, cells):
    times = list(read(column("date", cells)).times.values())
    assert times == [MIDNIGHT + 3600 * hours] * len(cells)


def test_day_and_month_are_never_guessed(read):
    def first(cells, **columns):
        return (read(column("date", cells), columns=columns).times["ann", "000"] - MIDNIGHT) / 86400

    assert first(["01/02/2024", "13/02/2024"]) == first(["01.02.2024"]) == 1
    assert first(["01/02/2024", "02/13/2024"]) == first(["01/02/2024"], time_mdy="date") == -29
    assert first(["01/02/2024"], time_dmy="date") == 1
    with pytest.raises(UserError, match=r"line 2.*--column time_dmy=date"):
        first(["01/02/2024"])


def test_a_late_date_in_another_form_is_not_guessed(read):
    result = read(column("date", ["2024-01-31"] * 10_100 + ["01/02/24"]))
    assert "line 10102: kept without a time" in result.text


def test_an_unreadable_time_is_named_and_its_row_kept(read):
    result = read(column("date", ["2024-01-31", "soon", "9999-12-31", ""]))
    assert [math.isnan(time) for time in result.times.values()] == [False, True, True, True]
    assert "lines 3, 4: kept without a time" in result.text
