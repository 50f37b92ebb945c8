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
from dualvae_training.logged import LogContents
from dualvae_training.pipeline import Inputs, prepare
from dualvae_training.reading import read_interactions
from dualvae_training.terms.data import TrainingData
from dualvae_training.validation.metrics import CUTOFFS, figures
from dualvae_training.validation.split import hold_out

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


def judge(scores: Scores, cases, item_count: int) -> dict[str, float]:
    """A case is a row of the matrix, or -1 for an unknown user; its seen items; and its truth."""

    def lists():
        for start in range(0, len(cases), 500):
            rows, seen, _ = zip(*cases[start : start + 500], strict=True)
            for items, line in zip(seen, scores(np.array(rows)), strict=True):
                line[items] = -np.inf
                yield best(line, max(CUTOFFS))

    return figures(lists(), [truth for _, _, truth in cases], item_count)


def main(name: str, folder: str, *candidates: str) -> None:
    train, test = (read_interactions([path])[0] for path in split_files(Path(folder)))
    everything, item_count = (
        prepare(Inputs(train, LogContents(""), {})).training,
        len(train.item_ids),
    )

    def fit(data: TrainingData, settings: str) -> Scores:
        """An unknown user gets the recently popular items, as from dualvae."""
        if name == "popularity":
            return lambda rows: np.tile(data.lately, (len(rows), 1))
        peer = {"ALS": als, "EASE": ease, "BiVAE": bivae}[name]
        scores = peer(data.user_items, *map(float, settings.split(",")))
        return lambda rows: np.where(rows[:, None] < 0, data.lately, scores(rows))

    def validated(settings: str) -> float:
        split = hold_out(train, everything, np.random.default_rng(0))
        cases = [(case.owner, case.history.items, case.targets) for case in split.cases]
        return judge(fit(everything.with_rows(split.fitted), settings), cases, item_count)[
            "ndcg@20"
        ]

    settings = max(candidates, key=validated) if len(candidates) > 1 else candidates[0]
    start = time.perf_counter()
    scores = fit(everything, settings)
    seconds = time.perf_counter() - start

    users, items = ({i: n for n, i in enumerate(ids)} for ids in (train.user_ids, train.item_ids))
    indices, cases = np.array([items.get(item_id, -1) for item_id in test.item_ids]), []
    for row, user_id in enumerate(test.user_ids):
        later, known = test.histories_table[row], users.get(user_id, -1)
        seen = train.histories_table[known].items if known >= 0 else later.items[:0]
        truth = indices[later.items[later.signals > 0]]
        if len(truth := truth[~np.isin(truth, seen)]):
            cases.append((known, seen, truth))
    print(json.dumps(judge(scores, cases, item_count) | {"seconds": seconds, "settings": settings}))


if __name__ == "__main__":
    main(*sys.argv[1:])
