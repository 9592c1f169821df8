"""Almu's similarities, with popularity weighting, between the rows of a sparse matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from poprec.kernels.selection import top_n
from poprec.kernels.similarity import Sparse, overlap_products, products
from poprec.models.base import with_values
from poprec.resources import blocks, parallel_map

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
        stars: sparse.csr_array,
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
            real = slice(None) if weights is None else weights == 1
            raters = stars.indices[real]
            self._rater_means = np.bincount(raters, stars.data[real]) / np.bincount(raters)
        self.targets = self.vectors(stars, weights)
        self._by_rater = parts(self.targets.values.T.tocsr())

    def vectors(self, stars: sparse.csr_array, weights: np.ndarray | None = None) -> Vectors:
        """Prepare rows over the same raters, such as a new user's, for `block`."""
        real = 1 if weights is None else weights == 1
        counts = np.diff(stars.indptr) if weights is None else _row_sums(stars, real)
        means = _row_sums(stars, stars.data * real) / counts
        x = stars.data
        if self.measure == "adjusted_cosine":
            x = deviations(x, self._rater_means[stars.indices])
        elif self.measure != "cosine":
            x = deviations(x, np.repeat(means, np.diff(stars.indptr)))
        if weights is not None:
            x = x * weights

        factors = np.ones(len(means))
        if self.measure != "pearson":
            norms = np.sqrt(_row_sums(stars, np.square(x, dtype=np.float64)))
            factors = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        if self._popularity == "penalised":
            factors *= (1.0 + counts) ** -self._beta
        elif self._popularity == "popularised":
            liking = (_row_sums(stars, (stars.data >= self._positive) & real) + 1) / (counts + 2)
            factors *= (1.0 + counts) ** (-self._beta * (1 - liking))
        return Vectors(with_values(stars, x), factors, means)

    def block(self, rows: np.ndarray, queries: Vectors | None = None) -> np.ndarray:
        """Similarities of some targets (or rows of `queries`) to all targets; 0 to themselves."""
        source, rows = queries or self.targets, rows.astype(np.int64)
        given = (rows, parts(source.values), source.factors, self._by_rater, self.targets.factors)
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
        kept = targets >= 0
        indptr = np.append(0, kept.sum(axis=1).cumsum())
        return sparse.csr_array((values[kept], targets[kept], indptr), shape=(len(rows), n))


def deviations(stars: np.ndarray, means: np.ndarray) -> np.ndarray:
    # A rating equal to the mean must give exactly 0, or Pearson turns its rounding error into ±1.
    difference = (stars - means).astype(np.float32)
    difference[np.abs(difference) < 1e-6] = 0
    return difference


def parts(matrix: sparse.csr_array) -> Sparse:
    return matrix.indptr, matrix.indices, matrix.data


def _row_sums(matrix: sparse.csr_array, values: np.ndarray | int) -> np.ndarray:
    """No row is empty: every user and item has a rating."""
    return np.add.reduceat(np.asarray(values), matrix.indptr[:-1], dtype=np.float64)
