"""The settings of item and user CF, and the two ways to score: the vote and Eq. 5."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from scipy import sparse

from poprec.data.ids import Vocabulary
from poprec.data.ratings import Ratings
from poprec.models.base import Predictor, Users, checked
from poprec.models.neighbours.equation5 import Equation5
from poprec.models.neighbours.fallback import FallsBack
from poprec.models.neighbours.similarity import Popularity, Similarity, SimilarityName
from poprec.models.neighbours.space import Matrix
from poprec.models.neighbours.votes import dense_product, is_sparse_quicker, sparse_product, without
from poprec.models.ties import highest_first

NEUTRAL_MARGIN = 0.25
"""A vote is for an item if its rating is above the positive threshold less this many stars."""


@checked
class Neighbourhood(Predictor, FallsBack):
    """What item and user CF share. The things compared are targets, and the others raters.

    Args:
        similarity: "cosine", "modified_cosine", "adjusted_cosine" or "pearson".
        neighbours: k, in both Eq. 5 and the vote. Only positive similarities count.
        popularity: "none"; "penalised", w = (1 + n)^−β; or "popularised", where the exponent
            shrinks with the share of positive ratings.
        support: co-raters needed for full similarity; 0 for no such factor. By default 50 for
            "popularised", else 0.
        rank: order lists by "vote", Σ sim·(R − neutral), or by Eq. 5's "prediction".
    """

    similarity: SimilarityName = "cosine"
    neighbours: PositiveInt = 40
    popularity: Popularity = "none"
    beta: NonNegativeFloat = 0.5
    support: NonNegativeInt | None = None
    rank: Literal["vote", "prediction"] = "vote"

    _scoring_settings = ("rank",)

    @property
    def scores_are_stars(self) -> bool:  # type: ignore[override]
        return self.rank == "prediction"

    @property
    def needs_ratings(self) -> bool:  # type: ignore[override]
        """Where all ratings are equal, none deviates from a mean."""
        return self.similarity != "cosine" or self.rank == "prediction"

    @property
    def neutral(self) -> float:
        return self.train.scale.positive_stars - NEUTRAL_MARGIN

    def learn(self, train: Ratings) -> None:
        self.item_counts_ = train.item_counts

    def score(self, users: Users) -> np.ndarray:
        if self.rank == "vote":
            return without(self._barred(users), dense_product(*self._vote_factors(users)))
        return without(self._barred(users), self._means(users) + self._shifts(users))

    def similarities(self, ids: Any) -> pd.DataFrame:
        """The similarity of some items (users, for UserKNN) to all of them; 0 to themselves."""
        known = self._targets
        rows = known.rows(ids)
        return pd.DataFrame(self._space.block(rows), index=known.ids[rows], columns=known.ids)

    # What ItemKNN and UserKNN each fill in:
    @property
    def _targets(self) -> Vocabulary:
        raise NotImplementedError

    @cached_property
    def _space(self) -> Similarity:
        raise NotImplementedError

    @cached_property
    def _equation5(self) -> Equation5:
        raise NotImplementedError

    @cached_property
    def _votes_per_user(self) -> float:
        raise NotImplementedError

    def _vote_factors(self, users: Users) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two matrices whose product is the vote, users x items."""
        raise NotImplementedError

    def _means(self, users: Users) -> np.ndarray:
        """The first term of Eq. 5, in a shape that broadcasts to users x items."""
        raise NotImplementedError

    def _shifts(self, users: Users) -> np.ndarray:
        """The second term of Eq. 5, users x items."""
        raise NotImplementedError

    def _barred(self, users: Users) -> sparse.csr_array | None:
        """Users x items: cells that may not be listed, beyond the ratings."""
        return None

    # What they share:
    def _similarity(self, stars: Matrix, weights: np.ndarray | None = None) -> Similarity:
        default_support = 50 if self.popularity == "popularised" else 0
        return Similarity(
            stars,
            weights,
            self._lots(self._targets),
            measure=self.similarity,
            popularity=self.popularity,
            beta=self.beta,
            support=default_support if self.support is None else self.support,
            positive=self.train.scale.positive_stars,
        )

    def _estimate(self, targets: np.ndarray, raters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Eq. 5. With no neighbour, the target's mean; for an unknown target, the overall mean."""
        shifts = self._equation5.of_pairs(targets, raters)
        overall = self.train.stars.mean(dtype=np.float64)
        means = np.where(targets >= 0, self._equation5.means[targets], overall)
        return means + np.nan_to_num(shifts), np.isnan(shifts)

    def _evidence(self, target: int, rater: int) -> pd.DataFrame:
        """The neighbours behind one score: row, similarity, rating, filled and contribution."""
        rows, stars, weights = self._equation5.cells.row(rater)
        closeness = self._space.block(np.array([target]))[0].astype(np.float64)
        # A vote takes the target's k nearest; Eq. 5 the k nearest of those that were rated.
        among = np.arange(len(closeness)) if self.rank == "vote" else rows
        nearest = among[highest_first(closeness[among], self._space.lots[among])[: self.neighbours]]
        used = np.isin(rows, nearest) & (closeness[rows] > 0)
        pull = closeness[rows] * weights * used
        if self.rank == "vote":
            contribution = pull * (stars - self.neutral)
        else:
            shift = (stars - self._equation5.means[rows]) * self.train.scale.step
            contribution = pull * shift / (pull.sum() or 1)
        table = pd.DataFrame(
            {
                "row": rows,
                "similarity": closeness[rows],
                "rating": self.train.scale.from_stars(stars).round(4),
                "filled": weights < 1,
                "contribution": contribution,
            }
        )[used]
        return table.sort_values("contribution", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def _fallback_order(self) -> np.ndarray:
        """A model saved without the counts keeps the lists that it gave."""
        counts = vars(self).get("item_counts_", np.zeros(len(self.train.items)))
        return highest_first(counts, self._lots())

    def _default_scores(self, users: Users) -> np.ndarray:
        return np.zeros(1) if self.rank == "vote" else self._means(users)

    def _scores_sparsely(self) -> bool:
        is_own_vote = self.rank == "vote" and type(self).score is Neighbourhood.score
        return is_own_vote and is_sparse_quicker(self._votes_per_user, len(self.train.items))

    def _sparse_scores(self, users: Users) -> sparse.csr_array:
        return without(self._barred(users), sparse_product(*self._vote_factors(users)))

    def _name_needing_ratings(self) -> str:
        cause = f"rank={self.rank!r}" if self.rank != "vote" else f"similarity={self.similarity!r}"
        return f"{type(self).__name__} with {cause}"
