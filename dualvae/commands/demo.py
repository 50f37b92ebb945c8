"""`dualvae demo`: the whole job on the synthetic shop."""

from pathlib import Path

from dualvae.commands.serve import run_server
from dualvae.commands.stopping import private_tmpdir
from dualvae.commands.terminal import note
from dualvae.commands.train import train_once
from dualvae.loading import load
from dualvae.training_job import TrainingJob
from dualvae_model.errors import UserError
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.sample import write_sample
from dualvae_training.settings import parse_settings

USER = "42"


def run_demo(models: Path, events: str | None, port: int | None) -> None:
    directory = ModelDirectory(models)
    if not all(manifest.synthetic for manifest in directory.manifests()):
        raise UserError(f"{models} holds a model of real data, which the sample must not replace.")
    note("The demo uses a synthetic shop: its people and products are generated.")
    with private_tmpdir() as folder:
        data, items = map(str, write_sample(folder))
        settings = parse_settings("default", {})
        job = TrainingJob([data], items, models, settings, synthetic=True, events=events)
        train_once(job, models, "files")
    if port is not None:
        top = load(models, events=events).recommend(USER, n=1).items
        paths = [
            f"/recommend/{USER}?n=5",
            *(f"/explain/{USER}/{pick.item}" for pick in top),
        ]
        run_server(models, events, "127.0.0.1", port, paths_to_try=["/", *paths, "/docs"])
