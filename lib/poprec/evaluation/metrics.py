"""Accuracy of lists and of predicted ratings, against held-out ratings."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from poprec.data.ratings import Ratings, checked_ratings
from poprec.data.scale import DISLIKED_STARS, LIKED_STARS
from poprec.errors import DataError, SettingsError
from poprec.models.base import Predictor
from poprec.models.svdpp import SVDpp

Relevant = Literal["all", "positive", "liked"]

RANKING_METRICS = ["precision", "recall", "ndcg", "map", "mrr", "hit_rate"]


def user_metrics(
    lists: pd.DataFrame, test: Ratings, at: int | Sequence[int] = 10, relevant: Relevant = "all"
) -> pd.DataFrame:
    """One row for each test user and each n in `at`.

    The ranking metrics are NaN for a user with no relevant test item, and 0 for one with no list.
    `rated` counts the listed items that the user rated in the test set at all, and `disliked`
    those of them below three stars.
    """
    cutoffs = np.unique(at)
    lowest = {"all": -np.inf, "positive": test.scale.positive_stars, "liked": LIKED_STARS}
    if relevant not in lowest:
        raise SettingsError(f"relevant must be one of {', '.join(lowest)}, not {relevant!r}.")
    check_cutoffs(lists, cutoffs)
    if not len(checked_ratings(test)):
        raise DataError("The test set is empty.")
    stars, listed = _test_stars(lists, test, int(cutoffs.max()))
    wanted = np.bincount(test.user_rows, test.stars >= lowest[relevant])
    wanted = np.where(wanted > 0, wanted, np.nan)
    hit = stars >= lowest[relevant]
    ranks = np.arange(1, len(hit) + 1)[:, None]
    discounts = 1 / np.log2(ranks + 1)

    def up_to(values: np.ndarray) -> np.ndarray:
        """Cutoffs x users: the sums over the ranks up to each cutoff."""
        return np.array([values[:n].sum(axis=0) for n in cutoffs])

    hits, length = up_to(hit), up_to(listed)
    most = np.fmin(np.nan_to_num(wanted, nan=1), cutoffs[:, None]).astype(int)
    ideal = np.cumsum(1 / np.log2(np.arange(most.max()) + 2))[most - 1]
    measured = {
        "precision": hits / np.maximum(length, 1),
        "recall": hits / wanted,
        "ndcg": up_to(hit * discounts) / ideal,
        "map": up_to(hit * hit.cumsum(axis=0) / ranks) / wanted,
        "mrr": (hits > 0) / (hit.argmax(axis=0) + 1),
        "hit_rate": hits > 0,
    }
    columns = {
        "user": test.users.ids,
        "n": cutoffs[:, None],
        "length": length,
        "hits": hits,
        **{name: np.where(np.isnan(wanted), np.nan, values) for name, values in measured.items()},
        "rated": up_to(np.isfinite(stars)),
        "disliked": up_to(stars < DISLIKED_STARS),
    }
    return pd.DataFrame(
        {name: np.broadcast_to(values, hits.shape).ravel() for name, values in columns.items()}
    )


def evaluate(
    lists: pd.DataFrame, test: Ratings, at: int | Sequence[int] = 10, relevant: Relevant = "all"
) -> pd.DataFrame:
    """One row for each n in `at`: the means over users with a relevant test item.

    `relevant` is "all" test items (Saia, Eq. 4), the "positive" ones, or the "liked" ones (four
    stars or more). A user with no list scores 0 and is counted in `users_without_list`; to judge
    some users only, pass `test.of_users(...)`. `disliked_share` is the part of all recommended
    test items that got fewer than three stars.
    """
    per_user = user_metrics(lists, test, at, relevant)
    per_user["unserved"] = (per_user["length"] == 0) & per_user["recall"].notna()
    by_n = per_user.groupby("n")
    means = by_n[RANKING_METRICS].mean()
    return means.assign(
        disliked_share=by_n["disliked"].sum() / by_n["rated"].sum(),
        users=by_n["recall"].count(),
        users_without_list=by_n["unserved"].sum(),
    ).reset_index()


def check_cutoffs(lists: pd.DataFrame, at: ArrayLike) -> None:
    """Lists made for a smaller n would pass for those of users with few candidates."""
    if np.min(at) < 1 or np.max(at) > lists.attrs.get("n", np.inf):
        raise SettingsError(f"Lists of {lists.attrs.get('n', 'n')} items cannot be cut at {at!s}.")


def pair_errors(model: Predictor, test: Ratings) -> pd.DataFrame:
    """The model's `predictions` for the test pairs, each with its absolute error."""
    if not isinstance(model, Predictor):
        raise SettingsError(f"{type(model).__name__} ranks items, but predicts no ratings.")
    checked_ratings(test)
    pairs = model.predictions(test.users.ids[test.user_rows], test.items.ids[test.item_rows])
    return pairs.assign(error=np.abs(pairs["prediction"] - test.values))


def rating_errors(model: Predictor, test: Ratings) -> dict[str, float]:
    """MAE and RMSE of clipped predictions, and the share of pairs that fell back on a mean."""
    pairs = pair_errors(model, test)
    return {
        "mae": float(pairs["error"].mean()),
        "rmse": float(np.sqrt(np.square(pairs["error"]).mean())),
        "fallback_share": float(pairs["fallback"].mean()),
    }


def learning_curve(model: SVDpp, train: Ratings, test: Ratings) -> pd.DataFrame:
    """Fit `model`, taking its RMSE after each epoch: epoch, train, test.

    Each is taken on the ratings of at most 2,000 seeded users, as a curve needs no more.
    """
    parts = {"train": train.sample_users(2000), "test": test.sample_users(2000)}
    return pd.DataFrame(
        {"epoch": epoch}
        | {name: rating_errors(model, part)["rmse"] for name, part in parts.items()}
        for epoch in model.fit_epochs(train)
    )


def _test_stars(lists: pd.DataFrame, test: Ratings, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Ranks x test users: the test rating of each listed item or NaN, and whether one is listed."""
    users, ranks = test.users.find(lists["user"]), lists["rank"].to_numpy(np.int64) - 1
    kept = (users >= 0) & (ranks < n)
    users, ranks, items = users[kept], ranks[kept], test.items.find(lists["item"])[kept]
    listed = np.zeros((ranks.max(initial=0) + 1, len(test.users)), dtype=bool)
    listed[ranks, users] = True

    width = np.int64(len(test.items))
    asked = np.where(items >= 0, users * width + items, -1)
    found = pd.Index(test.user_rows * width + test.item_rows).get_indexer(asked)
    hits = found[found >= 0]
    if (ranks < 0).any() or listed.sum() < len(users) or len(np.unique(hits)) < len(hits):
        raise DataError("Each user's list must hold each rank (from 1) and each item only once.")
    stars = np.full(listed.shape, np.nan, np.float32)
    stars[ranks[found >= 0], users[found >= 0]] = test.stars[hits]
    return stars, listed
