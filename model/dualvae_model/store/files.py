"""How a bundle lies on disk: a manifest with checksums, and JSON and `.npy` files. No pickle.

A bundle is a dataclass whose first field is its manifest. Each other field is a dataclass of
arrays and of values that JSON can hold.
"""

import hashlib
import os
import secrets
import time
from dataclasses import fields
from pathlib import Path
from typing import Any, Protocol, TypeVar, get_type_hints

import numpy as np
import orjson
import xxhash
from pydantic import BaseModel

from dualvae_model.errors import UserError

FORMAT = 1


class Header(BaseModel, frozen=True):
    """What every manifest holds."""

    format: int = FORMAT
    version: str
    created: float
    log_id: str
    log_position: int
    held_back: str | None = None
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
    for part, content in list(vars(bundle).items())[1:]:
        for name, value in vars(content).items():
            is_array = isinstance(value, np.ndarray)
            with (folder / f"{part}.{name}.{'npy' if is_array else 'json'}").open("wb") as file:
                if is_array:
                    np.save(file, np.ascontiguousarray(value), allow_pickle=False)
                else:
                    file.write(orjson.dumps(value))
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    manifest = bundle.manifest.model_copy(update={"checksums": checksums})
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    for path in [*folder.iterdir(), folder]:
        sync(path)


def read_manifest(folder: Path, kind: type[SomeManifest]) -> SomeManifest:
    try:
        content = orjson.loads((folder / "manifest.json").read_bytes())
        if content["format"] > FORMAT:
            raise UserError(
                f"Model {folder.name} has format {content['format']}, and this dualvae reads "
                f"formats up to {FORMAT}. Upgrade dualvae."
            )
        return kind.model_validate(content)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(folder, "manifest.json is missing or unreadable") from error


def read_bundle(folder: Path, kind: type[SomeBundle]) -> SomeBundle:
    """Verify every file and map every array, so that pruning the folder later does no harm."""
    kinds = get_type_hints(kind)
    manifest = read_manifest(folder, kinds.pop("manifest"))

    def read(stem: str) -> Any:
        path = folder / (f"{stem}.npy" if f"{stem}.npy" in manifest.checksums else f"{stem}.json")
        try:
            if _checksum(path) != manifest.checksums.get(path.name):
                raise _damaged(folder, f"{path.name} does not match its checksum")
            if path.suffix == ".json":
                return orjson.loads(path.read_bytes())
            return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        except OSError as error:
            raise _damaged(folder, f"{path.name} cannot be read ({error.strerror})") from error

    parts = (
        part(*(read(f"{name}.{field.name}") for field in fields(part)))
        for name, part in kinds.items()
    )
    return kind(*(manifest, *parts))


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
