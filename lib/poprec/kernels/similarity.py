"""Similarities from sparse ratings, a block of rows at a time, and Eq. 5 over them.

The vectors compared are called targets (items in item CF), and their coordinates raters.
A sparse matrix is passed as (indptr, indices, data).
"""

from typing import NamedTuple

import numpy as np

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import prefetch
from poprec.kernels.selection import drop_losers, nth_highest, select

Array = np.ndarray
Sparse = tuple[Array, Array, Array]


class Pairs(NamedTuple):
    """What is compared: some queries, with all targets. Each of either has a factor."""

    queries: Sparse
    query_factors: Array
    targets_by_rater: Sparse
    target_factors: Array
    over_co_raters: bool = False
    """Divide by both norms over the co-raters, as Pearson does."""
    support: int = 0
    """Multiply by min(co-raters, support)/support, unless it is 0."""
    skip_self: bool = False
    """The queries are the targets, and each gets 0 for itself."""


class Evidence(NamedTuple):
    """What Eq. 5 needs."""

    deviations: Sparse
    """Raters x targets: the ratings less the target's mean."""
    weights: Array
    k: int
    lots: Array


@inlined
def _prefetch_short_rows(matrix: Sparse, rows: Array, at: int) -> None:
    """Some of the `rows` after `at`: where a far one starts, and the first cells of a near one."""
    starts, columns, values = matrix
    prefetch(starts, rows[min(at + 8, len(rows) - 1)])
    near = np.int64(starts[rows[min(at + 3, len(rows) - 1)]])
    for offset in (near, near + 15):
        prefetch(columns, offset)
        prefetch(values, offset)


@kernel
def products(rows: Array, pairs: Pairs) -> Array:
    """left_i · right_j · Σ_c x_ci·x_cj, for the given rows i of the queries, and the first
    len(right) targets j. The result is the same to the last bit with i and j exchanged.
    """
    queries, left, by_rater, right, over_co_raters, support, skip_self = pairs
    indptr, raters, xs = queries
    starts, targets, ys = by_rater
    block = np.empty((len(rows), len(right)), np.float32)
    xy, xx, yy, count = np.zeros((4, len(right)))
    enough = float(max(support, 1))
    for k, i in enumerate(rows):
        for t in range(indptr[i], indptr[i + 1]):
            x, c = np.float64(xs[t]), raters[t]
            ahead = starts[raters[min(t + 1, len(raters) - 1)]]
            for offset in range(ahead, ahead + 128, 16):  # the processor follows on by itself
                prefetch(targets, offset)
                prefetch(ys, offset)
            # Unsigned indices spare numba's check for negative ones.
            for s in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
                target, y = np.uint32(targets[s]), np.float64(ys[s])
                if target >= len(right):
                    break
                xy[target] += x * y
                if over_co_raters:
                    xx[target] += x * x
                    yy[target] += y * y
                if support:
                    count[target] += 1
        if over_co_raters:
            for j in range(len(right)):
                xy[j] /= np.sqrt(max(xx[j] * yy[j], 1e-300))  # a zero norm has a zero product
                xx[j] = yy[j] = 0
        if support:
            for j in range(len(right)):
                xy[j] *= min(count[j], enough) / enough
                count[j] = 0
        row, factor = block[k], left[i]
        for j in range(len(right)):
            row[j], xy[j] = xy[j] * (factor * right[j]), 0
        if skip_self:
            row[i] = 0
    return block


@kernel
def _scratch(pairs: Pairs, size: int) -> tuple[Array, Array, Array]:
    """Room for `_overlapping` to meet `size` targets."""
    slots = np.zeros(len(pairs.target_factors), np.uint32)
    return slots, np.empty(size + 1, np.uint32), np.zeros((size + 1, 4))


@inlined
def _overlapping(i: int, pairs: Pairs, scratch: tuple, values: Array) -> int:
    """Count the targets that share a rater with row i, in a time that ignores all the others.

    They go to `met`, and their cells of `products`, to the last bit, to `values`.
    """
    queries, left, by_rater, right, over_co_raters, support, skip_self = pairs
    indptr, raters, xs = queries
    starts, targets, ys = by_rater
    slots, met, sums = scratch  # `slots` says where each target's sums are, counted from 1
    count, enough = 0, float(max(support, 1))
    for t in range(indptr[i], indptr[i + 1]):
        x, c = np.float64(xs[t]), raters[t]
        _prefetch_short_rows(by_rater, raters, t)
        for s in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
            target, y = np.uint32(targets[s]), np.float64(ys[s])
            is_new = slots[target] == 0  # as arithmetic, since a branch would be mispredicted
            met[count] = target
            count += is_new
            slot = slots[target] = np.uint32(slots[target] + is_new * count)
            sums[slot, 0] += x * y
            sums[slot, 1] += x * x
            sums[slot, 2] += y * y
            sums[slot, 3] += 1
    for m in range(count):
        j, xy = met[m], sums[m + 1, 0]
        if over_co_raters:
            xy /= np.sqrt(max(sums[m + 1, 1] * sums[m + 1, 2], 1e-300))
        if support:
            xy *= min(sums[m + 1, 3], enough) / enough
        values[m] = 0 if skip_self and j == i else xy * (left[i] * right[j])
        slots[j] = sums[m + 1, 0] = sums[m + 1, 1] = sums[m + 1, 2] = sums[m + 1, 3] = 0
    return count


