"""iALS and BPR: matrix factorisation of who has which item, whatever the rating."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.errors import DivergenceError
from poprec.kernels.bpr import descent_kernel, draw_triples
from poprec.kernels.ials import solving_kernel
from poprec.kernels.lanes import padded
from poprec.kernels.svdpp import shuffle_within_rows
from poprec.models.base import Recommender, Users, checked
from poprec.models.factors.svdpp import Factors
from poprec.resources import parallel_map, progress, require_memory, serial_blas

Weight = Annotated[float, Field(ge=1e-6, le=1e6)]

_PAIRS_PER_JOB, _ROWS_PER_JOB = 30_000, 1000
"""Less work than this is not worth handing to a thread."""
_ITEMS_PER_GROUP = 250
"""BPR draws a negative item from among at least this many, if there are so many."""


class Factorisation(Recommender):
    """Scores p_u·q_i. A subclass writes how to train the factors, and a new user's vector."""

    factors: int
    epochs: int
    seed: int

    def learn(self, train: Ratings) -> None:
        self.p_, self.q_ = self._factors_after([self.epochs])[self.epochs]

    def score(self, users: Users) -> np.ndarray:
        if users.new:
            return np.array([self._fold_in(row) for row in users.rated.tolil().rows]) @ self.q_.T
        return self.p_[users.rows] @ self.q_.T

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        """The longest fit passes through all the shorter ones."""
        factors = models[0]._started(train)._factors_after([model.epochs for model in models])

        def finish(model: Self) -> Self:
            model = model._started(train)
            model.p_, model.q_ = factors[model.epochs]
            return model

        return finish

    def _factors_after(self, epochs: list[int]) -> dict[int, list[np.ndarray]]:
        """p and q after each of these numbers of epochs."""
        name, k, shape = type(self).__name__, self.factors, self.train.matrix.shape
        size = 4 * k * sum(shape) * (2 + len(epochs)) + 24 * len(self.train)
        require_memory(size, f"{name} with {k} factors", "Use fewer factors.")
        rng, sd = np.random.default_rng(self.seed), np.float32(0.1 / np.sqrt(k))
        p, q = (padded(sd * rng.standard_normal((rows, k), np.float32)) for rows in shape)
        training, kept = self._train_epochs(p, q, rng), {}
        for epoch in progress(range(1, max(epochs) + 1), f"{name} epochs"):
            with serial_blas():
                next(training)
            spread = np.ptp(q)
            if spread < 1e-6:  # the lists would be rounding errors
                raise DivergenceError(f"The factors of {name} shrank to 0. Lower regularisation.")
            if not spread < 1e6:
                raise DivergenceError(f"{name} diverged in epoch {epoch}. Lower learning_rate.")
            if epoch in epochs:
                kept[epoch] = [p[:, :k].copy(), q[:, :k].copy()]
        return kept

    def _train_epochs(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        """Train padded factors in place, with a pause after each epoch and no end."""
        raise NotImplementedError

    def _fold_in(self, items: list[int]) -> np.ndarray:
        """The vector of a new user who has these items. The items' vectors stay fixed."""
        raise NotImplementedError


@checked
class IALS(Factorisation):
    """Matrix factorisation of implicit feedback, by alternating least squares.

    Hu, Koren and Volinsky (ICDM 2008), in the form of Rendle et al. (RecSys 2022). Every rating
    counts as one interaction. An epoch moves each user's vector, and then likewise each item's,
    by three conjugate-gradient steps towards

        p_u = (Σ_{i∈I_u} q_i·q_iᵀ + α₀·QᵀQ + λ·(n_u + α₀·items)·I)⁻¹ · Σ_{i∈I_u} q_i

    Args:
        unobserved_weight: α₀, the weight that pulls the score of every pair towards 0.
        regularisation: λ. Its best value depends on the size of the data, and too high a value
            makes all factors 0. So by default it is set from `shrinkage`.
        shrinkage: sets λ = shrinkage·density/(density + α₀), unless λ is given (ours). Below 1,
            this cannot make all factors 0.
        seed: draws the initial factors.
    """

    factors: Factors = 64
    epochs: PositiveInt = 15
    unobserved_weight: Weight = 0.1
    regularisation: Weight | None = None
    shrinkage: Annotated[float, Field(ge=1e-4, lt=1)] = 0.15
    seed: NonNegativeInt = 0

    _shared_settings: ClassVar[tuple[str, ...]] = ("epochs",)

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        if self.regularisation:
            return {"unobserved_weight": [0.003, 0.01, 0.03, 0.1, 0.3, 1], "epochs": [4, 15]}
        return {
            "epochs": [8],  # more add little once the others are tuned
            "unobserved_weight": [0.02, 0.1, 0.5],
            "shrinkage": [0.05, 0.15, 0.3, 0.6],
        }

    def _train_epochs(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        by_user = self.train.matrix
        by_item = by_user.T.tocsr()
        gram = self._gram(q)
        while True:
            gram = self._solve(by_user, p, q, gram)
            gram = self._solve(by_item, q, p, gram)
            yield

    def _solve(
        self, pairs: sparse.csr_array, p: np.ndarray, q: np.ndarray, gram: np.ndarray
    ) -> np.ndarray:
        """Update p, given q and QᵀQ, and return PᵀP. The items' step exchanges p and q.

        Both are first rotated to the eigenvectors of QᵀQ. That changes no score, and makes QᵀQ
        diagonal, which spares each conjugate-gradient step a product with a matrix.
        """
        k, solve = self.factors, solving_kernel(p.shape[1])
        values, vectors = np.linalg.eigh(gram)
        rotation = vectors.astype(np.float32)
        diagonal = padded(self.unobserved_weight * values.clip(0)[None])
        ridges = self._ridge(np.diff(pairs.indptr), len(q)).astype(np.float32)

        def rotate(rows: np.ndarray) -> None:
            rows[:, :k] = rows[:, :k] @ rotation

        def update(block: slice) -> np.ndarray:
            rotate(p[block])
            solve(pairs.indptr[block.start :], pairs.indices, p[block], q, diagonal, ridges[block])
            return self._gram(p[block])

        jobs = _power_of_two(min(pairs.nnz / _PAIRS_PER_JOB, 64))
        parallel_map(rotate, np.array_split(q, _power_of_two(min(jobs, len(q) / _ROWS_PER_JOB))))
        starts = np.searchsorted(pairs.indptr, np.linspace(0, pairs.nnz, jobs + 1))
        return np.sum(parallel_map(update, map(slice, starts, starts[1:])), axis=0)

    def _gram(self, rows: np.ndarray) -> np.ndarray:
        return (rows[:, : self.factors].T @ rows[:, : self.factors]).astype(np.float64)

    def _ridge(self, observed: Any, others: int) -> Any:
        density, weight = self.train.density, self.unobserved_weight
        penalty = self.regularisation or self.shrinkage * density / (density + weight)
        return penalty * (observed + weight * others)

    def _fold_in(self, items: list[int]) -> np.ndarray:
        own = self.q_[items].astype(np.float64)
        system = own.T @ own + self.unobserved_weight * self._gram(self.q_)
        system += self._ridge(len(own), len(self.q_)) * np.eye(self.factors)
        return np.linalg.solve(system, own.sum(axis=0)).astype(np.float32)


@checked
class BPR(Factorisation):
    """Matrix factorisation that learns to rank a user's items above the others.

    Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009. Every
    rating counts as one interaction. An epoch visits each user's items i, and draws for each an
    item j that the user does not have. With g = σ(−p_u·(q_i − q_j)) and c = 1 − γλ:

        p_u ← c·p_u + γg·(q_i − q_j)      q_i ← c·q_i + γg·p_u      q_j ← c·q_j − γg·p_u

    Eight steps compute their g together, before any of them is taken (ours).

    On large data, each epoch deals users and items into random groups, and j comes from the group
    of i (ours). Threads work on different groups, so their number does not change the result.

    Args:
        negatives: draw j "uniform"ly, as in the paper, or in proportion to how "popular" it is,
            as the implicit library does. The second lists far less popular items.
        learning_rate: γ.
        regularisation: λ.
        seed: draws the initial factors, the order of the visits and the negatives.
    """

    factors: Factors = 64
    epochs: PositiveInt = 100
    negatives: Literal["uniform", "popular"] = "uniform"
    learning_rate: PositiveFloat = 0.05
    regularisation: NonNegativeFloat = 0.01
    seed: NonNegativeInt = 0

    grid: ClassVar[dict[str, list[Any]]] = {
        "regularisation": [0.003, 0.01, 0.03],
        "epochs": [15, 40, 100, 200],
    }
    _shared_settings: ClassVar[tuple[str, ...]] = ("epochs",)

    def _train_epochs(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        matrix, descend = self.train.matrix, descent_kernel(p.shape[1])
        items, draws = matrix.indices.copy(), rng.random(matrix.nnz, np.float32)
        shuffle_within_rows(matrix.indptr, items, matrix.data.copy(), draws)
        jobs = matrix.nnz / max(_PAIRS_PER_JOB, len(q))  # each job also passes over all items
        groups = _power_of_two(min(np.sqrt(jobs), len(q) / _ITEMS_PER_GROUP, 8))
        streams, weights = rng.spawn(groups), self._weights()

        def visit(users: np.ndarray, item_groups: np.ndarray, shift: int, group: int) -> None:
            among = weights * (item_groups == (group + shift) % groups)
            own = users[group::groups].copy()
            triples = draw_triples(own, matrix.indptr, items, among, streams[group])
            descend(triples, p, q, self.learning_rate, self.learning_rate, self.regularisation)

        while True:
            users, item_groups = rng.permutation(len(p)), rng.permutation(len(q)) % groups
            for shift in range(groups):
                parallel_map(partial(visit, users, item_groups, shift), range(groups))
            yield

    def _weights(self) -> np.ndarray:
        counts = self.train.item_counts.astype(np.int32)
        return counts if self.negatives == "popular" else np.ones_like(counts)

    def _fold_in(self, items: list[int]) -> np.ndarray:
        """As many epochs as in training, for this user alone."""
        p, q = padded(np.zeros((1, self.factors))), padded(self.q_)
        profile = np.array([0, len(items)], np.int32), np.array(items, np.int32)
        visits, rng = np.zeros(self.epochs, np.int64), np.random.default_rng(self.seed)
        triples = draw_triples(visits, *profile, self._weights(), rng)
        descent_kernel(p.shape[1])(triples, p, q, self.learning_rate, 0.0, self.regularisation)
        return p[0, : self.factors]


def _power_of_two(limit: float) -> int:
    """The highest up to `limit`, and at least 1. So many jobs divide evenly among most threads."""
    return 2 ** int(np.log2(max(limit, 1)))
