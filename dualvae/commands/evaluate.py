"""`dualvae evaluate`."""

import json
from collections.abc import Mapping
from pathlib import Path

from dualvae.commands.terminal import note, show_table
from dualvae.loading import load
from dualvae_model.events.signals import Vocabulary
from dualvae_model.options import Seen
from dualvae_service.settings import read_settings
from dualvae_training.reading import read_interactions
from dualvae_training.validation.evaluation import evaluate


def run_evaluation(
    test: str,
    models: Path,
    events: str | None,
    version: str | None,
    columns: Mapping[str, str],
    min_rating: float | None,
    as_json: bool,
    seen: Seen,
    cutoffs: list[int],
) -> None:
    recommender = load(models, version=version, events=events)
    live = recommender.live
    types = Vocabulary(read_settings().event_types)
    data, report = read_interactions(
        [test],
        columns=columns,
        min_rating=min_rating,
        event_types=types,
        known_items=live.catalogue.index,
        rating_rule=live.bundle.manifest.rating_rule,
    )
    note(*report.lines())
    figures = evaluate(recommender, data, seen, cutoffs)
    if as_json:
        print(json.dumps(figures | {"model": live.version}))
    else:
        rows = [[k, f"{v:.4f}" if isinstance(v, float) else f"{v:,}"] for k, v in figures.items()]
        show_table(["model", live.version], rows)
