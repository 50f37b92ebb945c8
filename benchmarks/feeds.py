"""What thirty feeds of 50,000 items cost a start and a training. It works on a copy.

python -m benchmarks.feeds MODELS
"""

import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from dualvae_model.events.entries import ItemChange
from dualvae_model.events.log import open_log
from dualvae_model.state import current_model
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.logged import read_log

ITEMS = 50_000


def feed(models: Path, days: int) -> None:
    trained = ModelDirectory(models).load().items.ids[:ITEMS]
    item_ids = [*trained, *(f"new-{number}" for number in range(len(trained), ITEMS))]
    with closing(open_log(models)) as log:
        for day in range(days):
            changes = []
            for number, item_id in enumerate(item_ids):
                fields = {
                    "title": f"Thing number {item_id}",
                    "categories": [f"c{number % 50}"],
                    "available": (number + day) % 7 > 0,
                }
                changes.append(ItemChange(item_id, fields, time.time()))
            log.append(changes)


def read_for_training(models: Path) -> None:
    with closing(open_log(models)) as log:
        read_log(log, ModelDirectory(models))


def measure(step: Callable[[Path], object], models: Path) -> str:
    started = time.process_time()
    step(models)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return f"{time.process_time() - started:.2f} s, {peak} MB"


def main(source: Path) -> None:
    # Each step has a new process, and so a peak of its own.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        models = Path(shutil.copytree(source, Path(folder, "models")))
        for label, days, step in (
            ("Loading after 30 feeds", 30, current_model),
            ("A training's read", 0, read_for_training),
            ("Loading after that", 0, current_model),
            ("The next read, one feed later", 1, read_for_training),
        ):
            pool.submit(feed, models, days).result()
            print(f"{label}: {pool.submit(measure, step, models).result()}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
