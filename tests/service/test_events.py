"""Events mean what rows of a file do, before and after retraining."""

import csv
import json
import random
import time

import pytest
from typer.testing import CliRunner

from dualvae.commands.cli import app
from tests.conftest import servers
from tests.harness import ids, train, wait_for

COLUMNS = ["user", "item", "event", "time", "quantity", "rating", "order_id"]
STORIES, ITEMS = 40, 12


def random_story(chance):
    """Up to 25 events on a few items, oldest first. Only the lines of an order share a time."""
    story, moment, items = [], 1_700_000_000, chance.sample(range(ITEMS), 4)
    for number in range(chance.randint(1, 14)):
        moment += chance.choice([1, 60, 3600, 90_000])
        lines = chance.choice([0, 0, 0, 1, 3])
        for _ in range(lines or 1):
            event = {"item": f"i{chance.choice(items)}", "time": moment}
            if lines:
                event |= {"order": f"o{number}", "quantity": chance.choice([1, 1, 2, 0.5, 0, -1])}
            else:
                kinds = "view view cart like purchase purchase return dislike impression"
                event["type"] = chance.choice(kinds.split())
                event |= chance.choice([{}, {}, {"quantity": 2}, {"rating": chance.randint(0, 10)}])
            story.append(event)
    return story


class Shop:
    """A small shop whose ratings run to 10, and in which each story is lived by four users."""

    def __init__(self, folder, serve):
        chance, self.folder, self.sent = random.Random(0), folder, []
        rows = [
            {"user": f"u{n % 30}", "item": f"i{n % ITEMS}", "type": "view", "rating": 5 + n % 6}
            | {"time": 1_690_000_000 + 1000 * n}
            for n in range(200)
        ]
        for number in range(STORIES):
            story = random_story(chance)
            exported = story[: chance.randint(0, len(story))]
            sampled = [event for event in story if chance.random() < 0.7]
            ways = {"file": (story, []), "api": ([], story)}
            ways |= {"exported": (exported, story), "sampled": (story, sampled)}
            for way, (filed, sent) in ways.items():
                rows += [event | {"user": f"{way}{number}"} for event in filed]
                self.sent += [event | {"user": f"{way}{number}"} for event in sent]
        with (folder / "rows.csv").open("w") as file:
            keys = ["user", "item", "type", "time", "quantity", "rating", "order"]
            csv.writer(file).writerows([COLUMNS, *([row.get(k) for k in keys] for row in rows)])
        train(folder / "models", folder / "rows.csv")
        self.server = serve(folder / "models")

    def send(self, *events, status=200):
        return self.server.call("POST", "/events", list(events), status)

    def retrain(self):
        version = train(self.folder / "models", self.folder / "rows.csv", force=True).version
        wait_for(lambda: self.server.get("/model")["version"] == version)

    def history(self, user):
        rows = self.server.http.get(f"/users/{user}").json().get("history", [])
        return {row["item"]: (row["type"], row["count"], row["time"]) for row in rows}

    def types(self, user):
        return {item: row[0] for item, row in self.history(user).items()}

    def scores(self, user):
        listed = self.server.get(f"/recommend/{user}", seen="include")["items"]
        return {row["item"]: row["score"] for row in listed}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    with servers(folder) as serve:
        yield Shop(folder, serve)


def test_files_the_api_and_both_agree_before_and_after_retraining(shop):
    def agreed():
        for number in range(STORIES):
            history, scores = shop.history(f"file{number}"), shop.scores(f"file{number}")
            for user in (f"api{number}", f"exported{number}", f"sampled{number}"):
                assert shop.history(user) == history, user
                assert shop.scores(user) == pytest.approx(scores, rel=1e-4, abs=1e-6), user
            yield history

    shop.send(*shop.sent)
    before = list(agreed())
    shop.retrain()
    assert list(agreed()) == before
    rows = [row for history in before for row in history.values()]
    assert {"rejection", "purchase", "rating", "like"} <= {row[0] for row in rows}
    assert max(row[1] for row in rows) > 2


def test_events_without_times_keep_their_order(shop):
    stories = {
        "i1": "purchase purchase return purchase",
        "i2": "dislike like",
        "i3": "like dislike",
    }
    shop.send(
        *({"user": "ann", "item": i, "type": t} for i, s in stories.items() for t in s.split())
    )
    assert shop.types("ann") == {"i1": "purchase", "i2": "like", "i3": "rejection"}
    assert shop.history("ann")["i1"][1] == 3


def test_a_rating_is_judged_on_the_training_s_scale(shop):
    ratings = {"i1": 4, "i2": 5, "i3": 0}
    shop.send(*({"user": "bob", "item": i, "rating": rating} for i, rating in ratings.items()))
    assert shop.types("bob") == {"i1": "rejection", "i2": "rating", "i3": "interest"}
    assert [event["rating"] for event in shop.server.get("/users/bob")["events"]] == [4, 5, 0]


def test_evaluation_judges_ratings_as_training_did(shop, tmp_path):
    def tested_users(*options):
        words = ["evaluate", tmp_path / "test.csv", "--models", shop.folder / "models", "--json"]
        return json.loads(CliRunner().invoke(app, [*map(str, words), *options]).stdout)["users"]

    (tmp_path / "test.csv").write_text("user,item,rating\nx,i1,5\ny,i1,4\nz,i1,3\n")
    assert (tested_users(), tested_users("--min-rating", "4")) == (1, 2)


def test_a_compact_date_is_that_date(shop):
    shop.send({"user": "cy", "item": "i1", "time": "20240131"})
    assert shop.history("cy")["i1"][2].startswith("2024-01-31T00:00:00")


@pytest.mark.parametrize("value", ["NaN", "Infinity", '"nan"', "1e300"])
@pytest.mark.parametrize("field", ["quantity", "rating"])
def test_an_impossible_number_is_refused(shop, field, value):
    body = f'[{{"user": "dee", "item": "i1", "{field}": {value}}}]'
    answer = shop.server.http.post(
        "/events", content=body, headers={"content-type": "application/json"}
    )
    assert answer.status_code in (400, 422)
    assert not shop.history("dee")


def test_one_visitor_cannot_invent_items(shop):
    now = time.time()
    shop.send(*({"user": "eve", "item": f"made-up-{n}", "time": now} for n in range(500)))
    shop.send({"user": "eve", "item": "put"}, *({"user": u, "item": "shared"} for u in "ab"))
    shop.server.call("PUT", "/items/put", {"available": True})
    shop.retrain()
    listed = set(ids(shop.server.get("/recommend/nobody", n=500)))
    assert listed == {"put", "shared", *(f"i{n}" for n in range(ITEMS))}
