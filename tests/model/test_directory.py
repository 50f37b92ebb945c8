import json
from dataclasses import replace

import pytest

from dualvae_model.errors import UserError
from dualvae_model.store.versions import KEPT_BUNDLES, ModelDirectory
from tests.harness import load


def publish_copy(directory, number, **changes):
    bundle, version = directory.load(), f"29990101-{number:06}-abcd"
    update = {"version": version, "created": 1e10 + number, **changes}
    with directory.training():
        directory.publish(replace(bundle, manifest=bundle.manifest.model_copy(update=update)))
    return version


def test_a_bundle_is_only_json_and_arrays(models):
    folder = models / ModelDirectory(models).pointer().version
    assert {path.suffix for path in folder.iterdir()} == {".json", ".npy"}


@pytest.mark.parametrize("damage", ["truncate", "flip", "delete"])
@pytest.mark.parametrize("name", ["dualvae.item_latents.npy", "users.ids.json", "manifest.json"])
def test_a_damaged_file_is_refused_by_name(models, name, damage):
    path = models / ModelDirectory(models).pointer().version / name
    content = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(content[:-9] if damage == "truncate" else content[:-1] + b"\x01")
    with pytest.raises(UserError, match=f"damaged: {name}"):
        load(models)


def test_a_newer_format_is_refused(models):
    path = models / ModelDirectory(models).pointer().version / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="has format 99"):
        load(models)


def test_pruning_spares_a_pinned_bundle_which_stays_current(models):
    directory = ModelDirectory(models)
    first = directory.pointer().version
    directory.use(first, pinned=True)
    later = [publish_copy(directory, number) for number in range(KEPT_BUNDLES + 2)]
    assert directory.versions() == [first, *later[-KEPT_BUNDLES:]]
    assert directory.pointer().version == first


def test_a_held_back_bundle_is_neither_current_nor_latest(models):
    directory = ModelDirectory(models)
    good = publish_copy(directory, 1)
    assert publish_copy(directory, 2, held_back="too small") in directory.versions()
    assert directory.pointer().version == directory.latest() == good


def test_one_trainer_at_a_time(models):
    with (
        ModelDirectory(models).training(),
        pytest.raises(UserError, match="Another trainer"),
        ModelDirectory(models).training(),
    ):
        pass
