"""Baselines from Cremonesi, Koren and Turrin (RecSys 2010), their DPI twin, and chance."""

from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from scipy.sparse.linalg import svds

from poprec.data.ratings import Ratings
from poprec.models.base import Predictor, Recommender, Users, checked
from poprec.models.decay import HALF_LIVES, HalfLife, decayed_counts, times_power
from poprec.models.products import VectorProduct
from poprec.resources import serial_blas


@checked
class RandomList(Recommender):
    """Unrated items in a random order, which the seed and the user's row decide."""

    seed: NonNegativeInt = 0

    def score(self, users: Users) -> np.ndarray:
        scores = np.empty((len(users), len(self.train.items)), np.float32)
        for row, own in zip(users.rows, scores, strict=True):
            np.random.default_rng([self.seed, users.new, row]).random(dtype=np.float32, out=own)
        return scores


@checked
class TopPop(Recommender):
    """The most rated items.

    With a `half_life`, a rating loses half of its weight with every so many days before the last
    training rating (ours). Only then is there anything to tune.
    """

    half_life: HalfLife | None = None

    stops = {"half_life": HALF_LIVES}
    _needs_history = False

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        return {"half_life": HALF_LIVES} if self.half_life else {}

    def learn(self, train: Ratings) -> None:
        if self.half_life:
            self.counts_ = times_power(*decayed_counts(train, self.half_life))

    def score(self, users: Users) -> np.ndarray:
        return self.counts_ if self.half_life else self.train.item_counts


@checked
class TopDPI(TopPop):
    """The items with the most positive preferences. `half_life` is as in `TopPop`."""

    def learn(self, train: Ratings) -> None:
        if self.half_life:
            self.counts_ = times_power(*decayed_counts(train, self.half_life, train.is_positive))

    def score(self, users: Users) -> np.ndarray:
        return self.counts_ if self.half_life else self.train.positive_counts


@checked
class TopLiked(TopPop):
    """`TopPop`'s count, times the share of the item's ratings that are liked (ours).

    The share is over all time, and is damped by ten ratings at the mean of all items.
    """

    def learn(self, train: Ratings) -> None:
        liked = np.bincount(train.item_rows, train.is_liked) + 10 * train.is_liked.mean()
        sums, exponents = train.item_counts, np.zeros(len(train.items))
        if self.half_life:
            sums, exponents = decayed_counts(train, self.half_life)
        self.counts_ = times_power(sums * liked / (train.item_counts + 10), exponents)

    def score(self, users: Users) -> np.ndarray:
        return self.counts_


@checked
class MovieAvg(Predictor):
    """The items with the highest damped mean, (Σ r + damping·μ)/(n + damping); μ if unknown."""

    damping: NonNegativeFloat = 25.0

    scores_are_stars = True
    needs_ratings = True
    grid = {"damping": [0, *(3**k for k in range(1, 12))]}

    def learn(self, train: Ratings) -> None:
        self.mu_ = float(train.stars.mean(dtype=np.float64))
        sums = np.bincount(train.item_rows, train.stars)
        self.means_ = (sums + self.damping * self.mu_) / (train.item_counts + self.damping)

    def score(self, users: Users) -> np.ndarray:
        return self.means_

    def estimate(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(items >= 0, self.means_[items], self.mu_), items < 0


@checked
class PureSVD(VectorProduct):
    """r_u·Q·Qᵀ, with Q the leading right singular vectors of the ratings, 0 where missing."""

    factors: PositiveInt = 20

    grid = {"factors": [1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135]}

    def learn(self, train: Ratings) -> None:
        matrix = train.matrix.astype(np.float64)
        with serial_blas():
            if self.factors < min(matrix.shape):
                vectors = svds(matrix, self.factors, return_singular_vectors="vh", rng=0)[2]
            else:
                vectors = np.linalg.svd(matrix.toarray(), full_matrices=False)[2]
        self.q_ = np.ascontiguousarray(vectors.T, np.float32)

    def user_vectors(self, users: Users) -> np.ndarray:
        return users.stars @ self.q_
