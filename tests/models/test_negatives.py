"""The draws behind `batch.draw_items`. They need no torch."""

import numpy as np
import pytest

import synthetic_ratings as synthetic
from poprec.models.factors.negatives import Negatives


@pytest.mark.parametrize("power", [0, 0.75, 2, -1])
def test_each_user_gets_the_items_that_they_lack_in_proportion_to_a_power(power):
    rng = np.random.default_rng(0)
    has = rng.random((30, 12)) < np.linspace(0.1, 0.9, 12)
    has[0], has[1], has[2] = np.arange(12) > 0, np.arange(12) < 11, False
    # On a scale of two values the lower is no interaction, so user 2 has no item at all.
    cells = [(u, i, int(has[u, i])) for u, i in rng.permutation(list(np.ndindex(has.shape)))]
    train = synthetic.of(cells).interactions
    drawn = Negatives(train, rng, power).draw(np.arange(30), 20_000)
    shares = np.array([np.bincount(row, minlength=12) for row in drawn]) / 20_000
    weights = ~has * has.sum(axis=0) ** float(power)
    assert not shares[has].any()
    np.testing.assert_allclose(shares, weights / weights.sum(axis=1, keepdims=True), atol=0.015)


@pytest.mark.parametrize("power", [-1000, 1000])
def test_an_extreme_power_still_draws_no_item_of_the_user(small, power):
    users = np.arange(len(small.users))
    drawn = Negatives(small, np.random.default_rng(0), power).draw(users, 200)
    assert not small.rated.toarray()[users[:, None], drawn].any()
