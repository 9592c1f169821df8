"""EASE (Steck 2019)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from threading import Lock
from typing import Any, Self

import numpy as np
from pydantic import FiniteFloat, PositiveFloat
from scipy import sparse

from poprec.data.ratings import Ratings, with_values
from poprec.errors import DivergenceError, SettingsError
from poprec.kernels.dense import invert, sparse_times_dense
from poprec.kernels.similarity import Pairs, products
from poprec.models.base import Recommender, Users, checked
from poprec.models.neighbours.space import parts
from poprec.resources import blocks, parallel_map, require_memory, serial_blas

_SINGLE_PRECISION_LIMIT = 1e4
"""Single precision serves while no sum of squares in X is this many times λ."""

_BINARY_GRID = [4, 10, 20, 50, 100, 200, 400, 1000, 2000, 5000, 15000, 50000]
_STARS_GRID = [40, 92, 210, 490, 1100, 2600, 5900, 14000, 31000, 72000, 170000, 380000]

_allocating = Lock()  # so that fits on several threads do not each count on the same free memory


@checked
class EASE(Recommender):
    """Scores x_u·W, where P = (XᵀX + λI)⁻¹ and W = −P/diag(P) by column, with a zero diagonal.

    Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019. X holds 1 for each
    interaction if `binary`, else the stars less `centre`. With `liked_only` it holds the liked
    ratings alone. A user with nothing in X gets the items' means in X (ours).

    With fewer users than items, the same scores come from the smaller K = (XXᵀ + λI)⁻¹, since
    λP = I − XᵀKX. Then W = XᵀB off the diagonal, with B = KX/(λ·diag(P)), and for a user in the
    training data the scores of unrated items are just −λ times their row of B.
    """

    regularisation: PositiveFloat = 300.0
    binary: bool = True
    centre: FiniteFloat = 0.0
    liked_only: bool = False

    _shared_settings = ("regularisation",)

    def __post_init__(self) -> None:
        if self.binary and self.centre:
            raise SettingsError("EASE takes `centre` from the stars, so it needs binary=False.")

    @property
    def needs_ratings(self) -> bool:  # type: ignore[override]
        return self.liked_only or not self.binary

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        """Stars are larger than ones, so they need a larger λ."""
        return {"regularisation": _BINARY_GRID if self.binary else _STARS_GRID}

    def learn(self, train: Ratings) -> None:
        self._solve(None)

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        """The lower triangle of XᵀX (or XXᵀ, if that is smaller) is the same for any λ."""
        first = models[0]._started(train)
        (gram,) = first._allocate(((min(train.matrix.shape),) * 2, np.float32))
        first._fill_gram(gram)

        def finish(model: Self) -> Self:
            model = model._started(train)
            model._solve(gram)
            return model

        return finish

    def score(self, users: Users) -> np.ndarray:
        x = self._input(users.stars)
        if self._by_items:
            scores = sparse_times_dense(parts(x), self.weights_)
        elif users.new:
            scores = (x @ self._input(self.train.matrix).T) @ self.weights_
        else:
            scores = self.weights_[users.rows] * np.float32(-self.regularisation)
        if (blank := abs(x).sum(axis=1) == 0).any():
            scores[blank] = self._item_means
        return scores

    @cached_property
    def _item_means(self) -> np.ndarray:
        return self._input(self.train.matrix).sum(axis=0) / len(self.train.users)

    @property
    def _by_items(self) -> bool:
        return len(self.train.items) <= len(self.train.users)

    def _input(self, stars: sparse.csr_array) -> sparse.csr_array:
        if self.binary and not self.liked_only:
            return self.train.as_interactions(stars)
        values = np.ones_like(stars.data) if self.binary else stars.data - np.float32(self.centre)
        if self.liked_only:
            values *= stars.data >= self.train.scale.liked_stars
        return with_values(stars, values)

    def _solve(self, gram: np.ndarray | None) -> None:
        x = self._input(self.train.matrix)
        side, n_items = min(x.shape), x.shape[1]
        squares = with_values(x, x.data**2)
        largest = max(squares.sum(axis=0).max(), 0 if self._by_items else squares.sum(axis=1).max())
        single = largest < _SINGLE_PRECISION_LIMIT * self.regularisation
        square = ((side, side), np.float32 if single else np.float64)
        if single and self._by_items:
            inverse = self.weights_ = self._allocate(square)[0]
        else:
            inverse, self.weights_ = self._allocate(square, ((side, n_items), np.float32))

        if gram is None:
            self._fill_gram(inverse)
        else:
            inverse[:] = gram
        inverse[np.diag_indices(side)] += self.regularisation
        with serial_blas():
            if not invert(inverse):
                raise DivergenceError(
                    f"EASE cannot invert its matrix. Raise regularisation (now "
                    f"{self.regularisation:g})."
                )

        if self._by_items:
            np.divide(inverse, -inverse.diagonal(), out=self.weights_, casting="same_kind")
            np.fill_diagonal(self.weights_, 0)
            return
        by_item = x.T.tocsr()

        def columns(block: slice) -> None:
            items = by_item[block]
            kx = sparse_times_dense(parts(items), inverse)
            self.weights_[:, block] = kx.T / (1 - items.multiply(kx).sum(axis=1))

        parallel_map(columns, blocks(n_items, side), "EASE")

    def _fill_gram(self, gram: np.ndarray) -> None:
        x = self._input(self.train.matrix)
        rows, columns = (x.T.tocsr(), x) if self._by_items else (x, x.T.tocsr())
        ones = np.ones(len(gram))

        def fill(block: slice) -> None:
            pairs = Pairs(parts(rows), ones, parts(columns), ones[: block.stop])
            gram[block, : block.stop] = products(np.arange(block.start, block.stop), pairs)

        parallel_map(fill, blocks(len(gram), len(gram)), "EASE")

    def _allocate(self, *arrays: tuple[tuple[int, ...], Any]) -> list[np.ndarray]:
        """Zeros of each shape and type, if they fit beside working copies of the ratings."""
        train = self.train
        size = sum(prod(shape) * np.dtype(kind).itemsize for shape, kind in arrays)
        with _allocating:
            require_memory(
                size + 24 * len(train),
                f"EASE on {len(train.users):,} users and {len(train.items):,} items",
                "Fit it on a sample of users (Ratings.sample_users), or use ItemKNN.",
            )
            # Unlike np.zeros, this takes the memory now.
            return [np.full(shape, 0, kind) for shape, kind in arrays]
