"""RP3beta against its equation."""

import warnings

import numpy as np
import pytest

import poprec
import reference
import synthetic_ratings as synthetic
from poprec.evaluation.fitting import Fitter
from poprec.kernels.selection import keep_highest
from poprec.models.neighbours import nearest, votes
from poprec.models.ties import lots_of


@pytest.mark.parametrize(("alpha", "beta"), [(1, 0.5), (0.4, 0), (0, 2)])
def test_weights_and_scores_with_every_neighbour(ml_sample, alpha, beta):
    model, has = poprec.RP3beta(alpha, beta, 999).fit(ml_sample), ml_sample.rated.toarray() > 0
    w = reference.rp3beta(has, alpha, beta, 999)
    np.testing.assert_allclose(model.weights_.toarray(), w, rtol=1e-5)
    np.testing.assert_allclose(synthetic.scores_of(model)[~has], (has @ w)[~has], rtol=1e-4)


@pytest.mark.parametrize("held", [0, 10**6])
@pytest.mark.parametrize("k", [1, 7])
def test_rows_and_then_columns_keep_their_largest(k, held, monkeypatch):
    monkeypatch.setattr(nearest, "HELD_CELLS", held)
    train = synthetic.ratings(users=200, items=40, per_user=(3, 20))
    by_lot, model = np.argsort(-lots_of(train.items)), poprec.RP3beta(0.8, 0.3, k).fit(train)
    w = reference.rp3beta(train.rated.toarray()[:, by_lot] > 0, 0.8, 0.3, k)
    np.testing.assert_allclose(model.weights_.toarray()[np.ix_(by_lot, by_lot)], w, 1e-5)


def test_equal_weights_are_kept_by_lot():
    values = np.array([2, 5, 2, 2, 1, 3, 4], np.float32)
    keep_highest(
        np.array([0, 5, 5, 7], np.int32), values, np.array([1, 0, 2, 7, 9, 0, 0], np.float32), 3
    )
    assert values.tolist() == [0, 5, 2, 2, 0, 3, 4]


def test_shared_fits_and_sparse_scores_change_nothing(monkeypatch):
    train = synthetic.ratings(users=90, items=300, per_user=(2, 12))
    models = [poprec.RP3beta(neighbours=k) for k in (3, 40, 10)]
    monkeypatch.setattr(votes, "_SPARSE_COST", 0)
    shared = Fitter(train).lists(models, None, 99)
    monkeypatch.setattr(votes, "_SPARSE_COST", np.inf)
    for model, lists in zip(models, shared, strict=True):
        assert lists.equals(model.fit(train).recommend(99))
        assert model.recommend(99, details=True)["fallback"].any()


@pytest.mark.parametrize("kind", [poprec.ItemKNN, poprec.RP3beta])
def test_a_user_who_causes_most_of_a_long_fit_is_named(kind, monkeypatch):
    usual = [(f"u{user}", item, 4) for user in range(50) for item in (user, user + 1)]
    crawler = [("robot", item, 4) for item in range(40)]
    monkeypatch.setattr(nearest, "_SLOW_PAIRS", 1)
    with pytest.warns(UserWarning, match="'robot' has 40 of the 51 items"):
        kind().fit(synthetic.of(usual + crawler))
    with warnings.catch_warnings(action="error"):
        kind().fit(synthetic.of(usual))
