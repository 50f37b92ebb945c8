"""Aspects are topics of items, with names that can be checked."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from dualvae_model.networks.settings import default
from dualvae_model.recommender import Recommender
from dualvae_model.store.bundle import Aspect
from dualvae_training.assembly.aspects import describe
from dualvae_training.dataset import ItemFacts
from dualvae_training.fitting.dualvae import Fit, schedule
from dualvae_training.fitting.topics import Texts

ITEMS = 60


def fitted_tops(user_items, texts=None, earlier=None):
    settings = replace(default(*user_items.shape, user_items.nnz), aspects=3, width=8)
    fit = Fit(user_items, settings, torch.device("cpu"), 0, earlier, texts)
    fit.run(user_items, schedule(1))
    return fit.items.frozen.probabilities.argmax(0).numpy()


@pytest.fixture(scope="module")
def user_items():
    """Three groups of 20 items. Item 0 has one user, who keeps to the last group."""
    groups = np.arange(150)[:, None] % 3 == np.arange(ITEMS) // 20
    dense = np.random.default_rng(0).random(groups.shape) < np.where(groups, 0.5, 0.01)
    dense[:, 0] = np.arange(150) == 2
    return csr_array(dense.astype(np.float32))


@pytest.mark.parametrize("by", ["categories", "titles"])
def test_a_rare_item_follows_its_text_and_not_its_one_user(user_items, by):
    categories = np.eye(3, dtype=np.float32)[np.arange(ITEMS) // 20]
    alike = categories @ categories.T - np.eye(ITEMS, dtype=np.float32)
    if by == "titles":
        categories *= 0
    texts = Texts(csr_array(categories), csr_array(0.7 * alike))
    alone, with_text = fitted_tops(user_items), fitted_tops(user_items, texts)
    assert alone[0] == alone[59] != alone[1]
    assert with_text[0] == with_text[1] != with_text[59]


@pytest.mark.parametrize("numbers", [[0, 1, 2], [2, 0, 1]])
def test_topics_keep_the_previous_models_numbers_also_for_items_it_lacked(user_items, numbers):
    expected = np.repeat(numbers, 20)
    earlier = np.eye(3, dtype=np.float32)[expected]
    earlier[::5] = 0
    assert (fitted_tops(user_items, earlier=earlier) == expected)[1:].all()


def test_a_users_probabilities_are_the_mean_of_their_items(shop):
    history = shop.history("42")
    own = shop.scorer.dualvae.item_probabilities[history.items[history.signals > 0]]
    np.testing.assert_allclose(Recommender(shop).taste("42"), own.mean(axis=0), atol=1e-5)


def described(*aspects, earlier=()):
    """Each aspect is a list of (title, categories, count)."""
    titles, categories, counts = zip(*(item for items in aspects for item in items), strict=True)
    tops = np.repeat(np.arange(len(aspects)), list(map(len, aspects)))
    facts = [ItemFacts(t, tuple(c.split())) for t, c in zip(titles, categories, strict=True)]
    before = [Aspect(key="k", name=n, size=1, typical_items=[], top_categories=[]) for n in earlier]
    probabilities = np.eye(len(aspects), dtype=np.float32)[tops]
    return describe(probabilities, np.array(counts), titles, facts, before or [None] * len(aspects))


OTHERS = [("Heat", "Drama", 50), ("Fargo", "Drama", 50), ("Up", "", 50)]


@pytest.mark.parametrize(
    ("items", "name"),
    [
        ([("Alien", "Horror", 6), ("Scream", "Horror", 5), ("Big", "", 9)], "Horror"),
        # Most of the items, but under half of the interactions.
        ([("Alien", "Horror", 6), ("Scream", "Horror", 5), ("Big", "", 20)], "Like Big and Alien"),
        # As common elsewhere.
        ([("Alien", "Drama", 6), ("Scream", "Drama", 5)], "Like Alien and Scream"),
        ([("Alien", "a173", 6), ("Scream", "a173", 5)], "Like Alien and Scream"),
        ([("RED BAG, 2 LB", "", 6), ("BLUE BAG, 4 LB", "", 5)], "Bag"),
        (
            [("Egg 6 Ct Pack", "", 6), ("Tea 9 Ct Pack", "", 5)],
            "Like Egg 6 Ct Pack and Tea 9 Ct Pack",
        ),
        ([("Alien (1979)", "Horror", 6), ("Jaws (1975)", "Horror", 5)], "Horror, 1970s"),
    ],
)
def test_a_name_covers_half_of_the_interactions_and_sets_the_aspect_apart(items, name):
    assert described(items, OTHERS)[0].name == name


def test_top_categories_are_common_inside_and_rarer_outside():
    items = [("A", "Drama War", 30), ("B", "Drama War Noir", 2), ("C", "Noir", 2), ("D", "", 50)]
    assert described(items, OTHERS)[0].top_categories == ["War"]


def test_no_two_names_have_the_same_words():
    twins = [[(title, "Romance Comedy", 5) for title in titles] for titles in ("AB", "CD", "EF")]
    names = [aspect.name for aspect in described(*twins, OTHERS)[:3]]
    assert len({frozenset(name.split(", ")) for name in names}) == 3
    assert all("Romance" in name or "Comedy" in name for name in names)


def test_a_name_is_kept_only_while_it_is_true():
    items = [("Alien", "Horror Space", 6), ("Sunshine", "Horror Space", 5)]
    for earlier, name in (("Space, Horror", "Space, Horror"), ("Horror, War", "Horror, Space")):
        assert described(items, OTHERS, earlier=[earlier, "Drama"])[0].name == name
