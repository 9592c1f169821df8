"""The check of lists, and lists as TREC files."""

import io

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError
from poprec.evaluation.checked_lists import check_lists


@pytest.fixture(scope="module")
def parts(small):
    return poprec.split(small)


@pytest.fixture(scope="module")
def lists(parts):
    return poprec.EASE(5).fit(parts[0]).recommend(10)


TAKERS = {
    "evaluate": lambda lists, train, test: poprec.evaluate(lists, test),
    "with train": lambda lists, train, test: poprec.evaluate(lists, test, train=train),
    "user_metrics": lambda lists, train, test: poprec.user_metrics(lists, test),
    "popularity_bias": lambda lists, train, test: pd.Series(poprec.popularity_bias(lists, train)),
    "compare": lambda lists, train, test: poprec.compare({"a": lists}, train, test).data,
}
each_taker = pytest.mark.parametrize("take", TAKERS.values(), ids=TAKERS)


@each_taker
def test_other_layouts_give_the_same_numbers(take, lists, parts):
    shuffled = lists.sample(frac=1, random_state=0)
    mixed = [str(id_) if at % 2 else float(id_) for at, id_ in enumerate(lists["user"])]
    for layout in (
        shuffled,
        shuffled.drop(columns="rank"),
        shuffled.assign(score=1),  # ranks decide
        lists.rename(columns={"user": "user_id", "item": "item_id", "rank": "Rank"}),
        lists.astype(str),
        lists.astype({"user": "category", "item": "Int64", "rank": float}),
        lists.assign(user=mixed),
    ):
        expected, got = take(lists, *parts), take(layout, *parts)
        pd.testing.assert_frame_equal(pd.DataFrame(got), pd.DataFrame(expected))


FAULTS = {
    "has a rank that is not a number": lambda x: x.assign(rank=x["rank"].mask(x.index == 3)),
    "has a score that is not a number": lambda x: x.drop(columns="rank").assign(score=np.nan),
    "user 100 has 1, 3, 4": lambda x: x[x["rank"] != 2],
    "user 100 has 0, 1, 2": lambda x: x.assign(rank=x["rank"] - 1),
    "user 100 has 1, 1.5, 2": lambda x: x.assign(rank=(x["rank"] + 1) / 2),
    "user 100 has 1, 1, 2, 2": lambda x: pd.concat([x, x]),
    "user 100 has item 10 again": lambda x: x.assign(item=x["item"].mask(x["rank"] > 8, 10)),
    "Row 3 of the lists has no item": lambda x: x.assign(item=x["item"].mask(x.index == 3)),
    "rank or score. These have 'user', 'item'": lambda x: x[["user", "item"]],
    "item IDs are not in the .* such as 'i": lambda x: x.assign(item="i" + x["item"].astype(str)),
    "item IDs are not in the .* such as 90": lambda x: x.assign(item=x["item"] + 90_000),
}


@each_taker
def test_faulty_lists_are_refused_with_an_example(take, lists, parts):
    for message, spoil in FAULTS.items():
        with pytest.raises(DataError, match=message):
            take(spoil(lists), *parts)
    with pytest.raises(SettingsError, match="Lists of 5 items"):
        take(poprec.TopPop().fit(parts[0]).recommend(5), *parts)


def test_row_numbers_and_rated_items_are_refused(lists, parts):
    train, test = parts
    with pytest.raises(DataError, match="user IDs are not in the ratings, such as 0, 1, 2"):
        poprec.evaluate(lists.assign(user=train.users.rows(lists["user"])), test)
    with pytest.raises(DataError, match=r"mine: .* item IDs are not in the ratings"):
        poprec.compare({"mine": lists.assign(item=train.items.rows(lists["item"]))}, *parts)
    seen = lists.copy()
    seen.loc[0, "item"] = train.history(100)["item"][0]
    for take in TAKERS:
        with pytest.raises(DataError, match=r"1 listed items were rated .* for user 100"):
            TAKERS[take](seen, *parts)


@each_taker
def test_leading_zeros_lost_on_the_way_through_pandas_are_caught(take):
    frame = synthetic.frame()
    frame["item"] = frame["item"].map("{:02}".format)  # only one item of 60 is padded
    frame.loc[frame["item"] == frame["item"].mode()[0], "item"] = "001"
    train, test = poprec.split(poprec.Ratings(frame, scale=(1, 5)))
    lists = poprec.TopPop().fit(train).recommend(10)
    with pytest.raises(DataError, match=r"'1' stands where the ratings have '001'.*zeros"):
        take(pd.read_csv(io.StringIO(lists.to_csv(index=False))), train, test)
    take(pd.read_csv(io.StringIO(lists.to_csv(index=False)), dtype={"item": str}), train, test)


@pytest.mark.parametrize("spell", [int, "{:07}".format, "item {}".format])
def test_honest_lists_that_match_little_or_nothing_are_scored(spell):
    frame = synthetic.frame(users=60, items=3000)
    train, test = poprec.split(poprec.Ratings(frame.assign(item=frame["item"].map(spell))), count=1)
    lists = poprec.MovieAvg(0).fit(train).recommend(10)
    lists = lists[~lists["item"].isin(test.items.ids)].drop(columns="rank")
    for part in (test, test.sample_users(30), test.sample_users(1)):
        assert poprec.evaluate(lists, part)["recall"].item() == 0
        assert poprec.evaluate(lists, part, train=train)["recall"].item() == 0
    one = lists[lists["user"] == 100]
    assert poprec.evaluate(one, test)["users_without_list"].item() == 59
    assert poprec.evaluate(lists.head(0), test, train=train)["users_without_list"].item() == 60


