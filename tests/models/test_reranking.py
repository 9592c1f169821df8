import numpy as np
import pandas as pd
import pytest

import poprec
import reference
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError
from poprec.models.ties import lots_of


class Given(poprec.Recommender):
    scores_are_stars = True

    def __init__(self, scores):
        self.scores = np.array(scores, np.float32)

    def score(self, users):
        return self.scores if self.scores.ndim == 1 else self.scores[users.rows]


@pytest.fixture
def worked():
    """Items A to E have 1, 3, 6, 10 and 0 positive ratings. "me" rated only Z, negatively."""
    positives = {"A": 1, "B": 3, "C": 6, "D": 10}
    triples = [(f"u{k}", item, 3) for item, count in positives.items() for k in range(count)]
    return synthetic.of([*triples, ("u0", "E", 2), ("me", "Z", 1)], scale=(1, 5))


def test_dpi_is_the_share_of_positive_preferences(worked):
    assert poprec.dpi(worked).to_dict() == {
        "A": 0.05,
        "B": 0.15,
        "C": 0.3,
        "D": 0.5,
        "E": 0,
        "Z": 0,
    }


def test_a_hand_worked_example(worked):
    # D is exactly one star behind, so R = {A, B, C}, with Σ score = 12.5 and Σ DPI = 0.5.
    model = Given([4.5, 4.25, 3.75, 3.5, 2, 5]).fit(worked)
    listed = poprec.PBSVDpp(model, pool=None).recommend(9, ["me"], details=True)
    assert listed["item"].tolist() == ["C", "B", "A", "D", "E"]
    np.testing.assert_allclose(listed["score_term"], [0.30, 0.34, 0.36, np.nan, np.nan])
    np.testing.assert_allclose(listed["dpi_term"], [0.6, 0.3, 0.1, np.nan, np.nan])
    np.testing.assert_allclose(listed["score"][:3], [0.90, 0.64, 0.46])
    assert poprec.PBSVDpp(model, pool=2).recommend(4, "me")["item"].tolist() == list("BACD")
    # Balanced: scores become 1, 2/3, 0 and DPIs 0, 0.4, 1.
    balanced = poprec.BalancedReranker(model, weight=0.9).recommend(3, "me")
    assert balanced["item"].tolist() == list("BAC")
    np.testing.assert_allclose(balanced["score"], [2 / 3 + 0.36, 1, 0.9])


def test_without_positive_preferences_in_r_the_order_stays(worked):
    listed = poprec.PBSVDpp(Given([1, 2, 3, 1.5, 4.5, 5]).fit(worked)).recommend(
        3, "me", details=True
    )
    assert listed["item"].tolist() == list("ECB")
    assert listed["dpi_term"][0] == 0


def test_negative_scores_do_not_reverse_the_order(worked):
    model = Given([-1, -1.2, -1.4, -1.6, -1.8, 0]).fit(worked)
    assert poprec.PBSVDpp(model, weight=0).recommend(5, "me")["item"].tolist() == list("ABCDE")


def unrated_scores(model):
    scores = synthetic.scores_of(model)
    ids, by_lot = model.train.items.ids, np.argsort(-lots_of(model.train.items))
    return [{ids[j]: row[j] for j in by_lot if not np.isnan(row[j])} for row in scores]


def as_lists(lists):
    return lists.groupby("user")["item"].agg(list).tolist()


@pytest.mark.parametrize(
    ("pool", "window", "n"), [(20, 1, 20), (20, 1, 6), (None, 1, 20), (5, 1, 30), (None, 0.1, 30)]
)
def test_pbsvdpp_is_algorithm_1(ml_sample, pool, window, n):
    svd, dpi = poprec.SVDpp().fit(ml_sample), poprec.dpi(ml_sample).to_dict()
    expected = [
        reference.algorithm_1(scores, dpi, n, pool, window) for scores in unrated_scores(svd)
    ]
    assert as_lists(poprec.PBSVDpp(svd, pool, window).recommend(n)) == expected


