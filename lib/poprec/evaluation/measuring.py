"""Taking metrics of one method's lists: the built-in formulas of metrics.py, and users' own."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.evaluation.checked_lists import CheckedLists, check_lists
from poprec.evaluation.groups import by_row
from poprec.evaluation.held_out import HeldOut
from poprec.evaluation.top_lists import IPS_POWER, JudgedLists

OwnMetric: TypeAlias = Callable[[pd.DataFrame, Ratings, Ratings], pd.Series | float]
"""A function of (lists, test, train) that gives a Series by user ID, or one number. It may have
the attribute `higher_is_better`."""


@dataclass(frozen=True)
class Metric:
    """A formula, with what it needs and how to read its values."""

    heading: str
    formula: Callable[..., Any]
    _: KW_ONLY
    higher_is_better: bool | None = True
    """None where neither direction is better in itself."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """Its lowest and highest possible values, at which intervals are cut off."""
    needs_relevant: bool = False
    needs_train: bool = False
    needs_ratings: bool = False
    uses_head: bool = False
    per_user: bool = True
    """False for a metric of all the lists together, which has no interval over users."""
    is_ratio: bool = False
    """The formula gives a `Ratio`: the metric is a ratio of sums over the users, not a mean."""
    beside: tuple[str, ...] = ()
    """Attributes of the lists that `user_metrics` shows with it."""
    is_own: bool = False

    @classmethod
    def of_own(cls, function: OwnMetric) -> Self:
        higher = getattr(function, "higher_is_better", None)
        return cls("", function, higher_is_better=higher, is_own=True)

    @property
    def better(self) -> str:
        return {True: "higher", False: "lower", None: "neither"}[self.higher_is_better]

    @property
    def is_share(self) -> bool:
        """Whether it is a share of some events, of which there may be only a few."""
        return self.is_ratio and self.bounds == (0, 1)


class Ratio(NamedTuple):
    """Each user's part of a numerator and of a denominator."""

    top: np.ndarray
    bottom: np.ndarray

    def of(self, users: np.ndarray | slice) -> np.ndarray:
        return over_users(self.top[..., users], self.bottom[..., users])


def over_users(top: np.ndarray, bottom: np.ndarray | float = 1) -> np.ndarray:
    """Σ top / Σ bottom at each cutoff, over the users who have a value. NaN if none has."""
    counts = ~np.isnan(top)
    with np.errstate(invalid="ignore"):
        return np.where(counts, top, 0).sum(axis=-1) / np.where(counts, bottom, 0).sum(axis=-1)


