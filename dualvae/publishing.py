"""What the two training jobs share: how they tell of their progress, and how they end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from dualvae_model.errors import UserError
from dualvae_model.store.files import Header, SomeManifest
from dualvae_model.store.versions import VersionStore
from dualvae_training import guard

Step = TypeVar("Step")


class Observer:
    """Is told how a job is going. This one ignores it all, and the commands' prints it."""

    def note(self, *lines: str) -> None:
        """What the job is doing."""

    def report(self, *lines: str) -> None:
        """What the job found in its input."""

    def fit_begins(self) -> None:
        """The reading is over."""

    def track(self, steps: Sequence[Step], description: str) -> Iterable[Step]:
        return steps


class HeldBack(UserError):
    """The guard kept a new model from becoming current. It is stored, as `manifest.version`."""

    def __init__(self, manifest: Header) -> None:
        super().__init__(manifest)
        self.manifest = manifest

    def __str__(self) -> str:
        return (
            f"Model {self.manifest.version} is stored but was not made current: "
            f"{self.manifest.held_back}. If that is intended, train with --force."
        )


@dataclass(frozen=True)
class Published(Generic[SomeManifest]):
    manifest: SomeManifest
    is_current: bool  # It is not while another version is pinned.


def publish(store: VersionStore[Any, Any], bundle: Any, force: bool) -> Published[Any]:
    """Store the bundle, and raise `HeldBack` if the guard objects. `force` sets a new baseline."""
    manifest = guard.judge(bundle.manifest, None if force else guard.baseline(store))
    is_current = store.publish(replace(bundle, manifest=manifest))
    if manifest.held_back:
        raise HeldBack(manifest)
    return Published(manifest, is_current)
