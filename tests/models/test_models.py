"""What every model must do."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec import resources
from poprec.errors import (
    DataError,
    DivergenceError,
    NeedsRatingsError,
    NotFittedError,
    SettingsError,
    UnknownIdError,
)
from poprec.evaluation.methods import METHODS

WITHOUT_TORCH = {name: m for name, m in METHODS.items() if not isinstance(m, poprec.LightGCN)}
MODELS = WITHOUT_TORCH | {
    "ItemKNN by Eq. 5": poprec.ItemKNN("pearson", popularity="popularised", rank="prediction"),
    "UserKNN by Eq. 5": poprec.UserKNN("adjusted_cosine", rank="prediction"),
    "xQuAD over kNN": poprec.XQuAD(poprec.ItemKNN(), pool=15, smooth=False),
    "Calibrated over TopPop": poprec.CalibratedPopularity(poprec.TopPop(), weight=0.9),
    "Scores": poprec.Scores(lambda train: poprec.EASE().fit(train).recommend(9999)),
    "Balanced EASE": poprec.BalancedReranker(poprec.EASE(), None, -0.5),
    "Discounted kNN": poprec.Discounted(poprec.ItemKNN(neighbours=2)),
    "Discounted twice": poprec.Discounted(poprec.Discounted(poprec.XQuAD(poprec.ItemKNN()))),
    "Reranked twice": poprec.BalancedReranker(poprec.PBSVDpp()),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param].clone()


def is_outside(model):
    """Such a model knows no new user, and is saved as its scores and not as their source."""
    return isinstance(model, poprec.Scores)


@pytest.mark.parametrize("n", [1, 10, 1000])
def test_a_list_holds_the_best_unrated_items_in_order(model, small, n):
    lists = model.fit(small).recommend(n)
    assert lists.columns.tolist() == ["user", "rank", "item", "score"]
    assert lists.merge(small.to_frame(), on=["user", "item"]).empty
    assert not lists.duplicated(["user", "item"]).any()
    by_user = lists.groupby("user")
    assert by_user.size().tolist() == np.minimum(n, len(small.items) - small.user_counts).tolist()
    assert (lists["rank"] == by_user.cumcount() + 1).all()
    assert np.isfinite(lists["score"]).all()
    assert not (by_user["score"].diff() > 0).any()
    assert lists["item"].tolist() == model.recommend(2000).query(f"rank <= {n}")["item"].tolist()


def test_someone_who_rated_everything_gets_an_empty_list(model):
    triples = [(0, item, 1 + item % 5) for item in range(6)] + [
        (1, 0, 5),
        (1, 1, 2),
        (2, 1, 4),
        (2, 4, 5),
    ]
    lists = model.fit(synthetic.timed(triples)).recommend(5)
    assert lists.groupby("user").size().to_dict() == {1: 4, 2: 4}


def test_users_are_asked_for_by_their_own_ids(model, small):
    everyone = model.fit(small).recommend(5)
    some = model.recommend(5, users=["103", 101])
    assert some["user"].tolist() == 5 * [103] + 5 * [101]
    assert some["item"].tolist() == everyone.set_index("user").loc[[103, 101], "item"].tolist()
    assert model.recommend(5, users=[]).empty
    with pytest.raises(UnknownIdError, match="'nobody'"):
        model.recommend(5, users=[101, "nobody"])


def test_a_new_user_gets_a_list(model, small):
    given = dict(zip(small.items.ids[:3], (5, 4, 1), strict=True))
    if is_outside(model):
        with pytest.raises(DataError, match="none for a new user"):
            model.fit(small).recommend_for(given)
        return
    listed = model.fit(small).recommend_for(given, 10)
    assert listed["rank"].tolist() == list(range(1, 11))
    assert given.keys().isdisjoint(listed["item"])
    with pytest.raises(DataError, match="from 1 to 5"):
        model.recommend_for({small.items.ids[0]: 50})


def test_someone_with_no_ratings_gets_the_popular_list(model, small):
    own = model if isinstance(model, poprec.TopPop) else poprec.TopPop()
    popular = own.clone().fit(small)
    listed = model.fit(small).recommend_for([], 5)
    assert listed.equals(popular.recommend_for({}, 5))
    best = np.sort(popular.score(None))[::-1][:5]
    assert listed["score"].tolist() == pytest.approx(best)


def test_one_id_is_one_item():
    clicks = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 12, 3]})
    model = poprec.EASE().fit(poprec.Ratings(clicks))
    for given in ("12", 12):
        assert model.recommend_for(given).equals(model.recommend_for([12]))


def test_threads_and_reruns_change_nothing(model, ml_sample, monkeypatch):
    monkeypatch.setattr(resources, "BLOCK_CELLS", 10_000)
    lists = []
    for count in (1, 2, 3):
        with poprec.threads(count):
            lists.append(model.clone().fit(ml_sample).recommend(20))
    assert lists[0].equals(lists[1])
    assert lists[0].equals(lists[2])


@pytest.mark.parametrize(("low", "high"), [(0, 100), (-10, 10), (0, 1), (-5, 5)])
def test_rescaled_ratings_give_the_same_lists(model, small, low, high):
    frame = small.to_frame()
    rescaled = poprec.Ratings(frame.assign(rating=low + (frame["rating"] - 1) * (high - low) / 4))
    other = model.clone().fit(rescaled)
    assert other.recommend(10)["item"].equals(model.fit(small).recommend(10)["item"])
    if hasattr(model, "predict"):
        expected = low + (model.predict(frame["user"], frame["item"]) - 1) * (high - low) / 4
        np.testing.assert_allclose(other.predict(frame["user"], frame["item"]), expected, atol=1e-9)


def test_a_refit_forgets_the_earlier_data(model, small, ml_sample):
    model.fit(ml_sample).recommend(3)
    assert model.fit(small).recommend(5).equals(model.clone().fit(small).recommend(5))


def test_saving_and_loading(model, tmp_path):
    frame = synthetic.frame()
    frame = frame.assign(
        user="Zoë " + frame["user"].astype(str), item="0" + frame["item"].astype(str)
    )
    train = poprec.Ratings(frame, titles={"07": "<b>Seven</b>"})
    model.fit(train).save(tmp_path / "model")
    loaded = poprec.load_model(tmp_path / "model")
    assert loaded.train.checksum() == train.checksum()
    assert loaded.recommend(8, details=True).equals(model.recommend(8, details=True))
    if not is_outside(model):
        assert repr(loaded) == repr(model)
        assert loaded.recommend_for({"07": 5}).equals(model.recommend_for({"07": 5}))


def test_a_saved_model_loads_as_what_it_was(small, tmp_path):
    class TopPop(poprec.TopPop):
        def score(self, users):
            return -super().score(users)

    for cls in (poprec.TopPop, TopPop):
        poprec.XQuAD(cls()).fit(small).save(tmp_path / "model.npz")
        assert type(poprec.load_model(tmp_path / "model.npz").model) is cls
    TopPop.__name__ = "Gone"
    with pytest.raises(DataError, match=r"TopPop from .*test_models; define or import"):
        poprec.load_model(tmp_path / "model.npz")


def test_an_old_file_opens_as_the_built_in_class():
    class IALS(poprec.IALS):
        pass

    with pytest.warns(UserWarning, match="too old to say whose IALS"):
        model = poprec.load_model(Path(__file__).parents[1] / "stored/format3/ials.npz")
    IALS.__name__ = "Gone"
    assert type(model) is poprec.IALS


def test_uses_seed_says_whether_the_seed_changes_the_lists(model, small):
    first, second = (model.seeded(seed).fit(small).recommend(5) for seed in (1, 2))
    assert model.uses_seed != first.equals(second)


def test_the_seed_reaches_a_random_state_inside_any_other_model():
    @dataclass
    class Own(poprec.Recommender):
        random_state: int = 0
        partner: poprec.Recommender | None = None

    inner = poprec.XQuAD(Own(partner=poprec.BPR())).seeded(7).model
    assert (inner.random_state, inner.partner.seed) == (7, 7)


def test_misuse_gets_a_clear_error(model, tmp_path):
    with pytest.raises(NotFittedError, match="fit"):
        model.recommend()
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model.npz")
    with pytest.raises((ValueError, TypeError), match="factorz"):
        model.clone(factorz=3)
    with pytest.raises(TypeError, match="Ratings"):
        model.fit(pd.DataFrame())


def test_a_method_that_scores_nan_is_an_error(small):
    class Broken(poprec.Recommender):
        def score(self, users):
            return np.full(len(self.train.items), np.nan)

    with pytest.raises(DivergenceError, match="Broken gave a score that is NaN"):
        Broken().fit(small).recommend()


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "notes.npz").write_text("user,item")
    with pytest.raises(DataError, match="not saved by poprec"):
        poprec.load_model(tmp_path / "notes.npz")


def test_a_refreshed_model_keeps_its_filled_cells(small, tmp_path):
    knn = poprec.ItemKNN().fit(small)
    refreshed = knn.refreshed(
        poprec.fill_cells(small, knn.recommend(2).assign(answer="interested"))
    )
    refreshed.save(tmp_path / "model.npz")
    assert poprec.load_model(tmp_path / "model.npz").recommend(5).equals(refreshed.recommend(5))
    assert not refreshed.recommend(5).equals(knn.recommend(5))


def test_a_fitted_models_settings_cannot_drift_from_what_it_learned(small):
    knn = poprec.ItemKNN().fit(small)
    with pytest.raises(ValueError, match="clone"):
        knn.similarity = "pearson"
    knn.rank = "prediction"
    assert knn.recommend(5).equals(poprec.ItemKNN(rank="prediction").fit(small).recommend(5))


def test_one_rating_for_each_user_is_enough(model):
    lists = model.fit(
        synthetic.timed([(user, user % 4, 1 + user % 5) for user in range(9)])
    ).recommend(5)
    assert len(lists) == 9 * 3


def test_every_assignment_of_a_setting_is_checked(small):
    knn = poprec.ItemKNN().fit(small)
    for model, name, value in [
        (knn, "rank", "Vote"),
        (knn, "rnak", "vote"),
        (poprec.SVDpp(), "factors", 0),
        (poprec.PBSVDpp(), "factors", 8),
        (poprec.PBSVDpp(), "pool", -1),
        (poprec.BalancedReranker(knn), "weight", np.nan),
        (poprec.XQuAD(knn), "model", "SVD++"),
    ]:
        before = model.settings()
        with pytest.raises(SettingsError, match=name):
            setattr(model, name, value)
        assert model.settings() == before
    reranker = poprec.PBSVDpp(poprec.ItemKNN(rank="prediction")).fit(small)
    reranker.model.rank = "vote"
    with pytest.raises(SettingsError, match="stars"):
        reranker.recommend()


def test_on_implicit_data_a_model_works_or_says_that_it_needs_ratings(model, small, tmp_path):
    clicks = poprec.Ratings(small.to_frame().drop(columns="rating"))
    if model.needs_ratings:
        with pytest.raises(NeedsRatingsError, match="needs ratings"):
            model.fit(clicks)
        assert not model.fitted
        return
    lists = model.fit(clicks).recommend(5)
    assert len(lists) == 5 * len(clicks.users)
    assert lists.merge(clicks.to_frame(), on=["user", "item"]).empty
    model.save(tmp_path / "model.npz")
    loaded, seen = poprec.load_model(tmp_path / "model.npz"), clicks.items.ids[:3]
    assert loaded.recommend(5).equals(lists)
    if not is_outside(model):
        assert loaded.recommend_for(seen).equals(model.recommend_for(dict.fromkeys(seen, 1)))


def test_implicit_data_has_no_ratings_to_predict_or_centre(small):
    clicks = small.at_least(4)
    assert all(m.needs_ratings for m in (poprec.XQuAD(), poprec.MahoutSVDpp(), poprec.PBSVDpp()))
    with pytest.raises(NeedsRatingsError, match="similarity='pearson'"):
        poprec.UserKNN("pearson").fit(clicks)
    knn = poprec.ItemKNN().fit(clicks)
    with pytest.raises(NeedsRatingsError):
        knn.predict(101, 7)
    knn.rank = "prediction"
    with pytest.raises(NeedsRatingsError, match="rank='prediction'"):
        knn.recommend()


def test_one_row_for_everyone_is_sorted_once_and_gives_the_same_lists(small, monkeypatch):
    calls = []

    class Shared(poprec.Recommender):
        def score(self, users):
            calls.append(len(users))
            return np.where(self.train.item_counts % 5, self.train.item_counts // 3, -np.inf)

    whole = Shared().fit(small).recommend(99)
    monkeypatch.setattr(resources, "BLOCK_CELLS", 200)
    assert Shared().fit(small).recommend(99).equals(whole)
    assert len(calls) == 2


def test_a_saved_model_holds_no_user_who_was_filtered_out(small, tmp_path):
    train = small.core(3).sample_users(10)
    poprec.TopPop().fit(train).save(tmp_path / "model.npz")
    loaded = poprec.load_model(tmp_path / "model.npz").train
    assert len(train.without_core().users) > len(loaded.without_core().users) == 10
    assert loaded.checksum() == train.checksum()
