"""Exact lists for the scores p_u·q_i, without scoring the items that cannot be in them.

As p_u·q_i ≤ |p_u|·|q_i|, the items are scored in chunks from the longest vector down, until that
bound is below the user's n-th best score (as in LEMP, Teflioudi et al., SIGMOD 2015).
"""

import numpy as np

from poprec.kernels.products import PANEL, best_products, in_panels, multiply
from poprec.models.base import Recommender, Users
from poprec.models.top_n import Lists, in_blocks

_FEWEST_ITEMS, _FEWEST_SCORES = 8000, 1 << 24
"""For fewer, sorting the items may take longer than it saves."""
_LONGEST_LIST, _SAMPLED_USERS = 2000, 12
_MOST_CHUNKS, _CHUNK_PER_PLACE = 128, 200
"""A chunk has at most 200 items for each place in the list, unless that makes too many chunks."""
_FLOAT = np.finfo(np.float32)


class VectorProduct(Recommender):
    """Scores p_u·q_i. A subclass writes `user_vectors`, and learns `q_`."""

    q_: np.ndarray
    _biases = 0
    """So many last factors are biases. Only the very last may differ between items."""

    def user_vectors(self, users: Users) -> np.ndarray:
        """p_u for each user, who may be new."""
        raise NotImplementedError

    @property
    def _item_vectors(self) -> np.ndarray:
        return self.q_

    def score(self, users: Users) -> np.ndarray:
        p, q = _single(self.user_vectors(users)), _single(self._item_vectors)
        items = np.arange(max(len(q), PANEL)).clip(max=len(q) - 1)
        scores = np.empty((len(p), len(items)), np.float32)
        multiply(p, q, items, scores)
        return scores[:, : len(q)] if len(q) < PANEL else scores

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        plain, cls, n_items = super()._best, type(self), len(self.train.items)
        is_product = (cls.score, cls.candidate_scores) == _PLAIN_PRODUCT
        is_small = n_items < _FEWEST_ITEMS or len(users) * n_items < _FEWEST_SCORES
        if not is_product or is_small or n > _LONGEST_LIST:
            return plain(users, n, details)
        q = _single(self._item_vectors)
        terms = self._terms(q)
        order = np.argsort(-terms.sum(axis=1))
        highest = np.maximum.accumulate(terms[order[::-1]])[::-1]  # from each place on

        # Each chunk costs a selection, so it holds half of what a typical user needs.
        sample = users.part(slice(None, None, 1 + len(users) // _SAMPLED_USERS))
        bars = plain(sample, n)["score"][:, -1:]
        needed = n_items - (self._terms(self.user_vectors(sample)) @ highest.T < bars).sum(axis=1)
        width = min(int(np.median(needed)) // 2, _CHUNK_PER_PLACE * max(n, 20))
        width = max(width, n_items // _MOST_CHUNKS, PANEL) // PANEL * PANEL
        if 4 * width > n_items:  # too little is left out
            return plain(users, n, details)
        highest, largest = highest[: n_items - PANEL : width], np.abs(terms).max(axis=0)
        columns, lots = np.empty_like(order), self._lots()[order]
        columns[order], panels = np.arange(n_items), in_panels(q, order, 0, n_items)

        def rank(block: Users) -> Lists:
            p = _single(self.user_vectors(block))
            own = self._terms(p)
            sizes = np.abs(own) @ largest[:, None]
            if not (sizes.max() < _FLOAT.max / 2 and own[:, -1].min() >= 0):
                return plain(block, n)  # a score may be NaN or infinite, or a bias is reversed
            bounds = own @ highest.T + q.shape[1] * (_FLOAT.eps * sizes + _FLOAT.tiny)  # rounding
            rated = (*block.left_out, columns)
            best, scores = best_products(p, panels, width, bounds, rated, lots, n)
            items = np.where(best < 0, -1, order[best]).astype(np.int32)
            return {"item": items, "score": np.where(best < 0, np.nan, scores.astype(np.float64))}

        return in_blocks(rank, users, width)

    def _terms(self, vectors: np.ndarray) -> np.ndarray:
        """Each vector's length and biases. The product of two such rows bounds their score."""
        tastes, biases = np.hsplit(vectors, [vectors.shape[1] - self._biases])
        squares = np.einsum("ij,ij->i", tastes, tastes, dtype=np.float64)
        return np.column_stack([np.sqrt(squares), biases])


_PLAIN_PRODUCT = VectorProduct.score, VectorProduct.candidate_scores


def _single(vectors: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(vectors, np.float32)
