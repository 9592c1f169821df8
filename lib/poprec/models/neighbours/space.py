"""Comparing the rows of a sparse matrix, a block of them at a time."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from poprec.data.ratings import as_ones
from poprec.kernels.dense import mirror
from poprec.kernels.similarity import Pairs, Sparse, products
from poprec.resources import blocks, parallel_map

Matrix: TypeAlias = sparse.csr_array | sparse.csc_array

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

    With `over_co_raters`, that is divided by both targets' norms over their co-raters. Of
    equally similar targets, the one with the higher of `lots` is the nearer.
    """

    def __init__(
        self,
        x: Matrix,
        factors: np.ndarray,
        lots: np.ndarray,
        over_co_raters: bool = False,
        support: int = 0,
    ) -> None:
        self.lots, self._over_co_raters, self._support = lots, over_co_raters, support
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
        return Pairs(*left, *right, self._over_co_raters, self._support, queries is self.targets)

    def _co_ratings(self, x: Matrix) -> np.ndarray:
        return as_ones(x) @ np.diff(self._by_rater[0]).astype(np.float64)


def parts(matrix: Matrix) -> Sparse:
    return matrix.indptr, matrix.indices, matrix.data
