"""Almu's similarities, with popularity weighting, between the rows of a sparse matrix."""

from dataclasses import dataclass
from threading import Lock
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from poprec.data.ratings import with_values
from poprec.kernels.selection import top_n
from poprec.kernels.similarity import Sparse, merge_strip, overlap_products, products
from poprec.resources import blocks, parallel_map, require_memory

Matrix: TypeAlias = sparse.csr_array | sparse.csc_array
Measure = Literal["cosine", "modified_cosine", "adjusted_cosine", "pearson"]
Popularity = Literal["none", "penalised", "popularised"]


@dataclass(frozen=True)
class Vectors:
    """Rows prepared for comparison: centred values, and a factor for each row."""

    values: sparse.csr_array
    factors: np.ndarray
    means: np.ndarray


class Similarity:
    """Compares targets (the rows of `stars`) through their raters (its columns).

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
        measure: Measure,
        popularity: Popularity,
        beta: float,
        support: int,
        positive: float,
    ) -> None:
        self.measure, self.support = measure, support
        self._popularity, self._beta, self._positive = popularity, beta, positive
        if measure == "adjusted_cosine":
            real = _is_real(stars, weights)
            self._rater_means = _sums(stars, stars.data * real, 0) / _sums(stars, real, 0)
        values, factors, means = self._prepare(stars, weights)
        self.targets = Vectors(values.tocsr(), factors, means)
        self._by_rater = parts(values.tocsc())

    def vectors(self, stars: sparse.csr_array) -> Vectors:
        """Prepare other rows over the same raters, such as a new user's, for `block`."""
        return Vectors(*self._prepare(stars, None))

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

    def block(
        self, rows: np.ndarray, queries: Vectors | None = None, width: int | None = None
    ) -> np.ndarray:
        """Similarities of some targets (or rows of `queries`) to all targets, or to the first
        `width` of them. A target's similarity to itself is 0."""
        source, rows = queries or self.targets, rows.astype(np.int64)
        right = self.targets.factors[:width]
        given = (rows, parts(source.values), source.factors, self._by_rater, right)
        if self.measure == "pearson" or self.support:
            block = overlap_products(*given, self.measure == "pearson", self.support)
        else:
            block = products(*given)
        if queries is None:
            block[np.arange(len(rows)), rows] = 0
        return block

    def nearest(self, k: int, rows: np.ndarray, queries: Vectors | None = None) -> sparse.csr_array:
        """For each of `rows`, its k most similar targets, of those with a positive similarity."""
        n = len(self.targets.means)
        found = parallel_map(
            lambda block: top_n(self.block(rows[block], queries), min(k, n), 0.0),
            blocks(len(rows), n) or [slice(0)],
            "Neighbours",
        )
        targets, values = (np.concatenate(part) for part in zip(*found, strict=True))
        return _as_matrix(targets, values, n)

    def all_nearest(self, k: int) -> sparse.csr_array:
        """`nearest` for every target, computing each pair only once where that pays."""
        n = len(self.targets.means)
        k = min(k, n)
        require_memory(40 * n * k, f"Keeping {k:,} neighbours for each of {n:,}", "Keep fewer.")
        if np.square(np.diff(self._by_rater[0]), dtype=np.float64).sum() < 4 * n**2:
            return self.nearest(k, np.arange(n))  # so sparse that merging costs more than it saves
        targets, values = np.full((n, k), -1, np.int32), np.zeros((n, k), np.float32)
        bars, merging = np.zeros(n, np.float32), Lock()

        def add(block: slice) -> None:
            rows = np.arange(n)[block]
            strip = self.block(rows, width=rows[-1] + 1)
            leaders = top_n(strip, k, 0.0)[0]
            with merging:
                merge_strip(strip, leaders, targets, values, bars)

        parallel_map(add, blocks(n, n), "Neighbours")
        return _as_matrix(targets, values, n)


def _as_matrix(targets: np.ndarray, values: np.ndarray, n: int) -> sparse.csr_array:
    kept = targets >= 0
    indptr = np.append(0, kept.sum(axis=1).cumsum())
    return sparse.csr_array((values[kept], targets[kept], indptr), (len(targets), n), np.float32)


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
