"""Lists and latents as Arrow tables, which `export` writes and data frames read."""

from collections.abc import Sequence

import numpy as np
import pyarrow

from dualvae_model.live import LiveModel
from dualvae_model.options import ListOptions
from dualvae_model.results import Latents, UserList


def lists_table(live: LiveModel, lists: Sequence[UserList], options: ListOptions) -> pyarrow.Table:
    """One row for each place of each list."""
    lengths = np.array([len(entry.ranked) for entry in lists], np.int64)
    owners = np.repeat(np.arange(len(lists)), lengths)
    ranks = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners] + options.offset + 1

    def joined(name: str, kind: type) -> pyarrow.Array:
        parts = [getattr(entry.ranked, name) for entry in lists]
        return pyarrow.array(np.concatenate([np.empty(0, kind), *parts]))

    def texts(values: Sequence[str | None], rows: object) -> pyarrow.Array:
        return pyarrow.array(values, pyarrow.large_string()).take(rows)

    items = joined("items", np.int32)
    table = pyarrow.table(
        {
            "user": texts([entry.user for entry in lists], owners),
            "rank": ranks.astype(np.int32),
            "item": texts(live.catalogue.ids, items),
            "score": joined("scores", np.float32),
            "aspect": joined("aspects", np.int32),
            "title": texts(live.catalogue.titles, items),
            "model": texts([live.version], np.zeros_like(owners)),
            "source": texts([entry.source for entry in lists], owners),
        }
    )
    if not options.because:
        return table
    reasons = [reason for entry in lists for reason in entry.reasons or ()]
    return table.append_column("reason", pyarrow.array(reasons, pyarrow.large_string()))


def latents_table(latents: Latents, id_column: str, version: str) -> pyarrow.Table:
    """One row for each id, with a vector and a probability for each aspect."""
    _, aspects, width = latents.latents.shape
    rows_of = pyarrow.FixedSizeListArray.from_arrays
    return pyarrow.table(
        {
            id_column: pyarrow.array(latents.ids, pyarrow.large_string()),
            "latents": rows_of(rows_of(latents.latents.ravel(), width), aspects),
            "probabilities": rows_of(latents.probabilities.ravel(), aspects),
            "model": pyarrow.array([version] * len(latents.ids), pyarrow.large_string()),
        }
    )
