"""The deadline by which bundles that hold an erased history leave the disk."""

import time
from contextlib import closing, suppress
from typing import Any

from dualvae_model.errors import UserError
from dualvae_model.events.decimal_ids import spellings
from dualvae_model.events.log import EventLog, log_to_train_on
from dualvae_model.store.versions import ModelDirectory, VersionStore

# Longer keeps more versions to roll back to. Shorter leaves more of a legal month for backups.
DEADLINE_DAYS = 14


def delete_overdue_bundles(directory: ModelDirectory, url: str | None) -> list[str]:
    """Delete each bundle that holds a user who was erased over `DEADLINE_DAYS` ago.

    A current one has to stay, and the result has a warning for it. Without a usable log this does
    nothing, and leaves the error for the training to report.
    """
    stores: list[VersionStore[Any, Any]] = [directory, directory.reviews]
    for store in stores:
        if store.draft.exists():
            with suppress(UserError), store.training():
                pass  # Which clears the draft, unless its trainer is still at work.
    if not any(store.manifests() for store in stores):
        return []
    warnings = []
    with suppress(UserError), closing(log_to_train_on(directory, url, force=False)) as log:
        erased = log.erased_before(time.time() - DEADLINE_DAYS * 86_400)
        if any("user" in manifest.decimal_ids for manifest in directory.manifests()):
            # An older bundle may hold `7` as `7.0`. The later erasure of the two counts.
            in_order = sorted(erased, key=erased.__getitem__)
            erased = {each: erased[user_id] for user_id in in_order for each in spellings(user_id)}
        for store in stores if erased else ():
            for version in _holding(store, log, erased):
                if not store.delete_unless_current(version):
                    warnings.append(
                        f"Model {version} still holds the history of a user who was erased over "
                        f"{DEADLINE_DAYS} days ago, though it serves none of it. It is deleted "
                        f"once a newer one from `dualvae {store.command}` is current."
                    )
    return warnings


def _holding(store: VersionStore[Any, Any], log: EventLog, erased: dict[str, int]) -> list[str]:
    """The versions that hold one of these users from before their erasure's position."""
    found = []
    for manifest in store.manifests():
        position = manifest.log_position if log.has_training_of(manifest) else 0
        if user_ids := {user_id for user_id, at in erased.items() if at > position}:
            try:
                if user_ids.isdisjoint(store.load(manifest.version).users.ids):
                    continue
            except UserError:
                pass  # A damaged bundle may hold anyone.
            found.append(manifest.version)
    return found
