"""Apache Mahout's SVD++, the baseline that Saia et al. ran. It is not Koren's model."""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy import sparse

from poprec.models.base import checked
from poprec.models.factors.svdpp import SVDpp
from poprec.resources import blocks

_BIAS_RATE, _BIAS_REGULARISATION = 0.7, 0.33  # as multiples of the factors'


@checked
class MahoutSVDpp(SVDpp):
    """Mahout's `SVDPlusPlusFactorizer`, with its defaults and its quirks. With n = |N(u)|:

        trains on   b_u + q_i·(p_u + z_u)
        scores by   b_u + q_i·(p_u + z_u + ε_u/√n) + (μ + b_i)/√n

    So b_i gathers errors that it never corrects, and ε_u is a random draw that is never trained.
    Mahout shuffles all ratings once; here the users are shuffled once, and each user's ratings,
    which lets SVD++'s kernel do the work. For an unknown user or item, a prediction is μ (ours).
    """

    learning_rate: PositiveFloat = 0.01
    regularisation: NonNegativeFloat = 0.1
    initial_sd: NonNegativeFloat = 0.01

    grid = {"epochs": [1, 5, 25], "learning_rate": [0.0003, 0.002, 0.01, 0.03]}

    @property
    def _offset(self) -> float:
        return 0.0

    @property
    def _bias_step(self) -> tuple[float, float, bool]:
        return _BIAS_RATE * self.learning_rate, _BIAS_REGULARISATION * self.regularisation, False

    def _orders(self, n_users: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return repeat(rng.permutation(n_users))

    def _draw_factors(self, rng: np.random.Generator) -> list[np.ndarray]:
        factors = super()._draw_factors(rng)
        self.epsilon_ = np.float32(self.initial_sd) * rng.standard_normal(self.p_.shape, np.float32)
        return factors

    def estimate(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stars, known = np.empty(len(users)), (users >= 0) & (items >= 0)
        for block in blocks(len(users), self.factors):
            vectors = (self._user_vectors[users[block]], self._item_vectors[items[block]])
            stars[block] = np.einsum("ij,ij->i", *vectors)
        return np.where(known, stars, self.mu_), ~known

    @cached_property
    def _user_vectors(self) -> np.ndarray:
        shrink = 1 / np.sqrt(self.train.user_counts, dtype=np.float32)
        tastes = self.p_ + self._implicit(self.train.matrix) + self.epsilon_ * shrink[:, None]
        return np.column_stack([tastes, self.b_u_, shrink])

    @cached_property
    def _item_vectors(self) -> np.ndarray:
        return np.column_stack([self.q_, np.ones_like(self.b_i_), self.b_i_ + self.mu_])

    def _fold_in(self, stars: sparse.csr_array) -> np.ndarray:
        vector = super()._fold_in(stars)
        vector[:, -1] = 1 / np.sqrt(stars.nnz)
        return vector
