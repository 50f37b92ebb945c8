"""One training, for the command and for Python: read the sources and the log, fit, and publish."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from dualvae import __version__
from dualvae.publishing import Observer, Published, publish
from dualvae_model.errors import UserError
from dualvae_model.events.log import EventLog, log_to_train_on
from dualvae_model.events.signals import Vocabulary
from dualvae_model.store.bundle import Bundle, Manifest
from dualvae_model.store.expiry import delete_overdue_bundles
from dualvae_model.store.versions import ModelDirectory
from dualvae_service.settings import read_settings
from dualvae_training import reading
from dualvae_training.guard import sizes_in, with_sizes
from dualvae_training.logged import LogContents, read_log
from dualvae_training.reading import Source
from dualvae_training.settings import Settings

# When to train: always, when the files or options changed, or when those or the event log did.
Trigger = Literal["always", "files", "anything"]


@dataclass(frozen=True)
class TrainingJob:
    data: Sequence[Source]
    items: Source | None
    models: Path | None  # Only `train_in_memory` does without.
    settings: Settings
    columns: Mapping[str, str] = field(default_factory=dict)
    min_rating: float | None = None
    force: bool = False
    synthetic: bool = False
    events: str | None = None
    observer: Observer = field(default_factory=Observer)

    def run(self, trigger: Trigger) -> Published[Manifest] | None:
        """Train into the model directory. Returns None if the trigger found no reason to."""
        assert self.models is not None
        directory = ModelDirectory(self.models)
        # Also beforehand, in case the training is killed.
        delete_overdue_bundles(directory, self.events)
        try:
            return self._run(directory, trigger)
        finally:
            self.observer.note(*delete_overdue_bundles(directory, self.events))

    def train_in_memory(self) -> Bundle:
        """Train with no directory, no event log and no earlier model."""
        return self._train(LogContents(""), self._fingerprint(), None)

    def _run(self, directory: ModelDirectory, trigger: Trigger) -> Published[Manifest] | None:
        fingerprint = self._fingerprint()
        with directory.training():
            previous = _current_bundle(directory)
            with closing(log_to_train_on(directory, self.events, self.force)) as log:
                newest = next(reversed(directory.manifests()), None)
                if newest and newest.held_back and self.force:
                    trigger = "always"
                if previous and newest and _is_same(newest, fingerprint, log, trigger):
                    self.observer.note(f"Nothing has changed since model {newest.version}.")
                    return None
                contents = read_log(log, directory)
            bundle = self._train(contents, fingerprint, previous)
            return publish(directory, bundle, self.force)

    def _train(self, log: LogContents, fingerprint: str, previous: Bundle | None) -> Bundle:
        self.observer.note("Reading")
        log.follow(previous)
        read = reading.read_inputs(
            self.data,
            self.items,
            columns=self.columns,
            min_rating=self.min_rating,
            event_types=Vocabulary(read_settings().event_types),
            erased=log.erased,
        )
        self.observer.report(*read.lines())
        log.respell(read.report.respelled, read.interactions.user_ids, read.interactions.item_ids)
        listed_at = 0 if self.items is None else reading.modified_at(self.items)
        # Torch takes seconds to import, so a mistake in a file is reported before it.
        from dualvae_training.fitting.devices import fitting_on, memory_advice
        from dualvae_training.pipeline import Inputs, train

        inputs = Inputs(read.interactions, log, read.listed, listed_at, fingerprint, self.synthetic)
        self.observer.fit_begins()
        with (
            fitting_on(self.settings.device, self.observer.note) as device,
            memory_advice("width=32 --set batch=256"),
        ):
            settings = replace(self.settings, device=device.type)
            bundle = train(inputs, settings, previous, self.observer.track)
        sizes = {"rows": read.report.rows_read, "listed items": len(read.listed)} | sizes_in(bundle)
        return replace(bundle, manifest=with_sizes(bundle.manifest, sizes))

    def _fingerprint(self) -> str:
        """A digest of everything but the event log that decides what training gives."""
        options = (__version__, self.settings, self.columns, self.min_rating)
        digest = hashlib.sha256(repr((options, read_settings().event_types)).encode())
        for source in self.data if self.items is None else [*self.data, self.items]:
            digest.update(reading.fingerprint(source).encode())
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
