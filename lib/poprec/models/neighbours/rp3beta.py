"""RP3β (Paudel et al. 2016)."""

from collections.abc import Callable, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from poprec.data.ratings import Ratings, with_values
from poprec.kernels.selection import keep_highest
from poprec.models.base import Users, checked
from poprec.models.neighbours.fallback import FallsBack
from poprec.models.neighbours.nearest import all_nearest, first_of, warn_of_crawler
from poprec.models.neighbours.space import Space
from poprec.models.neighbours.votes import dense_product, is_sparse_quicker, sparse_product
from poprec.models.ties import lots_of

Power = Annotated[float, Field(ge=0, le=2)]


@checked
class RP3beta(FallsBack):
    """A random walk from a user's items to other items, with a discount on popular ones.

    Paudel et al., "Updatable, Accurate, Diverse, and Scalable Recommendations for Interactive
    Applications", TiiS 2016, as Elliot computes it with `normalize_similarity` on. Every rating
    counts as one interaction. The score is x_u·W, where W has a zero diagonal and

        W_ij = n_j^−β · Σ_{u who has i and j} (n_i·n_u)^−α

    Each row of W keeps its largest `neighbours` and is scaled to add up to 1. Then each column
    keeps its largest `neighbours`. Items that no walk reaches come last, the most rated first.
    """

    alpha: Power = 1.0
    beta: Power = 0.5
    neighbours: PositiveInt = 100

    grid = {
        "alpha": [0.6],
        "beta": [0, 0.2, 0.4, 0.6],
        "neighbours": [30, 100, 300],
    }
    _shared_settings = ("neighbours",)

    def learn(self, train: Ratings) -> None:
        self._keep(self._walks(train, self.neighbours))

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        widest = models[0]._walks(train, max(model.neighbours for model in models))

        def finish(model: Self) -> Self:
            model = model._started(train)
            model._keep(first_of(widest, model.neighbours))
            return model

        return finish

    def score(self, users: Users) -> np.ndarray:
        return dense_product(self.train.as_interactions(users.stars), self.weights_)

    def _walks(self, train: Ratings, k: int) -> sparse.csr_array:
        """The k largest of each row of W. A row's own factor is lost when it is scaled to 1, so
        n_i^−β can stand in for n_i^−α. W is then symmetric, which halves the work."""
        train = train.interactions
        warn_of_crawler(train)
        steps = (train.user_counts.clip(1) ** (-self.alpha / 2)).astype(np.float32)
        by_user = with_values(train.matrix, np.repeat(steps, train.user_counts))
        discounts = train.item_counts.clip(1) ** -float(self.beta)
        return all_nearest(Space(by_user.T, discounts, lots_of(train.items)), k)

    def _keep(self, walks: sparse.csr_array) -> None:
        sums = np.repeat(walks.sum(axis=1), np.diff(walks.indptr))
        columns = with_values(walks, walks.data / sums).tocsc()
        keep_highest(columns.indptr, columns.data, self._lots()[columns.indices], self.neighbours)
        columns.eliminate_zeros()
        self.weights_ = columns.tocsr()

    def _scores_sparsely(self) -> bool:
        votes = self.train.item_counts @ np.diff(self.weights_.indptr) / len(self.train.users)
        return type(self).score is RP3beta.score and is_sparse_quicker(votes, len(self.train.items))

    def _sparse_scores(self, users: Users) -> sparse.csr_array:
        return sparse_product(self.train.as_interactions(users.stars), self.weights_)
