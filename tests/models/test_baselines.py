import json
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chisquare, norm

import poprec
import reference
import synthetic_ratings as synthetic
from poprec import resources
from poprec.errors import DivergenceError, TooLargeError
from poprec.kernels.dense import invert, sparse_times_dense
from poprec.models.neighbours import ease
from poprec.models.neighbours.space import parts


def assert_unrated_scores(model, expected, tolerance=1e-5):
    unrated = np.isnan(synthetic.dense(model.train))
    expected = np.broadcast_to(expected, unrated.shape)
    np.testing.assert_allclose(
        synthetic.scores_of(model)[unrated], expected[unrated], atol=tolerance
    )


def test_the_lists_that_are_the_same_for_everyone(small):
    matrix = synthetic.dense(small)
    counts = (~np.isnan(matrix)).sum(axis=0)
    assert_unrated_scores(poprec.TopPop().fit(small), counts)
    assert_unrated_scores(poprec.TopDPI().fit(small), (matrix >= 3).sum(axis=0))
    damped = (np.nansum(matrix, axis=0) + 4 * np.nanmean(matrix)) / (counts + 4)
    assert_unrated_scores(poprec.MovieAvg(4).fit(small), damped)


@pytest.mark.parametrize("factors", [5, 500])
def test_puresvd_is_the_truncated_svd(small, factors):
    matrix = np.nan_to_num(synthetic.dense(small))
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    assert_unrated_scores(
        poprec.PureSVD(factors).fit(small), u[:, :factors] * s[:factors] @ vt[:factors]
    )


EASES = {
    "binary": ({}, lambda stars: stars > 0),
    "ratings": ({"binary": False}, lambda stars: stars),
    "centred": ({"binary": False, "centre": 2}, lambda stars: np.where(stars > 0, stars - 2, 0)),
    "liked": ({"liked_only": True}, lambda stars: stars >= 4),
}


@pytest.mark.parametrize("users", [25, 90], ids=["fewer users than items", "more"])
@pytest.mark.parametrize("regularisation", [7, 1e-4], ids=["single precision", "double"])
@pytest.mark.parametrize("variant", EASES)
def test_ease_is_a_ridge_regression_for_each_item(users, regularisation, variant):
    train, (settings, as_input) = synthetic.ratings(users=users), EASES[variant]
    x = as_input(np.nan_to_num(synthetic.dense(train))) * 1.0
    model = poprec.EASE(regularisation, **settings).fit(train)
    weights = reference.ease_weights(x, regularisation)
    expected = np.where(x.any(axis=1, keepdims=True), x @ weights, x.mean(axis=0))
    assert_unrated_scores(model, expected, 1e-4)
    new = model.recommend_for(dict(zip(train.items.ids[:2], (5, 1), strict=True)), 99)
    expected = as_input(np.array([5, 1])) @ weights[:2]
    np.testing.assert_allclose(new["score"], expected[train.items.rows(new["item"])], atol=1e-4)


@pytest.mark.parametrize("users", [25, 90], ids=["fewer users than items", "more"])
def test_ease_from_a_shared_gram_matrix_is_the_same_to_the_bit(users):
    train = synthetic.ratings(users=users)
    finish = poprec.EASE._fit_together([poprec.EASE(binary=False)], train)
    for regularisation in (1e-3, 50):
        model = poprec.EASE(regularisation, binary=False)
        assert (finish(model).weights_ == model.fit(train).weights_).all()


def test_someone_who_liked_nothing_gets_the_most_liked_items(small):
    model = poprec.EASE(liked_only=True).fit(small)
    listed = model.recommend_for({small.items.ids[0]: 2}, 5)["item"]
    likes = (synthetic.dense(small) >= 4).sum(axis=0)
    assert likes[small.items.rows(listed)].tolist() == sorted(likes[1:], reverse=True)[:5]


def test_ease_names_a_setting_that_cannot_work():
    with pytest.raises(ValueError, match="needs binary=False"):
        poprec.EASE(centre=2)
    twins = synthetic.of([(user, item, 1 + user) for user in range(4) for item in range(3)])
    with pytest.raises(DivergenceError, match="Raise regularisation"):
        poprec.EASE(1e-300).fit(twins)


