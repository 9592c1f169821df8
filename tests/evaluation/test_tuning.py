"""Tuning: what is chosen, what is shared, and what is left out."""

import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import (
    DataError,
    NeedsRatingsError,
    SettingsError,
    TooLargeError,
)
from poprec.evaluation.goals import Goal
from poprec.evaluation.grids import combinations
from poprec.evaluation.methods import ANY_EASE, FOR_SWEEPS, METHODS, tune_all, tuned as with_base
from poprec.evaluation.tuning import Tuner, tune
from poprec.evaluation.validation import UnknownValidationError, validation_split
from poprec.models.epochs import Iterative
from poprec.models.neighbours import ease

WEIGHTS = {"weight": [-4, -1, -0.25, 0, 1]}


@pytest.fixture(scope="module")
def train():
    return synthetic.ratings(users=120, items=80)


@pytest.fixture(scope="module")
def tuned(train):
    return tune_all(train, seed=3)


def by_hand(model, train, grid, seed=0):
    """Every measure of every combination, each fitted on its own."""
    rest, validation = poprec.split(train, share=0.2, count=10, seed=seed)
    lists = (model.clone(**each).fit(rest).recommend(10) for each in combinations(grid))
    rows = [poprec.evaluate(each, validation, 10, "liked", train=rest) for each in lists]
    return pd.concat(rows, ignore_index=True)


def calls(monkeypatch, owner, name):
    """The list of the objects on which a method is called from now on."""
    seen, method = [], getattr(owner, name)

    def counted(self, *args):
        seen.append(self)
        return method(self, *args)

    monkeypatch.setattr(owner, name, counted)
    return seen


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (poprec.PureSVD(), {"factors": [1, 3, 30]}),
        (poprec.EASE(), {"regularisation": [1, 30, 1000]}),
        (poprec.EASE(), {"regularisation": [1, 30], "binary": [True, False]}),
        (poprec.ItemKNN(), {"neighbours": [3, 20, 500], "support": [0, 10]}),
        (poprec.PBSVDpp(), {"pool": [20, None], "epochs": [1, 5]}),
        (poprec.BalancedReranker(poprec.EASE()), {"weight": [0, 1], "regularisation": [5, 50]}),
        (poprec.PersonalPopularity(), {"taste": [0, 3], "regularisation": [30, 900]}),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, dict) else type(value).__name__,
)
def test_tuning_picks_what_separate_fits_would_and_refits_on_all(train, model, grid):
    tuning, expected = tune(model, train, grid, seed=4), by_hand(model, train, grid, seed=4)
    shown = ["ndcg", "arp", "aplt", "coverage"]
    pd.testing.assert_frame_equal(tuning.trials[shown], expected[shown], check_exact=True)
    assert tuning.trials[list(grid)].to_dict("records") == combinations(grid)
    assert tuning.best == combinations(grid)[expected["ndcg"].argmax()]
    assert tuning.model.recommend(5).equals(model.clone(**tuning.best).fit(train).recommend(5))
    assert not model.fitted


def test_a_bias_measure_is_tuned_in_its_own_direction(train):
    model = poprec.BalancedReranker(poprec.TopPop(), pool=None)
    grid = {"weight": [0, -4]}
    for measure in ("arp", "aplt", "novelty"):
        assert tune(model, train, grid, metric=measure).best == {"weight": -4}
    assert tune(model, train, grid).best == {"weight": 0}


@pytest.mark.parametrize(("direction", "weight"), [(None, 0), (True, 0), (False, -4)])
def test_a_metric_of_ones_own_is_tuned_in_its_own_direction(train, direction, weight):
    def fame(lists, test, train):
        return train.item_counts[train.items.rows(lists["item"])].mean()

    fame.higher_is_better = direction
    model = poprec.BalancedReranker(poprec.TopPop(), pool=None)
    assert tune(model, train, {"weight": [0, -4]}, metric=fame).best == {"weight": weight}


def test_a_goal_by_hand():
    trials = pd.DataFrame({"ndcg": [0.5, 0.495, 0.4, np.nan], "arp": [30, 20, 10, np.nan]})
    assert Goal("arp", within=0.02).merits(trials).idxmax() == 1
    assert Goal("arp", within=0).merits(trials).idxmax() == 0
    assert Goal("arp", within=0.25).merits(trials).idxmax() == 2
    assert Goal("ndcg", within=1, of="arp").merits(trials).idxmax() == 1


