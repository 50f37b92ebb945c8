"""`dualvae train`: gather the files and the event log, train, and publish."""

import hashlib
import re
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from dualvae.commands.terminal import note, say, show_table, track
from dualvae.publishing import counted, publish, say_next_step
from dualvae_model.errors import UserError
from dualvae_model.events.log import EventLog, log_to_train_on
from dualvae_model.events.signals import vocabulary
from dualvae_model.store.bundle import Bundle, Manifest
from dualvae_model.store.expiry import delete_overdue_bundles
from dualvae_model.store.versions import ModelDirectory
from dualvae_service.settings import read_settings
from dualvae_training.dataset import ItemFacts
from dualvae_training.guard import reason_to_hold_back
from dualvae_training.logged import LogContents, read_log
from dualvae_training.reading import fingerprint as content_of
from dualvae_training.reading import modified_at, read_interactions, read_items
from dualvae_training.settings import Settings

# When to train: always, when the files or options changed, or when those or the event log did.
Trigger = Literal["always", "files", "anything"]

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def parse_interval(text: str) -> float:
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?)([smhd])", text)
    if not match or not float(match[1]):
        raise UserError(f"--every takes a time such as 90s, 30m, 6h or 1d, not {text!r}.")
    return float(match[1]) * _UNITS[match[2]]


@dataclass(frozen=True)
class TrainingJob:
    data: Sequence[str]
    items: str | None
    models: Path
    settings: Settings
    columns: Mapping[str, str] = field(default_factory=dict)
    min_rating: float | None = None
    force: bool = False
    synthetic: bool = False
    events: str | None = None

    def repeat(self, seconds: float) -> None:
        """A bad night's file is reported, and the next round tries again."""
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        while True:
            started = time.monotonic()
            try:
                self.run("anything")
            except (UserError, OSError) as error:
                if ModelDirectory(self.models).pointer() is None:
                    raise
                note(*f"Error: {error}".split("\n"))
            time.sleep(max(0, started + seconds - time.monotonic()))

    def run_with_others(self, trigger: Trigger) -> None:
        """As one of `torchrun`'s processes."""
        from dualvae_training.fitting import distributed
        from dualvae_training.fitting.devices import pick_device
        from dualvae_training.fitting.dualvae import assist

        device = pick_device(self.settings.device)
        with distributed.joined(device):
            if distributed.rank():
                assist(device)
            else:
                self.run(trigger)

    def run(self, trigger: Trigger) -> None:
        # Also beforehand, in case the training is killed.
        delete_overdue_bundles(ModelDirectory(self.models), self.events)
        try:
            self._run(trigger)
        finally:
            for warning in delete_overdue_bundles(ModelDirectory(self.models), self.events):
                note(warning)

    def _run(self, trigger: Trigger) -> None:
        directory, started = ModelDirectory(self.models), time.monotonic()
        fingerprint = self._fingerprint()
        with directory.training():
            previous = _current_bundle(directory)
            with closing(log_to_train_on(directory, self.events, self.force)) as log:
                newest = next(reversed(directory.manifests()), None)
                if newest and newest.held_back and self.force:
                    trigger = "always"
                if previous and newest and _is_same(newest, fingerprint, log, trigger):
                    note(f"Nothing has changed since model {newest.version}.")
                    return
                contents = read_log(log, directory)
            bundle = self._train(contents, fingerprint, previous)
            reason = None if self.force else reason_to_hold_back(bundle.manifest, previous)
            serves = publish(directory, bundle, reason)
        _report(bundle.manifest, time.monotonic() - started)
        say_next_step(self.models, bundle.manifest.version, reason, serves)

    def _train(self, log: LogContents, fingerprint: str, previous: Bundle | None) -> Bundle:
        note("Reading")
        data, report = read_interactions(
            self.data,
            columns=self.columns,
            min_rating=self.min_rating,
            event_types=vocabulary(read_settings().event_types),
            erased=log.erased,
        )
        say(*report.lines())
        listed: Mapping[str, ItemFacts] = {}
        listed_at = 0.0
        if self.items:
            listed, report = read_items(self.items, columns=self.columns)
            listed_at = modified_at(self.items)
            matched = sum(item_id in listed for item_id in data.item_ids)
            say(*report.lines(), f"The items file has {matched:,} of {len(data.item_ids):,} items.")
            if not matched:
                raise UserError(
                    f"No id in {self.items} is an item of the interactions (such as "
                    f"{data.item_ids[0]!r}). Check the id columns above, and see --column."
                )
        # Torch takes seconds to import, so a mistake in a file is reported before it.
        from dualvae_training.fitting.devices import keep_freed_memory, memory_advice
        from dualvae_training.pipeline import Inputs, train

        inputs = Inputs(data, log, listed, listed_at, fingerprint, self.synthetic)
        keep_freed_memory()
        with memory_advice("width=32 --set batch=256"):
            return train(inputs, self.settings, previous, track)

    def _fingerprint(self) -> str:
        """Of everything but the event log that decides what training gives."""
        options = (version("dualvae"), self.settings, self.columns, self.min_rating)
        digest = hashlib.sha256(repr((options, read_settings().event_types)).encode())
        for source in [*self.data, *filter(None, [self.items])]:
            digest.update(content_of(source).encode())
        return digest.hexdigest()


def _current_bundle(directory: ModelDirectory) -> Bundle | None:
    """A damaged one must not stop the training that replaces it, so an older one stands in."""
    pointer = directory.pointer()
    for name in [*([pointer.version] if pointer else []), *reversed(directory.versions())]:
        with suppress(UserError):
            return directory.load(name)
    return None


def _is_same(newest: Manifest, fingerprint: str, log: EventLog, trigger: Trigger) -> bool:
    if trigger == "always" or (newest.fingerprint, newest.log_id) != (fingerprint, log.id):
        return False
    return trigger == "files" or newest.log_position == log.last_position()


def _report(manifest: Manifest, seconds: float) -> None:
    counts = counted(manifest.counts)
    label = " on the synthetic sample" if manifest.synthetic else ""
    say("", f"Trained model {manifest.version}{label} in {seconds:.0f} s: {counts}.")
    if validation := manifest.validation:
        say(f"Held out {validation.held_out}, for {validation.users:,} users:")
        rows = {"this model": validation.model, "popularity": validation.popularity}
        show_table(
            ["", *validation.model],
            [[name, *(f"{value:.4f}" for value in row.values())] for name, row in rows.items()],
        )
    else:
        say("No history is long enough to hold anything out, so there are no validation figures.")
    show_table(
        ["aspect", "items", "name"],
        [[str(number), f"{a.size:,}", a.name] for number, a in enumerate(manifest.aspects)],
    )
