import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, NeedsRatingsError, SettingsError
from poprec.evaluation.metrics import METRICS, metric
from poprec.models.ties import lots_of

# In a process of its own with numba off, as ranx takes a minute to compile.
RANX = """
import json, sys, ranx
jobs = json.load(sys.stdin)
print(json.dumps([ranx.evaluate(ranx.Qrels(q), ranx.Run(r), m) for q, r, m in jobs]))
"""


def lists_of(**items):
    rows = [(user, rank, item) for user in items for rank, item in enumerate(items[user], 1)]
    return pd.DataFrame(rows, columns=["user", "rank", "item"])


def test_ranking_metrics_agree_with_ranx_on_real_lists(ml_small, tmp_path):
    if not importlib.util.find_spec("ranx"):
        pytest.skip("ranx is not installed")
    train, test = poprec.split(ml_small)
    lists, frame = poprec.PureSVD().fit(train).recommend(20), test.to_frame()
    lists = lists[lists["rank"] <= 1 + lists["user"] % 25]  # most of them short
    names, jobs, ours = ["precision", "recall", "ndcg", "map", "mrr", "hit_rate"], [], []
    for relevant, truth in {"all": frame, "liked": frame[frame["rating"] >= 4]}.items():
        qrels = {
            str(user): dict.fromkeys(map(str, rows["item"]), 1)
            for user, rows in truth.groupby("user")
        }
        run = {
            str(user): dict(zip(map(str, rows["item"]), 1 / rows["rank"], strict=True))
            for user, rows in lists.groupby("user")
            if str(user) in qrels
        }
        jobs.append((qrels, run, [f"{name}@{n}" for n in (1, 10, 20) for name in names]))
        ours.append(poprec.evaluate(lists, test, [1, 10, 20], relevant)[names].to_numpy().ravel())
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)}
    theirs = subprocess.check_output(
        [sys.executable, "-c", RANX], input=json.dumps(jobs), text=True, env=environment
    )
    np.testing.assert_allclose(
        ours, [list(each.values()) for each in json.loads(theirs)], atol=1e-12
    )


@pytest.fixture
def held_out():
    triples = [("a", "x", 5), ("a", "y", 2), ("a", "z", 4), ("b", "x", 3), ("c", "y", 4)]
    return synthetic.of(triples, scale=(1, 5))


def test_a_hand_worked_case(held_out):
    lists = lists_of(a="yqx", b="x", stranger="xyz")  # b's list is short, and c has none
    row = poprec.evaluate(lists, held_out, 3).iloc[0]
    assert row["precision"] == pytest.approx((2 / 3 + 1 / 3 + 0) / 3)
    assert row["recall"] == pytest.approx((2 / 3 + 1 + 0) / 3)
    assert (row["disliked_share"], row["liked_share"], row["rated"]) == (1 / 3, 1 / 3, 3)
    assert (row["users"], row["users_without_list"], row["short_lists"]) == (3, 1, 1)
    liked = poprec.evaluate(lists, held_out, 3, "liked").iloc[0]
    assert liked["ndcg"] == pytest.approx(0.5 / (1 + 1 / np.log2(3)) / 2)
    assert (liked["mrr"], liked["users"]) == (1 / 6, 2)
    assert poprec.evaluate(lists, held_out, 3, "positive")["users"].item() == 3


def test_too_little_data_is_said(held_out):
    with pytest.raises(DataError, match=r"Too little data: none of the 2 test ratings .* liked"):
        poprec.evaluate(lists_of(a="xy"), held_out.subset(held_out.values < 4), 2, "liked")


def test_only_the_measures_asked_for_are_taken(small):
    train, test = poprec.split(small)
    lists = poprec.TopPop().fit(train).recommend(10)
    every = poprec.evaluate(lists, test, [3, 10], train=train)
    for name in METRICS:
        alone = poprec.evaluate(lists, test, [3, 10], train=train, metrics=[name])
        assert [column for column in alone if column in METRICS] == [name]
        assert alone[name].tolist() == every[name].tolist()
    with pytest.raises(SettingsError, match="pass train="):
        poprec.evaluate(lists, test, metrics=["aplt"])
    with pytest.raises(SettingsError, match=r"Choose metrics from .* not \['NDCG'\]"):
        poprec.evaluate(lists, test, metrics=["NDCG"])


