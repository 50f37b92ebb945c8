"""Each term finds a pattern that was planted for it, and gets no say where there is none."""

import numpy as np
import pandas
import pytest

import dualvae
from dualvae_model.events.entries import Event
from dualvae_model.events.signals import Signal
from dualvae_training.logged import LogContents
from dualvae_training.pipeline import Inputs, prepare
from dualvae_training.reading import read_interactions
from dualvae_training.validation.evaluation import evaluate
from dualvae_training.validation.split import hold_out
from tests.harness import QUICK

USERS, ITEMS, LENGTH = 600, 120, 10
DIRECTED = {"next", "previous", "ordered"}


def table(histories, **columns):
    users = np.repeat(np.arange(len(histories)), [len(history) for history in histories])
    return pandas.DataFrame({"user": users, "item": np.concatenate(histories), **columns})


def trained(rows, items=None):
    return dualvae.train(rows, items=items, set=QUICK, device="cpu")


def listed(answer):
    return [int(entry.item) for entry in answer.items]


def walks(random):
    """Each item is followed by the one 7 further on, more often than not."""
    steps = np.where(
        random.random((USERS, LENGTH)) < 0.7, 7, random.integers(8, 60, (USERS, LENGTH))
    )
    return [list(dict.fromkeys(walk)) for walk in (steps.cumsum(1) + np.c_[:USERS]) % ITEMS]


def test_an_order_is_found_and_a_shuffled_one_is_not():
    random = np.random.default_rng(0)
    histories = walks(random)
    recommender = trained(table(histories))
    assert DIRECTED & recommender.live.bundle.terms.keys()
    for first, last in random.choice(ITEMS, (20, 2), replace=False):
        if (last + 7) % ITEMS != first:
            assert listed(recommender.recommend(history=[first, last]))[0] == (last + 7) % ITEMS
    told = recommender.explain(history=[50, 3], item=10)
    assert told.because[0].item == "3"
    shuffled = trained(table([random.permutation(history) for history in histories])).live.bundle
    assert not DIRECTED & (shuffled.terms.keys() | shuffled.manifest.blend.weights.keys())


def test_the_items_of_one_order_have_no_order_among_themselves():
    histories = walks(np.random.default_rng(0))
    rows = table(histories)
    rows["order"] = rows.user * 100 + rows.groupby("user").cumcount() // 3
    rows["time"] = 1_700_000_000 + rows.order % 100
    scrambled = rows.sample(frac=1, random_state=0).sort_values("order", kind="stable")
    one, other = (trained(frame).live for frame in (rows, scrambled))
    one.apply(1, Event("new", "5", Signal.PURCHASE, 1.8e9, order="x"))
    one.apply(2, Event("new", "40", Signal.PURCHASE, 1.8e9, order="x"))
    one.apply(3, Event("twin", "40", Signal.PURCHASE, 1.8e9, order="y"))
    one.apply(4, Event("twin", "5", Signal.PURCHASE, 1.8e9, order="y"))
    everything = np.arange(ITEMS, dtype=np.int32)
    scores = [one.scorer.profile(one.history(user)).scores(everything) for user in ("new", "twin")]
    np.testing.assert_allclose(*scores, rtol=1e-4)
    assert (
        one.history("7").sequence.occasions.tolist()
        == other.history("7").sequence.occasions.tolist()
    )


@pytest.mark.parametrize("planted", [True, False])
def test_repeats_lead_a_list_with_seen_items_only_where_people_repeat(planted):
    random = np.random.default_rng(0)
    histories = [random.choice(ITEMS, LENGTH, replace=False) for _ in range(USERS)]
    if planted:  # Half of what a person takes is their one staple.
        histories = [np.where(random.random(LENGTH) < 0.5, row[0], row) for row in histories]
    recommender = trained(table(histories))
    firsts = [listed(recommender.recommend(user, seen="include"))[0] for user in range(100)]
    share = np.mean([first in history for first, history in zip(firsts, histories, strict=False)])
    validation = recommender.live.bundle.manifest.validation
    if planted:
        assert np.mean([f == h[0] for f, h in zip(firsts, histories, strict=False)]) > 0.9
        assert (
            validation.model_with_seen["recall@20"]
            > 2 * validation.popularity_with_seen["recall@20"]
        )
    else:
        assert (share, validation.model_with_seen) == (0, None)


@pytest.mark.parametrize("planted", [True, False])
def test_a_trend_is_found_and_a_shuffled_one_is_not(planted):
    """People keep to one of six groups of items. In each, a fashion moves through the year."""
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(2 * USERS), 5)
    times = random.random(len(users))
    items = users % 6 * 40 + (times * 34).astype(int) + random.integers(6, size=len(users))
    rows = pandas.DataFrame({"user": users, "item": items, "time": 1.7e9 + 3e7 * times})
    if not planted:
        rows["time"] = random.permutation(rows.time)
    recommender = trained(rows.drop_duplicates(["user", "item"]))
    assert (recommender.live.bundle.manifest.settings["trend"] > 0) == planted


