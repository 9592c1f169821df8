"""A set of ratings under the user's own IDs."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.checks import check_table, make_scale, titles_by_id
from poprec.data.columns import Columns
from poprec.data.ids import Vocabulary, as_series
from poprec.data.scale import Scale
from poprec.data.tables import frame_table
from poprec.errors import DataError


class Ratings:
    """Ratings in file order, with at most one per user and item.

    Args:
        frame: user, item, rating and optionally a time, found by their column names.
        columns: which column is which, where the names do not say.
        scale: the lowest and highest possible rating; by default the range observed.
        positive: the rating from which a preference is positive; by default the midpoint.
        titles: item ID to title, for display.
        name: what figures and tables call the data.
    """

    name: str
    scale: Scale
    users: Vocabulary
    items: Vocabulary
    user_rows: np.ndarray
    item_rows: np.ndarray
    values: np.ndarray
    """The ratings as given."""
    times: np.ndarray | None
    """Seconds since 1970, or None."""
    time_problem: str | None
    """Why the times that were given cannot be put in order, for a split that needs them."""
    titles: dict[str, str]
    """Item ID, as text, to title."""
    notes: dict[str, int | str]
    """How the ratings were read or split: rows skipped, duplicates dropped and the like."""

    def __init__(
        self,
        frame: pd.DataFrame,
        *,
        columns: Columns = None,
        scale: tuple[float, float] | None = None,
        positive: float | None = None,
        titles: Mapping[Any, str] | None = None,
        name: str = "ratings",
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise DataError(
                f"Ratings takes a pandas DataFrame, not {type(frame).__name__}. "
                "For a file, use read_ratings."
            )
        vars(self).update(check_table(frame_table(frame, name), columns, scale))
        self.name = name
        self.scale = make_scale(self.values, scale, positive, name)
        self.titles = titles_by_id(titles)

    @classmethod
    def from_parts(cls, **parts: Any) -> Self:
        """Assemble ratings from attributes that have been checked already."""
        ratings = cls.__new__(cls)
        vars(ratings).update(parts)
        return ratings

    def subset(self, keep: np.ndarray) -> Self:
        """The ratings that a mask keeps, on the same scale. IDs left with no rating are dropped."""
        users, user_rows = self.users.compact(self.user_rows[keep])
        items, item_rows = self.items.compact(self.item_rows[keep])
        return self.from_parts(
            name=self.name,
            scale=self.scale,
            users=users,
            items=items,
            user_rows=user_rows,
            item_rows=item_rows,
            values=self.values[keep],
            times=None if self.times is None else self.times[keep],
            time_problem=self.time_problem,
            titles=self.titles,
            notes={},
        )

    def of_users(self, users: Any) -> Self:
        """The ratings of those of `users` who have any."""
        return self.subset(np.isin(self.user_rows, self.users.find(users)))

    def sample_users(self, count: int | None, seed: int = 0) -> Self:
        """The ratings of a seeded sample of users; all of them if there are no more than that."""
        if count is None or count >= len(self.users):
            return self
        chosen = np.random.default_rng(seed).choice(len(self.users), count, replace=False)
        return self.of_users(self.users.ids[chosen])

    def typical_user(self) -> Any:
        """The ID of a user with the median number of ratings, as an example chosen by rule."""
        row = np.argsort(self.user_counts, kind="stable")[len(self.users) // 2]
        return self.users.ids[[row]].tolist()[0]

    def history(self, user: Any) -> pd.DataFrame:
        """One user's item, title and rating, from the highest rating down."""
        own = self.user_rows == self.users.rows(user)[0]
        items = self.items.ids[self.item_rows[own]]
        table = {"item": items, "title": self.title_of(items), "rating": self.values[own]}
        return pd.DataFrame(table).sort_values(
            "rating", ascending=False, kind="stable", ignore_index=True
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def stars(self) -> np.ndarray:
        return self.scale.to_stars(self.values)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Users x items, in stars. A stored zero is a rating."""
        shape = (len(self.users), len(self.items))
        return sparse.csr_array((self.stars, (self.user_rows, self.item_rows)), shape=shape)

    @cached_property
    def rated(self) -> sparse.csr_array:
        """Users x items: 1 for each rating."""
        return as_ones(self.matrix)

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.item_rows, minlength=len(self.items))

    @cached_property
    def user_counts(self) -> np.ndarray:
        return np.bincount(self.user_rows, minlength=len(self.users))

    @cached_property
    def is_positive(self) -> np.ndarray:
        return self.stars >= self.scale.positive_stars

    @cached_property
    def positive_counts(self) -> np.ndarray:
        """Positive preferences per item."""
        return np.bincount(self.item_rows[self.is_positive], minlength=len(self.items))

    @property
    def density(self) -> float:
        return len(self) / max(1, len(self.users) * len(self.items))

    def title_of(self, items: Any) -> list[str]:
        """Each item's title, or its ID where there is none."""
        return [self.titles.get(str(item), str(item)) for item in as_series(items)]

    def to_frame(self) -> pd.DataFrame:
        """user, item, rating (and timestamp, in seconds), with the user's own IDs."""
        frame = pd.DataFrame(
            {
                "user": self.users.ids[self.user_rows],
                "item": self.items.ids[self.item_rows],
                "rating": self.values,
            }
        )
        return frame if self.times is None else frame.assign(timestamp=self.times)

    def checksum(self) -> str:
        """A SHA-256 of everything that a result can depend on."""
        names = (self.users.ids.tolist(), self.items.ids.tolist(), self.scale, self.titles)
        digest = hashlib.sha256(repr(names).encode())
        for column in (self.user_rows, self.item_rows, self.values, self.times):
            if column is not None:
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    def summary(self) -> dict[str, int | str]:
        return {
            "ratings": len(self),
            "users": len(self.users),
            "items": len(self.items),
            "density": f"{self.density:.2%}",
            "scale": str(self.scale),
            **self.notes,
        }

    def __repr__(self) -> str:
        facts = "; ".join(f"{key}: {value}" for key, value in self.summary().items())
        return f"<Ratings {self.name!r}: {facts}>"

    def _repr_html_(self) -> str:
        return pd.DataFrame([self.summary()], index=[self.name]).to_html()


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same cells with other values. Unlike arithmetic on the matrix, this keeps zeros."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def as_ones(matrix: sparse.csr_array) -> sparse.csr_array:
    return with_values(matrix, np.ones_like(matrix.data))


def checked_ratings(ratings: object) -> Ratings:
    if not isinstance(ratings, Ratings):
        kind = type(ratings).__name__
        raise TypeError(f"Expected Ratings, not {kind}. Wrap a DataFrame as poprec.Ratings(frame).")
    return ratings
