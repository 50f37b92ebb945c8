"""Predicting the next item, click or basket, by the protocols of the published work.

The folder has `train.*`, `test.*`, and perhaps `items.*` and `recent.*`. A user's `recent` rows
arrive after training, as events. A test file with no users holds sessions.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import duckdb

import dualvae
from benchmarks.harness import header, row, split_files, train
from dualvae_model.events.entries import Event
from dualvae_model.events.signals import Signal
from dualvae_model.live import LiveModel
from dualvae_model.recommender import Recommender
from dualvae_training.reading import read_interactions
from dualvae_training.validation.evaluation import evaluate


def with_recent(bundle, folder: Path) -> Recommender:
    live = LiveModel(bundle)
    for path in folder.glob("recent.*"):
        rows = duckdb.read_csv(str(path), all_varchar=True).select("user, item, time").fetchall()
        for position, (user, item, time) in enumerate(rows, 1):
            live.apply(position, Event(user, item, Signal.INTEREST, float(time)))
    return Recommender(live)


def figures(bundle, folder: Path, test, seen: str, n: int) -> list[float]:
    """A test item that the user has seen is a miss for a list that leaves seen items out."""
    found = evaluate(with_recent(bundle, folder), test, seen, [n])
    missed = found["already_seen_pairs"] if seen == "exclude" else 0
    share = found["users"] / (found["users"] + missed)
    return [share * found[f"{name}@{n}"] for name in ("recall", "ndcg", "mrr")]


def without(bundle, term: str):
    """The same model with one term's weight at zero, and nothing tuned again."""
    blend = bundle.manifest.blend
    blend = blend.model_copy(update={"weights": blend.weights | {term: 0}})
    manifest = bundle.manifest.model_copy(update={"blend": blend})
    return replace(bundle, manifest=manifest, stored_lists=None)


def shuffle_ties(folder: Path, out: Path) -> Path:
    """Deal each user's rows of one moment in a random order, and split them again."""
    parts = [next(folder.glob(f"{name}.*")) for name in ("train", "recent", "test")]
    duckdb.read_csv(list(map(str, parts)), all_varchar=True).create("rows")
    ordered = duckdb.sql(
        "SELECT *, row_number() OVER (PARTITION BY user ORDER BY time::DOUBLE DESC, "
        "hash(user, item)) AS from_end FROM rows ORDER BY user, from_end DESC"
    )
    for name, rule in (("train", "> 2"), ("recent", "= 2"), ("test", "= 1")):
        part = ordered.filter(f"from_end {rule}").select("user, item, time")
        part.write_csv(str(out / f"{name}.csv"))
    for items in folder.glob("items.*"):
        shutil.copy(items, out)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seen", choices=["exclude", "include"], default="exclude")
    parser.add_argument("-n", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-items", action="store_true", help="leave the items file out")
    parser.add_argument("--shuffle-ties", action="store_true")
    parser.add_argument("--terms", action="store_true", help="also leave out each term, in seed 0")
    options = parser.parse_args()
    names = (f"{name}@{options.n}" for name in ("recall", "ndcg", "mrr"))
    header(options.folder.name, *names, "seconds", "peak GB")
    with TemporaryDirectory() as name:
        scratch, runs = Path(name), []
        folder = shuffle_ties(options.folder, scratch) if options.shuffle_ties else options.folder
        data, test_file = split_files(folder)
        test = read_interactions([test_file])[0]
        items = [] if options.no_items else [f"--items={path}" for path in folder.glob("items.*")]
        for seed in range(options.seeds):
            cost = train(data, scratch / str(seed), *items, "--seed", seed)
            bundle = dualvae.load(scratch / str(seed)).live.bundle
            runs.append([*figures(bundle, folder, test, options.seen, options.n), *cost])
            row(f"seed {seed}", *(f"{value:.4f}" for value in runs[-1]))
            for term in bundle.manifest.blend.weights if options.terms and not seed else ():
                found = figures(without(bundle, term), folder, test, options.seen, options.n)
                row(f"without {term}", *(f"{value:.4f}" for value in found))
        row("mean", *(f"{mean(column):.4f}" for column in zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
