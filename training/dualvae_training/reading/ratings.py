"""Which ratings show interest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The top of each usual scale, and its lowest rating that is not a complaint.
_SCALES = ((1, 0.5), (5, 3), (10, 5), (20, 10), (100, 50))


@dataclass(frozen=True)
class RatingRule:
    lowest_interest: float
    unrated: tuple[float, ...] = ()  # Values that mean "used, but not rated".

    def describe(self) -> str:
        rule = f"Ratings below {self.lowest_interest:g} count as seen, not as interest"
        if self.lowest_interest == -np.inf:
            rule = "Every rating counts as interest, as the values fit no usual scale"
        if self.unrated:
            rule += f"; {' or '.join(f'{value:g}' for value in self.unrated)} means not rated"
        return f"{rule} (change with --min-rating)"


def default_rule(ratings: NDArray[np.float32]) -> RatingRule:
    """The rule for a non-empty array of ratings, from the scale that they appear to be on."""
    values, counts = np.unique(ratings, return_counts=True)
    # A few typos, such as 55 for 5, must not change the scale.
    top = values[np.searchsorted(np.cumsum(counts), 0.99 * len(ratings))]
    if top <= 1 < values[-1]:
        top = values[-1]
    if values[0] < 0 and values[0] <= -top / 2:
        return RatingRule(0, (0,) if 0 in values else ())
    lowest = next((lowest for end, lowest in _SCALES if top <= end), -np.inf)
    unrated = [value for value in (-1, 0) if value in values and (top > 1 or len(values) == 1)]
    return RatingRule(lowest, tuple(unrated))
