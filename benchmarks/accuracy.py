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
    "latents-no-nrc": "--set latent_weight=1 --set gamma=0",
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
    "BiVAE": ["20,100"],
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
    parser.add_argument("--BiVAE", nargs="+", metavar="WIDTH,EPOCHS")
    options = parser.parse_args()
    data, test = split_files(options.split)
    header(options.split.name, *METRICS, "seconds", "peak GB")
    for method in options.methods:
        runs = []
        if method in PEERS:
            candidates = getattr(options, method, None) or PEERS[method]
            command = [sys.executable, "-m", "benchmarks.peers", method, options.split, *candidates]
            output, _, peak = measured(*command)
            runs.append(json.loads(output.splitlines()[-1]) | {"peak": peak})
            method += f" ({runs[0]['settings']})"
        else:
            flags = [*(f"--set={setting}" for setting in options.set), *OURS[method].split()]
            for seed in range(options.seeds):
                with TemporaryDirectory() as models:
                    seconds, peak = train(data, Path(models), "--seed", seed, *flags)
                    runs.append(evaluate(test, Path(models)) | {"seconds": seconds, "peak": peak})
        means = {name: mean(run[name] for run in runs) for name in (*METRICS, "seconds", "peak")}
        row(
            method,
            *(f"{means[m]:.4f}" for m in METRICS),
            f"{means['seconds']:.1f}",
            f"{means['peak']:.2f}",
        )


if __name__ == "__main__":
    main()
