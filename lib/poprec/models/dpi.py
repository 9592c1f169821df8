"""The Domain Popularity Index: for everyone, within a user group, or within an item domain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.ratings import Ratings, with_values
from poprec.errors import DataError, SettingsError
from poprec.models.decay import decayed_weights, times_power
from poprec.models.users import Users

DAMPING = 100.0
"""m: how many positive preferences, spread like everyone's, are added to each user group's."""


def plain_dpi(train: Ratings) -> np.ndarray:
    """DPI(i) = positive preferences for i / all positive preferences  (Saia, Eq. 2)."""
    return train.positive_counts / max(1, train.positive_counts.sum())


def dpi(
    train: Ratings,
    by: str | None = None,
    *,
    user: Any = None,
    damping: float = DAMPING,
    half_life: float | None = None,
) -> pd.Series | pd.DataFrame:
    """Each item's share of all positive preferences (Saia, Eq. 2), by item ID.

    `by` names an attribute of users or of items, and gives a column for each of its values: the
    DPI within that group or domain (ours). Add a `user` for the one DPI that re-ranks their list.
    With a `half_life`, a preference loses half of its weight with every so many days before the
    newest one (ours).
    """
    index = BlendedDpi.of(train, by, damping, half_life)
    items = pd.Index(train.items.ids, name="item")
    if by is None or user is not None:
        values = index.overall
        if user is not None:
            values = index.blended(Users.known(train, [user]), np.arange(len(items))[None])[0]
        return pd.Series(times_power(values, index.exponents), index=items, name="dpi")
    table, cells = np.outer(index.overall, index.shortfall), index.within.tocoo()
    table[cells.coords] += cells.data  # in place, as there may be thousands of columns
    table *= np.exp2(index.exponents)[:, None]
    return pd.DataFrame(table, index=items, columns=index.values.rename(by), copy=False)


@dataclass(frozen=True)
class BlendedDpi:
    """Each user's DPI, as a blend of the DPIs within an attribute's values.

    The DPI within a value is its column of `within`, plus `overall` times its `shortfall` from 1.
    Each item's row of both is still to be multiplied by 2^exponent, as in `decayed_weights`.
    """

    train: Ratings
    overall: np.ndarray
    exponents: np.ndarray
    values: pd.Index
    within: sparse.csr_array | sparse.csc_array
    """Items x values."""
    groups: sparse.csr_array | None = None
    """Users x values, for an attribute of users."""
    domains: sparse.csr_array | None = None
    """Items x values, for an attribute of items."""

    @classmethod
    def of(cls, train: Ratings, by: str | None, damping: float, half_life: float | None) -> Self:
        if not 0 <= damping < np.inf:
            raise SettingsError(f"damping must be 0 or more, not {damping}.")
        counts, exponents, weights = train.positive_counts, np.zeros(len(train.items)), None
        overall, decay = plain_dpi(train), np.ones(len(counts))
        if half_life is not None:
            weights, exponents = decayed_weights(train, half_life, train.is_positive)
            counts = np.bincount(train.item_rows[train.is_positive], weights, len(counts))
            exponents -= exponents.max()
            decay = np.exp2(exponents)
            overall = counts / max(1, (counts * decay).sum())
        common = (train, overall, exponents)
        if by is None:
            return cls(*common, pd.Index([]), sparse.csr_array((len(counts), 0)))
        if _is_of_users(train, by):
            groups, values = _groups(train, by)
            positives = _weighted_positives(train, weights) @ groups
            within = _column_shares(positives, damping, decay).tocsc()
            return cls(*common, values, within, groups=groups)
        domains, values = _domains(train, by)
        positives = sparse.diags_array(counts.astype(np.float64)) @ domains
        return cls(*common, values, _column_shares(positives, 0, decay), domains=domains)

    @cached_property
    def shortfall(self) -> np.ndarray:
        return _rest(np.exp2(self.exponents) @ self.within)

    def of_pools(self, users: Users, items: np.ndarray) -> np.ndarray:
        """The DPI of `items`, which holds a row of item rows for each user.

        With a half-life each row has a scale of its own, so that a pool of old items has a DPI too.
        """
        if not self.exponents.any():
            return self.blended(users, items)
        exponents = self.exponents[items]
        return self.blended(users, items) * np.exp2(exponents - exponents.max(-1, keepdims=True))

    def blended(self, users: Users, items: np.ndarray) -> np.ndarray:
        """The DPI of `items` before it is multiplied by 2^exponent."""
        size = items.shape[-1]
        own: np.ndarray = np.zeros(items.size)
        if self.domains is not None:
            blend = _positives(self.train, users.stars) @ self.domains
            blend.data *= np.repeat(1 / np.maximum(blend.sum(axis=1), 1e-9), np.diff(blend.indptr))
            blend.sort_indices()
            cells = self.within[items.ravel()].tocoo()
            if cells.nnz:
                weights = blend[cells.row // size, cells.col]
                own = np.bincount(cells.row, weights * cells.data, items.size)
        elif self.groups is not None and not users.new:
            blend = self.groups[users.rows]
            if blend.nnz:  # Only the user's own group is looked up, as there may be thousands.
                grouped = np.repeat(np.diff(blend.indptr) > 0, size)
                own[grouped] = self.within[items.ravel()[grouped], np.repeat(blend.indices, size)]
        else:
            return self.overall[items]
        left = _rest(blend @ (1 - self.shortfall)).reshape(*items.shape[:-1], 1)
        return own.reshape(items.shape) + left * self.overall[items]


def _is_of_users(train: Ratings, by: str) -> bool:
    users, items = ([] if info is None else [*info] for info in (train.user_info, train.item_info))
    if by in users and by in items:
        raise DataError(f"Both users and items have the attribute {by!r}; rename one of them.")
    if by not in users + items:
        raise DataError(
            f"{train.name} has no attribute {by!r}. Its users have {users or 'none'} and its items "
            f"{items or 'none'}; they come from user_info= and item_info=."
        )
    return by in users


def _groups(train: Ratings, by: str) -> tuple[sparse.csr_array, pd.Index]:
    """Users x groups, and the groups' names. A user with no value is in none."""
    codes, values = pd.factorize(train.user_attribute(by), sort=True)
    known = np.flatnonzero(codes >= 0)
    shape = (len(codes), len(values))
    return sparse.csr_array((np.ones(len(known)), (known, codes[known])), shape), values


