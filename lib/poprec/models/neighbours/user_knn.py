"""User-based collaborative filtering."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.ids import Vocabulary
from poprec.data.ratings import with_values
from poprec.models.base import Users, checked
from poprec.models.neighbours.base import Neighbourhood
from poprec.models.neighbours.cells import Cells
from poprec.models.neighbours.equation5 import Equation5
from poprec.models.neighbours.nearest import nearest
from poprec.models.neighbours.similarity import Similarity
from poprec.models.neighbours.space import Vectors


@checked
class UserKNN(Neighbourhood):
    """P(u,i) = R̄_u + Σ_a sim(u,a)·(R_ai − R̄_a) / Σ_a sim(u,a), over the k raters of i who are
    most similar to u (Almu, Eq. 5, read as user-based). See `Neighbourhood` for the settings.

    A user's neighbours are found when that user is scored.
    """

    grid = {"neighbours": [15, 50, 150, 500], "support": [0, 10, 100]}

    def estimate(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._estimate(users, items)

    def explain(self, user: Any, item: Any) -> pd.DataFrame:
        """The neighbours whose ratings led to an item's score, strongest first, each with the
        items that both they and the user rated, which is what made them neighbours."""
        train = self.train
        row = train.users.rows(user)[0]
        table = self._evidence(row, train.items.rows(item)[0]).drop(columns="filled")
        neighbours, own = table.pop("row"), train.matrix[[row]].indices
        table.insert(0, "neighbour", train.users.ids[neighbours])
        shared = (np.intersect1d(own, train.matrix[[other]].indices) for other in neighbours)
        return table.assign(shared_items=[train.items.ids[rows].tolist() for rows in shared])

    @property
    def _targets(self) -> Vocabulary:
        return self.train.users

    @cached_property
    def _space(self) -> Similarity:
        return self._similarity(self.train.matrix)

    def _vectors(self, users: Users) -> Vectors:
        return self._space.vectors(users.source) if users.new else self._space.targets

    # The vote
    @cached_property
    def _opinions(self) -> sparse.csr_array:
        stars = self.train.matrix
        return with_values(stars, stars.data - self.neutral)

    @cached_property
    def _votes_per_user(self) -> float:
        return self.neighbours * len(self.train) / len(self.train.users)

    def _vote_factors(self, users: Users) -> tuple[sparse.csr_array, sparse.csr_array]:
        neighbours = nearest(self._space, self.neighbours, users.rows, self._vectors(users))
        return neighbours, self._opinions

    # Eq. 5
    @cached_property
    def _equation5(self) -> Equation5:
        return Equation5(self._space, Cells.rated(self.train.matrix.T.tocsr()), self.neighbours)

    def _means(self, users: Users) -> np.ndarray:
        stars = users.stars.astype(np.float64)
        return (stars.sum(axis=1) / np.diff(stars.indptr))[:, None]

    def _shifts(self, users: Users) -> np.ndarray:
        return self._equation5.of_targets(self._space.block(users.rows, self._vectors(users)))
