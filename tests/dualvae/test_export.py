import json
import time
from contextlib import closing

import numpy as np
import pyarrow.parquet
import pytest
import typer
from pydantic import Field
from typer.testing import CliRunner

import dualvae
from dualvae import exporting
from dualvae.commands.model_options import with_options_of
from dualvae_model.events.entries import Erasure
from dualvae_model.events.log import open_log
from dualvae_model.options import ListOptions
from dualvae_model.store.versions import ModelDirectory
from tests.harness import train


@pytest.mark.parametrize("side", ["item", "user"])
def test_exported_latents_are_pythons_without_erased_users(
    models, command, tmp_path, monkeypatch, side
):
    monkeypatch.setattr(exporting, "LATENTS_AT_ONCE", 400)
    with closing(open_log(models)) as log:
        log.erase(Erasure("42", time.time()))
    command("export", tmp_path / "out.parquet", "--models", models, "--latents", f"{side}s")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    ids, latents, probabilities = getattr(dualvae.load(models), f"{side}_latents")()
    assert (len(ids), "42" in ids) == {"item": (512, True), "user": (1499, False)}[side]
    assert table.column_names == [side, "latents", "probabilities", "model"]
    assert table[side].to_pylist() == ids
    np.testing.assert_array_equal(table["latents"][::50].to_pylist(), latents[::50])
    np.testing.assert_array_equal(table["probabilities"].to_pylist(), probabilities)
    np.testing.assert_allclose(np.linalg.norm(latents, axis=-1), 1, atol=1e-3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)


def test_an_older_version_is_used_and_stays_older(models, command, tmp_path):
    older = dualvae.load(models).version
    (tmp_path / "test.csv").write_text("user,item\n42,1\n42,2\n7,3\n")
    newer = train(models, tmp_path / "test.csv", force=True).version
    flags = ("--models", models, "--model", older)
    command("export", tmp_path / "out.parquet", "-n", 1, *flags)
    assert set(pyarrow.parquet.read_table(tmp_path / "out.parquet")["model"].to_pylist()) == {older}
    printed = command("evaluate", tmp_path / "test.csv", "--json", *flags)
    assert json.loads(printed.splitlines()[-1])["model"] == older
    assert ModelDirectory(models).pointer().version == newer


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out.csv", "-n", "0"], "option n"),
        (["out.csv", "--seen", "all"], "'exclude', 'include' or 'only'"),
        (["out.csv", "--latents", "items"], r"\.parquet"),
        (["out.parquet", "--latents", "items", "-n", "3"], "'n' does not go with"),
        (["out.csv", "--model", "../other"], "There is no version"),
        (["out.parquet", "--boost", "99:2"], "aspect"),
    ],
)
def test_a_refused_export_leaves_nothing(shop_models, command, tmp_path, arguments, message):
    with pytest.raises(dualvae.UserError, match=message):
        command("export", tmp_path / arguments[0], *arguments[1:], "--models", shop_models)
    assert not list(tmp_path.iterdir())


def test_a_new_list_option_becomes_a_flag():
    class More(ListOptions):
        where: list[str] = Field(default_factory=list)
        promote_share: float = 0.2
        distinct: str | None = None
        because: bool = False

    app, parsed = typer.Typer(), []

    @app.command()
    @with_options_of(More)
    def export(**options):
        parsed.append(More.parse(options).model_dump(exclude_unset=True))

    flags = "-n 3 --where a --where b --promote-share 0.5 --distinct family --because"
    for arguments in (flags, ""):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    given = {"n": 3, "where": ["a", "b"], "promote_share": 0.5, "distinct": "family"}
    assert parsed == [given | {"because": True}, {}]
