"""Similarities between the rows of a sparse matrix, and Almu's measures and popularity weights."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from poprec.data.ratings import as_ones, with_values
from poprec.kernels.dense import mirror
from poprec.kernels.similarity import Pairs, Sparse, products
from poprec.resources import blocks, parallel_map

Matrix: TypeAlias = sparse.csr_array | sparse.csc_array
SimilarityName = Literal["cosine", "modified_cosine", "adjusted_cosine", "pearson"]
Popularity = Literal["none", "penalised", "popularised"]

HELD_CELLS = 1 << 24
"""The most similarities that are held at once: 64 MB, or all pairs of 4,096 targets."""

_LIGHT = 0.4
"""A row with fewer co-ratings than this, for each target, is not worth laying out in full."""


@dataclass(frozen=True)
class Vectors:
    """Rows prepared for comparison: centred values, and a factor for each row."""

    values: sparse.csr_array
    factors: np.ndarray
    co_ratings: np.ndarray
    """How many ratings each row's raters gave, which is the work of comparing it with all."""


class Space:
    """Compares targets (the rows of x) through their raters (its columns):

        sim(i,j) = factor_i · factor_j · Σ_c x_ci·x_cj · min(co-raters, support)/support

    With `normalise`, that is divided by both targets' norms over their co-raters.
    """

    def __init__(
        self, x: Matrix, factors: np.ndarray, normalise: bool = False, support: int = 0
    ) -> None:
        self._normalise, self._support = normalise, support
        self._by_rater = parts(x.tocsc())
        self.targets = Vectors(x.tocsr(), factors, self._co_ratings(x))
        self._held: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.targets.factors)

    def block(self, rows: np.ndarray, queries: Vectors | None = None) -> np.ndarray:
        """Similarities of some targets (or rows of `queries`) to all; a target's own is 0."""
        queries = queries or self.targets
        if self._held is not None and queries is self.targets:
            return self._held[rows]
        return products(rows.astype(np.int64), self._pairs(queries))

    def strip(self, rows: slice) -> np.ndarray:
        """A run of rows of the lower triangle, up to and with their square on the diagonal."""
        return products(np.arange(rows.start, rows.stop), self._pairs(self.targets, rows.stop))

    def hold_all(self) -> None:
        """Compute each pair once and keep it, for `block` to look up."""
        n = len(self)
        held = np.empty((n, n), np.float32)

        def fill(rows: slice) -> None:
            held[rows, : rows.stop] = self.strip(rows)
            mirror(held, rows.start, rows.stop)

        parallel_map(fill, blocks(n, n), "Similarities")
        self._held = held

    def jobs(self, rows: np.ndarray, queries: Vectors) -> list[tuple[np.ndarray, bool]]:
        """The places of `rows` in groups for threads, each with whether its rows are light."""
        is_light = queries.co_ratings[rows] < _LIGHT * len(self)
        light, heavy = np.flatnonzero(is_light), np.flatnonzero(~is_light)
        return [(light[block], True) for block in blocks(len(light), 1024)] + [
            (heavy[block], False) for block in blocks(len(heavy), len(self))
        ]

    def overlaps(self, rows: np.ndarray, queries: Vectors) -> tuple[np.ndarray, Pairs, int]:
        """The first arguments of the kernels for light rows, which never lay a row out in full."""
        most = min(len(self), int(queries.co_ratings[rows].max()))
        return rows.astype(np.int64), self._pairs(queries), most

    def _pairs(self, queries: Vectors, width: int | None = None) -> Pairs:
        left = parts(queries.values), queries.factors
        right = self._by_rater, self.targets.factors[:width]
        return *left, *right, self._normalise, self._support, queries is self.targets

    def _co_ratings(self, x: Matrix) -> np.ndarray:
        return as_ones(x) @ np.diff(self._by_rater[0]).astype(np.float64)


class Similarity(Space):
    """Almu's measures between the rows of `stars`.

    With x the ratings, as they are for "cosine" (Eq. 2), less the target's mean for
    "modified_cosine" (Eq. 3) and "pearson" (Eq. 4), less the rater's for "adjusted_cosine":

        sim(i,j) = w_i · w_j · Σ_c x_ci·x_cj / (‖x_i‖·‖x_j‖) · min(co-raters, support)/support

    Pearson takes its norms over the co-raters only. A zero norm gives 0. `weights`, if given,
    holds one weight per stored cell: 1 for a rating, and less for a filled cell, which counts
    that much in x and not at all in means or popularity.
    """

    def __init__(
        self,
        stars: Matrix,
        weights: np.ndarray | None,
        *,
        measure: SimilarityName,
        popularity: Popularity,
        beta: float,
        support: int,
        positive: float,
    ) -> None:
        self.measure = measure
        self._popularity, self._beta, self._positive = popularity, beta, positive
        if measure == "adjusted_cosine":
            real = _is_real(stars, weights)
            self._rater_means = _sums(stars, stars.data * real, 0) / _sums(stars, real, 0)
        x, factors, self.means = self._prepare(stars, weights)
        super().__init__(x, factors, measure == "pearson", support)

    def vectors(self, stars: sparse.csr_array) -> Vectors:
        """Prepare other rows over the same raters, such as a new user's, for `block`."""
        x, factors, _ = self._prepare(stars, None)
        return Vectors(x, factors, self._co_ratings(x))

    def _prepare(
        self, stars: Matrix, weights: np.ndarray | None
    ) -> tuple[Matrix, np.ndarray, np.ndarray]:
        real = _is_real(stars, weights)
        counts = _sums(stars, real)
        means = _sums(stars, stars.data * real) / counts
        x = stars.data
        if self.measure == "adjusted_cosine":
            x = deviations(x, self._rater_means[stars.tocoo().col])
        elif self.measure != "cosine":
            x = deviations(x, means[stars.tocoo().row])
        if weights is not None:
            x = x * weights

        factors = np.ones(len(means))
        if self.measure != "pearson":
            norms = np.sqrt(_sums(stars, np.square(x, dtype=np.float64)))
            factors = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        if self._popularity == "penalised":
            factors *= (1.0 + counts) ** -self._beta
        elif self._popularity == "popularised":
            liking = (_sums(stars, (stars.data >= self._positive) & real) + 1) / (counts + 2)
            factors *= (1.0 + counts) ** (-self._beta * (1 - liking))
        return with_values(stars, x), factors, means


def deviations(stars: np.ndarray, means: np.ndarray) -> np.ndarray:
    # A rating equal to the mean must give exactly 0, or Pearson turns its rounding error into ±1.
    difference = (stars - means).astype(np.float32)
    difference[np.abs(difference) < 1e-6] = 0
    return difference


def parts(matrix: Matrix) -> Sparse:
    return matrix.indptr, matrix.indices, matrix.data


def _is_real(stars: Matrix, weights: np.ndarray | None) -> np.ndarray:
    return np.ones(stars.nnz, np.bool) if weights is None else weights == 1


def _sums(matrix: Matrix, values: np.ndarray, axis: int = 1) -> np.ndarray:
    return np.asarray(with_values(matrix, values.astype(np.float64, copy=False)).sum(axis=axis))
