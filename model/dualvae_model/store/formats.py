"""The formats of stored bundles, and the steps that bring an older one up to date in memory.

A step works on what was stored, before any dataclass is built: the manifest as a dict, and each
file's value by "part.field". A new field that has a default needs no step.
"""

from collections.abc import Callable
from typing import Any

from dualvae_model.events.history import Histories

FORMAT = 2

RawManifest = dict[str, Any]
Values = dict[str, Any]


def upgrade(manifest: RawManifest, values: Values) -> None:
    """Change both in place. `values` is empty where only the manifest is being read."""
    for older in range(manifest["format"], FORMAT):
        _STEPS[older](manifest, values)


def _from_1(manifest: RawManifest, values: Values) -> None:
    """Format 1 kept one entry for each user and item. Each becomes a row."""
    if "histories.counts" not in values:  # Nothing else has changed, nor has the review model.
        return
    names = ("offsets", "items", "signals", "counts", "times")
    histories = Histories.of_pairs(*(values.pop(f"histories.{name}") for name in names))
    values |= {f"histories.{name}": value for name, value in vars(histories).items()}


_STEPS: dict[int, Callable[[RawManifest, Values], None]] = {1: _from_1}
