"""Every metric, as a function with its formula; and `evaluate`, which takes them.

To add one, write its function here under `@metric`. It is then known to `evaluate`, `compare`,
tuning, sweeps and tables by its function's name. top_lists.py says what `lists` offers, and
`Metric` in measuring.py lists the traits.

A function gives cutoffs x users, with NaN to leave a user out, and the metric is their mean.
Below, n is the cutoff, r a rank, R a user's relevant test items, and n_i an item's number of
training ratings.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pydantic import FiniteFloat, SkipValidation

from poprec.arguments import checked_arguments
from poprec.data.ratings import Ratings
from poprec.errors import NeedsRatingsError, SettingsError
from poprec.evaluation.checked_lists import cutoffs_of
from poprec.evaluation.groups import Groups, item_members
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.measuring import Measurement, Metric, OwnMetric, Ratio
from poprec.evaluation.top_lists import IPS_POWER, JudgedLists, TopLists, or_nan
from poprec.models.popularity import band_profile, bands, in_head, jensen_shannon

Formula = TypeVar("Formula", bound=Callable[..., Any])
Metrics: TypeAlias = str | OwnMetric | Sequence[str | OwnMetric]
Users: TypeAlias = np.ndarray | slice

METRICS: dict[str, Metric] = {}
ZERO_TO_ONE = (0, 1)


def metric(heading: str, name: str = "", **traits: Any) -> Callable[[Formula], Formula]:
    """Enter a formula into METRICS, with its heading in tables and the `traits` of a `Metric`."""

    def enter(formula: Formula) -> Formula:
        METRICS[name or formula.__name__] = Metric(heading, formula, **traits)
        return formula

    return enter


# Accuracy. With `needs_relevant`, the users who have no relevant test item are left out.


@metric("precision", needs_relevant=True, bounds=ZERO_TO_ONE)
def precision(lists: JudgedLists) -> np.ndarray:
    """hits / n"""
    return lists.hits / lists.n


@metric("recall", needs_relevant=True, bounds=ZERO_TO_ONE)
def recall(lists: JudgedLists) -> np.ndarray:
    """hits / |R|"""
    return lists.hits / lists.relevant


@metric("nDCG", needs_relevant=True, bounds=ZERO_TO_ONE)
def ndcg(lists: JudgedLists) -> np.ndarray:
    """Σ_r hit_r / log₂(r + 1), divided by that of a list that begins with min(|R|, n) hits."""
    dcg = lists.sum_to_n(lists.is_hit * (1 / np.log2(lists.ranks + 1)))
    most_hits = np.fmin(lists.relevant, lists.n).astype(int)
    ideal = np.cumsum(1 / np.log2(np.arange(1, most_hits.max() + 1) + 1))
    return dcg / ideal[most_hits - 1]


@metric("MAP", name="map", needs_relevant=True, bounds=ZERO_TO_ONE)
def average_precision(lists: JudgedLists) -> np.ndarray:
    """Σ_r hit_r · (hits up to r) / r, divided by |R|."""
    hits_so_far = lists.is_hit.cumsum(axis=0, dtype=np.int32)
    return lists.sum_to_n(lists.is_hit * hits_so_far / lists.ranks) / lists.relevant


@metric("MRR", needs_relevant=True, bounds=ZERO_TO_ONE)
def mrr(lists: JudgedLists) -> np.ndarray:
    """1 / the rank of the first hit, or 0 with none."""
    return (lists.hits > 0) / (lists.is_hit.argmax(axis=0) + 1)


@metric("hit rate", needs_relevant=True, bounds=ZERO_TO_ONE)
def hit_rate(lists: JudgedLists) -> np.ndarray:
    """1 with any hit, or else 0."""
    return np.sign(lists.hits)


_OF_RATED: dict[str, Any] = {
    "bounds": ZERO_TO_ONE,
    "needs_ratings": True,
    "is_ratio": True,
    "beside": ("rated", "disliked", "liked"),
}


@metric("disliked share", higher_is_better=False, **_OF_RATED)
def disliked_share(lists: JudgedLists) -> Ratio:
    """Of all the listed items that have a test rating, the share that is disliked (ours)."""
    return Ratio(lists.disliked, lists.rated)


@metric("liked share", **_OF_RATED)
def liked_share(lists: JudgedLists) -> Ratio:
    """Of all the listed items that have a test rating, the share that is liked (ours)."""
    return Ratio(lists.liked, lists.rated)


# Popularity bias. Without `per_user`, a formula gives one value at each cutoff for some `users`.


@metric("coverage", needs_train=True, per_user=False, bounds=ZERO_TO_ONE)
def coverage(lists: TopLists, users: Users) -> np.ndarray:
    """The share of the training items that are in some list."""
    return (lists.times_listed(users) > 0).mean(axis=1)


@metric("Gini", higher_is_better=False, needs_train=True, per_user=False, bounds=ZERO_TO_ONE)
def gini(lists: TopLists, users: Users) -> np.ndarray:
    """Σ_k (2k − I − 1) · x_k / (I · Σ x), for how often the I items are listed: x_1 ≤ ... ≤ x_I."""
    exposure, size = np.sort(lists.times_listed(users)), len(lists.train.items)
    return exposure @ (2 * np.arange(1, size + 1) - size - 1) / or_nan(size * exposure.sum(axis=1))


@metric("novelty", bounds=(0, np.inf), needs_train=True)
def novelty(lists: TopLists) -> np.ndarray:
    """A list's mean of −log₂(n_i / users), in bits."""
    n_users = len(lists.train.users)
    return lists.mean_of(-np.log2(lists.train.item_counts / n_users), if_unseen=np.log2(n_users))


