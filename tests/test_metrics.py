import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError
from poprec.evaluation import saia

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
    train, test = poprec.split(ml_small)
    lists, frame = poprec.EASE().fit(train).recommend(20), test.to_frame()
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
    assert row["precision"] == pytest.approx((2 / 3 + 1 + 0) / 3)
    assert row["recall"] == pytest.approx((2 / 3 + 1 + 0) / 3)
    assert (row["disliked_share"], row["users"], row["users_without_list"]) == (1 / 3, 3, 1)
    liked = poprec.evaluate(lists, held_out, 3, "liked").iloc[0]
    assert liked["ndcg"] == pytest.approx(0.5 / (1 + 1 / np.log2(3)) / 2)
    assert (liked["mrr"], liked["users"]) == (1 / 6, 2)
    assert poprec.evaluate(lists, held_out, 3, "positive")["users"].item() == 3


def test_lists_that_would_give_a_wrong_number_are_refused(held_out, small):
    with pytest.raises(DataError, match="only once"):
        poprec.evaluate(lists_of(a="xx"), held_out, 2)
    with pytest.raises(DataError, match="only once"):
        poprec.evaluate(pd.concat([lists_of(a="x"), lists_of(a="y")]), held_out, 2)
    with pytest.raises(SettingsError, match="Lists of 5 items"):
        poprec.evaluate(poprec.TopPop().fit(small).recommend(5), small, at=[5, 10])
    with pytest.raises(SettingsError, match="Lists of 5 items"):
        poprec.popularity_bias(poprec.TopPop().fit(small).recommend(5), small)


def test_rating_errors(held_out):
    model = poprec.MovieAvg(0).fit(synthetic.of([("a", "x", 4), ("b", "y", 2)], scale=(1, 5)))
    errors = poprec.rating_errors(model, held_out)  # predictions 4, 2, 3, 4, 2
    assert errors == pytest.approx({"mae": 1, "rmse": (7 / 5) ** 0.5, "fallback_share": 2 / 5})


def test_variations_and_the_statements_can_fail(held_out):
    ours, theirs = lists_of(a="xyqr", b="qrxs", c="qr"), lists_of(a="qrxy", b="xqrs", c="qr")
    change = saia.variations(ours, theirs, held_out).assign(dataset="d")
    assert change.iloc[0, :6].tolist() == pytest.approx(
        [2, (1 - 0.5) / 3, (2 / 3 - 1) / 3, 1, 1, 1]
    )
    fig1 = saia.fig1_table(change)
    assert fig1.iloc[0, 1:].tolist() == pytest.approx([100 / 30, 100 / 30, 2800 / 30])
    assert saia.statements(fig1, saia.fig2_table(change))["holds"].tolist() == [
        False,
        False,
        False,
        True,
    ]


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
