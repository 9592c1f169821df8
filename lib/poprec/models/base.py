"""The two interfaces that models fill in: `Recommender` for lists, `Predictor` for ratings."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from poprec.data.ids import Vocabulary, as_series
from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import (
    DataError,
    DivergenceError,
    NeedsRatingsError,
    NotFittedError,
    SettingsError,
    UnknownIdWarning,
)
from poprec.kernels.selection import exclude, top_n
from poprec.models import storage
from poprec.models.configurable import Configurable, checked, is_built_in
from poprec.models.ties import lots_of, ranks
from poprec.models.top_n import Lists, as_table, best_of_row, in_blocks
from poprec.models.users import Users
from poprec.resources import blocks, require_memory, serial_blas, within_memory

__all__ = ["Predictor", "Recommender", "Users", "checked", "load_model"]

SEED_SETTINGS = ("seed", "random_state")
"""The names of the settings that `seeded` sets."""

_MOST_KEPT_CANDIDATES = 1 << 24


class Recommender(Configurable):
    """A method that ranks items. A subclass writes `score`, and usually `learn`.

    Settings are the constructor's arguments, kept under the same names. Attributes whose names
    end in an underscore hold what was learned, and are saved with the model.
    """

    scores_are_stars: ClassVar[bool] = False
    needs_ratings: ClassVar[bool] = False
    """True if the method means nothing on implicit data, which `fit` then refuses."""
    grid: ClassVar[dict[str, list[Any]]] = {}
    """The values of each setting that tuning tries when it is given none."""
    stops: ClassVar[dict[str, list[Any]]] = {}
    """The values at which the explorer's slider for a setting can stand."""
    description: ClassVar[str] = ""
    """What the explorer says of the method; by default the first line of its docstring."""
    _needs_history: ClassVar[bool] = True
    """False if the method has a list of its own for someone who has rated nothing."""
    _scoring_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that learning does not depend on, so that they may change after it."""
    _shared_settings: ClassVar[tuple[str, ...]] = ()
    """Models that differ only in these are fitted by `_fit_together`. It is not inherited."""
    _former_settings: ClassVar[dict[str, Any]] = {}
    """For each setting that older saved models lack, the value that describes them."""

    def learn(self, train: Ratings) -> None:
        """Learn from the training ratings."""

    def score(self, users: Users) -> np.ndarray:
        """A users x items array, higher for better; or one row that serves for every user."""
        raise NotImplementedError(
            f"{type(self).__name__} must write score(self, users). "
            "To write rerank instead, subclass poprec.Reranker."
        )

    def fit(self, train: Ratings) -> Self:
        self._start(train)
        try:
            with within_memory(f"Fitting {type(self).__name__}"):
                self.learn(train)
        except BaseException:
            vars(self).pop("_train", None)  # half a model must not pass for a fitted one
            raise
        return self

    @classmethod
    def _fit_together(cls, models: Sequence[Self], train: Ratings) -> Callable[[Self], Self]:
        """Do once the work that these models share, and return how to finish a copy of each.

        The copies must equal those of separate fits. Several threads finish them at once.
        """
        return lambda model: model.clone().fit(train)

    @property
    def retrainable(self) -> bool:
        """False for an outside model's fixed scores, which belong to one training set."""
        return True

    @property
    def thread_safe(self) -> bool:
        """Users' own code may draw on a global random state, which threads would mix."""
        return is_built_in(type(self).__module__)

    @property
    def fitted(self) -> bool:
        return "_train" in vars(self)

    @property
    def train(self) -> Ratings:
        if not self.fitted:
            advice = "call fit(train) first"
            if not is_built_in(self.fit.__module__):
                advice += ". Your class should write learn(self, train), and not fit"
            raise NotFittedError(f"This {type(self).__name__} is not fitted; {advice}.")
        return self._train

    def recommend(self, n: int = 20, users: Any = None, *, details: bool = False) -> pd.DataFrame:
        """The best n unrated items for `users` (default: all): user, rank, item, score.

        Ties go in a fixed random order. `details` adds the title, a re-ranker's terms, and a
        neighbourhood model's `fallback`.
        """
        return self._table(Users.known(self.train, users), n, details)

    def recommend_for(
        self, ratings: Mapping[Any, float] | Iterable[Any], n: int = 20, *, details: bool = False
    ) -> pd.DataFrame:
        """The list of a new user who gave `ratings` (item to rating). The model is unchanged.

        With implicit data, a list of items will do. Someone with no ratings gets the most rated.
        """
        users = Users.newcomer(self.train, ratings)
        model = self if users.source.nnz or not self._needs_history else MostRated().fit(self.train)
        return model._table(users, n, details)

    @property
    def uses_seed(self) -> bool:
        """Whether `seeded` can change the lists."""
        return type(self).seeded is not Recommender.seeded or bool(self._seeded_settings(0))

    def seeded(self, seed: int) -> Self:
        """An unfitted copy with this `seed` or `random_state`, also in the models that it holds."""
        return self.clone(**self._seeded_settings(seed))

    def _seeded_settings(self, seed: int) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for name, value in self.settings().items():
            if name in SEED_SETTINGS:
                changes[name] = seed
            elif isinstance(value, Recommender) and value.uses_seed:
                changes[name] = value.seeded(seed)
        return changes

    @property
    def base(self) -> "Recommender | None":
        """The model that this one is built on, if any. A study tunes that one first."""
        return None

    def around(self, base: "Recommender") -> Self:
        """The same method, built on another `base`."""
        raise SettingsError(f"{type(self).__name__} is not built on another model.")

    def save(self, path: str | Path) -> None:
        """Write the fitted model and its training ratings to an .npz file for `load_model`."""
        storage.save_model(self, path)

    def candidate_scores(self, users: Users) -> np.ndarray:
        """`score`, with −∞ for the items that each user has rated."""
        scores = np.asarray(self.score(users))
        shape = (len(users), users.source.shape[1])
        if scores.shape not in (shape, shape[1:]):
            hint = " For a sparse array, call .toarray()." if scores.dtype == object else ""
            name = type(self).__name__
            raise SettingsError(f"{name}.score gave {scores.shape}, not {shape}.{hint}")
        if scores.shape != shape:
            scores = np.broadcast_to(scores, shape)
        # The scores are written over, so a view of the model's own arrays is copied.
        scores = np.require(scores, np.float32, ["C", "W", "O"])
        if not exclude(scores, *users.left_out):
            raise DivergenceError(f"{type(self).__name__} gave a score that is NaN or infinite.")
        return scores

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        """Each user's n best candidates. A model that knows a shorter way overrides this."""
        n_items = len(self.train.items)
        if len(blocks(len(users), n_items)) > 1:
            with serial_blas():
                row = np.asarray(self.score(users.part(slice(2))))
            if row.shape == (n_items,) and ((row := row.astype(np.float32)) < np.inf).all():
                return best_of_row(row, users, n, self._lots())

        def rank(block: Users) -> Lists:
            items, scores = top_n(self.candidate_scores(block), n, -np.inf, self._lots())
            return {"item": items, "score": scores}

        return in_blocks(rank, users, n_items)

    def _lots(self, known: Vocabulary | None = None) -> np.ndarray:
        """What breaks ties between items, or between other `known` IDs: the higher number wins.

        A model saved before version 0.4 keeps the lists that it gave, with ties by ID.
        """
        known = known or self.train.items
        return lots_of(known) if "ties_by_lot_" in vars(self) else ranks(np.arange(len(known)))

    def _pools(self, users: Users, size: int) -> Lists:
        """`_best`, for a re-ranker that only reads it. See `_keeping_pools`."""
        kept = vars(self).get("_kept_pools")
        if kept is None:
            return self._best(users, size)
        key = (users.rows.tobytes(), size, *(getattr(self, s) for s in self._scoring_settings))
        pools = kept.get(key) or self._best(users, size)
        if sum(each["item"].size for each in [*kept.values(), pools]) <= _MOST_KEPT_CANDIDATES:
            kept[key] = pools
        return pools

    def _keeping_pools(self) -> Self:
        """A copy that finds each pool of known users once, for many re-rankers in a row."""
        shared = copy(self)
        vars(shared)["_kept_pools"] = {}
        return shared

    def _table(self, users: Users, n: int, details: bool) -> pd.DataFrame:
        if not isinstance(n, Integral) or n < 1:
            raise SettingsError(f"n must be a whole number, 1 or more, not {n!r}.")
        train = self.train
        self._check_kind_of_data(train)
        length = min(int(n), len(train.items))
        work = f"Top {n:,} for {len(users):,} users"
        require_memory(len(users) * length * 100, work, "Ask for fewer.")
        with within_memory(work):
            lists = self._best(users, length, details)
            table = as_table(lists | {"score": self._shown(lists["score"])}, users, train)
        if details:
            table.insert(3, "title", train.title_of(table["item"]))
        table.attrs["n"] = n
        return table

    def _shown(self, scores: np.ndarray) -> np.ndarray:
        return self.train.scale.from_stars(scores) if self.scores_are_stars else scores

    def _start(self, train: Ratings) -> None:
        self._check_kind_of_data(checked_ratings(train))
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)
        self._train, self.ties_by_lot_ = train, True

    def _started(self, train: Ratings, **changes: Any) -> Self:
        """A copy on `train` that has learned nothing, for a fit that reuses another's work."""
        model = self.clone(**changes)
        model._start(train)
        return model

    def _check_kind_of_data(self, train: Ratings) -> None:
        if self.needs_ratings and train.implicit:
            raise NeedsRatingsError(
                f"{self._name_needing_ratings()} needs ratings, and {train.name} is implicit data."
            )

    def _name_needing_ratings(self) -> str:
        return type(self).__name__

    def _stored_settings(self) -> dict[str, Any]:
        return self.settings()

    def __setattr__(self, name: str, value: Any) -> None:
        # What was learned would pass for the result of the new setting.
        if (
            "_train" in vars(self)
            and name in vars(self)
            and name in self.settings().keys() - self._scoring_settings
        ):
            raise SettingsError(f"This model is fitted; use clone({name}=...) and fit the copy.")
        if "_origin" in vars(self) and name in self.settings():
            del vars(self)["_origin"]  # which says how tuning chose the settings
        super().__setattr__(name, value)

    def _unfitted(self) -> Self:
        """Unlike a clone, it still knows how tuning chose it, and the models that it holds."""
        model = self.clone()
        for name, value in self.settings().items():
            if isinstance(value, Recommender):
                vars(model)[name] = value._unfitted()
        vars(model).update({k: v for k, v in vars(self).items() if k == "_origin"})
        return model

    def _repr_html_(self) -> str:
        state = f"{self.train.name}: {len(self.train):,} ratings" if self.fitted else "nothing yet"
        row = {name: repr(value) for name, value in self.settings().items()} | {"fitted on": state}
        return pd.DataFrame([row], index=[type(self).__name__]).to_html()


