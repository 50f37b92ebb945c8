"""Cut-off exports are held back, at once or in steps."""

import tarfile

import numpy as np
import pandas
import pytest

import dualvae
from dualvae_model.store.versions import KEPT_BUNDLES, ModelDirectory
from dualvae_training import guard
from tests.harness import QUICK, ROOT

ORDERS = pandas.DataFrame({"user": np.arange(400) // 2, "item": np.arange(400) * 7 % 40})
ITEMS = pandas.DataFrame({"item": range(40), "title": "Tea", "available": [True, False] * 20})


@pytest.fixture
def train(tmp_path):
    def run(orders=ORDERS[:200], items=ITEMS, **options):
        return dualvae.train(orders, items=items, models=tmp_path, set=QUICK, **options)

    return run


@pytest.mark.parametrize("items", [ITEMS[:29], None], ids=["cut", "dropped"])
def test_a_lost_items_file_is_held_back(train, tmp_path, items):
    first = train()
    with pytest.raises(dualvae.HeldBack, match=r"items file.*--force"):
        train(items=items)
    assert dualvae.load(tmp_path).version == first.version


def test_a_loss_in_steps_is_held_back_until_it_is_forced(train):
    train()
    train(ORDERS[:160])
    for _ in range(KEPT_BUNDLES):
        train(ORDERS[40:200])
    with pytest.raises(dualvae.HeldBack, match="140 rows, against 200"):
        train(ORDERS[:140])
    train(ORDERS[:140], force=True)
    train(ORDERS[:120])


def test_a_pinned_model_does_not_hide_a_loss_since(train, tmp_path):
    ModelDirectory(tmp_path).use(train(ORDERS[:100]).version, pinned=True)
    train()
    with pytest.raises(dualvae.HeldBack):
        train(ORDERS[:100])


def test_rows_that_no_longer_make_pairs_are_a_loss(train):
    train()
    with pytest.raises(dualvae.HeldBack, match="100 pairs, against 200"):
        train(pandas.concat([ORDERS[:100]] * 2))


@pytest.mark.parametrize(
    ("sizes", "passes"),
    [
        ([1000, 750], True),
        ([1000, 749], False),
        ([1000, 520, 270], False),
        ([round(1000 * 0.96**step) for step in range(9)], False),
        ([1000, *[800] * 50, 700], False),
        ([1000, 1050, 940, 1010, 900, 1080, 970] * 5, True),
        ([round(1000 * 0.99**step) for step in range(100)], True),
    ],
)
def test_sizes_over_many_trainings(shop, sizes, passes):
    def trained(size):
        return shop.bundle.manifest.model_copy(update={"recent_sizes": {"rows": [size]}})

    latest = trained(sizes[0])
    for size in sizes[1:]:
        judged = guard.judge(trained(size), latest)
        latest = latest if judged.held_back else judged
    assert (judged.held_back is None) == passes


@pytest.mark.parametrize(
    ("share", "users", "older_format", "held"),
    [(0.5, 900, 0, True), (0.9, 900, 0, False), (0.5, 5, 0, False), (0.5, 900, 1, False)],
)
def test_much_worse_validation_holds_a_model_back(shop, share, users, older_format, held):
    old = shop.bundle.manifest
    changes = {"model": {"recall@20": share * old.validation.model["recall@20"]}, "users": users}
    new = old.model_copy(update={"validation": old.validation.model_copy(update=changes)})
    old = old.model_copy(update={"format": old.format - older_format})
    assert bool(guard.judge(new, old).held_back) == held


@pytest.mark.parametrize("lost", ["pairs", "items"])
def test_a_model_in_format_1_is_guarded_too(tmp_path, lost):
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = ModelDirectory(tmp_path).load()
    rows = np.arange(old.manifest.counts["file_pairs"] // (2 if lost == "pairs" else 1))
    ids = np.array(old.items.ids)
    orders = pandas.DataFrame({"user": [f"u{n}" for n in rows // 2], "item": ids[rows % len(ids)]})
    items = pandas.DataFrame({"item": ids[: 3 if lost == "items" else None], "title": "Tea"})
    with pytest.raises(dualvae.HeldBack, match=f"fewer.*{lost}"):
        dualvae.train(orders, items=items, models=tmp_path, set=QUICK)
