"""What tuning aims at, and which trials win."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.grids import is_number
from poprec.evaluation.measuring import Metric, OwnMetric
from poprec.evaluation.metrics import METRICS
from poprec.evaluation.validation import CannotTuneError
from poprec.models.base import Recommender
from poprec.models.wrapper import learner


@dataclass(frozen=True)
class Goal:
    """The best `measure` among the trials that meet a condition.

    Goal("ndcg", given={"aplt": 0.3}) is the best nDCG with an APLT of 0.3 or better. Tuning then
    also searches between the points of its grid, so that methods are compared at equal bias.

    Goal("aplt", within=0.02) is the most long tail within 2% of the best nDCG, or of the metric
    `of`. Without `given`, `within` is 0.02 by default.
    """

    measure: str
    within: float | None = None
    of: str = "ndcg"
    given: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.given, Mapping):
            raise SettingsError(f'given holds levels, as in {{"aplt": 0.3}}, not {self.given!r}.')
        if self.within is None and not self.given:
            object.__setattr__(self, "within", 0.02)
        if not (self.within is None or (is_number(self.within) and 0 <= self.within <= 1)):
            raise SettingsError(f"within is a share, such as 0.02 for 2%, not {self.within!r}.")
        for name in (self.measure, self.of, *self.given):
            _direction(name)
        for name, level in self.given.items():
            low, high = METRICS[name].bounds
            if not (is_number(level) and low <= level <= high):
                raise SettingsError(f"{name} runs from {low:g} to {high:g}, not to {level!r}.")

    def margins(self, trials: pd.DataFrame) -> pd.Series:
        """How far each trial is past its levels. It is negative for one that misses any."""
        past = [_direction(name) * (trials[name] - level) for name, level in self.given.items()]
        return pd.Series(np.min(past, axis=0) if past else 0.0, trials.index)

    def merits(self, trials: pd.DataFrame) -> pd.Series:
        """Higher for a better trial, and NaN for one that does not meet the condition. If none
        reaches the levels, the nearest is the best."""
        allowed = (margins := self.margins(trials)) >= 0
        if not allowed.any():
            return margins
        if self.within is not None:
            guarded = merits(self.of, trials).where(allowed)
            allowed = guarded >= guarded.max() - self.within * abs(guarded.max())
        return merits(self.measure, trials).where(allowed)

    @property
    def level(self) -> str:
        """As in "APLT ≥ 0.3"."""
        signs = {name: "≥" if _direction(name) > 0 else "≤" for name in self.given}
        return " and ".join(f"{METRICS[k].heading} {signs[k]} {v:g}" for k, v in self.given.items())

    def __str__(self) -> str:
        words = f"the best {self.measure}" + f" with {self.level}" * bool(self.given)
        if self.within is None:
            return words
        return f"{words} within {100 * self.within:g}% of the best {self.of}"


Objective: TypeAlias = str | Goal | OwnMetric


def objective(words: Any) -> Objective:
    """From a metric's name, a function, a goal, or a table with a goal's keys."""
    match words:
        case {"measure": _, **rest} if rest.keys() <= {"within", "of", "given"}:
            return Goal(**words)
        case Mapping():
            raise SettingsError(
                f'A goal is like {{measure = "ndcg", given = {{aplt = 0.3}}}} or '
                f'{{measure = "aplt", within = 0.02}}, not {words!r}.'
            )
        case _ if not (isinstance(words, Goal) or callable(words)):
            _direction(words)
    return words


def levels(metric: Objective) -> Mapping[str, float]:
    return metric.given if isinstance(metric, Goal) else {}


def leading(metric: Objective) -> str | OwnMetric:
    """The one metric that picks a trial's epoch, and that breaks a goal's ties."""
    if isinstance(metric, Goal):
        return metric.measure if metric.within is None else metric.of
    return metric


def columns(metric: Objective) -> list[str]:
    """What the trials must measure. A function's value is called score."""
    if isinstance(metric, Goal):
        return list(dict.fromkeys([str(leading(metric)), metric.measure, *metric.given]))
    return ["score" if callable(metric) else metric]


def merits(metric: Objective, trials: Any) -> Any:
    if isinstance(metric, Goal):
        return metric.merits(trials)
    if callable(metric):
        return trials["score"] * (-1 if Metric.of_own(metric).better == "lower" else 1)
    return _direction(metric) * trials[metric]


def winners(metric: Objective, trials: pd.DataFrame) -> pd.Index:
    """The trials that tie for the best. For a Goal, the one that gives up least comes first."""
    values = merits(metric, trials)
    if values.isna().all():
        raise CannotTuneError(f"Nothing to tune on: no trial has a value for {metric}.")
    best = values.index[values == values.max()]
    return best[np.argsort(-merits(leading(metric), trials)[best], kind="stable")]


def between(
    goal: Goal, tried: list[dict[str, Any]], trials: pd.DataFrame, model: Recommender
) -> dict[str, Any] | None:
    """Settings halfway between two neighbours on either side of the goal's levels (ours).

    Of all such pairs, it is the one whose straight line promises the most at the levels. There is
    none if no line promises more than a trial that has reached them.
    """
    margins, gains = goal.margins(trials).to_numpy(), merits(goal.measure, trials).to_numpy()
    reached, missed = np.flatnonzero(margins >= 0), np.flatnonzero(margins < 0)
    best, promised = None, np.max(gains[reached], initial=-np.inf)
    for inside, outside in product(reached, missed):
        share = margins[inside] / (margins[inside] - margins[outside])
        at_level = gains[inside] + share * (gains[outside] - gains[inside])
        ends = tried[inside], tried[outside]
        if at_level > promised and (middle := _halfway(*ends, tried, model)):
            best, promised = middle, at_level
    return best


def _halfway(
    one: dict, other: dict, tried: list[dict], model: Recommender
) -> dict[str, Any] | None:
    """For two trials that differ in one number, with no trial between them."""
    differing = [name for name in one | other if one.get(name) != other.get(name)]
    ends: list[Any] = [each.get(name) for name in differing for each in (one, other)]
    if len(differing) != 1 or not all(map(is_number, ends)):
        return None
    [name], (low, high) = differing, sorted(ends)
    line = [each[name] for each in tried if each | {name: 0} == one | {name: 0} and name in each]
    middle = float(f"{(low + high) / 2:.6g}")
    default = getattr(model, name, getattr(learner(model), name, None))
    if not any(isinstance(each, float) for each in (low, high, default)):
        middle = int(middle)  # a count, such as a pool's size
    is_next = not any(is_number(value) and low < value < high for value in line)
    return one | {name: middle} if is_next and low < middle < high else None


def _direction(measure: str) -> int:
    if not isinstance(measure, str) or measure not in METRICS:
        raise SettingsError(f"Unknown metric {measure!r}; choose from {', '.join(METRICS)}.")
    if METRICS[measure].higher_is_better is None:
        raise SettingsError(
            f"Neither a higher nor a lower {measure} is better. Tune for a function that says "
            "what you want of it."
        )
    return 1 if METRICS[measure].higher_is_better else -1