def test_a_rating_of_zero_stars_counts_as_rated():
    test = synthetic.of([("a", "x", 0), ("a", "y", 5)], scale=(0, 5))
    lists = pd.DataFrame({"user": "a", "item": ["x", "z"], "rank": [1, 2]})
    assert poprec.evaluate(lists, test, 2)[["recall", "disliked_share"]].values.tolist() == [
        [0.5, 1]
    ]


def test_a_trec_run_keeps_the_order_of_the_lists(tmp_path):
    lists = pd.DataFrame(
        {
            "user": ["b", "a", "b"],
            "item": ["007", "x", "y"],
            "rank": [2, 1, 1],
            "score": [0.5, 2, 3],
        }
    )
    poprec.write_trec(lists, tmp_path / "run", "mine")
    assert (tmp_path / "run").read_text().splitlines() == [
        "b Q0 y 1 3.0 mine",
        "b Q0 007 2 0.5 mine",
        "a Q0 x 1 2.0 mine",
    ]
    poprec.write_trec(lists.assign(score=1), tmp_path / "run")
    assert (tmp_path / "run").read_text().split()[4::6] == ["-1", "-2", "-1"]
    with pytest.raises(DataError, match="cannot hold 'Toy Story'"):
        poprec.write_trec(lists.replace("x", "Toy Story"), tmp_path / "run")
    test = synthetic.of([("a", "x", 2), ("a", "007", 5)], scale=(1, 5))
    poprec.write_qrels(test, tmp_path / "qrels", "liked")
    assert (tmp_path / "qrels").read_text() == "a 0 007 1\n"


def test_a_test_set_checks_lists_against_its_own_training_set():
    frame = synthetic.frame()
    dense = {kind: frame[kind].rank(method="dense").astype(int) for kind in ("user", "item")}
    ratings = poprec.Ratings(frame.assign(**dense))
    (train, test), (other, _) = (poprec.split(ratings, seed=seed) for seed in (0, 1))
    lists = poprec.EASE(5).fit(train).recommend(10)
    for wrong in (
        lists.assign(user=lists["user"] + 1),
        lists.assign(item=train.items.rows(lists["item"])),
        poprec.EASE(5).fit(other).recommend(10),
    ):
        with pytest.raises(DataError, match=r"rated by their user in the training set.*train="):
            check_lists(wrong, test=test)


def test_a_test_set_with_no_training_set_still_needs_its_own_users(lists, parts):
    alone = poprec.Ratings(parts[1].to_frame(), scale=(1, 5))
    assert poprec.evaluate(lists, alone)["ndcg"].equals(poprec.evaluate(lists, parts[1])["ndcg"])
    with pytest.raises(DataError, match="user IDs are not in the ratings"):
        poprec.evaluate(lists.assign(user=lists["user"] + 5000), alone)


def test_a_constant_model_scores_as_a_random_one():
    users = np.arange(1000)
    train = poprec.Ratings(pd.DataFrame({"user": users, "item": 100 + users % 7}))
    test = poprec.Ratings(pd.DataFrame({"user": users, "item": 0}))
    frame = pd.DataFrame({"user": users.repeat(100), "item": np.tile(range(100), 1000), "score": 0})
    chance = (1 / np.log2(np.arange(2, 12))).sum() / 100
    assert poprec.evaluate(frame, test)["ndcg"].item() == pytest.approx(chance, abs=0.015)
    others = pd.DataFrame({"user": -5, "item": range(100)})
    model = poprec.Scores(frame).fit(
        poprec.Ratings(pd.concat([train.to_frame(), others.assign(rating=1)]))
    )
    assert poprec.evaluate(model.recommend(10), test).equals(poprec.evaluate(frame, test))


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_rows_changes_no_list(seed, lists, parts, tmp_path):
    rng = np.random.default_rng(seed)
    frame = lists[["user", "item"]].assign(score=rng.integers(3, size=len(lists)))
    made = []
    for rows in (frame, frame.sample(frac=1, random_state=rng).astype({"item": str})):
        poprec.write_trec(rows, tmp_path / "run")
        for source in (rows, tmp_path / "run"):
            made.append(poprec.Scores(source).fit(parts[0]).recommend(10)["item"].tolist())
    assert made[0] == made[1] == made[2] == made[3]
    listed = poprec.Scores(frame).fit(parts[0]).recommend(10)
    assert (listed.groupby("user")["score"].diff().dropna() <= 0).all()


@pytest.mark.parametrize("ranked", [True, False])
@pytest.mark.parametrize(
    "fill",
    [
        {"item": -1, "score": np.finfo(np.float32).min},
        {"item": -1, "score": 0.0},
        {"item": -1, "score": np.nan},
        {"item": 7, "score": -3.4e38},
        {"score": -np.inf},
    ],
)
def test_padding_is_left_out(fill, ranked, lists, parts):
    train, test = parts
    short = lists["rank"] <= 6 + lists["user"] % 4
    padded = lists.assign(**{name: lists[name].where(short, fill[name]) for name in fill})
    padded = padded if ranked else padded.drop(columns="rank")
    assert poprec.evaluate(padded, test).equals(poprec.evaluate(lists[short], test))
    listed = poprec.Scores(padded).fit(train).recommend(10)
    assert listed["item"].tolist() == lists["item"][short].tolist()


def test_a_real_item_minus_one_is_no_padding():
    train = synthetic.of([("a", 5, 1), ("b", -1, 1), ("b", 6, 1)])
    frame = pd.DataFrame({"user": "a", "item": [6, -1], "score": [1, 2]})
    assert check_lists(frame, train=train).ranks.tolist() == [2, 1]
    assert poprec.Scores(frame).fit(train).recommend(2)["item"].tolist() == [-1, 6]
