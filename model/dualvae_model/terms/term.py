"""What every term of the score does."""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from dualvae_model.arrays import Floats, Indices
from dualvae_model.terms.sources import Sources


class TermValues(NamedTuple):
    """One term's unweighted values for one history. The largest are its candidates."""

    values: Floats  # (items,)
    # For some items, each value divided among the sources, as (items, sources + 1). The last
    # column holds what comes from no history item.
    by_source: Callable[[Indices], Floats]


class Term(Protocol):
    """A frozen dataclass of arrays and numbers, which a bundle stores field by field."""

    # Which of an explanation's two parts it belongs to.
    group: ClassVar[Literal["latent", "links"]]

    def score(self, sources: Sources) -> TermValues: ...


def shared_by_pull(values: Floats, pulls: Floats) -> Floats:
    """Divide each value among the sources, the last axis, in proportion to their positive pulls.

    The result has one more column, for a value that no source pulls towards.
    """
    parts = np.zeros((*values.shape, pulls.shape[-1] + 1), np.float32)
    np.maximum(pulls, 0, out=parts[..., :-1])
    parts[..., -1] = 1e-30
    parts *= (values / parts.sum(axis=-1, dtype=np.float64))[..., None]
    return parts
