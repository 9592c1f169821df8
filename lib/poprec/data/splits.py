"""Cutting ratings into a training and a test set."""

import datetime
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from poprec.arguments import Seed, checked_arguments
from poprec.data.ratings import Ratings, checked_ratings, is_in
from poprec.data.readers.times import SECONDS
from poprec.errors import DataError, SettingsError

SplitName = Literal["ra", "rb", "random", "latest", "time", "kfold", "uniform"]
Moment: TypeAlias = str | float | datetime.date | np.datetime64

_OPTIONS = {
    "random": {"count", "share"},
    "latest": {"count", "share"},
    "time": {"cut", "share"},
    "kfold": {"fold", "folds"},
    "uniform": {"count", "share"},
}
UNIFORM_COUNT = 4
"""As in the Adressa split of Wei et al."""


@checked_arguments
def split(
    ratings: Ratings,
    how: SplitName = "random",
    *,
    count: int | None = None,
    share: float | None = None,
    cut: Moment | None = None,
    fold: int | None = None,
    folds: int | None = None,
    seed: Seed = 0,
) -> tuple[Ratings, Ratings]:
    """Return (train, test). The test set is, by `how`:

    - "ra", "rb": each user's ratings 1-10 or 11-20 in file order, as in MovieLens 10M's script;
    - "random", "latest": `count` ratings or a `share` (default 0.2) of each user's, drawn at
      random or the newest; with both, whichever is fewer. The seed orders equal times;
    - "time": the pairs that first occur from `cut` on (a date, in UTC unless it has a zone, or
      a number: seconds, or as in a column that holds no dates), or in the newest `share` of the
      ratings. Training is the data as it stood then;
    - "kfold": part `fold` (from 0) of `folds` (default 5) even random parts of each user's;
    - "uniform": `count` (default 4) random ratings of each item that has more, or the count that
      comes nearest to a `share` of all ratings; with both, whichever is fewer.

    A user who would be left with no training rating stays wholly in training or, in the time
    split, is left out. Either is counted in `train.notes`. The uniform split draws another rating.
    """
    checked_ratings(ratings)
    check_options(how, count=count, share=share, cut=cut, fold=fold, folds=folds)
    rng = np.random.default_rng(seed)
    if how in ("ra", "rb"):
        held_out = _turns(ratings.user_rows) // 10 == (0 if how == "ra" else 1)
    elif how == "time":
        filtered, ratings = ratings, ratings.without_core()
        times = ratings.times_for("This split")
        start = np.quantile(times, 1 - (share or 0.2)) if cut is None else _start(ratings, cut)
        held_out = times >= start
    elif how == "uniform":
        count = _count_per_item(ratings.item_counts, count, share)
        held_out = _equal_draws(ratings, count, rng.permutation(len(ratings)))
    elif how == "kfold":
        # Users start at different folds, or fold 0 would get every remainder.
        first = rng.integers(folds or 5, size=len(ratings.users))[ratings.user_rows]
        position = _position_within_user(ratings, rng.permutation(len(ratings)))
        held_out = (position + first) % (folds or 5) == (fold or 0)
    else:
        order = rng.permutation(len(ratings))
        if how == "latest":
            order = order[np.argsort(-_times_that_differ(ratings)[order], kind="stable")]
        quota = _quota(ratings.user_counts, count, share)
        held_out = _position_within_user(ratings, order) < quota[ratings.user_rows]

    if how == "time":
        train, tested = _cut_in_time(filtered, ratings, start, held_out)
    else:
        emptied = np.bincount(ratings.user_rows[~held_out], minlength=len(ratings.users)) == 0
        tested = held_out & ~emptied[ratings.user_rows]
        train = ratings.subset(~tested)
        train.notes["users kept wholly in training"] = int(emptied.sum())
    if not tested.any():
        reason = "every user must keep one for training. Hold out fewer ratings"
        if how == "uniform":
            reason = f"no item has {count} to spare. Give a lower count"
        elif how == "time":
            reason = (
                "no user has different items on both sides of the cut. Move the cut (a date such "
                'as "2015-06-30", or seconds)'
            )
        raise DataError(
            f"The {how} split of {ratings.name} has no test rating, as {reason}, or use another "
            "split."
        )
    options = {"count": count, "share": share, "cut": cut, "fold": fold, "folds": folds}
    train.split_rule = {"how": how} | {k: v for k, v in options.items() if v is not None}
    if cut is not None:  # so that a validation set can take as large a part
        train.split_rule |= {"cut": str(cut), "share": float(held_out.mean())}
    test = ratings.subset(tested)
    train.training_set, train.test_popularity, test.training_set = None, None, train
    train.is_selection = False
    return train, test


def _cut_in_time(
    filtered: Ratings, ratings: Ratings, start: float, later: np.ndarray
) -> tuple[Ratings, np.ndarray]:
    """The training set from the `filtered` ratings, and which of the `later` ones are tested."""
    past = ratings.before(start)
    train = past if filtered is ratings or not len(past) else filtered.before(start)
    # Keeping a late user's ratings would train on the future.
    late = past.users.find(ratings.users.ids) < 0
    train.notes["users left out (joined after the cut)"] = int(late.sum())
    train.notes["ratings left out with them"] = int((later & late[ratings.user_rows]).sum())
    tested = later & (train.users.find(ratings.users.ids) >= 0)[ratings.user_rows]
    if ratings.log is not None:
        seen = is_in(past, ratings)
        train.notes["pairs repeated after the cut (not tested)"] = int((tested & seen).sum())
        tested &= ~seen
    return train, tested


