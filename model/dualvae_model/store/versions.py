"""The model directory: immutable bundles, and a pointer to the one that serves."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from dualvae_model.errors import UserError
from dualvae_model.reviews.bundle import ReviewBundle, ReviewManifest
from dualvae_model.store.bundle import Bundle, Manifest
from dualvae_model.store.files import (
    Header,
    SomeBundle,
    SomeManifest,
    read_bundle,
    read_manifest,
    sync,
    write_bundle,
)

KEPT_BUNDLES = 5
VERSION_PATTERN = "[0-9]" * 8 + "-" + "[0-9]" * 6 + "-????"


@dataclass(frozen=True)
class Pointer:
    version: str
    pinned: bool


@dataclass(frozen=True)
class VersionStore(Generic[SomeBundle, SomeManifest]):
    """The versions of one model."""

    path: Path
    bundle_kind: type[SomeBundle]
    manifest_kind: type[SomeManifest]
    command: str  # The `dualvae` command that trains this model.

    @property
    def draft(self) -> Path:
        """Where a bundle is written before it gets its name."""
        return self.path / ".draft"

    def pointer(self) -> Pointer | None:
        try:
            version, _, mark = (self.path / "current").read_text().strip().partition(" ")
        except FileNotFoundError:
            return None
        return Pointer(version, mark == "pinned")

    def load(self, version: str | None = None) -> SomeBundle:
        """The named version, or the current one."""
        if version is None:
            if (pointer := self.pointer()) is None:
                raise UserError(
                    f"There is no model in {self.path}. Run `dualvae {self.command} FILE` first, "
                    "or give the folder with --models."
                )
            version = pointer.version
        return read_bundle(self.path / version, self.bundle_kind)

    def versions(self) -> list[str]:
        return sorted(folder.name for folder in self.path.glob(VERSION_PATTERN))

    def manifests(self) -> list[SomeManifest]:
        """The manifests that can be read, oldest first."""
        found = []
        for version in self.versions():
            with suppress(UserError):
                found.append(read_manifest(self.path / version, self.manifest_kind))
        return sorted(found, key=lambda manifest: manifest.created)

    def current_manifest(self) -> SomeManifest | None:
        pointer = self.pointer()
        return next((m for m in self.manifests() if pointer and m.version == pointer.version), None)

    def latest(self) -> str | None:
        """The newest version that was not held back."""
        return next((m.version for m in reversed(self.manifests()) if not m.held_back), None)

    @contextmanager
    def training(self) -> Iterator[None]:
        """Be the only trainer, and clear the draft that a killed one may have left."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".trainer.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(
                    f"Another trainer is working in {self.path}. Wait for it to finish."
                ) from None
            shutil.rmtree(self.draft, ignore_errors=True)
            yield

    def publish(self, bundle: SomeBundle) -> bool:
        """Store a bundle, inside `training()`. Returns whether it became the current one."""
        version, draft = bundle.manifest.version, self.draft
        try:
            draft.mkdir()
            write_bundle(bundle, draft)
            draft.rename(self.path / version)
            sync(self.path)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            raise UserError(
                f"Could not write the model to {self.path} ({error.strerror or error}). Is the "
                "disk full? The current model is unchanged."
            ) from error
        with self._pointer_lock():
            pointer = self.pointer()
            serves = not bundle.manifest.held_back and not (pointer and pointer.pinned)
            if serves:
                self._point(version)
            self._prune()
        return serves

    def use(self, version: str, *, pinned: bool) -> None:
        with self._pointer_lock():
            read_manifest(self.path / version, Header)
            self._point(f"{version} pinned" if pinned else version)

    def delete_unless_current(self, version: str) -> bool:
        """Returns whether the version is gone."""
        with self._pointer_lock():
            pointer = self.pointer()
            if not (pointer and pointer.version == version):
                shutil.rmtree(self.path / version, ignore_errors=True)
            return not (self.path / version).exists()

    @contextmanager
    def _pointer_lock(self) -> Iterator[None]:
        with (self.path / ".pointer.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _point(self, line: str) -> None:
        draft = self.path / ".current"
        draft.write_text(line + "\n")
        sync(draft)
        draft.replace(self.path / "current")
        sync(self.path)

    def _prune(self) -> None:
        pointer, versions = self.pointer(), self.versions()
        created = {manifest.version: manifest.created for manifest in self.manifests()}
        versions.sort(key=lambda version: (version[:-5], created.get(version, 0)))
        for version in set(versions[:-KEPT_BUNDLES]) - {pointer and pointer.version, self.latest()}:
            shutil.rmtree(self.path / version)


class ModelDirectory(VersionStore[Bundle, Manifest]):
    """DualVAE's versions, with the review model's in a folder of their own."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, Bundle, Manifest, "train")

    @property
    def reviews(self) -> VersionStore[ReviewBundle, ReviewManifest]:
        return VersionStore(self.path / "reviews", ReviewBundle, ReviewManifest, "train-reviews")

    def only_reviews(self) -> bool:
        return self.pointer() is None and self.reviews.pointer() is not None
