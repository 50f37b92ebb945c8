"""Which holds, a logged change or the items file, and what the log keeps of old changes."""

import json
import shutil

import pytest

from dualvae_model.events.entries import ItemChange
from tests.tiny_shop import ITEMS, TinyShop


@pytest.fixture
def tiny(tmp_path):
    return TinyShop(tmp_path)


def hold_back(tiny, version, instead):
    path = tiny.models / version / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"held_back": "a bad export"}))
    tiny.directory.use(instead, pinned=False)


def test_saving_the_same_file_under_a_pin_brings_no_sold_out_item_back(tiny):
    tiny.save_items(i0=False)
    first = tiny.train()
    tiny.save_items()
    tiny.train()
    tiny.directory.use(first, pinned=True)
    tiny.put("i0", available=False)
    tiny.save_items()
    tiny.directory.use(tiny.train(), pinned=False)
    assert not tiny.is_available("i0")


def test_a_row_that_was_missing_or_wrong_for_a_night_is_no_edit(tiny):
    tiny.train()
    tiny.put("i0", available=False, title="By API")
    tiny.save_items(ITEMS[1:])
    good = tiny.train()
    tiny.put("i1", available=False)
    tiny.save_items(ITEMS[1:], i1=False)
    hold_back(tiny, tiny.train(), good)
    tiny.save_items()
    tiny.train()
    catalogue = tiny.load().catalogue
    assert catalogue.titles[catalogue.index["i0"]] == "By API"
    assert (tiny.is_available("i0"), tiny.is_available("i1")) == (False, False)


def test_an_edit_still_wins_when_a_held_back_training_read_it_first(tiny):
    tiny.save_items(i0=False)
    good = tiny.train()
    tiny.put("i0", available=False)
    tiny.save_items()
    hold_back(tiny, tiny.train(), good)
    tiny.train()
    assert tiny.is_available("i0")


def test_a_row_that_comes_or_goes_brings_no_sold_out_item_back(tiny):
    tiny.save_items(ITEMS[1:])
    tiny.train()
    for item in ("i0", "i1"):
        tiny.put(item, available=False)
    tiny.save_items(i1=False)
    tiny.train()
    assert not tiny.is_available("i0")
    tiny.save_items(ITEMS[2:])
    tiny.train()
    assert not tiny.is_available("i1")


def test_an_edit_does_not_overrule_what_takes_its_position_after_a_restore(tiny, tmp_path):
    tiny.train()
    backup = shutil.copy(tiny.models / "events.sqlite3", tmp_path)
    tiny.put("i0", title="Lost in the restore")
    tiny.put("i0", available=True)
    tiny.save_items(i0=False)
    tiny.train()
    shutil.copy(backup, tiny.models)
    tiny.put("i0", available=True)
    tiny.train()
    assert tiny.is_available("i0")


def test_training_drops_overwritten_changes_and_a_rollback_loses_nothing(tiny):
    first = tiny.train()
    tiny.put("i0", title="Kept", available=True)
    tiny.put("untrained", available=False)
    with tiny.log() as log:
        for day in range(30):
            log.append([ItemChange(item, {"available": day % 2 == 0}, 4e9) for item in ITEMS])
    tiny.train()
    with tiny.log() as log:
        assert sum(isinstance(entry, ItemChange) for _, entry in log.entries()) == len(ITEMS) + 2
    for version in (tiny.directory.latest(), first):
        tiny.directory.use(version, pinned=True)
        catalogue = tiny.load().catalogue
        assert not catalogue.available.any()
        assert catalogue.titles[catalogue.index["i0"]] == "Kept"
        assert catalogue.untrained == {"untrained": {"available": False}}
