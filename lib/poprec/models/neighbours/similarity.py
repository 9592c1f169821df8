"""The four similarities, and Almu's popularity weights.

They compare two targets i and j through their raters c. In item CF the targets are items and the
raters users, and in user CF the reverse. Each is the cosine of two vectors x,

    sim(i,j) = Σ_c x_ci·x_cj / (‖x_i‖·‖x_j‖)

so its function says only what x holds, and which raters the norms cover. `Space` does the sums.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from poprec.data.ratings import with_values
from poprec.models.neighbours.space import Matrix, Space, Vectors

SimilarityName = Literal["cosine", "modified_cosine", "adjusted_cosine", "pearson"]
Popularity = Literal["none", "penalised", "popularised"]


class Compared(NamedTuple):
    x: np.ndarray
    """A value for each rating."""
    over_co_raters: bool = False
    """The norms cover those who rated both targets, and not all the raters of each."""


def cosine(ratings: TargetRatings) -> Compared:
    """Σ_c R_ci·R_cj / √(Σ R_ci² · Σ R_cj²)  (Almu, Eq. 2)."""
    return Compared(ratings.stars.data)


def modified_cosine(ratings: TargetRatings) -> Compared:
    """Σ_c (R_ci − R̄_i)(R_cj − R̄_j) / √(Σ (R_ci − R̄_i)² · Σ (R_cj − R̄_j)²)  (Almu, Eq. 3)."""
    return Compared(ratings.less_target_means())


def adjusted_cosine(ratings: TargetRatings) -> Compared:
    """Σ_c (R_ci − R̄_c)(R_cj − R̄_c) / √(Σ (R_ci − R̄_c)² · Σ (R_cj − R̄_c)²)."""
    return Compared(ratings.less_rater_means())


def pearson(ratings: TargetRatings) -> Compared:
    """Σ_c (R_ci − R̄_i)(R_cj − R̄_j) / √(Σ_c (R_ci − R̄_i)² · Σ_c (R_cj − R̄_j)²)  (Almu, Eq. 4).

    All three sums are over the co-raters, while R̄ is the mean of all of a target's ratings.
    """
    return Compared(ratings.less_target_means(), over_co_raters=True)


MEASURES = {each.__name__: each for each in (cosine, modified_cosine, adjusted_cosine, pearson)}


@dataclass
class TargetRatings:
    """Targets x raters, and their means. Filled cells are not `real`, and count in no mean."""

    stars: Matrix
    real: np.ndarray
    train: TargetRatings | None = None
    """For a new target: the training ratings, which give the raters' means."""

    def sums(self, values: np.ndarray, axis: int = 1) -> np.ndarray:
        cells = with_values(self.stars, values.astype(np.float64, copy=False))
        return np.asarray(cells.sum(axis=axis))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sums(self.real)

    @cached_property
    def target_means(self) -> np.ndarray:
        return self.sums(self.stars.data * self.real) / self.counts

    @cached_property
    def rater_means(self) -> np.ndarray:
        return self.sums(self.stars.data * self.real, 0) / self.sums(self.real, 0)

    def less_target_means(self) -> np.ndarray:
        return deviations(self.stars.data, self.target_means[self.stars.tocoo().row])

    def less_rater_means(self) -> np.ndarray:
        means = (self.train or self).rater_means
        return deviations(self.stars.data, means[self.stars.tocoo().col])


class Similarity(Space):
    """A measure between the rows of `stars`, times w_i·w_j and min(co-raters, support)/support.

    A zero norm gives 0. `weights`, if given, holds one weight per stored cell: 1 for a rating, and
    less for a filled cell, which counts that much in x and not at all in means or popularity.
    """

    def __init__(
        self,
        stars: Matrix,
        weights: np.ndarray | None,
        lots: np.ndarray,
        *,
        measure: SimilarityName,
        popularity: Popularity,
        beta: float,
        support: int,
        positive: float,
    ) -> None:
        self._measure = MEASURES[measure]
        self._popularity, self._beta, self._positive = popularity, beta, positive
        real = np.ones(stars.nnz, np.bool) if weights is None else weights == 1
        self._train = TargetRatings(stars, real)
        self.means = self._train.target_means
        x, factors, over_co_raters = self._prepare(self._train, weights)
        super().__init__(x, factors, lots, over_co_raters, support)

    def vectors(self, stars: sparse.csr_array) -> Vectors:
        """Prepare other rows over the same raters, such as a new user's, for `block`."""
        x, factors, _ = self._prepare(TargetRatings(stars, np.ones(stars.nnz), self._train), None)
        return Vectors(x, factors, self._co_ratings(x))

    def _prepare(
        self, ratings: TargetRatings, weights: np.ndarray | None
    ) -> tuple[Matrix, np.ndarray, bool]:
        x, over_co_raters = self._measure(ratings)
        if weights is not None:
            x = x * weights
        factors = self._popularity_weights(ratings)
        if not over_co_raters:
            norms = np.sqrt(ratings.sums(np.square(x, dtype=np.float64)))
            factors *= np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        return with_values(ratings.stars, x), factors, over_co_raters

    def _popularity_weights(self, ratings: TargetRatings) -> np.ndarray:
        """w_i = (1 + n_i)^−β if penalised. If popularised, β shrinks as more people like i."""
        exponent = 0.0 if self._popularity == "none" else -self._beta
        if self._popularity == "popularised":
            positives = ratings.sums((ratings.stars.data >= self._positive) * ratings.real)
            exponent *= 1 - (positives + 1) / (ratings.counts + 2)
        return (1 + ratings.counts) ** exponent


def deviations(stars: np.ndarray, means: np.ndarray) -> np.ndarray:
    # A rating equal to the mean must give exactly 0, or Pearson turns its rounding error into ±1.
    difference = (stars - means).astype(np.float32)
    difference[np.abs(difference) < 1e-6] = 0
    return difference
