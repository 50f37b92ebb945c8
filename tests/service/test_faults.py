"""Crashes, swaps, damage and full disks, with real processes."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.log import open_log
from dualvae_model.events.log.sqlite import FILE_NAME
from dualvae_model.store.versions import ModelDirectory
from tests.harness import BIN, QUICK_FLAGS, cli, load, more, traffic, train, wait_for

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


def post_event(client, number):
    batch = [{"user": f"u{number}", "item": str(item)} for item in range(1, 11)]
    return f"u{number}", client.post("/events", json=batch).status_code


def assert_only_whole_batches_and_all_acknowledged(models, results, events=None):
    live = load(models, events)
    acknowledged = {r[0] for r in results if not isinstance(r, Exception) and r[1] == 200}
    stored = {user_id for user_id in live.users if user_id.startswith("u")}
    assert acknowledged
    assert acknowledged <= stored
    assert {len(live.history(user_id).items) for user_id in stored} == {10}


def test_kill_9_loses_no_acknowledged_event(models, events, serve):
    server = serve(models, workers=2, DUALVAE_EVENTS=events or "")
    with traffic(server, post_event, threads=4) as results:
        more(results, 100)
        os.killpg(server.process.pid, signal.SIGKILL)
        wait_for(lambda: any(isinstance(result, httpx.TransportError) for result in results))
    assert_only_whole_batches_and_all_acknowledged(models, results, events)


@linux_only
def test_a_full_disk_gives_503_and_loses_nothing(models, serve):
    server = serve(models)
    _, hard = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (200_000, hard))
    results = [post_event(server.http, number) for number in range(40)]
    assert {status for _, status in results} == {200, 503}
    assert server.get("/recommend/u0")["source"] == "personal"
    assert server.get("/health/ready")["status"] == "read_only"
    assert "dualvae_log_writable 0" in server.http.get("/metrics").text
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
    wait_for(lambda: server.get("/health/ready")["status"] == "ok")
    results.append(post_event(server.http, 40))
    assert results[-1][1] == 200
    assert_only_whole_batches_and_all_acknowledged(models, results)


def test_a_full_disk_during_export_keeps_the_old_model(sample, models):
    before, limits = load(models).version, resource.getrlimit(resource.RLIMIT_FSIZE)
    bundle = train(models.with_name("other"), *sample).bundle
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(UserError, match="disk full"):
            ModelDirectory(models).publish(bundle)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ModelDirectory(models).versions() == [load(models).version] == [before]
    assert not (models / ".draft").exists()


def test_killing_the_trainer_during_export_keeps_the_old_model(sample, models, serve):
    server, before = serve(models), load(models).version
    # The trainer kills itself at its first sync, with the files written and not yet renamed.
    script = (
        "import os, signal; from dualvae.commands.cli import main; "
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL); main()"
    )
    arguments = ["train", sample[0], "--models", models, *QUICK_FLAGS]
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == -signal.SIGKILL
    assert list((models / ".draft").iterdir())
    assert server.get("/recommend/42")["model"] == load(models).version == before
    assert train(models, *sample, force=True).version != before
    assert not (models / ".draft").exists()


def test_twenty_swaps_under_load_mix_nothing(sample, models, serve, tmp_path):
    directory, lines = ModelDirectory(models), sample[0].read_text().splitlines()
    fewer = [lines[0], *(line for line in lines[1:] if int(line.split(",")[1]) % 2)]
    (tmp_path / "fewer.csv").write_text("\n".join(fewer))
    versions = [
        directory.pointer().version,
        train(models, tmp_path / "fewer.csv", force=True).version,
    ]
    server = serve(models, workers=2, DUALVAE_CACHE_MB="0")

    def request(client, number):
        response = client.get(f"/recommend/{number % 5 + 1}", headers={"connection": "close"})
        return response.status_code, response.content

    with traffic(server, request) as results:
        for swap in range(20):
            directory.use(versions[swap % 2], pinned=True)
            wait_for(lambda n=swap: server.log.read_text().count("model_loaded") == 2 * (n + 2))
            more(results, 12)
    assert {status for status, _ in results} == {200}
    assert len(set(results)) == 5 * 2


def test_a_truncated_bundle_is_refused_and_the_old_one_serves(sample, models, serve):
    directory, before = ModelDirectory(models), load(models).version
    directory.use(before, pinned=True)
    server = serve(models)
    train(models, *sample, force=True)
    broken = directory.latest()
    os.truncate(models / broken / "terms.links.weights.npy", 200)
    assert "damaged" in cli("models", "--models", models, "--use", broken, ok=False).stderr
    directory.use(broken, pinned=False)
    wait_for(lambda: f"{broken} is damaged" in server.log.read_text())
    assert server.get("/recommend/42")["model"] == before
    assert "dualvae_model_refused 1" in server.http.get("/metrics").text


def test_a_rollback_keeps_events_and_stays_pinned(sample, models, serve):
    server, first = serve(models), load(models).version
    post_event(server.http, 0)
    second = train(models, *sample, force=True).version
    wait_for(lambda: server.get("/model")["version"] == second)
    assert "pinned" in cli("models", "--models", models, "--use", first).stdout
    wait_for(lambda: server.get("/model")["version"] == first)
    assert len(server.get("/users/u0")["history"]) == 10
    assert train(models, *sample, force=True).version == first
    cli("models", "--models", models, "--use", "latest")
    wait_for(lambda: server.get("/model")["version"] not in (first, second))


def test_a_missing_or_foreign_log_is_refused_with_the_way_out(sample, models):
    for path in models.glob(f"{FILE_NAME}*"):
        path.unlink()
    assert "is missing" in cli("serve", "--models", models, ok=False).stderr
    with pytest.raises(UserError, match="--force"):
        train(models, *sample)
    with closing(open_log(models, create=True)), pytest.raises(UserError, match="another one"):
        load(models)
    assert train(models, *sample, force=True).knows("42")


def test_train_every_repeats_only_when_there_is_news(sample, models, serve, tmp_path):
    server, directory, output = serve(models), ModelDirectory(models), tmp_path / "trainer.log"
    command = ["train", sample[0], "--models", models, "--every", "0.2s", "--force", *QUICK_FLAGS]
    with output.open("w") as file:
        trainer = subprocess.Popen([BIN / "dualvae", *command], stderr=file, stdout=file)
    try:
        wait_for(lambda: output.read_text().count("Nothing has changed") >= 2, 120)
        assert len(directory.versions()) == 2
        post_event(server.http, 0)
        wait_for(lambda: server.get("/model")["counts"]["logged_events"] == 10)
    finally:
        trainer.terminate()
    assert trainer.wait(20) == 0
