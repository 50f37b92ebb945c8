"""Other recommenders, fitted and judged on the same pairs as dualvae.

Run as a module, it fits one peer and prints its figures, so that each has its own peak memory.
Given several settings, it first chooses among them on dualvae's own validation split.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.harness import split_files
from dualvae_model.arrays import best
from dualvae_training.fitting.popularity import popularity_of
from dualvae_training.reading import read_interactions
from dualvae_training.validation.metrics import CUTOFFS, figures
from dualvae_training.validation.split import histories_of, hold_out, interest_matrix

Scores = Callable[[np.ndarray], np.ndarray]  # From rows of the matrix to (rows, items).


def fit_als(user_items: csr_array, factors: float, regularization: float, alpha: float):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(int(factors), regularization, alpha, random_state=0)
        model.fit(csr_matrix(user_items), show_progress=False)
    return model


def als(user_items: csr_array, *settings: float) -> Scores:
    model = fit_als(user_items, *settings)
    return lambda rows: model.user_factors[rows] @ model.item_factors.T


def ease(user_items: csr_array, ridge: float) -> Scores:
    gram = (user_items.T @ user_items).toarray()
    gram[np.diag_indices_from(gram)] += ridge
    weights = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
    weights = np.ascontiguousarray(weights.T if weights.flags.f_contiguous else weights)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return lambda rows: user_items[rows] @ weights


def cornac_data(user_items: csr_array):
    from cornac.data import Dataset

    users, items = user_items.shape
    names = [{str(index): index for index in range(count)} for count in (users, items)]
    pairs = (*(axis.astype(int) for axis in user_items.nonzero()), np.ones(user_items.nnz))
    return Dataset(users, items, *names, pairs, seed=0)


def bivae(user_items: csr_array, width: float, epochs: float, rate: float) -> Scores:
    from cornac.models import BiVAECF

    shape = {"k": int(width), "encoder_structure": [2 * int(width)]}
    model = BiVAECF(
        **shape, n_epochs=int(epochs), learning_rate=rate, batch_size=128, use_gpu=False, seed=0
    )
    network = model.fit(cornac_data(user_items)).bivae
    return lambda rows: (network.mu_theta[rows] @ network.mu_beta.T).numpy()


def judge(scores: Scores, rows, seen, truths, item_count: int) -> dict[str, float]:
    def lists():
        for start in range(0, len(rows), 500):
            part = rows[start : start + 500]
            for row, line in zip(part, scores(part), strict=True):
                line[seen[row].items] = -np.inf
                yield best(line, max(CUTOFFS))

    return figures(lists(), truths, item_count)


def main(name: str, folder: str, *candidates: str) -> None:
    train, test = (read_interactions([path])[0] for path in split_files(Path(folder)))
    everything, item_count = np.ones(len(train.items), bool), len(train.item_ids)

    def fit(kept: np.ndarray, settings: str) -> Scores:
        if name == "popularity":
            lately = popularity_of(train, kept).lately
            return lambda rows: np.tile(lately, (len(rows), 1))
        peer = {"ALS": als, "EASE": ease, "BiVAE": bivae}[name]
        return peer(interest_matrix(train, kept), *map(float, settings.split(",")))

    def validated(settings: str) -> float:
        split = hold_out(train, np.random.default_rng(0))
        kept, held = (
            histories_of(train, m, train.history_count) for m in (~split.held, split.held)
        )
        truths = [held[row].items for row in split.judged]
        return judge(fit(split.fitted, settings), split.judged, kept, truths, item_count)["ndcg@20"]

    settings = max(candidates, key=validated) if len(candidates) > 1 else candidates[0]
    start = time.perf_counter()
    scores = fit(everything, settings)
    seconds = time.perf_counter() - start

    users, items = ({i: n for n, i in enumerate(ids)} for ids in (train.user_ids, train.item_ids))
    indices = np.array([items.get(item_id, -1) for item_id in test.item_ids])
    seen = histories_of(train, everything, len(users))
    tested = histories_of(test, test.signals > 0, len(test.user_ids))
    truths = {}
    for row, user_id in enumerate(test.user_ids):
        truth = indices[tested[row].items]
        if len(truth := truth[~np.isin(truth, seen[users[user_id]].items)]):
            truths[users[user_id]] = truth
    result = judge(scores, np.array(list(truths)), seen, list(truths.values()), item_count)
    print(json.dumps(result | {"seconds": seconds, "settings": settings}))


if __name__ == "__main__":
    main(*sys.argv[1:])