def test_a_goal_gives_up_accuracy_for_the_long_tail_but_no_more_than_allowed(train):
    model = poprec.BalancedReranker(poprec.EASE(30), pool=40)
    expected = by_hand(model, train, WEIGHTS).assign(**WEIGHTS)
    allowed = expected[expected["ndcg"] >= 0.7 * expected["ndcg"].max()]
    best = tune(model, train, WEIGHTS, metric=Goal("aplt", within=0.3)).best["weight"]
    assert best == allowed["weight"][allowed["aplt"].idxmax()]
    assert -4 < best < expected["weight"][expected["ndcg"].idxmax()]


def test_a_function_is_given_the_lists_and_both_parts(train):
    def nearest_to_the_profiles(lists, validation, rest):
        return -abs(poprec.evaluate(lists, validation, train=rest)["popularity_lift"].item())

    model = poprec.BalancedReranker(poprec.EASE(30), pool=40)
    tuning = tune(model, train, WEIGHTS, metric=nearest_to_the_profiles)
    expected = -by_hand(model, train, WEIGHTS)["popularity_lift"].abs()
    assert tuning.trials["score"].tolist() == pytest.approx(expected.tolist())
    assert tuning.best["weight"] == WEIGHTS["weight"][expected.argmax()]


class Tilted(poprec.Recommender):
    grid = {"power": [-1, 1]}
    learnt_on = set()

    def __init__(self, power=0):
        self.power = power

    def learn(self, train):
        self.learnt_on.add((threading.current_thread().name, len(train.users)))

    def score(self, users):
        return self.train.item_counts ** float(self.power)


def test_a_class_of_ones_own_is_tuned_on_its_grid_in_turn_and_on_all_users(train):
    judged = []
    Tilted.learnt_on.clear()

    def count_users(lists, validation, rest):
        judged.append(lists["user"].nunique())
        return poprec.evaluate(lists, validation)["ndcg"].item()

    with poprec.threads(2):
        assert tune(Tilted(), train, metric=count_users, users=50).best == {"power": 1}
    assert judged == [50, 50]
    assert Tilted.learnt_on == {("MainThread", len(train.users))}


def test_a_validation_set_of_ones_own(train):
    rest, validation = poprec.split(train, "latest", count=3)
    tuning = tune(poprec.PureSVD(), rest, {"factors": [2, 9]}, validation=validation)
    expected = poprec.evaluate(tuning.model.recommend(10), validation, 10, "liked")
    assert tuning.trials["ndcg"].max() == expected["ndcg"].item()
    with pytest.raises(DataError):
        tune(poprec.PureSVD(), train, {"factors": [2, 9]}, validation=validation)


def test_outside_scores_are_never_judged_on_what_they_learned_from(train):
    def outside(ratings):
        assert threading.current_thread().name == "MainThread"
        return poprec.EASE(30).fit(ratings).recommend(40)

    with pytest.raises(DataError, match="made from all the training ratings"):
        tune(poprec.BalancedReranker(poprec.Scores(outside(train))), train, WEIGHTS)
    retrained = tune(poprec.BalancedReranker(poprec.Scores(outside)), train, WEIGHTS)
    built_in = tune(poprec.BalancedReranker(poprec.EASE(30)), train, WEIGHTS)
    pd.testing.assert_frame_equal(retrained.trials, built_in.trials)


