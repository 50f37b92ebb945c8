"""`dualvae models`: list the stored versions, or choose one."""

from pathlib import Path
from typing import Any

from dualvae.commands.terminal import say, show_table
from dualvae.loading import find_version
from dualvae_model.errors import UserError
from dualvae_model.events.log import log_of
from dualvae_model.reviews.bundle import ReviewManifest
from dualvae_model.store.bundle import Manifest
from dualvae_model.store.versions import ModelDirectory, VersionStore


def run_models(models: Path, events: str | None, use: str | None, reviews: bool) -> None:
    directory = ModelDirectory(models)
    store: VersionStore[Any, Any] = (
        directory.reviews if reviews or directory.only_reviews() else directory
    )
    if not (versions := store.versions()):
        raise UserError(
            f"There is no model in {store.path}. Run `dualvae {store.command} FILE` first."
        )
    if use is not None:
        version = find_version(store, use)
        log_of(store.load(version).manifest, models, events).close()
        store.use(version, pinned=use != "latest")
    pointer, manifests = store.pointer(), store.manifests()
    rows = []
    for manifest in reversed(manifests):
        current = pointer is not None and pointer.version == manifest.version
        marks = {
            "current": current,
            "pinned": current and pointer is not None and pointer.pinned,
            "held back": bool(manifest.held_back),
            "synthetic": isinstance(manifest, Manifest) and manifest.synthetic,
        }
        state = ", ".join(mark for mark, applies in marks.items() if applies)
        rows.append({"version": manifest.version, **_figures(manifest), "state": state})
    if rows:
        show_table(list(rows[0]), [list(row.values()) for row in rows])
    for version in sorted(set(versions) - {manifest.version for manifest in manifests}):
        say(f"{version} is damaged, or from a newer dualvae.")


def _figures(manifest: Manifest | ReviewManifest) -> dict[str, str]:
    if isinstance(manifest, ReviewManifest):
        error = manifest.held_out.mse["this model"]
        return {"reviews": f"{manifest.counts['reviews']:,}", "test MSE": f"{error:.4f}"}
    scores = manifest.validation.model if manifest.validation else {}
    return {"interactions": f"{manifest.counts['interactions']:,}"} | {
        name: f"{scores[name]:.4f}" if scores else "-" for name in ("recall@20", "ndcg@20")
    }
