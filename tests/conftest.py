import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import settings

from tests.harness import BIN, RedisServer, Server, free_port, load, train
from training.sample import write_sample

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The synthetic shop's interactions file and items file."""
    return write_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def shop_models(sample, tmp_path_factory):
    """The default model of the sample. Tests that write take a copy, through `models`."""
    folder = tmp_path_factory.mktemp("shop") / "models"
    train(folder, *sample, base={})
    return folder


@pytest.fixture(scope="session")
def shop(shop_models):
    return load(shop_models)


@pytest.fixture(scope="session")
def paper(sample, tmp_path_factory):
    return train(tmp_path_factory.mktemp("paper"), *sample, preset="paper", base={}, epochs=8)


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """A catalogue large enough for shortlists: 6,000 items on a ring, each user at one spot."""
    folder, random = tmp_path_factory.mktemp("wide"), np.random.default_rng(0)
    users = np.repeat(np.arange(4000), 30)
    items = (users * 1.5 + random.normal(0, 150, len(users))).astype(int) % 6000
    np.savetxt(folder / "ring.csv", np.c_[users, items], "%d", ",", header="user,item", comments="")
    return train(folder / "models", folder / "ring.csv", epochs=2)


@pytest.fixture
def models(shop_models, tmp_path):
    return shutil.copytree(shop_models, tmp_path / "models")


@contextmanager
def servers(folder):
    started = []

    def start(models, *flags, workers=1, prefix=(), **variables):
        port = free_port()
        options = ["--models", models, "--port", port, "--workers", workers, *flags]
        command = [*prefix, BIN / "dualvae", "serve", *options]
        started.append(Server(command, port, folder / f"{port}.log", **variables))
        return started[-1].wait(workers)

    try:
        yield start
    finally:
        for server in started:
            server.kill()


@pytest.fixture
def serve(tmp_path):
    with servers(tmp_path) as start:
        yield start


@pytest.fixture(scope="session")
def api(shop_models, tmp_path_factory):
    """One server on the sample, for tests that only read."""
    with servers(tmp_path_factory.mktemp("api")) as start:
        yield start(shop_models)


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    server.kill()
