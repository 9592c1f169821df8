"""A test set with its training set. This is the one place that decides who is tested."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from poprec.data.ratings import Ratings, checked_ratings
from poprec.data.splits import as_split
from poprec.errors import DataError, SettingsError

Relevant = Literal["all", "positive", "liked"]


class HeldOut:
    """The test ratings of the users who have a training rating. No model can serve the others,
    so they are left out for every method, and counted.

    Without `train`, the training set is the one that `test` was split from, if that is known.
    """

    def __init__(self, train: Ratings | None, test: Ratings, relevant: Relevant) -> None:
        if not len(checked_ratings(test)):
            raise DataError("The test set is empty.")
        self.test, self.relevant, self.left_out = test, relevant, 0
        self.known: dict[Callable, Any] = {}
        """What `TopLists.of_train` has worked out, for the next method's lists."""
        self.lowest = lowest_relevant(test, relevant)
        if train is not None:
            _check_thresholds(checked_ratings(train), test)
            self.test = as_split(train, test)[1]
        if self.test.training_set is not None:
            self._drop_unknown_users()

    @property
    def train(self) -> Ratings:
        assert self.test.training_set is not None
        return self.test.training_set

    @property
    def users(self) -> np.ndarray:
        """The IDs of the tested users."""
        return self.test.users.ids

    @cached_property
    def user_rows(self) -> np.ndarray:
        """Each tested user's row in the training set."""
        return self.train.users.find(self.users)

    @cached_property
    def item_rows(self) -> np.ndarray:
        """For each test rating, its item's row in the training set, or -1."""
        return self.train.items.find(self.test.items.ids)[self.test.item_rows]

    @cached_property
    def is_relevant(self) -> np.ndarray:
        return self.test.stars >= self.lowest

    def relevant_weight(self, weights: np.ndarray | float = 1) -> np.ndarray:
        """For each user, the sum over their relevant test ratings of a weight for each rating."""
        return np.bincount(self.test.user_rows, self.is_relevant * weights)

    def require_relevant(self) -> None:
        if not self.is_relevant.any():
            raise DataError(
                f"Too little data: none of the {len(self.test):,} test ratings of "
                f"{self.test.name} is {self.relevant}."
            )

    def facts(self) -> dict[str, int | str]:
        """What `describe_splits` says of this split."""
        notes, rule = self.train.notes, dict(self.train.split_rule or {})
        if "cut" in rule:
            rule.pop("share", None)
        how = ", ".join([rule.pop("how", ""), *(f"{key} {value}" for key, value in rule.items())])
        return {
            "split": notes.get("split", how),
            "kept": notes.get("kept", ""),
            "users": len(self.train.users),
            "tested": len(self.users),
            "counted": int((self.relevant_weight() > 0).sum()),
            "relevant": "all" if self.test.implicit else self.relevant,
            "left out": self.left_out + int(notes.get("users left out (joined after the cut)", 0)),
            "items": len(self.test.items),
            "unseen": int((self.train.items.find(self.test.items.ids) < 0).sum()),
            "head": self.train.head_wording,
        }

    def _drop_unknown_users(self) -> None:
        is_known = self.train.users.find(self.users) >= 0
        if not is_known.any():
            raise DataError(
                f"None of the {len(is_known):,} test users of {self.test.name} has a training "
                "rating. Check that both sets write user IDs alike."
            )
        if not is_known.all():
            self.left_out = int((~is_known).sum())
            self.test = self.test.of_users(self.users[is_known])


def describe_splits(label: str, facts: Sequence[dict[str, int | str]]) -> str:
    """For a caption: a dataset and who was tested, from the `facts` of each of its splits."""

    def span(key: str) -> str:
        low, high = min(int(each[key]) for each in facts), max(int(each[key]) for each in facts)
        return f"{low:,}" if low == high else f"{low:,} to {high:,}"

    parts = []
    for key in ("kept", "split"):
        if wordings := dict.fromkeys(str(each[key]) for each in facts if each[key]):
            parts.append(f"{key}: {' or '.join(wordings)}")
    tested = f"{span('tested')} users tested"
    if span("tested") != span("users"):
        tested = f"{span('tested')} of {span('users')} training users tested"
    if span("counted") != span("tested"):
        tested += f", {span('counted')} with a {facts[0]['relevant']} test item"
    parts.append(tested)
    if span("left out") != "0":
        parts.append(f"users left out, as they have no training rating: {span('left out')}")
    parts.append(f"{span('unseen')} of {span('items')} test items not in training")
    return f"{label} ({'; '.join(parts)})"


def lowest_relevant(test: Ratings, relevant: Relevant) -> float:
    """The stars from which a test rating is relevant."""
    if relevant not in get_args(Relevant):
        raise SettingsError(f"relevant must be one of {get_args(Relevant)}, not {relevant!r}.")
    scale = test.scale
    return {"all": -np.inf, "positive": scale.positive_stars, "liked": scale.liked_stars}[relevant]


def _check_thresholds(train: Ratings, test: Ratings) -> None:
    """Training on clicks and testing on ratings, or the reverse, is a protocol of its own."""
    if train.scale != test.scale and not (train.implicit or test.implicit):
        raise DataError(
            f"The training set's scale is {train.scale}, but the test set's is {test.scale}. "
            "Give both the same scale and thresholds, or set them before you split."
        )
