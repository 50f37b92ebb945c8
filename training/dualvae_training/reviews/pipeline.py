"""One training of the review model: split, fit, measure, take in every review, make a bundle."""

import time
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from dualvae_model.errors import UserError
from dualvae_model.reviews.bundle import (
    BANDS,
    Factor,
    HeldOut,
    Nodes,
    Quotes,
    RatingHead,
    ReviewBundle,
    ReviewManifest,
)
from dualvae_model.store.files import new_version
from dualvae_training.dataset import Reviews
from dualvae_training.fitting.devices import to_numpy
from dualvae_training.logged import LogContents
from dualvae_training.reviews.fit import Prediction, ReviewModel
from dualvae_training.reviews.graph import Graph, Split
from dualvae_training.reviews.quoting import WORDS, grouped, passage, word_scores

FEWEST_REVIEWS = 20


def require_enough(reviews: Reviews, split: Split) -> None:
    if len(reviews.ratings) < FEWEST_REVIEWS:
        raise UserError(
            f"Too little to learn from: {len(reviews.ratings)} review(s). Training needs at "
            f"least {FEWEST_REVIEWS}."
        )
    if not np.ptp(reviews.ratings[split.training]):
        raise UserError("The ratings are all the same, or nearly, so there is nothing to predict.")


@torch.no_grad()
def measure(model: ReviewModel, graph: Graph, split: Split) -> tuple[HeldOut, Prediction]:
    """On the test reviews, from a graph of the training reviews alone."""
    training, test = graph.edges(split.training), graph.edges(split.test)
    found = model.predict(model.embed(training), test.users, test.items)
    errors = {
        "this model": graph.error(found.ratings, test),
        "tuned biases": graph.error(model.baseline.predict(training, test), test),
        "mean rating": graph.error(torch.zeros_like(test.ratings), test),
    }
    correlations = torch.atleast_2d(found.shifts.T.corrcoef()).nan_to_num().tolist()
    return HeldOut(reviews=len(test), mse=errors, correlations=correlations), found


@torch.no_grad()
def assemble(
    reviews: Reviews,
    model: ReviewModel,
    graph: Graph,
    split: Split,
    log: LogContents,
    choices: dict[str, object],
) -> ReviewBundle:
    """Once the error is measured, the held-out reviews join the graph. No weight changes."""
    held_out, tested = measure(model, graph, split)
    rows, network, scale = (
        graph.ordered(np.arange(len(reviews.ratings))),
        model.network,
        graph.scale,
    )
    embedded, factors = model.embed(graph.edges(rows)), network.settings.factors
    written = np.array([bool(text) for text in reviews.texts])[rows]
    rows, weights = rows[written], to_numpy(embedded.edge_weights)[written]
    texts, leaders = [reviews.texts[row] for row in rows], weights.argmax(axis=1)
    scores = word_scores(texts, reviews.users[rows], leaders, factors)
    passages = [passage(t, scores[k]).encode() for t, k in zip(texts, leaders, strict=True)]
    heights = (reviews.ratings[rows] - scale.lowest) / (scale.highest - scale.lowest)
    bands = (heights * BANDS).astype(np.int64).clip(0, BANDS - 1)

    def nodes(ids: list[str], owners: np.ndarray, halves: Tensor, biases: Tensor) -> Nodes:
        groups = (owners[rows].astype(np.int64) * factors + leaders) * BANDS + bands
        quoted = grouped(groups, weights.max(axis=1), len(ids) * factors * BANDS)
        return Nodes(ids, to_numpy(halves), to_numpy(biases), *quoted)

    created = time.time()
    shares = np.bincount(leaders, minlength=factors) / max(len(leaders), 1)
    manifest = ReviewManifest(
        version=new_version(created),
        created=created,
        log_id=log.log_id,
        log_position=log.position,
        log_stamp=log.stamp,
        decimal_ids=sorted(log.decimal_ids),
        counts={
            "reviews": len(reviews.ratings),
            "with_text": len(rows),
            "users": len(reviews.user_ids),
            "items": len(reviews.item_ids),
        },
        settings=choices | asdict(network.settings),
        scale=scale,
        factors=[
            Factor(words=list(words)[:WORDS], review_share=share, mean_weight=weight)
            for words, share, weight in zip(
                scores, shares, tested.weights.mean(0).tolist(), strict=True
            )
        ],
        held_out=held_out,
    )
    second, last = network.second, network.last
    # Without attention, the logits are not used.
    used = torch.tensor([1.0, network.settings.attention], device=last.bias.device)
    head = (second.weight, second.bias, last.weight * used[:, None], last.bias * used)
    return ReviewBundle(
        manifest,
        nodes(reviews.user_ids, reviews.users, embedded.halves[0], embedded.biases[0]),
        nodes(reviews.item_ids, reviews.items, embedded.halves[1], embedded.biases[1]),
        RatingHead(*map(to_numpy, head)),
        Quotes(
            np.frombuffer(b"".join(passages), np.uint8),
            np.cumsum([0, *map(len, passages)]),
            reviews.users[rows],
            reviews.items[rows],
            reviews.ratings[rows],
        ),
    )