@pytest.mark.parametrize("size", [1, 64, 150])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_inverse_in_place_is_numpys(size, kind):
    factor = np.random.default_rng(size).normal(size=(size, size))
    matrix = factor @ factor.T + size * np.eye(size)
    inverse = np.tril(matrix).astype(kind)
    assert invert(inverse)
    np.testing.assert_allclose(inverse @ matrix, np.eye(size), atol=100 * np.finfo(kind).eps)


def test_the_sparse_product_is_scipys():
    rng = np.random.default_rng(0)
    rows = sparse.random_array((40, 30), density=0.2, format="csr", dtype=np.float32, rng=rng)
    dense = rng.random((30, 1100), np.float32)
    np.testing.assert_allclose(sparse_times_dense(parts(rows), dense), rows @ dense, rtol=1e-6)


@pytest.mark.parametrize("shape", [(900, 700), (500, 1200)])
@pytest.mark.parametrize("regularisation", [100, 1e-4])
def test_ease_takes_the_memory_that_it_asks_for(shape, regularisation, monkeypatch):
    train = synthetic.ratings(users=shape[0], items=shape[1])
    poprec.EASE(regularisation).fit(train)  # compiles
    asked = []
    monkeypatch.setattr(ease, "require_memory", lambda size, *_: asked.append(size))
    monkeypatch.setattr(resources, "BLOCK_CELLS", 5_000)
    tracemalloc.start()
    with poprec.threads(1):
        poprec.EASE(regularisation).fit(train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.8 * sum(asked) < peak < 1.05 * sum(asked)


def test_a_random_list_is_even_and_follows_its_seed():
    train = synthetic.of([(user, user % 10, 1 + user % 5) for user in range(2000)])
    first, other = (poprec.RandomList(seed).fit(train).recommend(1)["item"] for seed in (0, 1))
    assert chisquare(np.bincount(first)).pvalue > 0.01
    assert (first == other).mean() == pytest.approx(1 / 9, abs=0.03)


def test_personal_popularity_is_its_formula(small):
    model = poprec.PersonalPopularity(40, taste=0.7, discount=0.2, seed=2).fit(small)
    ease = synthetic.scores_of(poprec.EASE(40, binary=False).fit(small))
    svdpp = synthetic.scores_of(poprec.SVDpp(seed=2).fit(small))
    rest, held = poprec.split(small, share=0.1, seed=2)
    sigma = poprec.rating_errors(poprec.SVDpp(seed=2).fit(rest), held)["rmse"]
    weighted = ease * small.item_counts**-0.2 * norm.cdf((svdpp - 4) / sigma) ** 0.7
    assert_unrated_scores(model, np.where(ease > 0, weighted, ease))


def test_personal_popularity_takes_the_datasets_liked_threshold(small):
    model = poprec.PersonalPopularity(40, 1, 0).fit(small.with_thresholds(liked=3))
    ease, svdpp = synthetic.scores_of(model.ease_), synthetic.scores_of(model.svdpp_)
    weighted = ease * norm.cdf((svdpp - 3) / model.sigma_)
    assert_unrated_scores(model, np.where(ease > 0, weighted, ease))


def test_a_model_saved_before_ease_had_variants_loads_and_lists_alike(small, tmp_path):
    model, path = poprec.PersonalPopularity(40).fit(small), tmp_path / "model.npz"
    model.save(path)
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes())
    settings = header["content"]["state"]["ease_"]["settings"]
    del settings["centre"], settings["liked_only"]
    assert settings == {"regularisation": 40, "binary": False}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    assert poprec.load_model(path).recommend(10).equals(model.recommend(10))


def test_ease_too_large_is_refused_and_the_comparison_goes_on():
    n = 400_000  # its matrix would take terabytes
    ids = np.arange(n)
    triples = np.column_stack(
        [np.tile(ids, 2), np.append(ids, (ids + 1) % n), np.repeat([2, 5], n)]
    )
    train = synthetic.of(triples, scale=(2, 5))
    test = synthetic.of([(1, 0, 5), (2, 7, 4)], scale=(2, 5))
    with pytest.raises(TooLargeError, match=r"400,000 items needs [\d,.]+ GB.*sample of users"):
        poprec.EASE().fit(train)
    table = poprec.compare({"EASE": poprec.EASE(), "TopPop": poprec.TopPop()}, train, test)
    assert set(table.data["method"]) == {"TopPop"}
    assert "EASE was left out" in table.to_markdown()
