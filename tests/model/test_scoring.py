"""Properties that hold for every history and every set of list options."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualvae_model.arrays import best
from dualvae_model.catalogue.rules import boost_factors
from dualvae_model.events.history import NO_HISTORY
from dualvae_model.events.signals import Signal
from dualvae_model.explaining import attribution, break_down, summary
from dualvae_model.options import ListOptions
from dualvae_model.recommender import Recommender
from dualvae_model.terms import profiles
from dualvae_training.assembly import sketching

EVENTS = st.lists(
    st.tuples(st.integers(0, 511), st.sampled_from([0, 1, 2, 9]), st.floats(0, 1e9)), max_size=60
)
BOOSTS = st.lists(st.sampled_from(["0:0", "1:2.5", "2:0.5", "3:10"]), max_size=2)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "boost": BOOSTS,
        "exclude": st.lists(st.integers(1, 600).map(str), max_size=20),
        "category": st.lists(st.sampled_from(["Coffee", "Games", "None"]), max_size=2),
        "seen": st.sampled_from(["exclude", "include", "only"]),
        "diversity": st.sampled_from([0, 0.4, 1]),
    },
)


@pytest.fixture(scope="module", params=["shop", "paper", "wide"])
def live(request):
    return request.getfixturevalue(request.param)


def page(live, history, **options):
    options, recommender = ListOptions(**options), Recommender(live)
    return recommender._page(history, options, recommender._rules(options))


@given(events=EVENTS, boost=BOOSTS)
def test_aspect_scores_add_up_to_the_lists_score(live, events, boost):
    history = NO_HISTORY.plus(events)
    ranked = page(live, history, n=5, boost=boost)
    factors = boost_factors(boost, live.scorer.aspect_count)
    for item, score in zip(ranked.items, ranked.scores, strict=True):
        parts = break_down(live.scorer.profile(history), item, factors)
        assert (parts.latent + parts.links).sum() == pytest.approx(score, rel=1e-4)
        assert not {reason.item for reason in parts.reasons} & set(history.rejections())


@given(events=EVENTS, options=OPTIONS, n=st.integers(1, 500))
def test_lists_are_sorted_unique_eligible_and_full(live, events, options, n):
    history, catalogue = NO_HISTORY.plus(events), live.catalogue
    ranked = page(live, history, n=n, **options)
    seen = {item for item, _, _ in events}
    wanted = {"exclude": set(range(len(catalogue.ids))) - seen, "only": seen}
    eligible = wanted.get(options.get("seen", "exclude"), set(range(len(catalogue.ids))))
    eligible -= {item for item, signal, _ in events if signal == Signal.REJECTION}
    eligible -= {catalogue.index.get(item_id) for item_id in options.get("exclude", ())}
    if categories := set(options.get("category", ())):
        eligible = {item for item in eligible if categories & set(catalogue.categories[item])}
    assert set(ranked.items) <= eligible
    assert len(set(ranked.items)) == len(ranked.items) == min(n, len(eligible))
    assert np.isfinite(ranked.scores).all()
    assert options.get("diversity") or (np.diff(ranked.scores) <= 0).all()


@given(events=EVENTS, options=OPTIONS, offset=st.integers(0, 120), n=st.integers(1, 120))
def test_pages_are_slices_of_one_ranking(live, events, options, offset, n):
    history = NO_HISTORY.plus(events)
    whole = page(live, history, n=500, **options)[offset : offset + n]
    part = page(live, history, offset=offset, n=n, **options)
    assert part.items.tolist() == whole.items.tolist()
    assert part.scores.tolist() == whole.scores.tolist()


@given(events=EVENTS, diversity=st.floats(0, 1))
def test_diversity_changes_no_score(live, events, diversity):
    history = NO_HISTORY.plus(events)
    ranked = page(live, history, diversity=diversity)
    scores, _ = live.scorer.profile(history).scored(ranked.items, None)
    assert ranked.scores.tolist() == scores.tolist()


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("options", [{}, {"boost": ["1:3"]}, {"boost": ["0:0"]}])
def test_shortlists_find_the_exact_top_items(wide, options, stored):
    options = ListOptions(**options)
    assert share_found(wide, options, stored) >= 0.995


def share_found(live, options, stored):
    rules, found = Recommender(live)._rules(options), []
    for user_id in live.bundle.users.ids[::40]:
        history = live.history(user_id) if stored else replace(live.history(user_id), head=None)
        items = np.flatnonzero(rules.eligible(history)).astype(np.int32)
        scores, _ = live.scorer.profile(history).scored(items, rules.boost)
        found.append(np.isin(items[best(scores, 20)], page(live, history, **vars(options)).items))
    return np.mean(found)


def test_a_partial_scan_finds_them_too(wide, monkeypatch):
    monkeypatch.setattr(sketching, "FEWEST_PROBES", 2)
    weights, formula = wide.scorer.weights, wide.scorer.formula
    scorer = profiles.Scorer(weights, formula, sketching.sketch_of(weights, formula))
    sketch = scorer.sketch = sketching.with_enough_probes(scorer, wide.bundle.histories)
    assert sorted(sketch.items[sketch.items >= 0]) == list(range(scorer.item_count))
    assert sketch.probes < len(sketch.items)
    monkeypatch.setattr(wide, "scorer", scorer)
    assert share_found(wide, ListOptions(), stored=False) >= 0.995


@given(user=st.integers(0, 3999), hidden=st.integers(0, 45), offset=st.integers(0, 70))
def test_a_stored_head_is_the_list_that_scoring_gives(wide, user, hidden, offset):
    stored = wide.history(str(user))
    exclude = [wide.catalogue.ids[item] for item in stored.head.ranked.items[:hidden]]
    whole = page(wide, stored, n=500, exclude=exclude)
    scores, parts = wide.scorer.profile(replace(stored, head=None)).scored(whole.items, None)
    assert (whole.scores.tolist(), whole.aspects.tolist()) == (
        scores.tolist(),
        parts.argmax(1).tolist(),
    )
    assert len(set(whole.items) - set(stored.head.ranked.items[:hidden])) == 500
    assert (np.diff(whole.scores) <= 0).all()
    part = page(wide, stored, offset=offset, exclude=exclude)
    assert part.items.tolist() == whole.items[offset : offset + 20].tolist()
    assert stored.plus([(whole.items[0], Signal.VIEW, 0)]).head is None


def test_the_history_items_parts_add_up_to_the_score(shop):
    profile, ranked = shop.scorer.profile(shop.history("42")), page(shop, shop.history("42"))
    for item, score, latent, _, shares in zip(
        ranked.items, ranked.scores, *profile.split(ranked.items), strict=True
    ):
        assert (attribution(profile, item, latent) @ shares).sum() == pytest.approx(score, rel=1e-3)


def test_muting_an_aspect_removes_the_items_that_it_led(shop):
    stays = []
    for user in range(1, 80):
        ranked = page(shop, shop.history(str(user)))
        muted = page(shop, shop.history(str(user)), boost=[f"{ranked.aspects[0]}:0"])
        stays += np.isin(ranked.items[ranked.aspects == ranked.aspects[0]], muted.items).tolist()
    assert np.mean(stays) < 0.1


def test_boosts_and_diversity_steer_the_aspects(shop):
    def leaders(**options):
        return np.array([page(shop, shop.history(str(u)), **options).aspects for u in range(1, 80)])

    shares = [(leaders(boost=[f"2:{factor}"]) == 2).mean() for factor in (0, 0.5, 1, 3)]
    assert 0 == shares[0] < shares[1] < shares[2] < shares[3]
    spreads = [np.mean([len(set(row)) for row in leaders(diversity=d)]) for d in (0, 0.5, 1)]
    assert spreads[0] < spreads[1] < spreads[2]


def test_buy_again_lists_go_by_frequency_then_recency(shop):
    day = 86_400
    events = [(1, 9, 0), (2, 9, 300 * day), (4, 0, 300 * day)]
    events += [(3, 9, 290 * day + hour * 3600) for hour in range(3)]
    assert page(shop, NO_HISTORY.plus(events), seen="only").items.tolist() == [3, 2, 1]


def sentence(live, events, place):
    profile = live.scorer.profile(NO_HISTORY.plus(events))
    item = page(live, profile.history, n=500).items[place]
    return summary(live, profile, item, break_down(profile, item, None))


def test_the_summary_says_only_what_is_true(shop):
    items = [shop.catalogue.index[item_id] for item_id in ("1", "9", "17")]
    viewed = [(item, Signal.VIEW, 0) for item in items]
    assert "Camping: you viewed Alder " in sentence(shop, viewed, 0)
    assert "you bought " in sentence(shop, [(item, Signal.PURCHASE, 0) for item in items], 0)
    assert "weak" not in sentence(shop, viewed, 0)
    assert "weak" in sentence(shop, viewed, -1)
    assert "popularity" in sentence(shop, [(0, Signal.REJECTION, 0)], 0)