@metric("ARP", higher_is_better=False, bounds=(0, np.inf), needs_train=True)
def arp(lists: TopLists) -> np.ndarray:
    """Average recommendation popularity: a list's mean of n_i."""
    return lists.mean_of(lists.train.item_counts, if_unseen=0)


@metric("APLT", needs_train=True, uses_head=True, bounds=ZERO_TO_ONE)
def aplt(lists: TopLists) -> np.ndarray:
    """Average percentage of long tail: the share of a list that is outside the head."""
    return lists.mean_of(~lists.of_train(in_head), if_unseen=True)


@metric("UPD", higher_is_better=False, needs_train=True, bounds=ZERO_TO_ONE)
def upd(lists: TopLists) -> np.ndarray:
    """User popularity deviation: the Jensen-Shannon divergence between how a user's ratings and
    their list are spread over three bands of popularity."""
    band, profiles = lists.of_train(bands), lists.of_train(_band_profiles)[lists.user_rows]
    shares = [lists.mean_of(band == each, if_unseen=each == 2) for each in range(3)]
    divergence = jensen_shannon(profiles, np.nan_to_num(np.stack(shares, axis=-1)))
    return np.where(lists.length > 0, divergence, np.nan)


def _band_profiles(train: Ratings) -> np.ndarray:
    return band_profile(train.matrix, bands(train))


@metric(
    "popularity lift",
    higher_is_better=None,
    bounds=(-1, np.inf),
    needs_train=True,
    is_ratio=True,
    beside=("profile_popularity",),
)
def popularity_lift(lists: TopLists) -> Ratio:
    """(The lists' mean of n_i − the profiles' mean of n_i) / the profiles' mean of n_i."""
    return Ratio(arp(lists) - lists.profile_popularity, lists.profile_popularity)


def weighted_recall(lists: JudgedLists, weights: np.ndarray) -> np.ndarray:
    """Σ w_i over the hits / Σ w_i over R. It is also the recall of a group of items."""
    return lists.weighted_hits(weights) / or_nan(lists.weighted_relevant(weights))


@metric("tail recall", needs_train=True, uses_head=True, bounds=ZERO_TO_ONE)
def tail_recall(lists: JudgedLists) -> np.ndarray:
    """Recall of the items outside the head, including those that training never saw."""
    return weighted_recall(lists, np.append(~lists.of_train(in_head), True))


@metric("IPS recall", needs_train=True, bounds=ZERO_TO_ONE)
def ips_recall(lists: JudgedLists) -> np.ndarray:
    """Recall with w_i = n_i^−power. An item that training never saw counts as n_i = 1."""
    return weighted_recall(lists, np.append(lists.train.item_counts, 1.0) ** -lists.ips_power)


_PARITY: dict[str, Any] = {
    "bounds": (0, np.inf),
    "needs_train": True,
    "uses_head": True,
    "per_user": False,
}


@metric("PopRSP", higher_is_better=False, **_PARITY)
def pop_rsp(lists: JudgedLists, users: Users) -> np.ndarray:
    """sd / mean, over the item groups, of listed items / items that the users have not rated."""

    def rate(group: np.ndarray) -> Ratio:
        rated = (lists.train.rated @ group[:-1])[lists.user_rows]
        return Ratio(lists.weighted_length(group), group.sum() - rated)

    return _disparity(lists, users, rate)


@metric("PopREO", higher_is_better=False, **_PARITY)
def pop_reo(lists: JudgedLists, users: Users) -> np.ndarray:
    """sd / mean, over the item groups, of hits / relevant test items."""

    def rate(group: np.ndarray) -> Ratio:
        return Ratio(lists.weighted_hits(group), lists.weighted_relevant(group))

    return _disparity(lists, users, rate)


def _disparity(lists: JudgedLists, users: Users, rate: Callable[[np.ndarray], Ratio]) -> np.ndarray:
    """As in Elliot, an item that training never saw is in no group."""
    ratios = (rate(np.append(group[:-1], 0)) for group in lists.item_groups.values())
    rates = [each.of(users) for each in ratios if each.bottom[users].sum() > 0]
    if len(rates) < 2:
        return np.full(len(lists.cutoffs), np.nan)
    return np.std(rates, axis=0) / or_nan(np.mean(rates, axis=0))


