"""What people have in memory, as a table."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from poprec.data.readers.columns import ROLES, Columns, header_score
from poprec.data.readers.tables import MAX_COLUMNS, Table, frame_table, in_pandas
from poprec.errors import DataError


def memory_table(data: Any, name: str, columns: Columns, zero_is_clear: bool) -> Table:
    """`zero_is_clear` if the options say whether a matrix's stored 0 is a rating."""
    data = in_pandas(data)
    if isinstance(data, pd.DataFrame):
        return frame_table(data, name)
    if sparse.issparse(data) and data.ndim == 2:
        return _matrix_table(data, name, zero_is_clear)
    if isinstance(data, Mapping):
        if columns or _has_column_names(data):
            return frame_table(pd.DataFrame(data), name)
        if _could_be_columns(data):
            raise DataError(
                f"In {name}, the keys {list(data)} may be columns or users. Name columns, as in "
                'columns="user=NAME,item=NAME". Give users sets of items, or use a DataFrame.'
            )
        return _users_table(data, name)
    raise DataError(
        "Ratings takes a table of pandas, polars or Arrow, a SciPy sparse matrix, or "
        f"{{user: items}}; not {type(data).__name__}. For a file, use read_ratings."
    )


def _has_column_names(data: Mapping[Any, Any]) -> bool:
    """Among many keys, one known name may be that of a user."""
    enough = 1 if len(data) <= len(ROLES) else 2
    return len(data) <= MAX_COLUMNS and header_score([*data], None) >= enough


def _could_be_columns(data: Mapping[Any, Any]) -> bool:
    """A few names with equally many rows, as lists or as pandas' to_dict numbers them."""
    if not (1 < len(data) <= 20 and all(isinstance(key, str) for key in data)):
        return False
    rows = [
        len(own) if isinstance(own, Sequence | np.ndarray | dict) else 0 for own in data.values()
    ]
    numbered = all([*own] == [*range(len(own))] for own in data.values() if isinstance(own, dict))
    return numbered and min(rows) == max(rows) > len(data)


def _matrix_table(matrix: Any, name: str, zero_is_clear: bool) -> Table:
    cells = matrix.tocoo()  # a cell that is stored twice is a repeated row, and no sum
    if not (zero_is_clear or cells.data.all()):
        raise DataError(
            f"The matrix of {name} stores zeros. If they mean no rating, give missing=0. If they "
            "are ratings, give the scale, as in scale=(0, 5)."
        )
    frame = pd.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data})
    by_row = np.argsort(cells.row.astype(np.int64) * cells.shape[1] + cells.col, kind="stable")
    return Table(frame.iloc[by_row], name, "stored value")


def _users_table(users: Mapping[Any, Any], name: str) -> Table:
    rated = any(isinstance(own, Mapping) for own in users.values())
    frame: dict[str, list[Any]] = {"user": [], "item": [], "rating": []}
    for user, own in users.items():
        # A Series may hold items, or ratings with the items in its index.
        is_items = is_list_like(own) and not isinstance(own, pd.Series | pd.DataFrame)
        if not (isinstance(own, Mapping) if rated else is_items):
            raise DataError(
                f"In {name}, the user {user!r} has a value of type {type(own).__name__}. Give "
                "every user a list of items, or every user a dict {item: rating}."
            )
        items = sorted(own, key=str) if isinstance(own, Set) else list(own)
        frame["user"] += [user] * len(items)
        frame["item"] += items
        frame["rating"] += own.values() if rated else []
    if not rated:
        del frame["rating"]
    return Table(pd.DataFrame(frame, dtype=object), name, "pair")
