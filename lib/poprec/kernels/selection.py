"""The n best of each row of scores, without sorting the row."""

import numpy as np

from poprec.kernels.jit import inlined, kernel

Array = np.ndarray

_LONGEST_SELECTION = 2000
"""`select` inserts one by one, so for more items than this a sort is quicker."""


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
    """By counting, which is vectorised; each count narrows the bounds on the answer.

    −∞ if there are fewer than n values.
    """
    nth, too_high = -np.inf, np.inf
    for value in values:
        if (value > nth) & (value < too_high):
            count = np.int32(0)
            for g in range(len(values)):
                count = np.int32(count + (values[g] >= value))
            if count >= n:
                nth = value
            else:
                too_high = value
    return nth


@kernel
def _bar(keys: Array, n: int, floor: float) -> tuple[Array, float]:
    """The maxima of groups of keys, and the n-th highest of them.

    The n best keys are no lower than that, so only about n groups need to be looked into.
    """
    groups = 128 * (1 + n // 32)
    tops = _group_maxima(keys, groups) if 2 * groups <= len(keys) else keys
    return tops, nth_highest(tops, n) if n < np.count_nonzero(tops > floor) else -np.inf


@kernel
def select(keys: Array, ties: Array, floor: float, best: Array) -> int:
    """Fill `best` with the places of the highest keys above `floor`, best first.

    Equal keys go to the higher of `ties`, then to the lower place. Returns how many there are.
    """
    n, size, sieve, reaching = len(best), 0, keys, 0
    tops, bar = _bar(sieve, n, floor)
    for top in tops:
        reaching += top >= bar
    if bar > floor and reaching > n + n // 4:  # so many are tied at the bar that `ties` must sieve
        sieve, top = np.empty_like(keys), keys.dtype.type(bar)
        for j in range(len(keys)):
            tie = ties[j]
            sieve[j] = np.inf if keys[j] > top else (tie if keys[j] == top else -np.inf)
        floor = -np.inf
        tops, bar = _bar(sieve, n, floor)
    for g in range(len(tops)):
        if tops[g] < bar or tops[g] <= floor:
            continue
        for j in range(g, len(keys), len(tops)):
            if sieve[j] < bar or sieve[j] <= floor:
                continue
            if size < n or _ahead(keys, ties, j, best[n - 1]):
                size += size < n
                _insert(keys, ties, best, size - 1, j)
    return size


def top_n(scores: Array, n: int, floor: float, lots: Array) -> tuple[Array, Array]:
    """Each row's n best columns above `floor` and their scores; -1 and NaN where they run out.

    Equal scores go to the higher of `lots`, which has a number for each column or each cell.
    """
    if _LONGEST_SELECTION < n <= scores.shape[1]:
        by_lot = np.argsort(-np.atleast_2d(lots))
        shuffled = np.take_along_axis(scores, by_lot, axis=1)
        columns = np.take_along_axis(by_lot, np.argsort(-shuffled, kind="stable")[:, :n], axis=1)
        values = np.take_along_axis(scores, columns, axis=1).astype(np.float64)
        kept = values > floor
        return np.where(kept, columns, -1).astype(np.int32), np.where(kept, values, np.nan)
    return _top_n(scores, np.atleast_2d(lots), n, floor)


@kernel
def _top_n(scores: Array, lots: Array, n: int, floor: float) -> tuple[Array, Array]:
    columns = np.full((len(scores), n), -1, np.int32)
    values = np.full((len(scores), n), np.nan, np.float64)
    for row in range(len(scores)):
        for k in range(select(scores[row], lots[row % len(lots)], floor, columns[row])):
            values[row, k] = scores[row, columns[row, k]]
    return columns, values


@kernel
def top_n_sparse(
    indptr: Array,
    columns: Array,
    scores: Array,
    rows: Array,
    barred_indptr: Array,
    barred_columns: Array,
    order: Array,
    defaults: Array,
    lots: Array,
    n: int,
) -> tuple[Array, Array]:
    """`top_n` of a sparse matrix, in a time that does not depend on its width.

    A cell that is not stored has its column's default, and `order` lists the columns by falling
    default. The cells in `rows` of the barred matrix are left out.
    """
    best = np.full((len(rows), n), -1, np.int32)
    values = np.full((len(rows), n), np.nan, np.float64)
    spent = np.full(len(defaults), -1, np.int32)  # the last row to bar or store each column
    keys, ties = np.empty(len(defaults), np.float32), np.empty(len(defaults), np.float32)
    leaders = np.empty(n, np.int32)
    for row in range(len(rows)):
        for t in range(barred_indptr[rows[row]], barred_indptr[rows[row] + 1]):
            spent[barred_columns[t]] = row
        start, size = indptr[row], indptr[row + 1] - indptr[row]
        for k in range(size):
            column = np.uint32(columns[start + k])
            keys[k] = -np.inf if spent[column] == row else scores[start + k]
            ties[k], spent[column] = lots[column], row
        found = select(keys[:size], ties, -np.inf, leaders)

        taken = at = 0  # how far the merge has come in `leaders` and in `order`
        for k in range(n):
            while at < len(order) and spent[order[at]] == row:
                at += 1
            if taken < found and (at == len(order) or keys[leaders[taken]] >= defaults[order[at]]):
                best[row, k], values[row, k] = columns[start + leaders[taken]], keys[leaders[taken]]
                taken += 1
            elif at < len(order):
                best[row, k], values[row, k] = order[at], defaults[order[at]]
                at += 1
    return best, values


@inlined
def drop_losers(values: Array, lots: Array, bar: float, n: int, room: Array) -> None:
    """Set to 0 the values at the `bar` that do not fit among the n highest, lowest lots first."""
    tied = 0
    for k in range(len(values)):
        room[tied] = lots[k]
        tied += values[k] == bar
        n -= values[k] > bar
    if tied > n:
        lowest = nth_highest(room[:tied], n)
        for k in range(len(values)):
            values[k] *= (values[k] != bar) | (lots[k] >= lowest)


@kernel
def keep_highest(indptr: Array, values: Array, lots: Array, n: int) -> None:
    """Set to 0 all but the n highest of each row of a sparse matrix. Each cell has a lot."""
    room = np.empty(np.diff(indptr).max(), np.float32)
    for row in range(len(indptr) - 1):
        own = values[indptr[row] : indptr[row + 1]]
        if len(own) > n:
            bar = nth_highest(own, n)
            for k in range(len(own)):
                own[k] *= own[k] >= bar
            drop_losers(own, lots[indptr[row] : indptr[row + 1]], bar, n, room)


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
