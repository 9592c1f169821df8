"""Almu's preference dialogue and sparsity reduction. The paper gives no formula: these are ours.

Answers travel as a table of user, item and answer, where an answer is one of `ANSWERS`.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import FiniteFloat
from scipy import sparse

from poprec.data.ids import Vocabulary, as_series
from poprec.data.ratings import Ratings
from poprec.errors import DataError, SettingsError
from poprec.files import write_text
from poprec.models.base import Recommender, Users, checked
from poprec.models.neighbours import ItemKNN
from poprec.models.neighbours.fallback import FallsBack
from poprec.models.neighbours.votes import dense_product, sparse_product, without
from poprec.models.top_n import Lists
from poprec.models.wrapper import Wrapper

INTERESTED, NOT_INTERESTED, IGNORED = "interested", "not interested", "ignored"

ANSWERS = pd.DataFrame(
    {"stars": [4.5, 1.5, 2.0], "weight": [0.9, 0.9, 0.03]},
    index=[INTERESTED, NOT_INTERESTED, IGNORED],
)
"""The rating that each answer stands for, and how much it counts beside a real one."""

STRENGTH = 1.0
"""How hard an answer pulls on the items near it, as a multiple of a rating's vote."""

_FORMAT = 1


def fill_cells(train: Ratings, answers: pd.DataFrame) -> pd.DataFrame:
    """Answers as estimated ratings for `ItemKNN.refreshed`: user, item, estimate, weight, filled.

    The column is not called "rating", so that it cannot be read as `Ratings` by mistake.
    """
    meaning = _meaning(answers)
    return answers[["user", "item"]].assign(
        estimate=train.scale.from_stars(meaning["stars"]),
        weight=meaning["weight"].to_numpy(),
        filled=True,
    )


class Refined(FallsBack):
    """A fitted ItemKNN's lists after answers, for many users at once.

    An answered item never returns. Each answer to an item j adds strength · weight ·
    (stars − midpoint) · sim(i,j) to the score of every item i near j, so items like a rejected
    one sink and items like an accepted one rise. Strength 0 is "page down".
    """

    _needs_history = False

    def __init__(self, model: ItemKNN, answers: pd.DataFrame, strength: float = STRENGTH) -> None:
        if not isinstance(model, ItemKNN):
            raise SettingsError(f"Answers refine an ItemKNN, not a {type(model).__name__}.")
        self.model, self.answers, self.strength = model, answers, strength
        self._train, self._fallback_order = model.train, model._fallback_order
        n_users, n_items = model.train.matrix.shape
        # A new user's answers are those that belong to no known user. They go in a last row.
        users = model.train.users.find(answers["user"]) % (n_users + 1)
        items = model.train.items.rows(answers["item"])
        latest = ~pd.Index(users * np.int64(n_items) + items).duplicated(keep="last")
        meaning = _meaning(answers)
        # Measured from three stars, so that an answer's sign holds for any positive threshold.
        pulls = strength * meaning["weight"].to_numpy() * (meaning["stars"].to_numpy() - 3)
        cells = (pulls[latest].astype(np.float32), (users[latest], items[latest]))
        self._pulls = sparse.csr_array(cells, shape=(n_users + 1, n_items))

    def score(self, users: Users) -> np.ndarray:
        scores, pulls = self.model.score(users), self._pulls_of(users)
        if self.strength:
            scores += dense_product(pulls, self.model.closeness)
        return without(pulls, scores)

    def _pulls_of(self, users: Users) -> sparse.csr_array:
        """Users x items, with a stored cell for each answer."""
        return self._pulls[np.full(len(users), -1) if users.new else users.rows]

    def _lots(self, known: Vocabulary | None = None) -> np.ndarray:
        return self.model._lots(known)

    def _default_scores(self, users: Users) -> np.ndarray:
        return self.model._default_scores(users)

    def _scores_sparsely(self) -> bool:
        return self.model._scores_sparsely()

    def _sparse_scores(self, users: Users) -> sparse.csr_array:
        scores, pulls = self.model._sparse_scores(users), self._pulls_of(users)
        if self.strength:
            scores = scores + sparse_product(pulls, self.model.closeness)
        return without(pulls, scores)


@checked
class Refinement(Wrapper):
    """Almu's ways for an ItemKNN to learn from answers. In `simulate`, they replace the refit.

    With neither `dialogue` nor `filling`, any model will do, and learns nothing: "page down".
    """

    model: Recommender = field(default_factory=ItemKNN)
    dialogue: bool = True
    filling: bool = True
    strength: FiniteFloat = STRENGTH

    def __post_init__(self) -> None:
        if (self.dialogue or self.filling) and not isinstance(self.model, ItemKNN):
            raise SettingsError(f"Answers refine an ItemKNN, not a {type(self.model).__name__}.")

    def score(self, users: Users) -> np.ndarray:
        return self.model.score(users)

    def _best(self, users: Users, n: int, details: bool = False) -> Lists:
        return self.model._best(users, n, details)


