"""Lists that leave items out by a bound, against lists that score every item."""

import numpy as np
import pytest
from scipy import sparse

import poprec
import synthetic_ratings as synthetic
from poprec import resources
from poprec.errors import DivergenceError
from poprec.kernels import products as kernels
from poprec.models import products
from poprec.models.base import Recommender, Users

MODELS = [
    poprec.IALS(5, 3),
    poprec.BPR(5, 30),
    poprec.PureSVD(5),
    poprec.SVDpp(initial_sd=0.01),
    poprec.MahoutSVDpp(),
]


class Given(products.VectorProduct):
    def __init__(self, p, q, biases=0):
        self.p, self.q, self.biases = p, q, biases
        self.q_, self._biases = q, biases

    def user_vectors(self, users):
        return self.p[users.rows]


@pytest.fixture
def searches(monkeypatch):
    """Makes small data take the bound, in several blocks. Has the arguments of each search."""
    calls = []

    def search(*arguments):
        calls.append(arguments)
        return kernels.best_products(*arguments)

    monkeypatch.setattr(products, "best_products", search)
    for name in ("_FEWEST_ITEMS", "_FEWEST_SCORES", "_CHUNK_PER_PLACE"):
        monkeypatch.setattr(products, name, 0)
    monkeypatch.setattr(resources, "BLOCK_CELLS", 500)
    return calls


@pytest.fixture(scope="module")
def wide():
    return synthetic.ratings(users=150, items=500)


def clicks(rng, users, items):
    """Some users have every item, and some nearly every item."""
    has = rng.random((users, items)) < rng.choice([0.02, 0.3, 0.99, 1], (users, 1))
    has[0], has[:, 0] = True, True
    return poprec.Ratings(sparse.csr_array(has.astype(float)))


def vectors(rng, rows, factors, kind):
    drawn = rng.normal(size=(rows, factors))
    if kind == "ties":
        drawn = drawn.round()
    elif kind == "parallel":  # the bound is reached, so only its margin saves the ties
        drawn = np.ones((rows, 1)) * np.linspace(0.1, 0.9, factors)
    drawn *= 2.0 ** rng.integers(-3, 1, (rows, 1)) * (rng.random((rows, 1)) > 0.1)
    return (drawn * (1e-22 if kind == "tiny" else 1)).astype(np.float32)


@pytest.mark.parametrize("kind", ["normal", "ties", "parallel", "negative", "tiny", "biases"])
@pytest.mark.parametrize("seed", range(8))
def test_the_bound_changes_no_list(kind, seed, searches):
    rng = np.random.default_rng(seed)
    users, items, factors = rng.integers(20, 60), rng.integers(100, 700), rng.integers(1, 20)
    p, q = vectors(rng, users, factors, kind), vectors(rng, items, factors, kind)
    if kind == "negative":
        p, q = -abs(p), abs(q)
    if kind == "biases":
        p = np.column_stack([p, rng.normal(0, 9, users), rng.random(users)])
        q = np.column_stack([q, np.ones(items), rng.normal(-2, 3, items)])
    train = clicks(rng, users, items)
    model = Given(p, q, 2 * (kind == "biases")).fit(train)
    everyone = Users.known(train)
    scores = model.score(everyone).astype(np.float64)
    scores[train.rated.toarray() > 0] = -np.inf
    order = np.lexsort((np.broadcast_to(-model._lots(), scores.shape), -scores))
    for n in (1, 10, 70, items):
        expected = np.take_along_axis(scores, order[:, :n], axis=1)
        listed = expected > -np.inf
        lists = model._best(everyone, n)
        np.testing.assert_array_equal(lists["item"], np.where(listed, order[:, :n], -1))
        np.testing.assert_array_equal(lists["score"], np.where(listed, expected, np.nan))
    assert searches


