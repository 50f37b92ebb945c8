"""A command that is told to stop does so, and leaves no copy of the rows behind."""

import gzip
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness import BIN, environment, wait_for

AS_PID_1 = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Reading it takes a scratch copy, and some time."""
    path = tmp_path_factory.mktemp("stopping") / "rows.csv.gz"
    lines = "".join(f"{n},{n % 50},5,Fine\n" for n in range(1000))
    path.write_bytes(gzip.compress(f"user,item,rating,text\n{lines * 1000}".encode("utf-16"), 1))
    return path


@pytest.mark.parametrize(
    ("arguments", "prefix", "number", "status"),
    [
        ("train {rows}", AS_PID_1, signal.SIGTERM, 143),
        ("train {rows} --every 1h", [], signal.SIGTERM, 0),
        ("train-reviews {rows}", [], signal.SIGHUP, 129),
        ("demo --no-serve", [], signal.SIGTERM, 143),
        ("export tmp/out.csv -n 500 --models {models}", [], signal.SIGTERM, 143),
    ],
    ids=["train as PID 1", "every", "train-reviews", "demo", "export"],
)
def test_a_stopped_command_leaves_nothing(
    rows, shop_models, tmp_path, arguments, prefix, number, status
):
    if prefix and subprocess.run(" ".join([*prefix, "true"]), shell=True).returncode:
        pytest.skip("this system gives no PID namespace")
    (scratch := tmp_path / "tmp").mkdir()
    words = [word.format(rows=rows, models=shop_models) for word in arguments.split()]
    variables = environment(TMPDIR=str(scratch))
    process = subprocess.Popen(
        [*prefix, BIN / "dualvae", *words], cwd=tmp_path, env=variables, start_new_session=True
    )
    try:
        wait_for(
            lambda: any(files for folder, _, files in os.walk(scratch) if Path(folder) != scratch)
        )
        os.killpg(process.pid, number)  # `unshare` itself waits on, for its child.
        assert process.wait(60) == status
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert list(scratch.iterdir()) == []
    assert not list(tmp_path.glob("*/current"))
