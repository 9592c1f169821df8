"""Products of users' and items' vectors, and the n best of them without computing them all.

BLAS rounds a product by its place in the block. Here each is added up factor by factor, so a score
does not depend on which other users and items are scored with it.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_features

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import load_wide, store
from poprec.kernels.selection import select

Array = np.ndarray

PANEL = 32 if get_host_cpu_features().get("avx512f") else 16
"""Items that are scored at once. The sums for six users must fit in the registers."""
_STRIP = 8 * PANEL


@inlined
def _six_users(p: Array, first: int, panel: Array, scores: Array, left: int) -> None:
    last = len(p) - 1  # stands in for users past the end
    u, v, w = first, min(first + 1, last), min(first + 2, last)
    x, y, z = min(first + 3, last), min(first + 4, last), min(first + 5, last)
    a = b = c = d = e = f = 0 * load_wide(panel, 0, PANEL)
    for k in range(len(panel)):
        q = load_wide(panel, k, PANEL)
        a, b, c = a + p[u, k] * q, b + p[v, k] * q, c + p[w, k] * q
        d, e, f = d + p[x, k] * q, e + p[y, k] * q, f + p[z, k] * q
    for user, sums in ((u, a), (v, b), (w, c), (x, d), (y, e), (z, f)):
        store(scores[user, left:], 0, sums)


@kernel
def multiply(p: Array, q: Array, items: Array, scores: Array) -> None:
    """Set `scores` to p @ q[items].T. There must be at least PANEL items."""
    if p.shape[1] != q.shape[1]:
        raise ValueError("The vectors of users and items must have the same number of factors.")
    panels = np.empty((_STRIP // PANEL, q.shape[1], PANEL), np.float32)
    for start in range(0, len(items), _STRIP):
        lefts = np.arange(start, min(start + _STRIP, len(items)), PANEL)
        lefts[-1] = min(lefts[-1], len(items) - PANEL)  # the last panel may overlap
        for at, left in enumerate(lefts):
            own = items[left:]
            for k in range(q.shape[1]):
                for j in range(PANEL):
                    panels[at, k, j] = q[np.uint32(own[j]), k]
        for first in range(0, len(p), 6):
            for at, left in enumerate(lefts):
                _six_users(p, first, panels[at], scores, left)


@kernel
def best_products(
    p: Array, q: Array, order: Array, width: int, bounds: Array, rated: tuple, lots: Array, n: int
) -> tuple[Array, Array]:
    """`top_n` of p @ q[order].T, in chunks of `width` columns.

    bounds[u, c] is the most that user u can score from chunk c on. The last chunk takes the rest.
    `rated` has each user's row of a sparse matrix of items to leave out, and each item's column.
    """
    rows, indptr, items, columns = rated
    best = np.full((len(p), 2 * n), -1, np.int32)  # the second half is room for merging
    values, leaders = np.full(best.shape, -np.inf, np.float32), np.empty(n, np.int32)
    for chunk in range(bounds.shape[1]):
        start, stop = chunk * width, (chunk + 1) * width if chunk + 1 < bounds.shape[1] else len(q)
        users = np.flatnonzero(bounds[:, chunk] >= values[:, n - 1])
        if not len(users):
            break
        scores = np.empty((len(users), stop - start), np.float32)
        multiply(p[users], q, order[start:stop], scores)
        for at, u in enumerate(users):
            row, floor = scores[at], np.nextafter(values[u, n - 1], np.float32(-np.inf))
            for item in items[indptr[rows[u]] : indptr[rows[u] + 1]]:
                if start <= columns[item] < stop:
                    row[columns[item] - start] = -np.inf
            old, new = n - 1, select(row, lots[start:stop], np.float64(floor), leaders) - 1
            while new >= 0:  # merge the two lists, from their ends
                value, column, to = row[leaders[new]], start + leaders[new], old + new + 1
                if old >= 0 and (values[u, old], lots[best[u, old]]) < (value, lots[column]):
                    value, column, old = values[u, old], best[u, old], old - 1
                else:
                    new -= 1
                values[u, to], best[u, to] = value, column
    return best[:, :n], values[:, :n]
