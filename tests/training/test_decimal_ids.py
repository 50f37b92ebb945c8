"""What was logged for `17801.0` still applies once the id is read as `17801`."""

import time

import pytest

from dualvae_model.events.entries import Event
from dualvae_model.events.signals import Signal
from dualvae_model.state import current_model
from tests.tiny_shop import TinyShop


def write(shop, end, odd_one=""):
    """An `odd_one` among the ids keeps them as written, as the first release kept them all."""
    rows = [f"{user}{end},{(user + step) % 8}{end}\n" for user in range(8) for step in range(2)]
    shop.orders.write_text("user,item\n" + "".join(rows) + f"{odd_one},{odd_one}\n")
    items = "".join(f"{item}{end},Thing\n" for item in range(8))
    shop.items.write_text(f"item,title\n{items}{odd_one},\n")


def seen(live, user):
    return {live.bundle.items.ids[item] for item in live.history(user).items}


@pytest.mark.parametrize("end", [".0", ""], ids=["the same export", "a mended export"])
def test_entries_under_the_old_spelling_apply(tmp_path, end):
    shop = TinyShop(tmp_path)
    write(shop, ".0", odd_one="x")
    old = shop.train()
    assert shop.load().knows("1.0")
    with shop.log() as log:
        log.append([Event(f"{user}.0", "7.0", Signal.LIKE, time.time()) for user in (1, 3)])
    shop.erase("2.0")
    shop.put("4.0", available=False, title="Renamed")

    # Twice, as the second training has no bundle with the old spelling before it.
    for spelling in (end, ""):
        write(shop, spelling)
        shop.train()
        live = shop.load()
        assert set(live.users) == set("0134567")
        assert seen(live, "1") == {"1", "2", "7"}
        assert not shop.is_available("4")
        assert not live.bundle.items.superseded

    with shop.worker() as client:
        client.post("/events", json=[{"user": "5.0", "item": "0.0"}]).raise_for_status()
        client.put("/items/6.0", json={"available": False}).raise_for_status()
        client.delete("/users/3").raise_for_status()
        client.delete("/users/0.0").raise_for_status()
    live = shop.load()
    assert set(live.users) == set("14567")
    assert seen(live, "5") == {"5", "6", "0"}
    assert not shop.is_available("6")
    with shop.log() as log:
        assert not log.events_of("3.0")
    assert not {"2.0", "3.0"} & set(current_model(shop.models, version=old).users)


def test_elsewhere_the_two_spellings_are_two_ids(tmp_path):
    shop = TinyShop(tmp_path)
    write(shop, "")
    shop.train()
    with shop.worker() as client:
        client.delete("/users/3.0").raise_for_status()
    assert shop.load().knows("3")
    shop.train()
    assert shop.load().knows("3")
