"""LightGCN's graph product, and the scores of a batch with their gradient.

A table has a row for each user and then for each item. Its width is a multiple of PART.
"""

from typing import NamedTuple

import numpy as np

from poprec.kernels.jit import inlined, kernel
from poprec.kernels.lanes import dot, load_wide, prefetch, store

Array = np.ndarray

PART = 32
"""The columns that are taken together. Their sums stay in registers, and their rows in cache."""
AHEAD = 16
"""A neighbour's row is fetched so many edges before its use."""


class Links(NamedTuple):
    """A graph in CSR form."""

    indptr: Array
    indices: Array
    """With AHEAD more at the end, which spares a check at every edge."""
    rows: Array
    """Each node's row in a table."""


@inlined
def _fetch(table: Array, offset: int) -> None:
    """Ask early for the two cache lines of one part of a row."""
    prefetch(table, offset)
    prefetch(table, offset + 16)


@inlined
def _fetch_pair(table: Array, users: Array, items: Array, t: int) -> None:
    """Ask early for the rows of a later place in the batch."""
    t, width = min(t + 4, len(users) - 1), table.shape[1]
    for column in range(0, width, PART):
        _fetch(table, users[t] * width + column)
        for k in range(len(items)):
            _fetch(table, items[k, t] * width + column)


@kernel
def mean_of_layers(
    links: Links, layers: int, table: Array, part: int, scratch: Array, out: Array
) -> None:
    """One part of the columns of (E + ÂE + ... + Â^L·E)/(L + 1), as E + Â(E + Â(...)).

    Â = D·A·D, where D has 1/√degree. So a layer is kept times D, and an edge needs no weight.
    `scratch` holds two such layers.
    """
    indptr, indices, rows = links
    parts, nodes = table.shape[1] // PART, len(rows)
    degrees = np.diff(indptr).astype(np.float32)
    d = np.where(degrees > 0, np.float32(1) / np.sqrt(degrees), np.float32(0))
    before, after = scratch[:nodes], scratch[nodes:]
    for node in range(nodes):
        store(before, node, d[node] * load_wide(table, rows[node] * parts + part, PART))
    for layer in range(1, layers + 1):
        for node in range(nodes):
            soon = (rows[min(node + 4, nodes - 1)] * parts + part) * PART
            _fetch(table, soon)
            if layer == layers:
                _fetch(out, soon)
            own = load_wide(table, rows[node] * parts + part, PART)
            total = load_wide(before, indices[indptr[node]], PART)
            # Unsigned, to spare the check for a negative index.
            for edge in range(np.uint64(indptr[node] + 1), np.uint64(indptr[node + 1])):
                _fetch(before, np.int64(indices[edge + np.uint64(AHEAD)]) * PART)
                total = total + load_wide(before, indices[edge], PART)
            total = own + d[node] * total
            if layer < layers:
                store(after, node, d[node] * total)
            else:
                store(out, rows[node] * parts + part, np.float32(1 / (layers + 1)) * total)
        before, after = after, before


@kernel
def pair_scores(table: Array, users: Array, items: Array) -> Array:
    """scores[k, t] = table[users[t]]·table[items[k, t]]"""
    parts, scores = table.shape[1] // PART, np.zeros(items.shape, np.float32)
    for t, user in enumerate(users):
        _fetch_pair(table, users, items, t)
        for k in range(len(items)):
            for part in range(parts):
                u, i = user * parts + part, items[k, t] * parts + part
                scores[k, t] += dot(load_wide(table, u, PART), load_wide(table, i, PART))
    return scores


@kernel
def add_gradient(table: Array, users: Array, items: Array, slopes: Array, out: Array) -> None:
    """Add to `out` the gradient of Σ slopes·pair_scores with respect to the table."""
    parts = table.shape[1] // PART
    for t, user in enumerate(users):
        _fetch_pair(table, users, items, t)
        _fetch_pair(out, users, items, t)
        for k in range(len(items)):
            for part in range(parts):
                u, i, slope = user * parts + part, items[k, t] * parts + part, slopes[k, t]
                store(out, u, load_wide(out, u, PART) + slope * load_wide(table, i, PART))
                store(out, i, load_wide(out, i, PART) + slope * load_wide(table, u, PART))
