"""`/rating`, from a review model trained with the real text encoder."""

import csv
import shutil
import sqlite3
from contextlib import closing

import pytest

from dualvae_model.errors import UserError
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.reviews import encoding
from tests.harness import cli, train, wait_for
from tests.reviews import train_reviews


def quotes(answer, source):
    return [quote for factor in answer["factors"] for quote in factor[f"{source}_quotes"]]


def test_the_factors_share_the_reviews_and_name_the_planted_topics(trained_reviews):
    manifest = ModelDirectory(trained_reviews).reviews.load().manifest
    assert all(0.1 < factor.review_share < 0.5 for factor in manifest.factors)
    homes = [
        {number for number, factor in enumerate(manifest.factors) if noun in factor.words}
        for noun in ("tent", "coffee", "bicycle")
    ]
    assert [len(home) for home in homes] == [1, 1, 1]
    assert len(set.union(*homes)) == 3
    assert manifest.held_out.mse["this model"] < 0.5 * manifest.held_out.mse["mean rating"]


def test_a_rating_adds_up_and_quotes_real_reviews(trained_reviews, reviews_file, serve):
    server = serve(trained_reviews)
    with reviews_file.open(newline="") as file:
        written = [(u, i, float(stars), text) for u, i, stars, text in list(csv.reader(file))[1:]]
    for item in map(str, range(1, 81, 7)):
        answer = server.get(f"/rating/42/{item}")
        total = sum(factor["weight"] * factor["rating"] for factor in answer["factors"])
        assert total == pytest.approx(answer["unclipped"])
        assert answer["rating"] == min(max(answer["unclipped"], 1), 5)
        assert sum(factor["weight"] for factor in answer["factors"]) == pytest.approx(1)
        for source, column, owner in (("user", 0, "42"), ("item", 1, item)):
            found = {
                (quote["item"], quote["rating"], quote["text"]) for quote in quotes(answer, source)
            }
            assert set() < found <= {row[1:] for row in written if row[column] == owner}
        assert server.get(f"/explain/42/{item}")["review"] == answer
    assert server.get("/explain/42/500")["review"] is None
    assert server.get("/rating/1000/1", status=404)["error"] == "unknown_user"
    assert server.get("/rating/42/500", status=404)["error"] == "unknown_item"
    assert server.get("/model")["reviews"]["version"] == answer["model"]


def test_an_erased_users_words_are_never_quoted(both_models, reviews_file, serve):
    server, store = serve(both_models), ModelDirectory(both_models).reviews
    first = store.pointer().version

    def quoted():
        paths = [f"/{route}/1/{item}" for route in ("rating", "explain") for item in range(1, 81)]
        return any("zebedee" in server.http.get(path).text.lower() for path in paths)

    assert quoted()
    server.call("DELETE", "/users/42")
    server.call("POST", "/events", [{"user": "42", "item": "1"}])
    assert not quoted()
    assert server.get("/rating/42/1", status=404)["error"] == "unknown_user"
    train_reviews(both_models, reviews_file, steps=1)
    assert b"Zebedee" not in store.load().quotes.text.tobytes()
    cli("models", "--reviews", "--models", both_models, "--use", first)
    server = serve(both_models)
    assert server.get("/rating/1/1")["model"] == first
    assert not quoted()


def test_either_model_comes_and_changes_without_the_other(
    sample, trained_reviews, reviews_file, serve, tmp_path
):
    models = tmp_path / "models"
    (models / "reviews").mkdir(parents=True)
    shutil.copy(trained_reviews / "reviews" / encoding.CACHE_NAME, models / "reviews")
    train_reviews(models, reviews_file, steps=1)
    server = serve(models)
    rating = server.get("/rating/1/1")
    assert server.get("/recommend/1", status=404)["error"] == "no_model"
    server.call("DELETE", "/users/42")
    server.get("/rating/42/1", status=404)
    train(models, *sample)
    wait_for(lambda: server.http.get("/recommend/1").is_success)
    listed = server.get("/recommend/1")
    assert server.get("/rating/1/1") == rating
    server.get("/rating/42/1", status=404)
    train_reviews(models, reviews_file, steps=1)
    wait_for(lambda: server.get("/explain/1/1")["review"]["model"] != rating["model"])
    assert server.get("/recommend/1") == listed


def test_a_missing_or_damaged_review_model_leaves_the_lists_alone(api, both_models, serve):
    assert api.get("/rating/1/1", status=404)["error"] == "no_review_model"
    next(both_models.glob("reviews/*/quotes.text.npy")).write_bytes(b"")
    server = serve(both_models)
    assert "damaged" in server.get("/rating/1/1", status=404)["detail"]
    assert server.get("/explain/1/1")["review"] is None


def test_a_truncated_file_is_held_back_and_cached_texts_need_no_encoder(
    both_models, reviews_file, tmp_path, monkeypatch
):
    def cached():
        with closing(sqlite3.connect(both_models / "reviews" / encoding.CACHE_NAME)) as cache:
            return cache.execute("SELECT count(*) FROM vectors").fetchone()[0]

    monkeypatch.setattr(encoding, "_load", None)
    lines = reviews_file.read_text().splitlines(True)
    pointer, before = ModelDirectory(both_models).reviews.pointer(), cached()
    for kept in (len(lines) * 7 // 10, 200):
        (tmp_path / "few.csv").write_text("".join(lines[:kept]))
        with pytest.raises(UserError, match="far fewer rows"):
            train_reviews(both_models, tmp_path / "few.csv", steps=1)
    assert ModelDirectory(both_models).reviews.pointer() == pointer
    assert 0 < cached() < before


def test_a_folder_that_is_no_encoder_is_named(reviews_file, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match=r"empty.*could not be loaded"):
        train_reviews(tmp_path / "models", reviews_file, encoder=str(tmp_path / "empty"))
