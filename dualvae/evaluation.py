"""`dualvae evaluate`."""

import json
from collections.abc import Mapping
from pathlib import Path

from dualvae.terminal import note, show_table
from model.signals import vocabulary
from service.settings import read_settings
from service.state import current_model
from training.evaluation import evaluate
from training.reading import read_interactions


def run_evaluation(
    test: str,
    models: Path,
    events: str | None,
    columns: Mapping[str, str],
    min_rating: float | None,
    as_json: bool,
) -> None:
    live = current_model(models, events)
    types = vocabulary(read_settings().event_types)
    data, report = read_interactions(
        [test], columns=columns, min_rating=min_rating, event_types=types
    )
    note(*report.lines())
    figures = evaluate(live, data)
    if as_json:
        print(json.dumps(figures | {"model": live.version}))
    else:
        rows = [[k, f"{v:.4f}" if isinstance(v, float) else f"{v:,}"] for k, v in figures.items()]
        show_table(["model", live.version], rows)
