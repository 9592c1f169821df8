"""What people have in memory, as a table."""

from collections.abc import Mapping, Set
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from poprec.data.readers.columns import Columns, positions_of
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
        if columns or (
            len(data) <= MAX_COLUMNS
            and positions_of("user", [*data])
            and positions_of("item", [*data])
        ):
            return frame_table(pd.DataFrame(data), name)  # Its keys are columns, and no users.
        return _users_table(data, name)
    raise DataError(
        "Ratings takes a table of pandas, polars or Arrow, a SciPy sparse matrix, or "
        f"{{user: items}}; not {type(data).__name__}. For a file, use read_ratings."
    )


def _matrix_table(matrix: Any, name: str, zero_is_clear: bool) -> Table:
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    cells = matrix.tocoo()
    if not (zero_is_clear or cells.data.all()):
        raise DataError(
            f"The matrix of {name} stores zeros. If they mean no rating, give missing=0. If they "
            "are ratings, give the scale, as in scale=(0, 5)."
        )
    frame = pd.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data})
    return Table(frame, name, "stored value")


def _users_table(users: Mapping[Any, Any], name: str) -> Table:
    rated = any(isinstance(own, Mapping) for own in users.values())
    frame: dict[str, list[Any]] = {"user": [], "item": [], "rating": []}
    for user, own in users.items():
        if not is_list_like(own) or (rated and not isinstance(own, Mapping)):
            raise DataError(
                f"In {name}, the user {user!r} has {own!r:.60}. Give every user a list of items, "
                "or every user {item: rating}."
            )
        items = sorted(own, key=str) if isinstance(own, Set) else list(own)
        frame["user"] += [user] * len(items)
        frame["item"] += items
        frame["rating"] += own.values() if rated else []
    if not rated:
        del frame["rating"]
    return Table(pd.DataFrame(frame, dtype=object), name, "pair")
