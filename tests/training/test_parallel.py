import fcntl
import os
import signal
import sys
import time

import pytest
import torch

from dualvae_model.errors import UserError
from dualvae_training.parallel import for_rows
from tests.harness import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)


def test_a_dead_worker_stops_the_training_with_advice():
    with pytest.raises(UserError, match="worker process died"):
        list(for_rows(lambda row: os._exit(1) if row == 900 else row, 2500))


def test_the_workers_of_a_killed_trainer_let_go_of_its_lock(tmp_path):
    def work(row):
        (tmp_path / f"worker-{os.getpid()}").touch()
        time.sleep(30)
        os._exit(0)

    if not (trainer := os.fork()):
        try:
            with (tmp_path / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                list(for_rows(work, 2500))
        finally:
            os._exit(0)
    wait_for(lambda: len(list(tmp_path.glob("worker-*"))) == 2)
    os.kill(trainer, signal.SIGKILL)
    os.waitpid(trainer, 0)
    started = time.monotonic()
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert time.monotonic() - started < 15
