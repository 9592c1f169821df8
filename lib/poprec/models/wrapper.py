"""The base of every method that changes the lists of another model."""

import copy
from dataclasses import field
from typing import Any, Self

import numpy as np

from poprec.data.ids import Vocabulary
from poprec.data.ratings import Ratings
from poprec.models.base import Recommender, checked
from poprec.models.factors.svdpp import SVDpp


@checked
class Wrapper(Recommender):
    """A wrapper of a fitted model is ready at once, so that many can share one fit.

    `fit` trains a fresh copy of the model and leaves the given one alone.
    """

    model: Recommender = field(default_factory=SVDpp)

    def learn(self, train: Ratings) -> None:
        """Prepare what the lists need. It runs before the first list, and after any change."""

    def fit(self, train: Ratings) -> Self:
        vars(self)["model"] = self.model._unfitted().fit(train)  # with the same settings
        self._learn_if_changed()
        return self

    @property
    def base(self) -> Recommender:
        return self.model

    def around(self, base: Recommender) -> Self:
        """The same method over another model, which stays fitted if it is."""
        return self._at(model=base)

    def _at(self, **changes: Any) -> Self:
        """Unlike `clone`, this leaves the model fitted."""
        return type(self)(**self.settings() | changes)

    def suggested(self) -> Self:
        """The same method, with settings that suit its fitted model for a first look."""
        return self

    @property
    def fitted(self) -> bool:
        return self.model.fitted

    @property
    def train(self) -> Ratings:
        return self.model.train

    @property
    def needs_ratings(self) -> bool:  # type: ignore[override]
        return self.model.needs_ratings

    @property
    def retrainable(self) -> bool:
        return self.model.retrainable

    @property
    def thread_safe(self) -> bool:
        return super().thread_safe and self.model.thread_safe

    def _lots(self, known: Vocabulary | None = None) -> np.ndarray:
        return self.model._lots(known)

    def _learn_if_changed(self) -> None:
        basis = [self.train, *self.settings().values()]
        before = vars(self).get("_learned_from")
        if before is None or any(now is not then for now, then in zip(basis, before, strict=True)):
            learner = copy.copy(self)  # so that another thread never sees half of it
            learner.learn(self.train)
            vars(self).update(vars(learner), _learned_from=basis)


def learner(model: Recommender) -> Recommender:
    """The model that does the learning: the one inside any wrappers."""
    return learner(model.model) if isinstance(model, Wrapper) else model
