"""What both trainers do before and after their fit."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dualvae.commands.terminal import say
from dualvae_model.errors import UserError
from dualvae_model.store.versions import VersionStore


def publish(store: VersionStore[Any, Any], bundle: Any, held_back: str | None) -> bool:
    manifest = bundle.manifest.model_copy(update={"held_back": held_back})
    return store.publish(replace(bundle, manifest=manifest))


def say_next_step(
    models: Path, version: str, held_back: str | None, serves: bool, store_flag: str = ""
) -> None:
    if held_back:
        raise UserError(
            f"Model {version} is stored but was not made current: {held_back}. If that is "
            "intended, train with --force."
        )
    where = "" if models == Path("models") else f" --models {shlex.quote(str(models))}"
    if serves:
        say(f"Next: dualvae serve{where}")
    else:
        use = f"dualvae models{where}{store_flag} --use latest"
        say(f"Another version is pinned. To serve this one: {use}")


def counted(counts: Mapping[str, int]) -> str:
    """Such as "1,500 users, 3 new items". Zeros are left out."""
    shown = ((name, count) for name, count in counts.items() if count and name != "file_pairs")
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in shown)
