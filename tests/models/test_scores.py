"""An outside model's scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, OtherSplitError, UnknownIdWarning


@pytest.fixture(scope="module")
def svd(small):
    return poprec.SVDpp().fit(small)


@pytest.fixture
def frame(svd):
    return svd.recommend(25)[["user", "item", "score"]]


def test_a_hand_worked_case():
    train = synthetic.of([("a", "i", 5), ("b", "j", 4), ("c", "k", 2), ("c", "l", 1)])
    rows = [("a", "i", 9), ("a", "j", 1e9), ("a", "k", 1e9 + 1), ("b", "l", -2), ("b", "i", -3)]
    frame = pd.DataFrame(rows, columns=["user", "item", "score"])
    model = poprec.Scores(frame, lists_rated=True).fit(train)
    # a rated i, and single precision would tie its other two. c has none.
    assert model.recommend(3).to_numpy().tolist() == [
        ["a", 1, "k", 1e9 + 1],
        ["a", 2, "j", 1e9],
        ["b", 1, "l", -2],
        ["b", 2, "i", -3],
    ]
    assert poprec.XQuAD(model, weight=0).recommend(3)["item"].tolist() == list("kjli")


@pytest.mark.parametrize("form", ["frame", "csv", "trec", "function"])
def test_each_form_is_listed_reranked_cloned_and_saved(svd, frame, form, tmp_path):
    path = tmp_path / "scores.txt"
    if form == "trec":
        poprec.write_trec(svd.recommend(25), path)
    else:
        frame.sample(frac=1, random_state=0).to_csv(path, index=False)
    model = poprec.Scores({"frame": frame, "function": lambda train: frame}.get(form, path))
    path.unlink()
    pd.testing.assert_frame_equal(model.clone().fit(svd.train).recommend(10), svd.recommend(10))
    for kind in (poprec.XQuAD, poprec.CalibratedPopularity, poprec.BalancedReranker):
        options = {"pool": 20} | ({"window": 9} if kind is poprec.BalancedReranker else {})
        kind(model, **options).fit(svd.train).save(tmp_path / "model.npz")
        loaded, expected = poprec.load_model(tmp_path / "model.npz"), kind(svd, **options)
        for each in (loaded, loaded.clone().fit(svd.train)):
            pd.testing.assert_frame_equal(each.recommend(10), expected.recommend(10))


def test_predicted_ratings_can_go_through_pbsvdpp_on_any_scale(small):
    ratings = small.to_frame()
    train = poprec.Ratings(ratings.assign(rating=25 * ratings["rating"] - 25), scale=(0, 100))
    svd = poprec.SVDpp().fit(train)
    outside = poprec.Scores(svd.recommend(99), are_ratings=True).fit(train)
    for pool in (20, None):
        lists = [poprec.PBSVDpp(each, pool).recommend(10, details=True) for each in (outside, svd)]
        pd.testing.assert_frame_equal(*lists)
    with pytest.raises(ValueError, match="are_ratings"):
        poprec.PBSVDpp(poprec.Scores(svd.recommend(9)))


def test_ids_that_are_not_the_ratings_are_refused_with_examples(small, frame):
    as_rows = frame.assign(item=small.items.rows(frame["item"]))
    with pytest.raises(DataError, match=r"item IDs are not in the ratings, such as \d"):
        poprec.Scores(as_rows).fit(small)
    with pytest.raises(DataError, match="user IDs are not in"):
        poprec.Scores(frame.rename(columns={"user": "item", "item": "user"})).fit(small)
    ratings = small.to_frame()
    padded = poprec.Ratings(ratings.assign(item=ratings["item"].astype(str).str.zfill(2)))
    with pytest.raises(DataError, match="'7' stands where the ratings have '07'"):
        poprec.Scores(pd.concat([frame.query("item != 7"), frame[:1].assign(item=7)])).fit(padded)


def test_a_few_unknown_ids_are_counted_and_left_out(svd, frame):
    extra = pd.concat([frame, frame[:1].assign(item=9999, score=99.0)])
    with pytest.warns(UnknownIdWarning, match="1 of the scores'.*9999"):
        assert poprec.Scores(extra).fit(svd.train).recommend(5).equals(svd.recommend(5))


def test_fixed_scores_refuse_another_split_and_a_function_retrains(small, frame):
    (rest, held_out), model = poprec.split(small), poprec.Scores(frame).fit(small)
    with pytest.raises(DataError, match="may have seen what is now held out"):
        poprec.compare({"outside": poprec.XQuAD(model), "TopPop": poprec.TopPop()}, rest, held_out)
    retrained = poprec.Scores(lambda train: poprec.SVDpp().fit(train).recommend(5)).fit(small)
    assert retrained.fit(rest).recommend(5).equals(poprec.SVDpp().fit(rest).recommend(5))


def test_misuse(small, frame):
    with pytest.raises(TypeError, match="DataFrame"):
        poprec.Scores(np.ones(small.matrix.shape))
    with pytest.raises(DataError, match="rated in training"):
        poprec.Scores(small.to_frame()).fit(small)
    with pytest.raises(DataError, match="new user"):
        poprec.XQuAD(poprec.Scores(frame)).fit(small).recommend_for({7: 5})
    assert repr(poprec.Scores(frame)) != repr(poprec.Scores(frame.assign(score=-frame["score"])))


@pytest.mark.filterwarnings("ignore:OpenBLAS is configured")
@pytest.mark.parametrize("items", [400, 60], ids=["many items", "fewer than are asked for"])
def test_the_manuals_als_gives_its_own_lists(ml_sample, items):
    page = (Path(__file__).parents[2] / "docs/new-method.md").read_text(encoding="utf-8")
    train, test = poprec.split(ml_sample.subset(ml_sample.item_rows < items))
    names = {"poprec": poprec, "np": np, "train": train, "test": test}
    exec(page.split("```python\n")[-1].split("```")[0], names)
    scores = names["als_scores"](train, 0)
    assert scores.merge(train.to_frame(), on=["user", "item"]).empty
    listed = names["als"].recommend(100)
    assert listed["score"].tolist() == scores["score"].tolist()
    assert len(listed.merge(scores, on=["user", "item"])) == len(scores)


def test_ranks_order_equal_scores(svd, tmp_path):
    lists = svd.recommend(10).assign(score=0).sample(frac=1, random_state=0)
    lines = lists.assign(q="Q0", tag="x")[["user", "q", "item", "rank", "score", "tag"]]
    lines.to_csv(tmp_path / "run.txt", sep=" ", header=False, index=False)
    for source in (lists, tmp_path / "run.txt"):
        listed = poprec.Scores(source).fit(svd.train).recommend(10)
        assert listed["item"].equals(svd.recommend(10)["item"])


def test_ranks_with_no_header_are_not_taken_for_scores(svd, tmp_path):
    svd.recommend(5)[["user", "item", "rank"]].to_csv(tmp_path / "r.csv", header=False, index=False)
    with pytest.raises(DataError, match="as ranks do"):
        poprec.Scores(tmp_path / "r.csv")


def test_lists_from_another_split_are_refused(small):
    (train, _), (other, _) = (poprec.split(small, seed=seed) for seed in (0, 1))
    lists = poprec.TopPop().fit(other).recommend(10)
    rated = len(lists.merge(train.to_frame(), on=["user", "item"]))
    with pytest.raises(OtherSplitError, match=f"^{rated} of the .* trained on another split"):
        poprec.Scores(lists).fit(train)


def test_a_function_gets_the_seed_if_it_takes_one(small, frame):
    def given(function, seed=None):
        model = poprec.Scores(function)
        (model if seed is None else model.seeded(seed)).fit(small)
        return model.uses_seed, seen.pop()

    seen = []
    assert given(lambda train, s: seen.append(s) or frame) == (True, 0)
    assert given(lambda train, s: seen.append(s) or frame, 3) == (True, 3)
    assert given(lambda train, seed=42: seen.append(seed) or frame) == (True, 42)
    assert given(lambda train, *, random_state: seen.append(random_state) or frame, 3) == (True, 3)
    assert given(lambda train, factors=32: seen.append(factors) or frame, 3) == (False, 32)
    assert not poprec.XQuAD(poprec.Scores(frame)).uses_seed
