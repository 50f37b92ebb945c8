"""Accuracy, coverage, time and peak memory of dualvae beside its peers, on one split."""

import argparse
import json
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.harness import evaluate, header, measured, row, split_files, train

PAPER = "--preset paper"
OURS = {
    "default": "",
    "latents": "--set latent_weight=1",
    "links": "--set latent_weight=0",
    "no-nrc": "--set gamma=0",
    "paper": PAPER,
    "paper-no-add": f"{PAPER} --set user_aspects=false --set item_aspects=false",
    "paper-no-user-aspects": f"{PAPER} --set user_aspects=false",
    "paper-no-item-aspects": f"{PAPER} --set item_aspects=false",
    "paper-no-nrc": f"{PAPER} --set gamma=0",
    "paper-no-row-negatives": f"{PAPER} --set row_negatives=false",
    "paper-no-aspect-negatives": f"{PAPER} --set aspect_negatives=false",
    "paper-no-neighbourhoods": f"{PAPER} --set neighbourhood_positives=false",
}
PEERS = {
    "popularity": ["-"],
    "ALS": [f"{f},{r},{a}" for f in (32, 128) for r in (10, 30, 100) for a in (2, 6, 20)],
    "EASE": ["30", "100", "300", "1000"],
    "BiVAE": ["20,500,0.001"],
}
METRICS = ("recall@20", "ndcg@20", "coverage@20")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path, help="a folder with train.* and test.*")
    parser.add_argument(
        "--methods", nargs="+", choices=[*OURS, *PEERS], default=["default", *PEERS]
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="passed on to dualvae train")
    parser.add_argument("--ALS", nargs="+", metavar="FACTORS,REGULARIZATION,ALPHA")
    parser.add_argument("--EASE", nargs="+", metavar="RIDGE")
    parser.add_argument("--BiVAE", nargs="+", metavar="WIDTH,EPOCHS,RATE")
    options = parser.parse_args()
    header(options.split.name, *METRICS, "seconds", "peak GB")
    for method in options.methods:
        if method in PEERS:
            candidates = getattr(options, method, None) or PEERS[method]
            command = [sys.executable, "-m", "benchmarks.peers", method, options.split, *candidates]
            output, _, peak = measured(*command)
            run = json.loads(output.splitlines()[-1])
            report(f"{method} ({run['settings']})", [run | {"peak": peak}])
            continue
        flags = [*(f"--set={setting}" for setting in options.set), *OURS[method].split()]
        report(method, [run_ours(options.split, *flags, "--seed", n) for n in range(options.seeds)])


def run_ours(split: Path, *flags: object) -> dict[str, float]:
    data, test = split_files(split)
    with TemporaryDirectory() as folder:
        seconds, peak = train(data, Path(folder), *flags)
        return evaluate(test, Path(folder)) | {"seconds": seconds, "peak": peak}


def report(name: str, runs: list[dict[str, float]]) -> None:
    digits = dict.fromkeys(METRICS, 4) | {"seconds": 1, "peak": 2}
    means = (f"{mean(run[k] for run in runs):.{n}f}" for k, n in digits.items() if k in runs[0])
    row(name, *means)


if __name__ == "__main__":
    main()
