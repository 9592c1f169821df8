"""iALS (Hu, Koren and Volinsky 2008)."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy import sparse

from poprec.kernels.ials import solving_kernel
from poprec.kernels.lanes import padded
from poprec.models.base import checked
from poprec.models.factors.base import PAIRS_PER_JOB, Factorisation, power_of_two
from poprec.models.factors.svdpp import Factors
from poprec.resources import parallel_map

Weight = Annotated[float, Field(ge=1e-6, le=1e6)]

_PRODUCTS_PER_JOB = 4_000_000


@checked
class IALS(Factorisation):
    """Matrix factorisation of implicit feedback, by alternating least squares.

    Hu, Koren and Volinsky (ICDM 2008), in the form of Rendle et al. (RecSys 2022). It learns
    from `Ratings.interactions`, and ignores the ratings' values. An epoch moves each user's vector,
    and then likewise each item's, by three conjugate-gradient steps towards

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

    _shared_settings = ("epochs",)

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        # One factor ranks by popularity, which wins on some data. Sizes in between seldom beat
        # both ends, and more epochs add little.
        grid: dict[str, list[Any]] = {"epochs": [8], "factors": [1, 128]}
        if self.regularisation:
            return grid | {"unobserved_weight": [0.003, 0.01, 0.03, 0.1, 0.3, 1]}
        return grid | {"unobserved_weight": [0.02, 0.1, 0.5], "shrinkage": [0.15, 0.3]}

    def _improve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        by_user = self.train.interactions.matrix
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

        work = pairs.nnz if k > 32 else pairs.nnz / 2  # short vectors take half as long
        jobs = power_of_two(min(work / PAIRS_PER_JOB, 64))
        parts = power_of_two(min(jobs, len(q) * k**2 / _PRODUCTS_PER_JOB))
        parallel_map(rotate, np.array_split(q, parts))
        starts = np.searchsorted(pairs.indptr, np.linspace(0, pairs.nnz, jobs + 1))
        starts[-1] = len(p)  # the last rows may be empty
        return np.sum(parallel_map(update, map(slice, starts, starts[1:])), axis=0)

    def _gram(self, rows: np.ndarray) -> np.ndarray:
        return (rows[:, : self.factors].T @ rows[:, : self.factors]).astype(np.float64)

    def _ridge(self, observed: Any, others: int) -> Any:
        density, weight = self.train.interactions.density, self.unobserved_weight
        penalty = self.regularisation or self.shrinkage * density / (density + weight)
        return penalty * (observed + weight * others)

    def _fold_in(self, items: list[int]) -> np.ndarray:
        own = self.q_[items].astype(np.float64)
        system = own.T @ own + self.unobserved_weight * self._gram(self.q_)
        system += self._ridge(len(own), len(self.q_)) * np.eye(self.factors)
        return np.linalg.solve(system, own.sum(axis=0)).astype(np.float32)
