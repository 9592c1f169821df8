"""Groups of users, to see whom a method serves, and of items, to see what it shows."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from poprec.arguments import checked_arguments
from poprec.data.ids import Column, Vocabulary, match_ids
from poprec.data.ratings import Ratings, checked_ratings
from poprec.data.readers.columns import positions_of
from poprec.errors import DataError, SettingsError
from poprec.evaluation.held_out import HeldOut
from poprec.models.popularity import in_head, ratings_ahead

Groups: TypeAlias = str | pd.Series

TASTES = ("niche", "mixed", "mainstream")
BANDS = ("top 20%", "20-40%", "40-60%", "60-80%", "last 20%")
"""Of items, from the most rated down. Each holds a fifth of the training ratings."""
MOST_GROUPS = 30


@checked_arguments
def user_groups(train: Ratings, by: Literal["popularity", "head"] = "popularity") -> pd.Series:
    """Each user's group: niche, mixed or mainstream, for the lowest 20%, middle 60% and top 20%.

    Args:
        by: "popularity" orders users by the mean popularity of the items that they rated (ours).
            "head" orders them by the share of head items among those, as published. Users with
            the same share are then ordered by the mean popularity.
    """
    keys = [profile_popularity(checked_ratings(train))]
    if by == "head":
        in_profile = np.bincount(train.user_rows, in_head(train)[train.item_rows])
        keys.append(in_profile / train.user_counts)
    share_below = (np.lexsort(keys).argsort() + 0.5) / len(train.users)
    groups = pd.Categorical.from_codes(np.digitize(share_below, [0.2, 0.8]), TASTES, ordered=True)
    return pd.Series(groups, index=pd.Index(train.users.ids, name="user"), name="group")


def profile_popularity(train: Ratings) -> np.ndarray:
    """For each user, the mean number of raters of the items that they rated."""
    return np.bincount(train.user_rows, train.item_counts[train.item_rows]) / train.user_counts


def user_members(groups: Groups, held_out: HeldOut) -> dict[str, np.ndarray]:
    """Each group's name, and a mask of the tested users in it.

    `groups` is "popularity" or "head" for `user_groups`, an attribute's name, or a Series by ID.
    """
    train = held_out.train
    if isinstance(groups, str) and groups in ("popularity", "head"):
        groups = user_groups(train, groups)  # type: ignore[arg-type]
    elif isinstance(groups, str):
        groups = train.user_attribute(groups)
    values = _by_row(groups, train.users, train.items).iloc[held_out.user_rows]
    return _members(values, "user")


def item_members(groups: Groups, train: Ratings) -> dict[str, np.ndarray]:
    """Each group's name, and how much each item belongs to it: a film of two genres is half in
    each. One entry past the last stands for the items that have no training rating.

    `groups` is "head" for the head and the tail, "popularity" for the BANDS, an attribute's name,
    or a Series by ID.
    """
    if isinstance(groups, str) and groups == "head":
        return head_and_tail(train)
    if isinstance(groups, str) and groups == "popularity":
        band = np.append(len(BANDS) * ratings_ahead(train) // len(train), len(BANDS) - 1)
        return {name: (band == at).astype(float) for at, name in enumerate(BANDS) if at in band}
    if isinstance(groups, str):
        shares, names = train.item_shares(groups), train.item_values(groups)
        _check_count(len(names), (shares.sum(axis=1) > 0).sum(), len(train.items), "item")
        members = dict(zip(map(_label, names), shares.toarray().T, strict=True))
    else:
        members = _members(_by_row(groups, train.items, train.users), "item")
    return {name: np.append(weights, 0.0) for name, weights in members.items()}


def head_and_tail(train: Ratings) -> dict[str, np.ndarray]:
    head = np.append(in_head(train), False)
    return {"head": head.astype(float), "tail": (~head).astype(float)}


def by_row(values: pd.Series, known: Vocabulary) -> pd.Series:
    """A Series by ID, as one by row of `known`, with NaN for the IDs that it lacks."""
    ids = Column.of(known.kind, values.index.dropna().to_series())
    if len(ids.ids) < len(values):
        raise DataError(f"The index of the Series must hold each {known.kind}'s ID once.")
    rows = match_ids(ids.ids, [known], "the groups", least=None)[0]
    return values[rows >= 0].set_axis(rows[rows >= 0]).reindex(range(len(known)))


def _by_row(groups: pd.Series, known: Vocabulary, other: Vocabulary) -> pd.Series:
    """Users and items are often both numbered from 1, so one can pass for the other."""
    if not isinstance(groups, pd.Series):
        raise TypeError(f"Groups are a name, or a Series by {known.kind} ID.")
    index = groups.index
    has_row_zero = index.dtype.kind == "i" and 0 in index and 0 not in known
    if index.name is None and (isinstance(index, pd.RangeIndex) or has_row_zero):
        raise DataError(
            f"These groups have pandas' row numbers, and must be indexed by {known.kind} ID, as "
            f'in table.set_index("{known.kind}")["kind"]. If the numbers are the IDs, say so with '
            f"groups.rename_axis({known.kind!r})."
        )

    def overlap(ids: Vocabulary) -> float:
        shared = np.count_nonzero(ids.find(groups.index) >= 0)
        return shared / (len(ids) + len(groups) - shared)

    name = [groups.index.name or ""]
    fits_other = positions_of(other.kind, name) or overlap(other) > max(overlap(known), 0.5)
    if fits_other and not positions_of(known.kind, name):
        raise DataError(
            f"These groups seem to be by {other.kind}, and must be by {known.kind}. If they are, "
            f"say so with groups.rename_axis({known.kind!r})."
        )
    return by_row(groups, known)


def _members(values: pd.Series, kind: str) -> dict[str, np.ndarray]:
    codes, names = pd.factorize(values, sort=True)
    _check_count(len(names), (codes >= 0).sum(), len(codes), kind)
    return {_label(name): codes == code for code, name in enumerate(names)}


def _check_count(count: int, grouped: int, total: int, kind: str) -> None:
    if count < 2:
        raise DataError(
            f"The groups put {grouped:,} of the {total:,} {kind}s in {count} group(s), and two are "
            f"needed. A Series of groups must be indexed by {kind} ID."
        )
    if count > MOST_GROUPS:
        raise SettingsError(
            f"There are {count:,} groups, and at most {MOST_GROUPS} are compared. Join some, "
            f"as with pd.qcut(train.{kind}_attribute(name), 4)."
        )


def _label(name: object) -> str:
    """A column of whole numbers turns to floats once it has a gap."""
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)
