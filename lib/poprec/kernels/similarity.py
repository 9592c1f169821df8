"""Similarities from sparse ratings, a block of rows at a time, and Eq. 5 over them.

The vectors compared are called targets (items in item CF), and their coordinates raters.
A sparse matrix is passed as (indptr, indices, data).
"""

import numpy as np

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import prefetch
from poprec.kernels.selection import nth_highest

Array = np.ndarray
Sparse = tuple[Array, Array, Array]


@inlined
def _prefetch_rater(by_rater: Sparse, rater: int) -> None:
    """The start of a rater's ratings; the processor follows on from there by itself."""
    starts, targets, ys = by_rater
    for offset in range(starts[rater], starts[rater] + 128, 16):
        prefetch(targets, offset)
        prefetch(ys, offset)


@inlined
def _scale_and_clear(xy: Array, left: float, right: Array, row: Array) -> None:
    for j in range(len(right)):
        row[j] = xy[j] * (left * right[j])
        xy[j] = 0


@kernel
def products(rows: Array, queries: Sparse, left: Array, by_rater: Sparse, right: Array) -> Array:
    """left_i · right_j · Σ_c x_ci·x_cj, for the given rows i of `queries`, and the first
    len(right) targets j. The result is the same to the last bit with i and j exchanged."""
    indptr, raters, xs = queries
    starts, targets, ys = by_rater
    block = np.empty((len(rows), len(right)), np.float32)
    xy = np.zeros(len(right))
    for k, i in enumerate(rows):
        for t in range(indptr[i], indptr[i + 1]):
            x, c = np.float64(xs[t]), raters[t]
            _prefetch_rater(by_rater, raters[min(t + 1, len(raters) - 1)])
            # Unsigned indices spare numba's check for negative ones.
            for s in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
                target = np.uint32(targets[s])
                if target >= len(right):
                    break
                xy[target] += x * ys[s]
        _scale_and_clear(xy, left[i], right, block[k])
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
            _prefetch_rater(by_rater, raters[min(t + 1, len(raters) - 1)])
            for s in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
                target, y = np.uint32(targets[s]), np.float64(ys[s])
                if target >= len(right):
                    break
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
        _scale_and_clear(xy, left[i], right, block[k])
    return block


@inlined
def _offer(nearest: Array, values: Array, row: int, target: int, value: float) -> float:
    """Insert into a row's sorted neighbours, ties to the lower target. Returns its last value."""
    last = at = nearest.shape[1] - 1
    while at >= 0 and (
        values[row, at] < value or (values[row, at] == value and nearest[row, at] > target)
    ):
        if at < last:
            nearest[row, at + 1], values[row, at + 1] = nearest[row, at], values[row, at]
        at -= 1
    if at < last:
        nearest[row, at + 1], values[row, at + 1] = target, value
    return values[row, last]


@kernel
def merge_strip(strip: Array, leaders: Array, nearest: Array, values: Array, bars: Array) -> None:
    """Fold a strip of the lower triangle of a similarity matrix into every target's neighbours.

    The strip ends on the diagonal, and `leaders` are the best columns of its rows. Each cell left
    of the diagonal block also counts for its column. `bars` is the last column of `values`, which
    starts as zeros. The order in which strips come does not matter.
    """
    first = strip.shape[1] - len(strip)
    for k in range(len(strip)):
        row = strip[k]
        for j in leaders[k]:
            if j >= 0:
                bars[first + k] = _offer(nearest, values, first + k, j, row[j])
        for j in range(first):
            if (row[j] >= bars[j]) & (row[j] > 0):
                bars[j] = _offer(nearest, values, j, first + k, row[j])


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
    for pair in range(len(rows)):
        row, found = similarities[rows[pair]], 0
        for t in range(indptr[raters[pair]], indptr[raters[pair] + 1]):
            closeness[found], place[found] = row[np.uint32(targets[t])], t
            found += closeness[found] > 0
        bar = nth_highest(closeness[:found], k) if found > k else 0.0
        ties = k  # how many of those exactly at the bar still fit
        for m in range(found):
            ties -= closeness[m] > bar
        above = below = 0.0
        for m in range(found):
            ties -= closeness[m] == bar
            used = (closeness[m] > bar) | ((closeness[m] == bar) & (ties >= 0))
            weight = np.float64(closeness[m]) * weights[place[m]] * used
            above += weight * values[place[m]]
            below += weight
        result[pair] = above / below
    return result
