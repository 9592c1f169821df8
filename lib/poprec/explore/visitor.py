"""Lists for the visitor: the person at the screen, who rates a few items and answers a list."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from poprec.data.ratings import Ratings
from poprec.explore.state import Feedback, answers_in, ratings_in
from poprec.models.base import Recommender
from poprec.models.neighbours import ItemKNN
from poprec.models.refinement import INTERESTED, NOT_INTERESTED, Dialogue

LENGTH = 10

# Cosine makes two items with one rater in common each other's nearest neighbours. So the
# visitor's list shrinks similarities that rest on few raters, and leaves out the rarest items.
SUPPORT = 10
FEWEST_RATINGS = 5


class Visitor:
    def __init__(self, train: Ratings, neighbours: int) -> None:
        self.train, self._neighbours = train, neighbours
        # Lower on data so small that fewer than a hundred items would be left.
        self._fewest_ratings = int(min(FEWEST_RATINGS, np.sort(train.item_counts)[-100:][0]))
        self._last_feedback: dict[str, Feedback] = {}

    def list_from(self, method: Recommender, feedback: dict[str, Feedback]) -> pd.DataFrame:
        """A method's list from the ratings alone, without the items that were answered."""
        gone = list(answers_in(feedback))
        listed = method.recommend_for(ratings_in(feedback), LENGTH + len(gone), details=True)
        return _top(listed[~listed["item"].astype(str).isin(gone)])

    def taste_list(self, feedback: dict[str, Feedback]) -> pd.DataFrame:
        """Item CF's list from the ratings, refined by the answers."""
        if feedback != self._last_feedback:
            train, given = self.train, pd.Series(feedback, dtype=object)
            dialogue = Dialogue(self.item_cf, ratings=ratings_in(feedback), n=len(train.items))
            yes, no = given.index[given == INTERESTED], given.index[given == NOT_INTERESTED]
            listed = dialogue.answer(yes, no)
            established = train.items.ids[train.item_counts >= self._fewest_ratings]
            self._last_list = _top(listed[listed["item"].isin(established)])
            self._last_feedback = feedback
        return self._last_list

    @cached_property
    def item_cf(self) -> ItemKNN:
        return ItemKNN(neighbours=self._neighbours, support=SUPPORT).fit(self.train)

    @cached_property
    def levels(self) -> list[float]:
        """The ratings that a visitor can give: all of the scale's if it has at most eleven."""
        low, high = self.train.scale.low, self.train.scale.high
        if self.train.implicit:
            return [float(high)]
        used = np.unique([low, high, *np.unique(self.train.values)])
        step = np.diff(used).min()
        if (high - low) / step < 10.5:
            levels = np.arange(low, high + step / 2, step) if step in (0.5, 1) else used
        else:
            ticks = MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(low, high)
            levels = np.unique(np.clip(np.round(ticks, 9), low, high))
        return [float(level) for level in levels]


def _top(listed: pd.DataFrame) -> pd.DataFrame:
    top = listed.head(LENGTH).reset_index(drop=True)
    return top.assign(rank=top.index + 1)
