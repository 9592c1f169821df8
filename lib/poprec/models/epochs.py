"""The one loop of every model that is trained in epochs, and the way to watch it."""

from collections.abc import Callable, Generator
from contextlib import closing
from copy import deepcopy
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from poprec.data.ratings import Ratings
from poprec.models.base import Recommender
from poprec.resources import progress

Learned: TypeAlias = Callable[[], dict[str, Any]]
"""Gives what has been learned so far, by the attributes' names."""
Epochs: TypeAlias = Generator[Learned, None, None]
Watch: TypeAlias = Callable[[int, Callable[[], Any]], bool | None]
"""Gets an epoch's number, and a function that gives the model of that epoch. True ends the fit."""


class Iterative(Recommender):
    """A model that is trained in epochs. A subclass writes `_train_epochs`."""

    epochs: int
    p_: np.ndarray
    q_: np.ndarray
    parameters_: dict[str, np.ndarray]

    stops_early: ClassVar[bool] = False
    """True if tuning chooses the best epoch, up to `epochs`, in one training run."""
    patience: ClassVar[int] = 15
    """That run stops so many epochs after 1.5 times the best epoch (ours)."""

    def learn(self, train: Ratings) -> None:
        vars(self).update(vars(self).pop("_already_learned", None) or self._run_epochs())

    def _train_epochs(self) -> Epochs:
        """Train on `self.train`, with a pause after each epoch and no end."""
        raise NotImplementedError

    def _fit_watched(self, train: Ratings, watch: Watch) -> Self:
        """The ordinary `fit`, with a call of `watch` after each epoch."""
        self._watch = watch
        try:
            return self.fit(train)
        finally:
            vars(self).pop("_watch", None)

    def _run_epochs(self) -> dict[str, Any]:
        watch, label = vars(self).pop("_watch", None), f"{type(self).__name__} epochs"
        with closing(self._train_epochs()) as training:
            epochs = progress(islice(training, self.epochs), label, self.epochs)
            for epoch, learned in enumerate(epochs, 1):
                if watch and watch(epoch, partial(self._after, epoch, learned)):
                    break
            return learned()

    def _after(self, epochs: int, learned: Learned) -> Self:
        """What a fit of so many epochs gives. All of a subclass's `learn` runs, but the training
        itself is not done again."""
        model = self.clone(epochs=epochs)
        model._already_learned = deepcopy(learned())
        return model.fit(self.train)
