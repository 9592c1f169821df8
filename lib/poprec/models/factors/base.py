"""What iALS and BPR share. They factorise who has which item, whatever the rating."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from poprec.data.ratings import Ratings
from poprec.errors import DivergenceError
from poprec.kernels.lanes import padded
from poprec.models.base import Recommender, Users
from poprec.resources import progress, require_memory, serial_blas

PAIRS_PER_JOB = 30_000
"""Less work than this is not worth handing to a thread."""


class Factorisation(Recommender):
    """Scores p_u·q_i. A subclass writes how to train the factors, and a new user's vector."""

    factors: int
    epochs: int
    seed: int

    def learn(self, train: Ratings) -> None:
        self.p_, self.q_ = self._factors_after([self.epochs])[self.epochs]

    def score(self, users: Users) -> np.ndarray:
        if users.new:
            return np.array([self._fold_in(row) for row in users.rated.tolil().rows]) @ self.q_.T
        return self.p_[users.rows] @ self.q_.T

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        """The longest fit passes through all the shorter ones."""
        factors = models[0]._started(train)._factors_after([model.epochs for model in models])

        def finish(model: Self) -> Self:
            model = model._started(train)
            model.p_, model.q_ = factors[model.epochs]
            return model

        return finish

    def _factors_after(self, epochs: list[int]) -> dict[int, list[np.ndarray]]:
        """p and q after each of these numbers of epochs."""
        name, k, shape = type(self).__name__, self.factors, self.train.matrix.shape
        size = 4 * k * sum(shape) * (2 + len(epochs)) + 24 * len(self.train)
        require_memory(size, f"{name} with {k} factors", "Use fewer factors.")
        rng, sd = np.random.default_rng(self.seed), np.float32(0.1 / np.sqrt(k))
        p, q = (padded(sd * rng.standard_normal((rows, k), np.float32)) for rows in shape)
        training, kept = self._train_epochs(p, q, rng), {}
        for epoch in progress(range(1, max(epochs) + 1), f"{name} epochs"):
            with serial_blas():
                next(training)
            spread = np.ptp(q)
            if spread < 1e-6:  # the lists would be rounding errors
                raise DivergenceError(f"The factors of {name} shrank to 0. Lower regularisation.")
            if not spread < 1e6:
                raise DivergenceError(f"{name} diverged in epoch {epoch}. Lower learning_rate.")
            if epoch in epochs:
                kept[epoch] = [p[:, :k].copy(), q[:, :k].copy()]
        return kept

    def _train_epochs(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        """Train padded factors in place, with a pause after each epoch and no end."""
        raise NotImplementedError

    def _fold_in(self, items: list[int]) -> np.ndarray:
        """The vector of a new user who has these items. The items' vectors stay fixed."""
        raise NotImplementedError


def power_of_two(limit: float) -> int:
    """The highest up to `limit`, and at least 1. So many jobs divide evenly among most threads."""
    return 2 ** int(np.log2(max(limit, 1)))
