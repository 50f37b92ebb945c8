"""What the benchmarks share: running the command, measuring a process, printing a table."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from dualvae_model.live import LiveModel
from dualvae_model.state import current_model

DUALVAE = [sys.executable, "-m", "dualvae"]

# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def measured(*command: object) -> tuple[str, float, float]:
    """A command's output, its seconds, and its peak memory in GB (on Linux)."""
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(result.stderr)
    output, _, peak = result.stdout.rstrip().rpartition("\n")
    return output, time.perf_counter() - start, int(peak) * 1024 / 1e9


def split_files(folder: Path) -> tuple[Path, Path]:
    return next(folder.glob("train.*")), next(folder.glob("test.*"))


def train(data: Path, models: Path, *flags: object) -> tuple[float, float]:
    return measured(*DUALVAE, "train", data, "--models", models, *flags)[1:]


def evaluate(test: Path, models: Path) -> dict[str, float]:
    return json.loads(measured(*DUALVAE, "evaluate", test, "--models", models, "--json")[0])


def load(models: Path) -> LiveModel:
    return current_model(models)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: Sequence[str]) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