@kernel
def nearest_overlapping(
    rows: Array, pairs: Pairs, size: int, n: int, lots: Array
) -> tuple[Array, Array]:
    """The n best positive cells of each row. None overlaps more than `size` targets."""
    nearest, values = np.full((len(rows), n), -1, np.int32), np.zeros((len(rows), n), np.float32)
    scratch, (keys, ties) = _scratch(pairs, size), np.empty((2, size), np.float32)
    for k, i in enumerate(rows):
        met = scratch[1][: _overlapping(i, pairs, scratch, keys)]
        for m, j in enumerate(met):
            ties[m] = lots[j]
        for m in range(select(keys[: len(met)], ties, 0.0, nearest[k])):
            nearest[k, m], values[k, m] = met[nearest[k, m]], keys[nearest[k, m]]
    return nearest, values


@inlined
def _offer(
    nearest: Array, values: Array, lots: Array, row: int, target: int, value: float
) -> float:
    """Insert into a row's sorted neighbours, with ties by lot. Returns its last value."""
    last = at = nearest.shape[1] - 1
    while at >= 0 and (
        values[row, at] < value
        or (values[row, at] == value and lots[nearest[row, at]] < lots[target])
    ):
        if at < last:
            nearest[row, at + 1], values[row, at + 1] = nearest[row, at], values[row, at]
        at -= 1
    if at < last:
        nearest[row, at + 1], values[row, at + 1] = target, value
    return values[row, last]


@kernel
def merge_strip(
    strip: Array, leaders: Array, nearest: Array, values: Array, bars: Array, lots: Array
) -> None:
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
                bars[first + k] = _offer(nearest, values, lots, first + k, j, row[j])
        for j in range(first):
            if (row[j] >= bars[j]) & (row[j] > 0):
                bars[j] = _offer(nearest, values, lots, j, first + k, row[j])


@inlined
def _mean_deviation(row: Array, rater: int, evidence: Evidence, room: tuple) -> float:
    """The fraction in Eq. 5, from a target's `row` of similarities; NaN with no neighbour.

    The neighbours are the k most similar of the targets that the rater rated, if positive.
    """
    (indptr, targets, values), weights, k, lots = evidence
    (closeness, place, own_lots, spare), found = room, 0
    for t in range(np.uint64(indptr[rater]), np.uint64(indptr[rater + 1])):
        similarity = row[np.uint32(targets[t])]
        closeness[np.uint32(found)], place[np.uint32(found)] = similarity, t
        found += similarity > 0
    if found > k:
        bar, candidates, found = nth_highest(closeness[:found], k), found, 0
        for m in range(candidates):
            similarity = closeness[m]
            closeness[np.uint32(found)], place[np.uint32(found)] = similarity, place[m]
            found += similarity >= bar
        if found > k:
            for m in range(found):
                own_lots[m] = lots[np.uint32(targets[place[m]])]
            drop_losers(closeness[:found], own_lots, bar, k, spare)
    above = below = 0.0
    for m in range(found):
        weight = np.float64(closeness[m]) * weights[place[m]]
        above += weight * values[place[m]]
        below += weight
    return above / below if below else np.nan


@kernel
def _room(size: int) -> tuple[Array, Array, Array, Array]:
    """For `_mean_deviation` to meet `size` targets."""
    numbers = np.empty((3, size + 1), np.float32)
    return numbers[0], np.empty(size + 1, np.uint64), numbers[1], numbers[2]


@kernel
def mean_deviations(similarities: Array, rows: Array, raters: Array, evidence: Evidence) -> Array:
    """`_mean_deviation` for each pair of a row of `similarities` and a rater."""
    result, room = np.empty(len(rows)), _room(similarities.shape[1])
    for pair in range(len(rows)):
        result[pair] = _mean_deviation(similarities[rows[pair]], raters[pair], evidence, room)
    return result


@kernel
def overlapping_deviations(
    rows: Array, pairs: Pairs, size: int, raters: Array, evidence: Evidence
) -> Array:
    """The same for sorted rows that each overlap at most `size` targets, and are not laid out."""
    result, row = np.empty(len(rows)), np.zeros(len(pairs.target_factors), np.float32)
    scratch, values = _scratch(pairs, size), np.empty(size, np.float32)
    met, room = np.empty(0, np.uint32), _room(size)
    for pair, i in enumerate(rows):
        if pair == 0 or i != rows[pair - 1]:
            for j in met:
                row[j] = 0
            met = scratch[1][: _overlapping(i, pairs, scratch, values)]
            for m, j in enumerate(met):
                row[j] = values[m]
        _prefetch_short_rows(evidence.deviations, raters, pair)
        result[pair] = _mean_deviation(row, raters[pair], evidence, room)
    return result
