"""The PostgreSQL log's events, as an analyst selects them."""

from contextlib import closing
from datetime import UTC, datetime

import psycopg

from dualvae_model.events.entries import Erasure, Event, ItemChange
from dualvae_model.events.log import open_log
from dualvae_model.events.signals import Signal


def test_the_view_shows_the_events_as_text(models, moved):
    entries = [
        Event("Zoë", "a\\000b", Signal.PURCHASE, 86_400, "Kauf", "e1", 2, 4.5, "#7"),
        Event("a\0b", "tea", Signal.REJECTION, 86_400, order="\0"),
        Event("gone", "tea", Signal.VIEW, 86_400),
        ItemChange("tea", {"title": "Tea"}, 86_400),
    ]
    with closing(open_log(models, moved)) as log:
        log.append(entries)
        log.erase(Erasure("gone", 90_000))
    columns = "time, user_id, item_id, meaning, type, event_id, quantity, rating, order_id"
    with psycopg.connect(moved, client_encoding="utf8") as connection:
        rows = connection.execute(f"SELECT {columns} FROM dualvae_events ORDER BY position")
        day = datetime(1970, 1, 2, tzinfo=UTC)
        assert rows.fetchall() == [
            (day, "Zoë", "a\\000b", "purchase", "Kauf", "e1", 2, 4.5, "#7"),
            (day, "a\\000b", "tea", "rejection", None, None, None, None, "\x1a"),
        ]
