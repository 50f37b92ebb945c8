"""The event log's rules, in the SQL that both databases speak."""

import hashlib
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from dualvae_model.events.entries import Entry, Erasure, Event, Logged
from dualvae_model.events.log.database import Database, in_parts, slots
from dualvae_model.events.log.errors import LogError, ReplacedLog
from dualvae_model.events.log.migrations import migrate, require_readable
from dualvae_model.events.log.rows import ERASURE, EVENT, ITEM_CHANGE, from_row, to_row
from dualvae_model.store.files import Header

TRIAL_BYTES = 128 * 1024
_STAMP_AT = "SELECT stamp FROM dualvae_commits WHERE position >= ? ORDER BY position LIMIT 1"
_STATUS = f"""
SELECT id, format, ({_STAMP_AT}), position, stamp FROM dualvae_log, dualvae_commits
WHERE position = (SELECT max(position) FROM dualvae_commits)
"""


class Commit(NamedTuple):
    """One write to the log.

    After a restore or a lossy failover, positions are used a second time, and stamps are not. A
    log that has this stamp at this position therefore has the same entries up to it.
    """

    position: int  # Of its last entry.
    stamp: int  # Random. Zero for what was written in format 1.


class EventLog:
    """Entries become visible in order, so a reader that has reached one has missed none before it.

    Every read and write first checks that the log still holds all that this object has seen in it.
    Any thread may call any method.
    """

    def __init__(self, database: Database, *, create: bool = False) -> None:
        self.database, self.label = database, database.label
        self._seen: Commit | None = None
        try:
            self.id = migrate(database, create=create)
        except BaseException:
            database.close()
            raise

    def close(self) -> None:
        self.database.close()

    def last_position(self, *, writing: bool = False) -> int:
        """Raises `ReplacedLog` if the log has lost a commit that was seen in it."""
        seen = self._seen
        rows = self.database.read(_STATUS, [seen.position if seen else 0], writing=writing)
        if not rows:
            raise LogError(f"{self.label} is incomplete. Is it being restored?")
        log_id, stored_format, stamp, position, last_stamp = rows[0]
        require_readable(self.label, log_id, stored_format)
        if log_id != self.id or (seen and stamp != seen.stamp):
            raise ReplacedLog(f"{self.label} is now another one, or an older copy. Restart.")
        self._remember(Commit(position, last_stamp))
        return int(position)

    def stamp_at(self, position: int) -> int | None:
        """The stamp of the commit that wrote this position. None if the log ends before it."""
        return next((stamp for (stamp,) in self.database.read(_STAMP_AT, [position])), None)

    def has_training_of(self, manifest: Header) -> bool:
        """Whether a bundle was trained with this log, which still has all that it had then."""
        stamp = self.stamp_at(manifest.log_position)
        return manifest.log_id in ("", self.id) and manifest.log_stamp == stamp

    def entries(self, after: int = 0) -> Iterator[Logged]:
        last = position = self.last_position()
        if last > after:
            for position, entry in self._select(after):
                yield position, entry
        if position > last:
            self.last_position()  # Remembers the commits that came during the read.

    def non_events(self, up_to: int) -> Iterator[Logged]:
        """The erasures, item changes and aspect names, which outlive a training."""
        return self._select(0, f"AND kind <> {EVENT} AND position <= ?", up_to)

    def events_of(self, user_id: str) -> list[Event]:
        logged = self._select(0, "AND user_id = ?", user_id)
        return [entry for _, entry in logged if isinstance(entry, Event)]

    def erased_before(self, moment: float) -> dict[str, int]:
        """The users whose last erasure is older than this, with its position."""
        query = f"SELECT user_id, position FROM dualvae_entries WHERE kind = {ERASURE} AND time < ?"
        erased: dict[str, int] = dict(self.database.read(query, [moment]))
        return erased

    def append(self, entries: Sequence[Entry]) -> int:
        """Store all the entries or none, durably. Returns how many were new.

        An event is not new if its id was stored before, or if it precedes its user's erasure.
        """
        with self._writing() as last:
            erased = self._erased_among([entry for entry in entries if isinstance(entry, Event)])
            kept = [e for e in entries if not (erased and isinstance(e, Event) and e in erased)]
            stored, commit = self._commit(kept, last)
        self._remember(commit)
        return stored

    def erase(self, erasure: Erasure) -> None:
        """Delete a user's events. A digest of each event id stays, so that a retry is known."""
        database, user_id = self.database, erasure.user_id
        with self._writing() as last:
            query = "SELECT event_id FROM dualvae_entries WHERE event_id IS NOT NULL AND user_id IN"
            digests = [(self._digest(user_id, id_),) for (id_,) in database.find(query, [user_id])]
            database.insert("dualvae_erased_events", sorted(digests))
            database.write("DELETE FROM dualvae_entries WHERE user_id = ?", [user_id])
            _, commit = self._commit([erasure], last)
        self._remember(commit)
        database.wipe()

    def delete_item_changes(self, positions: Sequence[int]) -> None:
        """For changes that later ones have overwritten, which no bundle needs to replay."""
        delete = f"DELETE FROM dualvae_entries WHERE kind = {ITEM_CHANGE} AND position IN"
        for part in in_parts(positions):
            with self._writing():
                self.database.write(f"{delete} {slots(part)}", part)
            time.sleep(0.003)  # Gives the service's writes their turn.

    def try_writing(self) -> None:
        """Raise `LogError` unless a write of the usual size succeeds. It leaves nothing behind."""
        ballast = to_row(Event("", secrets.token_hex(TRIAL_BYTES // 2), 0, 0))
        with self._writing() as last:
            self.database.insert("dualvae_entries", [(last + 1, *ballast)])
            self.database.write("DELETE FROM dualvae_entries WHERE position > ?", [last])

    def _remember(self, commit: Commit | None) -> None:
        if commit and (self._seen is None or commit.position > self._seen.position):
            self._seen = commit

    @contextmanager
    def _writing(self) -> Iterator[int]:
        """A transaction on the checked log. Gives the last position in use."""
        with self.database.writing():
            yield self.last_position(writing=True)

    def _commit(self, entries: Sequence[Entry], last: int) -> tuple[int, Commit | None]:
        # Not the database's own counter, which a restore sets only after the rows are back.
        rows = [(position, *to_row(entry)) for position, entry in enumerate(entries, last + 1)]
        if not (stored := self.database.insert("dualvae_entries", rows)):
            return 0, None
        last += len(rows)
        if stored < len(rows):
            query = "SELECT max(position) FROM dualvae_entries"
            [(last,)] = self.database.read(query, writing=True)
        commit = Commit(last, secrets.randbits(63))
        self.database.insert("dualvae_commits", [commit])
        return stored, commit

    def _erased_among(self, events: Sequence[Event]) -> set[Event]:
        """The events that an erasure has removed, or would have if they had come in time."""
        query = f"SELECT user_id, time FROM dualvae_entries WHERE kind = {ERASURE} AND user_id IN"
        erasures = self.database.find(query, list({event.user_id for event in events}))
        erased_at: dict[str, float] = dict(erasures)
        suspects = [event for event in events if event.user_id in erased_at]
        digests = {e: self._digest(e.user_id, e.id) for e in suspects if e.id is not None}
        query = "SELECT digest FROM dualvae_erased_events WHERE digest IN"
        known = {digest for (digest,) in self.database.find(query, list(digests.values()))}
        return {e for e in suspects if e.time < erased_at[e.user_id] or digests.get(e) in known}

    def _digest(self, user_id: str, event_id: str) -> int:
        digest = hashlib.blake2b(orjson.dumps([self.id, user_id, event_id]), digest_size=8)
        return int.from_bytes(digest.digest(), signed=True)

    def _select(self, after: int, where: str = "", *values: Any) -> Iterator[Logged]:
        for rows in self.database.pages("dualvae_entries", "position", after, where, *values):
            for row in rows:
                try:
                    entry = from_row(row[1:])
                except (ValueError, LookupError, TypeError):
                    raise LogError(f"Entry {row[0]} of {self.label} is damaged.") from None
                yield row[0], entry
