import os
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.entries import AspectName, Erasure, Event, ItemChange
from dualvae_model.events.log import open_log
from dualvae_model.events.signals import Signal
from dualvae_model.options import ListOptions
from dualvae_model.recommender import Recommender
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.logged import LogContents
from tests.harness import QUICK_FLAGS, load, train


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def log(models, *entries):
    with closing(open_log(models)) as events:
        for entry in entries:
            events.erase(entry) if isinstance(entry, Erasure) else events.append([entry])


def listed(live, user_id, **options):
    options = ListOptions(**options)
    ranked = next(Recommender(live).lists([user_id], **vars(options))).ranked
    assert np.isfinite(ranked.scores).all()
    return [live.catalogue.ids[item] for item in ranked.items]


def seen(live, user_id):
    return {live.catalogue.ids[item] for item in live.history(user_id).items}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_fewer_items_than_aspects_and_short_lists(tmp_path, preset):
    rows = ["a,1", "a,2", "a,3", "b,1", "c,2", "c,4", "d,3", "e,4", *(f"f,{i}" for i in "1234")]
    data = write(tmp_path / "few.csv", "user,item", *rows)
    live = train(tmp_path / "models", data, preset=preset, base={}, epochs=2)
    assert (listed(live, "a"), listed(live, "f")) == (["4"], [])
    assert sorted(listed(live, "b")) == ["2", "3", "4"]
    assert len(set(live.aspect_names)) == live.scorer.aspect_count


def test_a_file_of_anonymous_orders_serves_baskets(tmp_path):
    rows = [f"o{order},{order % 2}-{(order + k) % 5}" for order in range(40) for k in range(3)]
    live = train(tmp_path / "models", write(tmp_path / "orders.csv", "order_id,item_id", *rows))
    assert not list(live.users)
    live.apply(1, Event("guest", "0-0", Signal.CART, 0))
    assert sorted(listed(live, "guest", n=4)) == ["0-1", "0-2", "0-3", "0-4"]


def test_users_with_one_interaction_each(tmp_path):
    live = train(tmp_path / "models", write(tmp_path / "one.csv", "user,item", "a,1", "b,2", "c,3"))
    assert live.bundle.manifest.validation is None
    assert sorted(listed(live, "a")) == ["2", "3"]


@pytest.mark.parametrize("lines", [[], ["user,item"], ["user,item", "a,1"]])
def test_tiny_input_leaves_no_bundle(tmp_path, lines):
    with pytest.raises(UserError):
        train(tmp_path / "models", write(tmp_path / "tiny.csv", *lines))
    assert ModelDirectory(tmp_path / "models").versions() == []


def test_no_dense_or_squared_array_on_a_huge_sparse_matrix(tmp_path):
    random, size = np.random.default_rng(0), 100_000
    users = np.r_[np.arange(size), np.zeros(50_000), random.integers(size, size=50_000)]
    items = np.r_[random.permutation(size), np.arange(50_000), random.integers(size, size=50_000)]
    np.savetxt(tmp_path / "big.csv", np.c_[users, items], "%d", ",")
    write(tmp_path / "test.csv", "user,item", "0,99999", "1,2", "2,3")
    write(tmp_path / "users.txt", "0", "1", "2")
    for arguments in (
        ["train", "big.csv", *QUICK_FLAGS, "--set", "negatives=64", "--set", "batch=8192"],
        ["evaluate", "test.csv"],
        ["export", "out.csv", "--users", "users.txt"],
    ):
        # A child's peak starts from its parent's, so a small process stands in between.
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = [sys.executable, "-c", measure, sys.executable, "-m", "dualvae", *arguments]
        peak = int(subprocess.check_output(command, cwd=tmp_path).split()[-1])
        assert peak * (1 if sys.platform == "darwin" else 1024) < 2e9


