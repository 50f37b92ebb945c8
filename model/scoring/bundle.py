"""One trained model with its data, and how it lies on disk: JSON and `.npy` files, no pickle."""

import os
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel

from model.errors import UserError
from model.scoring.arrays import Floats, Indices
from model.scoring.history import Histories

FORMAT = 1


class Formula(BaseModel, frozen=True):
    """The constants of the score. docs/model.md has the equations."""

    published: bool
    tau: float
    mix: float
    aspect_temperature: float
    user_aspects: bool
    latent_weight: float = 1
    power: float = 1
    half_life: float = 0
    latent_floor: float = 1e-12
    links_floor: float = 1e-12


class Aspect(BaseModel, frozen=True):
    key: str  # Stays the same for as long as retraining finds the aspect again.
    name: str
    size: int
    typical_items: list[int]
    top_categories: list[str]


class Validation(BaseModel, frozen=True):
    held_out: str
    users: int
    model: dict[str, float]
    popularity: dict[str, float]


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str
    created: float
    synthetic: bool
    fingerprint: str
    log_id: str
    log_position: int
    counts: dict[str, int]
    settings: dict[str, Any]
    formula: Formula
    aspects: list[Aspect]
    validation: Validation | None
    held_back: str | None = None
    checksums: dict[str, int] = {}


@dataclass(frozen=True)
class Weights:
    """All that scoring needs. The links are a sparse matrix with a row for each source item."""

    item_latents: Floats  # (items, aspects, width)
    item_probabilities: Floats  # (items, aspects)
    item_scales: Floats
    popularity: Floats
    encoder_table: Floats  # (items, pooled width)
    encoder_layers: Floats  # The published encoder's dense layers; see `encoder.py`.
    prototypes: Floats
    link_offsets: NDArray[np.int64]
    link_targets: Indices
    link_weights: Floats


@dataclass(frozen=True)
class Users:
    ids: list[str]
    latents: Floats
    probabilities: Floats


@dataclass(frozen=True)
class Items:
    """The items as the input files describe them. Logged changes are applied on top."""

    ids: list[str]
    title: list[str | None]
    categories: list[list[str] | None]
    available: list[bool | None]
    counts: Indices
    lenders: Indices  # For a new item, the item that it borrows most from; else -1.
    # By item id and field: logged changes up to this position lost to a later edit of the file.
    superseded: dict[str, dict[str, int]]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    weights: Weights
    users: Users
    items: Items
    histories: Histories


_PARTS = {"weights": Weights, "users": Users, "items": Items, "histories": Histories}


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Write and sync every file into an existing, empty folder."""
    for part in _PARTS:
        for name, value in vars(getattr(bundle, part)).items():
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


def read_manifest(folder: Path) -> Manifest:
    try:
        content = orjson.loads((folder / "manifest.json").read_bytes())
        if content["format"] > FORMAT:
            raise UserError(
                f"Model {folder.name} has format {content['format']}, and this dualvae reads "
                f"formats up to {FORMAT}. Upgrade dualvae."
            )
        return Manifest.model_validate(content)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(folder, "manifest.json is missing or unreadable") from error


def read_bundle(folder: Path) -> Bundle:
    """Verify every file and map every array, so that pruning the folder later does no harm."""
    manifest = read_manifest(folder)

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

    parts = {
        part: kind(*(read(f"{part}.{field.name}") for field in fields(kind)))
        for part, kind in _PARTS.items()
    }
    return Bundle(manifest, **parts)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _damaged(folder: Path, reason: str) -> UserError:
    return UserError(
        f"Model {folder.name} is damaged: {reason}. Train again, or choose another version with "
        "`dualvae models --use VERSION`."
    )