def listed_share(lists: JudgedLists, group: np.ndarray) -> np.ndarray:
    """The share of a list that belongs to a group of items."""
    return lists.weighted_length(group) / or_nan(lists.length)


ITEM_GROUP_METRICS = {
    "group_recall": Metric("group recall", weighted_recall, bounds=ZERO_TO_ONE),
    "listed_share": Metric("listed share", listed_share, higher_is_better=None, bounds=ZERO_TO_ONE),
}
"""What a study takes of each of its item groups."""


@checked_arguments
def evaluate(
    lists: pd.DataFrame,
    test: Ratings,
    at: SkipValidation[int | Sequence[int]] = 10,
    relevant: Relevant = "all",
    *,
    train: Ratings | None = None,
    metrics: SkipValidation[Metrics | None] = None,
    item_groups: Groups = "head",
    ips_power: FiniteFloat = IPS_POWER,
) -> pd.DataFrame:
    """One row for each n in `at`, with each metric over the test users.

    Args:
        lists: user, item, and rank or score.
        relevant: which test items count as hits: "all" (Saia, Eq. 4), the "positive" ones, or the
            "liked" ones. The table says which in its last column.
        train: adds the bias metrics. The lists are checked against it, or else against the
            training set that `test` was split from.
        metrics: only these. By default all that the data allows. A metric of your own is a
            function of (lists, test, train) that gives a Series by user ID, or one number.
        item_groups: the groups of pop_rsp and pop_reo: "head" for head and tail, "popularity" for
            five bands, the name of an item attribute, or a Series by item ID.
        ips_power: an item's propensity in ips_recall is its number of ratings to this power.

    `users` have a relevant test item. Those with no list score 0 and are counted in
    `users_without_list`; to judge some users only, pass `test.of_users(...)`. `short_lists` counts
    those with fewer than n items, whose empty places are misses. `users_not_in_training` counts
    the test users who have no training rating, and are left out.
    """
    held_out, measures = HeldOut(train, test, relevant), choose(metrics, test, train is not None)
    members = None if train is None else item_members(item_groups, train)
    measurement = Measurement(lists, held_out, cutoffs_of(at), measures, members, ips_power)
    if any(each.needs_relevant for each in measures.values()):
        held_out.require_relevant()
    return measurement.means()


@checked_arguments
def user_metrics(
    lists: pd.DataFrame,
    test: Ratings,
    at: SkipValidation[int | Sequence[int]] = 10,
    relevant: Relevant = "all",
    *,
    train: Ratings | None = None,
    metrics: SkipValidation[Metrics | None] = None,
    ips_power: FiniteFloat = IPS_POWER,
) -> pd.DataFrame:
    """One row for each test user and each n in `at`, with the arguments of `evaluate`.

    The ranking metrics are NaN for a user with no relevant test item, and 0 for one with no list.
    `rated` counts the listed items that the user rated in the test set at all; `liked` and
    `disliked` count among those, and are what the two shares add up. `attrs["relevant"]` says
    which test items counted.
    """
    held_out, measures = HeldOut(train, test, relevant), choose(metrics, test, train is not None)
    return Measurement(lists, held_out, cutoffs_of(at), measures, ips_power=ips_power).per_user()


_TAKEN = {
    *("user", "n", "length", "hits", "rated", "liked", "disliked", "profile_popularity", "users"),
    *("dataset", "method", "group", "seed", "relevant", "label", "split", "settings", "note"),
}
"""The columns that stand beside the metrics in one table or another."""


def by_name(metrics: Metrics) -> dict[str, Metric]:
    """Each metric under its name. A function goes by its own."""
    given = [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics)
    unknown = [each for each in given if not callable(each) and str(each) not in METRICS]
    if unknown or not given:
        raise SettingsError(f"Choose metrics from {', '.join(METRICS)}, not {unknown}.")
    found: dict[str, Metric] = {}
    for each in dict.fromkeys(given):
        if isinstance(each, str):
            found[each] = METRICS[each]
            continue
        name = getattr(each, "__name__", "own_metric").replace("<lambda>", "own_metric")
        if name in {*METRICS, *_TAKEN, *found}:
            raise SettingsError(f"The name {name!r} is in use. Give your metric another.")
        found[name] = Metric.of_own(each)
    return found


def choose(metrics: Metrics | None, test: Ratings, has_train: bool) -> dict[str, Metric]:
    """The metrics asked for, refusing one that cannot be taken; or else all that can be."""
    if metrics is None:
        return {
            name: each
            for name, each in METRICS.items()
            if (has_train or not each.needs_train) and not (test.implicit and each.needs_ratings)
        }
    chosen = by_name(metrics)
    for name, each in chosen.items():
        if each.needs_train and not has_train:
            raise SettingsError(f"{name} counts popularity in the training set; pass train=.")
        if each.needs_ratings and test.implicit:
            raise NeedsRatingsError(f"{name} needs ratings, and {test.name} is implicit data.")
    return chosen
