"""How well users and items are served that training saw little or nothing of.

users SPLIT: a tenth of the users are left out, then scored from the same history.
items FOLDER: in a next-item folder, a tenth of the items keep only a few of their training rows.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas
from sklearn.feature_extraction.text import TfidfVectorizer

import dualvae
from benchmarks.harness import header, row, split_files
from benchmarks.next_item import with_recent
from dualvae_model.events.entries import Event
from dualvae_model.events.signals import Signal
from dualvae_training.reading import read_interactions
from dualvae_training.validation.evaluation import evaluate

KEPT_ROWS = (0, 1, 3, 10)


def read(path: Path) -> pandas.DataFrame:
    """The first two columns are the user and the item."""
    rows = pandas.read_csv(path, dtype=str)
    return rows.rename(columns=dict(zip(rows.columns, ("user", "item"), strict=False)))


def a_tenth(ids: pandas.Series) -> set[str]:
    return set(ids.drop_duplicates().sample(frac=0.1, random_state=0))


def new_users(split: Path, settings: list[str]) -> None:
    known, later = map(read, split_files(split))
    absent = a_tenth(known.user)
    test = read_interactions([later[later.user.isin(absent)]])[0]
    inside = evaluate(dualvae.train(known, set=settings), test)["recall@20"]
    recommender = dualvae.train(known[~known.user.isin(absent)], set=settings)
    for position, event in enumerate(known[known.user.isin(absent)].itertuples(), 1):
        recommender.live.apply(position, Event(event.user, event.item, Signal.INTEREST, position))
    outside = evaluate(recommender, test)["recall@20"]
    print(f"recall@20: {inside:.4f} trained in, {outside:.4f} left out ({outside / inside:.1%})")


def new_items(folder: Path, settings: list[str]) -> None:
    known, later = map(read, split_files(folder))
    items = pandas.read_csv(next(folder.glob("items.*")), dtype=str).fillna("")
    held = a_tenth(items["item"])
    asked = later[later["item"].isin(held)]
    # An item keeps its earliest rows, as a new product would have.
    numbers = known.time.astype(float).groupby(known["item"]).rank(method="first")
    tests = [read_interactions([rows])[0] for rows in (asked, later.sample(5000, random_state=0))]
    header("Training rows an item", f"hit rate@10 of its {len(asked):,} cases", "of all cases")
    for kept in KEPT_ROWS:
        rows = known[~known["item"].isin(held) | (numbers <= kept)]
        recommender = with_recent(
            dualvae.train(rows, items=items, set=settings).live.bundle, folder
        )
        rates = (evaluate(recommender, test, "exclude", [10])["recall@10"] for test in tests)
        row(kept, *(f"{rate:.4f}" for rate in rates))
        if not kept:
            for name, rate in tf_idf_hit_rates(recommender, items, asked).items():
                row(f"0, by TF-IDF neighbours of {name}", f"{rate:.4f}", "")


def tf_idf_hit_rates(recommender, items: pandas.DataFrame, asked: pandas.DataFrame):
    """Rank all unseen items by the cosine of their texts to those of the same histories."""
    texts = items.set_index("item").reindex(recommender.live.catalogue.ids).fillna("")
    vectors = TfidfVectorizer().fit_transform(texts.title + " " + texts.categories)
    hits = {"the whole history": [], "the last item": []}
    for case in asked.itertuples():
        history = recommender.live.history(case.user).sequence.items
        for found, sources in zip(hits.values(), (history, history[-1:]), strict=True):
            scores = vectors @ np.asarray(vectors[sources].sum(axis=0)).ravel()
            scores[history] = -1
            found.append((scores >= scores[recommender.item_index(case.item)]).sum() <= 10)
    return {name: np.mean(found) for name, found in hits.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["users", "items"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", default=[], help="passed on to train")
    options = parser.parse_args()
    (new_users if options.kind == "users" else new_items)(options.folder, options.set)


if __name__ == "__main__":
    main()
