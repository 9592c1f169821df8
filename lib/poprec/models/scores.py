"""An outside model's scores, as a model."""

import hashlib
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.data.ids import Vocabulary, as_text, examples, match_ids
from poprec.data.ranking import PADDING_ITEM
from poprec.data.ratings import Ratings
from poprec.data.readers.reading import read_scores
from poprec.data.readers.tables import in_pandas
from poprec.errors import DataError, OtherSplitError, UnknownIdWarning
from poprec.models.base import SEED_SETTINGS, Recommender, Users
from poprec.models.top_n import Lists

FrameOrFile: TypeAlias = pd.DataFrame | str | Path


@dataclass(eq=False)
class _Table:
    """Checked scores, each user's best first. Clones share one, so that a file is read once."""

    users: Vocabulary
    items: Vocabulary
    user_rows: np.ndarray
    item_rows: np.ndarray
    values: np.ndarray
    made_for: str | None = None
    """A digest of the training pairs that the scores were first fitted on."""

    @classmethod
    def read(cls, source: FrameOrFile) -> Self:
        if not isinstance(source := in_pandas(source), FrameOrFile):
            raise TypeError(
                "Scores are a DataFrame of user, item and score, or a file, not a "
                f"{type(source).__name__}. A matrix does not say which IDs its rows and columns "
                "have."
            )
        frame = read_scores(source)
        users, user_rows = Vocabulary.encode("user", frame["user"])
        items, item_rows = Vocabulary.encode("item", frame["item"])
        return cls(users, items, user_rows, item_rows, frame["score"].to_numpy(np.float64))

    def __repr__(self) -> str:
        ids = (self.users.ids.tolist(), self.items.ids.tolist())
        digest = _digest(repr(ids).encode(), self.user_rows, self.item_rows, self.values)
        return f"<{len(self.values):,} scores for {len(self.users):,} users, {digest}>"


