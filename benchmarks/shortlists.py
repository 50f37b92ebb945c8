"""How much of the exact ranking the served lists hold, for a trained model directory."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.harness import header, load, row
from dualvae_model.arrays import best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import NO_HISTORY
from dualvae_model.options import ListOptions
from dualvae_model.retrieval.ranking import ranking

DEPTHS = (20, 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--users", type=int, default=300)
    options = parser.parse_args()
    live, random = load(options.models), np.random.default_rng(0)
    item_count, aspects = live.scorer.item_count, live.scorer.aspect_count
    anything = np.ones(item_count, bool)

    def user():
        return live.history(live.bundle.users.ids[random.integers(len(live.bundle.users.ids))])

    def session(length):
        return NO_HISTORY.plus([(item, 1, 0) for item in random.permutation(user().items)[:length]])

    def boosted(history, factor, own):
        probabilities = live.scorer.weights.item_probabilities[history.items].sum(axis=0)
        aspect = probabilities.argmax() if own else random.integers(aspects)
        boost = ListOptions(boost=[f"{aspect}:{factor}"]).factors(aspects)
        return history, Rules(anything, boost=boost)

    cases = {
        "plain": lambda: (user(), Rules(anything)),
        "seen=include": lambda: (user(), Rules(anything, seen="include")),
        "one-item history": lambda: (session(1), Rules(anything)),
        "three-item history": lambda: (session(3), Rules(anything)),
        "half of the items allowed": lambda: (user(), Rules(random.random(item_count) < 0.5)),
        "a tenth allowed": lambda: (user(), Rules(random.random(item_count) < 0.1)),
        "any aspect times 4": lambda: boosted(user(), 4, own=False),
        "own aspect muted": lambda: boosted(user(), 0, own=True),
    }
    header("Case", *(f"exact top {depth} found" for depth in DEPTHS))
    for name, case in cases.items():
        found = []
        for _ in range(options.users):
            history, rules = case()
            profile = live.scorer.profile(history)
            items = np.flatnonzero(rules.eligible(history)).astype(np.int32)
            exact = items[best(profile.scored(items, rules.boost)[0], max(DEPTHS))]
            served = ranking(live.scorer, history, rules, max(DEPTHS)).items
            found.append([np.isin(exact[:depth], served[:depth]).mean() for depth in DEPTHS])
        row(name, *(f"{share:.2%}" for share in np.mean(found, axis=0)))


if __name__ == "__main__":
    main()