def _domains(train: Ratings, by: str) -> tuple[sparse.csr_array, pd.Index]:
    """Items x domains, and the domains' names. Items with no value form one more, named NaN."""
    shares, values = train.item_shares(by), train.item_values(by)
    unknown = np.diff(shares.indptr) == 0
    if not unknown.any():
        return shares, values
    extra = sparse.csr_array(unknown[:, None].astype(np.float64))
    names = values.astype(object).insert(len(values), np.nan)
    return sparse.hstack([shares, extra], format="csr"), names


def _positives(train: Ratings, stars: sparse.csr_array) -> sparse.csr_array:
    ones = (stars.data >= train.scale.positive_stars).astype(np.float64)
    return with_values(stars, ones)


def _weighted_positives(train: Ratings, weights: np.ndarray | None) -> sparse.sparray:
    """Items x users: the weight of each positive preference, by default 1."""
    if weights is None:
        return _positives(train, train.matrix).T
    cells = (train.item_rows[train.is_positive], train.user_rows[train.is_positive])
    return sparse.csr_array((weights, cells), train.matrix.shape[::-1])


def _column_shares(counts: sparse.sparray, damping: float, decay: np.ndarray) -> sparse.csr_array:
    """A column whose total has decayed to nearly nothing is left empty, as if it had no counts."""
    totals = decay @ counts + damping
    return (counts @ sparse.diags_array(1 / np.where(totals > 1e-250, totals, np.inf))).tocsr()


def _rest(shares: np.ndarray) -> np.ndarray:
    """1 − shares, where rounding leaves no crumbs that `scaled` could blow up."""
    return np.where(shares > 1 - 1e-9, 0, 1 - shares)
