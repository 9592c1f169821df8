"""Lists for the visitor: the person at the screen, who rates a few items and answers a list."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy.sparse import csr_array

from poprec.data.ratings import Ratings
from poprec.explore.state import Feedback, answers_in, ratings_in
from poprec.models.base import Recommender, Users
from poprec.models.neighbours import ItemKNN
from poprec.models.refinement import ANSWERS, STRENGTH, Refined

LENGTH = 10
COMPONENTS = {
    "popularised": "Popularised similarity: penalise popular items less if people like them",
    "dialogue": "Dialogue: items near one that you answered rise or sink",
    "filling": "Filling: your answers enter your row of the matrix as ratings",
}

# Cosine makes two items with one rater in common each other's nearest neighbours. So the
# visitor's list shrinks similarities that rest on few raters, and leaves out the rarest items.
SUPPORT = 10
FEWEST_RATINGS = 5


class Visitor:
    def __init__(self, train: Ratings, neighbours: int) -> None:
        self.train, self._neighbours = train, neighbours
        # Lower on data so small that fewer than a hundred items would be left.
        self._fewest_ratings = int(min(FEWEST_RATINGS, np.sort(train.item_counts)[-100:][0]))
        self._models: dict[bool, ItemKNN] = {}
        self._last_asked: object = None

    def list_from(self, method: Recommender, feedback: dict[str, Feedback]) -> pd.DataFrame:
        """A method's list from the ratings alone, without the items that were answered."""
        gone = list(answers_in(feedback))
        listed = method.recommend_for(ratings_in(feedback), LENGTH + len(gone), details=True)
        return _top(listed[~listed["item"].astype(str).isin(gone)])

    def taste_list(self, feedback: dict[str, Feedback], switched_off: list) -> pd.DataFrame:
        """Item CF's list from the ratings and answers, with Almu's components that are on."""
        if (feedback, switched_off) != self._last_asked:
            train, model = self.train, self.item_cf("popularised" not in switched_off)
            answers = pd.DataFrame(answers_in(feedback).items(), columns=["item", "answer"])
            you = Users.newcomer(train, ratings_in(feedback))
            if "filling" not in switched_off:
                # A cell of less weight votes as a rating that lies nearer to neutral.
                stars, weights = ANSWERS.loc[answers["answer"]].to_numpy().T
                items = np.append(you.source.indices, train.items.rows(answers["item"]))
                stars = np.append(you.source.data, model.neutral * (1 - weights) + stars * weights)
                row = csr_array((stars, (0 * items, items)), you.source.shape, np.float32)
                you = Users(row, you.rows, new=True)
            strength = 0 if "dialogue" in switched_off else STRENGTH
            refined = Refined(model, answers.assign(user=None), strength)
            listed = refined._table(you, len(train.items), details=True)
            established = train.items.ids[train.item_counts >= self._fewest_ratings]
            self._last_list = _top(listed[listed["item"].isin(established)])
            self._last_asked = feedback, switched_off
        return self._last_list

    def item_cf(self, popularised: bool) -> ItemKNN:
        if popularised not in self._models:
            weighting: dict = {"popularity": "popularised"} if popularised else {"support": SUPPORT}
            model = ItemKNN(neighbours=self._neighbours, **weighting)
            self._models[popularised] = model.fit(self.train)
        return self._models[popularised]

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
