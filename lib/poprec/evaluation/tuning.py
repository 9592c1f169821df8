"""Choosing settings on a validation set that is cut from the training data."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from html import escape
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pydantic import SkipValidation

from poprec.arguments import Count, Seed, checked_arguments
from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import DivergenceError, NeedsRatingsError, PoprecError, SettingsError
from poprec.evaluation.checked_lists import cutoffs_of
from poprec.evaluation.early_stopping import fit_until_best
from poprec.evaluation.fitting import Fitter, map_for, or_error, settings_key
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.measuring import Measurement, Metric, OwnMetric
from poprec.evaluation.metrics import METRICS, choose
from poprec.evaluation.validation import (
    CannotTuneError,
    Validation,
    ValidationSet,
    check_validation,
    checked_validation,
)
from poprec.models.base import Recommender
from poprec.models.wrapper import learner

Grid: TypeAlias = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]
"""Each setting's values, of which every combination is tried; or a list of such grids."""

SHOWN = ("ndcg", "arp", "aplt", "coverage")
"""The metrics in `trials`, beside those that are tuned for."""


@dataclass(frozen=True)
class Goal:
    """The best `measure` among the trials whose `of` is `within` a share of the best.

    Goal("aplt", within=0.02) is the most long tail within 2% of the best nDCG.
    """

    measure: str
    within: float = 0.02
    of: str = "ndcg"

    def __post_init__(self) -> None:
        _direction(self.measure), _direction(self.of)
        if not (isinstance(self.within, Real) and 0 <= self.within <= 1):
            raise SettingsError(f"within is a share, such as 0.02 for 2%, not {self.within!r}.")

    def merits(self, trials: pd.DataFrame) -> pd.Series:
        """Higher for a better trial, and NaN for one that gives up too much."""
        guarded = _direction(self.of) * trials[self.of]
        allowed = guarded >= guarded.max() - self.within * abs(guarded.max())
        return (_direction(self.measure) * trials[self.measure]).where(allowed)

    def __str__(self) -> str:
        return f"the best {self.measure} within {100 * self.within:g}% of the best {self.of}"


Objective: TypeAlias = str | Goal | OwnMetric


@dataclass(frozen=True)
class Tuned:
    """A method that is tuned anew on each training set that it meets.

    Args:
        grid, metric, n: as in `tune`.
        base: the model that this one is built on, such as a re-ranker's, which is tuned first.
        fixed: settings to leave out of the model's own grid.
        validation, relevant, users: as in `tune`; by default those of the study.
    """

    model: Recommender
    grid: Grid | None = None
    metric: Objective = "ndcg"
    base: "Tuned | None" = None
    _: KW_ONLY
    fixed: Collection[str] = ()
    n: int = 10
    validation: Validation = None
    relevant: Relevant | None = None
    users: int | None = None

    def __post_init__(self) -> None:
        _metric_names(self.metric)
        combinations(self.values)
        cutoffs_of(self.n)
        checked_validation(self.validation)

    @property
    def values(self) -> Grid:
        if self.grid is not None:
            return self.grid
        return {name: values for name, values in self.model.grid.items() if name not in self.fixed}

    @property
    def key(self) -> Hashable:
        """Equal for methods that choose the same."""
        candidates = combinations(self.values)
        model = settings_key(self.model, but=set(candidates[0]).intersection(*candidates))
        grid = repr(candidates), self.grid is None, frozenset(self.fixed)
        judging = self.metric, self.n, self.validation, self.relevant, self.users
        return model, grid, judging, self.base and self.base.key


