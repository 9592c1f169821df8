"""What iALS and BPR share. They factorise `Ratings.interactions`."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Self

import numpy as np

from poprec.data.ratings import Ratings
from poprec.errors import DivergenceError
from poprec.kernels.lanes import padded
from poprec.models.base import Users
from poprec.models.epochs import Epochs, Iterative
from poprec.models.products import VectorProduct
from poprec.resources import require_memory, serial_blas

PAIRS_PER_JOB = 30_000
"""Less work than this is not worth handing to a thread."""


class Factorisation(Iterative, VectorProduct):
    """Scores p_u·q_i. A subclass writes how to train the factors, and a new user's vector."""

    factors: int
    seed: int

    def user_vectors(self, users: Users) -> np.ndarray:
        if users.new:
            profiles = self.train.as_interactions(users.stars).tolil().rows
            return np.array([self._fold_in(items) for items in profiles])
        return self.p_[users.rows]

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        """The longest fit passes through all the shorter ones."""
        wanted, fits = {model.epochs for model in models}, {}

        def keep(epoch: int, fitted: Callable[[], Self]) -> None:
            if epoch in wanted:
                fits[epoch] = fitted()

        models[0].clone(epochs=max(wanted))._fit_watched(train, keep)
        return lambda model: fits[model.epochs]

    def _train_epochs(self) -> Epochs:
        name, k, shape = type(self).__name__, self.factors, self.train.matrix.shape
        size = 12 * k * sum(shape) + 24 * len(self.train)
        require_memory(size, f"{name} with {k} factors", "Use fewer factors.")
        rng, sd = np.random.default_rng(self.seed), np.float32(0.1 / np.sqrt(k))
        p, q = (padded(sd * rng.standard_normal((rows, k), np.float32)) for rows in shape)
        training = self._improve(p, q, rng)
        for epoch in count(1):
            with serial_blas():
                next(training)
            spread = np.ptp(q)
            if spread < 1e-6:  # the lists would be rounding errors
                raise DivergenceError(f"The factors of {name} shrank to 0. Lower regularisation.")
            if not spread < 1e6:
                raise DivergenceError(f"{name} diverged in epoch {epoch}. Lower learning_rate.")
            yield lambda: {"p_": p[:, :k].copy(), "q_": q[:, :k].copy()}

    def _improve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        """Train padded factors in place, with a pause after each epoch and no end."""
        raise NotImplementedError

    def _fold_in(self, items: list[int]) -> np.ndarray:
        """The vector of a new user who has these items. The items' vectors stay fixed."""
        raise NotImplementedError


def power_of_two(limit: float) -> int:
    """The highest up to `limit`, and at least 1. So many jobs divide evenly among most threads."""
    return 2 ** int(np.log2(max(limit, 1)))
