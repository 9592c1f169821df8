"""Which scales are plain from the data, and implicit data. All but ml-small is synthetic."""

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, NeedsRatingsError


def disliked(ratings):
    return ratings.stars < ratings.scale.disliked_stars


def of(values, **options):
    frame = pd.DataFrame({"user": np.arange(len(values)) % 50, "item": range(len(values))})
    return poprec.Ratings(frame.assign(rating=values), **options)


def repeated(values, counts):
    return np.repeat(list(values), counts)


RNG = np.random.default_rng(0)
STARS = repeated(range(1, 6), [60, 110, 270, 340, 220])
TENS = repeated(range(1, 11), [12, 11, 18, 34, 67, 129, 222, 241, 140, 126])
PLAIN = {
    "stars": (STARS, 1, 5),
    "mostly low stars": (repeated(range(1, 6), [526, 242, 144, 62, 26]), 1, 5),
    "a few real zeros": ([0, *TENS], 0, 10),
    "even from zero": (RNG.integers(0, 6, 1000), 0, 5),
    "doubled stars": (2 * STARS, 2, 10),
    "percentages": (20 * STARS, 20, 100),
    "one to four": (repeated(range(1, 5), [400, 300, 200, 100]), 1, 4),
    "one to six": (RNG.integers(1, 7, 1000), 1, 6),
    "one to seven": (RNG.integers(1, 8, 1000), 1, 7),
    "one to thirteen": (repeated(range(1, 14), 50), 1, 13),
    "mostly zeros and some ones": (repeated([0, 1], [995, 5]), 0, 1),
    "thumbs": (repeated([-1, 1], [5, 995]), -1, 1),
    "thumbs and neutral": (repeated([-1, 0, 1], [100, 600, 300]), -1, 1),
    "round zero": (STARS - 3, -2, 2),
    "a slider": (np.linspace(-10, 10, 1000), -10, 10),
    "a tiny example": ([4, 2, 3], 2, 4),
}


@pytest.mark.parametrize(("values", "low", "high"), PLAIN.values(), ids=PLAIN)
def test_a_plain_scale_needs_no_option(values, low, high):
    scale = of(values).scale
    assert (scale.low, scale.high, scale.positive) == (low, high, (low + high) / 2)


DOUBTFUL = {
    "a tiny typo": ([4, 55, 5, 1], "row 1: the rating 55 stands apart.*typo"),
    "one star too many": ([*STARS, 6], "row 1000: the rating 6 stands apart"),
    "two typos": ([*STARS, 45, 55], "row 1000: the rating 45 stands apart .2 of 1,002 "),
    "a typo among tens": ([*TENS, 11], "row 1000: the rating 11 "),
    "a typo among ones": ([0, 1] * 500 + [11], "row 1000: the rating 11 "),
    "a stray minus": ([*STARS, -4], "row 1000: the rating -4 "),
    "a stray zero among stars": ([*STARS, 0], "row 1000: the rating 0 "),
    "a tiny code": ([-1, 8, -1, 10, 5], "row 0: .*--missing -1 .missing=-1"),
    "minus one": ([*TENS, *[-1] * 230], "--missing -1"),
    "minus nine": ([*TENS, *[-9] * 230], "--missing -9"),
    "two codes": ([*STARS, *[-1] * 90, *[-2] * 90], "row 1000: the rating -1 .* from 1 to 5"),
    "nine for no opinion": ([*STARS, *[9] * 100], "--missing 9"),
    "many zeros": ([*TENS, *[0] * 1500], "--missing 0"),
    "some zeros": ([*TENS, *[0] * 40], "--missing 0"),
    "two percent zeros": ([*STARS, *[0] * 20], "row 1000: the rating 0 .*--missing 0"),
    "four percent sixes": ([*STARS, *[6] * 42], "row 1000: the rating 6 .*--missing 6"),
    "sevens": ([*STARS, *[7] * 42], "--missing 7"),
    "zeros and sixes": ([*STARS, *[0] * 30, *[6] * 30], "stands apart .60 of 1,060 "),
    "zeros as rare as ones": ([*TENS, *[0] * 13], "--missing 0"),
    "elevens": ([*TENS, *[11] * 30], "--missing 11"),
    "check-ins": (
        repeated([1, 2, 3, 6, 8, 12], [900, 70, 25, 1, 1, 1]),
        "^ratings has ratings from 1 to 12, half of them 1 or less, which look like counts",
    ),
    "ninety-nine": ([*np.linspace(-10, 10, 700), *[99] * 300], "--missing 99"),
    "play counts": (RNG.zipf(1.5, 1000).clip(1, 50_000), "look like counts.*--implicit"),
    "small counts": (RNG.geometric(0.3, 1000), "--implicit"),
    "tiny counts": ([1, 50_000, 3, 120], "look like counts.*--implicit"),
    "fours and fives": (STARS[STARS >= 4], "from 4 to 5 only.*--implicit.*--scale"),
    "a tiny filter": ([4, 5, 5], "from 4 to 5 only"),
    "from three": (STARS[STARS >= 3], "from 3 to 5 only"),
}


