"""Similarities from sparse ratings, a block of rows at a time, and Eq. 5 over them.

The vectors compared are called targets (items in item CF), and their coordinates raters.
A sparse matrix is passed as (indptr, indices, data).
"""

import numpy as np

from poprec.kernels.jit import kernel
from poprec.kernels.selection import select

Array = np.ndarray
Sparse = tuple[Array, Array, Array]


@kernel
def products(rows: Array, queries: Sparse, left: Array, by_rater: Sparse, right: Array) -> Array:
    """left_i · right_j · Σ_c x_ci·x_cj, for the given rows i of `queries` and every target j."""
    indptr, raters, xs = queries
    starts, targets, ys = by_rater
    block = np.empty((len(rows), len(right)), np.float32)
    xy = np.zeros(len(right))
    for k, i in enumerate(rows):
        for t in range(indptr[i], indptr[i + 1]):
            x, c = np.float64(xs[t]), raters[t]
            # Unsigned indices spare numba's check for negative ones, which halves the time.
            for s in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
                xy[np.uint32(targets[s])] += x * ys[s]
        scale = left[i]
        for j in range(len(right)):
            block[k, j] = xy[j] * scale * right[j]
            xy[j] = 0
    return block


@kernel
def overlap_products(
    rows: Array,
    queries: Sparse,
    left: Array,
    by_rater: Sparse,
    right: Array,
    normalise: bool,
    support: int,
) -> Array:
    """As `products`, then divided by both norms over the co-raters if `normalise`, and times
    min(co-raters, support)/support if there is a `support`."""
    indptr, raters, xs = queries
    starts, targets, ys = by_rater
    block = np.empty((len(rows), len(right)), np.float32)
    xy, xx, yy, count = np.zeros((4, len(right)))
    enough = float(max(support, 1))
    for k, i in enumerate(rows):
        for t in range(indptr[i], indptr[i + 1]):
            x, c = np.float64(xs[t]), raters[t]
            for s in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
                target, y = np.uint32(targets[s]), np.float64(ys[s])
                xy[target] += x * y
                if normalise:
                    xx[target] += x * x
                    yy[target] += y * y
                if support:
                    count[target] += 1
        if normalise:
            for j in range(len(right)):
                xy[j] /= np.sqrt(max(xx[j] * yy[j], 1e-300))  # a zero norm has a zero product
                xx[j] = yy[j] = 0
        if support:
            for j in range(len(right)):
                xy[j] *= min(count[j], enough) / enough
                count[j] = 0
        scale = left[i]
        for j in range(len(right)):
            block[k, j] = xy[j] * scale * right[j]
            xy[j] = 0
    return block


@kernel
def mean_deviations(
    similarities: Array, rows: Array, raters: Array, deviations: Sparse, weights: Array, k: int
) -> Array:
    """The fraction in Eq. 5 for each (row of `similarities`, rater); NaN with no neighbour.

    The neighbours are the k most similar of the targets that the rater rated, if positive.
    """
    indptr, targets, values = deviations
    result = np.empty(len(rows))
    closeness = np.empty(similarities.shape[1], np.float32)
    place = np.empty(similarities.shape[1], np.int64)
    nearest = np.empty(k, np.int32)
    for pair in range(len(rows)):
        row, found = similarities[rows[pair]], 0
        for t in range(indptr[raters[pair]], indptr[raters[pair] + 1]):
            closeness[found], place[found] = row[np.uint32(targets[t])], t
            found += closeness[found] > 0
        if found > k:
            select(closeness[:found], closeness[:found], 0.0, nearest)
        above = below = 0.0
        for m in range(min(found, k)):
            at = nearest[m] if found > k else m
            weight = np.float64(closeness[at]) * weights[place[at]]
            above += weight * values[place[at]]
            below += weight
        result[pair] = above / below
    return result
