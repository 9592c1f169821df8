"""xQuAD and calibrated popularity."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import jensenshannon
from test_reranking import Given, as_lists, unrated_scores

import poprec
import reference
import synthetic_ratings as synthetic
from poprec.models import popularity
from poprec.models.ties import lots_of


@pytest.fixture
def worked():
    """A to H have 4, 4, 4, 4, 1, 1, 1 and 1 ratings: A is the top band, and E to H the tail.

    "me" gave A one star and H three.
    """
    triples = [(f"u{k}", item, 4) for item in "ABCD" for k in range(4)]
    triples += [("u0", item, 4) for item in "EFG"]
    return synthetic.of([*triples[1:], ("me", "A", 1), ("me", "H", 3)], scale=(1, 5))


def test_head_and_bands(worked):
    assert popularity.in_head(worked).tolist() == 4 * [True] + 4 * [False]
    bands = popularity.bands(worked)
    assert bands.tolist() == [0, 1, 1, 1, 2, 2, 2, 2]
    assert popularity.band_profile(worked.matrix, bands)[0].tolist() == [0.25, 0, 0.75]
    starless = sparse.csr_array(([0.0, 0.0], [0, 1], [0, 2, 2]), shape=(2, 8))
    assert popularity.band_profile(starless, bands).tolist() == [[0.5, 0.5, 0], [0, 0, 0]]


def test_jensen_shannon_agrees_with_scipy():
    p, q = np.random.default_rng(0).dirichlet([1, 1, 1], (2, 20))
    p[0], q[0] = (1, 0, 0), (0, 1, 0)
    expected = jensenshannon(p, q, base=2, axis=1) ** 2
    np.testing.assert_allclose(popularity.jensen_shannon(p, q), expected)


def test_hand_worked_lists(worked):
    # Scaled scores: B 1, C 0.75, D 0.625 in the head; E 0.5, F 0.25, G 0 in the tail.
    model = Given([9, 5, 4, 3.5, 3, 2, 1, 9]).fit(worked)

    def listed(kind, **settings):
        return "".join(kind(model, **settings).recommend(6, "me")["item"])

    # P is a half for each part, so at weight 0.75 an item gets s/4 + 3/8·fresh.
    # After B and E, C has .1875 + .1875 and F .0625 + .1875; then D .156 + .125 and F .0625 + .25.
    assert listed(poprec.XQuAD, weight=0.75) == "BECFDG"
    assert listed(poprec.XQuAD, weight=0.75, smooth=False) == "BECDFG"
    # P is (1/4, 0, 3/4). First B has 1/2 − 1/2 and E 1/4 − .069; then B 1/2 − .197 and
    # F .125 − .069; then C .375 − .260 and F .125 − .149; then D .3125 − .297 and F .125 − .197.
    assert listed(poprec.CalibratedPopularity, weight=0.5) == "EBCDFG"
    assert listed(poprec.CalibratedPopularity, weight=1) == "EFGBCD"
    assert listed(poprec.XQuAD, weight=0) == listed(poprec.CalibratedPopularity, weight=0)


@pytest.mark.parametrize("seed", range(8))
def test_both_agree_with_plain_loops(small, seed):
    rng = np.random.default_rng(seed)
    model = Given(rng.normal(3, 1, small.matrix.shape).round(rng.choice([0, 5]))).fit(small)
    pool, n = [(None, 8), (12, 12), (40, 6), (3, 2)][seed % 4]
    weight = [0.31, 0.83, 1][seed % 3]
    counts = {small.items.ids[j]: small.item_counts[j] for j in np.argsort(-lots_of(small.items))}
    stars = [dict(small.history(user)[["item", "rating"]].values) for user in small.users.ids]
    given = list(zip(unrated_scores(model), stars, strict=True))
    for smooth in (True, False):
        expected = [reference.xquad(*each, counts, n, pool, weight, smooth) for each in given]
        assert as_lists(poprec.XQuAD(model, pool, weight, smooth).recommend(n)) == expected
    expected = [reference.calibrated(*each, counts, n, pool, weight) for each in given]
    assert as_lists(poprec.CalibratedPopularity(model, pool, weight).recommend(n)) == expected


def test_more_weight_brings_lists_nearer_to_profiles(ml_sample):
    train, test = poprec.split(ml_sample)
    base = poprec.ItemKNN().fit(train)
    for kind in (poprec.XQuAD, poprec.CalibratedPopularity):
        lists = [kind(base, weight=weight).recommend(10) for weight in (0, 0.9)]
        assert lists[0]["item"].equals(base.recommend(10)["item"])
        plain, moved = (poprec.evaluate(each, test, train=train)["upd"].item() for each in lists)
        assert moved < plain
        with pytest.raises(ValueError, match="less than or equal to 1"):
            kind(base, weight=2)
