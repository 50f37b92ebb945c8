"""Train and serve a generated power-law set, beside a smaller real file in the same run."""

import argparse
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from benchmarks.harness import DUALVAE, header, load, row
from benchmarks.load import private_megabytes, running
from benchmarks.serving import Traffic
from dualvae_training.sample import power_law_pairs

STAGES = ("Reading", "Rows:", "Fitting", "Validating", "Finishing", "Linking", "Listing")
NAMES = dict(zip(STAGES, STAGES, strict=True)) | {
    "Rows:": "Starting",
    "Listing": "Listing, writing",
}


def timed_training(data: Path, models: Path) -> dict[str, float]:
    """Seconds by stage, from when each one's first line of progress appears."""
    command, starts = [*DUALVAE, "train", data, "--models", models], {"Importing": time.monotonic()}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        lines = []
        for line in run.stdout:
            lines.append(line)
            if name := NAMES.get(line.partition(" ")[0].strip()):
                starts.setdefault(name, time.monotonic())
    if run.returncode:
        raise SystemExit("".join(lines))
    seconds = np.diff([*starts.values(), time.monotonic()])
    # The largest of the children so far, which is why the smaller set goes first.
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    return dict(zip(starts, seconds, strict=True)) | {"All": seconds.sum(), "Peak GB": peak}


def timed_serving(models: Path, folder: Path) -> dict[str, float]:
    traffic = Traffic(load(models), indices=False)
    serve = [*DUALVAE, "serve", "--models", models, "--port", "PORT"]
    with running(serve, "/health/ready", folder) as server:
        first = server.load(traffic.gets("/recommend/{user}"), 3, once=True)
        return {
            "Seconds until ready": server.ready_seconds,
            "First GET /recommend a second": first.per_second,
            "POST /recommend a second": server.load(traffic.sessions(), 3).per_second,
            "Private MB a worker": private_megabytes(server.process.pid),
            "Bundle MB": sum(path.stat().st_size for path in models.glob("2*/*")) / 1e6,
        }


def write_pairs(path: Path, *sizes: int) -> None:
    pairs = power_law_pairs(*sizes)
    counts = [np.bincount(column) for column in pairs.T]
    print(
        f"{len(pairs):,} pairs; users, items: {[int(np.count_nonzero(c)) for c in counts]}",
        end="; ",
    )
    print(f"largest degrees: {[int(c.max()) for c in counts]}")
    duckdb.register("pairs", {"user_id": pairs[:, 0].copy(), "item_id": pairs[:, 1].copy()})
    duckdb.table("pairs").write_csv(str(path))
    duckdb.unregister("pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("smaller", type=Path, help="a file of interactions")
    parser.add_argument("--size", type=int, nargs=3, default=[12_000_000, 300_000, 200_000])
    parser.add_argument("--keep", type=Path, help="a new folder to leave the models in")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        folder.mkdir(exist_ok=True)
        small = timed_training(options.smaller, folder / "small")
        write_pairs(folder / "large.csv", *options.size)
        large = timed_training(folder / "large.csv", folder / "large")
        small |= timed_serving(folder / "small", Path(name))
        large |= timed_serving(folder / "large", Path(name))
    header("", options.smaller.parent.name, "generated", "ratio")
    for name in small:
        row(name, f"{small[name]:,.1f}", f"{large[name]:,.1f}", f"{large[name] / small[name]:.2f}")


if __name__ == "__main__":
    main()
