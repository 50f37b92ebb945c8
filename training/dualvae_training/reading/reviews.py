"""Ratings with their texts."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from dualvae_model.errors import UserError
from dualvae_training.dataset import Reviews
from dualvae_training.erasures import Erasures
from dualvae_training.reading.files import read_files, require_rows, without_erased
from dualvae_training.reading.layout import interaction_columns, interaction_layout
from dualvae_training.reading.names import REVIEWS
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout, ask_for, check_roles
from dualvae_training.reading.sources import Source
from dualvae_training.reading.tables import Table
from dualvae_training.reading.values import is_missing

MAX_REVIEWS = 10_000_000


def read_reviews(
    paths: Sequence[Source],
    *,
    columns: Mapping[str, str] = {},
    erased: Erasures | None = None,
) -> tuple[Reviews, ReadReport]:
    """Of several reviews of one item by one user, the latest stands; without times, the last."""
    check_roles(columns)
    columns, report = interaction_columns(columns, REVIEWS), ReadReport()
    rows, source = read_files(paths, partial(_layout, columns=columns), columns, {}, report)
    rows = without_erased(rows, erased, report)
    live = rows.live & ~np.isnan(rows.ratings)
    report.drop("no rating", int(np.count_nonzero(rows.live & ~live)))
    require_rows(live, source, report)
    (user_ids, user_index), (item_ids, item_index) = (
        rows.users.in_use(live),
        rows.items.in_use(live),
    )
    kept = np.flatnonzero(live)
    keys = rows.users.codes[kept].astype(np.int64) * len(rows.items.values) + rows.items.codes[kept]
    order = np.lexsort((np.fmax(rows.times[kept], -np.inf), keys))
    latest = kept[order[np.diff(keys[order], append=-1) != 0]]
    if len(latest) > MAX_REVIEWS:
        raise UserError(f"There are more reviews than the limit of {MAX_REVIEWS:,}. Use fewer.")
    report.rows_kept, report.rows_merged = len(latest), len(kept) - len(latest)
    texts = ["" if is_missing(text) else text for text in rows.texts.values]
    reviews = Reviews(
        user_ids,
        item_ids,
        user_index[rows.users.codes[latest]],
        item_index[rows.items.codes[latest]],
        rows.ratings[latest],
        [texts[code] for code in rows.texts.codes[latest].tolist()],
    )
    report.notes.append(f"Ratings run from {reviews.ratings.min():g} to {reviews.ratings.max():g}")
    return reviews, report


def _layout(table: Table, columns: Mapping[str, str]) -> Layout:
    positions = interaction_layout(table, columns, (), REVIEWS).positions
    if table.names is None and "text" not in columns:
        free = [at for at in range(len(table.cells)) if at not in positions.values()]
        wordy = [at for at in free if any(" " in cell for cell in table.sampled(at))]
        if len(wordy) == 1:
            positions["text"] = wordy[0]
    if "rating" not in positions:
        raise ask_for(table, "rating", "no column is named like the rating")
    if "text" not in positions and columns.get("text") != "":
        raise ask_for(table, "text", "no column is named like the review's text")
    return Layout(table, positions)
