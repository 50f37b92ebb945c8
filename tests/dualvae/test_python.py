"""`dualvae.train` and `dualvae.load`."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing

import numpy as np
import pandas
import polars
import pyarrow.csv
import pytest
import torch

import dualvae
from dualvae_model.events.entries import Erasure, Event
from dualvae_model.events.log import open_log
from dualvae_model.events.signals import Signal
from dualvae_model.state import current_model
from tests.harness import QUICK, ROOT


@pytest.fixture(scope="module")
def files(sample, tmp_path_factory):
    """A small part of the sample, which trains quickly, and its items."""
    path = tmp_path_factory.mktemp("small") / "orders.csv"
    orders = pandas.read_csv(sample[0])
    orders[orders.iloc[:, 0] <= 120].to_csv(path, index=False)
    return path, sample[1]


@pytest.fixture(scope="module")
def trained(files):
    return dualvae.train(files[0], items=files[1], set=QUICK)


def erase(models, user_id, events=None):
    with closing(open_log(models, events)) as log:
        log.erase(Erasure(user_id, time.time()))


@pytest.mark.parametrize("read", [pandas.read_csv, polars.read_csv, pyarrow.csv.read_csv])
def test_a_table_trains_the_same_model_as_its_file(files, trained, read):
    again = dualvae.train(read(files[0]), items=read(files[1]), set=QUICK)
    assert again.item_latents().ids == trained.item_latents().ids
    np.testing.assert_allclose(again.item_latents()[1], trained.item_latents()[1], atol=1e-4)
    lists = [r.recommend_all(n=5).drop_columns(["model", "score"]) for r in (again, trained)]
    assert lists[0] == lists[1]


def test_training_prints_writes_and_changes_nothing(files, tmp_path, monkeypatch, capfd, recwarn):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]
        return torch.get_rng_state().tolist(), torch.get_num_threads(), handlers, dict(os.environ)

    torch.manual_seed(123)
    before = state()
    answer = dualvae.train([str(files[0].with_name("*.csv"))], set=QUICK, seed=1).recommend(42)
    assert (answer.user, answer.source, len(answer.items)) == ("42", "personal", 20)
    assert state() == before
    assert (capfd.readouterr(), list(recwarn), list(tmp_path.iterdir())) == (("", ""), [], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "best"}, "preset"),
        ({"device": "gpu"}, "device"),
        ({"seed": -1}, "seed"),
        ({"set": {"epoch": 1}}, "Unknown setting 'epoch'"),
        ({"set": ["epochs"]}, "NAME=VALUE"),
        ({"column": {"user": "email"}}, "email"),
        ({"events": "postgresql:///shop"}, "needs models="),
        ({"items": pandas.DataFrame({"item": ["x"], "title": ["X"]})}, "DataFrame has no item"),
        ({"items": [{"item": "1"}]}, "list can't be read"),
    ],
)
def test_a_bad_keyword_is_named(files, options, message):
    with pytest.raises(dualvae.UserError, match=message):
        dualvae.train(files[0], **options)


def test_with_a_directory_training_is_the_command(files, trained, tmp_path, command):
    trained.save(tmp_path)
    current_model(tmp_path)  # As serving does, this starts the log.
    erase(tmp_path, "42")
    with pytest.raises(dualvae.UserError, match="erased users back"):
        trained.save(tmp_path)
    options = {"items": files[1], "models": tmp_path, "set": QUICK}
    second = dualvae.train(files[0], **options)
    assert "42" not in second.user_latents().ids
    assert dualvae.train(files[0], **options, if_changed=True).version == second.version
    flags = [f"--set={key}={value}" for key, value in QUICK.items()]
    flags += ["--items", files[1], "--models", tmp_path, "--if-changed"]
    assert "Nothing has changed" in command("train", files[0], *flags)
    with pytest.raises(dualvae.HeldBack, match="fewer"):
        dualvae.train(pandas.read_csv(files[0])[:300], **options)
    assert dualvae.load(tmp_path).version == second.version
    assert dualvae.load(tmp_path, version=trained.version).recommend("42").source == "popular"


def test_a_saved_model_obeys_a_log_that_starts_after_it_was_loaded(trained, tmp_path):
    trained.save(tmp_path)
    stored = sorted(tmp_path.iterdir())
    loaded = dualvae.load(tmp_path)
    assert loaded.recommend("42") == trained.recommend("42")
    assert sorted(tmp_path.iterdir()) == stored
    current_model(tmp_path)
    erase(tmp_path, "42")
    assert loaded.recommend("42").source == "popular"


def test_a_loaded_model_follows_the_log(models, events):
    recommender = dualvae.load(models, events=events)
    with closing(open_log(models, events)) as log:
        log.append([Event("ada", "1", Signal.INTEREST, time.time())])
    assert recommender.recommend("ada").source == "personal"
    erase(models, "42", events)
    assert "42" not in recommender.recommend_all(n=1)["user"].to_pylist()
    with pytest.raises(dualvae.NotFound):
        recommender.explain("42", "1")


def test_explanations_have_the_review_model_and_lose_an_erased_users_quotes(both_models):
    recommender = dualvae.load(both_models)

    def reviews():
        return [recommender.explain("7", item).review for item in range(1, 81)]

    assert "Zebedee" in str(reviews())
    erase(both_models, "42")
    assert all(reviews())
    assert "Zebedee" not in str(reviews())


def test_each_name_imports_only_what_it_needs(shop_models):
    script = f"""
import sys, dualvae
assert not {{"numpy", "pydantic"}} & sys.modules.keys()
dualvae.connect("http://localhost:8000"), dualvae.Explanation, dualvae.NotFound
assert "numba" not in sys.modules
sys.modules.update(dict.fromkeys(["torch", "scipy", "duckdb", "pyarrow"]))
from dualvae import *
recommender = load({str(shop_models)!r})
assert recommender.explain("42", "1").aspects
for call in (lambda: train("orders.csv"), recommender.recommend_all):
    try:
        call()
        sys.exit("It ran without its packages.")
    except UserError as error:
        assert "`train` extra" in str(error)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_version_is_shown(command):
    assert command("--version") == f"dualvae {dualvae.__version__}\n"


def test_the_documented_examples_run(files, tmp_path, monkeypatch, serve):
    monkeypatch.chdir(tmp_path)
    for name, file in zip(("orders.csv", "products.csv"), files, strict=True):
        (tmp_path / name).write_bytes(file.read_bytes())
    page, names = (ROOT / "docs" / "python.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if "localhost:8000" in example:
            example = example.replace("http://localhost:8000", serve(tmp_path / "models").url)
        exec(example, names)
    assert names["recommender"].recommend("ada").source == "popular"
    assert "2" not in [i.item for i in names["recommender"].recommend("ada", n=500).items]