@pytest.mark.parametrize("telling", ["purchase", None])
def test_validation_chooses_how_much_a_view_counts(telling):
    random = np.random.default_rng(0)
    groups = random.integers(6, size=(USERS, 1))
    bought = random.random((USERS, 12)) < 0.5
    # Where purchases alone tell, each person's views are in a second group, which they leave.
    bought[:, -3:] = True
    own = np.where(
        bought | (telling is None), groups, (groups + random.integers(1, 6, (USERS, 1))) % 6
    )
    items = own * 20 + random.random((USERS, 20)).argsort()[:, :12]
    recommender = trained(table(list(items), event=np.where(bought, "purchase", "view").ravel()))
    weight = recommender.live.bundle.manifest.settings["view_weight"]
    assert weight <= 0.5 if telling else weight == 1


@pytest.mark.parametrize("views", [0, 1, 3])
def test_a_new_product_keeps_its_neighbours_as_its_first_views_arrive(sample, views):
    rows, items = (pandas.read_csv(path, dtype=str) for path in sample)
    items.loc[len(items)], items.loc[len(items) + 1] = (
        ("new", "Alder Tent 2", "Camping"),
        ("odd", "Xyzzy", ""),
    )
    bakers = rows[rows.item_id.astype(int).between(65, 128)].user_id.value_counts().index[:views]
    first_views = rows[:views].assign(user_id=bakers, item_id="new", event_type="view")
    recommender = trained(pandas.concat([rows, first_views]), items)
    # The views are all by bakers. From three on, what they went on to may take one of the places.
    assert sum(item > 64 for item in listed(recommender.similar("new", n=5))) <= views // 3
    camper, baker = (recommender.explain(history=h, item="new") for h in ([1, 9, 17], [66, 74, 82]))
    assert camper.score > 2 * baker.score
    places = 64 if views < 3 else 128  # One department, or two.
    assert "new" in [
        entry.item for entry in recommender.recommend(history=[1, 9, 17], n=places).items
    ]
    assert camper.new == ("is new" in camper.summary) == (views == 0)
    assert recommender.explain(history=[1], item="odd").score == 0


def split_of(rows):
    data, _, _, training = prepare(Inputs(read_interactions([rows])[0], LogContents(""), {}))
    return data, training, hold_out(data, training, np.random.default_rng(0))


def test_validation_asks_for_the_next_occasion_and_less_for_later_ones():
    histories = walks(np.random.default_rng(0))
    data, _, split = split_of(table(histories))
    asked = {}
    for case in split.cases:
        known = tuple(int(data.item_ids[item]) for item in case.history.sequence.items)
        asked[known] = {
            int(data.item_ids[t]): g for t, g in zip(case.targets, case.gains, strict=True)
        }
    longest = max(histories, key=len)
    assert asked[tuple(longest[:-2])] == {longest[-2]: 1, longest[-1]: 0.5}


def test_the_last_sessions_are_held_out_whole():
    rows = table(walks(np.random.default_rng(0))).rename(columns={"user": "session_id"})
    _, training, split = split_of(rows)
    held = training.sequences.positions[~split.fitted]
    assert set(rows.session_id[held]) == set(range(540, 600))
    assert len(held) == (rows.session_id >= 540).sum() == len(split.cases) + 60


def test_rows_sorted_by_item_are_held_out_at_random():
    _, _, split = split_of(table([np.arange(1, 11)] * 30))
    assert len({item for case in split.cases for item in case.targets}) > 5
    assert {(len(case.history.items), len(case.targets)) for case in split.cases} == {(8, 2)}


def test_one_visitor_cannot_take_over_the_split_the_fit_or_popularity():
    random = np.random.default_rng(0)
    rows = table(walks(random))
    rows["time"] = 1.7e9 + np.arange(len(rows))
    flood = pandas.DataFrame({"user": -1, "item": random.integers(5, size=50_000)})
    _, calm, _ = split_of(rows)
    _, flooded, split = split_of(pandas.concat([rows, flood.assign(time=1.8e9 + flood.index)]))
    assert len(split.cases) == USERS + 1
    assert np.diff(flooded.sequences.offsets).max() == 500
    assert np.abs(flooded.lately - calm.lately).max() < 1.1


def test_evaluate_measures_other_lengths_seen_items_and_sessions():
    histories = walks(np.random.default_rng(0))
    recommender = trained(table(histories))
    again = read_interactions([table([history[-1:] for history in histories])])[0]
    assert evaluate(recommender, again, "only", [LENGTH])[f"recall@{LENGTH}"] == 1
    with pytest.raises(dualvae.UserError, match="Nothing to evaluate"):
        evaluate(recommender, again)
    sessions = table([[117, 4, 11], [99, 106, 999]]).rename(columns={"user": "session_id"})
    figures = evaluate(recommender, read_interactions([sessions])[0], "include", [1])
    assert (figures["users"], figures["mrr@1"], figures["unknown_item_pairs"]) == (4, 0.75, 1)
