import datetime
import json

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.data.archive import read_archive, write_archive
from poprec.data.splits import check_disjoint
from poprec.errors import DataError, SettingsError

SPLITS = [
    *(("ra", {}), ("rb", {}), ("random", {}), ("random", {"count": 10}), ("latest", {"count": 3})),
    *(("time", {}), ("kfold", {"fold": 2, "folds": 3})),
]


def pairs(ratings):
    return set(ratings.to_frame().itertuples(index=False))


@pytest.mark.parametrize(("how", "options"), SPLITS)
def test_a_split_is_a_partition_that_leaves_everyone_in_training(small, how, options):
    train, test = poprec.split(small, how, **options)
    assert pairs(train) | pairs(test) == pairs(small)
    assert len(train) + len(test) == len(small)
    assert train.users.ids.tolist() == small.users.ids.tolist()
    assert train.scale == test.scale == small.scale


def test_ra_and_rb_follow_the_order_of_the_file():
    items = [(7 * k) % 25 for k in range(25)]
    triples = [
        (user, item, 1 + item % 5)
        for k, item in enumerate(items)
        for user, n in (("long", 25), ("mid", 13), ("short", 10))
        if k < n
    ]
    ratings = synthetic.of(triples)
    train, test = poprec.split(ratings, "ra")
    assert test.to_frame().groupby("user")["item"].agg(list).to_dict() == {
        "long": items[:10],
        "mid": items[:10],
    }
    assert train.notes["users kept wholly in training"] == 1
    test = poprec.split(ratings, "rb")[1]
    assert test.to_frame().groupby("user")["item"].agg(list).to_dict() == {
        "long": items[10:20],
        "mid": items[10:13],
    }


def test_random_splits_have_the_size_asked_and_follow_the_seed(small):
    sizes = small.user_counts
    assert poprec.split(small, count=4)[1].user_counts.tolist() == [4] * len(sizes)
    assert abs(poprec.split(small, share=0.3)[1].user_counts - 0.3 * sizes).max() <= 0.5
    assert poprec.split(small, share=0.3, count=4)[1].user_counts.max() == 4
    tests = [pairs(poprec.split(small, seed=seed)[1]) for seed in (1, 1, 2)]
    assert tests[0] == tests[1] != tests[2]


def test_latest_and_time_put_the_future_in_the_test_set(small):
    train, test = (
        part.to_frame().groupby("user")["timestamp"]
        for part in poprec.split(small, "latest", count=2)
    )
    assert (train.max() < test.min()).all()
    cut = pd.Timestamp("2017-08-05", tz="UTC").timestamp()
    train, test = poprec.split(small, "time", cut="2017-08-05")
    assert train.times.max() < cut <= test.times.min()


def test_the_time_split_leaves_out_users_who_join_later(ml_small):
    train, test = poprec.split(ml_small, "time")
    assert train.times.max() < test.times.min()
    assert (len(train), len(test)) == (100_004 - 20_001, 20_001 - 16_547)
    assert train.notes == {
        "users left out (joined after the cut)": 671 - len(train.users),
        "ratings left out with them": 16_547,
    }
    assert np.isin(test.users.ids, train.users.ids).all()


@pytest.mark.parametrize(("how", "message"), [("latest", "same time"), ("time", "both sides")])
@pytest.mark.parametrize("per_user", [0, 1])
def test_times_that_give_no_order_are_refused(how, message, per_user):
    frame = synthetic.frame().assign(timestamp=lambda rows: 10**9 + per_user * rows["user"])
    with pytest.raises(DataError, match=message):
        poprec.split(poprec.Ratings(frame), how)


def test_a_random_split_holds_out_each_users_first_draws(small):
    order = np.random.default_rng(3).permutation(len(small))
    expected = small.to_frame().iloc[order].groupby("user").head(4)
    assert pairs(poprec.split(small, count=4, seed=3)[1]) == set(expected.itertuples(index=False))


def test_shared_pairs_are_found_under_any_form_of_the_id(small):
    train, test = poprec.split(small)
    check_disjoint(train, test)
    with pytest.raises(DataError, match=f"{len(test)} of the {len(test)} user and item pairs"):
        check_disjoint(small, test)
    zero = synthetic.of([(1, 7, 0), (2, 8, 5)])
    with pytest.raises(DataError, match=r"1 of the 3 .* first user 1 with item 7"):
        check_disjoint(zero, synthetic.of([("Ann", 7, 1), ("1", 7, 5), (1, 8, 3)]))


