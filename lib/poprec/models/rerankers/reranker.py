"""The base of every re-ranker: it draws each user's pool from a model and calls `rerank`."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveInt

from poprec.models.base import Users, checked
from poprec.models.rerankers.ordering import Profile, Ranking, along, checked_order
from poprec.models.top_n import Lists, concatenated
from poprec.models.wrapper import Wrapper
from poprec.resources import blocks, parallel_map, progress

_POOL_COPIES = 16
"""About how many arrays a formula makes of its pools, which together should fit the cache."""


@checked
class Reranker(Wrapper):
    """Reorders each user's `pool` best candidates from `model`. A subclass writes `rerank`.

    A re-ranker of a fitted model is ready at once; `fit` trains a fresh copy of the model and
    leaves the given one alone. If a list is longer than the pool, the model's next items follow.
    """

    pool: PositiveInt | None = 100

    stops = {"pool": [10, 20, 30, 50, 100, 200, 500, 1000]}
    _terms: ClassVar[tuple[str, ...]] = ()
    """Columns that details have even if no user has a list."""

    def rerank(
        self, items: np.ndarray, scores: np.ndarray, profile: Profile, n: int
    ) -> ArrayLike | Ranking:
        """One user's list, as places in `items`, best first; only the first n count.

        Args:
            items: the candidates, as item rows, from the model's best down.
            scores: the model's score of each.
            profile: what the user rated.
            n: the length of the list, which is never more than the candidates.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must write rerank(self, items, scores, profile, n)."
        )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if unused := vars(cls).keys() & {"score", "candidate_scores"}:
            raise TypeError(
                f"A re-ranker's lists do not come from {unused.pop()}, so {cls.__name__} must "
                "write rerank(self, items, scores, profile, n) instead."
            )

    def score(self, users: Users) -> np.ndarray:
        """The whole ranking as scores, for a re-ranker inside another model."""
        ranked = self._best(users, len(self.train.items))
        scores = np.full(ranked["item"].shape, -np.inf)
        rows, places = np.nonzero(ranked["item"] >= 0)
        scores[rows, ranked["item"][rows, places]] = ranked["score"][rows, places]
        return scores

    def _window(self) -> float:
        """How far below the best score a candidate may lie and still be in the pool."""
        return np.inf

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        self._learn_if_changed()
        n_items = len(self.train.items)
        pool = min(self.pool or n_items, n_items)
        # Whole runs of the model's own blocks, as BLAS rounds by the shape that it is given.
        own, run = blocks(len(users), n_items), n_items // max(pool, n)
        runs = [own[first : first + run] for first in range(0, len(own), run)]
        parts = [users.part(slice(each[0].start, each[-1].stop)) for each in runs] or [users]
        return concatenated([self._rerank_pools(part, pool, n, details) for part in parts])

    def _rerank_pools(self, users: Users, pool: int, n: int, details: bool) -> Lists:
        best = self.model._pools(users, max(pool, n))
        items, scores = best["item"], best["score"]
        cut = np.minimum(scores[:, :1] - self._window(), np.nextafter(scores[:, :1], -np.inf))
        sizes = np.count_nonzero(scores[:, :pool] > cut, axis=1)
        lists = {"item": items[:, :n].copy(), "score": np.full((len(users), n), np.nan)}
        if details:
            lists |= {name: lists["score"].copy() for name in self._terms}
            lists["model_score"] = scores[:, :n].copy()

        def rerank_group(rows: np.ndarray) -> None:
            size = sizes[rows[0]]
            length = min(n, size)
            pools = (items[rows, :size], scores[rows, :size])
            order = self._order(users.part(rows), *pools, length, details)
            places = order.pop("place")
            order["item"] = np.where(places < 0, -1, along(items[rows, :size], places))
            if details:
                order["model_score"] = along(scores[rows, :size], places)
            for name, values in order.items():
                if name not in lists:  # a term
                    lists.setdefault(name, np.full((len(users), n), np.nan))
                lists[name][rows, :length] = values
            lists["item"][rows[places[:, -1] < 0], length:] = -1  # a list cut short stays short

        # Pools of one size make a rectangle, so that no formula has to deal with padding.
        groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes[sizes > 0])]
        groups = [
            rows[block]
            for rows in groups
            for block in blocks(len(rows), _POOL_COPIES * sizes[rows[0]])
        ]
        if self._is_vectorised():
            parallel_map(rerank_group, groups)
        else:  # plain Python gains nothing from threads, and may keep count across users
            for rows in progress(groups, f"{type(self).__name__} lists"):
                rerank_group(rows)
        return self._finished(lists, scores[:, :n], sizes)

    def _is_vectorised(self) -> bool:
        return getattr(self.rerank, "vectorised", False)

    def _order(
        self, users: Users, items: np.ndarray, scores: np.ndarray, n: int, details: bool
    ) -> Lists:
        def ask(items: np.ndarray, scores: np.ndarray, profile: Profile) -> Lists:
            items.flags.writeable = False  # places would no longer name the same items
            answer: Any = self.rerank(items, scores, profile, int(n))
            return checked_order(answer, items.shape, n, f"{type(self).__name__}.rerank", details)

        if self._is_vectorised():
            return ask(items, scores, Profile(users, many=True))
        orders = [
            ask(items[k], scores[k], Profile(users.part(slice(k, k + 1))))
            for k in range(len(users))
        ]
        names = {name: None for order in orders for name in order}
        lacking = np.full(n, np.nan)
        return {name: np.stack([order.get(name, lacking) for order in orders]) for name in names}

    def _finished(self, lists: Lists, model_scores: np.ndarray, sizes: np.ndarray) -> Lists:
        """Score the items that follow each pool, below all that are in it.

        `model_scores` are those of the model's own lists; `sizes` are the pools'.
        """
        short = np.flatnonzero(sizes < model_scores.shape[1])
        scores, old = lists["score"][short], model_scores[short]
        follows = np.arange(old.shape[1]) >= sizes[short, None]
        lowest = np.min(scores, axis=1, keepdims=True, initial=0, where=~follows)
        lists["score"][short] = np.where(follows, lowest + old - old[:, :1], scores)
        if "model_score" in lists:
            lists["model_score"] = self.model._shown(lists.pop("model_score"))
        return lists
