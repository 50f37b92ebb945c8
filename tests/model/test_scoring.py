"""Properties that hold for every history and every set of list options."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualvae_model.arrays import best
from dualvae_model.catalogue.rules import Rules, boost_factors
from dualvae_model.events.entries import Event
from dualvae_model.events.history import NO_HISTORY
from dualvae_model.events.signals import Signal
from dualvae_model.explaining.explanation import explanation
from dualvae_model.listing import Listing
from dualvae_model.live import LiveModel
from dualvae_model.options import ListOptions
from dualvae_model.recommender import Recommender
from dualvae_training.assembly import sketching
from tests.harness import SHARED, needs_shared, train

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


def page(live, history, user_id=None, **options):
    options = ListOptions(**options)
    rules = Rules.of(options, live.catalogue, live.scorer)
    return Listing(live, history, rules, user_id).page(options)


@given(events=EVENTS, boost=BOOSTS, seen=st.sampled_from(["exclude", "only"]))
def test_every_division_of_a_score_adds_up_to_the_lists_score(live, events, boost, seen):
    history = NO_HISTORY.plus(events)
    ranked = page(live, history, n=3, boost=boost, seen=seen)
    factors = boost_factors(boost, live.scorer.aspect_count)
    for item, score, leader in zip(ranked.items, ranked.scores, ranked.aspects, strict=True):
        told, whole = (
            explanation(live, history, int(item), factors),
            pytest.approx(score, 1e-4, 1e-6),
        )
        assert np.float32(told.score) == score
        assert sum(aspect.latent + aspect.links for aspect in told.aspects) == whole
        assert sum(told.terms.values()) == whole
        assert sum(cited.score for cited in told.because) + told.rest == whole
        by_aspect = {aspect.aspect: aspect.score for aspect in told.aspects}
        assert score <= 0 or by_aspect[leader] == pytest.approx(told.aspects[0].score, 1e-4)
        rejected = {live.catalogue.ids[index] for index in history.rejections()}
        assert not {cited.item for cited in told.because} & rejected


@given(events=EVENTS, boost=BOOSTS)
def test_seen_only_filters_one_ranking(live, events, boost):
    history = NO_HISTORY.plus(events)
    everything = page(live, history, n=500, seen="include", boost=boost)
    again = page(live, history, n=500, seen="only", boost=boost)
    repeats = everything[np.isin(everything.items, history.items)]
    assert repeats.items.tolist() == again.items[: len(repeats)].tolist()
    assert repeats.scores.tolist() == again.scores[: len(repeats)].tolist()


@given(events=EVENTS, options=OPTIONS, n=st.integers(1, 500))
def test_lists_are_sorted_unique_eligible_and_full(live, events, options, n):
    history, catalogue = NO_HISTORY.plus(events), live.catalogue
    ranked = page(live, history, n=n, **options)
    seen = {item for item, _, _ in events}
    wanted = {"exclude": set(range(len(catalogue.ids))) - seen, "only": seen}
    eligible = wanted.get(options.get("seen", "exclude"), set(range(len(catalogue.ids))))
    eligible -= {item for item, signal, _ in events if signal == Signal.REJECTION}
    eligible -= {catalogue.index.get(item_id) for item_id in options.get("exclude", ())}
    if (factors := boost_factors(options.get("boost", ()), live.scorer.aspect_count)) is not None:
        eligible = {item for item in eligible if factors[live.scorer.top_aspects[item]]}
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
    scores = live.scorer.profile(history).scores(ranked.items)
    assert ranked.scores.tolist() == scores.tolist()


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("options", [{}, {"boost": ["1:3"]}, {"boost": ["0:0"]}])
def test_shortlists_find_the_exact_top_items(wide, options, stored):
    options = ListOptions(**options)
    assert share_found(wide, options, stored) >= 0.995


def share_found(live, options, stored):
    rules, found = Rules.of(options, live.catalogue, live.scorer), []
    for user_id in live.bundle.users.ids[::40]:
        history = live.history(user_id)
        listed = Listing(live, history, rules, user_id if stored else None).page(options)
        found.append(np.isin(exact_top(live, history, rules), listed.items))
    return np.mean(found)


def exact_top(live, history, rules):
    items = np.flatnonzero(rules.eligible(history)).astype(np.int32)
    return items[best(live.scorer.profile(history).scores(items, rules.boost), 20)]


def test_a_partial_scan_finds_them_too(wide, monkeypatch):
    monkeypatch.setattr(sketching, "FEWEST_PROBES", 2)
    whole = sketching.sketch_of(wide.scorer.dualvae)
    sketch = sketching.with_enough_probes(wide.scorer, whole, wide.bundle.histories)
    assert sorted(sketch.items[sketch.items >= 0]) == list(range(wide.scorer.item_count))
    assert sketch.probes < len(sketch.items)
    live = LiveModel(replace(wide.bundle, sketch=sketch))
    assert share_found(live, ListOptions(), stored=False) >= 0.995


@given(user=st.integers(0, 3999), hidden=st.integers(0, 45), offset=st.integers(0, 70))
def test_a_stored_list_is_the_list_that_scoring_gives(wide, user, hidden, offset):
    user_id, history = str(user), wide.history(str(user))
    stored = wide.bundle.stored_lists.get(wide.users.unchanged_index(user_id))
    exclude = [wide.catalogue.ids[item] for item in stored.items[:hidden]]
    whole, profile = (
        page(wide, history, user_id, n=500, exclude=exclude),
        wide.scorer.profile(history),
    )
    assert whole.scores.tolist() == profile.scores(whole.items).tolist()
    assert whole.aspects.tolist() == profile.by_aspect(whole.items).argmax(1).tolist()
    assert len(set(whole.items) - set(stored.items[:hidden])) == 500
    assert (np.diff(whole.scores) <= 0).all()
    part = page(wide, history, user_id, offset=offset, exclude=exclude)
    assert part.items.tolist() == whole.items[offset : offset + 20].tolist()


def test_an_event_outdates_a_stored_list(wide):
    live = LiveModel(wide.bundle)
    first = Recommender(live).recommend("7").items[0].item
    live.apply(1, Event("7", first, Signal.VIEW, 0))
    assert first not in [listed.item for listed in Recommender(live).recommend("7").items]


def test_rank_with_diversity_returns_every_item(wide):
    ranked = Recommender(wide).rank(wide.catalogue.ids[:1500], user="7", diversity=0.5)
    assert len(ranked.items) == 1500


def test_all_but_popularity_is_put_down_to_history_items(shop):
    profile = shop.scorer.profile(shop.history("42"))
    for item in page(shop, profile.history).items:
        parts = profile.term_parts(item)
        parts.pop("popularity", None)
        cited = sum(by_source[:-1].sum() for by_source in parts.values())
        assert cited == pytest.approx(sum(part.sum() for part in parts.values()), rel=0.02)


def test_muting_an_aspect_removes_its_items_except_from_rank(shop):
    recommender, tops = (
        Recommender(shop),
        dict(zip(shop.catalogue.ids, shop.scorer.top_aspects, strict=True)),
    )
    for user in range(1, 40):
        top = recommender.recommend(user).items[0].item
        boost = [f"{tops[top]}:0"]
        muted = recommender.recommend(user, n=100, boost=boost).items
        assert tops[top] not in {tops[listed.item] for listed in muted}
        assert recommender.rank([top], user=user, boost=boost).items[0].item == top


def test_boosts_and_diversity_steer_the_aspects(shop):
    def leaders(**options):
        return np.array([page(shop, shop.history(str(u)), **options).aspects for u in range(1, 80)])

    shares = [(leaders(boost=[f"2:{factor}"]) == 2).mean() for factor in (0, 0.5, 1, 3)]
    assert 0 == shares[0] < shares[1] < shares[2] < shares[3]
    most = [np.mean([np.bincount(row).max() for row in leaders(diversity=d)]) for d in (0, 0.5, 1)]
    assert most[0] > most[1] > most[2]


def test_buy_again_lists_go_by_frequency_then_recency(shop):
    day = 86_400
    events = [(1, 9, 0), *[(3, 9, n * day) for n in (288, 289, 290)], (2, 9, 300 * day), (4, 0, 0)]
    assert page(shop, NO_HISTORY.plus(events), seen="only").items.tolist() == [3, 2, 1]


@given(items=st.lists(st.integers(0, 511), min_size=2, max_size=2, unique=True))
def test_a_purchase_outranks_a_few_later_views(shop, items):
    bought, viewed = items
    events = [(bought, Signal.PURCHASE, 0), *((viewed, Signal.VIEW, time) for time in (1, 2, 3))]
    assert page(shop, NO_HISTORY.plus(events), seen="only").items.tolist() == items


def test_a_session_leads_the_users_own_history(shop):
    recommender, shared = Recommender(shop), []
    for user in range(1, 60):
        home = recommender.recommend(user, n=6).items
        first = (int(home[0].item) + 200) % 448 // 64 * 64 + 1  # Of another department.
        session = recommender.recommend(user, history=[first, first + 9], n=6).items
        shared.append(len({i.item for i in home} & {i.item for i in session}))
    assert np.mean(shared) < 3


def sentence(live, events, place):
    history = NO_HISTORY.plus(events)
    return explanation(live, history, int(page(live, history, n=500).items[place]), None).summary


def test_the_summary_says_only_what_is_true(shop):
    items = [shop.catalogue.index[item_id] for item_id in ("1", "9", "17")]
    viewed = [(item, Signal.VIEW, 0) for item in items]
    assert "Camping: you viewed Alder " in sentence(shop, viewed, 0)
    assert "you bought " in sentence(shop, [(item, Signal.PURCHASE, 0) for item in items], 0)
    assert "weak" not in sentence(shop, viewed, 0)
    assert "weak" in sentence(shop, viewed, -1)
    assert "popularity" in sentence(shop, [(0, Signal.REJECTION, 0)], 0)


@given(events=EVENTS.filter(bool), item=st.integers(0, 511))
def test_sentences_name_only_shared_categories_and_things_that_were_done(shop, events, item):
    history, catalogue = NO_HISTORY.plus(events), shop.catalogue
    told = explanation(shop, history, item, None)
    cited = [catalogue.index[because.item] for because in told.because]
    lead = told.summary.partition(":")[0] if ": you" in told.summary else ""
    for category in catalogue.categories_in(lead):
        assert category in catalogue.categories[item]
        assert any(category in catalogue.categories[index] for index in cited)
    named = {index for index, title in enumerate(catalogue.titles) if title in told.reason}
    assert named <= set(history.items[history.signals > 0])
    assert bool(cited) == ("you" in told.reason.lower().replace("you might", ""))


def test_lists_give_each_explanations_reason(shop):
    recommender = Recommender(shop)
    for listed in recommender.recommend("42", n=5, because=True).items:
        assert listed.reason == recommender.explain("42", listed.item).reason
    assert recommender.recommend("42").items[0].reason is None
    assert recommender.similar("1", because=True).items[0].reason == "Similar to Alder Tent."


@needs_shared
def test_no_list_misses_much_among_the_rare_films_of_movielens(tmp_path):
    folder = SHARED / "files" / "ml-latest-small"
    live = train(tmp_path, next(folder.glob("ratings.*")), base={}, epochs=2)
    rules, found = Rules.of(ListOptions(), live.catalogue, live.scorer), []
    for item in np.random.default_rng(0).choice(live.scorer.item_count, 300):
        history = NO_HISTORY.plus_chosen([item])
        found.append(np.isin(exact_top(live, history, rules), page(live, history).items).mean())
    assert np.mean(found) >= 0.995
    assert min(found) >= 0.8
