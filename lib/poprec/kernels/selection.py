"""The n best of each row of scores, without sorting the row."""

import numpy as np

from poprec.kernels.jit import inlined, kernel

Array = np.ndarray


@inlined
def _ahead(keys: Array, ties: Array, a: int, b: int) -> bool | np.bool:
    i, j = np.uint32(a), np.uint32(b)  # unsigned, to spare the check for a negative index
    if keys[i] != keys[j]:
        return keys[i] > keys[j]
    return ties[i] > ties[j] or (ties[i] == ties[j] and i < j)


@inlined
def _insert(keys: Array, ties: Array, best: Array, last: int, entry: int) -> None:
    """Put `entry` in its place among the sorted best[:last], writing over best[last]."""
    at, span = 0, last
    while span > 0:
        half = (span + 1) >> 1
        at += half * _ahead(keys, ties, best[np.uint64(at + half - 1)], entry)
        span -= half
    for k in range(last, at, -1):
        best[np.uint64(k)] = best[np.uint64(k - 1)]
    best[at] = entry


@kernel
def _group_maxima(keys: Array, groups: int) -> Array:
    """The highest of keys[g], keys[g + groups], ... for each g, in one vectorised pass."""
    tops = keys[:groups].copy()
    for start in range(groups, len(keys), groups):
        run = keys[start : start + groups]
        for g in range(len(run)):
            tops[g] = np.maximum(tops[g], run[g])  # `max` would become a slow masked store
    return tops


@inlined
def nth_highest(values: Array, n: int) -> float:
    """By counting, which has no branch to mispredict and beats sorting when n is small.

    −∞ if there are fewer than n values.
    """
    nth = -np.inf
    for value in values:
        if value > nth:
            count = np.int32(0)
            for g in range(len(values)):
                count = np.int32(count + (values[g] >= value))
            if count >= n:
                nth = value
    return nth


@kernel
def select(keys: Array, ties: Array, floor: float, best: Array) -> int:
    """Fill `best` with the places of the highest keys above `floor`, best first.

    Equal keys go to the higher of `ties`, then to the lower place. Returns how many there are.
    """
    # Dealt into groups, the n best keys are no lower than the n-th highest group maximum, so
    # only about n groups are looked into, and hardly more than n keys are sorted.
    n, size = len(best), 0
    groups = 128 * (1 + n // 32)
    tops, bar = keys, -np.inf
    if 2 * groups <= len(keys):
        tops = _group_maxima(keys, groups)
        bar = nth_highest(tops, n)
    for g in range(len(tops)):
        if tops[g] < bar or tops[g] <= floor:
            continue
        for j in range(g, len(keys), len(tops)):
            if keys[j] < bar or keys[j] <= floor:
                continue
            if size < n or _ahead(keys, ties, j, best[n - 1]):
                size += size < n
                _insert(keys, ties, best, size - 1, j)
    return size


@kernel
def top_n(scores: Array, n: int, floor: float) -> tuple[Array, Array]:
    """Each row's n best columns above `floor` and their scores; -1 and NaN where they run out."""
    columns = np.full((len(scores), n), -1, np.int32)
    values = np.full((len(scores), n), np.nan, np.float64)
    for row in range(len(scores)):
        for k in range(select(scores[row], scores[row], floor, columns[row])):
            values[row, k] = scores[row, columns[row, k]]
    return columns, values


@kernel
def exclude(scores: Array, rows: Array, indptr: Array, columns: Array) -> bool:
    """Set to −∞ the cells that `rows` of a sparse matrix hold. Returns False on NaN or +∞."""
    sound = True
    for k in range(len(rows)):
        for t in range(indptr[rows[k]], indptr[rows[k] + 1]):
            scores[k, columns[t]] = -np.inf
        for j in range(scores.shape[1]):
            sound &= scores[k, j] < np.float32(np.inf)
    return sound