def test_measures_that_need_ratings_say_so_on_implicit_data():
    train, test = poprec.split(poprec.Ratings(synthetic.frame(), implicit=True))
    lists = poprec.TopPop().fit(train).recommend(10)
    assert set(METRICS) - set(poprec.evaluate(lists, test, train=train)) == {
        "liked_share",
        "disliked_share",
    }
    with pytest.raises(NeedsRatingsError, match="liked_share needs ratings"):
        poprec.evaluate(lists, test, metrics=["liked_share"])


def test_a_formula_under_the_decorator_is_a_full_metric(small):
    @metric("Hits@top", needs_relevant=True)
    def hit_count(lists):
        return lists.hits

    try:
        train, test = poprec.split(small)
        table = poprec.compare(
            {"a": poprec.EASE()}, train, test, metrics=["hit_count", "precision"]
        )
        assert table.data["value"][0] == pytest.approx(10 * table.data["value"][1])
        assert 1 < table.data["high"][0] == pytest.approx(10 * table.data["high"][1])
        assert "Hits@top" in table.to_markdown()
        assert poprec.tune(poprec.EASE(), train, metric="hit_count").trials["hit_count"].max() > 0
    finally:
        del METRICS["hit_count"]


def test_rating_errors(held_out):
    model = poprec.MovieAvg(0).fit(synthetic.of([("d", "x", 4), ("b", "y", 2)], scale=(1, 5)))
    errors = poprec.rating_errors(model, held_out)  # predictions 4, 2, 3, 4, 2
    assert errors == pytest.approx({"mae": 1, "rmse": (7 / 5) ** 0.5, "fallback_share": 4 / 5})


def test_a_training_set_that_holds_the_test_set_is_refused(small):
    train, test = poprec.split(small)
    lists = poprec.TopPop().fit(train).recommend(10)
    for leak in (
        lambda: poprec.rating_errors(poprec.MovieAvg().fit(small), test),
        lambda: poprec.learning_curve(poprec.SVDpp(), small, test),
        lambda: poprec.evaluate(lists, test, train=small),
        lambda: poprec.compare({"TopPop": poprec.TopPop()}, small, test),
    ):
        with pytest.raises(DataError, match=f"{len(test)} "):
            leak()


def test_the_bias_measures_by_hand():
    # Of 20 ratings w starts at 0 (head), x at 8 and y at 14 (middle), and z at 18 (tail).
    raters = {"w": "abcdefgh", "x": "cdefgh", "y": "bfgh", "z": "gh"}
    train = synthetic.of(
        [(user, item, 1 if item == "y" else 3) for item in raters for user in raters[item]],
        scale=(1, 5),
    )
    test = synthetic.of(
        [("a", "x", 5), ("a", "z", 5), ("a", "new", 4), ("b", "z", 1)], scale=(1, 5)
    )
    lists = lists_of(a="zy", b="xz")
    row = poprec.evaluate(lists, test, 2, "liked", train=train, ips_power=1).iloc[0]

    # Both lists are half middle and half tail. a's profile is all head; b's is 3:1 head to middle.
    b_apart = (0.75 + 0.25 * np.log2(2 / 3) + 0.5 * np.log2(4 / 3) + 0.5) / 2
    assert row["upd"] == pytest.approx((1 + b_apart) / 2)
    assert row["popularity_lift"] == pytest.approx((3.5 - 7) / 7)  # lists 3, 4; profiles 8, 6
    assert row["tail_recall"] == 1 / 2  # z, of z and new
    assert row["ips_recall"] == pytest.approx((1 / 2) / (1 / 6 + 1 / 2 + 1))
    assert row["liked_share"] == 1 / 2


