"""A bundle that was trained without an event log, as in a notebook."""

from dataclasses import replace

import pytest

import dualvae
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
    loaded = dualvae.load(saved.models)
    assert loaded.recommend("u0").source == "personal"
    assert not has_log(saved.models)
    with saved.worker() as client:
        client.delete("/users/u0")
        client.post("/events", json=[{"user": "new", "item": "i1"}])
    for recommender in (loaded, dualvae.load(saved.models)):
        assert [recommender.recommend(u).source for u in ("u0", "new")] == ["popular", "personal"]


def test_a_later_training_keeps_the_log_and_its_erasures(saved, bundle):
    saved.load()
    saved.erase("u0")
    assert "u0" not in saved.directory.load(saved.train(force=False)).users.ids
    saved.directory.use(bundle.manifest.version, pinned=True)
    assert not saved.load().knows("u0")


def test_a_forgotten_url_starts_no_second_log(saved, postgres):
    current_model(saved.models, postgres.new_database())
    for use in (saved.load, lambda: dualvae.load(saved.models)):
        with pytest.raises(UserError, match="--events"):
            use()
    assert not list(saved.models.glob("events*"))
