"""Array types, and the selection that every ranking uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]


def best(scores: Floats, count: int) -> Places:
    """The places of the `count` highest scores, best first. Ties go to the earlier place."""
    if len(scores) <= 2 * count:
        return np.argsort(-scores, kind="stable")[:count]
    places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return places[np.argsort(-scores[places], kind="stable")[:count]]