@dataclass
class Tuning:
    """What `tune` chose."""

    model: Recommender
    """The winner. `tune` fits it on all the training data."""
    best: dict[str, Any] = field(default_factory=dict)
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each combination, with its accuracy and bias on the validation set."""
    edges: list[str] = field(default_factory=list)
    """The settings whose winner is the lowest or highest tried, so that a better may lie beyond."""
    validation: str = ""
    """How the validation set was cut, and which of its items counted."""
    cut: str = ""
    """The first part of that, which is the same for every seed."""
    seeds: list[int] = field(default_factory=list)
    """The seed of the validation set, if the choice depends on it."""

    def _repr_html_(self) -> str:
        verdict = f"Chosen: {in_words(self.best)}. {self.validation}"
        if self.edges:
            verdict += f" On an edge of the grid: {', '.join(self.edges)}."
        return f"{self.trials.to_html(index=False)}<p>{escape(verdict)}</p>"


class _Origin(NamedTuple):
    """What a winner remembers, so that a comparison can choose it anew with other seeds."""

    method: Tuned
    seeds: list[int]
    settings: Hashable


@checked_arguments
def tune(
    model: Recommender,
    train: Ratings,
    grid: SkipValidation[Grid | None] = None,
    *,
    metric: SkipValidation[Objective] = "ndcg",
    n: Count = 10,
    relevant: Relevant = "liked",
    seed: Seed = 0,
    users: Count | None = None,
    validation: Validation = None,
) -> Tuning:
    """Try every combination in `grid`, and refit the best; the first wins a tie.

    Args:
        grid: the values of each setting; by default the `grid` that the model's class declares.
            A re-ranker passes on the settings that it lacks to its model. A list of grids
            tries each of them.
        metric: any metric of `evaluate`, in its better direction; a `Goal`; or a function of
            (lists, validation ratings, training ratings). Its highest value wins, unless the
            function has `higher_is_better = False`.
        n, relevant: the list length, and the validation items that count as hits.
        seed: draws the validation set.
        users: validate on at most this many users. The trials still train on everyone.
        validation: by default it is cut from `train` as the test set was. For ra, rb and given
            test files, it is a random fifth of each user's ratings, and ten at most. Give "random",
            "uniform", "latest" or "time" for another cut, or ratings that `train` does not hold.

    A trial that diverges scores NaN. A model that can stop early also has its `epochs` chosen.
    """
    if not isinstance(model, Recommender):
        raise TypeError(f"tune takes a model, such as poprec.EASE(), not {model!r:.60}.")
    if grid is None and not model.grid:
        raise SettingsError(
            f"{type(model).__name__} declares no grid. Give tune one, as {{setting: [values]}}."
        )
    method = Tuned(model, grid, metric, n=n, validation=validation, relevant=relevant, users=users)
    tuning = Tuner(checked_ratings(train), seed, shown=SHOWN).settle(method)
    tuning.model = remembering(tuning.model.clone().fit(train), method, tuning)
    return tuning


def remembering(winner: Recommender, method: Tuned, tuning: Tuning) -> Recommender:
    """The winner, which now knows how it was chosen. Its clones do not."""
    if tuning.seeds:
        vars(winner)["_origin"] = _Origin(method, tuning.seeds, settings_key(winner))
    return winner


def tuning_seeds(model: Recommender | None) -> list[int]:
    """The seeds of the validation sets that chose this model, or the one that it is built on."""
    if model is None:
        return []
    origin = _origin(model)
    if origin is None:
        return tuning_seeds(model.base)
    return origin.seeds + tuning_seeds(origin.method.model.base)


def as_tuned(method: Recommender | Tuned) -> Tuned:
    """A method that repeats all the tuning behind this one, including that of earlier winners."""
    if isinstance(method, Recommender):
        origin = _origin(method)
        method = origin.method if origin else Tuned(method, {})
    if method.base is None and (base := method.model.base) and tuning_seeds(base):
        return replace(method, base=as_tuned(base))
    return method


def _origin(model: Recommender) -> _Origin | None:
    origin = vars(model).get("_origin")
    return origin if origin and origin.settings == settings_key(model) else None


@dataclass
class Tuner:
    """Tunes any number of methods on one training set, with the arguments of `tune`.

    `test` is only looked at to see whether a random validation set would be unlike it.
    """

    train: Ratings
    seed: int = 0
    users: int | None = None
    relevant: Relevant = "liked"
    validation: Validation = None
    test: Ratings | None = None
    shown: Sequence[str] = ("ndcg",)

    def __post_init__(self) -> None:
        checked_validation(self.validation)
        self._settled: dict[Hashable, Tuning] = {}
        self._sets: dict[Hashable, tuple[ValidationSet, Fitter]] = {}

    def settle(self, method: Tuned) -> Tuning:
        """The method's best settings, in a model that is still to be fitted on the whole."""
        if method.key not in self._settled:
            model, base = method.model, Tuning(method.model, seeds=tuning_seeds(method.model.base))
            if method.base:
                base = self.settle(method.base)
                model = model.around(base.model)
            tuning = self._choose(replace(method, model=model))
            tuning.best, tuning.edges = base.best | tuning.best, base.edges + tuning.edges
            tuning.cut, tuning.seeds = tuning.cut or base.cut, tuning.seeds or base.seeds
            self._settled[method.key] = tuning
        return self._settled[method.key]

    def _validation_set(self, method: Tuned) -> tuple[ValidationSet, Fitter]:
        asked: list[Any] = [method.validation, self.validation, self.train.validation]
        how: Validation = next((each for each in asked if each is not None), None)
        if not (method.model.retrainable or isinstance(how, Ratings)):
            raise CannotTuneError(
                "These scores were made from all the training ratings, so none of those can judge "
                "them. Pass validation= with ratings that the outside model never saw, or give "
                "Scores a function that retrains it."
            )
        key = how, self.seed, method.relevant or self.relevant, method.users or self.users
        if key not in self._sets:
            if how is None:
                check_validation(self.train, self.test)
            validation = ValidationSet(self.train, *key)
            self._sets[key] = validation, Fitter(validation.held_out.train)
        return self._sets[key]

    def _choose(self, method: Tuned) -> Tuning:
        model, metric, candidates = method.model, method.metric, combinations(method.values)
        names, has_epochs = _metric_names(metric), "epochs" in [*candidates[0], *method.fixed]
        stops_early = getattr(model, "stops_early", False) and not has_epochs
        if len(candidates) == 1 and not stops_early:
            trials = pd.DataFrame(candidates).assign(**dict.fromkeys(names or ["score"], np.nan))
            return Tuning(model.clone(**candidates[0]), candidates[0], trials)
        validation, fitter = self._validation_set(method)
        learners = {settings_key(learner(model.clone(**each))) for each in candidates}
        if learner(model) is not model and len(learners) == 1:
            # A re-ranker's own grid may depend on its fitted model, which the trials then share.
            fitted = fitter.fit(model.clone(**candidates[0]) if method.grid else model)
            method = replace(method, model=fitted)
            candidates = combinations(method.values)

        measures = choose([*self.shown, *names], validation.held_out.test, has_train=True)
        if callable(metric):
            measures["score"] = Metric.of_own(metric)
        judge = _Judge(validation.held_out, method.n, measures)
        models = [model.clone(**settings) for settings in candidates]
        label = f"Tuning {type(model).__name__}"
        if stops_early:
            outcomes = map_for(models)(lambda each: judge.until_best(each, metric), models, label)
        else:
            outcomes = fitter.lists(models, validation.held_out.users, method.n, label)
        scores = judge.table(outcomes)

        winners = _winners(metric, scores)
        best = candidates[winners[0]]
        edges = _edges(model, method.values, [candidates[at] for at in winners])
        if stops_early:
            best = best | {"epochs": int(scores["epochs"][winners[0]])}
            edges += ["epochs"] if best["epochs"] == model.settings()["epochs"] else []
        return Tuning(
            model.clone(**best),
            best,
            pd.concat([_table(candidates, model), scores], axis=1),
            edges,
            f"Validation: {validation}.",
            validation.cut,
            [self.seed] if validation.is_drawn or model.uses_seed else [],
        )