@pytest.mark.parametrize(
    ("grid", "scores", "edges"),
    [
        ({"weight": [1, 2, 3]}, [0, 1, 0], []),
        ({"weight": [3, 1, 2]}, [1, 0, 0], ["weight"]),
        ({"weight": [1, 2, 3]}, [1, 0, 0], ["weight"]),
        ({"weight": [1, 2, 3]}, [1, 1, 0], []),
        ({"pool": [20, 50, None]}, [0, 1, 0], []),
        ({"pool": [20, 50, None]}, [0, 0, 1], []),
        ({"pool": [20, 50, None]}, [1, 0, 0], ["pool"]),
        ({"epochs": [1, 2], "factors": [4]}, [1, 0], []),
        ({"epochs": [1, 2], "factors": [4]}, [0, 1], ["epochs"]),
        ({"initial_sd": [0, 0.1]}, [1, 0], []),
    ],
)
def test_a_winner_is_on_an_edge_if_a_better_might_lie_beyond(small, grid, scores, edges):
    given = iter(scores)
    tuning = tune(poprec.PBSVDpp(), small, grid, metric=lambda *_: next(given))
    assert tuning.edges == edges
    assert ("On an edge" in tuning._repr_html_()) == bool(edges)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": None}, "TopPop declares no grid"),
        ({"grid": {"factors": 5}}, "a list of values for factors"),
        ({"grid": {"factors": []}}, "a list of values for factors"),
        ({"grid": {"similarity": "cosine"}}, "a list of values for similarity"),
        ({"metric": "nDCG"}, "Unknown metric 'nDCG'; choose from precision"),
        ({"metric": ["ndcg", "aplt"]}, "Unknown metric"),
        ({"metric": "popularity_lift"}, "Neither a higher nor a lower"),
        ({"users": 0}, "users cannot be 0"),
    ],
)
def test_mistakes_are_named(small, arguments, message):
    with pytest.raises(SettingsError, match=message):
        tune(poprec.TopPop(), small, **{"grid": {"factors": [1, 2]}} | arguments)


def test_a_goal_takes_a_share_and_not_a_percentage():
    with pytest.raises(SettingsError, match=r"0\.02 for 2%"):
        Goal("aplt", within=2)


def test_tuning_passes_over_a_diverging_trial_and_refuses_to_guess(small):
    tuning = tune(poprec.SVDpp(), small, {"learning_rate": [5, 0.007]})
    assert tuning.best == {"learning_rate": 0.007}
    assert tuning.trials["ndcg"].isna().tolist() == [True, False]
    with pytest.raises(DataError, match="Every trial diverged"):
        tune(poprec.SVDpp(), small, {"learning_rate": [5, 6]})
    unliked = small.subset(small.values < 4)
    with pytest.raises(DataError, match="no validation item is liked"):
        tune(poprec.PureSVD(), unliked, {"factors": [1, 2]})
    models, chosen = tune_all(unliked)
    assert models["PureSVD"].factors == poprec.PureSVD().factors
    assert set(chosen["trials"]) == {0}


def test_trials_share_their_base_model_and_their_gram_matrix(train, monkeypatch):
    fits = calls(monkeypatch, poprec.SVDpp, "learn")
    tune(poprec.BalancedReranker(), train, WEIGHTS)
    assert len(fits) == 2  # one for the trials, and one for the winner
    grams = calls(monkeypatch, poprec.EASE, "_fill_gram")
    tune(poprec.EASE(), train)
    assert len(grams) == 2
    fits = calls(monkeypatch, poprec.ItemKNN, "learn")
    best = tune(poprec.ItemKNN(), train, {"neighbours": [5, 30, 10]}).best["neighbours"]
    assert [model.neighbours for model in fits] == [30, best]


def test_a_fit_with_no_room_beside_the_others_is_tried_alone(train, monkeypatch):
    def room_for_one(*_):
        if threading.current_thread().name != "MainThread":
            raise TooLargeError("No room.")

    expected = tune(poprec.EASE(), train).trials
    monkeypatch.setattr(ease, "require_memory", room_for_one)
    with poprec.threads(2):
        assert tune(poprec.EASE(), train).trials.equals(expected)


def test_every_method_has_the_same_budget(tuned):
    for method in METHODS.values():
        assert len(combinations(method.grid)) == (12 if method.grid else 1)
    untuned = [name for name, method in METHODS.items() if not method.grid]
    assert untuned == ["Random", "TopPop", "TopDPI"]
    assert set(tuned[1]["trials"]) == {12}


def test_a_seed_reaches_the_model_inside_a_reranker():
    model = METHODS["PBSVD++"].clone(pool=50, factors=4).seeded(7)
    assert (model.pool, model.model.factors, model.model.seed) == (50, 4, 7)


def test_tune_all_gives_what_each_method_gives_alone(train, tuned):
    models, table = tuned[0], tuned[1].set_index("method")
    assert list(models) == [name for name in METHODS if name not in FOR_SWEEPS]
    for name in ("SVD++", "PBSVD++", "ItemKNN", "EASE liked", "PersonalPopularity"):
        alone = Tuner(train, 3).tune(with_base(METHODS[name].seeded(3)))
        assert models[name].recommend(10).equals(alone.model.fit(train).recommend(10))
        assert table.loc[name, "validation nDCG"] == alone.trials["ndcg"].max()
        assert table.loc[name, "on an edge"] == ", ".join(alone.edges)


