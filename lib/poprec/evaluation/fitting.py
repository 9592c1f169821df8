"""Fitting many models on the same ratings, with what they have in common done once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from copy import copy
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings, is_in
from poprec.errors import (
    DivergenceError,
    NeedsRatingsError,
    NeedsTimesError,
    NegativeScoresError,
    PoprecError,
    SettingsError,
    TooLargeError,
)
from poprec.evaluation.identity import Same, settings_key
from poprec.models.base import Recommender
from poprec.models.wrapper import Wrapper, learner
from poprec.resources import parallel_map, progress

Result = TypeVar("Result")
Fit: TypeAlias = Callable[[Recommender], Recommender]

LEFT_OUT = (DivergenceError, NeedsRatingsError, NeedsTimesError, NegativeScoresError, TooLargeError)
"""The faults of one method, which a study reports and goes on from."""


def is_fitted_on(model: Recommender, train: Ratings) -> bool:
    """Any other fit may have seen the test set."""
    return model.fitted and (model.train is train or model.train.checksum() == train.checksum())


def fitted_on(model: Recommender, train: Ratings) -> Recommender:
    """The model if it is fitted on `train`, or else a copy that is."""
    return model if is_fitted_on(model, train) else model.clone().fit(train)


def training_set(model: Recommender, train: Ratings, tests: Sequence[Ratings]) -> Ratings:
    """What a model learns from in a study: `train`, unless it is fitted on ratings of its own
    that hold no test rating, such as train.at_least(4)."""
    if not model.fitted or is_fitted_on(model, train):
        return train
    own = model.train
    shared = is_in(train, own)
    if shared.all() and np.array_equal(np.sort(own.values), np.sort(train.values)):
        return train  # only its head, thresholds or titles differ
    overlaps = [bool(is_in(own, test).any()) for test in tests] or [not shared.all()]
    if shared.any() and not any(overlaps):
        return own
    if own.is_selection or (shared.any() and own.implicit and not train.implicit):
        raise SettingsError(
            f"This {type(model).__name__} is fitted on a part of another training set, which may "
            "hold test ratings here. Test it on the split that it came from, or give its clone() "
            "to fit it on all the training ratings."
        )
    return train


class Outcome(NamedTuple):
    lists: pd.DataFrame | PoprecError
    fit_seconds: float = 0
    """Work that models share counts in full for each."""
    list_seconds: float = 0


class Fitter:
    """Fits models on one training set. The results are those of separate fits.

    Models share a fit, and re-rankers its candidates, if they differ only in their wrappers or
    their scoring settings. They share part of the work if they differ only in the
    `_shared_settings` that their class declares.
    """

    def __init__(self, train: Ratings) -> None:
        self.train = train
        self._kept: dict[Hashable, Recommender] = {}

    def fit(self, model: Recommender) -> Recommender:
        """A fitted copy. Its fit is kept, for later models that can share it."""
        inner = learner(model)
        if self._key(inner) not in self._kept:
            self._kept[self._key(inner)] = fitted_on(inner, self.train)
        return around(self._kept[self._key(inner)], model)

    def lists(
        self, models: Sequence[Recommender], users: Any, n: int, label: str | None = None
    ) -> list[pd.DataFrame | PoprecError]:
        """Each model's top n for `users`, or the error that left it out."""
        return [outcome.lists for outcome in self.run(models, users, n, label)]

    def run(
        self, models: Sequence[Recommender], users: Any, n: int, label: str | None = None
    ) -> list[Outcome]:
        """`lists`, with their times. Equal models get the same table.

        A fit is dropped once it is used, so memory holds one for each thread.
        """
        for_all, outcomes = map_for(models), dict[int, Outcome]()

        def run_fit(places: list[int], fit: Fit, shared_seconds: float = 0) -> None:
            sharing = [models[at] for at in places]
            done = _fit_and_list(sharing, fit, shared_seconds, users, n)
            outcomes.update(zip(places, done, strict=True))

        def run_family(fits: list[list[int]]) -> None:
            fit, seconds = _timed(lambda: self._together([learner(models[at[0]]) for at in fits]))
            for_all(lambda places: run_fit(places, fit, seconds), fits, label)

        fits = self.sharing_a_fit(models)
        for_all(run_family, _grouped(fits, lambda at: self._family(learner(models[at[0]]))), label)
        for places in fits:
            if for_all is parallel_map and isinstance(outcomes[places[0]].lists, TooLargeError):
                run_fit(places, self._alone)  # it may find room now that no other is there
        return [outcomes[at] for at in range(len(models))]

    def sharing_a_fit(self, models: Sequence[Recommender]) -> list[list[int]]:
        """The models' places, in groups that need one fit each."""
        return _grouped(range(len(models)), lambda at: self._key(learner(models[at])))

    def _family(self, model: Recommender) -> Hashable:
        """Equal for fits that can do part of their work together."""
        return self._key(model, but=vars(type(model)).get("_shared_settings", ()))

    def _alone(self, model: Recommender) -> Recommender:
        return self._kept.get(self._key(model)) or fitted_on(model, self.train)

    def _together(self, models: list[Recommender]) -> Fit:
        if len(models) == 1:
            return self._alone
        try:
            return type(models[0])._fit_together(models, self.train)
        except LEFT_OUT:  # each fit will meet its own error, if any, and report it
            return self._alone

    def _key(self, model: Recommender, but: Collection[str] = ()) -> Hashable:
        """Equal for models that learn the same, but for some settings."""
        if is_fitted_on(model, self.train):  # it may hold more than its settings say
            return Same(model)
        return settings_key(model, but=[*model._scoring_settings, *but])


