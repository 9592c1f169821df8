"""Choosing settings on a validation set that is cut from the training data."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from pydantic import SkipValidation

from poprec.arguments import Count, Seed, checked_arguments
from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import DivergenceError, NeedsRatingsError, PoprecError
from poprec.evaluation import goals
from poprec.evaluation.bias import WITHOUT_TEST, popularity_bias
from poprec.evaluation.description import Tuned, remembering, tuning_seeds
from poprec.evaluation.early_stopping import Training, until_best
from poprec.evaluation.fitting import Fitter, map_for
from poprec.evaluation.goals import Goal, Objective
from poprec.evaluation.grids import Grid, combinations, edges, in_words, values_in
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.identity import settings_key
from poprec.evaluation.measuring import Measurement, Metric
from poprec.evaluation.metrics import choose
from poprec.evaluation.validation import (
    CannotTuneError,
    FixedScoresError,
    Validation,
    ValidationSet,
    check_validation,
    checked_validation,
)
from poprec.models.base import Recommender
from poprec.models.wrapper import learner

SHOWN = ("ndcg", "arp", "aplt", "coverage")
"""The metrics in `trials`, beside those that are tuned for."""
BISECTIONS = 6
"""The most trials that a goal with levels adds between the points of a grid."""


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
    grid: dict[str, list[Any]] = field(default_factory=dict)
    """The values of each setting in the grid."""
    curve: dict[str, list[list[float]]] = field(default_factory=dict)
    """After early stopping, the winner's loss and validation metric, as (epoch, value)."""
    misses_level: bool = False
    """True if no trial reached the goal's levels. The winner is then the nearest."""
    seconds: float = 0

    def after(self, base: "Tuning") -> "Tuning":
        """Together with the tuning of the model that this one is built on."""

        def with_base(own: dict[str, Any], bases: dict[str, Any]) -> dict[str, Any]:
            return {f"model.{k}" if k in self.best else k: v for k, v in bases.items()} | own

        return replace(
            self,
            best=with_base(self.best, base.best),
            grid=with_base(self.grid, base.grid),
            edges=[*with_base(dict.fromkeys(self.edges), dict.fromkeys(base.edges))],
            cut=self.cut or base.cut,
            curve=self.curve or base.curve,
            seeds=base.seeds + self.seeds,
            misses_level=self.misses_level or base.misses_level,
            seconds=base.seconds + self.seconds,
        )

    def _repr_html_(self) -> str:
        verdict = f"Chosen: {in_words(self.best)}. {self.validation}"
        if self.edges:
            verdict += f" On an edge of the grid: {', '.join(self.edges)}."
        if self.misses_level:
            verdict += " No trial reached the goal's level, so this is the nearest."
        return f"{self.trials.to_html(index=False)}<p>{escape(verdict)}</p>"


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

    A trial that diverges scores NaN. A model that can stop early also has its best epoch chosen,
    up to its `epochs`, unless the grid names `epochs`.
    """
    method = Tuned(model, grid, metric, n=n, validation=validation, relevant=relevant, users=users)
    tuning = Tuner(checked_ratings(train), seed, shown=SHOWN).tune(method)
    winner = tuning.model.clone().fit(train)
    tuning.model = remembering(winner, method, tuning.seeds, tuning.misses_level)
    return tuning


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
        self._whole = Fitter(self.train)
        self._done: dict[Hashable, Tuning] = {}
        self._sets: dict[Hashable, tuple[ValidationSet, Fitter]] = {}

    def tune(self, method: Tuned) -> Tuning:
        """The method's best settings, in a model that is still to be fitted on the whole."""
        base = Tuning(method.model, seeds=tuning_seeds(method))
        if method.base:
            base = self.tune(method.base)
            method = replace(method, model=method.model.around(base.model), base=None)
        if (key := method.key) not in self._done:
            start = perf_counter()
            self._done[key] = replace(self._choose(method), seconds=perf_counter() - start)
        return self._done[key].after(base)

    def _validation_set(self, method: Tuned) -> tuple[ValidationSet, Fitter]:
        asked: list[Any] = [method.validation, self.validation, self.train.validation]
        how: Validation = next((each for each in asked if each is not None), None)
        check_tunable(method.model, how)
        key = how, self.seed, method.relevant or self.relevant, method.users or self.users
        if key not in self._sets:
            if how is None:
                check_validation(self.train, self.test)
            validation = ValidationSet(self.train, *key)
            self._sets[key] = validation, Fitter(validation.held_out.train)
        return self._sets[key]

    def _choose(self, method: Tuned) -> Tuning:
        model, metric, tried = method.model, method.metric, combinations(method.values)
        if not method.has_choice:
            trials = pd.DataFrame(tried).assign(**dict.fromkeys(goals.columns(metric), np.nan))
            return Tuning(model.clone(**tried[0]), tried[0], trials, grid=values_in(tried))
        validation, fitter = self._validation_set(method)
        learners = {settings_key(learner(model.clone(**each))) for each in tried}
        if learner(model) is not model and len(learners) == 1 and not method.stops_early:
            # A re-ranker's own grid may depend on its fitted model, which the trials then share.
            fitted = fitter.fit(model.clone(**tried[0]) if method.grid else model.clone())
            method = replace(method, model=fitted)
        trials = _Trials(method, validation.held_out, fitter, self._whole, self.shown)
        trials.run(tried := combinations(method.values))
        for _ in range(BISECTIONS):
            if not (isinstance(metric, Goal) and metric.given and trials.bisect(metric)):
                break

        scores = pd.DataFrame(trials.scores)
        winners = goals.winners(metric, scores)
        best = trials.settings[winners[0]]
        tuning = Tuning(model, best, grid=values_in(tried), cut=validation.cut)
        tuning.trials = pd.concat([_table(trials.settings, model), scores], axis=1)
        tuning.edges = edges(model, method.values, [trials.settings[at] for at in winners])
        tuning.validation = f"Validation: {validation}."
        tuning.seeds = [self.seed] if validation.is_drawn or model.uses_seed else []
        tuning.misses_level = isinstance(metric, Goal) and not metric.margins(scores).max() >= 0
        if method.stops_early:
            training, most = trials.trainings[winners[0]], learner(model).settings()["epochs"]
            tuning.best = best | {"epochs": training.best_epoch}
            tuning.grid["epochs"] = [f"early stop, up to {most}"]
            tuning.edges += ["epochs"] * (training.best_epoch == most)
            tuning.curve = trials.curve(training)
        tuning.model = model.clone(**tuning.best)
        return tuning


