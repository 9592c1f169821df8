"""Abdollahpouri's re-rankers, which match a list's share of the long tail to the user's own."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from poprec.data.ratings import Ratings
from poprec.models.base import checked
from poprec.models.popularity import band_profile, bands, in_head, jensen_shannon
from poprec.models.rerankers.ordering import Profile, along, scaled, vectorised
from poprec.models.rerankers.reranker import Reranker

Weight = Annotated[float, Field(ge=0, le=1)]

_GRID = {"weight": [0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9, 0.97, 1]}


@checked
class XQuAD(Reranker):
    """next item = argmax (1 − weight)·s(i) + weight·P(c(i)|u)·fresh(c(i)).

    Abdollahpouri, Burke and Mobasher 2019. c(i) is head or tail, and P(c|u) is its share of the
    user's items. fresh(c) is 1 less c's share of the list so far if `smooth`; otherwise it is 1
    until the list holds an item of c, and then 0. s is the model's score, scaled to 0..1 (ours).
    """

    weight: Weight = 0.5
    smooth: bool = True

    grid = _GRID
    stops = Reranker.stops | {"weight": [step / 20 for step in range(21)]}
    description = (
        "Fills the list from the best pool items, favouring head or tail where the list lacks it "
        "and the user has a taste for it."
    )

    def learn(self, train: Ratings) -> None:
        self._part = np.where(in_head(train, self._lots()), 0, 1)
        self._membership = np.eye(2)[self._part]

    @vectorised
    def rerank(self, items: np.ndarray, scores: np.ndarray, profile: Profile, n: int) -> np.ndarray:
        taste = profile.mean(self._membership)

        def bonus(listed: np.ndarray, length: int) -> np.ndarray:
            fresh = 1 - listed / max(1, length) if self.smooth else listed == 0
            return self.weight * taste * fresh

        return greedily((1 - self.weight) * scaled(scores), self._part[items], 2, bonus, n)


@checked
class CalibratedPopularity(Reranker):
    """next item = argmax (1 − weight)·s(i) − weight·JS(P_u, Q of the list with i added).

    Abdollahpouri et al. 2021. P_u is the share of the user's stars in the head, the middle and
    the tail, and Q the share of the list. s is the model's score, scaled to 0..1 (ours).
    """

    weight: Weight = 0.5

    grid = _GRID
    stops = Reranker.stops | {"weight": [*(step / 20 for step in range(20)), 0.97, 0.99, 1.0]}
    description = (
        "Fills the list from the best pool items, so that its mix of head, middle and tail comes "
        "near the user's own."
    )

    def learn(self, train: Ratings) -> None:
        self._band = bands(train, self._lots())

    @vectorised
    def rerank(self, items: np.ndarray, scores: np.ndarray, profile: Profile, n: int) -> np.ndarray:
        taste = band_profile(profile.users.stars, self._band).reshape(*items.shape[:-1], 1, 3)

        def bonus(listed: np.ndarray, length: int) -> np.ndarray:
            with_one_more = (listed[..., None, :] + np.eye(3)) / (length + 1)  # of each band
            return -self.weight * jensen_shannon(taste, with_one_more)

        return greedily((1 - self.weight) * scaled(scores), self._band[items], 3, bonus, n)


def greedily(
    relevance: np.ndarray,
    category: np.ndarray,
    categories: int,
    bonus: Callable[[np.ndarray, int], np.ndarray],
    n: int,
) -> np.ndarray:
    """n places, each in turn the one with the most relevance + its category's bonus.

    `bonus` is given the list's count of each category so far, and its length. Relevance must not
    rise from one place to the next, so that only each category's first unlisted place can win.
    Ties go to the earlier place.
    """
    size, kinds = relevance.shape[-1], np.arange(categories)
    queues = np.argsort(category.astype(np.int8), kind="stable")  # the places, by category
    counts = np.stack([np.count_nonzero(category == kind, axis=-1) for kind in kinds], axis=-1)
    starts, listed = counts.cumsum(axis=-1) - counts, np.zeros_like(counts)
    places = np.empty((*relevance.shape[:-1], n), np.int64)
    for length in range(n):
        first = along(queues, np.minimum(starts + listed, size - 1))
        gain = np.where(listed < counts, along(relevance, first) + bonus(listed, length), -np.inf)
        winners = np.where(gain == gain.max(axis=-1, keepdims=True), first, size)
        places[..., length] = winners.min(axis=-1)
        listed += winners == places[..., length, None]
    return places
