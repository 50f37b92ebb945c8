"""Ratings with their texts."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Vocabulary
from dualvae_training.dataset import Reviews
from dualvae_training.erasures import Erasures
from dualvae_training.reading.evidence import holds_ratings
from dualvae_training.reading.files import read_files, require_rows
from dualvae_training.reading.layout import interaction_columns, interaction_layout
from dualvae_training.reading.names import REVIEWS
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout, check_roles
from dualvae_training.reading.sources import Source
from dualvae_training.reading.tables import Field, Table
from dualvae_training.reading.values import is_missing

MAX_REVIEWS = 10_000_000


def read_reviews(
    sources: Sequence[Source],
    *,
    columns: Mapping[str, str] = {},
    erased: Erasures | None = None,
) -> tuple[Reviews, ReadReport]:
    """Of several reviews of one item by one user, the latest stands; without times, the last."""
    check_roles(columns)
    columns, report = interaction_columns(columns, REVIEWS), ReadReport()
    layout_of = partial(_layout, columns=columns)
    rows, layouts = read_files(sources, layout_of, columns, Vocabulary({}), erased, report)
    live = rows.live & ~np.isnan(rows.ratings)
    report.drop("no rating", int(np.count_nonzero(rows.live & ~live)))
    require_rows(live, layouts, report)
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
    def is_wordy(column: Field) -> bool:
        return any(" " in cell for cell in column.filled)

    layout = interaction_layout(table, columns, Vocabulary({}), names=REVIEWS)
    wordy = list(filter(is_wordy, layout.free()))
    if not table.has_header and layout.is_open("text") and len(wordy) == 1:
        layout.roles["text"] = wordy
    if "rating" not in layout.roles:
        guess = layout.guess(holds_ratings)
        raise layout.refusal("no column is named like the rating", {"rating": guess})
    if layout.is_open("text"):
        problem = "no column is named like the review's text"
        if not wordy:
            raise UserError(f"{table.label}: {problem}. To do without, add --column text=")
        raise layout.refusal(problem, {"text": wordy[0]})
    return layout
