import numpy as np
import pytest
from scipy.stats import norm

import poprec
import reference
import synthetic_ratings as synthetic
from poprec.errors import TooLargeError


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


@pytest.mark.parametrize("users", [25, 90], ids=["fewer users than items", "more"])
@pytest.mark.parametrize("binary", [True, False])
def test_ease_is_a_ridge_regression_for_each_item(users, binary):
    train = synthetic.ratings(users=users)
    x = np.nan_to_num(synthetic.dense(train))
    x = (x > 0) * 1.0 if binary else x
    model, weights = poprec.EASE(7, binary).fit(train), reference.ease_weights(x, 7)
    assert_unrated_scores(model, x @ weights)
    new = model.recommend_for(dict(zip(train.items.ids[:2], (5, 2), strict=True)), 99)
    expected = ([1, 1] if binary else [5, 2]) @ weights[:2]
    np.testing.assert_allclose(new["score"], expected[train.items.rows(new["item"])], atol=1e-5)


def test_personal_popularity_is_its_formula(small):
    model = poprec.PersonalPopularity(40, taste=0.7, discount=0.2, seed=2).fit(small)
    ease = synthetic.scores_of(poprec.EASE(40, binary=False).fit(small))
    svdpp = synthetic.scores_of(poprec.SVDpp(seed=2).fit(small))
    rest, held = poprec.split(small, share=0.1, seed=2)
    sigma = poprec.rating_errors(poprec.SVDpp(seed=2).fit(rest), held)["rmse"]
    weighted = ease * small.item_counts**-0.2 * norm.cdf((svdpp - 4) / sigma) ** 0.7
    assert_unrated_scores(model, np.where(ease > 0, weighted, ease))


def test_ease_too_large_is_refused_and_the_comparison_goes_on():
    n = 400_000  # its matrix would take terabytes
    ids = np.arange(n)
    triples = np.column_stack(
        [np.tile(ids, 2), np.append(ids, (ids + 1) % n), np.repeat([2, 5], n)]
    )
    train, test = synthetic.of(triples), synthetic.of([(1, 0, 5), (2, 7, 4)], scale=(2, 5))
    with pytest.raises(TooLargeError, match=r"400,000 items needs [\d,.]+ GB.*sample of users"):
        poprec.EASE().fit(train)
    table = poprec.compare({"EASE": poprec.EASE(), "TopPop": poprec.TopPop()}, train, test)
    assert set(table.data["method"]) == {"TopPop"}
    assert "EASE was left out" in table.to_markdown()
