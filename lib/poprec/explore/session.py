"""Models trained once for a dataset, and the tables that the explorer shows. No widgets here."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.evaluation.metrics import evaluate
from poprec.evaluation.saia import LIST_LENGTHS
from poprec.models.base import Recommender
from poprec.models.baselines import TopPop
from poprec.models.neighbours import ItemKNN
from poprec.models.svdpp import SVDpp

LIST_LENGTH = 10
MOST_USERS = 3000  # in the menu and the curve, so that a redraw stays quick on large data


class Session:
    def __init__(
        self, name: str, train: Ratings, test: Ratings, svdpp: SVDpp, knn: ItemKNN
    ) -> None:
        self.name, self.train = name, train
        self.test = test.of_users(train.users.ids).sample_users(MOST_USERS)
        self.svdpp, self.knn = svdpp.fit(train), knn.fit(train)
        fixed = {"SVD++": self.svdpp, "Item CF": self.knn, "TopPop": TopPop().fit(train)}
        self._curves = [self._curve(method, model) for method, model in fixed.items()]
        self._by_popularity = train.items.ids[np.argsort(-train.item_counts, kind="stable")]
        self._searchable = pd.Series(map(_plain, train.title_of(self._by_popularity)))

    def curves(self, method: str, reranker: Recommender) -> pd.DataFrame:
        """dataset, method, n and precision: the re-ranker's, among those that never change."""
        svdpp, *others = self._curves
        return pd.concat([svdpp, self._curve(method, reranker), *others])

    def lists(self, user: Any, model: Recommender) -> pd.DataFrame:
        """A model's list in detail, with each item's rank under SVD++ and its test rating."""
        listed = model.recommend(LIST_LENGTH, [user], details=True)
        ranks = self.svdpp.recommend(len(self.train.items), [user]).set_index("item")["rank"]
        held_out = self.test.history(user)
        rows = self.train.items.find(held_out["item"])
        ratings = dict(zip(rows, held_out["rating"], strict=True))
        return listed.assign(
            svdpp_rank=listed["item"].map(ranks),
            test_rating=[ratings.get(row, np.nan) for row in self.train.items.rows(listed["item"])],
        )

    def search(self, words: str, most: int) -> list[Any]:
        """Items whose title holds all the words, whatever their case or accents; popular first."""
        found = np.ones(len(self._searchable), dtype=bool)
        for word in _plain(words).split():
            found &= self._searchable.str.contains(word, regex=False).to_numpy()
        return list(self._by_popularity[found][:most].tolist())

    def _curve(self, method: str, model: Recommender) -> pd.DataFrame:
        lists = model.recommend(max(LIST_LENGTHS), self.test.users.ids)
        scores = evaluate(lists, self.test, LIST_LENGTHS)[["n", "precision"]]
        return scores.assign(dataset=self.name, method=method)


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
