"""Products of users' and items' vectors, and the n best of them without computing them all.

BLAS rounds a product by its place in the block. Here each is added up factor by factor, so a score
does not depend on which other users and items are scored with it.
"""

import numpy as np
from numba.core.registry import cpu_target

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import load_wide, store
from poprec.kernels.selection import select

Array = np.ndarray

PANEL = 32 if "+avx512f" in str(cpu_target.target_context.codegen().magic_tuple()) else 16
"""Items that are scored at once. The sums for six users must fit in the registers of the processor
that numba compiles for, which also names the cache's files."""
_STRIP = 8
"""Panels that stay in the cache while all users pass."""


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
def in_panels(q: Array, items: Array, start: int, stop: int) -> Array:
    """q[items[start:stop]].T, cut into panels. The last panel of all overlaps the one before."""
    panels = np.empty((-((start - stop) // PANEL), q.shape[1], PANEL), np.float32)
    for at in range(len(panels)):
        own = items[min(start + at * PANEL, len(items) - PANEL) :]
        for k in range(q.shape[1]):
            for j in range(PANEL):
                panels[at, k, j] = q[np.uint32(own[j]), k]
    return panels


@kernel
def _multiply(p: Array, panels: Array, scores: Array, start: int) -> None:
    for strip in range(0, len(panels), _STRIP):
        for first in range(0, len(p), 6):
            for at in range(strip, min(strip + _STRIP, len(panels))):
                left = min(start + at * PANEL, scores.shape[1] - PANEL)
                _six_users(p, first, panels[at], scores, left)


@kernel
def multiply(p: Array, q: Array, items: Array, scores: Array) -> None:
    """Set `scores` to p @ q[items].T. There must be at least PANEL items."""
    if p.shape[1] != q.shape[1]:
        raise ValueError("The vectors of users and items must have the same number of factors.")
    for start in range(0, len(items), _STRIP * PANEL):
        stop = min(start + _STRIP * PANEL, len(items))
        _multiply(p, in_panels(q, items, start, stop), scores, start)


@kernel
def best_products(
    p: Array, panels: Array, width: int, bounds: Array, rated: tuple, lots: Array, n: int
) -> tuple[Array, Array]:
    """`top_n` of p times the panels, in chunks of `width` columns, a multiple of PANEL.

    bounds[u, c] is the most that user u can score from chunk c on. The last chunk takes the rest.
    `rated` has each user's row of a sparse matrix of items to leave out, and each item's column.
    """
    rows, indptr, items, columns = rated
    best = np.full((len(p), 2 * n), -1, np.int32)  # the second half is room for merging
    values, leaders = np.full(best.shape, -np.inf, np.float32), np.empty(n, np.int32)
    for chunk in range(bounds.shape[1]):
        start = chunk * width
        stop = start + width if chunk + 1 < bounds.shape[1] else len(lots)
        users = np.flatnonzero(bounds[:, chunk] >= values[:, n - 1])
        if not len(users):
            break
        scores = np.empty((len(users), stop - start), np.float32)
        _multiply(p[users], panels[start // PANEL : -(-stop // PANEL)], scores, 0)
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
