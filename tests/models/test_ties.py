"""A scorer with many ties gains nothing from the order of the IDs."""

import numpy as np
import pandas as pd
import pytest

import poprec
from poprec import resources
from poprec.models.neighbours import nearest, space, votes

ITEMS, GROUP = 1200, 40


class Flat(poprec.Recommender):
    def score(self, users):
        return np.ones((len(users), len(self.train.items)))


class FlatRow(poprec.Recommender):
    def score(self, users):
        return np.zeros(len(self.train.items))


MODELS = {
    "flat": Flat(),
    "flat row": FlatRow(),
    "TopPop": poprec.TopPop(),
    "kNN with few neighbours": poprec.ItemKNN(neighbours=3),
    "kNN with all": poprec.ItemKNN(neighbours=GROUP),
    "kNN by Eq. 5": poprec.ItemKNN(rank="prediction"),
    "UserKNN": poprec.UserKNN(),
    "RP3beta": poprec.RP3beta(neighbours=10),
    "Discounted": poprec.Discounted(Flat()),
    "Discounted kNN": poprec.Discounted(poprec.ItemKNN()),
    "xQuAD": poprec.XQuAD(Flat(), weight=1),
    "Calibrated": poprec.CalibratedPopularity(Flat()),
    "Balanced": poprec.BalancedReranker(Flat()),
    "Balanced with no pool": poprec.BalancedReranker(Flat(), None),
    "PBSVD++ with no pool": poprec.PBSVDpp(poprec.MovieAvg(), None),
}


@pytest.fixture(scope="module")
def alike():
    """Groups of items that nothing tells apart. One user has a group, and one each of its items."""
    rng = np.random.default_rng(0)
    ids = rng.choice(10**6, ITEMS, replace=False)
    fans = np.arange(ITEMS) // GROUP + ITEMS
    pairs = pd.DataFrame({"user": [*range(ITEMS), *fans], "item": [*ids, *ids], "rating": 5})
    return poprec.Ratings(pairs, scale=(1, 5))


@pytest.mark.parametrize("sparsely", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_lists_favour_neither_low_nor_high_ids(alike, name, sparsely, monkeypatch):
    monkeypatch.setattr(resources, "BLOCK_CELLS", 20 * ITEMS)
    monkeypatch.setattr(votes, "_SPARSE_COST", 0 if sparsely else np.inf)
    lists = MODELS[name].clone().fit(alike).recommend(100, range(0, ITEMS, GROUP))
    for _, part in lists.groupby(lists["rank"] > 20):  # 0.26 is four standard errors of 20 items
        assert alike.items.rows(part["item"]).mean() / ITEMS == pytest.approx(0.5, abs=0.26)


@pytest.mark.parametrize(("light", "held"), [(np.inf, 0), (0, 0), (0, 10**6)])
@pytest.mark.parametrize("dense", [False, True])
def test_equally_near_items_become_neighbours_by_lot(light, held, dense, monkeypatch):
    monkeypatch.setattr(space, "_LIGHT", light)
    monkeypatch.setattr(nearest, "HELD_CELLS", held)
    monkeypatch.setattr(resources, "BLOCK_CELLS", 30 * 200)
    users, items = np.indices((5 if dense else 1, 200)).reshape(2, -1)
    train = poprec.Ratings(pd.DataFrame({"user": users, "item": items}))
    first = set(train.items.rows(FlatRow().fit(train).recommend_for([0], 30)["item"]))
    assert set(poprec.ItemKNN(neighbours=30).fit(train).neighbours_[[0]].indices) == first
    assert np.mean(list(first)) == pytest.approx(100, abs=40)


def test_the_order_belongs_to_the_ids_and_not_to_the_rows(alike):
    fewer = alike.subset(alike.item_rows % 3 > 0)
    start = {fewer.items.ids[0]: 5}
    whole, part = (Flat().fit(each).recommend_for(start, ITEMS)["item"] for each in (alike, fewer))
    assert whole[whole.isin(part)].tolist() == part.tolist()


def test_the_id_0_does_not_win_every_tie():
    train = poprec.Ratings({"someone": list(range(1000)), "other": [999]})
    assert 0 not in Flat().fit(train).recommend(20, ["other"])["item"].tolist()
