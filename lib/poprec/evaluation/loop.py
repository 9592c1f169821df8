"""The feedback loop: list, take the answers, learn from them, and list again."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat
from scipy import sparse

from poprec.arguments import checked_arguments
from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import DataError, PoprecError, SettingsError
from poprec.evaluation.description import chain
from poprec.evaluation.fitting import Fitter, Outcome, map_for, or_error
from poprec.evaluation.held_out import HeldOut, Relevant, lowest_relevant
from poprec.models.base import Recommender, Users
from poprec.models.refinement import Refinement, refined
from poprec.resources import progress


class Loop(Fitter):
    """In the place of a study's one fit and list, all the rounds. Methods share their first fit."""

    def __init__(self, train: Ratings, start: Ratings, people: Any, rounds: int, seed: int) -> None:
        if train is not start:
            raise SettingsError("In a loop, all methods start from train. Give a model's clone().")
        if isinstance(people, Ratings) and people.implicit != train.implicit:
            if people.implicit:
                raise DataError(f"{train.name} holds ratings, so people must give ratings too.")
            people = people.at_least(people.scale.liked)  # only a liked item is a click
        super().__init__(train)
        self.people, self.rounds, self.seed = people, rounds, seed
        self._look_up = rating_lookup(people) if isinstance(people, Ratings) else None

    def run(self, models: Sequence[Recommender], users: Any, n: int, label: Any = None) -> list:
        for_all: Any = map_for(models) if self._look_up else map  # a function may not suit threads
        done = for_all(lambda model: or_error(lambda: self.follow(model, users, n)[0]), models)
        return [Outcome(each) if isinstance(each, PoprecError) else each for each in done]

    def follow(self, method: Recommender, users: Any, n: int) -> tuple[Outcome, Any]:
        """Every round's lists with each `answer`, as a rating or NaN; and the last model."""
        train, rows = self.train, Users.known(self.train, users).rows
        barred, pages, fitting, listing = train.rated, list[pd.DataFrame](), 0.0, 0.0
        is_refined = any(isinstance(each, Refinement) for each in chain(method))
        for number in progress(range(1, self.rounds + 1), "Rounds"):
            started = perf_counter()
            if not pages:
                model = first = self.fit(method)
            elif is_refined:
                model = refined(first, pd.concat(pages))
            else:
                model = method.clone().fit(train := with_answers(train, pages[-1]))
            fitted = perf_counter()
            shown = model._table(Users(train.matrix, rows, barred=barred), n, details=False)
            fitting, listing = fitting + fitted - started, listing + perf_counter() - fitted
            shown["round"], shown.attrs = number, {}
            pages.append(shown.assign(answer=self._answers(shown, number)))
            pairs = train.users.find(shown["user"]), train.items.find(shown["item"])
            barred = barred + sparse.csr_array((np.ones(len(shown), "f"), pairs), barred.shape)
        return Outcome(pd.concat(pages, ignore_index=True), fitting, listing), model

    def _answers(self, shown: pd.DataFrame, number: int) -> np.ndarray:
        if self._look_up:
            return self._look_up(shown)
        rng = np.random.default_rng([self.seed, number])  # the same draws for every method
        return _checked(self.people(shown.copy(), rng), shown, self.train)


class Answers(HeldOut):
    """A function's answers to one method, as its test set. A user who gave none counts as 0."""

    def __init__(self, train: Ratings, shown: pd.DataFrame | None, relevant: Relevant) -> None:
        empty = {part: getattr(train, part)[:0] for part in ("user_rows", "item_rows", "values")}
        test = train._with(**empty, times=None, training_set=train)
        self.test, self.left_out = test if shown is None else with_answers(test, shown), 0
        self.relevant, self.lowest, self.known = relevant, lowest_relevant(train, relevant), {}

    def relevant_weight(self, weights: np.ndarray | float = 1) -> np.ndarray:
        """What a user would like among the other items is unknown."""
        return np.full(len(self.users), np.nan if np.ndim(weights) else 1)


