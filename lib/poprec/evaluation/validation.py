"""The ratings that tuning is judged on. They must set the same task as the test set does."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from poprec.data.ratings import Ratings
from poprec.data.splits import relative_popularity, split
from poprec.errors import DataError, NeedsTimesError, SettingsError
from poprec.evaluation.held_out import HeldOut, Relevant

Cut: TypeAlias = Literal["random", "uniform", "latest", "time"]
Validation: TypeAlias = Ratings | Cut | None

LEAST_RELATIVE_POPULARITY = 0.9
"""Random test sets have 1 to 1.1, cuts in time 0.6 to 0.8, and Adressa's uniform one has 0.07."""


class UnknownValidationError(SettingsError):
    """Tuning cannot tell how to cut a validation set that is like the test set."""


class CannotTuneError(DataError):
    """Too little data to choose settings on. Its message names no user."""


class FixedScoresError(CannotTuneError, SettingsError):
    """An outside model's scores leave no unseen ratings to tune on."""


class ValidationSet:
    """Cut from `train`, unless it is given. `users` caps the number of users who are judged."""

    def __init__(
        self, train: Ratings, how: Validation, seed: int, relevant: Relevant, users: int | None
    ) -> None:
        if isinstance(how, Ratings):
            rest, held, self.cut, self.is_drawn = train, how, "given", False
        else:
            rest, held = validation_split(train, how, seed)
            rule = dict(rest.split_rule or {})
            self.is_drawn = rule["how"] != "time"
            kind = rule.pop("how")
            amounts = " or ".join(f"{name} {value:.3g}" for name, value in rule.items())
            self.cut = f"{kind}, the fewer of {amounts}" if len(rule) > 1 else f"{kind}, {amounts}"
        known = HeldOut(rest, held, relevant).test
        self.held_out = HeldOut(rest, known.sample_users(users, seed), relevant)
        self.is_drawn |= len(self.held_out.users) < len(known.users)
        if not self.held_out.is_relevant.any():
            raise CannotTuneError(f"Nothing to tune on: no validation item is {relevant}.")

    def __str__(self) -> str:
        facts = self.held_out.facts()
        return f"{self.cut}; {facts['tested']:,} users; {facts['relevant']} items count"


def validation_split(train: Ratings, how: Cut | None, seed: int) -> tuple[Ratings, Ratings]:
    """Cut a training set again, by default as its test set was cut."""
    rule = train.split_rule or {}
    how = how or _cut_of_test(train)
    options: dict[str, Any] = {"share": 0.2, "count": None if how == "time" else 10}
    if how == "uniform":
        options = {"count": rule["count"]} if rule.get("how") == how else {}
    elif rule.get("how") == how:
        options = {"share": min(rule.get("share", 0.2), 0.5), "count": rule.get("count")}
    elif rule.get("how") == "kfold":
        options = {"share": 1 / rule.get("folds", 5)}
    try:
        return split(train, how, seed=seed, **options)
    except NeedsTimesError as error:  # a cut that was asked for; no fallback may hide that
        raise SettingsError(f"validation={how!r} cannot be cut. {error}") from None
    except DataError as error:
        raise CannotTuneError(str(error)) from None


def check_validation(train: Ratings, test: Ratings | None = None) -> None:
    """Ask, if tuning would validate at random for a given test set that is plainly not random."""
    is_own_split = train.split_rule and (test is None or test.training_set is train)
    if train.validation is not None or _cut_of_test(train) != "random" or is_own_split:
        return
    ratio = train.test_popularity if test is None else relative_popularity(train, test)
    # A training rating counts itself, so on sparse data even a random test set has less than 1.
    if_random = 1 - 1 / np.average(train.item_counts, weights=train.item_counts)
    if ratio is not None and ratio < LEAST_RELATIVE_POPULARITY * if_random:
        raise UnknownValidationError(
            f"The test items of {train.name} are only {ratio:.2f} times as popular as its training "
            "items, so the test set is not a random part. Tuning on a random validation set would "
            'choose settings for another task. Say how to cut it: validation="uniform" if every '
            'item is tested about equally often, "time", "latest", or "random" all the same. In a '
            'plan or a settings file, it goes beside the test: { ..., validation = "uniform" }.'
        )


def checked_validation(validation: Validation) -> Validation:
    if not isinstance(validation, Ratings | None) and str(validation) not in get_args(Cut):
        raise SettingsError(f"validation is Ratings or one of {get_args(Cut)}, not {validation!r}.")
    return validation


def _cut_of_test(train: Ratings) -> Cut:
    how = (train.split_rule or {}).get("how")
    return how if how in get_args(Cut) else "random"  # type: ignore[return-value]
