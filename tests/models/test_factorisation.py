"""iALS and BPR against their equations."""

import numpy as np
import pytest

import poprec
import reference
import synthetic_ratings as synthetic
from poprec.errors import DivergenceError
from poprec.evaluation.fitting import Fitter
from poprec.kernels import bpr
from poprec.kernels.lanes import padded
from poprec.models.factors import bpr as bpr_model, ials

FACTORS = [5, 64]  # in vectors of 8 with padding, and in vectors of 16


def initial_factors(model):
    rng, k = np.random.default_rng(model.seed), model.factors
    shape = model.train.matrix.shape
    return [0.1 / np.sqrt(k) * rng.standard_normal((rows, k), np.float32) for rows in shape]


@pytest.fixture
def recorded(monkeypatch):
    """The triples of each of BPR's jobs, with jobs so small that little data makes many."""
    jobs = []

    def draw(*arguments):
        jobs.append(bpr.draw_triples(*arguments))
        return jobs[-1]

    monkeypatch.setattr(bpr_model, "draw_triples", draw)
    monkeypatch.setattr(bpr_model, "PAIRS_PER_JOB", 30)
    monkeypatch.setattr(bpr_model, "_ITEMS_PER_GROUP", 10)
    monkeypatch.setattr(bpr_model, "_LACKED_PER_GROUP", 5)
    with poprec.threads(1):
        yield jobs


@pytest.mark.parametrize("factors", FACTORS)
def test_ials_equals_plain_conjugate_gradients(small, factors, monkeypatch):
    monkeypatch.setattr(ials, "PAIRS_PER_JOB", 30)
    model = poprec.IALS(factors, 3, 0.2, 0.02, seed=3).fit(small)
    has, (p, q) = small.rated.toarray() > 0, initial_factors(model)
    for _ in range(3):
        p = reference.ials_side(has, p, q, 0.2, 0.02, steps=3)
        q = reference.ials_side(has.T, q, p, 0.2, 0.02, steps=3)
    np.testing.assert_allclose(synthetic.scores_of(model)[~has], (p @ q.T)[~has], atol=1e-4)


def test_ials_converges_to_the_exact_solution_which_a_new_user_gets_at_once(small):
    model, has = poprec.IALS(5, 200).fit(small), small.rated.toarray() > 0
    exact = reference.ials_side(
        has, model.p_, model.q_, 0.1, 0.15 * has.mean() / (has.mean() + 0.1)
    )
    np.testing.assert_allclose(model.p_, exact, atol=1e-3)
    listed = model.recommend_for(dict.fromkeys(small.items.ids[has[0]], 3), 5)
    expected = np.sort((model.q_ @ exact[0])[~has[0]])[::-1][:5]
    np.testing.assert_allclose(listed["score"], expected, atol=1e-5)


