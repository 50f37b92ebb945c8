"""Review texts as vectors from a frozen encoder, cached by content and encoder."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dualvae_model.errors import UserError
from dualvae_training.progress import Track, untracked

CACHE_NAME = "text-vectors.sqlite3"
TEXTS_AT_ONCE = 1024
LONGEST_TEXT = 10_000  # An encoder reads far less, but would first cut all of it into tokens.

Vectors = NDArray[np.float16]


def text_vectors(
    texts: Sequence[str], encoder: str, folder: Path, device: str = "cpu", track: Track = untracked
) -> Vectors:
    """One row a text, and zeros for an empty one. The cache is left holding these texts alone."""
    identity = _identity(encoder)
    keys = [hashlib.blake2b(text.encode(), key=identity, digest_size=16).digest() for text in texts]
    wanted = {key: text for key, text in zip(keys, texts, strict=True) if text}
    path = folder / CACHE_NAME
    try:
        with closing(sqlite3.connect(path)) as cache:
            cache.executescript(
                "PRAGMA secure_delete = ON;"
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"
            )
            found = dict(cache.execute("SELECT key, vector FROM vectors"))
            stale = [(key,) for key in found if key not in wanted]
            # Texts of like length waste the least padding.
            missing = sorted(wanted.keys() - found.keys(), key=lambda key: (len(wanted[key]), key))
            if missing:
                encode = _load(encoder, device)
                for start in track(range(0, len(missing), TEXTS_AT_ONCE), "Encoding the texts"):
                    part = missing[start : start + TEXTS_AT_ONCE]
                    rows = dict(
                        zip(part, map(bytes, encode([wanted[k] for k in part])), strict=True)
                    )
                    with cache:
                        cache.executemany("INSERT INTO vectors VALUES (?, ?)", rows.items())
                    found |= rows
            with cache:
                cache.executemany("DELETE FROM vectors WHERE key = ?", stale)
    except sqlite3.Error as error:
        raise UserError(
            f"The cache {path} cannot be used ({error}). It is safe to delete."
        ) from None
    blank = bytes(len(found[next(iter(wanted))]) if wanted else np.float16().itemsize)
    joined = b"".join(found.get(key, blank) for key in keys)
    return np.frombuffer(joined, np.float16).reshape(len(texts), -1)


def _identity(encoder: str) -> bytes:
    """A name stands for its model. A folder's files can change under the same name."""
    if not Path(encoder).is_dir():
        return hashlib.sha256(encoder.encode()).digest()
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(encoder).rglob("*") if path.is_file()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def _load(encoder: str, device: str) -> Callable[[list[str]], Vectors]:
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        model = SentenceTransformer(encoder, device=device)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"The text encoder {encoder!r} could not be loaded: {cause}\nGive --encoder the name "
            "of a sentence-transformers model on Hugging Face, or a folder that holds one."
        ) from None

    def encode(texts: list[str]) -> Vectors:
        vectors = model.encode(
            [text[:LONGEST_TEXT] for text in texts],
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float16)

    return encode