def test_training_folds_in_events_without_counting_them_twice(sample, models):
    now = time.time()
    log(
        models,
        Event("newcomer", "1", Signal.PURCHASE, now),
        Event("newcomer", "unheard-of", Signal.VIEW, now),
        Event("another", "unheard-of", Signal.VIEW, now),
        Event("newcomer", "2", Signal.REJECTION, now),
        Event("newcomer", "3", Signal.NEUTRAL, now),
    )
    assert seen(load(models), "newcomer") == {"1", "2"}
    live = train(models, *sample, force=True)
    assert seen(live, "newcomer") == {"1", "2", "unheard-of"}
    assert live.history("newcomer").counts.tolist() == [1, 1, 1]
    assert "2" not in listed(live, "newcomer", seen="include", n=500)


def test_erasure_outlasts_a_new_event_retraining_and_rollback(sample, models):
    directory = ModelDirectory(models)
    first = directory.pointer().version
    log(models, Event("42", "500", Signal.LIKE, 1), Erasure("42", time.time()))
    assert not load(models).knows("42")
    log(models, Event("42", "7", Signal.VIEW, time.time()))
    assert seen(load(models), "42") == {"7"}
    assert seen(train(models, *sample, force=True), "42") == {"7"}
    directory.use(first, pinned=True)
    assert seen(load(models), "42") == {"7"}


def test_an_erasure_during_the_read_of_the_log_still_drops_the_earlier_events():
    early, other, late = (Event(user, item, 1, 0) for user, item in ("a1", "b1", "a2"))
    entries = enumerate([early, other, Erasure("a", 0), late], 1)
    assert LogContents.of("log", entries).events == [other, late]


def test_the_later_of_a_logged_change_and_a_changed_cell_wins(sample, models, tmp_path):
    changes = [ItemChange(i, {"title": "By API", "available": False}, time.time()) for i in "12"]
    log(models, *changes)
    items = write(tmp_path / "items.csv", sample[1].read_text().replace("Alder Tent", "By file"))
    os.utime(items, (time.time() + 1,) * 2)
    for _ in range(2):
        catalogue = train(models, sample[0], items, force=True).catalogue
        rows = [catalogue.index[i] for i in "12"]
        assert [catalogue.titles[row] for row in rows] == ["By file", "By API"]
        assert not catalogue.available[rows].any()
    log(models, ItemChange("1", {"title": "By API again"}, time.time()))
    assert load(models).catalogue.titles[rows[0]] == "By API again"


def test_retraining_keeps_aspect_numbers_and_drops_the_names_of_lost_ones(sample, models, shop):
    log(models, AspectName(shop.bundle.manifest.aspects[3].key, "Our pick", 0))
    live = train(models, *sample, seed=5, base={}, epochs=2)
    tops = [model.scorer.dualvae.item_probabilities.argmax(axis=1) for model in (shop, live)]
    assert (tops[0] == tops[1]).mean() > 0.9
    assert live.aspect_names == [*shop.aspect_names[:3], "Our pick", *shop.aspect_names[4:]]
    assert "Our pick" not in train(models, *sample, aspects=2, force=True).aspect_names


def test_names_fall_back_to_titles_then_to_ids(sample, tmp_path):
    rows = [line.rsplit(",", 1)[0] for line in sample[1].read_text().splitlines()]
    titled = train(tmp_path / "a", sample[0], write(tmp_path / "items.csv", *rows))
    for name, aspect in zip(titled.aspect_names, titled.bundle.manifest.aspects, strict=True):
        assert sum(titled.catalogue.titles[item] in name for item in aspect.typical_items) == 2
        assert not aspect.top_categories
    bare = train(tmp_path / "b", sample[0])
    assert all(name.startswith("Like item ") for name in bare.aspect_names)


def test_a_truncated_export_is_kept_but_needs_force(sample, models, tmp_path):
    directory, lines = ModelDirectory(models), sample[0].read_text().splitlines()
    before, tenth = directory.pointer(), write(tmp_path / "tenth.csv", *lines[: len(lines) // 10])
    with pytest.raises(UserError, match=r"far fewer rows.*--force"):
        train(models, tenth)
    assert (directory.pointer(), len(directory.versions())) == (before, 2)
    assert train(models, tenth, force=True).version != before.version
