"""Which rows of the files an erasure covers.

It covers a user's rows unless they are dated after it. A date that still lay in the future when a
training read it is wrong, and proves nothing. Such dates are remembered, without their users or
items, since they would look right once they had passed.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dualvae_model.errors import UserError
from dualvae_model.events.matching import ZONE_MARGIN
from dualvae_model.store.files import sync
from dualvae_model.store.versions import ModelDirectory

Times = NDArray[np.float64]

MISDATED_FILE = "misdated.npy"


@dataclass
class Erasures:
    times: dict[str, float] = field(default_factory=dict)  # Each user's last erasure.
    folder: Path | None = None  # Where the wrong dates are remembered.
    decimal: bool = False  # Whether earlier files spelled the user `7` as `7.0`.

    def covers_until(self, user_id: str) -> float:
        """NaN for a user who was never erased."""
        return self.times.get(user_id, np.nan) + ZONE_MARGIN

    def misdated(self, times: Times) -> Times:
        """The wrong dates among these, and those of earlier trainings. Remembers the new ones."""
        found = np.unique(times[times > time.time() + ZONE_MARGIN])
        if self.folder is None:
            return found
        path = self.folder / MISDATED_FILE
        known = _read(path)
        found = np.union1d(known, np.append(found, _in_bundle(self.folder) if self.times else []))
        if len(found) > len(known):
            _write(path, found)
        return found


def _in_bundle(folder: Path) -> Times:
    """The newest bundle may have been trained elsewhere, or by a version that noted no dates.

    The review model's folder has no such bundle.
    """
    directory = ModelDirectory(folder)
    for manifest in directory.manifests()[-1:]:
        with suppress(UserError):
            times = directory.load(manifest.version).histories.times
            ahead: Times = times[times > manifest.created + ZONE_MARGIN]
            return ahead
    return np.empty(0)


def _read(path: Path) -> Times:
    try:
        return np.asarray(np.load(path, allow_pickle=False), np.float64)
    except FileNotFoundError:
        return np.empty(0)
    except (ValueError, EOFError) as error:
        raise UserError(
            f"{path} is damaged. It keeps misdated rows of erased users out of training. Restore "
            "it from a backup, or delete it once your files hold no rows of erased users."
        ) from error


def _write(path: Path, times: Times) -> None:
    draft = path.with_name(f".{path.name}")
    np.save(draft, times)
    sync(draft)
    draft.replace(path)
    sync(path.parent)