class Measurement:
    """Each of `columns` is an array of cutoffs x tested users, and so are the parts of `ratios`.

    `item_groups` are those of `item_members`, over which PopRSP and PopREO are taken.
    """

    def __init__(
        self,
        lists: pd.DataFrame,
        held_out: HeldOut,
        cutoffs: np.ndarray,
        metrics: Mapping[str, Metric],
        item_groups: Mapping[str, np.ndarray] | None = None,
        ips_power: float = IPS_POWER,
        lists_rated: bool = False,
    ) -> None:
        self.held_out, self.cutoffs, self.metrics = held_out, cutoffs, dict(metrics)
        checked = check_lists(lists, cutoffs, test=held_out.test, lists_rated=lists_rated)
        self.lists = JudgedLists(checked, cutoffs, held_out, item_groups, ips_power)
        self.columns = {"length": self.lists.length, "hits": self.lists.hits}
        self.ratios: dict[str, Ratio] = {}
        for name, metric in metrics.items():
            if metric.per_user and not metric.is_own:
                self._add(name, metric)
        # A metric of one's own gets lists in one form, whatever they came as.
        self._frame = pd.DataFrame()
        if any(metric.is_own for metric in metrics.values()):
            self._frame = _plain_lists(checked, held_out)
            self._add_own_metrics()

    def overall(self, name: str, users: np.ndarray | None = None) -> np.ndarray:
        """A metric at each cutoff, over all the tested users or those that a mask picks."""
        metric, picked = self.metrics[name], slice(None) if users is None else users
        if metric.is_ratio:
            return self.ratios[name].of(picked)
        if metric.per_user:
            return over_users(self.columns[name][:, picked])
        if metric.is_own:
            return self._totals[name] if users is None else np.array(self._own(name, users), float)
        return metric.formula(self.lists, picked)

    def means(self) -> pd.DataFrame:
        """The table of `evaluate`."""
        counted, length = ~np.isnan(self.lists.relevant), self.columns["length"]
        table = {"n": self.cutoffs} | {name: self.overall(name) for name in self.metrics}
        is_short = (length > 0) & (length < self.cutoffs[:, None])
        table["users"] = np.full(len(self.cutoffs), counted.sum())
        table["users_without_list"] = (counted & (length == 0)).sum(axis=1)
        table["short_lists"] = (counted & is_short).sum(axis=1)
        if "rated" in self.columns:
            table["rated"] = self.columns["rated"].sum(axis=1)
        counts = {"users_not_in_training": self.held_out.left_out}
        return pd.DataFrame(table | counts | {"relevant": self.held_out.relevant}, copy=False)

    def per_user(self) -> pd.DataFrame:
        """The table of `user_metrics`."""
        columns = {"user": self.held_out.users, "n": self.cutoffs[:, None], **self.columns}
        shape = self.columns["hits"].shape
        table = pd.DataFrame(
            {name: np.broadcast_to(values, shape).flatten() for name, values in columns.items()},
            copy=False,
        )
        table.attrs["relevant"] = self.held_out.relevant
        return table

    def _add(self, name: str, metric: Metric) -> None:
        values = metric.formula(self.lists)
        if metric.is_ratio:
            self.ratios[name] = values
            if not metric.is_share:  # one user's share rests on too few items to mean much
                self.columns[name] = values.top / values.bottom
        elif metric.needs_relevant:
            self.columns[name] = np.where(np.isnan(self.lists.relevant), np.nan, values)
        else:
            self.columns[name] = values
        self.columns |= {column: getattr(self.lists, column) for column in metric.beside}

    def _add_own_metrics(self) -> None:
        self._totals = {}
        for name in [name for name, metric in self.metrics.items() if metric.is_own]:
            values = self._own(name)
            if isinstance(values[0], pd.Series):
                self.columns[name] = np.array([self._of_users(name, each) for each in values])
            else:
                self.metrics[name] = replace(self.metrics[name], per_user=False)
                self._totals[name] = np.array(values, float)

    def _own(self, name: str, users: np.ndarray | None = None) -> list[pd.Series | float]:
        function, lists, test = self.metrics[name].formula, self._frame, self.held_out.test
        if users is not None:
            test = test.of_users(self.held_out.users[users])
            lists = lists[lists["user"].isin(test.users.ids)]
        train = test.training_set
        values = [function(lists[lists["rank"] <= n].copy(), test, train) for n in self.cutoffs]
        if not isinstance(values[0], pd.Series | Real):
            raise SettingsError(
                f"The metric {name} gave a {type(values[0]).__name__}. It must give a Series by "
                "user ID, or one number."
            )
        return values

    def _of_users(self, name: str, values: pd.Series) -> np.ndarray:
        known = (self.held_out.test.training_set or self.held_out.test).users
        if len(strangers := values.index[known.find(values.index) < 0]):
            raise SettingsError(
                f"The metric {name} must give a Series by user ID, but its index holds "
                f"{strangers[0]}, which is no user."
            )
        users = self.held_out.test.users
        # As when hits are counted by user: leaving out those with none would raise the mean.
        omitted = by_row(pd.Series(1, values.index), users).isna().to_numpy()
        if count := (omitted & (self.columns["length"][-1] > 0)).sum():
            raise SettingsError(
                f"The metric {name} omits {count:,} of the {len(users):,} users. End it with "
                ".reindex(test.users.ids, fill_value=0) to count them as 0, or with "
                ".reindex(test.users.ids) to leave them out."
            )
        return by_row(values, users).to_numpy(float, na_value=np.nan)


def _plain_lists(checked: CheckedLists, held_out: HeldOut) -> pd.DataFrame:
    """user, rank, item and any score, for the tested users alone and in order."""
    assert checked.in_test
    entries = checked.order[checked.in_test.users[checked.order] >= 0]
    columns = {
        "user": held_out.users[checked.in_test.users[entries]],
        "rank": checked.ranks[entries],
        "item": checked.items.ids[checked.items.codes[entries]],
    }
    if checked.scores is not None:
        columns["score"] = checked.scores.to_numpy()[entries]
    return pd.DataFrame(columns)
