"""The one check of lists, which every function that takes them goes through."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from poprec.data.ids import LEAST_MATCHING, Column, match_ids
from poprec.data.ranking import PADDING_ITEM, PADDING_SCORE, best_first
from poprec.data.ratings import Ratings, checked_ratings
from poprec.data.readers.columns import positions_of
from poprec.errors import DataError, SettingsError
from poprec.kernels.lists import arrange, look_up

LONGEST_LIST = 10_000_000


@dataclass(frozen=True)
class Located:
    """For each entry, its user's and its item's row in some ratings (or -1), and its stars there
    (or NaN)."""

    users: np.ndarray
    items: np.ndarray
    stars: np.ndarray


@dataclass(frozen=True)
class CheckedLists:
    """Lists that passed the check. Each array has one entry for each listed item."""

    users: Column
    items: Column
    ranks: np.ndarray
    order: np.ndarray
    """The entries by user, then rank."""
    scores: pd.Series | None
    in_train: Located | None
    in_test: Located | None


def check_lists(
    frame: pd.DataFrame,
    at: ArrayLike = 1,
    *,
    train: Ratings | None = None,
    test: Ratings | None = None,
    lists_rated: bool = False,
) -> CheckedLists:
    """Read a frame of user, item, and rank or score, refusing what would give a wrong number.

    `train` defaults to the training set that `test` was held out from. `lists_rated` allows its
    pairs in the lists.
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"Lists are a DataFrame of user, item and rank, not {type(frame).__name__}."
        )
    if (longest := cutoffs_of(at)[-1]) > frame.attrs.get("n", np.inf):
        raise SettingsError(f"Lists of {frame.attrs['n']} items cannot be cut at {longest}.")
    if train is None and test is not None:
        train = checked_ratings(test).training_set
    parts = {"train": train, "test": test}
    sets = {part: checked_ratings(each) for part, each in parts.items() if each is not None}
    columns = _without_padding(_columns(frame), list(sets.values()))
    users, items = (Column.of(kind, columns[kind]) for kind in ("user", "item"))
    if "rank" in columns:
        ranks = _numbers(columns["rank"], users)
    else:
        order = best_first(users, items, _numbers(columns["score"], users).astype(np.float64))
        ranks, grouped = np.empty_like(order), users.codes[order]
        ranks[order] = np.arange(len(order)) - np.searchsorted(grouped, grouped) + 1
    ranks, order = _arranged(users, items, ranks)

    found = _locate(users, items, order, sets) if sets else {}
    is_checked = "train" in found and not lists_rated
    if is_checked and (rated := np.isfinite(found["train"].stars)).any():
        raise DataError(
            f"{rated.sum():,} listed items were rated by their user in the training set, such as "
            f"item {items.at(rated.argmax())} for user {users.at(rated.argmax())}. Check that the "
            "lists are for this split, and that they use the ratings' own IDs. Leave rated items "
            "out, as poprec.Scores does. If the model learned from other ratings, pass those as "
            "train=."
        )
    return CheckedLists(users, items, ranks, order, columns.get("score"), *map(found.get, parts))


def cutoffs_of(at: ArrayLike) -> np.ndarray:
    """The list lengths, each once and in ascending order."""
    cutoffs = np.asarray(at[: LONGEST_LIST + 1] if isinstance(at, range) else at)
    is_whole = cutoffs.size and cutoffs.dtype.kind in "iu"
    if not (is_whole and 1 <= cutoffs.min() <= cutoffs.max() <= LONGEST_LIST):
        raise SettingsError(
            f"Lists are cut at whole numbers from 1 to {LONGEST_LIST:,}, not at {at!r:.60}."
        )
    return np.unique(cutoffs)


def _locate(
    users: Column, items: Column, order: np.ndarray, sets: dict[str, Ratings]
) -> dict[str, Located]:
    # Lists may be for new users, and a test set alone may rightly hold none of the listed items.
    least_items = LEAST_MATCHING if "train" in sets else None
    least_users = (least_items or 0.1) if "test" in sets else None
    user_rows, item_rows = (
        match_ids(column.ids, known, "the lists", least, np.bincount(column.codes))
        for column, known, least in (
            (users, [each.users for each in sets.values()], least_users),
            (items, [each.items for each in sets.values()], least_items),
        )
    )
    if "test" in sets and len(order) and (user_rows[-1] < 0).all():
        raise DataError("None of the users of the lists is in the test set.")
    found = {}
    for at, (part, ratings) in enumerate(sets.items()):
        rows, matrix = (user_rows[at][users.codes], item_rows[at][items.codes]), ratings.matrix
        stars = look_up(order, *rows, matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])
        found[part] = Located(*rows, stars)
    return found


def _without_padding(columns: dict[str, pd.Series], sets: list[Ratings]) -> dict[str, pd.Series]:
    items = columns["item"]
    spelt = [int(PADDING_ITEM), PADDING_ITEM] if items.dtype.kind == "O" else [int(PADDING_ITEM)]
    padding = items.isin(spelt).to_numpy(bool, copy=True)
    if padding.any() and any(PADDING_ITEM in each.items for each in sets):
        padding[:] = False
    if "score" in columns:
        scores = pd.to_numeric(columns["score"], errors="coerce")
        padding |= scores.to_numpy(np.float64, na_value=np.nan) < PADDING_SCORE
    return {role: cells[~padding] for role, cells in columns.items()} if padding.any() else columns


def _columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    names, columns = frame.columns.tolist(), {}
    for role in ("user", "item", "rank", "score"):
        fits = [name for name in names if name == role] or [
            names[at] for at in positions_of(role, names)
        ]
        if len(fits) == 1:
            columns[role] = frame[fits[0]]
    if not ({"user", "item"} <= columns.keys() and columns.keys() & {"rank", "score"}):
        raise DataError(
            "Lists need one column each for user, item, and rank or score. These have "
            f"{', '.join(map(repr, names)) or 'none'}."
        )
    return columns


def _numbers(column: pd.Series, users: Column) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        return column.to_numpy()
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (bad := np.isnan(numbers)).any():
        raise DataError(
            f"The list of user {users.at(bad.argmax())} has a {column.name} that is not a number: "
            f"{column.iloc[bad.argmax()]}."
        )
    return numbers


def _arranged(users: Column, items: Column, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranks as whole numbers, and the entries in order, if each list is well formed."""
    whole = given
    if given.dtype.kind == "f":
        whole = np.where((given == given.round()) & (np.abs(given) <= len(given)), given, 0)
    ranks = np.array(whole, np.int64)
    order, misranked, repeated = arrange(users.codes, ranks, items.codes, len(items.ids))
    if misranked >= 0:
        own = np.sort(given[users.codes == users.codes[misranked]])
        shown = ", ".join(f"{rank:g}" for rank in own[:12]) + (", ..." if len(own) > 12 else "")
        raise DataError(
            "Each list must hold the ranks 1, 2, 3, ... with no gap and each only once, but user "
            f"{users.at(misranked)} has {shown}. Number them anew, or give scores and no ranks."
        )
    if repeated >= 0:
        raise DataError(
            f"Each list must hold an item only once, but user {users.at(repeated)} has item "
            f"{items.at(repeated)} again."
        )
    return ranks, order
