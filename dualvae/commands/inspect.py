"""`dualvae inspect`: read as `train` does, show what was understood, and train nothing."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from dualvae.commands.terminal import say, show_table
from dualvae_model.events.signals import Vocabulary
from dualvae_service.settings import read_settings
from dualvae_training.dataset import ItemFacts
from dualvae_training.reading import Reading, Source, read_inputs


def run_inspection(
    data: Sequence[Source],
    items: Source | None,
    columns: Mapping[str, str],
    min_rating: float | None,
    as_json: bool,
) -> None:
    types = Vocabulary(read_settings().event_types)
    reading = read_inputs(data, items, columns=columns, min_rating=min_rating, event_types=types)
    counts, rows = _counts(reading), reading.report.first_rows
    for row in rows:
        if title := reading.listed.get(str(row["item"]), ItemFacts()).title:
            row["title"] = title
    if as_json:
        of_items = reading.items_report.summary() if reading.items_report else None
        print(json.dumps(counts | reading.report.summary() | {"items_file": of_items}))
        return
    say(*reading.lines())
    shown = {name: f"{n:,}" if isinstance(n, int) else n or "" for name, n in counts.items()}
    show_table(["", "understood"], [[name.replace("_", " "), text] for name, text in shown.items()])
    names = list(dict.fromkeys(name for row in rows for name in row))
    show_table(names, [[str(row.get(name, "")) for name in names] for row in rows])


def _counts(reading: Reading) -> dict[str, int | str | None]:
    data, nothing = reading.interactions, ItemFacts()
    listed = [reading.listed.get(item_id, nothing) for item_id in data.item_ids]
    both = list(zip(listed, (data.facts.get(one, nothing) for one in data.item_ids), strict=True))
    times = data.histories_table.times[~np.isnan(data.histories_table.times)]
    return {
        "users": len(data.user_ids),
        "anonymous_histories": data.history_count - len(data.user_ids),
        "items": len(data.item_ids),
        "titled_items": sum(bool(one.title or other.title) for one, other in both),
        "categorised_items": sum(bool(one.categories or other.categories) for one, other in both),
        "unavailable_items": sum(one.available is False for one in listed),
        "pairs": len(data.items),
        "rejections": len(data.items) - int(np.count_nonzero(data.signals)),
        "pairs_with_time": int(np.count_nonzero(~np.isnan(data.times))),
        "first_time": _moment(times.min()) if len(times) else None,
        "last_time": _moment(times.max()) if len(times) else None,
    }


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
