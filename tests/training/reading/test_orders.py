"""Guests, follow-on lines and refunds."""

import pytest

from dualvae_model.events.signals import Signal
from tests.exports import LINES, PLAIN, export, on_first, pairs

ORDERED = PLAIN | {"order_id": "{order}"}


@pytest.mark.parametrize("guest", ["0", "-1", "Guest", "00000000-0000-0000-0000-000000000000"])
def test_a_placeholder_with_far_more_orders_is_no_person(read, guest):
    columns = ORDERED | {"customer_id": lambda line: guest if line.order >= 540 else line.user}
    data = read(export(columns)).interactions
    assert guest not in data.user_ids
    assert data.history_count - len(data.user_ids) == 20


def test_customer_zero_is_otherwise_a_person(read):
    ordinary = export(ORDERED | {"customer_id": lambda line: line.user - 1})
    heavy = export(PLAIN | {"customer_id": lambda line: line.user * (line.order < 530)})
    assert all("0" in read(content).interactions.user_ids for content in (ordinary, heavy))


def test_a_blank_customer_takes_the_one_of_the_same_order(read):
    assert read(export(ORDERED | {"customer_id": on_first("{user}")})).pairs == pairs()
    assert read(export(ORDERED | {"customer_id": on_first("{user}")}, LINES[::-1])).pairs == pairs()


def test_an_order_number_that_customers_share_names_nobody(read):
    result = read("order,user,item\n1,ann,tea\n1,bob,jam\n1,,ale\n")
    assert (0, "ale") in result.pairs


def undone(line):
    return line.order % 5 == 0


@pytest.mark.parametrize(
    "extra",
    [
        {"Financial Status": on_first(lambda line: "refunded" if undone(line) else "paid")},
        {"x": lambda line: "wc-cancelled" if undone(line) else "wc-completed"},
        {"Status": lambda line: "Storniert" if undone(line) else "Offen"},
        {"Cancelled at": on_first(lambda line: line.date * undone(line)), "status": "shipped"},
        {"is_returned": undone},
    ],
    ids=" ".join,
)
def test_a_refunded_order_is_no_interest_and_undoes_no_other(read, extra):
    kept = pairs(lines=[line for line in LINES if not undone(line)])
    assert kept & pairs(lines=filter(undone, LINES))
    expected = {pair: Signal.PURCHASE if pair in kept else Signal.REJECTION for pair in pairs()}
    assert read(export(ORDERED | extra)).signals == expected


def test_a_returned_line_leaves_the_rest_of_its_order(read):
    rows = "1,ann,tea,returned\n1,ann,jam,\n2,bob,tea,\n2,bob,jam,returned\n"
    assert list(read(f"order,user,item,line_status\n{rows}").signals.values()) == [9, 0, 0, 9]


def test_whole_numbers_lose_the_decimal_that_pandas_gave_them(read):
    columns = {"CustomerID": "{user}.0", "StockCode": lambda line: f"{int(line.sku[1:])}.0"}
    result = read(export(columns) + ",3.0\nCustomerID,StockCode\n")
    assert result.pairs == pairs(item=lambda line: int(line.sku[1:]))
    assert "1.0 is read as 1" in result.text
    assert ("7.0", "tea") in read("user,item\n7.0,tea\n8.0,tea\n7,tea\n").pairs
