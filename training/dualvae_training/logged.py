"""Fold the event log into what the files say."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from dualvae_model.events.entries import Erasure, Event, ItemChange, Logged
from dualvae_model.events.signals import Signal
from dualvae_model.store.bundle import Items
from dualvae_training.dataset import ItemFacts

# A file's times may be local, and no zone is further ahead of UTC than this.
ZONE_MARGIN = 14 * 3600


@dataclass
class LogContents:
    log_id: str
    position: int = 0
    events: list[Event] = field(default_factory=list)
    erased: dict[str, float] = field(default_factory=dict)
    item_changes: list[tuple[int, ItemChange]] = field(default_factory=list)

    @staticmethod
    def of(log_id: str, entries: Iterable[Logged]) -> "LogContents":
        contents, erased_before = LogContents(log_id), {}
        for contents.position, entry in entries:
            if isinstance(entry, Event) and entry.signal != Signal.NEUTRAL:
                contents.events.append(entry)
            elif isinstance(entry, Erasure):
                contents.erased[entry.user_id] = entry.time + ZONE_MARGIN
                erased_before[entry.user_id] = len(contents.events)
            elif isinstance(entry, ItemChange):
                contents.item_changes.append((contents.position, entry))
        # An erasure that lands while the log is being read comes after events that it deleted.
        numbered = enumerate(contents.events)
        contents.events = [e for n, e in numbered if n >= erased_before.get(e.user_id, 0)]
        return contents


def overlaid(base: Mapping[str, ItemFacts], top: Mapping[str, ItemFacts]) -> dict[str, ItemFacts]:
    """Field by field, what `top` says and else what `base` says."""
    merged = dict(base)
    for item_id, facts in top.items():
        stated = {name: value for name, value in vars(facts).items() if value is not None}
        merged[item_id] = replace(base[item_id], **stated) if item_id in base else facts
    return merged


def superseded_changes(
    listed: Mapping[str, ItemFacts], edited: float, log: LogContents, previous: Items | None
) -> dict[str, dict[str, int]]:
    """The logged changes that lose to a cell of the items file which changed after them.

    `edited` is when the file was last saved; `previous` holds the file as it was last read.
    """
    if previous is None:
        return {}
    superseded = {item_id: dict(fields) for item_id, fields in previous.superseded.items()}
    index = {item_id: row for row, item_id in enumerate(previous.ids)}
    for position, change in log.item_changes:
        if change.item_id in listed and change.time <= edited:
            row = index.get(change.item_id)
            for name in change.fields:
                now = getattr(listed[change.item_id], name)
                before = None if row is None else getattr(previous, name)[row]
                if now is not None and (list(now) if name == "categories" else now) != before:
                    superseded.setdefault(change.item_id, {})[name] = position
    return superseded


def current_facts(
    facts: Mapping[str, ItemFacts], log: LogContents, superseded: dict[str, dict[str, int]]
) -> dict[str, ItemFacts]:
    current = dict(facts)
    for position, change in log.item_changes:
        before = asdict(current.get(change.item_id, ItemFacts()))
        current[change.item_id] = ItemFacts(**before | change.fields_in_force(position, superseded))
    return current
