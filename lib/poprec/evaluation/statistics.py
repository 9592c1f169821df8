"""Confidence intervals and tests that cover both the users and the seeds.

Every seed tests the same users, and every user shares a seed's model, so a test over only one of
the two is wrong. The variance here is clustered both ways; docs/evaluation.md has the formula.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
"""Intervals hold 95%, and a test is significant below this."""

FEWEST_CONTRIBUTORS = 5
"""A result that rests on fewer users gets no interval or test, as neither would hold its level."""

_TINY = 1e-12
_LEAST_P = 1e-100


class Estimate(NamedTuple):
    """A value, its 95% interval, and the two-sided p-value of its being 0. NaN where unknown."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


class Variance(NamedTuple):
    """One part of a variance, with its degrees of freedom."""

    size: float
    freedom: float


@dataclass(frozen=True)
class Sample:
    """The observations of one quantity, as seeds x users, with NaN where there is none."""

    values: np.ndarray
    is_enough: bool = True
    per_user: bool = True
    """False for a metric of all the lists together, which has one column."""
    is_one_draw: bool = False
    """The values depend on a seed, and only one was tried. Such a sample has an interval of its
    own, but its differences and gaps have no test: another seed could reverse them."""

    @classmethod
    def of_means(cls, values: ArrayLike) -> "Sample":
        """A mean over users, and then over the seeds. One row is one seed."""
        return cls(np.atleast_2d(np.asarray(values, float)))

    @classmethod
    def of_ratio(cls, top: ArrayLike, bottom: ArrayLike, is_share: bool = False) -> "Sample":
        """Σ top / Σ bottom, linearised (the delta method) so that it can be treated as a mean.

        A share needs enough users on both sides: some with the event, and some without.
        """
        top, bottom = (np.atleast_2d(np.asarray(each, float)) for each in (top, bottom))
        present = ~np.isnan(top + bottom)
        if not (total := bottom[present].sum()):
            return cls(np.full(top.shape, np.nan), is_enough=False)
        ratio = top[present].sum() / total
        sides = (top, bottom - top) if is_share else (bottom,)
        is_enough = min(map(_contributors, sides)) >= FEWEST_CONTRIBUTORS
        return cls(ratio + (top - ratio * bottom) * present.sum() / total, is_enough)

    @classmethod
    def of_seeds(cls, values: ArrayLike) -> "Sample":
        return cls(np.asarray(values, float)[:, None], per_user=False)

    def __sub__(self, other: "Sample") -> "Sample":
        """The paired difference, over the users and seeds that both have. With one seed, its
        estimate is the paired t-test over users."""
        values = self.values - other.values
        lost_seeds = len(values) > 1 and np.isfinite(values).any(axis=1).sum() < 2
        is_one_draw = self.is_one_draw or other.is_one_draw or lost_seeds
        is_enough = self.is_enough and other.is_enough and not is_one_draw
        return replace(self, values=values, is_enough=is_enough)

    @property
    def value(self) -> float:
        means = _seed_means(self.values)
        return float(np.nanmean(means)) if np.isfinite(means).any() else np.nan

    @property
    def is_testable(self) -> bool:
        return self.is_enough and _contributors(self.values) >= FEWEST_CONTRIBUTORS

    def estimate(self) -> Estimate:
        if self.is_enough and not self.per_user:
            return _over_seeds(self.values)
        if not self.is_testable:
            return Estimate(self.value)
        return _student(self.value, _variances([_errors(self.values)]))


