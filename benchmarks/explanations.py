"""Do the explanations fit the item and the person, steer the list, and cite what matters?"""

import argparse
import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize

import dualvae
from benchmarks.harness import header, row
from dualvae import Recommender
from dualvae_model.events.history import History, owners_of
from dualvae_model.explaining.parts import CITED_ITEMS
from dualvae_training.reading import read_items

WELL_KNOWN = 20  # Interactions.
LIST_LENGTH, PICKS, BOOST = 20, 5, 4


def interests(recommender: Recommender, user: str) -> np.ndarray:
    history = recommender.live.history(user)
    return history.items[history.signals > 0]


def sampled_users(recommender: Recommender, count: int) -> list[str]:
    """With enough history to leave some after the cited items are removed."""
    users = np.random.default_rng(0).permutation(list(recommender.live.users)).tolist()
    return [user for user in users if len(interests(recommender, user)) > 2 * CITED_ITEMS][:count]


def top_aspects(recommender: Recommender, least: int = 0) -> dict[str, int]:
    """By id, for the items with at least so many interactions."""
    items, tops = recommender.live.bundle.items, recommender.live.scorer.top_aspects.tolist()
    return {items.ids[index]: tops[index] for index in np.flatnonzero(items.counts >= least)}


def fit_and_steering(recommender: Recommender, users: list[str]) -> None:
    tops, scorer = top_aspects(recommender), recommender.live.scorer
    picks, tastes, boosts, mutes = [], [], [], []

    def of_aspect(user: str, aspect: int, factor: float) -> set[str]:
        items = recommender.recommend(user, n=LIST_LENGTH, boost=[f"{aspect}:{factor}"]).items
        return {listed.item for listed in items if tops[listed.item] == aspect}

    for user in users:
        items = recommender.recommend(user, n=LIST_LENGTH).items
        picks += [listed.aspect == tops[listed.item] for listed in items[:PICKS]]
        own = np.bincount(
            scorer.top_aspects[interests(recommender, user)], None, scorer.aspect_count
        )
        tastes.append(own[np.argmax(recommender.taste(user))] >= np.sort(own)[-2:].min())
        led = np.bincount([listed.aspect for listed in items], minlength=len(own))
        before = {listed.item for listed in items}
        for aspect in np.flatnonzero((own >= 3) & (2 * led < len(items))).tolist():
            boosts.append(bool(of_aspect(user, aspect, BOOST) - before))
        mutes.append(not of_aspect(user, int(led.argmax()), 0))
    header("Check", "share", "cases")
    for name, cases in {
        "A top-five pick's leading aspect is the item's own": picks,
        "A user's top aspect is one of the two that lead most of their history": tastes,
        f"A boost of {BOOST} adds an item of the aspect": boosts,
        "Muting the list's main aspect leaves none of its items": mutes,
    }.items():
        row(name, f"{np.mean(cases):.1%}" if cases else "", len(cases))


def fidelity(recommender: Recommender, users: list[str]) -> None:
    """The top pick's rank once three items are gone from a history that is otherwise the same."""
    live, random = recommender.live, np.random.default_rng(0)
    rows, everything = live.bundle.histories, np.arange(live.scorer.item_count, dtype=np.int32)
    pairs = (rows.items[rows.signals > 0], owners_of(rows.offsets)[rows.signals > 0])
    item_users = csr_array((np.ones(len(pairs[0])), pairs), (len(everything), len(rows)))
    item_users = normalize(item_users.sign())
    ranks: dict[str, list[int]] = {}
    for user in users:
        if not (listed := recommender.recommend(user, n=1).items):
            continue
        history, own = live.history(user), interests(recommender, user)
        pick, because = listed[0].item, recommender.explain(user, listed[0].item).because
        top, unseen = recommender.item_index(pick), np.delete(everything, history.items)
        cosines = (item_users[own] @ item_users[[top]].T).toarray().ravel()
        for kind, removed in {
            "The `because` items": [recommender.item_index(cited.item) for cited in because],
            "The nearest by cosine": own[np.argsort(-cosines)[:CITED_ITEMS]],
            "Random": random.permutation(own)[:CITED_ITEMS],
        }.items():
            kept = history.rows.take(np.flatnonzero(~np.isin(history.rows.items, removed)))
            scores = live.scorer.profile(History.of(kept, history.ordered)).scores(everything)
            ranks.setdefault(kind, []).append(1 + int((scores[unseen] > scores[top]).sum()))
    header("Removed", "median rank", "mean rank", f"leaves the top {LIST_LENGTH}")
    for kind, found in ranks.items():
        gone = np.mean(np.array(found) > LIST_LENGTH)
        row(kind, f"{np.median(found):g}", f"{np.mean(found):.1f}", f"{gone:.1%}")


def agreement_with_categories(recommender: Recommender, items_file: Path) -> None:
    """On the well-known items that have one category."""
    facts, tops = read_items(items_file)[0], top_aspects(recommender, WELL_KNOWN)
    if single := [i for i in tops if i in facts and len(facts[i].categories or ()) == 1]:
        categories = [facts[i].categories[0] for i in single]
        score = adjusted_mutual_info_score(categories, [tops[i] for i in single])
        print(f"\nAdjusted mutual information of aspect and category: {score:.3f}")


def words(recommender: Recommender, users: list[str]) -> None:
    header("Aspect", "items", "name")
    for number, aspect in enumerate(recommender.live.bundle.manifest.aspects):
        row(number, aspect.size, aspect.name)
    header("User", "one of their top five", "summary")
    random = np.random.default_rng(0)
    for user in users[:10]:
        for listed in random.permutation(recommender.recommend(user, n=PICKS).items)[:1]:
            row(user, listed.title or listed.item, recommender.explain(user, listed.item).summary)


def with_fewer_rows(data: Path, folder: Path) -> Path:
    """A copy of a text file, which needs 5% more rows to be whole."""
    with (gzip.open if data.suffix == ".gz" else open)(data, "rb") as file:
        first, *lines = file
    kept = np.random.default_rng(0).random(len(lines)) < 1 / 1.05
    copy = folder / data.name.removesuffix(".gz")
    copy.write_bytes(first + b"".join(lines[number] for number in np.flatnonzero(kept)))
    return copy


def retrained(data: Path, items: Path | None) -> Recommender:
    with TemporaryDirectory() as name:
        folder = Path(name)
        options = {"items": items, "models": folder / "models"}
        earlier = dualvae.train(with_fewer_rows(data, folder), seed=1, **options)
        before = top_aspects(earlier, WELL_KNOWN)
        recommender = Recommender(dualvae.train(data, force=True, **options).live)
    after = top_aspects(recommender)
    kept = np.mean([after[item] == aspect for item, aspect in before.items()])
    print(f"With 5% more rows and another seed, {kept:.1%} of well-known items keep their aspect")
    return recommender


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="an interactions file, or a model directory")
    parser.add_argument("--items", type=Path)
    parser.add_argument("--hide-items", action="store_true", help="use --items only to judge")
    parser.add_argument("--retrain", action="store_true", help="first train on fewer of the rows")
    parser.add_argument("--users", type=int, default=300)
    options = parser.parse_args()
    items = None if options.hide_items else options.items
    if options.data.is_dir():
        recommender = dualvae.load(options.data)
    elif options.retrain:
        recommender = retrained(options.data, items)
    else:
        recommender = dualvae.train(options.data, items=items)
    users = sampled_users(recommender, options.users)
    fit_and_steering(recommender, users)
    fidelity(recommender, users)
    if options.items:
        agreement_with_categories(recommender, options.items)
    words(recommender, users)


if __name__ == "__main__":
    main()
