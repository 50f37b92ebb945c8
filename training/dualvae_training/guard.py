"""Whether a new model may replace the last one unattended."""

import math
from collections.abc import Mapping
from typing import Any

from dualvae_model.errors import UserError
from dualvae_model.reviews.bundle import ReviewManifest
from dualvae_model.store.bundle import Bundle, Manifest
from dualvae_model.store.files import Header, SomeManifest
from dualvae_model.store.versions import VersionStore

LEAST_DATA = 0.75
LEAST_ACCURACY = 0.7
# More would catch a loss in smaller steps, and also hold back a slow seasonal decline.
RECENT_SIZES = 10

_LOSSES = {
    "listed items": "its items file is missing, or has far fewer rows",
    "described items": "far fewer items have a title, a category or an availability",
}


def with_sizes(manifest: SomeManifest, sizes: Mapping[str, int]) -> SomeManifest:
    """Records the sizes of the files. Logged events don't count, as they could hide a loss."""
    return manifest.model_copy(update={"recent_sizes": {k: [size] for k, size in sizes.items()}})


def sizes_in(bundle: Bundle) -> dict[str, int]:
    """The sizes that can be told from a bundle alone."""
    items = bundle.items
    facts = zip(items.title, items.categories, items.available, strict=True)
    return {
        "pairs": bundle.manifest.counts["file_pairs"],
        "described items": sum(row != (None, None, None) for row in facts),
    }


def baseline(store: VersionStore[Any, SomeManifest]) -> SomeManifest | None:
    """The newest model that passed the guard or was chosen by hand, unless it is the sample's."""
    pointer = store.pointer()
    accepted = [
        manifest
        for manifest in store.manifests()
        if not manifest.held_back or (pointer and pointer.version == manifest.version)
    ]
    if not accepted or getattr(old := accepted[-1], "synthetic", False):
        return None
    return old if old.recent_sizes else with_sizes(old, _sizes_in_format_1(store, old))


def judge(new: SomeManifest, old: SomeManifest | None) -> SomeManifest:
    """The new manifest: held back with a reason, or else remembering the old one's sizes too."""
    if old is None:
        return new
    if reason := _lost_data(new, old) or _lost_accuracy(new, old):
        return new.model_copy(update={"held_back": reason})
    # A size that repeats is kept once, or frequent trainings on one file would push the rest out.
    recent = {
        unit: [*(s for s in old.recent_sizes.get(unit, []) if s != size), size][-RECENT_SIZES:]
        for unit, (size,) in new.recent_sizes.items()
    }
    return new.model_copy(update={"recent_sizes": recent})


def _lost_data(new: Header, old: Header) -> str | None:
    for unit, (size,) in new.recent_sizes.items():
        if size < LEAST_DATA * (most := max(old.recent_sizes.get(unit, [0]))):
            loss = _LOSSES.get(unit, "its files have far fewer rows")
            return f"{loss} ({size:,} {unit}, against {most:,} in a recent training)"
    return None


def _lost_accuracy(new: Header, old: Header) -> str | None:
    """Each format validates in its own way, so figures compare only within one."""
    if not (isinstance(new, Manifest) and isinstance(old, Manifest)) or new.format != old.format:
        return None
    if not (new.validation and old.validation):
        return None
    recall, earlier = new.validation.model["recall@20"], old.validation.model["recall@20"]
    # A user's recall lies in [0, 1], which bounds its variance by its mean.
    noise = math.sqrt(recall / new.validation.users + earlier / old.validation.users)
    if recall >= LEAST_ACCURACY * earlier or earlier - recall <= 2 * noise:
        return None
    return (
        f"its validation is much worse (recall@20 {recall:.4f}, against {earlier:.4f} in "
        f"{old.version})"
    )


def _sizes_in_format_1(store: VersionStore[Any, Any], old: Header) -> dict[str, int]:
    if isinstance(old, ReviewManifest):
        return {"reviews": old.counts["reviews"]}
    try:
        return sizes_in(store.load(old.version))
    except UserError:  # A damaged model must not stop the training that replaces it.
        return {}
