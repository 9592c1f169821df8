"""Intervals and marks, by simulation where the truth is known. All data here is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poprec
import synthetic_ratings as synthetic
from poprec.evaluation.statistics import Sample, gap, holm

USERS, REPEATS = 200, 800

WORLDS = {  # how far users, and seeds, lie from the truth
    "users differ": (1, 0),
    "seeds differ": (0, 0.3),
    "both differ": (1, 0.3),
    "neither": (0, 0),
}
CASES = [(1, "users differ"), (1, "neither"), *((5, world) for world in WORLDS)]
CASES += [(2, "both differ"), (3, "both differ")]
"""One seed cannot show how much seeds differ, so it has no test where they do."""


def table(rng, seeds, world, users=USERS):
    by_user, by_seed = WORLDS[world]
    effects = by_user * rng.normal(size=users) + by_seed * rng.normal(size=(seeds, 1))
    return effects + rng.normal(size=(seeds, users))


def most(seeds):
    """With few seeds, an interval that holds in every world is wide in some."""
    return 0.99 if seeds in (1, 5) else 1.001


def coverage(draw, truth):
    rng = np.random.default_rng(0)
    estimates = pd.DataFrame(draw(rng) for _ in range(REPEATS)).dropna()
    covered = estimates["low"].le(truth) & estimates["high"].ge(truth)
    if truth == 0:
        assert (covered == (estimates["p_value"] >= 0.05)).all()
    assert len(estimates) > REPEATS / 5
    return covered.mean()


@pytest.mark.parametrize(("seeds", "world"), CASES)
def test_a_means_interval_covers_95_percent(seeds, world):
    found = coverage(lambda rng: Sample.of_means(table(rng, seeds, world)).estimate(), 0)
    assert 0.925 < found < most(seeds)


@pytest.mark.parametrize("absent", [0.3, 0.6])
def test_it_does_so_when_each_seed_tests_other_users(absent):
    def draw(rng):
        values = table(rng, 5, "both differ")
        return Sample.of_means(
            np.where(rng.random(values.shape) < absent, np.nan, values)
        ).estimate()

    assert 0.92 < coverage(draw, 0) < most(5)


@pytest.mark.parametrize(("seeds", "world"), CASES)
def test_a_ratios_interval_covers_95_percent(seeds, world):
    def draw(rng):
        rated = rng.poisson(2, (seeds, USERS))
        chance = stats.norm.cdf(table(rng, seeds, world))  # which is a half on average
        return Sample.of_ratio(rng.binomial(rated, chance), rated, is_share=True).estimate()

    assert 0.925 < coverage(draw, 0.5) < most(seeds)


@pytest.mark.parametrize("rated", [30, 120])
def test_a_share_of_few_events_has_an_interval_only_where_it_holds(rated):
    def draw(rng):
        bottom = rng.multinomial(rated, np.full(USERS, 1 / USERS))
        return Sample.of_ratio(rng.binomial(bottom, 0.12), bottom, is_share=True).estimate()

    assert coverage(draw, 0.12) > 0.92
    handful = np.arange(USERS) < 7
    assert np.isnan(Sample.of_ratio(0 * handful, handful, is_share=True).estimate().low)


@pytest.mark.parametrize(("seeds", "world"), CASES)
def test_a_gaps_interval_covers_95_percent(seeds, world):
    in_first = np.arange(USERS) < USERS / 5

    def draw(rng):
        first, second = table(rng, seeds, world) + 3, table(rng, seeds, world)
        groups = np.where(in_first, first, np.nan), np.where(in_first, np.nan, second)
        return gap(map(Sample.of_means, groups))

    assert 0.925 < coverage(draw, 3) < most(seeds)


@pytest.mark.parametrize("seeds", [1, 2, 5])
def test_the_gap_of_many_equal_groups_is_seldom_marked(seeds):
    group_of = np.arange(USERS) % 6

    def p_value(rng):
        values = table(rng, seeds, "users differ")
        return gap(
            Sample.of_means(np.where(group_of == g, values, np.nan)) for g in range(6)
        ).p_value

    rng = np.random.default_rng(0)
    assert np.mean([p_value(rng) < 0.05 for _ in range(200)]) < 0.07


def test_the_variance_is_the_manuals_formula():
    values = table(np.random.default_rng(1), 4, "both differ", users=30)
    seeds, users = values.shape
    within = values - values.mean(axis=0)
    by_user = users / (users - 1) * ((values - values.mean()).sum(axis=0) ** 2).sum()
    by_seed = seeds / (seeds - 1) * (within.sum(axis=1) ** 2).sum()
    by_cell = seeds / (seeds - 1) * (within**2).sum()

    def margin(alpha):
        of_users = stats.t.isf(alpha / 2, users - 1) ** 2 * (by_user - by_cell)
        return np.sqrt(of_users + stats.t.isf(alpha / 2, seeds - 1) ** 2 * by_seed) / values.size

    for shift in (0, 1, 30):
        value, low, high, p_value = Sample.of_means(values + shift).estimate()
        assert [high - value, value - low] == pytest.approx(2 * [margin(0.05)])
        assert margin(p_value) == pytest.approx(abs(value))


def test_one_seed_gives_scipys_tests():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 30))
    expected = stats.ttest_rel(first, second)
    paired = Sample.of_means(first) - Sample.of_means(second)
    assert paired.estimate()[1:] == pytest.approx(
        [*expected.confidence_interval(), expected.pvalue]
    )

    values, in_high = np.append(first, 1 + 3 * second[:12]), np.arange(42) >= 30
    welch = stats.ttest_ind(values[in_high], values[~in_high], equal_var=False)
    ours = gap(Sample.of_means(np.where(own, values, np.nan)) for own in (in_high, ~in_high))
    assert ours[1:] == pytest.approx([*welch.confidence_interval(), welch.pvalue])


def test_a_metric_of_all_the_lists_has_only_the_seeds():
    values = [0.3, 0.35, np.nan, 0.31]
    expected = stats.ttest_1samp(values, 0, nan_policy="omit").confidence_interval()
    assert Sample.of_seeds(values).estimate()[1:3] == pytest.approx(expected)
    assert np.isnan(Sample.of_seeds([0.3, 0.3]).estimate().low)


def test_holm_by_hand():
    adjusted = holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_a_table_of_equal_methods_seldom_has_a_mark(seeds):
    rng = np.random.default_rng(0)
    # The seeds matter about as much as the users do, which is where few seeds mislead most.
    rows = rng.normal(size=(2000, 100)) + 0.1 * rng.normal(size=(2000, 1))
    assert tables_with_a_mark(rows, seeds, differences_of_means) <= 0.06


def differences_of_means(first, others):
    return [(Sample.of_means(each) - Sample.of_means(first)).estimate() for each in others]


def differences_of_gaps(first, others):
    is_even = np.arange(first.shape[1]) % 2 == 0
    return [
        gap(Sample.of_means(np.where(own, each - first, np.nan)) for own in (is_even, ~is_even))
        for each in others
    ]


def tables_with_a_mark(rows, seeds, tests, tables=150):
    """Each row is one seed of one method. They are dealt out to eight methods, all equally good."""
    rng, marked = np.random.default_rng(0), []
    for _ in range(tables):
        first, *others = rows[rng.choice(len(rows), (8, seeds), replace=False)]
        p_values = pd.Series([each.p_value for each in tests(first, others)])
        assert p_values.notna().all()
        marked.append(holm(p_values).min() < 0.05)
    return np.mean(marked)


@pytest.fixture(scope="module")
def starts():
    """Each user's ARP under SVD++ from 80 random starts, with the niche users at even places."""
    train, test = poprec.split(synthetic.ratings(users=120))
    methods, splits = {"a": poprec.SVDpp(4, epochs=3)}, {"d": (train, test)}
    results = poprec.run_trials(methods, splits, seeds=range(80), metrics="arp")
    values = results.values("d", "a", "arp")
    return values[:, np.argsort(values.mean(axis=0)).reshape(2, -1).T.ravel()]


@pytest.mark.parametrize("tests", [differences_of_means, differences_of_gaps])
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_nor_has_a_table_of_one_real_model_from_different_starts(starts, seeds, tests):
    assert tables_with_a_mark(starts, seeds, tests, tables=100) <= 0.06
