"""Any model's scores times a factor for each item: less for the popular, or for the stale."""

from dataclasses import field
from typing import Annotated, Any, ClassVar, Self, cast

import numpy as np
from pydantic import Field, FiniteFloat
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.kernels.rescaling import FLOOR, rescale, rescale_sparse
from poprec.models.base import Recommender, Users, checked
from poprec.models.decay import HALF_LIVES, HalfLife, checked_times, decayed_counts
from poprec.models.lists import Lists
from poprec.models.neighbours.ease import EASE
from poprec.models.neighbours.fallback import FallsBack
from poprec.models.wrapper import Wrapper


def discounts(train: Ratings, power: float) -> np.ndarray:
    """n_i^−power, for each item's number of ratings n_i."""
    return train.item_counts ** -float(power)


@checked
class Rescaled(Wrapper, FallsBack):
    """Multiplies every positive score by its item's factor. A subclass writes `_log_factors`.

    A small factor would lift a negative score. So items without a positive score keep theirs,
    and come last in the model's order (ours).
    """

    model: Recommender = field(default_factory=EASE)

    def _log_factors(self, train: Ratings) -> np.ndarray:
        """Each item's factor, as a logarithm to base 2."""
        raise NotImplementedError

    def learn(self, train: Ratings) -> None:
        exponents = self._log_factors(train)
        factors = np.exp2(exponents)
        self._factors = np.where(factors < FLOOR, 0, factors).astype(np.float32), exponents

    def score(self, users: Users) -> np.ndarray:
        scores = np.array(self.model.score(users), np.float32, order="C")
        return self._rescaled(scores.reshape(-1, len(self.train.items))).reshape(scores.shape)

    def candidate_scores(self, users: Users) -> np.ndarray:
        return self._rescaled(self.model.candidate_scores(users))

    def _rescaled(self, scores: np.ndarray) -> np.ndarray:
        self._learn_if_changed()
        rescale(scores, *self._factors)
        return scores

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        self._learn_if_changed()
        if _falls_back(self.model):
            return super()._best(users, n, details)
        return Recommender._best(self, users, n)

    # Over a model that falls back on popularity, these keep its ties and its sparse scores.
    @property
    def _inner(self) -> FallsBack:
        return cast(FallsBack, self.model)

    def _tie_keys(self) -> np.ndarray:
        return self._inner._tie_keys()

    def _default_scores(self, users: Users) -> np.ndarray:
        defaults = self._inner._default_scores(users)
        if not defaults.any():
            return defaults
        return self._rescaled(np.full((len(users), len(self.train.items)), defaults, np.float32))

    def _scores_sparsely(self) -> bool:
        return self._inner._scores_sparsely()

    def _sparse_scores(self, users: Users) -> sparse.csr_array:
        self._learn_if_changed()
        scores = self._inner._sparse_scores(users)
        rescale_sparse(scores.data, scores.indices, *self._factors)
        return scores


def _falls_back(model: Recommender) -> bool:
    return _falls_back(model.model) if isinstance(model, Rescaled) else isinstance(model, FallsBack)


@checked
class Discounted(Rescaled):
    """score(u,i) · n_i^−power, over all of the model's candidates (Zhu et al., KDD 2021).

    n_i is the item's number of training ratings. Power 0 keeps the model's lists, and a negative
    power promotes popular items. Items without a positive score come last, in the model's order.
    """

    power: Annotated[FiniteFloat, Field(ge=-3, le=10)] = 0.25

    grid: ClassVar[dict[str, list[Any]]] = {
        "power": [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1]
    }
    stops: ClassVar[dict[str, list[Any]]] = {"power": [step / 20 for step in range(-10, 21)]}
    description: ClassVar[str] = (
        "Divides each score by the item's number of ratings, raised to a power. A higher power "
        "promotes the long tail."
    )

    def _log_factors(self, train: Ratings) -> np.ndarray:
        return np.log2(discounts(train, self.power))


@checked
class Trending(Rescaled):
    """score(u,i) · (m_i/n_i)^power, over all of the model's candidates (ours).

    n_i counts the item's training ratings. m_i counts them too, but a rating loses half of its
    weight with every `half_life` days before the last training rating. Items without a positive
    score come last, in the model's order.
    """

    half_life: HalfLife = 7.0
    power: Annotated[FiniteFloat, Field(ge=0)] = 1.0

    grid: ClassVar[dict[str, list[Any]]] = {
        "half_life": [0.5, 2, 7, 30, 120, 730],
        "power": [0.5, 1],
    }
    stops: ClassVar[dict[str, list[Any]]] = {
        "half_life": HALF_LIVES[:-1],
        "power": [step / 10 for step in range(21)],
    }
    description: ClassVar[str] = (
        "Multiplies each score by the share of the item's ratings that is recent. A rating loses "
        "half of its weight in half_life days."
    )

    def fit(self, train: Ratings) -> Self:
        checked_times(train)  # before the model's fit, which may be long
        return super().fit(train)

    def _log_factors(self, train: Ratings) -> np.ndarray:
        sums, exponents = decayed_counts(train, self.half_life)
        return self.power * (np.log2(sums / train.item_counts) + exponents)
