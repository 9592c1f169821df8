"""Ratings from a DataFrame. All the ratings here are synthetic."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import synthetic_ratings as synthetic
from poprec.data.ratings import Ratings
from poprec.errors import DataError, SettingsError, UnknownIdError

JAN_31, FEB_1, MAR_2 = 1_706_659_200, 1_706_745_600, 1_709_337_600


def frame(**columns):
    return pd.DataFrame({"user": [1, 1, 2], "item": [10, 20, 10], "rating": [1, 5, 3], **columns})


def test_columns_are_found_by_name_and_the_frame_is_left_alone():
    given = pd.DataFrame({"movie": ["A", "B"], "Score": [2, 4], "movieId": [9, 8], "uid": [5, 5]})
    given["time"] = [JAN_31 * 1e3, FEB_1 * 1e3]
    before = given.copy()
    assert Ratings(given).to_frame().to_numpy().tolist() == [[5, 9, 2, JAN_31], [5, 8, 4, FEB_1]]
    pd.testing.assert_frame_equal(given, before)


def test_unnamed_columns_are_user_item_rating():
    assert Ratings(pd.DataFrame([[0, 1, 2], [0, 2, 4]])).values.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("item,user,rating", "would make 'user' the item"),
        ("rating=stars", "no single one is 'stars'"),
        ({"rating": 7}, "no single one is 7"),
        ({"user": "item", "item": "item"}, "given twice"),
        ("film=item", "do not give"),
        ("user", "do not give"),
        ("user,item,rating,rating", "do not give"),
    ],
)
def test_faulty_columns(columns, message):
    with pytest.raises(DataError, match=message):
        Ratings(frame(), columns=columns)


@pytest.mark.parametrize(
    "users",
    [
        [196, 196, 7],
        ["196", " 196", "7"],
        [196.0, 196.0, 7.0],
        ["196.0", "196.0", "7.0"],
        [196, "196", 7],
        pd.Categorical([196, 196, 7], categories=[3, 7, 196]),
        pd.array([196, 196, 7], dtype="UInt16"),
    ],
)
def test_a_number_and_its_text_are_one_id(users):
    ratings = Ratings(frame(user=users))
    assert ratings.users.ids.tolist() == [7, 196]
    assert ratings.users.rows([196, "196", 7]).tolist() == [1, 1, 0]


def test_ids_are_kept_as_typed():
    ratings = Ratings(frame(user=["007", "7", "0" + "9" * 30]))
    assert ratings.to_frame()["user"].tolist() == ["007", "7", "0" + "9" * 30]
    with pytest.raises(UnknownIdError, match="user '07'"):
        ratings.users.rows("07")


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
def test_a_missing_rating_is_skipped_and_a_missing_id_refused(missing):
    ratings = Ratings(frame(rating=[0, missing, -2]), scale=(-2, 2))
    assert ratings.values.tolist() == [0, -2]
    assert ratings.items.ids.tolist() == [10]
    assert ratings.notes["rows skipped (empty rating)"] == 1
    with pytest.raises(DataError, match="mine, row 1: the item is empty"):
        Ratings(frame(item=[10, missing, 10]), name="mine")


def test_ratings_keep_every_digit():
    values = np.random.default_rng(0).normal(size=3)
    assert Ratings(frame(rating=values), scale=(-1, 1)).values.tolist() == values.tolist()


@pytest.mark.parametrize("words", [["Like", "dislike", "like"], [True, False, True]])
def test_like_and_dislike(words):
    ratings = Ratings(frame(rating=words))
    assert ratings.values.tolist() == [1, 0, 1]
    assert ratings.is_positive.tolist() == [True, False, True]
    assert Ratings(frame(rating=words), scale=(-1, 1)).values.tolist() == [1, -1, 1]


def test_the_scale_and_its_threshold():
    assert str(Ratings(frame()).scale) == "1 to 5, positive from 3, liked from 4"
    assert (
        str(Ratings(frame(), scale=(0, 10), positive=7).scale)
        == "0 to 10, positive from 7, liked from 7.5"
    )
    with pytest.raises(DataError, match="lowest and then the highest"):
        Ratings(frame(), scale=(5, 1))
    with pytest.raises(DataError, match="positive is 6, outside"):
        Ratings(frame(), positive=6)


def test_titles_are_found_under_any_form_of_the_id():
    ratings = Ratings(frame(), titles={10.0: "Heat", "20": None})
    assert ratings.title_of([10, 20]) == ["Heat", "20"]


@pytest.mark.parametrize(
    "times",
    [
        [JAN_31, FEB_1, MAR_2],
        [JAN_31 * 1000, FEB_1 * 1000, MAR_2 * 1000],
        [2024013100, 2024020100, 2024030200],
        [20240131000000, 20240201000000, 20240302000000],
        ["1,706,659,200", "1.706.745.600", "1709337600,0"],
        [45322, 45323, 45353],
        [20240131, 20240201, 20240302],
        ["2024-01-31", "2024-02-01T01:00:00+01:00", "2024-03-01 19:00-05:00"],
        ["2024-01-31 09:00 GMT+0900", "2024-01-31 19:00 UTC-5", "2024-03-02T05:30:00utc+05:30"],
        ["Wed Jan 31 2024 09:00:00 GMT+0900 (Japan Standard Time)", "2024-02-01 00:00 GMT", MAR_2],
        ["31/01/2024", "01/02/2024", "02/03/2024 00:00"],
        ["1/31/2024", "2/1/2024 12:00 AM", "3/2/24"],
        ["31 Jan 2024", "February 1, 2024", "2024/03/02"],
        [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1), datetime.date(2024, 3, 2)],
        pd.to_datetime([JAN_31, FEB_1, MAR_2], unit="s"),
        pd.to_datetime([JAN_31, FEB_1, MAR_2], unit="s", utc=True).tz_convert("Asia/Tokyo"),
    ],
)
def test_times_become_seconds(times):
    ratings = Ratings(frame(timestamp=times))
    assert ratings.times.tolist() == [JAN_31, FEB_1, MAR_2]
    assert ratings.summary()["times"] == "dates, 2024-01-31 to 2024-03-02"


@pytest.mark.parametrize("time", [20240131143059, 202401311430])
def test_the_digits_of_a_date_and_its_time_of_day(time):
    expected = pd.Timestamp(str(time), tz="UTC").timestamp()
    assert Ratings(frame(timestamp=time)).times.tolist() == [expected] * 3


@pytest.mark.parametrize(
    "times", [[0, 7, 180], [9e10, 1.5e11, 4e11], [5, 1e9, 2.6e9], [-3, 0, 2013]]
)
def test_numbers_that_are_no_dates_give_an_order_until_they_have_a_unit(times):
    ratings = Ratings(frame(timestamp=times))
    assert ratings.times_for("A split").tolist() == times
    assert "only an order" in ratings.summary()["times"]
    with pytest.raises(DataError, match=r"A half-life needs .* no dates.*time_unit="):
        ratings.times_for("A half-life", in_seconds=True)
    hours = Ratings(frame(timestamp=times), time_unit="hours")
    assert hours.times_for("A half-life", in_seconds=True).tolist() == [3600 * t for t in times]
    assert hours.summary()["times"] == "hours"


@pytest.mark.parametrize("time", [JAN_31, 20240131, "2024-01-31", pd.Timestamp("2024-01-31")])
def test_dates_are_no_numbers_of_days(time):
    with pytest.raises(DataError, match="are dates, and no numbers of days"):
        Ratings(frame(timestamp=time), time_unit="days")


def test_marks_in_times_that_are_not_in_doubt():
    assert Ratings(frame(timestamp=["7", "1 313", "980"])).times.tolist() == [7, 1313, 980]
    assert Ratings(frame(timestamp=["0,5", "1,313", "9"])).times.tolist() == [0.5, 1.313, 9]


def test_a_unit_may_agree_with_the_dates_but_needs_times():
    assert Ratings(frame(timestamp=JAN_31), time_unit="seconds").time_unit == "dates"
    with pytest.raises(DataError, match="time_unit needs times"):
        Ratings(frame(), time_unit="days")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/01/2024", "01/02/2024", "02/03/2024"], "row 1: '01/02/2024' does not show which"),
        (["31/01/2024", "02/13/2024", "02/03/2024"], "row 0: '31/01/2024' does not show which"),
        (["24/01/31", "24/02/01", "24/03/02"], "row 0: '24/01/31' does not show which"),
        (["2024-01-31", "10:30", "2024-03-02"], "row 1: '10:30' is not a time"),
        (["2024-01-31", "2024-02-01 10:00 CST", "2024-03-02"], "row 1: .* is not a time"),
        ([JAN_31, FEB_1 * 1000, MAR_2], "row 1: '1706745600000' is not a time like the others"),
        ([JAN_31 * 1000, FEB_1, MAR_2 * 1000], "row 1: '1706745600' is not a time like"),
        ([20240131, 20240231, 20240302], "row 1: '20240231' is not a time like"),
        (["7", "1,313", "980"], "row 1: '1,313' may have a decimal or a thousands mark"),
        (["7", "1.313", "980"], "row 1: '1.313' may have a decimal or a thousands mark"),
        (["2024-01-31", "7", "2024-03-02"], "row 1: '7' is not a time like"),
        ([JAN_31, np.inf, None], "row 1: 'inf' is not a time"),
    ],
)
def test_unusable_times_matter_only_when_they_are_needed(times, message):
    ratings = Ratings(frame(timestamp=times))
    assert (len(ratings), ratings.times) == (3, None)
    with pytest.raises(DataError, match=f"{message}.*repeated ratings") as refusal:
        Ratings(frame(item=[10, 10, 10], timestamp=times))
    assert ratings.time_problem in str(refusal.value)


@pytest.mark.parametrize(
    ("times", "kept"),
    [
        ({}, [[2, 5], [1, 3]]),
        ({"time": [9, 5, 7]}, [[1, 1], [2, 5]]),
        ({"time": [7, 5, 7]}, [[2, 5], [1, 3]]),
        ({"time": [9, None, 7]}, [[1, 1], [2, 5]]),
    ],
)
def test_the_latest_duplicate_counts_and_order_is_kept(times, kept):
    ratings = Ratings(frame(user=[1, 2, "1"], item=[10, 10, 10], **times))
    assert ratings.to_frame()[["user", "rating"]].to_numpy().tolist() == kept
    assert ratings.notes["duplicates dropped"] == 1


@pytest.mark.parametrize(
    "given",
    [
        pa.table(frame()),
        frame().to_dict("list"),
        {1: {10: 1, 20: 5}, 2: {10: 3}, 3: {}},
        sparse.csc_matrix(([1, 5, 3], ([1, 1, 2], [10, 20, 10]))),
        sparse.coo_array(([1, 2, 3, 5], ([1, 1, 2, 1], [10, 20, 10, 20]))),
    ],
    ids=["Arrow", "columns", "dicts", "CSC", "COO with a cell twice"],
)
def test_what_people_have_in_memory(given):
    assert Ratings(given).checksum() == Ratings(frame()).checksum()


@pytest.mark.parametrize("rated", [False, True], ids=["ones", "stars"])
@pytest.mark.parametrize("repeats", [0.04, 0.09])
def test_a_matrix_of_a_log_with_repeats_is_the_table_or_a_question(rated, repeats):
    log = synthetic.frame()[["user", "item", "rating"]]
    again = log.sample(frac=repeats, replace=True, random_state=0).assign(rating=4)
    log = pd.concat([log, again]) if rated else pd.concat([log, again]).assign(rating=1)
    matrix = sparse.coo_array((log["rating"], (log["user"], log["item"])))
    expected = Ratings(log).sorted_by_id().checksum()
    assert Ratings(matrix).checksum() == expected
    with pytest.raises(DataError, match="added up" if rated else "look like counts"):
        Ratings(matrix.tocsr())
    if not rated:
        assert Ratings(matrix.tocsr(), implicit=True).checksum() == expected


@pytest.mark.parametrize("orient", ["list", "dict"])
def test_columns_of_unknown_names_are_not_read_as_users(orient):
    columns = frame().set_axis(["u", "i", "r"], axis=1)[["u", "i"]].to_dict(orient)
    with pytest.raises(DataError, match=r"\['u', 'i'\] may be columns or users"):
        Ratings(columns)
    assert Ratings(columns, columns="user=u,item=i").user_counts.tolist() == [2, 1]
    assert Ratings({"u": {1, 2, 3}, "i": {2, 3, 4}}).user_counts.tolist() == [3, 3]


def test_each_users_items():
    ratings = Ratings({"Ann": ["07", "8"], "Bob": {"8", "07"}, "Cy": np.array(["8"]), "Di": []})
    assert (ratings.implicit, ratings.user_counts.tolist()) == (True, [2, 2, 1])
    assert ratings.to_frame()["item"].tolist() == ["07", "8", "07", "8", "8"]
    for faulty in ({1: "12"}, {1: {7: 5}, 2: [7]}, {1: [(7, 5)]}):
        with pytest.raises(DataError, match=r"a list of items|several items"):
            Ratings(faulty)


def test_a_series_of_ratings_is_not_read_as_items():
    with pytest.raises(DataError, match=r"type Series.*a list of items"):
        Ratings({1: pd.Series({10: 4, 11: 5}), 2: pd.Series({10: 3, 12: 1})})


@pytest.mark.parametrize("names", [("user_id", "uri"), ("user", "uri", "rating", "shop", "day")])
def test_a_dict_of_columns_is_not_read_as_users(names):
    with pytest.raises(DataError, match="none is known to be the item"):
        Ratings({name: [1001, 1002, 1003] for name in names})
    people = ["user", "Ann", "Bob", "Cy", "Di"]
    assert len(Ratings({name: [1, 2, 3] for name in people}).users) == 5


def test_unix_milliseconds_stay_dates_if_their_unit_is_stated():
    times = pd.DataFrame({"user": 1, "item": range(99), "time": JAN_31 * 1000 + np.arange(99)})
    assert Ratings(times, time_unit="milliseconds").checksum() == Ratings(times).checksum()


def test_a_stored_zero_is_a_rating_only_if_the_scale_says_so():
    matrix = sparse.csr_array(([1, 0, 5], ([0, 0, 1], [0, 1, 1])))
    with pytest.raises(DataError, match=r"stores zeros.*missing=0.*scale"):
        Ratings(matrix)
    assert Ratings(matrix, missing=0).values.tolist() == [1, 5]
    assert Ratings(matrix, scale=(0, 5)).values.tolist() == [1, 0, 5]
    assert Ratings(matrix > 0).implicit


def test_what_is_not_a_table_of_ratings():
    with pytest.raises(DataError, match="use read_ratings"):
        Ratings("ratings.csv")
    with pytest.raises(DataError, match="has no ratings"):
        Ratings(frame()[:0])


NANOSECONDS = np.array([20, 10, 20, 30, 10**9]) + 1_700_000_000 * 10**9


@pytest.mark.parametrize(
    "times",
    [
        NANOSECONDS,
        NANOSECONDS.astype(str),
        [f"{time // 10**9}.{time % 10**9:09}" for time in NANOSECONDS],
        pd.to_datetime(NANOSECONDS),
        pd.to_datetime(NANOSECONDS).astype(str),
    ],
)
def test_nanoseconds_keep_their_order_as_seconds(times):
    ratings = Ratings(pd.DataFrame({"user": 1, "item": range(5), "time": times}))
    for each in (ratings, Ratings(ratings.to_frame())):
        assert pd.Series(each.times).rank(method="dense").tolist() == [2, 1, 2, 3, 4]
        assert each.times == pytest.approx(NANOSECONDS / 1e9, abs=2e-6, rel=0)


@pytest.mark.parametrize(
    ("dtype", "bits"), [("float64", 53), ("float32", 24), ("Float32", 24), (object, 53)]
)
def test_ids_too_large_for_their_floats_are_refused(dtype, bits):
    def users(top):
        return pd.Series(np.array([top, top + 1, 7], float)).astype(dtype)

    with pytest.raises(DataError, match=f"ID {2**bits} is stored as a float.*merged"):
        Ratings(frame(user=users(2**bits)))
    assert Ratings(frame(user=users(2**bits - 2))).users.ids.tolist()[1:] == [
        2**bits - 2,
        2**bits - 1,
    ]


@pytest.mark.parametrize("written", ["9007199254740992.0", "1.2345678901234568e+18"])
def test_such_ids_are_refused_after_a_trip_through_a_file(written):
    with pytest.raises(DataError, match="has lost digits"):
        Ratings(frame(user=[written, written, "7.0"]))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda ratings: ratings.core(2.5),
        lambda ratings: ratings.sample_users(0),
        lambda ratings: ratings.sample_users(1, seed=None),
        lambda ratings: ratings.at_least("good"),
        lambda ratings: ratings.with_head(items=20),
        lambda ratings: Ratings(ratings.to_frame(), scale=5),
    ],
)
def test_arguments_are_checked(misuse):
    with pytest.raises(SettingsError, match="cannot be"):
        misuse(Ratings(frame()))
