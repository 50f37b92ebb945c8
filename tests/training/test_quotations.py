from dataclasses import replace

import numpy as np

from dualvae_model.reviews.ratings import Ratings
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.reviews.quoting import LONGEST_QUOTE, passage


def test_only_a_quotation_that_is_cut_ends_in_an_ellipsis():
    cut = passage("It was dry, " * 30, {})
    assert cut.endswith(("It…", "was…", "dry…"))
    assert len(cut) <= LONGEST_QUOTE
    assert passage("The tent was dry. " * 30, {}) == "The tent was dry."


def test_a_stored_quotation_shows_no_html_entities(trained_reviews):
    bundle = ModelDirectory(trained_reviews).reviews.load()
    text, count = b"A &#34;dry&quot; tent &amp; rock&notes", len(bundle.quotes.ratings)
    offsets = len(text) * np.arange(count + 1)
    quotes = replace(bundle.quotes, text=np.frombuffer(text * count, np.uint8), offsets=offsets)
    ratings = Ratings(replace(bundle, quotes=quotes))
    factors = ratings.rate(bundle.users.ids[0], bundle.items.ids[0], {}).factors
    shown = {quote.text for factor in factors for quote in factor.item_quotes}
    assert shown == {'A "dry" tent & rock&notes'}
