"""Which differences are tested, what seeds reach, and the family of a dataset's tests."""

import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.evaluation.summaries import by_item_group, by_user_group, summary
from poprec.report import captions

TESTS = ["difference_low", "difference_high", "p_value", "p_adjusted"]
GRID = {"regularisation": [3, 30, 300]}


@pytest.fixture(scope="module")
def parts():
    return poprec.split(synthetic.ratings(users=120))


def with_a_test(table):
    return set(table.data.dropna(subset=TESTS, how="all")["method"])


@pytest.mark.parametrize("model", [poprec.SVDpp(4, epochs=3), poprec.BPR(4, epochs=3)], ids=repr)
def test_by_default_another_random_start_gets_no_mark(parts, model):
    methods = {f"start {seed}": model.seeded(seed) for seed in range(4)}
    metrics = ["arp", "ndcg", "liked_share"]
    table = poprec.compare(methods, *parts, metrics=metrics, groups="head", item_groups="head")
    assert not with_a_test(table)
    assert table.data.query("group.str.startswith('gap')")["low"].isna().all()
    assert table.data["difference"].abs().max() > 0
    assert "use seeds=5" in table.caption


def test_with_one_seed_only_what_does_not_depend_on_it_is_tested(parts):
    train, svd = parts[0], poprec.SVDpp(4).fit(parts[0])
    winner = poprec.tune(poprec.EASE(), train, GRID).model
    methods = {
        "TopPop": poprec.TopPop(),
        "EASE": poprec.EASE(),
        "lists": svd.recommend(10),
        "fixed": winner.clone(),
        "random start": svd,
        "re-ranked": poprec.XQuAD(svd),
        "to tune": poprec.Tuned(poprec.EASE(), GRID),
        "winner": winner,
        "over a winner": poprec.XQuAD(winner),
    }
    assert with_a_test(poprec.compare(methods, *parts, metrics="arp")) == {"EASE", "lists", "fixed"}
    assert not with_a_test(poprec.compare(methods, *parts, metrics="arp", reference="winner"))
    table = poprec.compare(methods, *parts, metrics="arp", seeds=2)
    assert with_a_test(table) == set(methods) - {"TopPop"}
    assert "the seeds do not reach TopPop, EASE, lists and fixed." in table.caption

    results = poprec.run_trials(methods, {"d": parts}, metrics="arp").as_fitted()
    assert summary(results)["p_value"].count() == len(methods) - 1


def test_a_winner_is_chosen_anew_with_each_seed(parts):
    winner = poprec.tune(poprec.EASE(), parts[0], GRID, n=5, seed=9).model
    methods = {"winner": winner, "to tune": poprec.Tuned(poprec.EASE(), GRID, n=5)}
    methods["xQuAD"] = poprec.XQuAD(winner)
    results = poprec.run_trials(methods, {"d": parts}, seeds=range(4), metrics="ndcg")
    chosen = results.choices.pivot(index="seed", columns="method", values="validation nDCG")
    assert chosen["winner"].nunique() == 4
    assert chosen["winner"].tolist() == chosen["to tune"].tolist()
    assert (
        results.choices.groupby("seed")["chosen"].agg(["size", "nunique"]).eq([3, 1]).all(axis=None)
    )
    assert results.bases == {"xQuAD": "winner"}


def test_tuning_on_the_newest_ratings_draws_nothing_and_is_with_a_test(small):
    methods = {"TopPop": poprec.TopPop(), "EASE": poprec.Tuned(poprec.EASE(), GRID)}
    assert with_a_test(poprec.compare(methods, *poprec.split(small, "time"))) == {"EASE"}


def test_one_start_five_times_is_not_five_seeds(parts):
    methods = {"TopPop": poprec.TopPop(), "SVD++": poprec.SVDpp(4)}
    results = poprec.run_trials(lambda *_: methods, {"d": parts}, seeds=range(5), metrics="arp")
    assert summary(results)["p_value"].isna().all()
    assert "the seeds do not reach the methods" in captions.intervals(results)


def test_a_method_without_a_seed_is_fitted_and_listed_once(parts):
    calls = []

    class Plain(poprec.TopPop):
        def recommend(self, *args):
            calls.append("lists")
            return super().recommend(*args)

    def noted(lists, test, train):
        calls.append("metric")
        return 1.0

    results = poprec.run_trials({"a": Plain()}, {"d": parts}, seeds=range(5), metrics=noted)
    assert calls == ["lists", "metric"]
    assert len(results.rows) == 5


def test_a_test_has_one_adjusted_p_value_whichever_table_shows_it(parts, small):
    methods = {"TopPop": poprec.TopPop(), "EASE": poprec.EASE(5), "kNN": poprec.ItemKNN()}
    splits, metrics = {"a": parts, "b": poprec.split(small)}, ["ndcg", "arp", "aplt"]
    options = {"at": [5, 10], "metrics": metrics, "groups": "head", "item_groups": "head"}
    results = poprec.run_trials(methods, splits, **options)
    whole, keys = summary(results), ["dataset", "method", "n", "metric"]
    alone = poprec.run_trials(methods, {"a": parts}, **options)
    for part in (summary(alone, ["arp"], [10]), poprec.Study(results, ["ndcg"]).table().data):
        both = part.merge(whole, on=keys).dropna(subset="p_value_x")
        assert len(both) > 1
        assert both["p_adjusted_x"].tolist() == both["p_adjusted_y"].tolist()
    family = pd.concat(table(alone) for table in (summary, by_user_group, by_item_group))
    least = family["p_value"].count() * family["p_value"].min()
    assert family["p_adjusted"].min() == pytest.approx(least, abs=0)
