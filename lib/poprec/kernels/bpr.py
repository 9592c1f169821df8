"""BPR's draws and its gradient steps. Factor matrices come from `lanes.padded`."""

import math
from functools import cache
from typing import Any

import numpy as np

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import dot, load_wide, prefetch, store

Array = np.ndarray

BATCH = 8
_TRIES = 20
"""After so many draws in a row that the user has, we list the items that they lack."""


@inlined
def _xorshift(bits: np.uint64) -> np.uint64:
    """The next 64 random bits, by Marsaglia (2003). A call to NumPy's generator would cost as much
    as the rest of a draw."""
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    return bits ^ (bits << np.uint64(17))


@kernel
def draw_triples(
    users: Array, indptr: Array, items: Array, weights: Array, rng: np.random.Generator
) -> Array:
    """Rows of (u, i, j): each of `users` in turn, each of their items i, and an item j that they
    do not have, drawn in proportion to its whole-number weight. Items of weight 0 are left out,
    and so is a user who has all the others."""
    urn = np.repeat(np.arange(len(weights), dtype=np.int32), weights)
    triples = np.empty(((indptr[users + 1] - indptr[users]).sum(), 3), np.uint32)
    owner, kept, size = np.full(len(weights), -1, np.int32), np.empty(len(weights), np.uint32), 0
    bits = np.uint64(rng.integers(1, 2**63 - 1))
    for turn, user in enumerate(users):
        prefetch(items, indptr[users[min(turn + 4, len(users) - 1)]])
        count = 0
        for item in items[indptr[user] : indptr[user + 1]]:
            i = np.uint32(item)  # unsigned, to spare the check for a negative index
            owner[i], kept[count] = user, i
            count += weights[i] > 0  # as arithmetic, since a branch would be mispredicted
        at = misses = 0
        # Without a branch on the draw, so that the next need not wait for it.
        while at < count and misses < _TRIES:
            bits = _xorshift(bits)
            j = np.uint32(urn[(bits >> np.uint64(32)) * np.uint64(len(urn)) >> np.uint64(32)])
            row = np.uint64(size)
            triples[row, 0], triples[row, 1], triples[row, 2] = user, kept[np.uint64(at)], j
            found = owner[j] != user
            size, at, misses = size + found, at + found, (misses + 1) * (1 - found)
        if at < count:
            ends = np.cumsum(weights * (owner != user))
            for i in kept[at : count if ends[-1] else at]:
                j = np.uint32(np.searchsorted(ends, rng.random() * ends[-1], "right"))
                triples[size, 0], triples[size, 1], triples[size, 2] = user, i, j
                size += 1
    return triples[:size]


@inlined
def _exp(x: np.float32) -> np.float32:
    """eˣ as the 64th power of a short series. σ is then right to 1e-5, and a call to the system's
    exp would cost a third of the training time."""
    one = np.float32(1)
    x = min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 64)
    power = one + x * (
        one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24)))
    )
    for _ in range(6):
        power *= power
    return power


@cache
def descent_kernel(width: int) -> Any:
    """The training loop, compiled for factor matrices of one padded width."""

    part = math.gcd(width, 16)  # whole rows of p_u, q_i and q_j would not fit in the registers
    parts = width // part

    def descend(
        triples: Array, p: Array, q: Array, user_rate: float, item_rate: float, penalty: float
    ) -> None:
        """One step for each triple, in place.

        A step that needs the one before leaves the processor waiting. So the triples are cut into
        BATCH runs, and one from each run gets its g before any of them takes its step.
        """
        c_p, c_q = np.float32(1 - user_rate * penalty), np.float32(1 - item_rate * penalty)
        gamma_p, gamma_q, one = np.float32(user_rate), np.float32(item_rate), np.float32(1)
        run, g = (len(triples) + BATCH - 1) // BATCH, np.zeros(BATCH, np.float32)
        for first in range(run):
            for k, t in enumerate(range(first, len(triples), run)):
                u, i, j = triples[t, 0], triples[t, 1], triples[t, 2]
                gap = load_wide(q, i, width) - load_wide(q, j, width)
                g[k] = dot(load_wide(p, u, width), gap)
            for k in range(BATCH):
                g[k] = one / (one + _exp(g[k]))
            for k, t in enumerate(range(first, len(triples), run)):
                ahead = min(t + 1, len(triples) - 1)
                for offset in range(0, width, 16):
                    prefetch(p, np.int64(triples[ahead, 0]) * width + offset)
                    prefetch(q, np.int64(triples[ahead, 1]) * width + offset)
                    prefetch(q, np.int64(triples[ahead, 2]) * width + offset)
                u, i, j = triples[t, 0] * parts, triples[t, 1] * parts, triples[t, 2] * parts
                step_p, step_q = gamma_p * g[k], gamma_q * g[k]
                for at in range(parts):
                    p_u = load_wide(p, u + at, part)
                    q_i, q_j = load_wide(q, i + at, part), load_wide(q, j + at, part)
                    store(p, u + at, c_p * p_u + step_p * (q_i - q_j))
                    store(q, i + at, c_q * q_i + step_q * p_u)
                    store(q, j + at, c_q * q_j - step_q * p_u)

    descend.__qualname__ += f"_{width}"  # numba names its cache files after this
    return kernel(descend, fastmath={"contract"})
