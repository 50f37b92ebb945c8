"""Read the files, tables and databases that people really have.

| Step | Modules |
|---|---|
| Find the sources | `sources`, `databases`, `opening`, `queries` |
| Make each a table of text | `formats`, `text`, `header`, `nesting`, `tables` |
| Say which column is which | `names`, `evidence`, `roles`, `layout`, `details`, `suspicions` |
| Understand the cells | `cleaning`, `rows`, `orders`, `times`, `ratings`, `values` |
| The readers | `inputs`, `interactions`, `items`, `reviews`, `users` |
"""

from dualvae_training.reading.inputs import Reading, read_inputs, with_queries
from dualvae_training.reading.interactions import read_interactions
from dualvae_training.reading.items import read_items
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.reviews import read_reviews
from dualvae_training.reading.sources import Query, Source, describe, fingerprint, modified_at
from dualvae_training.reading.users import read_user_ids

__all__ = [
    "Query",
    "ReadReport",
    "Reading",
    "Source",
    "describe",
    "fingerprint",
    "modified_at",
    "read_inputs",
    "read_interactions",
    "read_items",
    "read_reviews",
    "read_user_ids",
    "with_queries",
]
