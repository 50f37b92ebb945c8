"""The scale that the ratings of the files are on."""

import numpy as np
from numpy.typing import NDArray

from dualvae_model.events.meaning import RatingRule

# The top of each usual scale, and its lowest rating that is not a complaint.
_SCALES = ((1, 0.5), (5, 3), (10, 5), (20, 10), (100, 50))


def describe(rule: RatingRule, ratings: NDArray[np.float32]) -> str:
    text = f"Ratings below {rule.lowest_interest:g} count as seen, not as interest"
    if rule.lowest_interest == -np.inf:
        text = "Every rating counts as interest, as the values fit no usual scale"
    if unrated := [f"{value:g}" for value in rule.unrated if value in ratings]:
        text += f"; {' or '.join(unrated)} means not rated"
    return f"{text} (change with --min-rating)"


def default_rule(ratings: NDArray[np.float32]) -> RatingRule:
    """The rule for a non-empty array of ratings, from the scale that they appear to be on."""
    values, counts = np.unique(ratings, return_counts=True)
    # A few typos, such as 55 for 5, must not change the scale.
    top = values[np.searchsorted(np.cumsum(counts), 0.99 * len(ratings))]
    if top <= 1 < values[-1]:
        top = values[-1]
    if values[0] < 0 and values[0] <= -top / 2:
        return RatingRule(0, (0,))
    lowest = next((lowest for end, lowest in _SCALES if top <= end), -np.inf)
    if top > 1:
        return RatingRule(lowest, (-1, 0))
    return RatingRule(lowest, (0,) if values.tolist() == [0] else ())
