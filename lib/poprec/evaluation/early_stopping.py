"""Choosing the number of epochs in one training run, which also gives the training curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import PoprecError
from poprec.evaluation.fitting import around, or_error
from poprec.models.base import Recommender
from poprec.models.wrapper import learner


@dataclass
class Training:
    """One trial's way through the epochs. `lists` are those of its best epoch."""

    lists: pd.DataFrame | PoprecError | None = None
    best_epoch: int = 0
    merits: dict[int, float] = field(default_factory=dict)
    """By judged epoch."""
    losses: list[float] = field(default_factory=list)
    has_stopped: bool = False

    def add(self, epoch: int, lists: pd.DataFrame | PoprecError, merit: float) -> None:
        self.merits[epoch] = merit
        now, best = np.nan_to_num([merit, self.merits.get(self.best_epoch, np.nan)], nan=-np.inf)
        if self.lists is None or now > best:
            self.lists, self.best_epoch = lists, epoch


def until_best(
    trials: Sequence[Recommender],
    train: Ratings,
    listed: Callable[[Recommender], pd.DataFrame],
    merit: Callable[[pd.DataFrame], float],
) -> list[Training]:
    """Train once for trials that share a fit, and find each one's best epoch up to `epochs`.

    Judging costs about as much as an epoch, so each judged epoch is a fifth later than the last.
    """
    model: Any = learner(trials[0]).clone()
    trainings, last, judged = [Training() for _ in trials], model.epochs, 0

    def judge(epoch: int, fitted: Recommender) -> None:
        fitted = fitted._keeping_pools()
        for trial, training in zip(trials, trainings, strict=True):
            if not training.has_stopped:
                lists = or_error(partial(listed, around(fitted, trial)))
                is_sound = isinstance(lists, pd.DataFrame)
                training.add(epoch, lists, merit(lists) if is_sound else np.nan)
                training.losses = [float(each) for each in getattr(fitted, "losses_", ())]
                training.has_stopped = epoch >= 1.5 * training.best_epoch + model.patience

    def watch(epoch: int, fitted: Callable[[], Recommender]) -> bool:
        nonlocal judged
        if epoch >= min(1.2 * judged, last):
            judge(judged := epoch, fitted())
        return all(each.has_stopped for each in trainings)

    if isinstance(error := or_error(lambda: model._fit_watched(train, watch)), PoprecError):
        return [each if each.has_stopped else Training(error) for each in trainings]
    if not judged:  # a subclass's `learn` trains in a way of its own
        judge(last, model)
    return trainings
