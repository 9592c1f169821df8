"""The tables of notebook 4, over one split and over several."""

import numpy as np
import pytest
from scipy import stats

import poprec
from poprec.evaluation.papers import almu


@pytest.fixture(scope="module")
def splits(small):
    def variants(seed):
        train, test = poprec.split(small, "random", seed=seed)
        plain, popularised, penalised = (
            poprec.ItemKNN(popularity=kind).fit(train)
            for kind in (poprec.ItemKNN.popularity, almu.POPULARISED, almu.PENALISED)
        )
        return {
            almu.CONTROL: poprec.Simulation(plain, test, rounds=2),
            almu.DIALOGUE: poprec.Simulation(plain, test, rounds=2, dialogue=True),
            almu.FILLING: poprec.Simulation(plain, test, rounds=2, fill=True),
            almu.POPULARISED: poprec.Simulation(popularised, test, rounds=2),
            almu.PENALISED: poprec.Simulation(penalised, test, rounds=2),
        }

    return [variants(seed) for seed in range(2)]


def test_one_split_gives_the_paired_t_test(splits):
    row = almu.expectations(splits[0]).set_index("expectation").loc["The dialogue raises precision"]
    after, before = (
        splits[0][name].per_user.query("round == 2")["precision"]
        for name in (almu.DIALOGUE, almu.CONTROL)
    )
    assert row["p_value"] == pytest.approx(stats.ttest_rel(after, before, nan_policy="omit").pvalue)


@pytest.mark.parametrize(
    ("table", "column"),
    [(almu.ablation, "mae"), (almu.curves, "gain"), (almu.expectations, "with")],
)
def test_several_splits_give_the_mean_of_each_alone(splits, table, column):
    alone = [table(variants)[column] for variants in splits]
    np.testing.assert_allclose(table(*splits)[column], np.mean(alone, axis=0), atol=1e-9)
