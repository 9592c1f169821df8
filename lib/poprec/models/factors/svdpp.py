"""SVD++ (Koren 2008)."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count, islice
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse

from poprec.data.ratings import Ratings, as_ones
from poprec.errors import DivergenceError
from poprec.kernels.lanes import padded
from poprec.kernels.svdpp import epoch_kernel, shuffle_within_rows
from poprec.models.base import Predictor, Users, checked
from poprec.models.epochs import Epochs, Iterative
from poprec.models.products import VectorProduct
from poprec.resources import blocks, parallel_map, require_memory

Factors = Annotated[int, Field(ge=1, le=2048)]

_DIVERGED_RMSE = 10  # stars: twice the widest scale
_FOLD_IN_RIDGE = 0.5


@checked
class SVDpp(Iterative, VectorProduct, Predictor):
    """r̂(u,i) = μ + b_u + b_i + q_i · (p_u + Σ_{j∈N(u)} y_j / √|N(u)|), trained by SGD.

    Koren, "Factorization Meets the Neighborhood", KDD 2008. The seed draws the initial factors,
    one order for each user's ratings, and a new order of users for every epoch. For an unknown
    user or item, a prediction is μ plus whichever bias is known.

    The training step is `train_epoch` in kernels/svdpp.py.
    """

    factors: Factors = 18
    epochs: PositiveInt = 15
    learning_rate: PositiveFloat = 0.007
    regularisation: NonNegativeFloat = 0.02
    initial_sd: NonNegativeFloat = 0.1
    seed: NonNegativeInt = 0

    scores_are_stars = True
    needs_ratings = True
    _biases = 2
    # For ranking, epochs and the learning rate act as one setting, as do factors and initial_sd.
    grid = {
        "factors": [64],
        "learning_rate": [0.002],
        "epochs": [1, 5, 25],
        "initial_sd": [0, 0.01, 0.1, 0.3],
    }

    def fit_seeds(self, train: Ratings, seeds: Iterable[int]) -> list[Self]:
        """A fitted copy for each seed. One fit is sequential, so seeds are what threads share."""
        return parallel_map(lambda seed: self.clone(seed=seed).fit(train), seeds, "SVD++ seeds")

    def fit_epochs(self, train: Ratings) -> Iterator[int]:
        """Fit, pausing after each epoch with its number. The model can be used at each pause."""
        self._start(train)
        for epoch, _ in enumerate(islice(self._train_epochs(), self.epochs), 1):
            self._start(train)  # drops the vectors of the epoch before
            yield epoch

    def _train_epochs(self) -> Epochs:
        matrix, k = self.train.matrix, self.factors
        n_users, n_items = matrix.shape
        size = 12 * k * (n_users + 2 * n_items)
        require_memory(size, f"SVD++ with {k} factors", "Use fewer factors.")
        rng = np.random.default_rng(self.seed)
        factors = self._draw_factors(rng)
        self.b_u_, self.b_i_ = np.zeros(n_users, np.float32), np.zeros(n_items, np.float32)
        self.mu_ = float(matrix.data.mean(dtype=np.float64))
        items, residuals = matrix.indices.copy(), matrix.data - np.float32(self._offset)
        shuffle_within_rows(matrix.indptr, items, residuals, rng.random(len(items), np.float32))

        train_epoch = epoch_kernel(factors[0].shape[1])
        for epoch, users in enumerate(self._orders(n_users, rng), 1):
            squares = train_epoch(
                users,
                *(matrix.indptr, items, residuals),
                *(self.b_u_, self.b_i_, *factors),
                *(self.learning_rate, self.regularisation, *self._bias_step),
            )
            sound = squares < len(items) * _DIVERGED_RMSE**2
            if epoch == self.epochs:  # the very last updates show in no error
                sound = sound and all(np.isfinite(part).all() for part in factors)
            if not sound:
                del self._train
                raise DivergenceError(
                    f"SVD++ diverged in epoch {epoch}. Lower learning_rate (now "
                    f"{self.learning_rate:g}; the default is {type(self).learning_rate:g}), "
                    f"or else regularisation (now {self.regularisation:g}) or initial_sd "
                    f"(now {self.initial_sd:g})."
                )
            yield lambda: {name: part for name, part in vars(self).items() if name.endswith("_")}

    def _draw_factors(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Start p, q and y, and return them padded for the kernel."""
        (n_users, n_items), sd = self.train.matrix.shape, np.float32(self.initial_sd)
        factors = [
            padded(sd * rng.standard_normal((rows, self.factors), np.float32))
            for rows in (n_users, n_items, n_items)
        ]
        self.p_, self.q_, self.y_ = (part[:, : self.factors] for part in factors)
        return factors

    # What Mahout's model does otherwise:
    @property
    def _offset(self) -> float:
        """What training takes from every rating."""
        return self.mu_

    @property
    def _bias_step(self) -> tuple[float, float, bool]:
        """The biases' learning rate and regularisation, and whether errors count b_i."""
        return self.learning_rate, self.regularisation, True

    def _orders(self, n_users: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The order of users in each epoch."""
        return (rng.permutation(n_users) for _ in count())

    def user_vectors(self, users: Users) -> np.ndarray:
        return self._fold_in(users.stars) if users.new else self._user_vectors[users.rows]

    def estimate(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stars = np.full(len(users), self.mu_)
        stars += np.where(users >= 0, self.b_u_[users], 0) + np.where(
            items >= 0, self.b_i_[items], 0
        )
        known = (users >= 0) & (items >= 0)
        for block in blocks(len(users), self.factors):
            tastes = self._user_vectors[users[block], : self.factors]
            stars[block] += known[block] * np.einsum("ij,ij->i", tastes, self.q_[items[block]])
        return stars, ~known

    # The biases ride along as two more factors, so that scoring is one matrix product.
    @cached_property
    def _user_vectors(self) -> np.ndarray:
        tastes = self.p_ + self._implicit(self.train.matrix)
        return np.column_stack([tastes, self.b_u_ + self.mu_, np.ones_like(self.b_u_)])

    @cached_property
    def _item_vectors(self) -> np.ndarray:
        return np.column_stack([self.q_, np.ones_like(self.b_i_), self.b_i_])

    def _implicit(self, stars: sparse.csr_array) -> np.ndarray:
        """z_u for each row."""
        sums = as_ones(stars) @ self.y_
        return sums / np.sqrt(np.diff(stars.indptr), dtype=np.float32)[:, None]

    def _fold_in(self, stars: sparse.csr_array) -> np.ndarray:
        """One new user's vector: p_u and b_u by ridge regression, with the item side fixed."""
        item_vectors = self._item_vectors[stars.indices].astype(np.float64)
        vector = np.append(self._implicit(stars)[0], [self._offset, self._bias_step[2]])
        design = item_vectors[:, :-1]
        # SGD's penalty is per rating; the constant keeps a few ratings from being fitted exactly.
        ridge = (_FOLD_IN_RIDGE + self.regularisation * stars.nnz) * np.eye(design.shape[1])
        errors = stars.data - item_vectors @ vector
        vector[:-1] += np.linalg.solve(design.T @ design + ridge, design.T @ errors)
        return vector[None].astype(np.float32)
