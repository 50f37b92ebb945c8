"""One contract for both event logs, and the move from one to the other."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dualvae_model.errors import UserError
from dualvae_model.events.entries import AspectName, Erasure, Event, ItemChange
from dualvae_model.events.log import LogError, open_log
from dualvae_model.events.log.database import ROWS_AT_ONCE
from tests.harness import cli, load, train

IDS = st.text(min_size=1, max_size=256) | st.sampled_from(["\0", "?", "$1", "'; --", "\\x00", "%s"])
TIMES = st.floats(-1e12, 1e12)
ENTRIES = st.one_of(
    st.builds(Event, IDS, IDS, st.integers(-1, 9), TIMES, st.none() | IDS, st.none()),
    st.builds(ItemChange, IDS, st.fixed_dictionaries({"title": IDS}), TIMES),
    st.builds(AspectName, IDS, st.none() | IDS, TIMES),
)


@pytest.fixture
def log(models, events):
    with closing(open_log(models, events)) as opened:
        yield opened


def event(user, event_id=None):
    return Event(user, "1", 1, 0.0, None, event_id)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(entries=st.lists(ENTRIES, max_size=8))
def test_entries_come_back_as_they_went_in(log, entries):
    before = log.last_position()
    assert log.append(entries) == len(entries)
    assert [entry for _, entry in log.entries(before)] == entries


def test_a_long_batch_is_stored_whole_and_an_event_id_only_once(log):
    batch = [event("u", str(number)) for number in range(2 * ROWS_AT_ONCE + 1)]
    assert (log.append([*batch, batch[0]]), log.append(batch)) == (len(batch), 0)
    assert log.events_of("u") == batch


def test_a_batch_that_fails_stores_nothing(log):
    with pytest.raises(LogError):
        log.append([*[event("u")] * ROWS_AT_ONCE, Event("u", "1", 1, None)])
    assert log.append([event("v")]) == len(list(log.entries())) == 1


def test_erasure_removes_one_users_events_and_frees_no_position(log):
    log.append([event("kept"), event("gone")])
    passed = log.last_position()
    log.erase(Erasure("gone", 5))
    assert [entry for _, entry in log.entries()] == [event("kept"), Erasure("gone", 5)]
    assert list(log.entries(passed)) == list(log.non_events(log.last_position()))


def test_concurrent_writers_never_make_a_follower_skip(log, models, events):
    """Long batches beside short ones, so that a later one would often commit first."""
    sizes, done = (1, 1, 40, 300), threading.Event()

    def write(size):
        with closing(open_log(models, events)) as own:
            for _ in range(20):
                own.append([event(str(size))] * size)

    def follow():
        followed, last_round = [], False
        while not last_round:
            last_round = done.wait(0.001)
            followed += log.entries(followed[-1][0] if followed else 0)
        return followed

    with ThreadPoolExecutor(len(sizes) + 1) as pool:
        follower = pool.submit(follow)
        try:
            list(pool.map(write, sizes))
        finally:
            done.set()
    assert len(follower.result()) == 20 * sum(sizes)


def test_training_folds_in_the_log_and_obeys_its_erasures(sample, log, models, events):
    log.append([event("newcomer")])
    log.erase(Erasure("42", 4e9))
    live = train(models, *sample, force=True, events=events)
    assert {"newcomer", "42"} & set(live.bundle.users.ids) == {"newcomer"}


def test_a_log_moves_whole_and_nobody_goes_on_with_the_old_one(sample, models, postgres):
    url = postgres.new_database()
    with pytest.raises(UserError, match="move-log"):
        load(models, url)
    with closing(open_log(models)) as old:
        old.append([event(f"private{n % 7}", str(n)) for n in range(ROWS_AT_ONCE + 9)])
        old.erase(Erasure("private3", 1))
        old.append([ItemChange("1", {"available": False}, 2)])
        expected = list(old.entries())
        output = cli("move-log", "--models", models, "--events", url).stderr
        assert f"Moved {len(expected):,} entries" in output
        with pytest.raises(LogError):
            old.append([event("late")])
    assert not [path for path in models.glob("events*") if b"private" in path.read_bytes()]
    with pytest.raises(UserError, match="moved to PostgreSQL"):
        train(models, *sample, force=True)
    with closing(open_log(models, url)) as new:
        assert new.append([event("private0", "0"), event("later")]) == 1
        assert list(new.entries())[:-1] == expected
    assert load(models, url).knows("later")


def test_a_move_never_overwrites_a_log(models, postgres):
    url = postgres.new_database()
    open_log(models, url, create=True).close()
    assert "exists" in cli("move-log", "--models", models, "--events", url, ok=False).stderr
    assert load(models).knows("42")


@pytest.mark.parametrize("database", ["absent", "x?not-for-logs"])
def test_a_bad_url_is_refused_without_its_password(models, postgres, database):
    with pytest.raises(UserError) as refusal:
        open_log(models, postgres.url(database))
    assert "not-for-logs" not in str(refusal.value)


def test_a_database_that_comes_back_older_is_refused(models, moved, postgres):
    with closing(open_log(models, moved)) as log:
        log.append([event("u")])
        assert len(list(log.entries())) == 1
        for table in ("dualvae_entries", "dualvae_commits"):
            postgres.query(f"DELETE FROM {table} WHERE position > 0", moved.rpartition("/")[2])
        postgres.crash()
        postgres.start()
        for attempt in (log.last_position, lambda: log.append([event("v")])):
            with pytest.raises(LogError, match="older copy"):
                attempt()


def test_a_damaged_entry_is_a_fault_of_the_log(models, events):
    with closing(open_log(models, events)) as log:
        log.append([ItemChange("1", {"title": "Tent"}, 0)])
        with log.database.writing():
            log.database.write("UPDATE dualvae_entries SET detail = ?", ["{"])
        with pytest.raises(LogError, match=r"Entry \d+ .* is damaged"):
            list(log.entries())
