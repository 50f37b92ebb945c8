"""Read the files that people really have.

The table layer (`tables`, on `text`, `records` and `header`) turns any file into columns of text.
The role layer (`roles`, on `names`) says which column is which. The readers build on both.
"""

from dualvae_training.reading.interactions import read_interactions
from dualvae_training.reading.items import read_items
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.reviews import read_reviews
from dualvae_training.reading.sources import Source, describe, expand, fingerprint, modified_at
from dualvae_training.reading.users import read_user_ids

__all__ = [
    "ReadReport",
    "Source",
    "describe",
    "expand",
    "fingerprint",
    "modified_at",
    "read_interactions",
    "read_items",
    "read_reviews",
    "read_user_ids",
]
