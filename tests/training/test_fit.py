import multiprocessing
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_mutual_info_score, ndcg_score, recall_score
from torch.utils._python_dispatch import TorchDispatchMode

from dualvae_model.errors import UserError
from dualvae_model.networks.settings import PRESETS
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.fitting import regression as links
from dualvae_training.fitting.devices import memory_advice
from dualvae_training.fitting.dualvae import Fit
from dualvae_training.parallel import for_rows
from dualvae_training.settings import parse_settings
from dualvae_training.validation.metrics import figures
from tests.harness import BIN, DEVICES, environment, free_port, load, train


@pytest.fixture(scope="module")
def user_items():
    dense = np.random.default_rng(0).random((60, 40)) < 0.25
    dense[:, 5] = False
    return csr_array(dense.astype(np.float32))


def test_cholesky_is_given_whole_symmetric_matrices(user_items, monkeypatch):
    """A GPU's routine may read either triangle."""
    cholesky, symmetric = torch.linalg.cholesky, []

    def watched(grams, **options):
        symmetric.append(torch.equal(grams, grams.mT))
        return cholesky(grams, **options)

    monkeypatch.setattr(torch.linalg, "cholesky", watched)
    links.fit_links(user_items, 8, torch.device("cpu"))
    assert symmetric and all(symmetric)


@pytest.mark.parametrize("device", DEVICES)
def test_links_solve_each_items_ridge_regression(user_items, monkeypatch, device):
    monkeypatch.setattr(links, "SOLVED_BYTES", 4 * 8 * 8 * 3)
    monkeypatch.setattr(links, "BLOCK_BYTES", 4 * 8 * 8 * 7)
    found, dense = (
        links.fit_links(user_items, 8, torch.device(device)).toarray(),
        user_items.toarray(),
    )
    gram = dense.T @ (dense * dense.sum(axis=1, keepdims=True) ** -links.HISTORY_POWER)
    closeness = gram / np.sqrt(np.maximum(dense.sum(axis=0), 1))
    for item in range(40):
        near = found[:, item].nonzero()[0]
        assert len(near) == (0 if item == 5 else 8)
        assert item not in near
        if len(near):
            assert closeness[item, near].min() >= np.delete(closeness[item], [item, *near]).max()
            block = gram[np.ix_(near, near)]
            block = block + np.diag(links.RIDGE + links.OWN_RIDGE * block.diagonal())
            expected = np.linalg.solve(block, gram[near, item])
            np.testing.assert_allclose(found[near, item], expected, rtol=1e-3, atol=1e-6)


def test_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    scores, relevant = random.random((30, 200)), random.random((30, 200)) < random.random((30, 1))
    relevant[:, 0] = True
    order = np.argsort(-scores)
    ours = figures(order[:, :50], [row.nonzero()[0] for row in relevant], 200)
    for cutoff in (20, 50):
        shown = order.argsort() < cutoff
        assert ours[f"ndcg@{cutoff}"] == pytest.approx(ndcg_score(relevant, scores, k=cutoff))
        recall = recall_score(relevant, shown, average="samples")
        assert ours[f"recall@{cutoff}"] == pytest.approx(recall)
    assert ours["coverage@20"] == len(np.unique(order[:, :20])) / 200


def test_the_default_finds_the_planted_departments_and_names_them(shop):
    departments = [categories[0] for categories in shop.catalogue.categories]
    tops = shop.scorer.dualvae.item_probabilities.argmax(axis=1)
    assert adjusted_mutual_info_score(departments, tops) > 0.9
    assert sorted(shop.aspect_names) == sorted(set(departments))


@pytest.mark.parametrize("name", ["shop", "paper"])
def test_both_presets_beat_popularity(request, name):
    validation = request.getfixturevalue(name).bundle.manifest.validation
    assert validation.model["recall@20"] > 1.5 * validation.popularity["recall@20"]


def test_a_seed_repeats_a_fit(sample, tmp_path):
    first, again, other = (
        train(tmp_path / str(run), sample[0], seed=seed).scorer.dualvae.item_latents
        for run, seed in enumerate((1, 1, 2))
    )
    np.testing.assert_allclose(first, again, atol=1e-4)
    assert not np.allclose(first, other, atol=1e-2)


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_divergence_stops_with_advice_and_keeps_the_old_model(sample, models, rate):
    before = ModelDirectory(models).versions()
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        train(models, sample[0], learning_rate=rate)
    assert ModelDirectory(models).versions() == before


@pytest.mark.parametrize(
    "setting", ["epochs=0", "epochs=x", "tau=0", "dropout=1", "mix=nan", "colour=red", "power=-1"]
)
def test_a_bad_setting_is_refused_by_name(setting):
    key, value = setting.split("=")
    with pytest.raises(UserError, match=key):
        parse_settings("default", {key: value})


def test_a_blend_setting_that_is_given_is_not_chosen(sample, tmp_path):
    live = train(tmp_path, sample[0], latent_weight=1)
    assert live.bundle.manifest.settings["latent_weight"] == 1
    for item in live.scorer.profile(live.history("42")).most_linked[:5]:
        assert not live.scorer.profile(live.history("42")).term_parts(item)["links"].any()


class HostWaits(TorchDispatchMode):
    """Collects the operations whose result a GPU would have to hand to the host."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
        if function is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if waits and "output_size" not in (kwargs or {}):
            self.found.add(function)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("preset", PRESETS)
def test_a_step_never_waits_for_the_host(user_items, preset):
    settings = replace(PRESETS[preset](*user_items.shape, user_items.nnz), negatives=16)
    fit = Fit(user_items, settings, torch.device("cpu"), seed=0)
    with HostWaits() as cutting:
        (batch,) = fit.users.side.batches(fit._rows(user_items), [torch.arange(30)])
    with HostWaits() as stepping:
        fit.users.step(batch, fit.items.frozen, 0.01)
    assert cutting.found
    assert stepping.found == set()


def test_running_out_of_memory_gives_advice():
    with pytest.raises(UserError, match=r"machine ran out.*batch=8"), memory_advice("batch=8"):
        torch.empty(1 << 50)
    with pytest.raises(UserError, match="--device cpu"), memory_advice("batch=8"):
        raise torch.OutOfMemoryError


def test_two_processes_make_one_model_as_good_as_one_process_does(sample, shop, tmp_path):
    command = [BIN / "torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    command += ["--master-port", str(free_port()), "-m", "dualvae", "train", sample[0]]
    command += ["--items", sample[1]]
    command += ["--models", tmp_path, "--device", "cpu"]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Trained model") == len(ModelDirectory(tmp_path).versions()) == 1
    one, two = (live.bundle.manifest.validation.model for live in (shop, load(tmp_path)))
    assert two["recall@50"] == pytest.approx(one["recall@50"], rel=0.02)


def test_rows_come_back_in_order_from_several_processes(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    both = multiprocessing.get_context("fork").Barrier(2 if sys.platform == "linux" else 1)

    def process_of(row):
        if row in (0, 2499):  # Otherwise one worker may be quick enough to take every row.
            both.wait(60)
        return row, os.getpid()

    rows, processes = zip(*for_rows(process_of, 2500), strict=True)
    assert rows == tuple(range(2500))
    assert len(set(processes)) == (2 if sys.platform == "linux" else 1)