def with_answers(train: Ratings, shown: pd.DataFrame) -> Ratings:
    """The ratings, and then the answers, which are one second newer than the last rating."""
    given = shown[shown["answer"].notna()]
    added = {f"{ids.kind}_rows": ids.find(given[ids.kind]) for ids in (train.users, train.items)}
    added["values"] = given["answer"].to_numpy()
    if train.times is not None:
        added["times"] = np.full(len(given), train.times.max() + 1)
    both = {part: np.concatenate([getattr(train, part), new]) for part, new in added.items()}
    grown, new = train._with(**both, log=None, unfiltered=None, filters=()), train._with(**added)
    if train.stars.all() and new.stars.all():  # adding is quicker than sorting, but drops a 0
        grown.matrix, grown.stars = train.matrix + new.matrix, np.append(train.stars, new.stars)
    return grown


def rating_lookup(held_out: Ratings) -> Callable[[pd.DataFrame], np.ndarray]:
    """A function that gives the rating of each row's user and item, or NaN."""
    # An unknown ID has the row -1, so the table has an empty last row and column.
    shape = len(held_out.users) + 1, len(held_out.items) + 1
    pairs, values = (held_out.user_rows, held_out.item_rows), np.append(np.nan, held_out.values)
    places = sparse.csr_array((np.arange(1, len(values)), pairs), shape)

    def look_up(lists: pd.DataFrame) -> np.ndarray:
        rows = held_out.users.find(lists["user"]), held_out.items.find(lists["item"])
        return values[places[rows]] if len(lists) else values[:0]

    return look_up


@checked_arguments
def clicks_by_rank(held_out: Ratings, power: NonNegativeFloat = 1.0) -> Callable[..., Any]:
    """People for `simulate`, who look at an item with the chance rank^−power.

    If they look and `held_out` has the item, they click it, or give it their rating.
    """
    look_up, users = rating_lookup(checked_ratings(held_out)), held_out.users

    def clicks_by_rank(shown: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        ranks, ratings = shown["rank"].to_numpy(), look_up(shown)
        # A draw belongs to a rank and a user, so that a short list moves nobody else's.
        draws = rng.random((ranks.max(initial=0), len(users)))[ranks - 1, users.find(shown["user"])]
        answers = shown if held_out.implicit else shown.assign(rating=ratings)
        return answers[(draws < ranks**-power) & np.isfinite(ratings)]

    return clicks_by_rank


def _checked(reply: object, shown: pd.DataFrame, train: Ratings) -> np.ndarray:
    """From the rows that a user's function gave back, the answer to each row of `shown`."""
    needed = ["user", "item"] if train.implicit else ["user", "item", "rating"]
    allowed = {*shown, "rating", "timestamp"}  # another, such as `clicked`, would go unread
    if not (isinstance(reply, pd.DataFrame) and {*needed} <= {*reply} <= allowed):
        got = f"the columns {[*reply]}" if isinstance(reply, pd.DataFrame) else type(reply).__name__
        raise DataError(
            f"people must return the rows that were answered, as in shown[clicked], with the "
            f"columns {needed} and no other new one. It returned {got}."
        )

    def keys(rows: pd.DataFrame) -> pd.Index:
        users, items = train.users.find(rows["user"]), train.items.find(rows["item"])
        return pd.Index(users * np.int64(len(train.items) + 1) + items)

    given = reply["rating"] if "rating" in reply else pd.Series(1.0, reply.index)
    ratings, scale = pd.to_numeric(given, errors="coerce").astype(float), train.scale
    is_valid = ratings.isin([0, 1]) if train.implicit else ratings.between(scale.low, scale.high)
    valid = "0 or 1, as the data is clicks" if train.implicit else f"on the scale {scale}"
    places, answers = keys(shown).get_indexer(keys(reply)), np.full(len(shown), np.nan)
    for fault, rows in {
        "which that user was not shown in this round": places < 0,
        "twice": keys(reply).duplicated(),
        f"with a rating that is not {valid}": (given.notna() & ~is_valid).to_numpy(),
    }.items():
        if rows.any():
            user, item = reply["user"][rows].iloc[0], reply["item"][rows].iloc[0]
            raise DataError(f"people answered item {item} for user {user}, {fault}.")
    answers[places] = ratings.where(ratings > 0) if train.implicit else ratings
    return answers
