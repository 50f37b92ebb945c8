"""A yes or a no means what its column makes of it."""

import shlex

import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Signal
from dualvae_training.reading import Query
from tests.exports import ORDERS, export, pairs


def test_an_active_status_is_no_cancellation(read):
    result = read("user,item,status\nann,tea,active\nbob,tea,cancelled\n")
    assert result.signals == {("ann", "tea"): Signal.INTEREST, ("bob", "tea"): Signal.REJECTION}


def test_the_advice_for_lists_takes_the_chosen_ids_of_a_flagged_list(read, save):
    orders = {own[0].order: own for own in ORDERS if len(own) > 1}
    columns = {
        "user": "{user}",
        "item": lambda line: " ".join(one.sku for one in orders[line.order][1:]),
        "shown": "X1:0 {sku}:1 X2:0",
    }
    path = save(export(columns, [own[0] for own in orders.values()]), "visits.csv")
    with pytest.raises(UserError, match="lists of ids") as refusal:
        read(path)
    sql = shlex.split(str(refusal.value).partition("--sql")[2])[0]
    lines = [line for own in orders.values() for line in own]
    assert read(Query(sql, [path])).pairs == pairs(lines=lines)
