"""What each factor is about, in the reviewers' own words."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices, Places, best
from dualvae_model.reviews.ratings import unescaped
from dualvae_training.words import term_matrix, title_words

WORDS = 8
# A word that few people use could give one of them away.
FEWEST_AUTHORS = 3
LEAST_LIFT = 1.5
LONGEST_QUOTE = 200
_BREAK = re.compile(r"(?<=[.!?])(?:\s+|(?=[A-Z]))|\n")


def word_scores(
    texts: Sequence[str], authors: Indices, leaders: Places, factors: int
) -> list[dict[str, float]]:
    """For each factor, the words that are commoner in the reviews it leads, most telling first."""
    bags, words = term_matrix([title_words(unescaped(text)) for text in texts])
    by_author = csr_array(
        (np.ones(len(texts), np.float32), (authors, np.arange(len(texts)))),
        shape=(authors.max(initial=0) + 1, len(texts)),
    )
    shared = np.bincount((by_author @ bags).indices, minlength=len(words)) >= FEWEST_AUTHORS
    # Each review counts once, or a factor of long reviews would stand out by "the" and "but".
    members = (leaders[:, None] == np.arange(factors)) / np.maximum(bags.sum(axis=1), 1)[:, None]
    totals = (bags.T @ members).T + 1e-12
    inside, overall = totals / totals.sum(axis=1, keepdims=True), totals.sum(axis=0) / totals.sum()
    telling = inside * np.log(inside / overall / LEAST_LIFT) * (shared & (totals > 1e-9))
    return [
        {words[word]: float(row[word]) for word in best(row, 1000) if row[word] > 0}
        for row in telling
    ]


def passage(text: str, scores: dict[str, float]) -> str:
    """A short text whole; else its most telling sentence, cut to an ellipsis if it is too long."""
    if len(text) <= LONGEST_QUOTE:
        return text

    def merit(sentence: str) -> tuple[bool, float]:
        words = title_words(sentence)
        fits = len(sentence) <= LONGEST_QUOTE and len(words) >= 4
        return fits, sum(scores.get(word, 0) ** 0.5 for word in set(words)) / (len(words) + 20)

    sentence = max(filter(None, map(str.strip, _BREAK.split(text))), key=merit)
    if len(sentence) <= LONGEST_QUOTE:
        return sentence
    head = sentence[:LONGEST_QUOTE]
    return (head.rpartition(" ")[0].rstrip(" ,") or head[:-1]) + "…"


def grouped(groups: Places, strengths: Floats, count: int) -> tuple[Indices, Indices]:
    """The offsets of `count` groups, and their members with the strongest first."""
    order = np.lexsort((-strengths, groups))
    offsets = np.searchsorted(groups[order], np.arange(count + 1))
    return offsets.astype(np.int32), order.astype(np.int32)
