"""How much of the exact ranking the served lists hold, for a trained model directory."""

import argparse
from pathlib import Path

import numpy as np

import dualvae
from benchmarks.harness import header, row
from dualvae_model.arrays import best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.options import ListOptions

DEPTHS = (20, 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--lists", type=int, default=300, help="for each case")
    arguments = parser.parse_args()
    recommender, random = dualvae.load(arguments.models), np.random.default_rng(0)
    live, scorer = recommender.live, recommender.live.scorer
    user_ids, item_ids = list(live.users), np.array(live.catalogue.ids)

    def user(**options):
        return {"user": user_ids[random.integers(len(user_ids))], **options}

    def items(count):
        return random.choice(item_ids, min(count, 10_000), replace=False).tolist()

    def muted():
        asked = user()
        return asked | {"boost": [f"{np.argmax(recommender.taste(asked['user']))}:0"]}

    cases = {
        "a user": user,
        "seen=include": lambda: user(seen="include"),
        "one item, drawn uniformly": lambda: {"history": items(1)},
        "three items, drawn uniformly": lambda: {"history": items(3)},
        "many items excluded": lambda: user(exclude=items(len(item_ids) // 2)),
        "any aspect times 4": lambda: user(boost=[f"{random.integers(scorer.aspect_count)}:4"]),
        "own aspect muted": muted,
    }
    header("Case", *(f"exact top {depth} found" for depth in DEPTHS), "worst top 20")
    for name, case in cases.items():
        found = []
        for _ in range(arguments.lists):
            asked = case()
            served = [item.item for item in recommender.recommend(**asked, n=max(DEPTHS)).items]
            posted = [live.catalogue.index[item_id] for item_id in asked.pop("history", ())]
            history = live.history(asked.pop("user", None)).plus_chosen(posted)
            rules = Rules.of(ListOptions(**asked), live.catalogue, scorer)
            eligible = np.flatnonzero(rules.eligible(history)).astype(np.int32)
            scores = scorer.profile(history).scores(eligible, rules.boost)
            exact = item_ids[eligible[best(scores, max(DEPTHS))]]
            found.append([np.isin(exact[:depth], served[:depth]).mean() for depth in DEPTHS])
        row(name, *(f"{share:.2%}" for share in np.mean(found, axis=0)), f"{min(found)[0]:.0%}")


if __name__ == "__main__":
    main()