def test_tune_all_fits_a_base_once_for_all_that_are_built_on_it(small, monkeypatch):
    fits = calls(monkeypatch, poprec.SVDpp, "learn")
    models, _ = tune_all(small)
    assert models["PBSVD++"].model.q_ is models["Balanced"].model.q_ is models["SVD++"].q_
    # The trials, and the winner on both sets; PersonalPopularity fits two on each.
    assert Counter(model.factors for model in fits) == {64: 12 + 2, 18: 2 * 2}


@pytest.mark.parametrize("model", [poprec.SVDpp(), poprec.ItemKNN(), poprec.PBSVDpp()], ids=repr)
def test_a_model_that_sweeps_tune_needs_no_grid(small, model):
    assert tune(model, small).trials["ndcg"].count() == 12


@pytest.mark.parametrize(
    ("how", "options", "expected"),
    [
        ("time", {"share": 0.3}, {"how": "time", "share": 0.3}),
        ("latest", {"count": 2}, {"how": "latest", "share": 0.2, "count": 2}),
        ("random", {"share": 0.3}, {"how": "random", "share": 0.3}),
        ("kfold", {"folds": 4}, {"how": "random", "share": 0.25}),
        ("uniform", {"count": 2}, {"how": "uniform", "count": 2}),
        ("ra", {}, {"how": "random", "share": 0.2, "count": 10}),
    ],
)
def test_validation_is_cut_as_the_test_set_was(small, how, options, expected):
    train = poprec.split(small, how, **options)[0]
    rest, validation = validation_split(train, None, 0)
    assert rest.split_rule == expected
    assert (rest.times.max() < validation.times.min()) == (how == "time")


def test_after_a_time_split_tuning_never_trains_on_the_future(small):
    def future(lists, validation, rest):
        return float((rest.times > validation.times.min()).sum())

    train = poprec.split(small, "time", cut=float(np.median(small.times)))[0]
    grid = {"factors": [1, 2]}
    tuning = tune(poprec.PureSVD(), train, grid, metric=future)
    assert (tuning.trials["score"] == 0).all()
    assert "time" in tuning.validation
    at_random = tune(poprec.PureSVD(), train, grid, metric=future, validation="random")
    assert (at_random.trials["score"] > 0).all()
    with pytest.raises(SettingsError, match="validation"):
        tune(poprec.PureSVD(), train, grid, validation="future")


@pytest.fixture
def given_uniform():
    """Two sets that were made elsewhere, so that neither knows how the test set was cut."""
    parts = poprec.split(synthetic.ratings(users=150, items=150), "uniform", count=2)
    return tuple(poprec.Ratings(part.to_frame(), scale=(1, 5)) for part in parts)


def test_tuning_asks_if_a_given_test_set_is_unlike_a_random_one(given_uniform):
    methods, splits = {"Tilted": poprec.Tuned(Tilted())}, {"given": given_uniform}
    with pytest.raises(UnknownValidationError, match='validation="uniform"'):
        poprec.compare(methods, *given_uniform)
    assert len(poprec.compare({"untuned": Tilted()}, *given_uniform).data)
    for how in ("uniform", "random"):
        results = poprec.run_trials(methods, splits, validation=how, metrics="ndcg")
        assert results.tuning_notes[0].startswith(f"Validation set of given: {how}")
    assert results.tuning_notes[1] == "Winners on an edge of their grid: Tilted (power)."


def test_tune_asks_too_if_the_two_sets_were_read_together(given_uniform, tmp_path):
    files = tmp_path / "train.csv", tmp_path / "test.csv"
    for part, file in zip(given_uniform, files, strict=True):
        part.to_frame().to_csv(file, index=False)
    train = poprec.read_split(*files, scale=(1, 5))[0]
    for attempt in (lambda: tune(Tilted(), train), lambda: tune_all(train)):
        with pytest.raises(UnknownValidationError):
            attempt()
    assert "random" in tune(Tilted(), poprec.split(train)[0]).validation
    train.validation = "uniform"  # as a dataset's setting does
    assert "uniform" in tune(Tilted(), train).validation


def test_a_uniform_validation_set_is_the_uniform_split_of_the_training_set(train):
    rest, held = poprec.split(train, "uniform", seed=2)
    expected = poprec.evaluate(poprec.EASE(5).fit(rest).recommend(10), held, 10, "liked")
    tuning = tune(poprec.EASE(), train, {"regularisation": [5, 50]}, validation="uniform", seed=2)
    assert tuning.trials["ndcg"][0] == expected["ndcg"].item()


