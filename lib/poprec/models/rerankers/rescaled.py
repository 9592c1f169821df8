"""Any model's scores times a factor for each item: less for the popular, or for the stale."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import field
from math import ceil
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import Field, FiniteFloat
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.errors import NegativeScoresError
from poprec.kernels.rescaling import FLOOR, rescale, rescale_sparse
from poprec.kernels.selection import top_n
from poprec.models.base import Recommender, Users, checked
from poprec.models.decay import HALF_LIVES, HalfLife, checked_times, decayed_counts
from poprec.models.neighbours.ease import EASE
from poprec.models.neighbours.fallback import FallsBack
from poprec.models.top_n import Lists
from poprec.models.wrapper import Wrapper

_POWERS = [digit * 10.0**k for k in range(-6, 0) for digit in (1.5, 2, 3, 4, 5, 6, 8, 10)] + [2, 3]
"""The round numbers that a range of powers is scaled by."""
_EASE_POWER = 0.5
"""About the turning power of EASE, which stands in for that of a model that is not fitted."""
_SAMPLED_USERS = 100


@checked
class Rescaled(Wrapper, FallsBack):
    """Multiplies every positive score by its item's factor. A subclass writes `_log_factors`.

    A small factor would lift a negative score. So items without a positive score keep theirs,
    and come last in the model's order (ours).

    What a power does depends on how far the model's scores spread. So `grid`, `stops` and
    `suggested` are scaled by `turning_power` once the model is fitted.
    """

    model: Recommender = field(default_factory=EASE)

    def _log_factors(self, train: Ratings) -> np.ndarray:
        """Each item's factor, as a logarithm to base 2."""
        raise NotImplementedError

    def turning_power(self) -> float:
        """The highest round power that keeps half of the top 10, for a sample of users (ours)."""
        if not self.fitted:
            return _EASE_POWER
        scores, factors = self._sampled_scores(), self._at(power=1)._log_factors(self.train)
        logs = np.log2(scores, out=np.full_like(scores, -np.inf), where=scores > 0)

        def listed(power: float) -> np.ndarray:
            return top_n(logs + (power * factors).astype(np.float32), 10, -np.inf, self._lots())[0]

        def loses_half(power: float) -> bool:
            kept = (own[:, :, None] == listed(power)[:, None, :]).any(axis=2)[own >= 0]
            return 2 * kept.sum() < kept.size

        own = listed(0)
        return _POWERS[bisect_left(_POWERS, True, lo=1, key=loses_half) - 1]

    def suggested(self) -> Self:
        return self._at(power=self._powers([0.5])[0])

    def _powers(self, multiples: Iterable[float]) -> list[float]:
        unit = self.turning_power()
        return [float(f"{unit * multiple:.6g}") for multiple in multiples]

    def _sampled_scores(self) -> np.ndarray:
        users = Users.known(self.train)
        step = ceil(len(users) / _SAMPLED_USERS)
        return self.model.candidate_scores(users.part(slice(None, None, step)))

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
        ranker = FallsBack if _falls_back(self.model) else Recommender
        lists = ranker._best(self, users, n, details)
        if n < 10 or (lists["score"] < 0).any():
            self._refuse_negative_scores()
        return lists

    def _refuse_negative_scores(self) -> None:
        """A fixed sample decides, so that the answer does not depend on who is asked about."""
        places = min(10, ceil(len(self.train.items) / 10))
        last = top_n(self._sampled_scores(), places, -np.inf, self._lots())[1][:, -1]
        if np.mean(np.isfinite(last) & (last < 0)) > 0.5:
            raise NegativeScoresError(
                f"{type(self).__name__} changes only positive scores, and "
                f"{type(self.model).__name__} gives none or too few. Use a re-ranker such as "
                "XQuAD, which takes any scores. For log-probabilities, take np.exp of them."
            )

    # Over a model that falls back on popularity, these keep its ties and its sparse scores.
    @property
    def _inner(self) -> FallsBack:
        return cast(FallsBack, self.model)

    @property
    def _fallback_order(self) -> np.ndarray:
        return self._inner._fallback_order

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

    description = (
        "Divides each score by the item's number of ratings, raised to a power. A higher power "
        "promotes the long tail."
    )

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        return {"power": self._powers([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.6, 2])}

    @property
    def stops(self) -> dict[str, list[Any]]:  # type: ignore[override]
        return {"power": self._powers(step / 10 for step in range(-10, 21))}

    def _log_factors(self, train: Ratings) -> np.ndarray:
        return -self.power * np.log2(train.item_counts)


@checked
class Trending(Rescaled):
    """score(u,i) · (m_i/n_i)^power, over all of the model's candidates (ours).

    n_i counts the item's training ratings. m_i counts them too, but a rating loses half of its
    weight with every `half_life` days before the last training rating. Items without a positive
    score come last, in the model's order.
    """

    half_life: HalfLife = 7.0
    power: Annotated[FiniteFloat, Field(ge=0)] = 1.0

    description = (
        "Multiplies each score by the share of the item's ratings that is recent. A rating loses "
        "half of its weight in half_life days."
    )

    @property
    def grid(self) -> dict[str, list[Any]]:  # type: ignore[override]
        """These powers serve every half-life, so their scale comes from the model alone."""
        powers = Discounted(self.model)._powers([0, 2, 4])
        return {"half_life": [1, 7, 60, 730], "power": powers}

    @property
    def stops(self) -> dict[str, list[Any]]:  # type: ignore[override]
        return {"half_life": HALF_LIVES[:-1], "power": self._powers(step / 5 for step in range(21))}

    def fit(self, train: Ratings) -> Self:
        checked_times(train)  # before the model's fit, which may be long
        return super().fit(train)

    def _log_factors(self, train: Ratings) -> np.ndarray:
        sums, exponents = decayed_counts(train, self.half_life)
        return self.power * (np.log2(sums / train.item_counts) + exponents)
