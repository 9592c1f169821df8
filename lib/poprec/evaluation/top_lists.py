"""What the formulas in metrics.py are written in: one method's lists, for all users at once.

An array has a column for each user. Its rows are either the ranks or the cutoffs.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from poprec.data.ratings import Ratings
from poprec.evaluation.checked_lists import CheckedLists
from poprec.evaluation.groups import head_and_tail, profile_popularity
from poprec.evaluation.held_out import HeldOut

Result = TypeVar("Result")

EMPTY = -1
"""A place past the end of a list."""

IPS_POWER = 0.5
"""An item's chance of being seen is taken to grow with this power of its number of ratings."""


class TopLists:
    """Lists, and the training set in which their items' popularity is counted.

    `columns` gives each entry's user as a place in `users`, or -1 to leave the entry out.
    """

    def __init__(
        self,
        lists: CheckedLists,
        cutoffs: np.ndarray,
        train: Ratings | None,
        users: np.ndarray,
        columns: np.ndarray,
    ) -> None:
        self.checked, self.cutoffs, self._train, self.users = lists, cutoffs, train, users
        self._known: dict[Callable, Any] = {}
        self._kept = np.flatnonzero((columns >= 0) & (lists.ranks <= cutoffs[-1]))
        ranks = lists.ranks[self._kept]
        self._places = (ranks - 1) * len(users) + columns[self._kept]
        self.n = cutoffs[:, None]
        self.ranks = np.arange(1, ranks.max(initial=1) + 1)[:, None]
        self.length = np.minimum(np.bincount(columns[self._kept], minlength=len(users)), self.n)

    @property
    def train(self) -> Ratings:
        assert self._train is not None
        return self._train

    def of_train(self, function: Callable[[Ratings], Result]) -> Result:
        """function(train), worked out once for all the lists that meet one test set."""
        if function not in self._known:
            self._known[function] = function(self.train)
        return self._known[function]

    @cached_property
    def user_rows(self) -> np.ndarray:
        return self.train.users.find(self.users)

    @cached_property
    def items(self) -> np.ndarray:
        """Ranks x users: rows of the training set. One past the last stands for any other item."""
        assert self.checked.in_train
        rows = self.checked.in_train.items
        return self._laid_out(np.where(rows < 0, len(self.train.items), rows), EMPTY)

    @cached_property
    def is_listed(self) -> np.ndarray:
        return self.items != EMPTY

    @cached_property
    def profile_popularity(self) -> np.ndarray:
        """Cutoffs x users: the mean popularity of a user's own items. NaN if they have no list."""
        return np.where(self.length > 0, self.of_train(profile_popularity)[self.user_rows], np.nan)

    def sum_to_n(self, values: np.ndarray) -> np.ndarray:
        """From ranks x users to cutoffs x users: the sums over the ranks up to each cutoff."""
        steps = zip([0, *self.cutoffs[:-1]], self.cutoffs, strict=True)
        return np.cumsum([values[start:end].sum(axis=0) for start, end in steps], axis=0)

    def mean_of(self, values: np.ndarray, if_unseen: float) -> np.ndarray:
        """Each list's mean of a value that each training item has. NaN for an empty list."""
        listed = np.append(values, if_unseen)[self.items] * self.is_listed
        return self.sum_to_n(listed) / or_nan(self.length)

    def times_listed(self, users: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Cutoffs x training items: how many of these users' lists hold each item."""
        size, tops = len(self.train.items), (self.items[:n, users] for n in self.cutoffs)
        return np.array([np.bincount(top[top != EMPTY], minlength=size)[:size] for top in tops])

    def _laid_out(self, entries: np.ndarray, empty: float) -> np.ndarray:
        cells = np.full((len(self.ranks), len(self.users)), empty, entries.dtype)
        cells.ravel()[self._places] = entries[self._kept]
        return cells


class JudgedLists(TopLists):
    """The lists of the tested users, set against their test ratings.

    Attributes:
        stars: ranks x users, the test rating of each listed item, or NaN.
        is_hit: ranks x users, whether the item is relevant.
        hits: cutoffs x users.
        relevant: each user's number of relevant test items, or NaN for none.
    """

    def __init__(
        self,
        lists: CheckedLists,
        cutoffs: np.ndarray,
        held_out: HeldOut,
        item_groups: Mapping[str, np.ndarray] | None = None,
        ips_power: float = IPS_POWER,
    ) -> None:
        assert lists.in_test
        train = held_out.test.training_set
        super().__init__(lists, cutoffs, train, held_out.users, lists.in_test.users)
        self.held_out, self._item_groups, self.ips_power = held_out, item_groups, ips_power
        self._known = held_out.known
        self.stars = self._laid_out(lists.in_test.stars, np.nan)
        self.is_hit = self.stars >= held_out.lowest
        self.hits = self.sum_to_n(self.is_hit)
        self.relevant = or_nan(held_out.relevant_weight())

    @property
    def user_rows(self) -> np.ndarray:  # type: ignore[override]
        return self.held_out.user_rows

    @cached_property
    def rated(self) -> np.ndarray:
        """Cutoffs x users: the listed items that have a test rating at all."""
        return self.sum_to_n(np.isfinite(self.stars))

    @cached_property
    def liked(self) -> np.ndarray:
        return self.sum_to_n(self.stars >= self.held_out.test.scale.liked_stars)

    @cached_property
    def disliked(self) -> np.ndarray:
        return self.sum_to_n(self.stars < self.held_out.test.scale.disliked_stars)

    @property
    def item_groups(self) -> Mapping[str, np.ndarray]:
        """As `item_members` gives them; by default the head and the tail."""
        return self._item_groups or self.of_train(head_and_tail)

    # In these, `weights` has an entry for each training item, and a last one for any other item.
    def weighted_length(self, weights: np.ndarray) -> np.ndarray:
        return self.sum_to_n(weights[self.items] * self.is_listed)

    def weighted_hits(self, weights: np.ndarray) -> np.ndarray:
        return self.sum_to_n(weights[self.items] * self.is_hit)

    def weighted_relevant(self, weights: np.ndarray) -> np.ndarray:
        return self.held_out.relevant_weight(weights[self.held_out.item_rows])


def or_nan(values: np.ndarray) -> np.ndarray:
    """For a divisor, so that what has none becomes NaN."""
    return np.where(values > 0, values, np.nan)