@pytest.mark.parametrize("seed", range(12))
def test_both_rerankers_on_scores_full_of_ties(small, seed):
    rng = np.random.default_rng(seed)
    model = Given(rng.integers(8, 20, small.matrix.shape) / 4).fit(small)
    pool, window, n = (
        rng.choice([None, 3, 20, 999]),
        rng.choice([0.25, 1, 9]),
        rng.choice([1, 10, 99]),
    )
    weight, dpi = rng.choice([-1.37, 0, 0.61]), poprec.dpi(small).to_dict()
    scores = unrated_scores(model)
    expected = [reference.algorithm_1(each, dpi, n, pool, window) for each in scores]
    assert as_lists(poprec.PBSVDpp(model, pool, window).recommend(n)) == expected
    expected = [reference.balanced(each, dpi, n, pool, window, weight) for each in scores]
    assert as_lists(poprec.BalancedReranker(model, pool, weight, window).recommend(n)) == expected


@pytest.mark.parametrize("base", [poprec.SVDpp(), poprec.EASE(), poprec.ItemKNN()], ids=repr)
def test_the_weight_moves_any_model_from_the_tail_to_the_head(ml_sample, base):
    base = base.clone().fit(ml_sample)
    lists = [poprec.BalancedReranker(base, 50, weight).recommend(10) for weight in (-1, 0, 1)]
    assert lists[1]["item"].equals(base.recommend(10)["item"])
    tail, plain, head = (poprec.popularity_bias(each, ml_sample)["arp"] for each in lists)
    assert tail < plain < head


def test_pbsvdpp_refuses_scores_that_are_not_stars():
    with pytest.raises(ValueError, match="BalancedReranker"):
        poprec.PBSVDpp(poprec.EASE())


def test_fitting_a_reranker_leaves_the_given_model_alone(small, ml_sample):
    svd = poprec.SVDpp().fit(small)
    assert poprec.PBSVDpp(svd).fit(ml_sample).train is ml_sample
    assert svd.train is small


@pytest.mark.parametrize("pool", [20, None])
@pytest.mark.parametrize("users", [[], [101]])
def test_the_columns_of_details(small, pool, users):
    lists = poprec.PBSVDpp(pool=pool).fit(small).recommend(3, users, details=True)
    assert lists.columns[3:].tolist() == ["title", "score", "score_term", "dpi_term", "model_score"]


def test_a_list_length_must_be_positive(small):
    with pytest.raises(SettingsError, match="1 or more"):
        poprec.PBSVDpp().fit(small).recommend(0)


@pytest.mark.parametrize(
    ("how", "rmse", "precisions"),
    [("ra", 0.926, (0.038, 0.053, 0.073, 0.0551)), ("rb", 0.928, (0.0355, 0.049, 0.117, 0.1155))],
)
def test_ml_small_is_near_an_independent_implementation(ml_small, how, rmse, precisions):
    train, test = poprec.split(ml_small, how)
    measured = []
    for svd in poprec.SVDpp().fit_seeds(train, range(5)):
        assert poprec.rating_errors(svd, test)["rmse"] == pytest.approx(rmse, abs=0.006)
        models = (svd, poprec.PBSVDpp(svd), poprec.PBSVDpp(svd, None), poprec.TopPop().fit(train))
        lists = [model.recommend(20) for model in models]
        measured.append([poprec.evaluate(each, test, 10)["precision"].item() for each in lists])
        assert [*map(set, as_lists(lists[1]))] == [*map(set, as_lists(lists[0]))]
    np.testing.assert_allclose(np.mean(measured, axis=0), precisions, atol=0.006)
    assert measured[0][3] == pytest.approx(precisions[3], abs=3e-4)  # it broke ties by ID


@pytest.fixture
def described():
    """Positives: a likes i and j; b likes i; c likes j and k; d likes k; e likes nothing."""
    liked = [("a", "i"), ("a", "j"), ("b", "i"), ("c", "j"), ("c", "k"), ("d", "k")]
    return synthetic.of(
        [*((user, item, 5) for user, item in liked), ("e", "l", 1)],
        scale=(1, 5),
        user_info=pd.DataFrame({"user": list("abce"), "age": ["old", "old", "young", "young"]}),
        item_info=pd.DataFrame({"item": list("ijl"), "genre": ["x", "x|y", "y"]}),
    )