def map_for(models: Sequence[Recommender]) -> Callable[..., list]:
    """`parallel_map` if every model allows threads, or else the same on this thread."""
    return parallel_map if all(model.thread_safe for model in models) else _one_by_one


def _one_by_one(work: Callable, jobs: Iterable, label: str | None = None) -> list:
    return [work(job) for job in progress(list(jobs), label)]


def _fit_and_list(
    models: list[Recommender], fit: Fit, shared_seconds: float, users: Any, n: int
) -> list[Outcome]:
    """For models that share one fit."""
    fitted, seconds = _timed(lambda: or_error(lambda: fit(learner(models[0]))))
    if isinstance(fitted, PoprecError):
        return [Outcome(fitted)] * len(models)
    ready = fitted._keeping_pools() if len(models) > 1 else fitted

    def listed(model: Recommender) -> Outcome:
        lists, listing = _timed(lambda: or_error(lambda: around(ready, model).recommend(n, users)))
        return Outcome(lists, shared_seconds + seconds, listing)

    keys = list(map(settings_key, models))
    distinct = dict(zip(keys, models, strict=True))
    outcomes = dict(zip(distinct, map_for(models)(listed, distinct.values()), strict=True))
    return [outcomes[key] for key in keys]


def _grouped(things: Iterable[Result], key: Callable[[Result], Hashable]) -> list[list[Result]]:
    groups = defaultdict(list)
    for each in things:
        groups[key(each)].append(each)
    return list(groups.values())


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = perf_counter()
    return work(), perf_counter() - start


def or_error(work: Callable[[], Result]) -> Result | PoprecError:
    """The result, or the fault that leaves a method out."""
    try:
        return work()
    except LEFT_OUT as error:
        return error.with_traceback(None)  # whose frames would keep the model in memory
    except MemoryError as error:
        return TooLargeError(f"Memory ran out. {error}".strip())


def around(fitted: Recommender, model: Recommender) -> Recommender:
    """A copy of `model` that is ready, with `fitted` as its learner."""
    if isinstance(model, Wrapper):
        return model.around(around(fitted, model.model))
    ready = copy(fitted)
    for name in model._scoring_settings:
        setattr(ready, name, getattr(model, name))
    return ready
