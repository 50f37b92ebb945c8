import csv
import json
import subprocess
import sys
from contextlib import closing

import pytest

from dualvae_model.events.entries import Event, ItemChange
from dualvae_model.events.log import open_log
from tests.harness import QUICK_FLAGS, cli


def test_train_reports_and_the_bundle_outlives_its_input(sample, tmp_path):
    header, *rows = sample[0].read_text().splitlines()
    cut = len(rows) * 4 // 5
    (tmp_path / "train.csv").write_text("\n".join([header, *rows[:cut], rows[0]]))
    (tmp_path / "test.csv").write_text("\n".join([header, *rows[cut:], rows[0]]))
    titles = "".join(f"{item},[red]\x1b[0m:smile:é\n" for item in range(1, 513))
    (tmp_path / "items.csv").write_text("item,title\n" + titles, "utf-8")
    arguments = ("train.csv", "--items", "items.csv", *QUICK_FLAGS)
    result = cli("train", *arguments, cwd=tmp_path, PYTHONIOENCODING="ascii")
    for expected in (f"{cut + 1:,} read", "1 merged", "popularity", "Next: dualvae serve"):
        assert expected in result.stdout
    assert r"[red]\x1b[0m:smile:\xe9" in result.stdout
    assert "Fitting" in result.stderr
    (tmp_path / "train.csv").unlink()
    figures = json.loads(cli("evaluate", "test.csv", "--json", cwd=tmp_path).stdout)
    assert 0.2 < figures["recall@20"] < figures["recall@50"] < 1
    assert 0.1 < figures["ndcg@20"] < figures["ndcg@50"] < 1
    assert (figures["already_seen_pairs"], figures["coverage@20"] > 0.3) == (1, True)


def test_a_csv_export_holds_no_formula(models, tmp_path):
    with closing(open_log(models)) as log:
        log.append([ItemChange("1", {"title": '=1+1,"x"', "categories": ["Sale"]}, 0)])
        log.append([Event("@home", "2", 1, 0), Event("-5", "2", 1, 0)])
    cli("export", tmp_path / "out.csv", "--models", models, "--category", "Sale")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["title"] for row in rows} == {'\'=1+1,"x"'}
    assert {row["user"] for row in rows} > {"'@home", "-5", "42"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing.csv"], "missing.csv"),
        (["train", "x.csv", "--set", "epochs"], "NAME=VALUE"),
        (["train", "x.csv", "--every", "often"], "6h"),
        (["serve"], "dualvae train"),
        (["serve", "--redis", "localhost"], "Redis URL"),
        (["models"], "no model"),
        (["move-log"], "--events"),
        (["train-reviews", "x.csv", "--set", "factors=5"], "multiple of factors"),
        (["export", "out.txt"], ".csv or .parquet"),
    ],
)
def test_a_mistake_gives_one_message(tmp_path, arguments, message):
    assert message in cli(*arguments, ok=False, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_busy_port_is_named(api, shop_models):
    port = api.url.rpartition(":")[2]
    assert "--port" in cli("serve", "--models", shop_models, "--port", port, ok=False).stderr


def test_the_demo_never_replaces_a_real_model(models):
    assert "real data" in cli("demo", "--models", models, ok=False).stderr


def test_a_missing_extra_names_the_install_line(sample, tmp_path):
    script = (
        "import sys; sys.modules['duckdb'] = None; from dualvae.commands.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "train", sample[0]]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1
    assert '".[train]"' in result.stderr


def test_the_service_imports_no_torch():
    script = (
        "import sys, dualvae_service.app, dualvae.commands.serve; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_users_own_modules_shadow_nothing(tmp_path):
    for name in ("model", "service", "training"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    command = [sys.executable, "-m", "dualvae", "train", "missing.csv"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.stderr == "Error: No file matches missing.csv.\n"