def test_hand_worked_dpi_by_group_and_by_domain(described):
    # Everyone's DPI is a third each for i, j and k, so a damping of 3 adds one to each count.
    by_age = poprec.dpi(described, "age", damping=3)
    np.testing.assert_allclose(by_age["old"], np.array([3, 2, 1, 0]) / 6)
    np.testing.assert_allclose(by_age["young"], np.array([1, 2, 2, 0]) / 5)
    np.testing.assert_allclose(poprec.dpi(described, "age", user="a", damping=3), by_age["old"])
    # x has 2 positives from i and 1 from j; y has 1 from j; k is in a domain of its own.
    by_genre = poprec.dpi(described, "genre")
    np.testing.assert_allclose(by_genre.T, [[2 / 3, 1 / 3, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])
    np.testing.assert_allclose(poprec.dpi(described, "genre", user="a"), [0.5, 0.5, 0, 0])
    np.testing.assert_allclose(poprec.dpi(described, "genre", user="c"), [1 / 6, 1 / 3, 0.5, 0])
    for by, user in (("age", "d"), ("genre", "e")):  # no group; no positive preference
        assert poprec.dpi(described, by, user=user).equals(poprec.dpi(described))


def test_a_new_user_has_domains_but_no_group(described):
    model = Given([3, 3, 3, 3]).fit(described)
    listed = poprec.PBSVDpp(model, by="genre").recommend_for({"i": 5}, details=True)
    assert listed.set_index("item")["dpi_term"].to_dict() == {"j": 1, "k": 0, "l": 0}
    lists = [poprec.PBSVDpp(model, by=by).recommend_for({"i": 5}) for by in ("age", None)]
    assert lists[0].equals(lists[1])


@pytest.mark.parametrize("by", ["age", "genre"])
def test_a_reranker_by_an_attribute_is_saved_with_it(described, by, tmp_path):
    model = poprec.BalancedReranker(poprec.TopPop(), by=by).fit(described.at_least(4))
    model.save(tmp_path / "model.npz")
    loaded = poprec.load_model(tmp_path / "model.npz")
    assert loaded.recommend(details=True).equals(model.recommend(details=True))
    assert not loaded.recommend().equals(loaded.clone(by=None).fit(model.train).recommend())


def test_an_unknown_attribute_is_refused_with_the_known_ones(described):
    with pytest.raises(DataError, match=r"'genres'.*\['age'\].*\['genre'\]"):
        poprec.PBSVDpp(by="genres").fit(described)


@pytest.mark.parametrize("pool", [10, None])
@pytest.mark.parametrize("by", ["group", "domain"])
def test_reranking_by_an_attribute_agrees_with_plain_loops(small, by, pool):
    rng = np.random.default_rng(0)
    group = {user: rng.choice(list("pqr")) for user in small.users.ids[5:]}
    domains = {
        i: list(rng.permutation(list("wxyz"))[: rng.integers(1, 4)]) for i in small.items.ids
    }
    train = poprec.Ratings(
        small.to_frame(),
        user_info=pd.DataFrame({"user": list(group), "group": list(group.values())}),
        item_info=pd.DataFrame({"item": list(domains), "domain": map("|".join, domains.values())}),
    )
    svd, users = poprec.SVDpp().fit(train), train.users.ids[:12]
    positives = train.to_frame().query("rating >= 3")[["user", "item"]].to_numpy().tolist()
    saia = as_lists(poprec.PBSVDpp(svd, pool, by=by, damping=20).recommend(8, users))
    ours = as_lists(poprec.BalancedReranker(svd, pool, 0.7, by=by, damping=20).recommend(8, users))
    for k, (user, scores) in enumerate(zip(users, unrated_scores(svd), strict=False)):
        if by == "group":
            dpi = reference.group_dpi(positives, domains, group, user, 20)
        else:
            dpi = reference.domain_dpi(positives, domains, user)
        assert poprec.dpi(train, by, user=user, damping=20).to_dict() == pytest.approx(dpi)
        assert saia[k] == reference.algorithm_1(scores, dpi, 8, pool)
        assert ours[k] == reference.balanced(scores, dpi, 8, pool, 1, 0.7)