@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize("negatives", ["uniform", "popular"])
def test_bpr_equals_plain_gradient_steps(small, factors, negatives, recorded):
    model = poprec.BPR(factors, 12, negatives, 0.2, 0.02, seed=3).fit(small)
    assert len(recorded) > 12  # several groups
    batches = []
    for triples in recorded:
        run = -(-len(triples) // 8)
        batches += [triples[first::run] for first in range(run)]
    p, q = reference.bpr(batches, *initial_factors(model), 0.2, 0.02)
    assert np.abs(p).max() > 0.3
    np.testing.assert_allclose(model.p_, p, atol=1e-3)
    np.testing.assert_allclose(model.q_, q, atol=1e-3)


def test_an_epoch_visits_each_pair_once_and_jobs_of_a_round_share_nothing(recorded):
    train = synthetic.ratings(users=400, items=100, per_user=(2, 8))
    poprec.BPR(5, epochs=1).fit(train)
    users, items, negatives = np.concatenate(recorded).T
    has = train.rated.toarray() > 0
    assert sorted(zip(users, items, strict=True)) == list(zip(*has.nonzero(), strict=True))
    assert not has[users, negatives].any()
    assert len(recorded) == 16
    for start in range(0, 16, 4):
        for columns in ([0], [1, 2]):
            touched = [set(job[:, columns].ravel()) for job in recorded[start : start + 4]]
            assert sum(map(len, touched)) == len(set().union(*touched))


@pytest.mark.parametrize("weights", [[1, 1, 1, 1, 1], [9, 1, 2, 0, 7]])
def test_negatives_are_drawn_in_proportion_to_their_weights(weights):
    profile, rng = (np.array([0, 1], np.int32), np.array([0], np.int32)), np.random.default_rng(0)
    triples = bpr.draw_triples(np.zeros(20_000, np.int64), *profile, np.int32(weights), rng)
    expected = np.append(0, weights[1:]) / sum(weights[1:])
    np.testing.assert_allclose(np.bincount(triples[:, 2]) / 20_000, expected, atol=0.01)


@pytest.mark.parametrize("last", [[1, 1, 1], [3, 0, 1]])
def test_a_user_with_nearly_every_item_gets_negatives_by_their_weights_too(last):
    profile, rng = (np.int32([0, 200]), np.arange(200, dtype=np.int32)), np.random.default_rng(0)
    triples = bpr.draw_triples(np.zeros(100, np.int64), *profile, np.int32([1] * 200 + last), rng)
    assert np.array_equal(triples[:, 1], np.tile(np.arange(200), 100))
    expected = np.append(np.zeros(200), last) / sum(last)
    np.testing.assert_allclose(np.bincount(triples[:, 2]) / 20_000, expected, atol=0.01)


@pytest.mark.parametrize("negatives", ["uniform", "popular"])
@pytest.mark.parametrize("items", [40, 100])
def test_an_epoch_leaves_out_no_pair_of_dense_data(recorded, items, negatives):
    has = np.random.default_rng(0).random((60, items)).argsort() >= 2
    has[0] = True  # only this user has no negative
    train = synthetic.of([(u, i, 1 + i % 5) for u, i in zip(*has.nonzero(), strict=True)])
    poprec.BPR(5, 1, negatives).fit(train)
    u, i, j = np.concatenate(recorded).T
    assert sorted(zip(u, i, strict=True)) == list(zip(*has.nonzero(), strict=True))[items:]
    assert not has[u, j].any()


def test_the_sigmoid_is_right_over_its_whole_range():
    x = np.linspace(-100, 100, 4001)
    p, q = padded(x[:, None]), padded(np.array([[1.0], [0.0]]))
    triples = np.array([(u, 0, 1) for u in range(len(x))], np.uint32)
    bpr.descent_kernel(8)(triples, p, q, 1.0, 0.0, 0.0)
    np.testing.assert_allclose(p[:, 0] - x, 1 / (1 + np.exp(x)), atol=1e-5)


def test_popular_negatives_list_less_popular_items(ml_sample):
    def mean_count(negatives):
        items = poprec.BPR(epochs=30, negatives=negatives).fit(ml_sample).recommend(10)["item"]
        return ml_sample.item_counts[ml_sample.items.rows(items)].mean()

    assert mean_count("popular") < 0.7 * mean_count("uniform")


def test_a_new_user_of_bpr_is_like_a_known_one_with_the_same_items(ml_sample):
    model = poprec.BPR().fit(ml_sample)
    before, user = model.q_.copy(), ml_sample.typical_user()
    own = model.recommend(20, user)["item"]
    new = model.recommend_for(dict.fromkeys(ml_sample.history(user)["item"], 4), 20)["item"]
    assert own.isin(new).mean() >= 0.7
    assert np.array_equal(model.q_, before)


@pytest.mark.parametrize("model", [poprec.IALS(epochs=3), poprec.BPR(epochs=3)], ids=repr)
def test_threads_change_no_bit_when_there_are_many_jobs(model, ml_sample, monkeypatch):
    monkeypatch.setattr(bpr_model, "PAIRS_PER_JOB", 30)
    monkeypatch.setattr(bpr_model, "_ITEMS_PER_GROUP", 10)
    fits = []
    for count in (1, 2, 5):
        with poprec.threads(count):
            fits.append(model.clone().fit(ml_sample))
    assert len({fit.p_.tobytes() + fit.q_.tobytes() for fit in fits}) == 1
    assert not np.array_equal(model.seeded(1).fit(ml_sample).q_, fits[0].q_)


@pytest.mark.parametrize("kind", [poprec.IALS, poprec.BPR])
def test_fits_that_differ_in_epochs_are_shared_and_equal_separate_ones(kind, small):
    models = [kind(5, epochs) for epochs in (4, 1, 2)]
    for model, shared in zip(models, Fitter(small).lists(models, None, 5), strict=True):
        assert shared.equals(model.clone().fit(small).recommend(5))


def test_bpr_says_when_it_diverges(small):
    with pytest.raises(DivergenceError, match="Lower learning_rate"):
        poprec.BPR(learning_rate=50).fit(small)


@pytest.mark.parametrize("kind", [poprec.IALS, poprec.BPR])
def test_a_penalty_that_leaves_no_factors_is_an_error(small, kind):
    with pytest.raises(DivergenceError, match="Lower regularisation"):
        kind(regularisation=5).fit(small)


def test_the_default_penalty_of_ials_suits_a_large_sparse_catalogue():
    clicks = synthetic.of(
        [(user, (user + step) % 3000, 1 + step) for user in range(3000) for step in (0, 1)]
    )
    assert poprec.IALS(5, 30).fit(clicks).recommend(1, 0)["score"].item() > 1e-4
    with pytest.raises(DivergenceError):
        poprec.IALS(5, 30, regularisation=0.03).fit(clicks)
