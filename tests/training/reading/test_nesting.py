"""Lists of items, and values within objects."""

import json

import pyarrow as pa
import pytest

from dualvae_model.events.signals import Signal
from tests.exports import LINES, ORDERS, TITLES, export, json_lines, pairs

FIRSTS = [lines[0] for lines in ORDERS]
SKUS = {lines[0].order: [line.sku for line in lines] for lines in ORDERS}
EVENTS = [
    {
        "event_name": "purchase",
        "user_id": lines[0].user,
        "device": {"category": ["mobile", "desktop"][lines[0].order % 2]},
        "event_params": [{"key": "a", "value": {"int_value": 1}}, {"key": "b"}],
        "items": [{"item_id": line.sku, "item_name": line.title} for line in lines],
    }
    for lines in ORDERS
]


def nested(spec):
    return export({"user": "{user}", "products": lambda line: spec(SKUS[line.order])}, FIRSTS)


SOURCES = {
    "json lines": json_lines(EVENTS),
    "json array": json.dumps(EVENTS, indent=1),
    "an object around the array": json.dumps({"count": 60, "events": EVENTS}, indent=1),
    "structs": pa.Table.from_pylist(EVENTS),
    "json in a cell": nested(lambda skus: json.dumps([{"sku": sku} for sku in skus])),
    "a python list in a cell": nested(repr),
    "no header": nested(repr).partition("\n")[2],
    "an object in a cell": export(
        {"user": "{user}", "properties": lambda line: json.dumps({"product_id": line.sku})}
    ),
    "deep objects": json_lines(
        {"actor": {"user": {"id": line.user}}, "a": {"b": {"c": {"sku": line.sku}}}}
        for line in LINES
    ),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_nested_items_are_found(read, kind):
    assert read(SOURCES[kind]).pairs == pairs()


def test_a_nested_name_counts_only_if_it_is_about_the_item(read):
    facts = read(json_lines(EVENTS)).interactions.facts
    assert {item: (one.title, one.categories) for item, one in facts.items()} == {
        item: (title, None) for item, title in TITLES.items()
    }


def test_each_element_keeps_its_own_quantity_and_its_records_line(read):
    records = [
        {"user": "ann", "items": [{"id": "tea"}, {"id": "jam", "quantity": -1}]},
        {"user": "bob", "items": []},
        {"user": "cy", "items": [{"id": "tea", "quantity": 2}]},
    ]
    result = read(json_lines(records))
    assert result.signals == {("ann", "tea"): 9, ("ann", "jam"): 0, ("cy", "tea"): 9}
    assert "line 2: dropped (no item)" in result.text


def test_events_may_keep_one_item_or_a_list_under_the_same_key(read):
    records = [
        {"userId": "ann", "event": "Product Viewed", "properties": {"product_id": "ale"}},
        {"userId": "ann", "event": "Order Completed"}
        | {"properties": {"products": [{"product_id": "tea"}, {"product_id": "jam"}]}},
        *[{"userId": "ann", "event": "Signed In", "properties": {}}] * 30,
    ]
    assert read(json_lines(records)).signals == {
        ("ann", "ale"): Signal.VIEW,
        ("ann", "jam"): Signal.PURCHASE,
        ("ann", "tea"): Signal.PURCHASE,
    }


def test_a_list_of_what_was_shown_is_not_expanded(read):
    beside = [{"user": "ann", "item_id": "tea", "shown": [{"item_id": "jam"}]}]
    between = [{"user": "ann", "items": [{"id": "jam"}]}, {"user": "ann", "item": "tea"}]
    assert read(json_lines(beside)).pairs == read(json_lines(between)).pairs == {("ann", "tea")}