@dataclass
class _Judge:
    """Measures the trials of one method on a validation set."""

    held_out: HeldOut
    n: int
    measures: dict[str, Metric]

    def scores(self, lists: pd.DataFrame, names: Collection[str]) -> dict[str, float]:
        measures = {name: self.measures[name] for name in names}
        measurement = Measurement(lists, self.held_out, np.array([self.n]), measures)
        return {name: measurement.overall(name).item() for name in names}

    def until_best(self, model: Any, metric: Objective) -> pd.DataFrame | PoprecError:
        """The lists of a model's best epoch, from one training run. Their attrs hold the epoch."""
        metric = metric.of if isinstance(metric, Goal) else metric

        def merit(fitted: Recommender) -> float:
            lists = fitted.recommend(self.n, self.held_out.users)
            scores = self.scores(lists, _metric_names(metric) or ["score"])
            return float(_merits(metric, pd.DataFrame([scores])).item())

        def best_lists() -> pd.DataFrame:
            fitted = fit_until_best(model, self.held_out.train, merit)
            lists = fitted.recommend(self.n, self.held_out.users)
            lists.attrs["epochs"] = fitted.epochs
            return lists

        return or_error(best_lists)

    def table(self, outcomes: list[pd.DataFrame | PoprecError]) -> pd.DataFrame:
        """A row for each trial, which is empty if it diverged or needs ratings that are missing."""
        errors = [outcome for outcome in outcomes if isinstance(outcome, PoprecError)]
        for error in errors:  # or else the winner would depend on the machine's memory
            if not isinstance(error, DivergenceError | NeedsRatingsError):
                raise error
        if len(errors) == len(outcomes):
            if isinstance(errors[0], NeedsRatingsError):
                raise errors[0]
            raise CannotTuneError(f"Every trial diverged. {errors[0]}")

        def row(lists: pd.DataFrame) -> dict[str, float]:
            stop = {"epochs": lists.attrs["epochs"]} if "epochs" in lists.attrs else {}
            return stop | self.scores(lists, self.measures)

        return pd.DataFrame(
            [{} if isinstance(each, PoprecError) else row(each) for each in outcomes]
        )


