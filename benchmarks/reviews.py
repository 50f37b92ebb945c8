"""DGCLR beside tuned biases and tuned biased matrix factorisation, on the same 8:1:1 splits."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import header, row
from dualvae_model.networks.dgclr import Edges
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_training.reading import read_reviews
from dualvae_training.reviews.biases import Biases
from dualvae_training.reviews.encoding import text_vectors
from dualvae_training.reviews.fit import fit_reviews
from dualvae_training.reviews.graph import Graph, split_rows
from dualvae_training.reviews.pipeline import measure

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ABLATIONS = {
    "no FND": {"node_contrast": 0},
    "no FED": {"edge_contrast": 0},
    "semantic only": {"eta": 1},
    "structural only": {"eta": 0},
    "no attention": {"attention": False},
    "shuffled reviews": {},
}
RANKS, RIDGES, SWEEPS = (2, 8), (3, 5, 8, 12, 20), 8


def factorisation(training: Edges, biases: Biases, rank: int, ridge: float):
    """Alternating ridge regressions for each side's bias and factors together."""
    ends = (training.users, training.items)
    sides = [0.1 * torch.randn(size, rank + 1) for size in biases.sizes]
    for side in (1, 0) * SWEEPS:
        inputs = sides[1 - side][ends[1 - side]]
        targets, inputs[:, 0] = training.ratings - inputs[:, 0], 1
        penalties = torch.diag(torch.tensor([biases.ridges[side], *[ridge] * rank])).float()
        grams = penalties.repeat(biases.sizes[side], 1, 1)
        grams.index_add_(0, ends[side], inputs[:, :, None] * inputs[:, None])
        sums = torch.zeros_like(sides[side]).index_add_(0, ends[side], inputs * targets[:, None])
        sides[side] = torch.linalg.solve(grams, sums)

    def predict(pairs: Edges) -> torch.Tensor:
        users, items = sides[0][pairs.users], sides[1][pairs.items]
        return users[:, 0] + items[:, 0] + (users[:, 1:] * items[:, 1:]).sum(1)

    return predict


def one_split(reviews, vectors, seed: int, ablations: bool) -> dict[str, float]:
    split, settings = split_rows(len(vectors), seed), ReviewSettings()
    graph_of = partial(Graph, reviews, training=split.training, width=settings.width, device="cpu")
    graph = graph_of(vectors)
    model = fit_reviews(graph, split, settings, seed)
    errors = measure(model, graph, split)[0].mse
    training, validation, test = map(graph.edges, vars(split).values())
    fits = (factorisation(training, model.baseline, k, r) for k in RANKS for r in RIDGES)
    predict = min(fits, key=lambda predict: graph.error(predict(validation), validation))
    errors["tuned matrix factorisation"] = graph.error(predict(test), test)
    shuffled = graph_of(np.random.default_rng(seed).permutation(vectors))
    for name, changes in ABLATIONS.items() if ablations else ():
        used = graph if changes else shuffled
        model = fit_reviews(used, split, replace(settings, **changes), seed)
        errors[name] = measure(model, used, split)[0].mse["this model"]
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for this file's text vectors")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--ablations", type=int, default=5, help="on how many of the splits")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    reviews = read_reviews([options.file])[0]
    vectors = text_vectors(reviews.texts, ENCODER, options.cache)
    runs = [one_split(reviews, vectors, n, n < options.ablations) for n in range(options.splits)]
    header(options.file.name, "splits", "test MSE", "minus this model", "standard error", "ratio")
    for name in runs[0]:
        own, ours = np.array([(run[name], run["this model"]) for run in runs if name in run]).T
        error = (own - ours).std(ddof=len(own) > 1) / len(own) ** 0.5
        figures = (own.mean(), (own - ours).mean(), error, ours.mean() / own.mean())
        row(name, len(own), *(f"{figure:.4f}" for figure in figures))


if __name__ == "__main__":
    main()