class MostRated(Recommender):
    """The list for someone who has rated nothing."""

    def score(self, users: Users) -> np.ndarray:
        return self.train.item_counts


class Predictor(Recommender):
    """A recommender that also predicts ratings."""

    def estimate(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Stars for pairs of rows, where -1 is unknown; and which of them are fallbacks."""
        raise NotImplementedError

    def predictions(self, users: Any, items: Any, *, clip: bool = True) -> pd.DataFrame:
        """user, item, prediction, known and fallback for each pair. One ID pairs with many.

        `known` is False where the user or the item has no training rating. `fallback` is True
        there and wherever else the model could only give a mean.
        """
        train = self.train
        if train.implicit:
            raise NeedsRatingsError(f"{train.name} is implicit data: it has no ratings to predict.")
        users, items = as_series(users).to_numpy(), as_series(items).to_numpy()
        if len(users) != len(items) and 1 not in (len(users), len(items)):
            raise DataError(f"{len(users):,} users cannot be paired with {len(items):,} items.")
        users, items = np.broadcast_arrays(users, items)
        user_rows, item_rows = train.users.find(users), train.items.find(items)
        with within_memory(f"Predicting {len(users):,} ratings"):
            stars, fallback = self.estimate(user_rows, item_rows)
        ratings = train.scale.from_stars(stars)
        if clip:
            ratings = ratings.clip(train.scale.low, train.scale.high)
        known = (user_rows >= 0) & (item_rows >= 0)
        pairs = pd.DataFrame({"user": users, "item": items, "prediction": ratings})
        return pairs.assign(known=known, fallback=fallback | ~known)

    def predict(self, users: Any, items: Any, *, clip: bool = True) -> np.ndarray:
        """Predicted ratings, clipped to the scale. Unknown IDs get means, with a warning."""
        pairs = self.predictions(users, items, clip=clip)
        if unknown := int((~pairs["known"]).sum()):
            warnings.warn(
                f"{unknown:,} of {len(pairs):,} pairs have a user or item with no training rating, "
                "and fall back on means. predictions() marks them.",
                UnknownIdWarning,
                stacklevel=2,
            )
        return pairs["prediction"].to_numpy(copy=True)


def load_model(path: str | Path) -> Recommender:
    """Read what `save` wrote. The class of a method of your own must be defined first."""
    return storage.load_model(path, Recommender)