class Scores(Recommender):
    """Ranks by the scores of any outside model. An item with no score is never listed.

    Args:
        scores: user, item and score in a frame or a file, or a TREC run. Or a function that makes
            one of these from training ratings, which lets tuning and sweeps retrain the model.
            Write it as function(train, seed) if the model has a random start.
        are_ratings: the scores are predicted ratings on the data's scale, as `PBSVDpp` needs.
        lists_rated: the outside model may list items that their user rated in training. Otherwise
            such items show that it was trained on another split, and are refused.
        seed: is passed to that function. By default it gets its own default, or else 0.

    Rated items are left out, and so is padding: the item -1, or a score of -3.4e38 or less. Equal
    scores are ordered by a column `rank` if there is one, and otherwise by a fixed lot.
    """

    def __init__(
        self,
        scores: FrameOrFile | Callable[..., FrameOrFile],
        are_ratings: bool = False,
        lists_rated: bool = False,
        seed: int | None = None,
    ) -> None:
        self.scores: Any = scores
        self.are_ratings = are_ratings
        self.lists_rated = lists_rated
        self.seed = seed

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "scores" and isinstance(value, dict) and "made_for" in value:  # as stored
            value = _Table(**value)
        elif name == "scores" and not (isinstance(value, _Table) or callable(value)):
            value = _Table.read(value)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        source = getattr(self.scores, "__qualname__", None) or repr(self.scores)
        return f"Scores({source}{', are_ratings=True' if self.are_ratings else ''})"

    @property
    def scores_are_stars(self) -> bool:  # type: ignore[override]
        return self.are_ratings

    @property
    def needs_ratings(self) -> bool:  # type: ignore[override]
        return self.are_ratings

    @property
    def retrainable(self) -> bool:
        return callable(self.scores)

    @property
    def thread_safe(self) -> bool:
        return False  # it may call the user's function

    def _seeded_settings(self, seed: int) -> dict[str, Any]:
        return {"seed": seed} if callable(self.scores) and _seed_parameter(self.scores) else {}

    def _call(self, train: Ratings) -> FrameOrFile:
        parameter = _seed_parameter(self.scores)
        if parameter is None or (self.seed is None and parameter.default is not parameter.empty):
            return self.scores(train)
        return self.scores(train, **{parameter.name: self.seed or 0})

    def learn(self, train: Ratings) -> None:
        table = _Table.read(self._call(train)) if callable(self.scores) else self.scores
        users = _rows(table.users, table.user_rows, train.users)
        items = _rows(table.items, table.item_rows, train.items)

        kept = np.flatnonzero((users >= 0) & (items >= 0))
        known = len(kept)
        if known:  # SciPy cannot index with no pairs
            kept = kept[train.rated[users[kept], items[kept]] == 0]
        if not len(kept):
            raise DataError(
                "Every score is padding, or for an item that its user rated in training."
            )
        # A model that leaves out rated items scores none of them, and a full matrix all.
        rated = known - len(kept)
        if not self.lists_rated and 0 < rated < train.user_counts[np.unique(users[kept])].sum():
            raise OtherSplitError(
                f"{rated:,} of the {known:,} scores are for items that their user rated in "
                "training, so the outside model seems to be trained on another split. If it was "
                "trained on this one and does not leave out rated items, pass lists_rated=True."
            )
        _check_split(table, train)
        self._source = table
        kept = kept[np.argsort(users[kept], kind="stable")]
        self.starts_ = np.searchsorted(users[kept], np.arange(len(train.users) + 1))
        self.items_, self.values_ = items[kept], table.values[kept]
        if self.are_ratings:
            self.values_ = train.scale.to_stars(self.values_).astype(np.float64)

    def score(self, users: Users) -> np.ndarray:
        _check_known(users)
        shape = self.train.matrix.shape
        cells = sparse.csr_array((self.values_, self.items_, self.starts_), shape)[users.rows]
        scores = np.full(cells.shape, -np.inf)
        scores[cells.tocoo().coords] = cells.data
        return scores

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        if type(self).score is not Scores.score or users.barred is not None:
            return super()._best(users, n, details)
        _check_known(users)
        cells = self.starts_[users.rows, None] + np.arange(n)
        listed = cells < self.starts_[users.rows + 1, None]
        return {
            "item": np.where(listed, self.items_.take(cells, mode="clip"), -1),
            "score": np.where(listed, self.values_.take(cells, mode="clip"), np.nan),
        }

    def _stored_settings(self) -> dict[str, Any]:
        """The scores themselves, as neither a file nor a function travels with a saved model."""
        table = self._source if callable(self.scores) else self.scores
        return self.settings() | {"scores": vars(table)}


def _seed_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    """The one after the ratings that is named as a seed, or else the one that needs a value."""
    others = list(inspect.signature(function).parameters.values())[1:]
    seeds = [each for each in others if each.name in SEED_SETTINGS]
    plain = [each for each in others if each.kind is each.POSITIONAL_OR_KEYWORD]
    return next(iter(seeds + [each for each in plain if each.default is each.empty]), None)


def _rows(given: Vocabulary, entries: np.ndarray, known: Vocabulary) -> np.ndarray:
    """The training row of each entry's ID, or -1."""
    rows, real = known.find(given.ids), as_text(pd.Index(given.ids)) != PADDING_ITEM
    match_ids(given.ids[real], [known], "the scores", counts=np.bincount(entries)[real])
    if len(unknown := given.ids[real & (rows < 0)]):
        warnings.warn(
            f"{len(unknown):,} of the scores' {len(given):,} {known.kind} IDs are not in the "
            f"training ratings, such as {examples(unknown)}. Their scores are left out.",
            UnknownIdWarning,
            stacklevel=4,
        )
    return rows[entries]


def _check_split(table: _Table, train: Ratings) -> None:
    pairs = _digest(train.matrix.indptr, train.matrix.indices)
    table.made_for = table.made_for or pairs
    if table.made_for != pairs:
        raise OtherSplitError(
            "These scores were fitted on other training ratings before, so their model may have "
            "seen what is now held out. Make a new Scores from a model of these ratings, or give "
            "Scores a function from ratings to scores."
        )


def _check_known(users: Users) -> None:
    if users.new:
        raise DataError("Scores holds an outside model's scores, and has none for a new user.")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(b"".join(map(bytes, parts))).hexdigest()[:12]
