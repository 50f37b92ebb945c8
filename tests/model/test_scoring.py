"""Properties that hold for every history and every set of list options."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model.scoring.arrays import best
from model.scoring.explaining import attribution, break_down, summary
from model.scoring.history import NO_HISTORY
from model.scoring.options import ListOptions
from model.scoring.ranking import aspect_scores, eligible_items, leading
from model.signals import Signal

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
    options = ListOptions(**options)
    return options.page(live, history, options.rules(live))


@given(events=EVENTS, boost=BOOSTS)
def test_aspect_scores_add_up_to_the_lists_score(live, events, boost):
    history = NO_HISTORY.plus(events)
    _, ranked = page(live, history, n=5, boost=boost)
    factors = ListOptions(boost=boost).factors(live.scorer.aspect_count)
    for item, score in zip(ranked.items, ranked.scores, strict=True):
        parts = break_down(live.scorer.profile(history), item, factors)
        assert (parts.latent + parts.links).sum() == pytest.approx(score, rel=1e-4)
        assert not {reason.item for reason in parts.reasons} & set(history.rejections())


@given(events=EVENTS, options=OPTIONS, n=st.integers(1, 500))
def test_lists_are_sorted_unique_eligible_and_full(live, events, options, n):
    history, catalogue = NO_HISTORY.plus(events), live.catalogue
    _, ranked = page(live, history, n=n, **options)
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
    whole = page(live, history, n=500, **options)[1][offset : offset + n]
    part = page(live, history, offset=offset, n=n, **options)[1]
    assert part.items.tolist() == whole.items.tolist()
    assert part.scores.tolist() == whole.scores.tolist()


@given(events=EVENTS, diversity=st.floats(0, 1))
def test_diversity_changes_no_score(live, events, diversity):
    profile, ranked = page(live, NO_HISTORY.plus(events), diversity=diversity)
    assert ranked.scores.tolist() == profile.scores(ranked.items, None).tolist()


@pytest.mark.parametrize("options", [{}, {"boost": ["1:3"]}])
def test_shortlists_find_the_exact_top_items(wide, options):
    options, found = ListOptions(**options), []
    rules = options.rules(wide)
    for user_id in wide.bundle.users.ids[::40]:
        profile, ranked = options.page(wide, wide.history(user_id), rules)
        items = np.flatnonzero(eligible_items(profile.history, rules)).astype(np.int32)
        found.append(np.isin(items[best(profile.scores(items, rules.boost), 20)], ranked.items))
    assert np.mean(found) >= 0.995


def test_the_history_items_parts_add_up_to_the_score(shop):
    profile, ranked = page(shop, shop.history("42"))
    for item, score in zip(ranked.items, ranked.scores, strict=True):
        latent = break_down(profile, item, None).latent
        assert attribution(profile, item, latent).sum() == pytest.approx(score, rel=1e-3)


def test_boosts_and_diversity_steer_the_aspects(shop):
    def leaders(**options):
        boost = ListOptions(**options).factors(shop.scorer.aspect_count)
        pages = [page(shop, shop.history(str(user)), **options) for user in range(1, 80)]
        return np.array([leading(aspect_scores(p, r.items, boost), boost) for p, r in pages])

    shares = [(leaders(boost=[f"2:{factor}"]) == 2).mean() for factor in (0, 0.5, 1, 3)]
    assert 0 == shares[0] < shares[1] < shares[2] < shares[3]
    spreads = [np.mean([len(set(row)) for row in leaders(diversity=d)]) for d in (0, 0.5, 1)]
    assert spreads[0] < spreads[1] < spreads[2]


def test_buy_again_lists_go_by_frequency_then_recency(shop):
    day = 86_400
    events = [(1, 9, 0), (2, 9, 300 * day), *[(3, 9, 290 * day)] * 3, (4, 0, 300 * day)]
    profile, ranked = page(shop, NO_HISTORY.plus(events), seen="only")
    assert (profile.source, ranked.items.tolist()) == ("repeat", [3, 2, 1])


def sentence(live, events, place):
    profile, ranked = page(live, NO_HISTORY.plus(events), n=500)
    item = ranked.items[place]
    return summary(live, profile, item, break_down(profile, item, None))


def test_the_summary_says_only_what_is_true(shop):
    items = [shop.catalogue.index[item_id] for item_id in ("1", "9", "17")]
    viewed = [(item, Signal.VIEW, 0) for item in items]
    assert "Camping: you viewed Alder " in sentence(shop, viewed, 0)
    assert "you bought " in sentence(shop, [(item, Signal.PURCHASE, 0) for item in items], 0)
    assert "weak" not in sentence(shop, viewed, 0)
    assert "weak" in sentence(shop, viewed, -1)
    assert "popularity" in sentence(shop, [(0, Signal.REJECTION, 0)], 0)
