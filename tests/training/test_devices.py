"""Which device trains, and on how many threads. The GPUs here are stand-ins."""

import subprocess
import sys
import warnings

import pandas
import pytest
import torch

import dualvae
from dualvae_model.store.versions import ModelDirectory
from tests.harness import QUICK, QUICK_FLAGS, environment

ORDERS = {"user": [1, 1, 2, 2, 3], "item": [1, 2, 2, 3, 1]}


@pytest.fixture
def unusable_gpu(monkeypatch):
    """Torch finds a card, and its first kernel fails, as on one that the build is too new for."""

    def fail():
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch.cuda, "_lazy_init", fail)


@pytest.fixture
def old_driver(monkeypatch):
    def is_available():
        warnings.warn("CUDA initialization: The NVIDIA driver is too old", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)


@pytest.mark.filterwarnings("ignore:CUDA initialization")
@pytest.mark.parametrize(
    ("fault", "reason"), [("unusable_gpu", "no kernel image"), ("old_driver", "driver is too old")]
)
def test_auto_falls_back_and_says_why_while_cuda_refuses(request, command, tmp_path, fault, reason):
    request.getfixturevalue(fault)
    pandas.DataFrame(ORDERS).to_csv(tmp_path / "orders.csv", index=False)
    printed = command("train", tmp_path / "orders.csv", "--models", tmp_path, *QUICK_FLAGS)
    assert "Training on the CPU" in printed
    assert reason in printed
    assert ModelDirectory(tmp_path).current_manifest().settings["device"] == "cpu"
    with pytest.raises(dualvae.UserError, match=f"--device cuda.*{reason}"):
        dualvae.train(tmp_path / "orders.csv", device="cuda", set=QUICK)


def test_torch_and_numba_keep_to_omp_num_threads():
    script = """
import numba, torch
from dualvae_training.fitting.devices import fitting_on
with fitting_on("cpu"):
    print(numba.get_num_threads(), torch.get_num_threads())
print(numba.get_num_threads(), torch.get_num_threads())
"""
    variables = environment(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="3")
    variables.pop("MKL_NUM_THREADS", None)
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert printed.splitlines() == ["1 1", "3 1"]