def combinations(grid: Grid) -> list[dict[str, Any]]:
    if isinstance(grid, list | tuple) and grid and all(isinstance(part, Mapping) for part in grid):
        return [settings for part in grid for settings in combinations(part)]
    if not isinstance(grid, Mapping):
        raise SettingsError(f"The grid is {{setting: [values]}}, not a {type(grid).__name__}.")
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise SettingsError(f"The grid needs a list of values for {name}, not {values!r}.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def summarise(tuning: Tuning) -> dict[str, Any]:
    """A row of a table of choices. The validation nDCG is the best that any trial had."""
    scores = tuning.trials.get("ndcg", pd.Series(dtype=float))
    return {
        "trials": int(scores.count()),
        "chosen": in_words(tuning.best) or "defaults: too few ratings to tune",
        "on an edge": ", ".join(tuning.edges),
        "validation": tuning.cut,
        "validation nDCG": float(scores.max()),
    }


def _table(candidates: list[dict[str, Any]], model: Recommender) -> pd.DataFrame:
    """The settings as given: pandas would turn a pool of None into NaN, and of 20 into 20.0."""
    names = dict.fromkeys(name for each in candidates for name in each)
    own = model.settings()  # for a setting that only some of the grids name
    columns = {name: [each.get(name, own.get(name)) for each in candidates] for name in names}
    return pd.DataFrame(
        {
            name: pd.Series(values, dtype=object if any(v is None for v in values) else None)
            for name, values in columns.items()
        }
    )


def _direction(measure: str) -> int:
    if not isinstance(measure, str) or measure not in METRICS:
        raise SettingsError(f"Unknown metric {measure!r}; choose from {', '.join(METRICS)}.")
    if METRICS[measure].higher_is_better is None:
        raise SettingsError(
            f"Neither a higher nor a lower {measure} is better. Tune for a function that says "
            "what you want of it."
        )
    return 1 if METRICS[measure].higher_is_better else -1


def _metric_names(metric: Objective) -> list[str]:
    if isinstance(metric, Goal):
        return list(dict.fromkeys([metric.of, metric.measure]))
    if callable(metric):
        return []
    _direction(metric)
    return [metric]


def _merits(metric: Objective, scores: pd.DataFrame) -> pd.Series:
    if isinstance(metric, Goal):
        return metric.merits(scores)
    if callable(metric):
        return scores["score"] * (-1 if Metric.of_own(metric).better == "lower" else 1)
    return _direction(metric) * scores[metric]


def _winners(metric: Objective, scores: pd.DataFrame) -> pd.Index:
    """The trials that tie for the best. For a Goal, the one that gives up least comes first."""
    merits = _merits(metric, scores)
    if merits.isna().all():
        raise CannotTuneError(f"Nothing to tune on: no trial has a value for {metric}.")
    winners = merits.index[merits == merits.max()]
    if isinstance(metric, Goal):
        winners = winners[np.argsort(-_merits(metric.of, scores)[winners], kind="stable")]
    return winners


def _edges(model: Recommender, grid: Grid, winners: list[dict[str, Any]]) -> list[str]:
    """The settings at an end of their range, unless another value ties or none lies beyond."""
    if not isinstance(grid, Mapping):
        grid = next(part for part in grid if winners[0] in combinations(part))
    edges = []
    for name, values in grid.items():
        numbers = {v for v in values if isinstance(v, Real) and not isinstance(v, bool)}
        won = winners[0][name]
        has_tie = any(other.get(name) != won for other in winners)
        if len(numbers) < 2 or not isinstance(won, Real) or has_tie:
            continue
        step = 1 if all(isinstance(number, Integral) for number in numbers) else 1e-9
        if won == min(numbers):
            beyond = won - step
        elif won == max(numbers) and None not in values:  # None stands for no limit
            beyond = won + step
        else:
            continue
        try:
            model.clone(**winners[0] | {name: beyond})
        except ValueError:
            continue
        edges.append(name)
    return edges
