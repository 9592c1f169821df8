"""EASE (Steck 2019)."""

import numpy as np
from pydantic import PositiveFloat
from scipy import linalg, sparse

from poprec.data.ratings import Ratings, as_ones
from poprec.kernels.similarity import products
from poprec.models.base import Recommender, Users, checked
from poprec.models.similarity import parts
from poprec.resources import blocks, parallel_map, require_memory, serial_blas


@checked
class EASE(Recommender):
    """Scores x_u·W, where P = (XᵀX + λI)⁻¹ and W = −P/diag(P) by column, with a zero diagonal.

    Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019. X holds 1 for each
    rating if `binary`, else the stars.

    With fewer users than items, the same scores come from the smaller K = (XXᵀ + λI)⁻¹, since
    λP = I − XᵀKX. Then W = XᵀB off the diagonal, with B = KX/(λ·diag(P)), and for a user in the
    training data the scores of unrated items are just −λ times their row of B.
    """

    regularisation: PositiveFloat = 300.0
    binary: bool = True

    def learn(self, train: Ratings) -> None:
        self._solve(self._input(train.matrix))

    def score(self, users: Users) -> np.ndarray:
        if self._by_items:
            return self._input(users.stars) @ self.weights_
        if users.new:
            return (self._input(users.stars) @ self._input(self.train.matrix).T) @ self.weights_
        return self.weights_[users.rows] * np.float32(-self.regularisation)

    @property
    def _by_items(self) -> bool:
        return len(self.train.items) <= len(self.train.users)

    def _input(self, stars: sparse.csr_array) -> sparse.csr_array:
        return as_ones(stars) if self.binary else stars

    def _solve(self, x: sparse.csr_array) -> None:
        n_users, n_items = x.shape
        side = min(x.shape)
        require_memory(
            24 * side**2 + 4 * side * n_items,
            f"EASE on {n_users:,} users and {n_items:,} items",
            "Fit it on a sample of users (Ratings.sample_users), or use ItemKNN.",
        )
        by_item = x.T.tocsr()
        self.weights_ = np.empty((side, n_items), np.float32)
        if self._by_items:
            p = self._inverse_gram(by_item, x)
            np.divide(p, -np.diag(p), out=self.weights_, casting="same_kind")
            np.fill_diagonal(self.weights_, 0)
            return
        k = self._inverse_gram(x, by_item)

        def columns(block: slice) -> None:
            items = by_item[block].astype(np.float64)
            kx = items @ k
            self.weights_[:, block] = kx.T / (1 - items.multiply(kx).sum(axis=1))

        parallel_map(columns, blocks(n_items, n_users), "EASE")

    def _inverse_gram(self, rows: sparse.csr_array, columns: sparse.csr_array) -> np.ndarray:
        n = rows.shape[0]
        gram, ones = np.empty((n, n)), np.ones(n)

        def fill(block: slice) -> None:
            gram[block] = products(np.arange(n)[block], parts(rows), ones, parts(columns), ones)

        parallel_map(fill, blocks(n, n), "EASE")
        gram[np.diag_indices(n)] += self.regularisation
        with serial_blas():
            return linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