def test_the_folds_cover_every_rating_once(small):
    folds = [pairs(poprec.split(small, "kfold", fold=fold, folds=4)[1]) for fold in range(4)]
    assert set().union(*folds) == pairs(small)
    assert sum(map(len, folds)) == len(small)
    assert max(map(len, folds)) < 1.1 * min(map(len, folds))


def test_a_sample_of_users_is_seeded_and_keeps_whole_profiles(small):
    sample = small.sample_users(7, seed=1)
    assert (
        pairs(sample)
        == pairs(small.sample_users(7, seed=1))
        != pairs(small.sample_users(7, seed=2))
    )
    assert (
        sample.user_counts.tolist()
        == small.user_counts[small.users.rows(sample.users.ids)].tolist()
    )


@pytest.mark.parametrize(
    ("how", "options", "error", "message"),
    [
        ("rc", {}, SettingsError, "how cannot be 'rc'"),
        ("random", {"count": 2.5}, SettingsError, "count cannot be 2.5"),
        ("random", {"seed": None}, SettingsError, "seed cannot be None"),
        ("random", {"seed": -1}, SettingsError, "seed cannot be -1"),
        ("ra", {"count": 5}, SettingsError, "does not take count"),
        ("random", {"share": 20}, SettingsError, "between 0 and 1"),
        ("kfold", {"fold": 5}, SettingsError, "from 0 to folds - 1"),
        ("time", {"cut": "01/02/2020"}, SettingsError, "2015-06-30"),
        ("latest", {}, DataError, "needs times"),
        ("ra", {}, DataError, "no test rating"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(how, options, error, message):
    with pytest.raises(error, match=message):
        poprec.split(synthetic.of([(1, 1, 5), (1, 2, 3)]), how, **options)


def log_of(rows, **options):
    return poprec.Ratings(pd.DataFrame(rows, columns=["user", "item", "rating", "time"]), **options)


def cells(ratings):
    return ratings.to_frame()[["user", "item", "rating"]].to_numpy().tolist()


CHANGED = [
    ("a", "x", 5, "2024-01-01"),
    ("a", "y", 3, "2024-01-02"),
    ("a", "x", 1, "2024-03-01"),
    ("a", "z", 4, "2024-03-02"),
]


@pytest.mark.parametrize(
    "cut",
    [
        "2024-02-01",
        pd.Timestamp("2024-02-01", tz="Asia/Tokyo"),
        datetime.datetime(2024, 2, 1),
        datetime.date(2024, 2, 1),
        np.datetime64("2024-02-01"),
        np.int64(1_706_745_600),
    ],
)
def test_training_is_the_data_as_it_stood_at_the_cut(cut):
    train, test = poprec.split(log_of(CHANGED), "time", cut=cut)
    assert (cells(train), cells(test)) == ([["a", "x", 5], ["a", "y", 3]], [["a", "z", 4]])
    assert train.notes["pairs repeated after the cut (not tested)"] == 1
    assert json.loads(json.dumps(train.split_rule)) == train.split_rule


def test_a_rating_counts_as_liked_while_it_stood():
    liked = log_of([*CHANGED, ("a", "w", 5, "2023-01-01")]).at_least(4)
    for cut, items in (("2024-02-01", ["x", "w"]), ("2024-03-02", ["w"])):
        train, test = poprec.split(liked, "time", cut=cut)
        assert (cells(train), cells(test)) == ([["a", item, 1] for item in items], [["a", "z", 1]])


def random_log(rng, size, start, end):
    columns = [rng.integers(*span, size) for span in ((0, 9), (0, 40), (1, 6), (start, end))]
    return np.column_stack(columns).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_rows_after_the_cut_change_no_training_set(seed, tmp_path):
    rng = np.random.default_rng(seed)
    past = random_log(rng, 200, 0, 50)
    rows = list(past)
    for row in random_log(rng, 150, 50, 99):
        rows.insert(rng.integers(len(rows) + 1), row)
    options = {"implicit": True} if seed % 2 else {"scale": (1, 5)}
    then, now = log_of(past, **options), log_of(rows, **options)
    train, test = poprec.split(now, "time", cut=50)
    assert train.checksum() == then.checksum()
    unseen = {tuple(row[:2]) for row in rows} - {tuple(row[:2]) for row in past}
    assert {tuple(row[:2]) for row in cells(test)} == unseen

    # A validation set is cut from a training set, also from a saved or a sampled one.
    write_archive(tmp_path / "train.npz", train)
    inner = poprec.split(read_archive(tmp_path / "train.npz").of_users([1, 2]), "time", cut=25)[0]
    earlier = log_of([row for row in past if row[3] < 25 and row[0] in (1, 2)], **options)
    assert inner.checksum() == earlier.checksum()


@pytest.mark.parametrize(
    "filtered",
    [
        lambda log: log.core(3),
        lambda log: log.at_least(2).core(3),
        lambda log: log.core(3).at_least(2),
        lambda log: log.core(3).with_head(items=0.2).sample_users(4),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_core_is_taken_of_the_data_as_it_stood_at_each_cut(filtered, seed, tmp_path):
    rows = random_log(np.random.default_rng(seed), 350, 0, 99)
    train = filtered(log_of(rows, scale=(1, 5)))
    for cut, end in ((60, 99), (40, 60)):  # as tuning cuts again
        write_archive(tmp_path / "train.npz", train)
        train, test = poprec.split(read_archive(tmp_path / "train.npz"), "time", cut=cut)
        then = log_of([row for row in rows if row[3] < cut], scale=(1, 5))
        assert train.checksum() == filtered(then).checksum()
        assert len(train) < len(then)
        if not train.implicit:
            new = {(u, i) for u, i, _, time in rows if time < end and u in train.users}
            new -= {(user, item) for user, item, _ in cells(then)}
            assert {(user, item) for user, item, _ in cells(test)} == new


def test_a_cut_among_numbers_that_are_no_dates():
    rows = [("a", item, 1, 10 * item) for item in range(4)]
    for unit in (None, "days"):
        assert len(poprec.split(log_of(rows, time_unit=unit), "time", cut=25)[1]) == 1
    with pytest.raises(DataError, match=r"A cut by date .*time_unit"):
        poprec.split(log_of(rows), "time", cut="1970-01-15")
    assert len(poprec.split(log_of(rows, time_unit="days"), "time", cut="1970-01-15")[1]) == 2


def test_a_training_set_keeps_no_earlier_row_of_a_test_pair():
    ratings = log_of(random_log(np.random.default_rng(0), 400, 0, 99), scale=(1, 5))
    train, test = poprec.split(ratings)
    check_disjoint(train.before(50), test)


def test_the_seed_decides_among_equal_times():
    rows = [(user, item, 1, item // 5) for user in range(200) for item in range(10)]
    tested = [poprec.split(log_of(rows), "latest", count=1, seed=seed)[1] for seed in (0, 0, 1)]
    assert pairs(tested[0]) == pairs(tested[1]) != pairs(tested[2])
    assert tested[0].items.ids.tolist() == [5, 6, 7, 8, 9]
    assert tested[0].item_counts.max() < 60


def sparse_log(seed):
    """Most users have one to three rows, so that many draws would leave a user with none."""
    rng = np.random.default_rng(seed)
    pairs = {"user": rng.integers(150, size=400), "item": rng.zipf(1.3, 400) % 40}
    return poprec.Ratings(pd.DataFrame(pairs))


@pytest.mark.parametrize("seed", range(5))
def test_uniform_tests_each_item_equally_often_and_every_user_still_trains(seed):
    ratings = sparse_log(seed)
    train, test = poprec.split(ratings, "uniform", seed=seed)
    assert set(test.item_counts) == {4}
    assert len(test.items) >= (ratings.item_counts > 6).sum()
    assert (len(train.users), len(train.items)) == (len(ratings.users), len(ratings.items))
    assert len(train) + len(test) == len(ratings)
    assert train.split_rule == {"how": "uniform", "count": 4}


@pytest.mark.parametrize(
    ("options", "count"),
    [({"share": 0.2}, 3), ({"share": 0.26}, 4), ({"share": 0.2, "count": 2}, 2)],
)
def test_uniform_takes_the_count_nearest_to_a_share(options, count):
    # 28 of the first item alone would be a fifth exactly.
    pairs = [(user, item) for item, size in enumerate([50] + [10] * 9) for user in range(size)]
    ratings = poprec.Ratings(pd.DataFrame(pairs, columns=["user", "item"]))
    train, test = poprec.split(ratings, "uniform", **options)
    assert test.item_counts.tolist() == [count] * 10
    assert train.split_rule["count"] == count