def test_a_discounts_grid_is_that_of_its_model_as_fitted_for_validation(train):
    rest = validation_split(train, None, 0)[0]
    expected = poprec.Discounted(poprec.SVDpp().fit(rest)).grid["power"]
    assert tune(poprec.Discounted(poprec.SVDpp()), train).trials["power"].tolist() == expected
    assert expected != poprec.Discounted().grid["power"]


def test_variants_share_one_budget_and_fixed_settings_stay(train):
    trials = Tuner(train).tune(ANY_EASE).trials
    assert trials["ndcg"].count() == len(trials) == 12
    liked = by_hand(poprec.EASE(), train, ANY_EASE.grid[-1])
    assert trials["ndcg"][-3:].tolist() == liked["ndcg"].tolist()
    chosen = Tuner(train).tune(poprec.Tuned(poprec.ItemKNN(neighbours=7), fixed=["neighbours"]))
    assert chosen.model.neighbours == 7


class Ripening(Iterative):
    """Lists the popular items at its third epoch only, and otherwise the rare ones."""

    runs, stops_early = [], True

    def __init__(self, epochs=5, rate=1):
        self.epochs, self.rate = epochs, rate

    def _train_epochs(self):
        self.runs.append(len(self.train))
        while True:
            yield lambda: {"is_trained_": True}

    def score(self, users):
        return self.train.item_counts * (1 if self.epochs == 3 else -1)


def test_a_model_that_can_stop_early_has_its_epochs_chosen_in_one_run_for_each_trial(train):
    tuning = tune(Ripening(), train, {"rate": [1, 2]})
    assert Ripening.runs == 2 * [len(validation_split(train, None, 0)[0])] + [len(train)]
    assert tuning.best == {"rate": 1, "epochs": 3}
    assert (tuning.model.epochs, tuning.model.train) == (3, train)
    assert tuning.trials["epochs"].tolist() == [3, 3]
    assert tune(Ripening(3), train, {}).edges == ["epochs"]
    assert tune(Ripening(), train, {}, metric="arp").best == {"epochs": 1}
    assert tune(Ripening(), train, {"epochs": [1, 2]}).best == {"epochs": 1}


def test_threads_change_no_choice(train, tuned):
    with poprec.threads(1):
        models, table = tune_all(train, seed=3)
    assert table.equals(tuned[1])
    for name, model in models.items():
        assert model.recommend(10).equals(tuned[0][name].recommend(10))


def test_on_implicit_data_methods_that_need_ratings_are_left_out(small):
    models, table = tune_all(poprec.Ratings(small.to_frame()[["user", "item"]]))
    left_out = {name for name, model in models.items() if isinstance(model, NeedsRatingsError)}
    assert {"MovieAvg", "SVD++", "PBSVD++", "EASE ratings", "PersonalPopularity"} <= left_out
    assert {"ItemKNN", "PureSVD", "EASE binary"} <= set(table["method"])
    assert left_out.isdisjoint(table["method"])


def test_a_method_too_large_for_memory_is_left_out(small, monkeypatch):
    def refuse(*_):
        raise TooLargeError("No room.")

    monkeypatch.setattr(ease, "require_memory", refuse)
    models, _ = tune_all(small)
    left_out = {name for name, model in models.items() if isinstance(model, TooLargeError)}
    assert left_out == {name for name in models if "EASE" in name} | {"PersonalPopularity"}


def test_on_ml_small_tuned_svdpp_comes_near_toppop_and_ours_beats_binary_ease(ml_split):
    methods = {
        "EASE": poprec.EASE(),
        "Ours": poprec.PersonalPopularity(),
        "TopPop": poprec.TopPop(),
        "SVD++": tune(poprec.SVDpp(), ml_split[0]).model,
    }
    table = poprec.compare(methods, *ml_split, metrics=["ndcg", "disliked_share"]).data
    value = table.pivot(index="method", columns="metric", values="value")
    assert value["ndcg"]["SVD++"] > 0.9 * value["ndcg"]["TopPop"]
    assert value["ndcg"]["Ours"] > value["ndcg"]["EASE"]
    assert value["disliked_share"]["Ours"] < value["disliked_share"]["EASE"]
