"""Bundles that hold an erased history leave the disk by a deadline, even with nothing to train."""

import pytest

from dualvae.publishing import Observer
from dualvae.training_job import TrainingJob
from dualvae_model.errors import UserError
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.settings import parse_settings
from tests.harness import QUICK, load
from tests.tiny_shop import TinyShop


@pytest.fixture
def tiny(tmp_path):
    return TinyShop(tmp_path)


def next_round(tiny):
    """What `--every` does each time. Returns what it told the operator."""
    notes, observer = [], Observer()
    observer.note = lambda *lines: notes.extend(lines)
    settings = parse_settings("default", QUICK, 0, "cpu")
    sources = [str(tiny.orders)], str(tiny.items)
    TrainingJob(*sources, tiny.models, settings, observer=observer).run("anything")
    return " ".join(notes)


def age_erasures(tiny, days):
    with tiny.log() as log, log.database.writing():
        log.database.write("UPDATE dualvae_entries SET time = time - ?", [days * 86_400])


def test_a_round_with_no_news_deletes_the_bundles_that_are_overdue(tiny):
    old = tiny.train()
    tiny.erase("nobody", days_ago=100)
    tiny.erase("u0", days_ago=13)
    new = tiny.train()
    next_round(tiny)
    assert tiny.directory.versions() == sorted([old, new])
    (tiny.models / ".draft").mkdir()  # As a killed trainer leaves it.
    age_erasures(tiny, days=2)
    next_round(tiny)
    assert tiny.directory.versions() == [new]
    assert not (tiny.models / ".draft").exists()


def test_a_round_that_fails_keeps_the_deadline(tiny):
    tiny.train()
    tiny.erase("u0")
    new = tiny.train()
    age_erasures(tiny, days=15)
    tiny.orders.unlink()
    with pytest.raises(UserError):
        next_round(tiny)
    assert tiny.directory.versions() == [new]


def test_a_pinned_bundle_stays_and_is_named_until_the_pin_goes(tiny):
    pinned = tiny.train()
    tiny.directory.use(pinned, pinned=True)
    tiny.erase("u0", days_ago=15)
    new = tiny.train()
    assert f"{pinned} still holds" in next_round(tiny)
    assert not tiny.load().knows("u0")
    tiny.directory.use(new, pinned=False)
    next_round(tiny)
    assert tiny.directory.versions() == [new]


def test_the_review_models_bundles_have_the_same_deadline(both_models, tiny):
    reviews = ModelDirectory(both_models).reviews
    bundle = reviews.load()
    tiny.models, tiny.directory = both_models, ModelDirectory(both_models)
    with reviews.training():
        copy = bundle.manifest.model_copy(update={"version": "29990101-000000-abcd"})
        reviews.publish(type(bundle)(**vars(bundle) | {"manifest": copy}))
    tiny.erase(bundle.users.ids[0], days_ago=15)
    tiny.train()
    assert reviews.versions() == [copy.version]
    assert "train-reviews" in next_round(tiny)
    assert load(both_models).knows("u1")


def test_an_erasure_reaches_a_bundle_with_the_ids_old_spelling(tiny):
    rows = [f"{user}.0,i{(user + step) % 8}\n" for user in range(8) for step in range(2)]
    tiny.orders.write_text("user,item\n" + "".join(rows) + "x,i0\n")  # `x` keeps the `.0`.
    tiny.train()
    tiny.orders.write_text("user,item\n" + "".join(rows))
    tiny.train()
    tiny.erase("3", days_ago=15)
    new = tiny.train()
    next_round(tiny)
    assert tiny.directory.versions() == [new]
