"""Counts in which a rating loses half of its weight with every `half_life` days of age (ours)."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import NeedsTimesError, SettingsError
from poprec.kernels.rescaling import rescale

DAY = 86_400
HALF_LIVES: list[Any] = [0.25, 0.5, 1, 2, 4, 7, 15, 30, 90, 365, 1460, None]
"""Days. None is no decay."""


def _checked_half_life(days: float) -> float:
    if not 1 / DAY <= days < np.inf:
        raise SettingsError(f"half_life is in days, and at least one second; not {days:g}.")
    return days


HalfLife = Annotated[float, AfterValidator(_checked_half_life)]


def checked_times(ratings: Ratings) -> np.ndarray:
    """The ratings' times, if they tell the recent ratings from the old."""
    times = checked_ratings(ratings).times_for("Recent popularity", in_seconds=True)
    if times.min() == times.max():
        raise NeedsTimesError(
            f"All the ratings of {ratings.name} have the same time, so none of them is recent."
        )
    return times


def has_usable_times(ratings: Ratings) -> bool:
    try:
        checked_times(ratings)
    except NeedsTimesError:
        return False
    return True


def decayed_weights(
    train: Ratings, half_life: float, counted: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each `counted` rating, and an exponent for each item.

    A rating counts as its weight times 2^exponent. The two are kept apart as their product can
    underflow: an item's newest rating has weight 1, and its age in half-lives is −exponent.
    """
    _checked_half_life(half_life)
    times, items = checked_times(train), train.item_rows[counted]
    newest = np.full(len(train.items), times.min())
    np.maximum.at(newest, items, times[counted])
    weights = np.exp2((times[counted] - newest[items]) / (half_life * DAY))
    return weights, (newest - times.max()) / (half_life * DAY)


def decayed_counts(
    train: Ratings, half_life: float, counted: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """Σ 2^(−age/half_life) over each item's ratings, as a sum and an exponent for `times_power`."""
    weights, exponents = decayed_weights(train, half_life, counted)
    return np.bincount(train.item_rows[counted], weights, len(train.items)), exponents


def times_power(values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """values · 2^exponents. Results under 1e-30 are not exact, but keep their order."""
    products = np.array(values, np.float64, ndmin=2)
    rescale(products, np.exp2(exponents), exponents)
    return products[0]