def refined(method: Any, shown: pd.DataFrame) -> Recommender:
    """A fitted `Refinement`, or a re-ranker over one, after answers that are ratings or NaN."""
    if not isinstance(method, Refinement):
        return method.around(refined(method.model, shown))
    model: Any = method.model
    answers = shown.assign(answer=in_words(shown["answer"].to_numpy(), model.train))
    if method.filling:
        model = model.refreshed(fill_cells(model.train, answers))
    return Refined(model, answers, method.strength) if method.dialogue else model


def in_words(ratings: np.ndarray, of: Ratings) -> pd.Index:
    """A positive rating is "interested", a lower one "not interested", and NaN "ignored"."""
    is_lower = of.scale.to_stars(ratings) < of.scale.positive_stars
    return ANSWERS.index[np.where(np.isnan(ratings), 2, is_lower)]


class Dialogue:
    """One person's conversation with a fitted ItemKNN: show a list, take answers, refine it.

    Give either a `user` of the training data, or the `ratings` (item to rating) of a new one.
    """

    def __init__(
        self,
        model: ItemKNN,
        user: Any = None,
        *,
        ratings: Mapping[Any, float] | None = None,
        n: int = 10,
        strength: float = STRENGTH,
    ) -> None:
        if (user is None) == (ratings is None):
            raise SettingsError("Give a dialogue either a user or a new user's ratings.")
        known = model.train.users
        self.model, self.n, self.strength = model, n, strength
        self.user = None if user is None else known.ids[known.rows(user)].tolist()[0]
        self.ratings = None if ratings is None else dict(ratings)
        self._answers: dict[Any, str] = {}

    @property
    def answers(self) -> pd.DataFrame:
        """user, item and answer, in the order given. A new user has no ID."""
        rows = [(self.user, item, answer) for item, answer in self._answers.items()]
        return pd.DataFrame(rows, columns=["user", "item", "answer"])

    def show(self) -> pd.DataFrame:
        """The current list: user, rank, item, title, score, fallback."""
        refined = Refined(self.model, self.answers, self.strength)
        if self.ratings is None:
            return refined.recommend(self.n, [self.user], details=True)
        return refined.recommend_for(self.ratings, self.n, details=True)

    def answer(self, interested: Any = (), not_interested: Any = ()) -> pd.DataFrame:
        """Take answers about one item or several, and return the refined, topped-up list."""
        yes, no = self._ids(interested), self._ids(not_interested)
        if both := set(yes) & set(no):
            raise DataError(f"Item {both.pop()!r} was given both answers.")
        self._answers |= dict.fromkeys(yes, INTERESTED) | dict.fromkeys(no, NOT_INTERESTED)
        return self.show()

    def next_page(self, interested: Any = (), not_interested: Any = ()) -> pd.DataFrame:
        """As `answer`, but the rest of the current list is marked as ignored and goes too."""
        shown = self._ids(self.show()["item"])
        self.answer(interested, not_interested)
        self._answers |= {item: IGNORED for item in shown if item not in self._answers}
        return self.show()

    def save(self, path: str | Path) -> None:
        """Write the answers so far as JSON, for `resume`."""
        rated = self.ratings or {}
        state = {
            "format": _FORMAT,
            "user": self.user,
            "ratings": list(zip(self._ids(list(rated)), map(float, rated.values()), strict=True)),
            "n": int(self.n),
            "strength": float(self.strength),
            "answers": list(self._answers.items()),
        }
        write_text(path, json.dumps(state, ensure_ascii=False))

    @classmethod
    def resume(cls, model: ItemKNN, path: str | Path) -> Self:
        try:
            state = json.loads(Path(path).read_bytes())
        except ValueError:
            state = None
        if not isinstance(state, dict) or state.get("format") != _FORMAT or "answers" not in state:
            raise DataError(f"{path} is not a dialogue that this version of poprec can resume.")
        options = {key: state[key] for key in ("n", "strength")}
        ratings = dict(state["ratings"]) if state["user"] is None else None
        dialogue = cls(model, state["user"], ratings=ratings, **options)
        answers = dict(state["answers"])
        dialogue._answers = dict(zip(dialogue._ids(list(answers)), answers.values(), strict=True))
        return dialogue

    def _ids(self, items: Iterable[Any]) -> list[Any]:
        known = self.model.train.items
        return known.ids[known.rows(as_series(items))].tolist()

    def _repr_html_(self) -> str:
        return self.show().to_html(index=False)


def _meaning(answers: pd.DataFrame) -> pd.DataFrame:
    kinds, names = pd.factorize(answers["answer"], use_na_sentinel=False)
    if unknown := set(names) - set(ANSWERS.index):
        raise DataError(f"{unknown.pop()!r} is no answer; use one of {list(ANSWERS.index)}.")
    return ANSWERS.loc[names].reset_index(drop=True).iloc[kinds]
