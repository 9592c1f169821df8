"""Lists from models that have no evidence about most items, and list those by popularity."""

from functools import cached_property

import numpy as np
from scipy import sparse

from poprec.kernels.selection import top_n
from poprec.models.base import Recommender, Users
from poprec.models.ties import highest_first, ranks
from poprec.models.top_n import Lists, best_of_sparse, in_blocks


class FallsBack(Recommender):
    """Items that no evidence moves from a default score tie. The more rated of them goes first."""

    @cached_property
    def _fallback_order(self) -> np.ndarray:
        return highest_first(self.train.item_counts, self._lots())

    def _default_scores(self, users: Users) -> np.ndarray:
        """The score without evidence, in a shape that broadcasts to users x items."""
        return np.zeros(1)

    def _scores_sparsely(self) -> bool:
        """Whether the default is 0, and so common that `_sparse_scores` is the quicker way."""
        raise NotImplementedError

    def _sparse_scores(self, users: Users) -> sparse.csr_array:
        """`score`, with no zero stored."""
        raise NotImplementedError

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        if self._scores_sparsely():
            lists = best_of_sparse(
                self._sparse_scores, users, n, self._fallback_order, self._lots()
            )
            lists["fallback"] = lists["score"] == 0
        else:
            lists = in_blocks(lambda block: self._rank(block, n), users, len(self.train.items))
        if not details:
            del lists["fallback"]
        return lists

    def _rank(self, users: Users, n: int) -> Lists:
        scores = self.candidate_scores(users)
        defaults = np.broadcast_to(self._default_scores(users).astype(np.float32), scores.shape)
        items, best = top_n(scores, n, -np.inf, self._lots())
        fallback = best == np.take_along_axis(defaults, items, axis=1)
        if len(rows := np.flatnonzero(fallback.any(axis=1))):
            with_evidence = self._lots() + scores.shape[1]  # ahead of all that have none
            ties = np.where(
                scores[rows] == defaults[rows], ranks(self._fallback_order), with_evidence
            )
            items[rows] = top_n(scores[rows], n, -np.inf, ties)[0]
            fallback = best == np.take_along_axis(defaults, items, axis=1)
        return {"item": items, "score": best, "fallback": fallback}