def plain_measures(lists, train, test, n):
    """Straight from the definitions, one user at a time."""
    by_lot = train.items.ids[np.argsort(-lots_of(train.items))]
    train, test = train.to_frame(), test.to_frame()
    count = train["item"].value_counts()[by_lot].sort_values(ascending=False, kind="stable")
    start = ((count.cumsum() - count) / len(train)).to_dict()
    band = {item: (at >= 0.2) + (at >= 0.8) for item, at in start.items()}
    rows, judged = [], []
    for user, held_out in test.groupby("user"):
        listed = lists["item"][(lists["user"] == user) & (lists["rank"] <= n)].tolist()
        own, stars = train[train["user"] == user], held_out.set_index("item")["rating"]
        liked = [item for item in stars.index if stars[item] >= 4]
        judged += [stars[item] >= 4 for item in listed if item in stars]
        row = {}
        if tail := [item for item in liked if band.get(item, 2) == 2]:
            row["tail_recall"] = sum(item in listed for item in tail) / len(tail)
        if weight := {item: 1 / count.get(item, 1) ** 0.5 for item in liked}:
            row["ips_recall"] = sum(weight.get(i, 0) for i in listed) / sum(weight.values())
        if listed:
            p = [own["rating"][own["item"].map(band) == each].sum() for each in range(3)]
            q = [sum(band[item] == each for item in listed) for each in range(3)]
            row["upd"] = distance.jensenshannon(p, q, base=2) ** 2
            row["arp"], row["profile"] = count[listed].mean(), count[own["item"]].mean()
        rows.append(row)
    means = pd.DataFrame(rows).mean().to_dict()
    profile = means.pop("profile")
    lift = (means["arp"] - profile) / profile
    return means | {"popularity_lift": lift, "liked_share": np.mean(judged)}


@pytest.mark.parametrize("seed", range(3))
def test_the_new_measures_agree_with_a_plain_loop(seed):
    train, test = poprec.split(synthetic.ratings(items=150, seed=seed), share=0.4, seed=seed)
    lists = poprec.MovieAvg(1).fit(train).recommend(30)
    lists = lists[lists["rank"] <= 3 * (lists["user"] % 13)].sample(frac=1, random_state=seed)
    table = poprec.evaluate(lists, test, [8, 30], "liked", train=train).set_index("n")
    for n in table.index:
        expected = plain_measures(lists, train, test, n)
        assert table.loc[n, list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert table.loc[30, ["tail_recall", "ips_recall"]].min() > 0
    alone = poprec.popularity_bias(lists, train, 8)
    assert table.loc[8, list(alone)].to_dict() == pytest.approx(alone)
    flat = poprec.evaluate(lists, test, 30, train=train, ips_power=0)
    assert flat["ips_recall"].item() == pytest.approx(flat["recall"].item())


def test_popularity_bias_by_hand():
    counts = {"w": 8, "x": 8, "y": 2, "z": 2}  # w and x hold exactly 80%
    train = synthetic.of(
        [(user, item, 1 + user % 5) for item in counts for user in range(counts[item])]
    )
    bias = poprec.popularity_bias(lists_of(a="wyz", b="w"), train, n=2)
    # The exposures 0, 0, 1, 2 differ by 14/16 on average, and their mean is 3/4.
    expected = {
        "coverage": 0.5,
        "gini": (14 / 16) / (2 * 0.75),
        "novelty": 0.5,
        "arp": 6.5,
        "aplt": 0.25,
    }
    assert bias == pytest.approx(expected)


def test_user_groups(small):
    frame, groups = small.to_frame(), poprec.user_groups(small)
    taste = frame["item"].map(frame["item"].value_counts()).groupby(frame["user"]).mean()
    assert groups[taste.sort_values(kind="stable").index].tolist() == 8 * ["niche"] + 24 * [
        "mixed"
    ] + 8 * ["mainstream"]
