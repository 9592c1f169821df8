"""SVD++ by stochastic gradient descent, at a cost of ratings x factors per epoch.

With e the error and c = 1 − γλ, Koren's step for user u and item i is

    p_u ← c·p_u + γe·q_i      q_i ← c·q_i + γe·(p_u + z_u)      y_j ← c·y_j + γe·q_i/√n

for all n items j that u rated, where z_u = Σ y_j/√n. So z_u takes the same step as p_u, and while
one user's ratings are visited only their sum s = p_u + z_u needs to be kept:

    s ← c·s + 2γe·q_i

After the last of them, a = (s − cⁿ·s₀)/2 is what p_u gained, and exactly

    p_u ← cⁿ·p_u + a      y_j ← cⁿ·y_j + a/√n

Each error needs q_i·s, and s needs the error before, so the processor would mostly wait. Instead
the last step is taken out of the product, q_i·s = q_i·s_stale + 2γe·(q_i·q_last), which leaves only
a scalar between one error and the next. With prefetching, that saves a third of the time.

Factor matrices come from `lanes.padded`; their padding is zero and stays zero.
"""

from functools import cache
from typing import Any

import numpy as np

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import dot, load, prefetch, store

Array = np.ndarray


@cache
def epoch_kernel(width: int) -> Any:
    """The training loop, compiled for factor matrices of one padded width."""

    def train_epoch(
        users: Array,
        indptr: Array,
        items: Array,
        residuals: Array,
        b_u: Array,
        b_i: Array,
        p: Array,
        q: Array,
        y: Array,
        rate: float,
        regularisation: float,
        bias_rate: float,
        bias_regularisation: float,
        counts_b_i: bool,
    ) -> float:
        """Visit `users` in order, updating in place, and return Σe².

        Koren's `residuals` are r − μ. Mahout's are r, and its errors do not count b_i.
        """
        gamma, gamma_2 = np.float32(rate), np.float32(2 * rate)
        c = np.float32(1 - rate * regularisation)
        gamma_b, c_b = np.float32(bias_rate), np.float32(1 - bias_rate * bias_regularisation)
        b_i_weight, squares = np.float32(counts_b_i), 0.0
        for turn, user in enumerate(users):
            _prefetch_next_users(users, turn, (indptr, items, residuals), (p, q, y), width)
            rated = items[indptr[user] : indptr[user + 1]]
            targets = residuals[indptr[user] : indptr[user + 1]]
            weight = np.float32(1 / np.sqrt(len(rated)))
            s_0 = load(p, user, width)
            for item in rated:
                s_0 = s_0 + weight * load(y, item, width)

            # The SVD++ step, for each of the user's ratings.
            # s and b_u are held without the last rating's step, which is (q_last, error).
            s, bias, q_last, error = s_0, b_u[user], s_0, np.float32(0)
            for t in range(len(rated)):
                ahead = rated[min(t + 8, len(rated) - 1)] * width
                prefetch(q, ahead)
                prefetch(q, ahead + width - 1)
                item = np.uint32(rated[t])  # unsigned, to spare the check for a negative index
                q_i = load(q, item, width)
                stale = targets[t] - b_i_weight * b_i[item] - bias - dot(q_i, s)
                s, bias = s + error * (gamma_2 * q_last), bias + gamma_b * error
                error = stale - error * (gamma_b + gamma_2 * dot(q_i, q_last))
                squares += error * error
                b_i[item] = c_b * b_i[item] + gamma_b * error
                store(q, item, c * q_i + gamma * error * s)
                s, bias, q_last = c * s, c_b * bias, q_i
            s, b_u[user] = s + error * (gamma_2 * q_last), bias + gamma_b * error

            # p_u and every y_j take all those steps at once.
            c_n = np.float64(c) ** len(rated)
            a = 0.5 * (s - c_n * s_0)
            store(p, user, c_n * load(p, user, width) + a)
            for item in rated:
                store(y, item, c_n * load(y, item, width) + weight * a)
        return squares

    train_epoch.__qualname__ += f"_{width}"  # numba names its cache files after this
    return kernel(train_epoch, fastmath={"contract"})


@inlined
def _prefetch_next_users(
    users: Array, turn: int, ratings: tuple, factors: tuple, width: int
) -> None:
    """With short profiles, the time would go into waiting for each new user's rows."""
    (indptr, items, residuals), (p, q, y) = ratings, factors
    far, near = users[min(turn + 3, len(users) - 1)], users[min(turn + 1, len(users) - 1)]
    prefetch(indptr, users[min(turn + 6, len(users) - 1)])
    prefetch(items, indptr[far])
    prefetch(residuals, indptr[far])
    prefetch(p, far * width)
    for t in range(indptr[near], min(indptr[near] + 16, indptr[near + 1])):
        for offset in (items[t] * width, items[t] * width + width - 1):
            prefetch(y, offset)
            prefetch(q, offset)


@kernel
def shuffle_within_rows(indptr: Array, items: Array, values: Array, draws: Array) -> None:
    """Fisher-Yates on each row of a sparse matrix, in place, from one uniform draw per entry."""
    for row in range(len(indptr) - 1):
        start = indptr[row]
        for t in range(start + 1, indptr[row + 1]):
            other = start + int(np.float64(draws[t]) * (t - start + 1))
            items[t], items[other] = items[other], items[t]
            values[t], values[other] = values[other], values[t]