def relative_popularity(train: Ratings, test: Ratings) -> float:
    """The mean training count of the test ratings' items, over that of the training ratings'."""
    counts = np.append(train.item_counts, 0)[train.items.find(test.items.ids)]
    usual = np.average(train.item_counts, weights=train.item_counts)
    return float(np.average(counts, weights=test.item_counts) / usual)


def as_split(
    train: Ratings, test: Ratings, names: tuple[str, str] | None = None
) -> tuple[Ratings, Ratings]:
    """A training and a test set that were made apart, checked and tied together."""
    if checked_ratings(test).training_set is checked_ratings(train):
        return train, test
    if train.training_set is test:
        raise DataError("The training set and the test set are swapped. Give train, then test.")
    check_disjoint(train, test, names)
    return train, test._with(training_set=train)


def check_disjoint(train: Ratings, test: Ratings, names: tuple[str, str] | None = None) -> None:
    """Refuse a test set that shares a user and item pair with the training set."""
    shared = is_in(train, test)
    if shared.any():
        at = shared.argmax()
        trained, tested = names or ("the training set", "the test set")
        raise DataError(
            f"{shared.sum():,} of the {len(test):,} user and item pairs in {tested} are also in "
            f"{trained}, first user {test.users.ids[test.user_rows[at]]} with item "
            f"{test.items.ids[test.item_rows[at]]}. A model must not be tested on what it was "
            "trained on: remove them from one of the two."
        )


def check_options(how: SplitName, **options: Moment | None) -> None:
    """Refuse options that make no sense for a split, before any data is read."""
    given: dict = {name: value for name, value in options.items() if value is not None}
    if unused := given.keys() - _OPTIONS.get(how, set()):
        raise SettingsError(f"The {how} split does not take {' or '.join(sorted(unused))}.")
    rules = {
        "count must be 1 or more": given.get("count", 1) >= 1,
        "share must lie between 0 and 1": 0 < given.get("share", 0.2) < 1,
        "folds must be 2 or more": given.get("folds", 5) >= 2,
        "fold must be from 0 to folds - 1": 0 <= given.get("fold", 0) < given.get("folds", 5),
        "give cut or share, not both": not {"cut", "share"} <= given.keys(),
    }
    for rule, holds in rules.items():
        if not holds:
            raise SettingsError(f"In the {how} split, {rule}.")
    if "cut" in given:
        _seconds(given["cut"])


def _quota(sizes: np.ndarray, count: int | None, share: float | None) -> np.ndarray:
    if share is None and count is not None:
        return np.full(len(sizes), count)
    return np.clip(np.floor(sizes * (share or 0.2) + 0.5), 1, count)


def _count_per_item(sizes: np.ndarray, count: int | None, share: float | None) -> int:
    if share is None:
        return count or UNIFORM_COUNT
    counts = np.arange(1, (count or sizes.max()) + 1)
    drawn = counts * (len(sizes) - np.searchsorted(np.sort(sizes), counts, side="right"))
    # Higher counts draw fewer ratings again, from the popular items alone.
    enough = np.argmax(drawn >= min(share * sizes.sum(), drawn.max()))
    return int(counts[np.abs(drawn[: enough + 1] - share * sizes.sum()).argmin()])


def _equal_draws(ratings: Ratings, count: int, order: np.ndarray) -> np.ndarray:
    """Each item's first `count` ratings in `order`, passing over any that a user must keep."""
    users, items = ratings.user_rows, ratings.item_rows
    free = (ratings.item_counts[items] > count) & (ratings.user_counts[users] > 1)
    while True:
        order = order[free[order]]
        free_of_item = np.bincount(items[order], minlength=len(ratings.items))
        drawn = order[(_turns(items[order]) < count) & (free_of_item[items[order]] >= count)]
        emptied = np.bincount(users[drawn], minlength=len(ratings.users)) == ratings.user_counts
        if not emptied.any():
            return np.bincount(drawn, minlength=len(ratings)) > 0
        needed = drawn[emptied[users[drawn]]]
        free[needed[_turns(users[needed]) == 0]] = False


def _position_within_user(ratings: Ratings, order: np.ndarray) -> np.ndarray:
    """For each rating, how many of its user's ratings come before it in `order`."""
    position = np.empty(len(order), dtype=np.int32)
    position[order] = _turns(ratings.user_rows[order])
    return position


def _turns(rows: np.ndarray) -> np.ndarray:
    """For each entry, how many equal ones come before it."""
    # Sorting row and place as one number is several times quicker than a stable sort by row.
    places = np.sort(rows.astype(np.int64) << 32 | np.arange(len(rows))) & 0xFFFFFFFF
    sizes = np.bincount(rows)
    turns = np.empty(len(rows), dtype=np.int32)
    turns[places] = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return turns


def _times_that_differ(ratings: Ratings) -> np.ndarray:
    times = ratings.times_for("This split")
    any_own = np.empty(len(ratings.users))
    any_own[ratings.user_rows] = times
    if (times == any_own[ratings.user_rows]).all():
        raise DataError(
            f"In {ratings.name} all of a user's ratings have the same time, so none is the "
            "latest. Use another split."
        )
    return times


def _start(ratings: Ratings, cut: Moment) -> float:
    """A cut, in the terms of `ratings.times`."""
    if isinstance(cut, Real):
        return float(cut) * SECONDS.get(ratings.time_unit or "", 1)
    ratings.times_for("A cut by date", in_seconds=True)
    return _seconds(cut)


def _seconds(cut: Moment) -> float:
    try:
        if isinstance(cut, str | datetime.date | np.datetime64):
            return float(pd.to_datetime(cut, format="ISO8601", utc=True).timestamp())
        return float(cut)
    except (TypeError, ValueError):
        raise SettingsError(
            f"cut must be a date like '2015-06-30' or seconds, not {cut!r}."
        ) from None
