"""The review model, on text vectors made up here."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity, leaky_relu

from dualvae_model.errors import UserError
from dualvae_model.networks import dgclr
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_model.reviews.ratings import Ratings
from dualvae_training.logged import LogContents
from dualvae_training.reading import read_reviews
from dualvae_training.reviews.fit import fit_reviews
from dualvae_training.reviews.graph import Graph, split_rows
from dualvae_training.reviews.pipeline import assemble, measure, require_enough
from dualvae_training.reviews.quoting import LONGEST_QUOTE, passage
from tests.harness import DEVICES

QUICK = ReviewSettings(width=8, factors=2, steps=10)


@pytest.fixture(scope="module")
def reviews(reviews_file):
    return read_reviews([reviews_file])[0]


def vectors_for(reviews):
    noise = np.random.default_rng(0).normal(size=(len(reviews.texts), 12))
    return (noise * np.array([bool(text) for text in reviews.texts])[:, None]).astype(np.float16)


def fitted(reviews, vectors, settings=QUICK, device="cpu"):
    split = split_rows(len(vectors), 0)
    graph = Graph(reviews, vectors, split.training, settings.width, torch.device(device))
    return fit_reviews(graph, split, settings, 0), graph, split


@torch.no_grad()
def every_prediction(model, graph, rows):
    edges = graph.edges(rows)
    pairs = torch.cartesian_prod(*map(torch.arange, graph.sizes)).to(edges.users.device)
    found = model.predict(model.embed(edges), *pairs.T)
    return graph.scale.mean + graph.scale.deviation * found.ratings.view(graph.sizes).cpu().numpy()


def test_messages_follow_the_equations(monkeypatch):
    monkeypatch.setattr(dgclr, "EDGES_AT_ONCE", 3)
    torch.manual_seed(0)
    ends, levels = torch.randint(5, (2, 30)), torch.randint(dgclr.LEVELS, (30,)).sort().values
    edges = dgclr.Edges(*ends, levels, levels.float(), torch.randn(30, 8))
    settings = replace(QUICK, layers=2)
    network = dgclr.Network(torch.randn(2, 5, 8), 1, torch.randn(2, 8), settings).eval()
    reviews, nodes, outputs = network.project(edges.texts), list(network.ids), []
    for layer in network.layers:
        semantic = cosine_similarity(reviews, network.prototypes, dim=-1) / settings.tau
        structural = cosine_similarity(nodes[0][ends[0]], nodes[1][ends[1]], dim=-1) / settings.tau
        weights = 0.7 * semantic.softmax(1) + 0.3 * structural.softmax(1)
        sums = torch.zeros(2, 5, 2, 4)
        for edge, side, k in np.ndindex(30, 2, 2):
            degrees = [weights[ends[end] == ends[end, edge], k].sum() for end in range(2)]
            message = reviews[edge, k] @ layer.by_level[side, levels[edge], k]
            message = message + nodes[1 - side][ends[1 - side, edge], k]
            scale = weights[edge, k] / (degrees[0] * degrees[1]).sqrt()
            sums[side, ends[side, edge], k] += scale * message
        nodes = torch.einsum("snkc,skcd->snkd", leaky_relu(sums, dgclr.SLOPE), layer.output)
        outputs.append(nodes)
    found, found_weights = network.propagate(edges)
    torch.testing.assert_close(torch.stack(found), sum(outputs) / 2, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(found_weights, weights, atol=1e-3, rtol=1e-3)


def test_the_test_rows_texts_and_ratings_change_no_prediction(reviews):
    def predictions(changed):
        vectors, ratings = vectors_for(reviews), reviews.ratings.copy()
        vectors[changed], ratings[changed] = 3, 9 - ratings[changed]
        model, graph, split = fitted(replace(reviews, ratings=ratings), vectors)
        tested = measure(model, graph, split)[1].ratings[graph.ordered(split.test).argsort()]
        return np.append(every_prediction(model, graph, split.training), tested)

    split = split_rows(len(reviews.texts), 0)
    original = predictions([])
    np.testing.assert_allclose(predictions(split.test), original, atol=1e-5)
    assert not np.allclose(predictions(split.training[:5]), original, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "changes", [{}, {"attention": False}, {"layers": 2, "sampled_edges": 300}, {"factors": 1}]
)
def test_the_services_prediction_is_the_networks(reviews, changes, device):
    model, graph, split = fitted(reviews, vectors_for(reviews), replace(QUICK, **changes), device)
    ratings = Ratings(assemble(reviews, model, graph, split, LogContents("log"), {}))
    expected = every_prediction(model, graph, np.arange(len(reviews.texts)))[::9]
    served = [[np.dot(*ratings.predict(u, i)) for i in range(80)] for u in range(0, 200, 9)]
    np.testing.assert_allclose(served, expected, atol=1e-4)


def test_another_scale_gives_the_same_model(reviews):
    def error(ratings):
        found = fitted(replace(reviews, ratings=ratings), vectors_for(reviews))
        return measure(*found)[0].mse["this model"]

    assert error(20 * reviews.ratings - 60) == pytest.approx(400 * error(reviews.ratings), rel=1e-3)


def test_ratings_with_no_text_at_all_still_train(reviews):
    silent = replace(reviews, texts=[""] * len(reviews.texts))
    bundle = assemble(silent, *fitted(silent, vectors_for(silent)), LogContents("log"), {})
    errors = bundle.manifest.held_out.mse
    assert errors["this model"] < 0.5 * errors["mean rating"]
    assert Ratings(bundle).quotes(bundle.items, 0, {}) == [[], []]


def test_too_few_or_constant_ratings_are_refused(reviews):
    for ratings, cause in ((reviews.ratings[:19], "Too little"), (0 * reviews.ratings, "same")):
        with pytest.raises(UserError, match=cause):
            require_enough(replace(reviews, ratings=ratings), split_rows(len(ratings), 0))


@given(
    st.lists(st.sampled_from(["Tent", "dry", ".", "!", " ", " ", "\n", "東" * 90]), max_size=300)
)
def test_a_quotation_is_short_and_word_for_word(pieces):
    text = "".join(pieces).strip()
    quote = passage(text, {"tent": 1.0})
    assert quote.removesuffix("…") in text
    assert bool(text) <= len(quote) <= LONGEST_QUOTE


@pytest.mark.parametrize(
    "content",
    [
        'Reviewer;ASIN;Title;Stars;Review Text;Date\na;1;Five Stars;5;"Café; so\ngood";2024-02-01\n'
        "a;1;x;1;older;2024-01-01\nb;1;x;2,5;NA;2024-01-01\nb;2;x;;unrated;2024-01-01\n",
        'a,1,1,an older one\na,1,5,"Café; so\ngood"\nb,1,2.5,\n',
        '{"user_id": "a", "asin": 1, "overall": 5, "summary": "x", "text": "Café; so\\ngood"}\n'
        '{"user_id": "b", "asin": 1, "overall": 2.5}\n',
    ],
)
def test_reviews_are_read_as_people_save_them(tmp_path, content):
    (tmp_path / "reviews").write_text(content, encoding="utf-8")
    found, report = read_reviews([tmp_path / "reviews"])
    assert (found.user_ids, found.item_ids, found.ratings.tolist()) == (["a", "b"], ["1"], [5, 2.5])
    assert found.texts == ["Café; so\ngood", ""]
    assert report.rows_read == 2 + report.rows_merged + sum(report.rows_dropped.values())


@pytest.mark.parametrize(("header", "role"), [("rating,notes", "text"), ("mark,text", "rating")])
def test_a_missing_column_is_asked_for(tmp_path, header, role):
    (tmp_path / "reviews.csv").write_text(f"user,item,{header}\na,1,5,good\n")
    with pytest.raises(UserError, match=f"--column {role}="):
        read_reviews([tmp_path / "reviews.csv"])