def gap(groups: Iterable[Sample]) -> Estimate:
    """The highest group's value less the lowest's. With one seed, this is Welch's t-test.

    The two groups are picked after the fact, so the interval and the p-value are widened for the
    number of pairs that could have been picked (Bonferroni).
    """
    known = sorted((each for each in groups if np.isfinite(each.value)), key=lambda s: s.value)
    if len(known) < 2:
        return Estimate()
    lowest, highest = known[0], known[-1]
    value, pairs = highest.value - lowest.value, len(known) * (len(known) - 1) // 2
    ends = (lowest, highest)
    if any(each.is_one_draw or not each.is_enough for each in ends):
        return Estimate(value)
    if not highest.per_user:
        return _over_seeds((highest - lowest).values, pairs)._replace(value=value)
    are_large = all(_users(each.values) >= FEWEST_CONTRIBUTORS for each in ends)
    if not (are_large and any(each.is_testable for each in ends)):
        return Estimate(value)
    return _student(value, _variances([_errors(highest.values), -_errors(lowest.values)]), pairs)


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's correction over all the tests given; NaN stands for no test."""
    ascending = p_values.dropna().sort_values()
    adjusted = (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


def _users(values: np.ndarray) -> int:
    return int(np.isfinite(values).any(axis=0).sum())


def _contributors(values: np.ndarray) -> int:
    return int((np.abs(values) > _TINY).any(axis=0).sum())


def _seed_means(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1)


def _errors(values: np.ndarray) -> np.ndarray:
    """Each observation's part in the error of the mean. Every seed has the same weight."""
    users = np.isfinite(values).sum(axis=1, keepdims=True)
    return (values - np.nanmean(_seed_means(values))) / (users * np.count_nonzero(users))


def _variances(groups: Sequence[np.ndarray]) -> list[Variance]:
    """What the users, and the seeds, add to the variance of the sum of some groups' `_errors`."""
    seeds = int(np.isfinite(groups).any(axis=(0, 2)).sum())
    users = [_users(errors) for errors in groups]
    by_user = [
        np.nansum(errors, axis=0) * np.sqrt(count / (count - 1))
        for errors, count in zip(groups, users, strict=True)
    ]
    of_users = np.square(sum(by_user)).sum()
    unsureness = sum(
        np.square(sums).sum() ** 2 / (count - 1) for sums, count in zip(by_user, users, strict=True)
    )
    freedom = max(of_users**2 / unsureness, 1) if unsureness else 1  # Welch's; U − 1 for one group
    if seeds == 1:
        return [Variance(of_users, freedom)]
    within = np.sum([_within_users(errors, seeds) for errors in groups], axis=0)
    of_seeds = np.square(np.sum(within, axis=1)).sum() * seeds / (seeds - 1)
    of_cells = np.square(within).sum() * seeds / (seeds - 1)  # which both of the others hold
    return [Variance(max(of_users - of_cells, 0), freedom), Variance(of_seeds, seeds - 1)]


def _within_users(errors: np.ndarray, seeds: int) -> np.ndarray:
    """Errors less their user's mean, which leaves what the seed did.

    For a user who is missing from some seeds, that mean also takes away more of the seed's effect,
    so the rest is scaled up. A user who is in only one seed keeps the whole error.
    """
    counts = np.isfinite(errors).sum(axis=0)
    means = np.nansum(errors, axis=0) / np.maximum(counts, 1)
    scale = counts / np.maximum(counts - 1, 1) * (seeds - 1) / seeds
    return np.nan_to_num(np.where(counts > 1, (errors - means) * scale, errors))


def _over_seeds(values: np.ndarray, comparisons: int = 1) -> Estimate:
    values = values[np.isfinite(values)]
    if not len(values):
        return Estimate()
    if np.ptp(values) < _TINY:  # one observation, however often it was repeated
        return Estimate(float(values[0]))
    variance = Variance(values.var(ddof=1) / len(values), len(values) - 1)
    return _student(values.mean(), [variance], comparisons)


def _student(value: float, parts: Sequence[Variance], comparisons: int = 1) -> Estimate:
    """Each part of the variance takes its own quantile, as in Banerjee's interval for two means.

    Pooled degrees of freedom would trust a few seeds too far whenever they happen to agree.
    """
    parts = [part for part in parts if part.size > _TINY**2]
    if not parts:
        return Estimate(value, value, value, float(abs(value) < _TINY))

    def margin(alpha: float) -> float:
        return np.sqrt(sum(size * stdtrit(freedom, alpha / 2) ** 2 for size, freedom in parts))

    def overshoot(log_alpha: float) -> float:
        return np.log1p(margin(np.exp(log_alpha)) / abs(value)) - np.log(2)  # near a straight line

    # The p-value is the alpha whose margin just reaches 0.
    if len(parts) == 1 or abs(value) < _TINY:
        p_value = 2 * stdtr(parts[0].freedom, -abs(value) / np.sqrt(parts[0].size))
    elif margin(_LEAST_P) <= abs(value):
        p_value = _LEAST_P
    else:
        p_value = np.exp(brentq(overshoot, np.log(_LEAST_P), 0, xtol=1e-9))
    half = margin(ALPHA / comparisons)
    return Estimate(value, value - half, value + half, min(1.0, comparisons * p_value))