@pytest.mark.parametrize(("values", "message"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_doubtful_scale_is_refused_until_it_is_stated(values, message):
    with pytest.raises(DataError, match=message):
        of(values)
    assert len(of(values, scale=(min(values), max(values)))) == len(values)


def test_one_typo_in_real_ratings_is_named(ml_small):
    frame = ml_small.to_frame()
    assert poprec.Ratings(frame).scale == ml_small.scale
    frame.loc[70_000, "rating"] = 45
    with pytest.raises(DataError, match=r"row 70000: the rating 45 .* lie from 0\.5 to 5"):
        poprec.Ratings(frame)


@pytest.mark.parametrize("scale", [None, (1, 10)])
def test_codes_for_not_rated_are_skipped(scale):
    ratings = of([*TENS, *[0] * 1500, -1], missing=(0, -1), scale=scale)
    assert (len(ratings), ratings.scale.positive) == (1000, 5.5)
    assert ratings.notes["rows skipped (marked as not rated)"] == 1501


def test_thresholds_and_their_shares():
    ratings = of(STARS)
    facts = ratings.summary()
    assert (facts["positive share"], facts["liked share"]) == ("83.0%", "56.0%")
    other = ratings.with_thresholds(liked=2)
    assert (other.is_liked.sum(), disliked(other).sum(), other.is_positive.sum()) == (
        940,
        60,
        830,
    )
    assert (ratings.is_liked.sum(), disliked(ratings).sum()) == (560, 170)
    assert other.checksum() != ratings.checksum()
    assert of(TENS, liked=7).is_liked.tolist() == (TENS >= 7).tolist()
    with pytest.raises(DataError, match="liked is 8, outside"):
        of(STARS, liked=8)


def test_interactions_are_five_stars_and_have_no_thresholds():
    clicks = of(TENS, implicit=True)
    assert set(clicks.stars) == {5}
    assert (clicks.is_positive & clicks.is_liked & ~disliked(clicks)).all()
    assert poprec.Ratings(clicks.to_frame()).checksum() == clicks.checksum()
    assert all(part.implicit for part in poprec.split(clicks))
    with pytest.raises(NeedsRatingsError):
        clicks.with_thresholds(positive=1)
    with pytest.raises(NeedsRatingsError):
        clicks.at_least(4)
    with pytest.raises(DataError, match="no scale to state"):
        of(TENS, implicit=True, scale=(1, 10))


def test_nothing_but_dislikes_is_not_implicit():
    with pytest.raises(DataError, match="no rating but 0"):
        of(["dislike", "dislike"])


def test_one_value_on_a_stated_scale_is_still_a_rating():
    assert of([2, 2], scale=(1, 5)).stars.tolist() == [2, 2]


def test_at_least(small):
    liked, frame = small.at_least(4), small.to_frame()
    expected = frame[frame["rating"] >= 4].assign(rating=1)
    assert liked.implicit
    assert liked.to_frame().to_numpy().tolist() == expected.to_numpy().tolist()
    with pytest.raises(DataError, match="the highest is 5"):
        small.at_least(7)


@pytest.mark.parametrize("seed", range(4))
def test_core_agrees_with_removing_one_rating_at_a_time(seed):
    ratings = synthetic.ratings(users=20, items=25, per_user=(2, 9), seed=seed)
    pairs = ratings.to_frame()[["user", "item"]].to_numpy().tolist()

    def is_thin(pair):
        return any(sum(other[side] == pair[side] for other in pairs) < 3 for side in (0, 1))

    while thin := next(filter(is_thin, pairs), None):
        pairs.remove(thin)
    assert len(pairs) < len(ratings)
    assert ratings.core(3).to_frame()[["user", "item"]].to_numpy().tolist() == pairs
    with pytest.raises(DataError, match="Nothing of synthetic is left"):
        ratings.core(20)
