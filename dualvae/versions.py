"""`dualvae models`: list the stored versions, or choose one."""

from pathlib import Path

from dualvae.terminal import say, show_table
from model.errors import UserError
from model.scoring.directory import ModelDirectory
from service.event_log import EventLog


def run_models(models: Path, use: str | None) -> None:
    directory = ModelDirectory(models)
    if not (versions := directory.versions()):
        raise UserError(f"There is no model in {models}. Run `dualvae train FILE` first.")
    if use is not None:
        version = directory.latest() if use == "latest" else use
        if version is None or version not in versions:
            raise UserError(f"There is no version {use!r}. There are: {', '.join(versions)}.")
        EventLog.of(models, directory.load(version).manifest).close()
        directory.use(version, pinned=use != "latest")
    pointer, manifests = directory.pointer(), directory.manifests()
    rows = []
    for manifest in reversed(manifests):
        scores = manifest.validation.model if manifest.validation else {}
        current = pointer is not None and pointer.version == manifest.version
        marks = {
            "current": current,
            "pinned": current and pointer is not None and pointer.pinned,
            "held back": bool(manifest.held_back),
            "synthetic": manifest.synthetic,
        }
        rows.append(
            [
                manifest.version,
                f"{manifest.counts['interactions']:,}",
                *(f"{scores[name]:.4f}" if scores else "-" for name in ("recall@20", "ndcg@20")),
                ", ".join(mark for mark, applies in marks.items() if applies),
            ]
        )
    show_table(["version", "interactions", "recall@20", "ndcg@20", "state"], rows)
    for version in sorted(set(versions) - {manifest.version for manifest in manifests}):
        say(f"{version} is damaged, or from a newer dualvae.")
