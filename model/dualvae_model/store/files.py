"""How a bundle lies on disk: a manifest with checksums, and JSON and `.npy` files. No pickle.

A broadcast array is stored as its value and its length.
"""

import hashlib
import os
import secrets
import time
from pathlib import Path
from typing import Any, Protocol, TypeVar, get_type_hints

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel

from dualvae_model.errors import UserError
from dualvae_model.events.rows import is_broadcast
from dualvae_model.store.fields import flattened, rebuilt
from dualvae_model.store.formats import FORMAT, RawManifest, upgrade


class Header(BaseModel, frozen=True):
    """What every manifest holds."""

    format: int = FORMAT
    version: str
    created: float
    log_id: str  # Empty for a model that was trained without an event log.
    log_position: int
    log_stamp: int = 0  # Of the log's commit at that position.
    held_back: str | None = None
    recent_sizes: dict[str, list[int]] = {}  # Of the input files, by unit; this training's last.
    decimal_ids: list[str] = []  # The roles in which a logged `7.0` means `7`.
    checksums: dict[str, str] = {}


class Stored(Protocol):
    @property
    def manifest(self) -> Header: ...


SomeBundle = TypeVar("SomeBundle", bound=Stored)
SomeManifest = TypeVar("SomeManifest", bound=Header)


def new_version(created: float) -> str:
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime(created)) + secrets.token_hex(2)


def write_bundle(bundle: Stored, folder: Path) -> None:
    """Write and sync every file into an existing, empty folder."""
    for stem, value in flattened(bundle):
        is_array = isinstance(value, np.ndarray)
        with (folder / f"{stem}.{'npy' if is_array else 'json'}").open("wb") as file:
            if is_array:
                np.save(file, _packed(value), allow_pickle=False)
            else:
                file.write(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    manifest = bundle.manifest.model_copy(update={"format": FORMAT, "checksums": checksums})
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    for path in [*folder.iterdir(), folder]:
        sync(path)


def read_manifest(folder: Path, kind: type[SomeManifest]) -> SomeManifest:
    return _upgraded(folder, kind, _raw_manifest(folder), {})


def read_bundle(folder: Path, kind: type[SomeBundle]) -> SomeBundle:
    """Verify every file and map every array, so that pruning the folder later does no harm."""
    raw = _raw_manifest(folder)
    values = {
        Path(name).stem: _read_value(folder / Path(name).name, checksum)
        for name, checksum in raw["checksums"].items()
    }
    values["manifest"] = _upgraded(folder, get_type_hints(kind)["manifest"], raw, values)
    try:
        return rebuilt(kind, values)
    except (TypeError, LookupError) as error:
        raise _damaged(folder, "manifest.json does not list all of its files") from error


def _raw_manifest(folder: Path) -> RawManifest:
    try:
        raw: RawManifest = orjson.loads((folder / "manifest.json").read_bytes())
        if raw["format"] > FORMAT:
            raise UserError(
                f"Model {folder.name} has format {raw['format']}, and this dualvae reads "
                f"formats up to {FORMAT}. Upgrade dualvae."
            )
        raw["checksums"] = Header.model_validate(raw).checksums
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(folder, "manifest.json is missing or unreadable") from error
    return raw


def _upgraded(
    folder: Path, kind: type[SomeManifest], raw: RawManifest, values: dict[str, Any]
) -> SomeManifest:
    try:
        upgrade(raw, values)
        return kind.model_validate(raw)
    except (ValueError, LookupError, TypeError) as error:
        raise _damaged(folder, "manifest.json is missing or unreadable") from error


def _packed(array: NDArray[Any]) -> NDArray[Any]:
    if is_broadcast(array):
        return np.array([(array[0], len(array))], [("value", array.dtype), ("length", np.int64)])
    return np.ascontiguousarray(array)


def _read_value(path: Path, checksum: str) -> Any:
    try:
        if _checksum(path) != checksum:
            raise _damaged(path.parent, f"{path.name} does not match its checksum")
        if path.suffix == ".json":
            return orjson.loads(path.read_bytes())
        array = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except OSError as error:
        raise _damaged(path.parent, f"{path.name} cannot be read ({error.strerror})") from error
    if array.dtype.names == ("value", "length"):
        return np.broadcast_to(array["value"][0], array["length"][0])
    return array


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def _damaged(folder: Path, reason: str) -> UserError:
    return UserError(
        f"Model {folder.name} is damaged: {reason}. Train again, or choose another version with "
        "`dualvae models --use VERSION`."
    )
