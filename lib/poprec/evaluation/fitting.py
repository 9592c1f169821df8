"""Fitting many models on the same ratings, with what they have in common done once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from copy import copy
from typing import Any, TypeVar

import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import (
    DivergenceError,
    NeedsRatingsError,
    NeedsTimesError,
    PoprecError,
    TooLargeError,
)
from poprec.models.base import Recommender
from poprec.models.wrapper import Wrapper, learner
from poprec.resources import parallel_map, progress

Result = TypeVar("Result")

LEFT_OUT = (DivergenceError, NeedsRatingsError, NeedsTimesError, TooLargeError)
"""The faults of one method, which a study reports and goes on from."""


def is_fitted_on(model: Recommender, train: Ratings) -> bool:
    """Any other fit may have seen the test set."""
    return model.fitted and (model.train is train or model.train.checksum() == train.checksum())


def fitted_on(model: Recommender, train: Ratings) -> Recommender:
    """The model if it is fitted on `train`, or else a copy that is."""
    return model if is_fitted_on(model, train) else model.clone().fit(train)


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
        return _around(self._kept[self._key(inner)], model)

    def lists(
        self, models: Sequence[Recommender], users: Any, n: int, label: str | None = None
    ) -> list[pd.DataFrame | PoprecError]:
        """Each model's top n for `users`, or the error that left it out.

        Equal models get the same table. A fit is dropped once it is used, so memory holds one
        for each thread.
        """
        families: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for at, inner in enumerate(map(learner, models)):
            shared = vars(type(inner)).get("_shared_settings", ())
            families[self._key(inner, but=shared)][self._key(inner)].append(at)
        for_all = map_for(models)
        results: dict[int, Any] = {}

        def run_fit(places: list[int], fit: Callable[[Recommender], Recommender]) -> None:
            fitted = or_error(lambda: fit(learner(models[places[0]])))
            if isinstance(fitted, PoprecError):
                results.update(dict.fromkeys(places, fitted))
                return
            if len(places) > 1:
                fitted = fitted._keeping_pools()

            def listed(model: Recommender) -> pd.DataFrame | PoprecError:
                return or_error(lambda: _around(fitted, model).recommend(n, users))

            distinct = {settings_key(models[at]): models[at] for at in places}
            lists = dict(zip(distinct, for_all(listed, distinct.values()), strict=True))
            results.update({at: lists[settings_key(models[at])] for at in places})

        def run_family(fits: dict[Hashable, list[int]]) -> None:
            fit = self._together([learner(models[places[0]]) for places in fits.values()])
            for_all(lambda places: run_fit(places, fit), fits.values(), label)

        for_all(run_family, families.values(), label)
        for fits in families.values():
            for places in fits.values():
                if for_all is parallel_map and isinstance(results[places[0]], TooLargeError):
                    run_fit(places, self._alone)  # it may find room now that no other is there
        return [results[at] for at in range(len(models))]

    def _alone(self, model: Recommender) -> Recommender:
        return self._kept.get(self._key(model)) or fitted_on(model, self.train)

    def _together(self, models: list[Recommender]) -> Callable[[Recommender], Recommender]:
        if len(models) == 1:
            return self._alone
        try:
            return type(models[0])._fit_together(models, self.train)
        except LEFT_OUT:  # each fit will meet its own error, if any, and report it
            return self._alone

    def _key(self, model: Recommender, but: Collection[str] = ()) -> Hashable:
        """Equal for models that learn the same, but for some settings."""
        if is_fitted_on(model, self.train):  # it may hold more than its settings say
            return _Same(model)
        return settings_key(model, but=[*model._scoring_settings, *but])


def map_for(models: Sequence[Recommender]) -> Callable[..., list]:
    """`parallel_map` if every model allows threads, or else the same on this thread."""
    return parallel_map if all(model.thread_safe for model in models) else _one_by_one


def _one_by_one(work: Callable, jobs: Iterable, label: str | None = None) -> list:
    return [work(job) for job in progress(list(jobs), label)]


def settings_key(model: Recommender, but: Collection[str] = ()) -> Hashable:
    """Equal for models of one class with equal settings, but for some."""

    def key(value: Any) -> Hashable:
        if isinstance(value, Recommender):
            return settings_key(value)
        return repr(value) if isinstance(value, str | int | float | None) else _Same(value)

    settings = model.settings().items()
    return _Same(type(model)), tuple(key(value) for name, value in settings if name not in but)


class _Same:
    """Equal only to itself around the same object, which need not be hashable."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def or_error(work: Callable[[], Result]) -> Result | PoprecError:
    """The result, or the fault that leaves a method out."""
    try:
        return work()
    except LEFT_OUT as error:
        return error.with_traceback(None)  # whose frames would keep the model in memory
    except MemoryError as error:
        return TooLargeError(f"Memory ran out. {error}".strip())


def _around(fitted: Recommender, model: Recommender) -> Recommender:
    """A copy of `model` that is ready, with `fitted` as its learner."""
    if isinstance(model, Wrapper):
        return model.around(_around(fitted, model.model))
    ready = copy(fitted)
    for name in model._scoring_settings:
        setattr(ready, name, getattr(model, name))
    return ready
