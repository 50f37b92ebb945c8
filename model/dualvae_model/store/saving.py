"""Storing a model that was trained without a directory, as in a notebook."""

from pathlib import Path

from dualvae_model.errors import UserError
from dualvae_model.events.log.sqlite import FILE_NAME
from dualvae_model.store.bundle import Bundle
from dualvae_model.store.versions import ModelDirectory


def save_bundle(bundle: Bundle, models: Path) -> None:
    """A model and an event log that never met must stay apart, or erased users could come back."""
    directory, version = ModelDirectory(models), bundle.manifest.version
    if bundle.manifest.log_id:
        raise UserError(
            f"Model {version} is already stored beside its event log, whose erasures it has to "
            "obey. To copy it, copy that whole directory."
        )
    stored = [*directory.manifests(), *directory.reviews.manifests()]
    if (models / FILE_NAME).exists() or any(manifest.log_id for manifest in stored):
        raise UserError(
            f"{models} has an event log, which this model never read, so it could bring erased "
            f"users back. Save to a new directory, or train with models={str(models)!r}."
        )
    with directory.training():
        if version not in directory.versions():
            directory.publish(bundle)
        directory.use(version, pinned=False)
