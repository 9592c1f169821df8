"""Item-based collaborative filtering."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.ids import Vocabulary
from poprec.data.ratings import Ratings, with_values
from poprec.models.base import Users, checked
from poprec.models.neighbours.base import Neighbourhood
from poprec.models.neighbours.cells import Cells, Filled, filled_cells
from poprec.models.neighbours.equation5 import Equation5
from poprec.models.neighbours.nearest import all_nearest, first_of, warn_of_crawler
from poprec.models.neighbours.similarity import Similarity


@checked
class ItemKNN(Neighbourhood):
    """P(u,i) = R̄_i + Σ_j sim(i,j)·(R_uj − R̄_j) / Σ_j sim(i,j), over the k items rated by u that
    are most similar to i (Almu, Eq. 5, read as item-based). See `Neighbourhood` for the settings.
    """

    grid = {"neighbours": [8, 25, 80, 250], "support": [0, 10, 100]}
    _shared_settings = ("neighbours",)

    def learn(self, train: Ratings) -> None:
        self._learn_with(None)

    def refreshed(self, filled: pd.DataFrame) -> Self:
        """A new model whose similarities and scores also draw on the cells from `fill_cells`.

        The cells live in the model alone: `train`, and so DPI and every test set, never see them.
        A cell that holds a real rating is left as it is, and a filled item is not recommended.
        Cells filled before stay, unless filled again.
        """
        model = self._started(self.train)
        model._learn_with(filled_cells(self.train, self.filled_, filled))
        return model

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        widest = max(models, key=lambda model: model.neighbours).clone().fit(train)

        def finish(model: Self) -> Self:
            model = model._started(train)
            model.filled_, model.item_counts_, model._space = None, train.item_counts, widest._space
            model.neighbours_ = first_of(widest.neighbours_, model.neighbours)
            return model

        return finish

    def estimate(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._estimate(items, users)

    def explain(self, user: Any, item: Any) -> pd.DataFrame:
        """The user's rated items that led to an item's score, strongest first.

        The contributions add up to the vote, or to Eq. 5 less the item's mean.
        """
        train = self.train
        table = self._evidence(train.items.rows(item)[0], train.users.rows(user)[0])
        table.insert(0, "item", train.items.ids[table.pop("row")])
        table.insert(1, "title", train.title_of(table["item"]))
        return table

    @cached_property
    def closeness(self) -> sparse.csr_array:
        """Items x items: the similarity wherever either item is among the other's k nearest."""
        return self.neighbours_.maximum(self._voters)

    def _learn_with(self, filled: Filled | None) -> None:
        super().learn(self.train)
        warn_of_crawler(self.train)
        self.filled_ = filled
        self.neighbours_ = all_nearest(self._space, self.neighbours)

    @property
    def _targets(self) -> Vocabulary:
        return self.train.items

    @cached_property
    def _cells(self) -> Cells:
        return Cells.of(self.train, self.filled_)

    @cached_property
    def _space(self) -> Similarity:
        if self.filled_ is None:
            return self._similarity(self.train.matrix.T)
        firm = self._cells.firm()
        return self._similarity(firm.stars.T, firm.weights)

    def _barred(self, users: Users) -> sparse.csr_array | None:
        return None if self.filled_ is None or users.new else self._cells.stars[users.rows]

    # The vote
    @cached_property
    def _voters(self) -> sparse.csr_array:
        """Row j holds its similarity to each item that has j among its k nearest."""
        return self.neighbours_.T.tocsr()

    @cached_property
    def _opinions(self) -> sparse.csr_array:
        stars = self._cells.stars
        return with_values(stars, (stars.data - self.neutral) * self._cells.weights)

    @cached_property
    def _votes_per_user(self) -> float:
        return self.train.item_counts @ np.diff(self._voters.indptr) / len(self.train.users)

    def _vote_factors(self, users: Users) -> tuple[sparse.csr_array, sparse.csr_array]:
        if users.new:
            return with_values(users.stars, users.stars.data - self.neutral), self._voters
        return self._opinions[users.rows], self._voters

    # Eq. 5
    @cached_property
    def _equation5(self) -> Equation5:
        return Equation5(self._space, self._cells, self.neighbours)

    def _means(self, users: Users) -> np.ndarray:
        return self._space.means

    def _shifts(self, users: Users) -> np.ndarray:
        if users.new:
            cells = Cells.rated(users.source)
            return Equation5(self._space, cells, self.neighbours).of_raters(users.rows)
        return self._equation5.of_raters(users.rows)
