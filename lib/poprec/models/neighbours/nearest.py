"""Each target's k most similar others, by the cheapest of three ways to the same result."""

import warnings
from threading import Lock

import numpy as np
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.kernels.selection import top_n
from poprec.kernels.similarity import merge_strip, nearest_overlapping
from poprec.models.neighbours.space import HELD_CELLS, Space, Vectors
from poprec.resources import blocks, parallel_map, require_memory

_SLOW_PAIRS = 1e9
"""Comparing this many pairs of items takes some seconds."""


def nearest(space: Space, k: int, rows: np.ndarray, queries: Vectors) -> sparse.csr_array:
    """For each of `rows` of `queries`, the k targets with the highest positive similarity."""
    n = len(space)
    k = min(k, n)
    targets, values = np.empty((len(rows), k), np.int32), np.empty((len(rows), k), np.float32)

    def find(job: tuple[np.ndarray, bool]) -> None:
        places, is_light = job
        if is_light:
            found = nearest_overlapping(*space.overlaps(rows[places], queries), k, space.lots)
        else:
            found = top_n(space.block(rows[places], queries), k, 0.0, space.lots)
        targets[places], values[places] = found

    parallel_map(find, space.jobs(rows, queries), "Neighbours")
    return _as_matrix(targets, values, n)


def all_nearest(space: Space, k: int) -> sparse.csr_array:
    """`nearest` for every target, computing each pair only once where that pays."""
    n = len(space)
    k = min(k, n)
    require_memory(40 * n * k, f"Keeping {k:,} neighbours for each of {n:,}", "Keep fewer.")
    if space.targets.co_ratings.sum() < 4 * n**2:  # so sparse that merging costs more than it saves
        return nearest(space, k, np.arange(n), space.targets)
    if n**2 <= HELD_CELLS:
        space.hold_all()
        return nearest(space, k, np.arange(n), space.targets)

    targets, values = np.full((n, k), -1, np.int32), np.zeros((n, k), np.float32)
    bars, merging = np.zeros(n, np.float32), Lock()

    def add(block: slice) -> None:
        strip = space.strip(block)
        leaders = top_n(strip, k, 0.0, space.lots)[0]
        with merging:
            merge_strip(strip, leaders, targets, values, bars, space.lots)

    parallel_map(add, blocks(n, n), "Neighbours")
    return _as_matrix(targets, values, n)


def warn_of_crawler(train: Ratings) -> None:
    """Name a user who alone makes it slow to compare the items."""
    pairs = np.square(train.user_counts, dtype=np.float64)
    row = pairs.argmax()
    if pairs[row] > max(_SLOW_PAIRS, pairs.sum() / 2):
        warnings.warn(
            f"User {str(train.users.ids[row])!r} has {train.user_counts[row]:,} of the "
            f"{len(train.items):,} items. Every pair of them must be compared, which is "
            f"{pairs[row] / pairs.sum():.0%} of the work of this fit. If that user is a crawler, "
            "remove it from the data.",
            stacklevel=2,
        )


def first_of(neighbours: sparse.csr_array, k: int) -> sparse.csr_array:
    """The k nearest of each row's neighbours, which are stored from the nearest on."""
    sizes = np.diff(neighbours.indptr)
    kept = np.arange(neighbours.nnz) - np.repeat(neighbours.indptr[:-1], sizes) < k
    indptr = np.append(0, np.minimum(sizes, k).cumsum()).astype(neighbours.indptr.dtype)
    cells = (neighbours.data[kept], neighbours.indices[kept], indptr)
    return sparse.csr_array(cells, neighbours.shape)


def _as_matrix(targets: np.ndarray, values: np.ndarray, n: int) -> sparse.csr_array:
    kept = targets >= 0
    indptr = np.append(0, kept.sum(axis=1).cumsum())
    indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))
    return sparse.csr_array((values[kept], targets[kept], indptr), (len(targets), n), np.float32)
