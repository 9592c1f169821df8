"""Votes as a product of sparse matrices, laid out in full or kept sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from poprec.data.ratings import with_values
from poprec.kernels import votes
from poprec.models.neighbours.space import parts

_SPARSE_COST = 8
"""A sparse product takes about this many times as long for each vote as a dense one for a cell."""


def is_sparse_quicker(votes_per_user: float, items: int) -> bool:
    return _SPARSE_COST * votes_per_user < items


def dense_product(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    return votes.dense_product(parts(left), parts(right), right.shape[1])


def sparse_product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    indptr, columns, values = votes.sparse_product(parts(left), parts(right), right.shape[1])
    indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))  # or the columns are copied
    return sparse.csr_array((values, columns, indptr), shape=(left.shape[0], right.shape[1]))


def without(cells: sparse.csr_array | None, scores: Any) -> Any:
    """Dense or sparse `scores`, with −∞ wherever `cells` stores a value."""
    if cells is None:
        return scores
    if sparse.issparse(scores):
        return scores + with_values(cells, np.full_like(cells.data, -np.inf))
    scores[cells.tocoo().coords] = -np.inf
    return scores
