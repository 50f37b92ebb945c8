"""How well users and items that were left out of training are served.

users SPLIT: a tenth of the users are left out, then scored from the same history.
items FILE: a tenth of the items are left out, and given only their titles and categories.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import load, split_files, train
from dualvae_model.arrays import best
from dualvae_model.events.entries import Event
from dualvae_training.dataset import Interactions
from dualvae_training.reading import read_interactions
from dualvae_training.validation.evaluation import evaluate


def write_rows(path: Path, rows) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def pairs(data: Interactions, kept: np.ndarray) -> list[tuple[str, str]]:
    """The users' pairs of interest, in the order of the file."""
    rows = np.flatnonzero(kept & (data.signals > 0) & (data.histories < len(data.user_ids)))
    rows = rows[np.argsort(data.positions[rows])]
    return [(data.user_ids[data.histories[r]], data.item_ids[data.items[r]]) for r in rows]


def trained(folder: Path, rows: list[tuple[str, str]], *flags: object):
    folder.mkdir()
    train(write_rows(folder / "train.csv", [("user", "item"), *rows]), folder, *flags)
    return load(folder)


def new_users(split: Path, folder: Path) -> None:
    known, later = (pairs(read_interactions([path])[0], True) for path in split_files(split))
    users = sorted({user for user, _ in known})
    absent = set(np.random.default_rng(0).permutation(users)[: len(users) // 10])
    rows = [("user", "item"), *(pair for pair in later if pair[0] in absent)]
    test = read_interactions([write_rows(folder / "test.csv", rows)])[0]
    inside = evaluate(trained(folder / "with", known), test)["recall@20"]
    live = trained(folder / "without", [pair for pair in known if pair[0] not in absent])
    for position, pair in enumerate(pair for pair in known if pair[0] in absent):
        live.apply(position, Event(*pair, 1, np.nan))
    outside = evaluate(live, test)["recall@20"]
    print(f"recall@20: {inside:.4f} trained in, {outside:.4f} left out ({outside / inside:.1%})")


def new_items(file: Path, folder: Path) -> None:
    data = read_interactions([file])[0]
    absent = np.random.default_rng(0).random(len(data.item_ids)) < 0.1
    rows = [(i, f.title, "|".join(f.categories or ())) for i, f in data.facts.items()]
    items = write_rows(folder / "items.csv", [("item", "title", "categories"), *rows])
    live = trained(folder / "model", pairs(data, ~absent[data.items]), "--items", items)
    new = np.arange(live.first_new_item, live.scorer.item_count, dtype=np.int32)
    users = {user_id: row for row, user_id in enumerate(live.bundle.users.ids)}
    chose = np.zeros((len(users), len(new)), bool)
    for user_id, item_id in pairs(data, absent[data.items]):
        if user_id in users and item_id in live.catalogue.index:
            chose[users[user_id], live.catalogue.index[item_id] - live.first_new_item] = True
    scores = np.array([live.scorer.profile(live.history(u)).scores(new) for u in users])
    for label, (given, right) in {
        "each user's 20 best new items": (scores, chose),
        "each new item's 20 best users": (scores.T, chose.T),
    }.items():
        rows = np.flatnonzero(right.any(axis=1))
        precision = np.mean([right[row, best(given[row], 20)].mean() for row in rows])
        chance = right[rows].mean()
        print(f"{label}: precision {precision:.3f}, {precision / chance:.1f} times chance")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["users", "items"])
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        (new_users if options.kind == "users" else new_items)(options.path, Path(folder))


if __name__ == "__main__":
    main()
