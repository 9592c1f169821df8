"""BPR (Rendle et al. 2009)."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from poprec.kernels.bpr import descent_kernel, draw_triples
from poprec.kernels.lanes import padded
from poprec.kernels.svdpp import shuffle_within_rows
from poprec.models.base import checked
from poprec.models.factors.base import PAIRS_PER_JOB, Factorisation, power_of_two
from poprec.models.factors.svdpp import Factors
from poprec.resources import parallel_map

_ITEMS_PER_GROUP = 250
"""BPR draws a negative item from among at least this many, if there are so many."""
_LACKED_PER_GROUP = 20
"""Every user lacks this many items of a group on average, so that no group leaves them none."""


@checked
class BPR(Factorisation):
    """Matrix factorisation that learns to rank a user's items above the others.

    Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009. It
    learns from `Ratings.interactions`. An epoch visits each user's items i, and draws for each an
    item j that the user does not have. With g = σ(−p_u·(q_i − q_j)) and c = 1 − γλ:

        p_u ← c·p_u + γg·(q_i − q_j)      q_i ← c·q_i + γg·p_u      q_j ← c·q_j − γg·p_u

    Eight steps compute their g together, before any of them is taken (ours).

    On large data, each epoch deals users and items into random groups, and j comes from the group
    of i (ours). Threads work on different groups, so their number does not change the result.

    Args:
        negatives: draw j "uniform"ly, as in the paper, or in proportion to how "popular" it is,
            as the implicit library does. The second lists far less popular items.
        learning_rate: γ.
        regularisation: λ.
        seed: draws the initial factors, the order of the visits and the negatives.
    """

    factors: Factors = 64
    epochs: PositiveInt = 100
    negatives: Literal["uniform", "popular"] = "uniform"
    learning_rate: PositiveFloat = 0.05
    regularisation: NonNegativeFloat = 0.01
    seed: NonNegativeInt = 0

    grid = {
        "factors": [32, 64, 128],
        "regularisation": [0.005],
        "epochs": [15, 40, 100, 200],
    }
    _shared_settings = ("epochs",)

    def _improve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> Iterator:
        matrix, descend = self.train.interactions.matrix, descent_kernel(p.shape[1])
        items, draws = matrix.indices.copy(), rng.random(matrix.nnz, np.float32)
        shuffle_within_rows(matrix.indptr, items, matrix.data.copy(), draws)
        jobs = matrix.nnz / max(PAIRS_PER_JOB, len(q))  # each job also passes over all items
        weights = self._weights()
        lacked = np.count_nonzero(weights) - np.diff(matrix.indptr).max()
        most = min(len(q) / _ITEMS_PER_GROUP, lacked / _LACKED_PER_GROUP, 8)
        groups = power_of_two(min(np.sqrt(jobs), most))
        streams = rng.spawn(groups)

        def visit(users: np.ndarray, item_groups: np.ndarray, shift: int, group: int) -> None:
            among = weights * (item_groups == (group + shift) % groups)
            own = users[group::groups].copy()
            triples = draw_triples(own, matrix.indptr, items, among, streams[group])
            descend(triples, p, q, self.learning_rate, self.learning_rate, self.regularisation)

        while True:
            users, item_groups = rng.permutation(len(p)), rng.permutation(len(q)) % groups
            for shift in range(groups):
                parallel_map(partial(visit, users, item_groups, shift), range(groups))
            yield

    def _weights(self) -> np.ndarray:
        counts = self.train.interactions.item_counts.astype(np.int32)
        return counts if self.negatives == "popular" else np.ones_like(counts)

    def _fold_in(self, items: list[int]) -> np.ndarray:
        """As many epochs as in training, for this user alone."""
        p, q = padded(np.zeros((1, self.factors))), padded(self.q_)
        profile = np.array([0, len(items)], np.int32), np.array(items, np.int32)
        visits, rng = np.zeros(self.epochs, np.int64), np.random.default_rng(self.seed)
        triples = draw_triples(visits, *profile, self._weights(), rng)
        descent_kernel(p.shape[1])(triples, p, q, self.learning_rate, 0.0, self.regularisation)
        return p[0, : self.factors]