class _Trials:
    """The trials of one method on a validation set: their `settings`, and their `scores`."""

    def __init__(
        self, method: Tuned, held_out: HeldOut, fitter: Fitter, whole: Fitter, shown: Sequence[str]
    ) -> None:
        self.method, self.held_out, self.fitter, self.n = method, held_out, fitter, method.n or 10
        self.whole, is_own = whole, callable(method.metric)
        named = [*shown, *([] if is_own else goals.columns(method.metric))]
        self.measures = choose(named, held_out.test, has_train=True)
        if callable(method.metric):
            self.measures["score"] = Metric.of_own(method.metric)
        self.leading = goals.leading(method.metric)
        self.settings: list[dict[str, Any]] = []
        self.scores: list[dict[str, float]] = []
        self.trainings: list[Training] = []

    def run(self, settings: list[dict[str, Any]]) -> None:
        """A trial has no scores if it diverged, or needs ratings that are missing."""
        models = [self.method.model.clone(**each) for each in settings]
        label = f"Tuning {type(self.method.model).__name__}"
        if self.method.stops_early:
            trainings = self._until_best(models, label)
        else:
            trainings = [
                *map(Training, self.fitter.lists(models, self.held_out.users, self.n, label))
            ]
        errors = [each.lists for each in trainings if isinstance(each.lists, PoprecError)]
        for error in errors:  # or else the winner would depend on the machine's memory
            if not isinstance(error, DivergenceError | NeedsRatingsError):
                raise error
        if len(errors) == len(trainings) and not self.scores:
            if isinstance(errors[0], NeedsRatingsError):
                raise errors[0]
            raise CannotTuneError(f"Every trial diverged. {errors[0]}")
        rows = [*map(self._row, trainings)]
        self._measure_levels(models, rows)
        self.settings += settings
        self.scores += rows
        self.trainings += [replace(each, lists=None) for each in trainings]

    def bisect(self, goal: Goal) -> bool:
        """Run one more trial nearer to the goal's levels, if there is one that may be better."""
        middle = goals.between(goal, self.settings, pd.DataFrame(self.scores), self.method.model)
        if middle:
            self.run([middle])
        return bool(middle)

    def curve(self, training: Training) -> dict[str, list[list[float]]]:
        [name] = goals.columns(self.leading)
        sign = goals.merits(self.leading, {name: 1})
        judged = [[epoch, sign * merit] for epoch, merit in training.merits.items()]
        return {"loss": [[*each] for each in enumerate(training.losses, 1)], name: judged}

    def _until_best(self, models: list[Recommender], label: str) -> list[Training]:
        def listed(fitted: Recommender) -> pd.DataFrame:
            return fitted.recommend(self.n, self.held_out.users)

        def merit(lists: pd.DataFrame) -> float:
            return goals.merits(self.leading, self._measured(lists, goals.columns(self.leading)))

        def train(places: list[int]) -> dict[int, Training]:
            trainings = until_best([models[at] for at in places], self.fitter.train, listed, merit)
            return dict(zip(places, trainings, strict=True))

        runs = map_for(models)(train, self.fitter.sharing_a_fit(models), label)
        by_place = {at: training for run in runs for at, training in run.items()}
        return [by_place[at] for at in range(len(models))]

    def _measure_levels(self, models: list[Recommender], rows: list[dict[str, float]]) -> None:
        """Bias changes with the amount of data, and most of its metrics need no held-out ratings.
        So those levels are measured on the lists of a fit on all the training data (ours)."""
        names = goals.levels(self.method.metric).keys() & set(WITHOUT_TEST)
        if not names or self.whole.train is self.fitter.train:
            return
        sound = [(model, row) for model, row in zip(models, rows, strict=True) if row]
        final = [m.clone(epochs=row["epochs"]) if "epochs" in row else m for m, row in sound]
        if (
            learner(self.method.model) is not self.method.model
            and len(self.whole.sharing_a_fit(final)) == 1
        ):
            self.whole.fit(final[0])  # which is kept for the next trials
        all_lists = self.whole.lists(final, self.held_out.users, self.n)
        for (_, row), lists in zip(sound, all_lists, strict=True):
            if isinstance(lists, PoprecError):
                raise lists
            bias = popularity_bias(lists, self.whole.train, self.n)
            row.update({name: bias[name] for name in names})

    def _row(self, training: Training) -> dict[str, float]:
        if not isinstance(training.lists, pd.DataFrame):
            return {}
        stop = {"epochs": training.best_epoch} if training.best_epoch else {}
        return stop | self._measured(training.lists, self.measures)

    def _measured(self, lists: pd.DataFrame, names: Collection[str]) -> dict[str, float]:
        measures = {name: self.measures[name] for name in names}
        measurement = Measurement(lists, self.held_out, np.array([self.n]), measures)
        return {name: measurement.overall(name).item() for name in names}


def check_tunable(model: Recommender, validation: object) -> None:
    if not (model.retrainable or isinstance(validation, Ratings)):
        raise FixedScoresError(
            "A method cannot be tuned on fixed scores, which were made from all the training "
            "ratings. Give validation ratings that their model never saw (in a plan, a "
            "`validation` file beside the test), or give Scores a function that retrains it."
        )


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


def _table(tried: list[dict[str, Any]], model: Recommender) -> pd.DataFrame:
    """The settings as given: pandas would turn a pool of None into NaN, and of 20 into 20.0."""
    own = model.settings()  # for a setting that only some of the grids name
    columns = {name: [each.get(name, own.get(name)) for each in tried] for name in values_in(tried)}
    return pd.DataFrame(
        {
            name: pd.Series(values, dtype=object if any(v is None for v in values) else None)
            for name, values in columns.items()
        }
    )
