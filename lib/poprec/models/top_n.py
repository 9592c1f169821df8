"""From scores to each user's best unrated items, and from those to a table under the users' IDs."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.kernels.selection import top_n_sparse
from poprec.models.ties import highest_first
from poprec.models.users import Users
from poprec.resources import BLOCK_CELLS, blocks, parallel_map

NEW_USER = "new user"
"""The ID in the lists of someone who is not in the training data."""

Lists = dict[str, np.ndarray]
"""Users x n arrays, best first: "item" (-1 past the last), "score", and any details."""

_FEWEST_USERS = 64
_SPARSE_WIDTH = 4096
"""The cells that a row of sparse scores is taken to hold, when dividing users into blocks."""


def in_blocks(rank: Callable[[Users], Lists], users: Users, width: int) -> Lists:
    """`rank` of all the users, on threads, in blocks that suit `width` scores for each."""
    # A product with the item factors reads them all for each block, so a wide block keeps
    # _FEWEST_USERS, as long as that is at most 16 times the usual memory.
    width = min(width, max(BLOCK_CELLS // _FEWEST_USERS, width // 16))
    parts = [users.part(block) for block in blocks(len(users), width)] or [users]
    return concatenated(parallel_map(rank, parts, "Lists"))


def concatenated(parts: Sequence[Lists]) -> Lists:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def best_of_sparse(
    score: Callable[[Users], sparse.csr_array],
    users: Users,
    n: int,
    order: np.ndarray,
    lots: np.ndarray,
) -> Lists:
    """For scores that are mostly 0. Items with no stored score are taken in `order`."""
    zeros = np.zeros(len(order), np.float32)
    return in_blocks(
        lambda block: _merged(score(block), block, n, order, zeros, lots),
        users,
        min(len(order), _SPARSE_WIDTH),
    )


def best_of_row(row: np.ndarray, users: Users, n: int, lots: np.ndarray) -> Lists:
    """For one row of scores that serves every user, and so is sorted only once."""
    order = highest_first(row, lots)[: np.count_nonzero(row > -np.inf)]
    nothing = sparse.csr_array((len(users), len(row)), dtype=np.float32)
    return _merged(nothing, users, n, order, row, lots)


def _merged(
    scores: sparse.csr_array,
    users: Users,
    n: int,
    order: np.ndarray,
    defaults: np.ndarray,
    lots: np.ndarray,
) -> Lists:
    stored = (scores.indptr.astype(np.int64), scores.indices.astype(np.int32, copy=False))
    values = scores.data.astype(np.float32, copy=False)
    items, best = top_n_sparse(*stored, values, *users.left_out, order, defaults, lots, n)
    return {"item": items, "score": best}


def as_table(lists: Lists, users: Users, train: Ratings) -> pd.DataFrame:
    """user, rank, item and the other columns, with a row for each listed item."""
    listed = lists["item"] >= 0
    ids = np.array([NEW_USER]) if users.new else train.users.ids[users.rows]
    columns = {name: values[listed] for name, values in lists.items()}
    return pd.DataFrame(
        {
            "user": np.repeat(ids, listed.sum(axis=1)),
            "rank": np.broadcast_to(np.arange(1, listed.shape[1] + 1), listed.shape)[listed],
            "item": train.items.ids[columns.pop("item")],
            **columns,
        },
        copy=False,
    )
