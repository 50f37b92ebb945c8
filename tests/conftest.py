import shutil
from contextlib import closing, contextmanager

import numpy as np
import pytest
from hypothesis import settings
from typer.testing import CliRunner

from dualvae.commands.cli import app
from dualvae_model.errors import UserError
from dualvae_model.events.log import open_log
from dualvae_model.events.log.postgres import move_log
from dualvae_training.sample import write_sample
from tests.harness import BIN, RedisServer, Server, free_port, lacking, load, train
from tests.postgres import PostgresServer
from tests.reviews import train_reviews, write_reviews

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the other workers are not left waiting for it."""
    items.sort(key=lambda item: "huge_sparse" not in item.name)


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


@pytest.fixture
def command():
    """Runs a command in this process, and returns what it printed. Its errors are raised."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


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


@pytest.fixture(scope="session")
def postgres():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def moved(models, postgres):
    """The URL of a new database, to which the event log of `models` has moved."""
    url = postgres.new_database()
    with closing(open_log(models)) as log:
        move_log(log, url)
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def events(request, models):
    """What `--events` has to be for `models`, once for each kind of log."""
    return request.getfixturevalue("moved") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def reviews_file(tmp_path_factory):
    return write_reviews(tmp_path_factory.mktemp("reviews") / "reviews.csv")


@pytest.fixture(scope="session")
def trained_reviews(shop_models, reviews_file, tmp_path_factory):
    """Both models in one directory. The text encoder is the real one."""
    folder = shutil.copytree(shop_models, tmp_path_factory.mktemp("both") / "models")
    try:
        train_reviews(folder, reviews_file)
    except UserError as error:
        if "could not be loaded" not in str(error):
            raise
        lacking(str(error))
    return folder


@pytest.fixture
def both_models(trained_reviews, tmp_path):
    return shutil.copytree(trained_reviews, tmp_path / "both")
