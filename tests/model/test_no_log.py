"""A bundle that was trained without an event log, as in a notebook."""

from dataclasses import replace

import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.log import has_log
from dualvae_model.state import current_model
from tests.tiny_shop import TinyShop


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    shop = TinyShop(tmp_path_factory.mktemp("tiny"))
    trained = shop.directory.load(shop.train())
    no_log = {"log_id": "", "log_position": 0, "log_stamp": 0}
    return replace(trained, manifest=trained.manifest.model_copy(update=no_log))


@pytest.fixture
def saved(bundle, tmp_path):
    shop = TinyShop(tmp_path)
    with shop.directory.training():
        shop.directory.publish(bundle)
    return shop


def test_loading_creates_no_log_and_obeys_the_one_that_serving_creates(saved):
    assert current_model(saved.models, create_log=False).knows("u0")
    assert not has_log(saved.models)
    with saved.worker() as client:
        client.delete("/users/u0")
        client.post("/events", json=[{"user": "new", "item": "i1"}])
    live = current_model(saved.models, create_log=False)
    assert (has_log(saved.models), live.knows("u0"), live.knows("new")) == (True, False, True)


def test_a_later_training_keeps_the_log_and_its_erasures(saved, bundle):
    saved.load()
    saved.erase("u0")
    assert "u0" not in saved.directory.load(saved.train(force=False)).users.ids
    saved.directory.use(bundle.manifest.version, pinned=True)
    assert not saved.load().knows("u0")


def test_a_forgotten_url_starts_no_second_log(saved, postgres):
    current_model(saved.models, postgres.new_database())
    for use in (saved.load, lambda: current_model(saved.models, create_log=False)):
        with pytest.raises(UserError, match="--events"):
            use()
    assert not list(saved.models.glob("events*"))
