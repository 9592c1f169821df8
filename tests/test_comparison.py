import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poprec
from poprec.evaluation.methods import METHODS, tune_all
from poprec.evaluation.significance import holm
from poprec.evaluation.tuning import combinations


@pytest.fixture(scope="module")
def lists(ml_split):
    models = {
        "TopPop": poprec.TopPop(),
        "SVD++": poprec.SVDpp(),
        "EASE": poprec.EASE(),
        "Ours": poprec.PersonalPopularity(),
    }
    return {name: model.fit(ml_split[0]).recommend(10) for name, model in models.items()}


def test_intervals_and_tests_are_scipys(ml_split, lists):
    table = poprec.compare(lists, *ml_split).data.set_index(["metric", "method"])
    ease, top = (
        poprec.user_metrics(lists[name], ml_split[1], 10, "liked")["ndcg"].dropna()
        for name in ("EASE", "TopPop")
    )
    row = table.loc["ndcg", "EASE"]
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(ease, 0).confidence_interval()
    )
    assert row["p_value"] == pytest.approx(stats.ttest_rel(ease, top).pvalue, rel=1e-6, abs=0)
    assert table["p_adjusted"].min() == pytest.approx(21 * table["p_value"].min(), rel=1e-6, abs=0)


def test_the_disliked_shares_interval_is_near_a_bootstrap(ml_split, lists):
    row = (
        poprec.compare(lists, *ml_split, metrics=["disliked_share"])
        .data.set_index("method")
        .loc["EASE"]
    )
    users = poprec.user_metrics(lists["EASE"], ml_split[1])
    assert row["value"] == pytest.approx(users["disliked"].sum() / users["rated"].sum())
    sample = (users["disliked"], users["rated"])
    interval = stats.bootstrap(
        sample,
        lambda a, b, axis: a.sum(axis) / b.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    assert (row["low"], row["high"]) == pytest.approx(interval.confidence_interval, abs=0.002)


def test_holm_by_hand():
    adjusted = holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_the_table_marks_the_best_and_the_significant(ml_split, lists):
    methods = {name: lists[name] for name in ("TopPop", "SVD++", "EASE")} | {
        "Twin": lists["TopPop"]
    }
    table = poprec.compare(methods, *ml_split, metrics=["ndcg", "disliked_share"])
    assert [(cell.bold, cell.mark) for cell in table.cells["ndcg"]] == [
        (False, ""),
        (False, "−"),
        (True, "+"),
        (False, ""),
    ]
    shares = table.data.query("metric == 'disliked_share'")["value"]
    assert [cell.bold for cell in table.cells["disliked_share"]] == (
        shares == shares.min()
    ).tolist()
    best = table.cells["ndcg"]["EASE"].text
    assert rf"\textbf{{{best}}}\textsuperscript{{+}}".replace("±", r"$\pm$") in table.to_latex()
    assert f"**{best}**<sup>+</sup>" in table.to_markdown()


def test_a_model_that_saw_the_test_set_is_refitted(small):
    train, test = poprec.split(small)
    leaky = poprec.EASE(5).fit(small)
    table = poprec.compare({"fresh": poprec.EASE(5), "leaky": leaky}, train, test).data
    assert (table["difference"] == 0).all()
    assert table["value"].max() > 0
    assert leaky.train is small


def test_personal_popularity_beats_binary_ease_on_both_counts(ml_split, lists):
    table = poprec.compare(lists, *ml_split, reference="EASE").data.set_index(["method", "metric"])
    assert (
        table.loc[("Ours", "ndcg"), "difference"]
        > 0
        > table.loc[("Ours", "disliked_share"), "difference"]
    )


def test_tuning_picks_the_best_on_validation_and_refits_on_all(small):
    grid = {"factors": [1, 3, 30]}
    tuning = poprec.tune(poprec.PureSVD(), small, grid, seed=4)
    rest, validation = poprec.split(small, share=0.2, count=10, seed=4)
    lists = [poprec.PureSVD(k).fit(rest).recommend(10) for k in grid["factors"]]
    expected = [poprec.evaluate(each, validation, 10, "liked")["ndcg"].item() for each in lists]
    assert tuning.trials["ndcg"].tolist() == expected
    assert tuning.model.factors == grid["factors"][np.argmax(expected)]
    assert tuning.model.train is small


def test_every_method_has_the_same_budget():
    for method in METHODS.values():
        assert len(combinations(method.grid)) == (8 if method.model.settings() else 1)


def test_a_seed_reaches_the_model_inside_a_reranker():
    model = METHODS["PBSVD++"].build(7, pool=50, factors=4)
    assert (model.pool, model.model.factors, model.model.seed) == (50, 4, 7)


def test_tuning_passes_over_a_diverging_trial_and_refuses_to_guess(small):
    assert poprec.tune(poprec.SVDpp(), small, {"learning_rate": [5, 0.007]}).best == {
        "learning_rate": 0.007
    }
    unliked = small.subset(small.values < 4)
    with pytest.raises(ValueError, match="no validation item is liked"):
        poprec.tune(poprec.PureSVD(), unliked, {"factors": [1, 2]})
    models, chosen = tune_all(unliked)
    assert models["PureSVD"].factors == poprec.PureSVD().factors
    assert set(chosen["trials"]) == {0}
