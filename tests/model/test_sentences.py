"""What a summary says, for breakdowns that are set by hand."""

from dataclasses import replace

import numpy as np
import pytest

from dualvae_model.events.entries import AspectName, ItemChange
from dualvae_model.events.history import NO_HISTORY
from dualvae_model.events.signals import Signal
from dualvae_model.explaining.parts import Breakdown, Citation
from dualvae_model.explaining.sentences import summary
from dualvae_model.live import LiveModel

PICK, TENT, LANTERN, WHISK = "Cinder Tent", "Alder Tent", "Alder Lantern", "Alder Whisk"


@pytest.fixture
def live(shop):
    return LiveModel(shop.bundle)


def told(live, *titles, score=1.0, each=0.3, rejected=False, **terms):
    """The summary for `PICK`, with all of its score in its own aspect."""
    item, tops = live.catalogue.titles.index(PICK), live.scorer.top_aspects
    cited = list(map(live.catalogue.titles.index, titles))
    parts = score * np.eye(live.scorer.aspect_count, dtype=np.float32)[tops[item]]
    citations = [Citation(index, each, int(tops[index]), Signal.PURCHASE) for index in cited]
    events = [(index, Signal.PURCHASE, 0) for index in cited]
    history = NO_HISTORY.plus(events + [(item, Signal.REJECTION, 0)] * rejected)
    return summary(live, item, Breakdown(parts, 0 * parts, terms, citations), history)


def test_an_item_that_lacks_the_category_is_not_given_as_proof_of_that_taste(live):
    assert told(live, WHISK, TENT) == (
        "Mostly your taste for Camping: you bought Alder Tent. You also bought Alder Whisk."
    )
    assert told(live, WHISK, "Brook Whisk", TENT).startswith("Partly your taste for Camping")
    assert told(live, WHISK) == "Because you bought Alder Whisk."


def test_an_operators_name_is_used_for_the_items_of_its_aspect(live):
    aspect = live.bundle.manifest.aspects[live.scorer.top_aspects[0]]
    live.apply(1, AspectName(aspect.key, "the outdoors", 0))
    assert told(live, TENT).startswith("Mostly your taste for the outdoors: you bought Alder Tent")
    assert told(live, WHISK) == "Because you bought Alder Whisk."


def test_citations_that_give_under_half_of_the_score_say_so(live):
    assert told(live, TENT, LANTERN, WHISK, each=0.1).endswith(", among others.")
    assert "among others" not in told(live, TENT, LANTERN, WHISK)


def test_repeats_popularity_text_and_rejections_are_named(live):
    assert told(live, PICK, repeats=0.7) == "Mostly a repeat: you bought this item."
    assert told(live, TENT, popularity=0.7) == "Mostly its popularity. You also bought Alder Tent."
    assert told(live, TENT, score=0.1, popularity=0.07).startswith("The evidence is weak")
    assert told(live, TENT, text=0.3, new_items=0.3).startswith("Mostly a likeness in title")
    assert told(live, TENT, rejected=True).startswith("You rejected this item")


def test_titles_with_commas_stay_apart(live):
    live.apply(1, ItemChange("1", {"title": "Tent, The"}, 0))
    sentence = told(live, "Tent, The", LANTERN, "Alder Hammock")
    assert sentence.endswith("bought Tent, The; Alder Lantern; and Alder Hammock.")


def test_a_category_that_is_a_code_is_not_named(shop):
    bundle = shop.bundle
    aspects = [a.model_copy(update={"top_categories": ["a173"]}) for a in bundle.manifest.aspects]
    manifest = bundle.manifest.model_copy(update={"aspects": aspects})
    items = replace(bundle.items, categories=[["a173"]] * len(bundle.items.ids))
    live = LiveModel(replace(bundle, manifest=manifest, items=items))
    assert told(live, TENT) == "Because you bought Alder Tent."
