"""`dualvae.train`: the `train` command as a function."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from dualvae.assignments import parse_assignments
from dualvae.loading import events_url, load
from dualvae_model.errors import UserError
from dualvae_model.extras import install_advice
from dualvae_model.live import LiveModel
from dualvae_model.options import Options
from dualvae_model.recommender import Recommender
from dualvae_training.settings import parse_settings

if TYPE_CHECKING:
    from dualvae_training.reading import Source

Preset = Literal["default", "paper"]
Device = Literal["auto", "cpu", "cuda"]


class _Choices(Options):
    preset: Preset
    device: Device
    seed: int = Field(ge=0, le=2**32)
    min_rating: float | None


@install_advice()
def train(
    data: "Source | Sequence[Source]",
    *,
    items: "Source | None" = None,
    sql: str | None = None,
    items_sql: str | None = None,
    models: str | os.PathLike[str] | None = None,
    events: str | None = None,
    preset: Preset = "default",
    device: Device = "auto",
    seed: int = 0,
    set: Mapping[str, object] | Sequence[str] = (),
    column: Mapping[str, str | int] | Sequence[str] = (),
    min_rating: float | None = None,
    if_changed: bool = False,
    force: bool = False,
) -> Recommender:
    """Learn a model from paths, URLs, or pandas, Polars or Arrow tables. It prints nothing.

    The keywords are the command's options, as in `set={"epochs": 5}, column={"user": "email"}`.
    Without `models`, nothing is written. With it, this is the command: the directory's event log
    is read, and a model that looks much worse than the last one raises `HeldBack`.
    """
    from dualvae.training_job import TrainingJob
    from dualvae_training.reading import with_queries

    if events and models is None:
        raise UserError("An event log belongs to a model directory, so events= needs models=.")
    choices = _Choices.parse(
        {"preset": preset, "device": device, "seed": seed, "min_rating": min_rating}
    )
    named = [data] if isinstance(data, str) or not isinstance(data, Sequence) else data
    job = TrainingJob(
        *with_queries(named, items, sql, items_sql),
        None if models is None else Path(models).expanduser(),
        parse_settings(preset, parse_assignments("set", set), choices.seed, device),
        parse_assignments("column", column),
        choices.min_rating,
        force,
        events=events_url(events),
    )
    with warnings.catch_warnings(action="ignore"):
        if job.models is None:
            return Recommender(LiveModel(job.train_in_memory()))
        outcome = job.run("files" if if_changed else "always")
    version = outcome.manifest.version if outcome else None
    return load(job.models, version=version, events=job.events)
