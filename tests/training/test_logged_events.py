"""How logged events join the rows of the files."""

import pytest
from pydantic import TypeAdapter

from dualvae_model.events.posted import EventTime, events_of
from dualvae_model.events.signals import Signal, Vocabulary
from dualvae_service.schemas import EventBody
from dualvae_training.logged_events import with_events
from dualvae_training.reading import read_interactions

NO, BOUGHT = Signal.REJECTION, Signal.PURCHASE
DAY = "2024-01-31"


@pytest.fixture
def read(tmp_path):
    def read(header, *rows):
        (tmp_path / "rows.csv").write_text("\n".join([header, *rows]) + "\n")
        return read_interactions([tmp_path / "rows.csv"])[0]

    return read


def logged(*bodies):
    batch = [EventBody(**{"user": "ann", "item": "tea"} | body) for body in bodies]
    return events_of(batch, Vocabulary({"save": "interest"}), now=1.8e9)


def at(clock, kind="purchase", **more):
    return {"time": f"{DAY}T{clock}", "type": kind, **more}


MATCHES = {
    "local time": ("event,time", [f"purchase,{DAY} 22:30"], [at("09:00")], (BOUGHT, 1)),
    "too far apart": ("event,time", [f"purchase,{DAY} 23:30"], [at("09:00")], (BOUGHT, 2)),
    "a bare date": ("event,time", [f"purchase,{DAY}"], [at("23:00")], (BOUGHT, 1)),
    "the day before": ("event,time", ["purchase,2024-01-30"], [at("01:00")], (BOUGHT, 2)),
    "a real repeat": ("event,time", [f"purchase,{DAY}"], [at("09:00"), at("10:00")], (BOUGHT, 2)),
    "a repeat in the file": (
        "event,time",
        [f"purchase,{DAY} 09:00:00", f"purchase,{DAY} 09:00:30"],
        [at("09:00:30")],
        (BOUGHT, 2),
    ),
    "the nearest would leave one over": (
        "event,time",
        [f"purchase,{DAY} 01:00", f"purchase,{DAY} 11:00"],
        [at("10:00"), at("20:00")],
        (BOUGHT, 2),
    ),
    "another type": ("event,time", [f"purchase,{DAY} 09:01"], [at("09:00", "view")], (BOUGHT, 2)),
    "a type of one's own": ("event,time", [f"purchase,{DAY}"], [at("09:00", "save")], (BOUGHT, 2)),
    "an event with no type": ("event,time", [f"purchase,{DAY}"], [at("09:00", None)], (BOUGHT, 1)),
    "a row with no type": ("time", [DAY], [at("09:00")], (BOUGHT, 1)),
    "by order alone": ("order_id", ["A"], [at("09:00", order="A")], (BOUGHT, 1)),
    "another order": ("order_id,time", [f"B,{DAY}"], [at("09:00", order="A")], (BOUGHT, 2)),
    "no order in the event": ("order_id,time", [f"B,{DAY}"], [at("09:00")], (BOUGHT, 1)),
    "two lines, one event": (
        "order_id,quantity,time",
        [f"A,6,{DAY}", f"A,1,{DAY}"],
        [at("09:00", order="A", quantity=7), at("10:00", "return", quantity=6)],
        (BOUGHT, 1),
    ),
    "a return counts once": (
        "quantity,time",
        [f"2,{DAY} 01:00", f"-1,{DAY} 02:00"],
        [at("10:00", "return")],
        (BOUGHT, 1),
    ),
    "a return is not its order's purchase": (
        "order_id,time",
        [f"A,{DAY}"],
        [at("09:00"), at("10:00", "return", order="A")],
        (NO, 1),
    ),
    "a rating": ("rating,time", [f"5,{DAY}"], [at("09:00", None, rating=5)], (Signal.RATING, 1)),
    "the event's time decides": (
        "event,time",
        [f"like,{DAY}"],
        [at("09:00", "dislike"), at("10:00", "like")],
        (Signal.LIKE, 1),
    ),
    "a day's plays": (
        "plays,time",
        [f"3,{DAY}"],
        [at("09:00", "play"), at("10:00", "play")],
        (Signal.PLAY, 3),
    ),
}


@pytest.mark.parametrize(("columns", "rows", "events", "expected"), MATCHES.values(), ids=MATCHES)
def test_an_event_that_is_also_a_row_counts_once(read, columns, rows, events, expected):
    data = read(f"user,item,{columns}", *(f"ann,tea,{row}" for row in rows), f"bob,tea,{rows[0]}")
    both = with_events(data, logged(*events), ())
    assert (both.signals[0], both.counts[0]) == expected
    assert (both.signals[1], both.counts[1]) == (data.signals[1], data.counts[1])


def test_an_id_that_only_one_visitor_sent_is_left_out(read):
    data = read("user,session,item", "ann,,tea", ",s1,jam", ",s1,ale")
    sent = [("eve", "made-up"), ("eve", "made-up"), ("eve", "shared"), ("bob", "shared")]
    sent += [("bob", "listed"), ("mal", "another")]
    both = with_events(data, logged(*({"user": u, "item": i} for u, i in sent)), {"listed"})
    assert both.user_ids == ["ann", "eve", "bob", "mal"]
    assert both.item_ids == ["ale", "jam", "tea", "shared", "listed"]
    sequences = both.sequences()
    assert [sequences[h].items.tolist() for h in range(5)] == [[2], [3], [3, 4], [], [1, 0]]
    assert sequences.positions.tolist() == [0, 3, 4, 5, 1, 2]


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("user,item", ["a,2", "a,3", "a,1"], [0, 1, 2]),
        ("user,item", ["a,9", "a,10", "a,11"], [0, 0, 0]),
        ("user,item,timestamp", ["a,1,5", "a,2,5", "a,3,5"], [0, 1, 2]),
        (
            "user,item,order_id",
            ["a,2,x", "a,3,x", "a,1,y", "a,2,y", "a,1,z", "a,4,w"],
            [0, 0, 1, 1, 2, 3],
        ),
    ],
)
def test_row_order_stands_in_for_time_unless_the_file_is_sorted_by_item(
    read, header, rows, expected
):
    data = read(header, *rows)
    assert (data.sequences().occasions.tolist(), data.ordered) == (expected, any(expected))


def test_an_event_s_time_is_read_as_a_file_s_is(read):
    compact = ["20240131", "202401311500", "20240131150000"]
    unix = [f"1706713200{'000' * power}" for power in range(4)]
    for cells in (compact + unix, ["45322.625"]):
        times = read("user,item,date", *(f"a,{n},{cell}" for n, cell in enumerate(cells))).times
        for cell, expected in zip(cells, times, strict=True):
            for value in (cell, float(cell)):
                time = TypeAdapter(EventTime).validate_python(value)
                assert (time.timestamp(), str(time.date())) == (expected, DAY)
