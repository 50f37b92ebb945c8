"""Are the explanations true, meaningful, steerable and stable? On one split's training file."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize

from benchmarks.harness import evaluate, header, load, row, split_files, train
from benchmarks.peers import fit_als
from dualvae_model.events.history import NO_HISTORY
from dualvae_model.explaining.parts import CITED_ITEMS, break_down
from dualvae_model.live import LiveModel
from dualvae_model.recommender import Recommender
from dualvae_training.reading import read_items

USERS = 500
WELL_KNOWN = 20


def sampled_users(live: LiveModel) -> np.ndarray:
    enough = np.flatnonzero(np.diff(live.bundle.histories.offsets) > 2 * CITED_ITEMS)
    return np.random.default_rng(0).permutation(enough)[:USERS]


def fidelity(live: LiveModel, als_settings: list[float]) -> None:
    histories, item_count = live.bundle.histories, live.scorer.item_count
    ones = np.ones(len(histories.items), np.float32)
    parts = (ones, histories.items.copy(), histories.offsets.astype(np.int32))
    matrix = csr_array(parts, shape=(len(parts[2]) - 1, item_count))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    als, unit_items = fit_als(matrix, *als_settings), normalize(matrix.T.tocsr())
    everything = np.arange(item_count, dtype=np.int32)

    def profile(items):
        return live.scorer.profile(NO_HISTORY.plus([(item, 1, 0) for item in items]))

    def als_row(items):
        return csr_matrix((ones[: len(items)], items, [0, len(items)]), shape=(1, item_count))

    models = {
        "dualvae": (
            lambda items: profile(items).scores(everything),
            lambda items, top: [r.item for r in break_down(profile(items), top, None).citations],
        ),
        "implicit ALS": (
            lambda items: als.item_factors @ als.recalculate_user(0, als_row(items)),
            lambda items, top: [
                i for i, _ in als.explain(0, als_row(items), top, N=CITED_ITEMS)[1]
            ],
        ),
    }
    header("Fidelity", "removed", "median rank", "mean rank", "leaves the top 20")
    for name, (score, explain) in models.items():
        ranks, random = {}, np.random.default_rng(0)
        for user in sampled_users(live):
            items = histories[user].items
            unseen = np.delete(everything, items)
            top = int(unseen[score(items)[unseen].argmax()])
            cosines = (unit_items[items] @ unit_items[[top]].T).toarray().ravel()
            for kind, removed in {
                "its explanation": explain(items, top),
                "random": random.permutation(items)[:CITED_ITEMS],
                "most popular": items[np.argsort(-live.bundle.items.counts[items])[:CITED_ITEMS]],
                "nearest by cosine": items[np.argsort(-cosines)[:CITED_ITEMS]],
            }.items():
                scores = score(items[~np.isin(items, removed)])
                ranks.setdefault(kind, []).append(1 + (scores[unseen] > scores[top]).sum())
        for kind, found in ranks.items():
            gone = np.mean(np.array(found) > 20)
            row(name, kind, f"{np.median(found):.0f}", f"{np.mean(found):.1f}", f"{gone:.1%}")


def top_aspects(live: LiveModel) -> dict[str, int]:
    tops, items = live.scorer.dualvae.item_probabilities.argmax(axis=1), live.bundle.items
    return {items.ids[index]: tops[index] for index in np.flatnonzero(items.counts >= WELL_KNOWN)}


def meaning(live: LiveModel, items_file: Path | None) -> None:
    sizes = np.array([aspect.size for aspect in live.bundle.manifest.aspects])
    shares = sizes / sizes.sum()
    print(f"\nAspects lead {shares.min():.1%} to {shares.max():.1%} of the items")
    if items_file:
        facts, tops = read_items(items_file)[0], top_aspects(live)
        single = [i for i in tops if len(facts[i].categories or ()) == 1]
        genres = [facts[i].categories[0] for i in single]
        score = adjusted_mutual_info_score(genres, [tops[i] for i in single])
        print(f"Adjusted mutual information with categories: {score:.3f}")


def steering(live: LiveModel) -> None:
    users, factors = sampled_users(live), (0, 0.5, 1, 2, 4)

    def lists(boost):
        user_ids = [live.bundle.users.ids[user] for user in users]
        pages = [row.ranked for row in Recommender(live).lists(user_ids, boost=boost)]
        return np.array([page.items for page in pages]), np.array([page.aspects for page in pages])

    items, leaders = lists([])
    header("Aspect", *(f"share at boost {factor}" for factor in factors), "removed by muting")
    for aspect in range(live.scorer.aspect_count):
        boosted = [lists([f"{aspect}:{factor}"]) for factor in factors]
        stays = (items[:, :, None] == boosted[0][0][:, None]).any(axis=2)[leaders == aspect]
        removed = f"{1 - stays.mean():.1%}" if len(stays) else "led none"
        row(aspect, *(f"{(led == aspect).mean():.1%}" for _, led in boosted), removed)


def stability(data: Path, test: Path, folder: Path) -> None:
    duckdb.read_csv(str(data), all_varchar=True).create("pairs")
    duckdb.sql("FROM pairs WHERE hash(rowid) % 21 > 0").write_csv(str(folder / "less.csv"))
    train(folder / "less.csv", folder / "grown")
    before = top_aspects(load(folder / "grown"))
    train(data, folder / "grown", "--seed", 1)
    after = top_aspects(load(folder / "grown"))
    kept = np.mean([after[item_id] == aspect for item_id, aspect in before.items()])
    print(f"\nWith 5% more data and another seed, {kept:.1%} of items keep their top aspect")
    print(f"The retrained model's recall@20 is {evaluate(test, folder / 'grown')['recall@20']:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path, help="a folder with train.* and perhaps items.csv")
    parser.add_argument("--ALS", default="64,30,2", metavar="FACTORS,REGULARIZATION,ALPHA")
    options = parser.parse_args()
    data, test = split_files(options.split)
    with TemporaryDirectory() as name:
        folder = Path(name)
        train(data, folder / "fresh")
        live = load(folder / "fresh")
        fidelity(live, list(map(float, options.ALS.split(","))))
        meaning(live, next(options.split.glob("items.*"), None))
        steering(live)
        stability(data, test, folder)
        print(f"A fresh model's recall@20 is {evaluate(test, folder / 'fresh')['recall@20']:.4f}")


if __name__ == "__main__":
    main()
