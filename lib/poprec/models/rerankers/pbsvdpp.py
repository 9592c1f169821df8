"""PBSVD++ and its balanced form, which add the Domain Popularity Index to a model's scores."""

from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt

from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.kernels.reranking import search
from poprec.kernels.selection import top_n
from poprec.models.base import Recommender, Users, checked
from poprec.models.decay import HALF_LIVES, HalfLife, checked_times
from poprec.models.dpi import DAMPING, BlendedDpi
from poprec.models.products import VectorProduct
from poprec.models.rerankers.ordering import (
    Profile,
    Ranking,
    along,
    ranked_by,
    scaled,
    shares,
    vectorised,
)
from poprec.models.rerankers.reranker import Reranker
from poprec.models.ties import highest_first
from poprec.models.top_n import Lists, in_blocks

Window = Annotated[float, Field(ge=1e-6)]
Damping = Annotated[FiniteFloat, Field(ge=0)]

_POOLS = [20, 100, None]
# Only these two re-rankers work with no pool as quickly as a slider must answer.
_STOPS: dict[str, list[Any]] = {
    "pool": [*Reranker.stops["pool"], None],
    "window": [*(step / 20 for step in range(1, 61)), np.inf],
    "half_life": HALF_LIVES,
}
# In PBSVD++ the DPI term varies far more than the score term, so all happens near weight 0.
_SMALL = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0]


class DpiReranker(Reranker):
    """What the two share: the DPI, and a search that stands in for `rerank` if there is no pool."""

    if TYPE_CHECKING:  # else these would come first among each subclass's settings
        weight: float
        by: str | None
        damping: float
        half_life: float | None

    _terms = ("score_term", "dpi_term")

    def fit(self, train: Ratings) -> Self:
        if self.half_life:
            checked_times(train)  # before the model's fit, which may be long
        return super().fit(train)

    def learn(self, train: Ratings) -> None:
        self._dpi = BlendedDpi.of(train, self.by, self.damping, self.half_life)

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        self._learn_if_changed()
        if self.pool or not self._can_search():
            return super()._best(users, n, details)
        popularity = self._dpi.overall * np.exp2(self._dpi.exponents)
        favoured = highest_first(self.weight * popularity, self._lots()).astype(np.int32)
        options = (n, self._window(), self.weight, isinstance(self, BalancedReranker))

        def rank(block: Users) -> Lists:
            scores = self.model.candidate_scores(block)
            items, score_term, dpi_term = search(scores, popularity, favoured, *options)
            lists = {"item": items, "score": score_term + dpi_term}
            sizes, own_scores = np.count_nonzero(items >= 0, axis=1), np.zeros(items.shape)
            if (short := sizes < n).any():  # R heads the model's list, so the rest is in place
                own_items, own_scores[short] = top_n(scores[short], n, -np.inf, self._lots())
                items[short] = np.where(items[short] < 0, own_items, items[short])
            if details:
                lists |= {"score_term": score_term, "dpi_term": dpi_term}
                lists["model_score"] = along(scores, items).astype(np.float64)
            return self._finished(lists, own_scores, sizes)

        return in_blocks(rank, users, len(popularity))

    def _can_search(self) -> bool:
        """The search knows two formulas and one DPI, and breaks the last ties by lot."""
        is_built_in = type(self).rerank in (PBSVDpp.rerank, BalancedReranker.rerank)
        if not is_built_in or self._dpi.exponents.min() < -900:  # that one DPI would underflow
            return False
        has_own_ties = type(self.model)._best not in (Recommender._best, VectorProduct._best)
        return not self.by and not (has_own_ties and self.weight == 0)


@checked
class PBSVDpp(DpiReranker):
    """ρ(i) = score(i)/Σ_R score + DPI(i)/Σ_R DPI (Saia et al. 2017, Eq. 3 and Algorithm 1).

    R holds the candidates in the pool that lie within `window` stars of the best. `pool=20` draws
    it from the model's top 20, as the paper's Section 5.5 implies; `pool=None` from every unrated
    item, as its Algorithm 1 says. The other settings are ours: `weight` multiplies the DPI term,
    and `by`, `damping` and `half_life` are those of `dpi`.
    """

    pool: PositiveInt | None = 20
    window: Window = 1.0
    weight: FiniteFloat = 1.0
    by: str | None = None
    damping: Damping = DAMPING
    half_life: HalfLife | None = None

    stops = _STOPS | {"weight": [*(-size for size in _SMALL[::-1]), 0.0, *_SMALL]}
    description = (
        "Adds popularity to the scores of the best pool items that lie within window stars of the "
        "best. Weight 1 is the paper's."
    )

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        """Algorithm 1 as written has no pool, so all its trials go to the weight."""
        if self.pool is None:
            return {"weight": [float(f"{1e-5 * 4**power:.2g}") for power in range(12)]}
        return {"pool": _POOLS, "weight": [0.0001, 0.003, 0.1, 3]}

    @vectorised
    def rerank(self, items: np.ndarray, scores: np.ndarray, profile: Profile, n: int) -> Ranking:
        score_term = shares(scores)
        dpi_term = shares(self._dpi.of_pools(profile.users, items), of=self.weight)
        return ranked_by(score_term + dpi_term, score_term=score_term, dpi_term=dpi_term)

    def __post_init__(self) -> None:
        self._window()

    def _window(self) -> float:
        if not self.model.scores_are_stars:
            raise SettingsError(
                "PBSVDpp needs a model that scores in stars; use BalancedReranker. If outside "
                "scores are predicted ratings, say so with Scores(..., are_ratings=True)."
            )
        return self.window


@checked
class BalancedReranker(DpiReranker):
    """ρ(i) = score(i) + weight·DPI(i), each first scaled to 0..1 within R (ours).

    Weight 0 keeps the model's order, and a negative weight promotes the long tail. `window`
    defaults to one star if the model scores in stars, and otherwise to no limit. The rest is as
    in `PBSVDpp`.
    """

    pool: PositiveInt | None = 20
    weight: FiniteFloat = 1.0
    window: Window | None = None
    by: str | None = None
    damping: Damping = DAMPING
    half_life: HalfLife | None = None

    grid = {"pool": _POOLS, "weight": [0.01, 0.1, 1, 10]}
    stops = _STOPS | {"weight": [step / 20 for step in range(-40, 41)]}
    description = (
        "Adds popularity to the scores of the best pool items, both scaled to 0..1. A negative "
        "weight promotes the long tail."
    )

    @vectorised
    def rerank(self, items: np.ndarray, scores: np.ndarray, profile: Profile, n: int) -> Ranking:
        score_term = scaled(scores)
        dpi_term = scaled(self._dpi.of_pools(profile.users, items), to=self.weight)
        return ranked_by(score_term + dpi_term, score_term=score_term, dpi_term=dpi_term)

    def suggested(self) -> Self:
        return self._at(window=self._window())

    def _window(self) -> float:
        return self.window or (1.0 if self.model.scores_are_stars else np.inf)