@pytest.mark.parametrize("items", [1, 15, 16, 31, 32, 33, 257, 600])
@pytest.mark.parametrize("factors", [1, 7, 64])
def test_a_score_is_the_product_and_does_not_depend_on_its_place(items, factors):
    rng = np.random.default_rng(items)
    p, q = (rng.standard_normal((rows, factors), np.float32) for rows in (14, items))

    def scores(rows, columns):
        return Given(p, q[columns]).score(Users(None, rows))

    whole = scores(np.arange(14), np.arange(items))
    np.testing.assert_allclose(whole, p.astype(float) @ q.T, atol=2e-5)
    for count in (1, 5, 7):
        rows, columns = rng.permutation(14)[:count], rng.permutation(items)
        np.testing.assert_array_equal(scores(rows, columns), whole[rows][:, columns])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_models_and_their_pools_take_the_bound_with_any_threads_and_users(
    model, wide, searches, monkeypatch
):
    model = model.clone().fit(wide)
    some, profile = wide.users.ids[::-7], dict.fromkeys(wide.items.ids[:4], 5)

    def lists():
        jobs = [
            lambda: model.recommend(10),
            lambda: model.recommend(10, some),
            lambda: model.recommend_for(profile, 10),
            lambda: poprec.XQuAD(model, 100).recommend(10),
        ]
        for job in jobs:
            searches.clear()
            yield job(), bool(searches)

    with poprec.threads(3):
        bounded = list(lists())
    monkeypatch.setattr(products.VectorProduct, "_best", Recommender._best)
    with poprec.threads(1):
        for (fast, searched), (plain, _) in zip(bounded, lists(), strict=True):
            assert searched
            assert fast.equals(plain)
    whole, part = (table.set_index(["user", "rank"]) for table, _ in bounded[:2])
    assert whole.loc[part.index].equals(part)


def test_most_of_a_long_tail_is_never_scored(wide, searches):
    lists = poprec.PureSVD(3).fit(wide).recommend(5)
    lowest = lists.groupby("user")["score"].min().to_numpy()
    scored = [(bounds >= lowest[rated[0], None]).mean() for *_, bounds, rated, _, _ in searches]
    assert np.mean(scored) < 0.2


def test_a_subclass_with_its_own_score_keeps_it(wide, searches):
    class Contrary(poprec.PureSVD):
        def score(self, users):
            return -super().score(users)

    assert Contrary(1).fit(wide).recommend(1)["score"].max() < 1e-6
    assert not searches


def test_a_bias_that_counts_against_its_item_is_not_bounded(wide, searches):
    class Contrary(poprec.MahoutSVDpp):
        def user_vectors(self, users):
            return -super().user_vectors(users)

    model, everyone = Contrary().fit(wide), Users.known(wide)
    expected = model.candidate_scores(everyone).max(axis=1)
    np.testing.assert_array_equal(model._best(everyone, 1)["score"].ravel(), expected)


def test_lists_follow_a_change_to_the_learned_vectors(wide, searches):
    model = poprec.PureSVD(1).fit(wide)
    rare = wide.item_counts.argmin()
    assert wide.items.ids[rare] not in model.recommend(1)["item"].to_numpy()
    model.q_[rare] = 9 * np.sign(model.q_.sum())
    assert model.recommend(1)["item"].mode().item() == wide.items.ids[rare]


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_a_score_that_is_no_number_is_an_error(wide, searches, side, value):
    both = [np.ones((rows, 2), np.float32) for rows in wide.matrix.shape]
    both[side][1] = value
    with pytest.raises(DivergenceError, match="NaN or infinite"):
        Given(*both).fit(wide).recommend(3)


def test_vectors_of_different_lengths_are_refused(small):
    p, q = np.ones((len(small.users), 2)), np.ones((len(small.items), 3))
    with pytest.raises(ValueError, match="same number of factors"):
        Given(p, q).fit(small).recommend(3)


def test_a_search_with_no_pool_still_serves_weight_0(small):
    assert poprec.PBSVDpp(poprec.SVDpp(), None, weight=0).fit(small)._can_search()
