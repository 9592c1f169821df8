import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError, TooLargeError
from poprec.report.comparison import Comparison


@pytest.fixture(scope="module")
def lists(ml_split):
    models = {
        "TopPop": poprec.TopPop(),
        "SVD++": poprec.SVDpp(),
        "PureSVD": poprec.PureSVD(),
    }
    return {name: model.fit(ml_split[0]).recommend(10) for name, model in models.items()}


def test_intervals_and_tests_are_scipys(ml_split, lists):
    table = poprec.compare(lists, *ml_split).data.set_index(["metric", "method"])
    svd, top = (
        poprec.user_metrics(lists[name], ml_split[1], 10, "liked")["ndcg"].dropna()
        for name in ("PureSVD", "TopPop")
    )
    row = table.loc["ndcg", "PureSVD"]
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(svd, 0).confidence_interval()
    )
    assert row["p_value"] == pytest.approx(stats.ttest_rel(svd, top).pvalue, rel=1e-6, abs=0)
    assert table["p_adjusted"].min() == pytest.approx(14 * table["p_value"].min(), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("metric", "parts"),
    [
        ("disliked_share", lambda users: (users["disliked"], users["rated"])),
        ("liked_share", lambda users: (users["liked"], users["rated"])),
        (
            "popularity_lift",
            lambda u: (u["arp"] - u["profile_popularity"], u["profile_popularity"]),
        ),
    ],
)
def test_the_interval_of_a_ratio_is_near_a_bootstrap(ml_split, lists, metric, parts):
    train, test = ml_split
    row = poprec.compare({"a": lists["PureSVD"]}, train, test, metrics=[metric]).data.iloc[0]
    top, bottom = parts(poprec.user_metrics(lists["PureSVD"], test, train=train))
    assert row["value"] == pytest.approx(top.sum() / bottom.sum())
    draws = np.random.default_rng(0).integers(len(top), size=(2000, len(top)))
    ratios = top.to_numpy()[draws].sum(axis=1) / bottom.to_numpy()[draws].sum(axis=1)
    expected = np.quantile(ratios, [0.025, 0.975])
    assert [row["low"], row["high"]] == pytest.approx(expected, abs=np.ptp(expected) / 10)


def test_the_table_marks_the_best_and_the_significant(ml_split, lists):
    methods = {name: lists[name] for name in ("TopPop", "SVD++", "PureSVD")} | {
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
    best = table.cells["ndcg"]["PureSVD"].text
    assert rf"\textbf{{{best}}}\sig{{+}}" in table.to_latex().replace(r"$\pm$", "±")
    assert f"**{best}**<sup>+</sup>" in table.to_markdown()


def test_a_model_that_saw_the_test_set_is_refitted(small):
    train, test = poprec.split(small)
    leaky = poprec.EASE(5).fit(small)
    table = poprec.compare({"fresh": poprec.EASE(5), "leaky": leaky}, train, test).data
    assert (table["difference"] == 0).all()
    assert table["value"].max() > 0
    assert leaky.train is small


def test_bias_measures_stand_beside_accuracy(ml_split, lists):
    train, test = ml_split
    metrics = ["ndcg", "arp", "upd", "popularity_lift", "coverage"]
    table = poprec.compare(lists, train, test, metrics=metrics)
    rows = table.data.query("method == 'PureSVD'").set_index("metric")
    expected = poprec.evaluate(lists["PureSVD"], test, 10, "liked", train=train).iloc[0]
    assert rows["value"].tolist() == pytest.approx(expected[metrics].tolist())
    assert 1 < rows["low"]["arp"] < expected["arp"] < rows["high"]["arp"]
    assert [cell.mark for cell in table.cells.loc["PureSVD", metrics]] == ["+", "+", "+", "<", ""]
    assert "no interval over users" in table.caption


def test_a_short_list_does_not_beat_the_list_that_it_was_cut_from(ml_split, lists):
    whole = lists["PureSVD"]
    cut = whole[(whole["rank"] <= 3) & (whole["user"] > 5)]
    table = poprec.compare({"whole": whole, "cut": cut}, *ml_split, relevant="all")
    assert table.cells["precision"]["cut"].mark == "−"
    assert "Lists of cut: 666 shorter than 10 and 5 missing" in table.caption


def test_groups_are_compared_within_and_their_gap_is_tested(ml_split, lists):
    train, test = ml_split
    table = poprec.compare(lists, train, test, metrics=["ndcg", "arp"], groups="popularity")
    rows = table.data.query("metric == 'ndcg' and method == 'PureSVD'").set_index("group")
    groups = poprec.user_groups(train)
    niche = poprec.compare(lists, train, test.of_users(groups.index[groups == "niche"])).data
    expected = niche.query("metric == 'ndcg' and method == 'PureSVD'").iloc[0]
    columns = ["value", "low", "high", "difference", "p_value"]
    assert rows.loc["niche", columns].tolist() == pytest.approx(expected[columns].tolist())
    assert rows.index.tolist() == ["niche", "mixed", "mainstream", "gap", "gap in gain"]
    assert rows["value"]["gap"] == pytest.approx(np.ptp(rows["value"][:3]))
    assert rows["value"]["gap in gain"] == pytest.approx(np.ptp(rows["difference"][:3]))
    assert table.cells["arp"]["gap", "PureSVD"].mark == "*"
    assert Comparison.of(table.data, table.caption).to_latex() == table.to_latex()


def test_groups_come_from_an_attribute_or_a_series_and_mistakes_are_named():
    info = pd.DataFrame({"user": range(100, 130), "year": [1, 2, 10] * 10})
    train, test = poprec.split(poprec.Ratings(synthetic.frame(), user_info=info))
    methods, years = {"TopPop": poprec.TopPop()}, info.set_index("user")["year"]
    table = poprec.compare(methods, train, test, groups="year")
    assert "1 (10), 2 (10), 10 (10); 10 have none" in table.caption
    by_series = poprec.compare(methods, train, test, groups=years.rename(str)[::-1])
    pd.testing.assert_frame_equal(by_series.data, table.data)
    with pytest.raises(DataError, match="must be indexed by user ID"):
        poprec.compare(methods, train, test, groups=info["year"])
    with pytest.raises(SettingsError, match="40 groups"):
        poprec.compare(methods, train, test, groups=pd.Series(range(40), train.users.ids))


def test_what_cannot_be_compared_is_left_out_with_a_note():
    train, test = poprec.split(poprec.Ratings(synthetic.frame(), implicit=True))
    methods = {"SVD++": poprec.SVDpp(), "Big": TooLargeError("No room."), "Top": poprec.TopPop()}
    table = poprec.compare(methods, train, test)
    assert set(table.data["method"]) == {"Top"}
    assert "disliked_share" not in table.cells
    for note in ("SVD++ was left out", "Big was left out: No room.", "share was left out"):
        assert note in table.caption


def test_one_user_is_too_little_data_and_the_table_says_so(small):
    train, test = poprec.split(small)
    methods = {"a": poprec.TopPop(), "b": poprec.EASE(5)}
    table = poprec.compare(methods, train, test.sample_users(1), relevant="all")
    assert "fewer than 5 users" in table.caption
    assert "nan" not in repr(table).lower()
