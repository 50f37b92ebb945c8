"""Random mixes of all that can happen to a service, checked against a simple reference."""

import random
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.harness import ids, wait_for
from tests.tiny_shop import BOUGHT, ITEMS, TinyShop

USERS = ["u0", "u1", "visitor"]
CHANGED_ITEMS = ITEMS[:3]


class Reference:
    """What the service has to say, from plain dictionaries that no retraining touches."""

    def __init__(self):
        self.clock = 0
        self.filed = {user: set(items) for user, items in BOUGHT.items()}
        self.events = {user: [] for user in USERS}  # (item, type)
        self.event_ids = set()
        self.puts = {}  # By (item, field): (clock, value)
        self.file = dict.fromkeys(ITEMS, (0, True))  # Each item's cell: (clock, available)
        self.file_of = {}  # By version: the file as it was read.

    def stamped(self, value):
        self.clock += 1
        return self.clock, value

    def send(self, batch):
        new = [event for event in batch if event["id"] not in self.event_ids]
        for event in new:
            self.event_ids.add(event["id"])
            self.events[event["user"]].append((event["item"], event["type"]))
        return len(new)

    def erase(self, user):
        self.filed[user], self.events[user] = set(), []

    def history(self, user):
        """By item, whether the last word on it is a rejection."""
        said = {item: kind == "dislike" for item, kind in self.events[user]}
        return dict.fromkeys(self.filed.get(user, ()), False) | said

    def item(self, item, version):
        put = self.puts.get((item, "available"), (-1, None))
        return {
            "available": max(put, self.file_of[version][item])[1],
            "title": self.puts.get((item, "title"), (0, f"Thing {item}"))[1],
        }


class Run:
    def __init__(self, shop, seed, workers):
        self.shop, self.random, self.workers = shop, random.Random(seed), workers
        self.reference, self.batches, self.pinned = Reference(), [], False
        self.version = shop.train()
        self.reference.file_of[self.version] = dict(self.reference.file)
        self.restart()

    def send(self):
        choose = self.random.choice
        batch = [
            {"user": choose(USERS), "item": choose(ITEMS), "type": choose(["like", "dislike"])}
            | {"id": f"{len(self.batches)}-{number}"}
            for number in range(self.random.randint(1, 3))
        ]
        self.batches.append(batch)
        self.post(batch)

    def retry(self):
        if self.batches:
            self.post(self.random.choice(self.batches))

    def post(self, batch):
        accepted = self.client.post("/events", json=batch).json()["accepted"]
        assert accepted == self.reference.send(batch)

    def change_item(self):
        item = self.random.choice(CHANGED_ITEMS)
        fields = {"available": self.random.random() < 0.4, "title": f"T{self.reference.clock}"}
        fields = dict(self.random.sample(sorted(fields.items()), self.random.randint(1, 2)))
        assert self.client.put(f"/items/{item}", json=fields).is_success
        for name, value in fields.items():
            self.reference.puts[item, name] = self.reference.stamped(value)

    def erase(self):
        user = self.random.choice(USERS)
        assert self.client.delete(f"/users/{user}").is_success
        self.reference.erase(user)

    def retrain(self):
        """On an items file that is saved again, and now and then with one cell edited."""
        file = self.reference.file
        if self.random.random() < 0.5:
            item = self.random.choice(CHANGED_ITEMS)
            file[item] = self.reference.stamped(not file[item][1])
        self.shop.save_items(**{item: available for item, (_, available) in file.items()})
        version = self.shop.train()
        self.reference.file_of[version] = dict(file)
        self.version = self.version if self.pinned else version

    def roll_back(self):
        """Or forward again, which removes the pin."""
        directory = self.shop.directory
        self.version = self.random.choice(directory.manifests()).version
        self.pinned = self.version != directory.latest()
        directory.use(self.version, pinned=self.pinned)

    def restart(self):
        self.workers.close()
        self.client = self.workers.enter_context(self.shop.worker())

    def check(self):
        get, reference = self.client.get, self.reference
        wait_for(lambda: get("/model").json()["version"] == self.version, 20)
        items = {item: reference.item(item, self.version) for item in ITEMS}
        for item in CHANGED_ITEMS:
            assert items[item].items() <= get(f"/items/{item}").json().items()
        for user in USERS:
            history, response = reference.history(user), get(f"/users/{user}")
            assert response.status_code == (200 if history else 404)
            if history:
                stored = response.json()
                assert {r["item"]: r["type"] == "rejection" for r in stored["history"]} == history
                assert [(e["item"], e["type"]) for e in stored["events"]] == reference.events[user]
                sent = Counter(item for item, _ in reference.events[user])
                assert all(row["count"] <= sent[row["item"]] + 1 for row in stored["history"])
            # The same request every time, so that an outdated cache entry would show.
            listed = get(f"/recommend/{user}?n=8").json()
            assert {row["item"]: row["title"] for row in listed["items"]} == {
                item: facts["title"]
                for item, facts in items.items()
                if facts["available"] and item not in history
            }, ids(listed)


STEPS = {
    Run.send: 12,
    Run.retry: 7,
    Run.change_item: 12,
    Run.erase: 4,
    Run.retrain: 7,
    Run.roll_back: 5,
    Run.restart: 3,
}


@pytest.mark.parametrize(("log", "seed"), [("sqlite", 0), ("postgres", 1)])
def test_any_mix_of_changes_trainings_and_restarts_agrees_with_the_reference(
    log, seed, request, tmp_path
):
    url = request.getfixturevalue("postgres").new_database() if log == "postgres" else None
    with ExitStack() as workers:
        run = Run(TinyShop(tmp_path, url), seed, workers)
        for step in run.random.sample(list(STEPS), sum(STEPS.values()), counts=STEPS.values()):
            print(step.__name__)  # Shown on a failure.
            step(run)
            run.check()
