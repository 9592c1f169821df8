"""The users whom a model is asked about, as rows of a matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.ratings import Ratings, as_ones
from poprec.errors import DataError


@dataclass(frozen=True)
class Users:
    """A block of users to score. Columns are the items of the training data, in order."""

    source: sparse.csr_array
    rows: np.ndarray
    new: bool = False
    """True if `source` is not the training matrix, so that `rows` mean nothing to the model."""
    barred: sparse.csr_array | None = None
    """In a feedback loop, a cell for each item that was rated or shown."""

    @classmethod
    def known(cls, train: Ratings, ids: Any = None) -> Self:
        """Users of the training data by their IDs, each once; by default all of them."""
        rows = np.arange(len(train.users)) if ids is None else pd.unique(train.users.rows(ids))
        return cls(train.matrix, rows.astype(np.int64))

    @classmethod
    def newcomer(cls, train: Ratings, ratings: Mapping[Any, float] | Iterable[Any]) -> Self:
        """One user who gave `ratings`, item to rating. With implicit data only the items count."""
        items, scale = train.items.rows(ratings), train.scale
        if train.implicit or not len(items):
            stars = np.full(len(items), train.stars[0])
        elif isinstance(ratings, Mapping):
            values = np.array(list(ratings.values()), dtype=np.float64)
            if not np.all((scale.low <= values) & (values <= scale.high)):
                raise DataError(f"Ratings must lie from {scale.low:g} to {scale.high:g}.")
            stars = scale.to_stars(values)
        else:
            raise DataError("Give a new user's ratings as a dict from item to rating.")
        if len(set(items)) < len(items):
            raise DataError("A new user may rate each item only once.")
        cells = (stars, (np.zeros_like(items), items))
        profile = sparse.csr_array(cells, shape=(1, len(train.items)))
        return cls(profile, np.zeros(1, np.int64), new=True)

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, which: slice | np.ndarray) -> "Users":
        return Users(self.source, self.rows[which], self.new, self.barred)

    @property
    def left_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the kernels: the rows, indptr and indices of the items that no list may hold."""
        cells = self.source if self.barred is None else self.barred
        return self.rows, cells.indptr, cells.indices

    @cached_property
    def stars(self) -> sparse.csr_array:
        """Their ratings, in stars."""
        return self.source[self.rows]

    @cached_property
    def rated(self) -> sparse.csr_array:
        """1 for each item that they rated."""
        return as_ones(self.stars)
