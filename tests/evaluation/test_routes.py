"""A method has one description, and gives one answer by every route."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import NegativeScoresError, SettingsError
from poprec.evaluation.entries import entries_of
from poprec.evaluation.identity import identity
from poprec.evaluation.trials import make_lists
from poprec.runs.settings import read_file
from poprec.runs.sweeps.reuse import method_digest
from ripening import Ripening

METRICS = ["ndcg", "aplt"]
NUMBERS = ["value", "low", "high", "difference", "p_value", "p_adjusted"]


@dataclass
class Noisy(poprec.Recommender):
    """A method of one's own, with a random start."""

    noise: float = 0.5
    seed: int = 0
    grid = {"noise": [0.1, 0.5, 2]}

    def learn(self, train):
        draws = np.random.default_rng(self.seed).normal(0, self.noise, len(train.items))
        self.weights_ = train.item_counts * np.exp(draws)

    def score(self, users):
        return self.weights_


@pytest.fixture(scope="module")
def parts():
    return poprec.split(synthetic.ratings(users=90), "random", seed=5)


def drawn(rng):
    """A method as a plan's words, and the same as a model or a Tuned."""
    kind, setting, values = [
        (poprec.PureSVD, "factors", [2, 3, 5]),
        (poprec.EASE, "regularisation", [3.0, 30.0, 300.0]),
        (poprec.RP3beta, "beta", [0.0, 0.4, 0.9]),
        (Noisy, "noise", [0.1, 0.5, 2.0]),
        (Ripening, "ripe", [2, 4, 8]),
    ][rng.integers(5)]
    fixed = {"epochs": int(rng.choice([3, 40]))} if kind is Ripening else {}
    words = {"method": kind if kind in (Noisy, Ripening) else kind.__name__} | fixed
    if rng.random() < 0.6:
        grid = {setting: values[rng.integers(2) :]}
        metric = ["ndcg", "recall", poprec.Goal("aplt", within=0.2)][rng.integers(3)]
        words |= {"grid": grid} | ({} if metric == "ndcg" else {"tune": metric})
        method = poprec.Tuned(kind(**fixed), grid, metric)
    else:
        words |= {setting: values[rng.integers(3)]}
        method = kind(**fixed, **{setting: words[setting]})
    if rng.random() < 0.5:
        return words, method
    base = method if isinstance(method, poprec.Tuned) else None
    reranker, grid = poprec.XQuAD(base.model if base else method, pool=20), {"weight": [0.2, 0.8]}
    words = {"method": "xQuAD", "pool": 20, "model": words, "grid": grid}
    return words, poprec.Tuned(reranker, grid, base=base)


def fitted(method, train):
    """By `tune` and `fit`, as a user would by hand."""
    if not isinstance(method, poprec.Tuned):
        return method.clone().fit(train)
    model = method.model.around(fitted(method.base, train)) if method.base else method.model
    return poprec.tune(model, train, method.grid, metric=method.metric).model


def reloaded(model, folder):
    model.save(folder / "model.npz")
    return poprec.load_model(folder / "model.npz")


def swept(methods, parts, folder, **plan):
    plan = {"datasets": [parts], "methods": methods, "metrics": METRICS, "figures": False} | plan
    return poprec.sweep(plan, folder / "sweep")


@pytest.mark.parametrize("draw", range(10))
def test_a_method_gives_the_same_table_by_every_route(draw, parts, tmp_path):
    rng = np.random.default_rng(draw)
    (words, method), seeds, at = drawn(rng), [1, [3, 4], 2][draw % 3], int(rng.choice([5, 10]))
    options = {"seeds": seeds, "at": at, "metrics": METRICS}
    by_hand = fitted(method, parts[0])
    forms = {"words": words, "object": method, "by hand": by_hand}
    tables = {}
    for form, each in (forms | {"loaded": reloaded(by_hand, tmp_path)}).items():
        methods = {"TopPop": "TopPop", "It": each}
        tables[form, "compare"] = poprec.compare(methods, *parts, **options).data
        tables[form, "trials"] = poprec.run_trials(methods, {"d": parts}, **options).summary()
        if form == [*forms, "loaded"][draw % 4]:  # a sweep is slower, so the forms take turns
            tables[form, "sweep"] = swept(methods, parts, tmp_path, **options).table().data
            if form == "words":
                again = poprec.sweep(with_data(tmp_path / "sweep", parts), tmp_path / "again")
                tables[form, "plan as run"] = again.table().data
    first = tables["words", "compare"][["method", "metric", *NUMBERS]]
    assert len(first) == 4
    for route, table in tables.items():
        pd.testing.assert_frame_equal(table[first.columns], first, obj=str(route))


def with_data(folder, parts):
    return read_file(folder / "plan-as-run.json") | {"datasets": [parts]}


def test_methods_with_different_lists_never_have_one_identity(parts):
    rng, train = np.random.default_rng(0), parts[0]
    methods = [each for _ in range(40) for each in drawn(rng)]
    tuned = poprec.Tuned(poprec.PureSVD(), {"factors": [1, 2, 3, 5, 9]})
    changes = [{"n": 2}, {"users": 9}, {"relevant": "all"}, {"validation": "latest"}]
    methods += [tuned, *(replace(tuned, **change) for change in changes)]
    methods += [poprec.EASE(), poprec.EASE().fit(train.at_least(4))]
    methods += [{"method": Ripening, "tune": True} | each for each in ({}, {"epochs": 2})]
    methods += [{"method": Ripening, "grid": {"ripe": [3, 9], "epochs": [40]}}]
    entries = [replace(entry, version=1) for entry in entries_of(methods)]
    made = make_lists({str(at): each.method for at, each in enumerate(entries)}, train)
    lists = [tuple(each.lists["item"]) for each in made.values()]
    keys = [(identity(each.method), method_digest(each)) for each in entries]
    pairs = [(a, b) for a, b in combinations(range(len(lists)), 2) if lists[a] != lists[b]]
    assert len(set(lists)) > 10
    assert not [(a, b) for a, b in pairs if keys[a][0] == keys[b][0] or keys[a][1] == keys[b][1]]
    assert len(set(keys)) < len(keys)  # and the same words do share one


def test_epochs_beside_a_grid_is_the_limit_of_early_stopping(parts):
    words = {"method": Ripening, "epochs": 30, "grid": {"ripe": [5, 5]}}
    results = poprec.run_trials([words], {"d": parts})
    assert results.choices["chosen"].item() == "ripe = 5, epochs = 5"


def test_trials_that_share_a_training_run_each_get_their_own_best_epoch(parts):
    model, grid = poprec.Discounted(Ripening()), {"power": [0, 0.5, 3], "ripe": [6]}
    together = poprec.tune(model, parts[0], grid).trials
    alone = [poprec.tune(model, parts[0], grid | {"power": [p]}).trials for p in grid["power"]]
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True), check_dtype=False)
    assert together["epochs"].nunique() > 1


@pytest.mark.torch
def test_trials_train_as_fit_does(parts):
    @dataclass
    class Mine(poprec.LightGCN):
        power: float = 0

        def learn(self, train):
            super().learn(train)
            self.fame_ = self.power * np.log(train.item_counts)

        def score(self, users):
            return super().score(users) + self.fame_

    rest, held = poprec.split(parts[0], "random")
    tuning = poprec.tune(Mine(factors=8, epochs=60), rest, {"power": [-9, 9]}, validation=held)
    lists = tuning.model.recommend(10)
    assert tuning.best["power"] == 9
    assert max(epoch for epoch, _ in tuning.curve["ndcg"]) < 60
    assert tuning.trials["ndcg"][1] == poprec.evaluate(lists, held, 10, "liked")["ndcg"].item()


@pytest.mark.parametrize("seeds", [1, [3, 4]])
def test_a_model_keeps_the_ratings_that_it_is_fitted_on(seeds, parts, tmp_path):
    (train, test), liked = parts, parts[0].at_least(4)
    assert len(liked.users) == len(train.users)
    for model in (poprec.IALS(factors=4), poprec.XQuAD(poprec.IALS(factors=4), weight=0)):
        methods = {"own": model.clone().fit(liked)}
        own = poprec.compare(methods, liked, test, seeds=seeds).data["value"][0]
        assert own != poprec.compare({"all": model}, *parts, seeds=seeds).data["value"][0]
        for table in (
            poprec.compare(methods, *parts, seeds=seeds),
            swept(methods, parts, tmp_path, seeds=seeds).table(),
        ):
            assert table.data["value"][0] == own
            assert f"own is fitted on {len(liked):,} ratings of its own" in table.caption
    whole = synthetic.ratings(users=90)
    with pytest.raises(SettingsError, match="part of another training set"):
        poprec.compare(methods, *poprec.split(whole, "random", seed=6))
    with pytest.raises(SettingsError, match="part of another training set"):
        swept(methods, whole, tmp_path)


def test_no_route_tests_on_the_validation_set(parts, tmp_path):
    train, test = parts
    winner = poprec.tune(poprec.PureSVD(), train, {"factors": [2, 5]}, validation=test).model
    tuned = poprec.Tuned(poprec.PureSVD(), validation=test)
    refit = poprec.XQuAD(winner).fit(train)
    for method in (winner, reloaded(winner, tmp_path), poprec.XQuAD(winner), refit, tuned):
        for route in (
            lambda methods: poprec.compare(methods, *parts),
            lambda methods: poprec.run_trials(methods, {"d": parts}, seeds=2),
            lambda methods: swept(methods, parts, tmp_path),
        ):
            with pytest.raises(SettingsError, match="also in the validation set"):
                route({"It": method})


def test_settings_beside_a_winner_or_a_model_with_its_own_ratings_are_refused(parts):
    winner = poprec.tune(poprec.PureSVD(), parts[0], {"factors": [2, 5]}).model
    own = poprec.EASE().fit(parts[0].at_least(4))
    for words in (
        {"method": winner, "factors": 2},
        {"method": own, "regularisation": 300},
        {"method": poprec.XQuAD(own), "regularisation": 300},
    ):
        with pytest.raises(SettingsError, match="would undo that"):
            poprec.compare([words], *parts)
    table = poprec.compare({"all": {"method": poprec.XQuAD(own), "weight": 0}, "own": own}, *parts)
    assert table.data.set_index(["metric", "method"])["difference"]["ndcg"].to_dict() == {
        "all": 0,
        "own": 0,
    }


def test_a_winner_of_other_ratings_is_tuned_again(parts):
    grid = {"factors": [1, 2, 5, 30]}
    winner = poprec.tune(poprec.PureSVD(), synthetic.ratings(users=90), grid).model.fit(parts[0])
    assert len(poprec.run_trials([winner], {"d": parts}).choices) == 1


def test_own_ratings_and_all_ratings_never_share_a_row(parts):
    train = poprec.Ratings(parts[0].to_frame(), scale=(1, 5))
    model = poprec.EASE().fit(train.subset(np.arange(len(train)) % 9 > 0))
    splits = {0: (train, parts[1]), 1: poprec.split(synthetic.ratings(users=90), seed=6)}
    with pytest.raises(SettingsError, match="only some of the splits"):
        poprec.run_trials([model], {"d": splits})


def test_a_grid_inside_a_model_tunes_it(parts):
    words = {"method": "xQuAD", "model": {"method": "EASE", "grid": {"regularisation": [1, 2]}}}
    assert "regularisation = " in poprec.run_trials([words], {"d": parts}).choices["chosen"].item()


def test_a_grid_names_all_that_is_tuned(parts):
    words = {"method": "Discounted", "grid": {"power": [0.1, 0.2]}}
    assert "," not in poprec.run_trials([words], {"d": parts}).choices["chosen"].item()


def test_a_winner_of_a_function_is_saved_without_it_and_still_has_no_test(parts, tmp_path):
    def items(lists, test, train):
        return lists["item"].nunique()

    winner = poprec.tune(poprec.PureSVD(), parts[0], {"factors": [2, 5]}, metric=items).model
    methods = {"TopPop": "TopPop", "It": reloaded(winner, tmp_path)}
    assert poprec.compare(methods, *parts).data["p_value"].isna().all()
    assert swept(methods, parts, tmp_path, seeds=1).table().data["p_value"].isna().all()
    with pytest.raises(SettingsError, match="tuned with a function"):
        poprec.compare(methods, *parts, seeds=2)


def test_a_test_set_that_is_a_little_less_popular_needs_its_validation_named(ml_small):
    train, test = poprec.split(ml_small.core(20), "uniform")
    given = [poprec.Ratings(part.to_frame(), scale=(0.5, 5)) for part in (train, test)]
    with pytest.raises(SettingsError, match="Say how to cut it"):
        poprec.compare([{"method": "PureSVD", "grid": {"factors": [2, 5]}}], *given)


def test_a_random_test_file_of_sparse_data_needs_no_validation_named():
    sparse = synthetic.ratings(users=400, items=1500, per_user=(4, 7)).to_frame()
    rng = np.random.default_rng(0)
    sparse = sparse.assign(item=rng.integers(600, size=len(sparse))).drop_duplicates(
        ["user", "item"]
    )
    split = poprec.split(poprec.Ratings(sparse, scale=(1, 5)), "random")
    given = [poprec.Ratings(part.to_frame(), scale=(1, 5)) for part in split]
    assert len(poprec.compare([{"method": "PureSVD", "grid": {"factors": [2, 5]}}], *given).data)


def test_neither_a_figures_axes_nor_a_selection_changes_a_test(parts, tmp_path):
    methods = ["TopPop", "EASE", "PureSVD", "RP3beta", "TopLiked"]
    first, other = (
        swept(methods, parts, tmp_path, seeds=1, tradeoff=axes)
        for axes in (["aplt", "ndcg"], ["arp", "recall"])
    )
    whole = first.table().data
    assert whole["p_adjusted"].between(0.001, 0.99).any()
    pd.testing.assert_frame_equal(whole, other.table().data)
    part = poprec.Study(first.results.select(methods=["TopPop", "RP3beta", "EASE"])).summary()
    assert part["method"].unique().tolist() == ["TopPop", "RP3beta", "EASE"]
    assert len(part.merge(whole, on=["method", "metric", "p_adjusted"])) == len(part)


def test_a_model_without_a_grid_is_not_tuned_in_silence():
    class Mine(poprec.Recommender):
        pass

    with pytest.raises(SettingsError, match="Mine declares no grid"):
        poprec.Tuned(Mine())


@pytest.mark.parametrize("positive", [0, 3])
def test_a_discount_that_could_change_no_list_leaves_only_its_method_out(positive, parts):
    class Shifted(poprec.Recommender):
        def score(self, users):
            return self.train.item_counts - np.sort(self.train.item_counts)[-positive - 1] - 0.5

    with pytest.raises(NegativeScoresError):
        poprec.Discounted(Shifted()).fit(parts[0]).recommend(2)
    discounted = poprec.Discounted(Shifted())
    methods = {"TopPop": "TopPop", "Fixed": discounted, "Tuned": poprec.Tuned(discounted)}
    table = poprec.compare(methods, *parts)
    assert set(table.data["method"]) == {"TopPop"}
    assert "Fixed, Tuned were left out: Discounted changes only positive scores" in table.caption


def test_one_training_set_may_have_several_tests_and_splits_may_go_by_seed(parts):
    train, test = parts
    tests = {"liked": test.subset(test.is_liked), "few": test.sample_users(30)}
    both = poprec.run_trials([Noisy, "TopPop"], {"d": (train, tests)}, seeds=2, metrics=METRICS)
    apart = {f"d, {name}": (train, each) for name, each in tests.items()}
    alone = poprec.run_trials([Noisy, "TopPop"], apart, seeds=2, metrics=METRICS)
    pd.testing.assert_frame_equal(both.summary(), alone.summary())
    assert both._repr_html_() == alone.table()._repr_html_()

    def cut(seed):
        return poprec.split(train, "random", seed=seed)

    by_seed = poprec.run_trials([Noisy], {"d": {3: cut(3), 7: cut(7)}})
    assert by_seed.rows.equals(poprec.run_trials([Noisy], {"d": cut}, seeds=[3, 7]).rows)
    with pytest.raises(SettingsError, match=r"not for \[4\]"):
        poprec.run_trials([Noisy], {"d": {3: cut(3)}}, seeds=[3, 4])


def test_a_plan_takes_lists_and_a_datasets_own_split(parts, tmp_path):
    lists = poprec.EASE().fit(parts[0]).recommend(10)
    methods = {"TopPop": "TopPop", "Lists": lists}
    expected = poprec.compare(methods, *parts, metrics=METRICS).data[NUMBERS]
    pd.testing.assert_frame_equal(swept(methods, parts, tmp_path).table().data[NUMBERS], expected)
    datasets = [{"ratings": parts[0], "split": how} for how in ("latest", "random")]
    rows = swept(["TopPop"], parts, tmp_path, datasets=datasets, seeds=1).rows
    assert rows["split"].tolist() == ["latest", "random, share 0.2"]


@pytest.mark.parametrize(
    "huge", [{"at": [10**12]}, {"at": 10**30}, {"seeds": 10**12}, {"seeds": range(10**12)}], ids=str
)
def test_huge_values_are_refused_by_every_route(huge, parts, tmp_path):
    for route in (
        lambda: poprec.compare(["TopPop"], *parts, **huge),
        lambda: poprec.run_trials(["TopPop"], {"d": parts}, **huge),
        lambda: swept(["TopPop"], parts, tmp_path, **huge),
    ):
        with pytest.raises(SettingsError, match=r"from 1 to|the limit is"):
            route()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deep.toml", "methods = " + "[" * 5000 + "]" * 5000),
        ("keys.toml", "methods" + ".model" * 300 + " = 1"),
        ("deep.json", '{"methods": ' + "[" * 5000 + "]" * 5000 + "}"),
        ("loop.yaml", "methods: &a [*a]"),
        (
            "wide.yaml",
            "a0: &a0 [1]\n"
            + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k},' * 9}]\n" for k in range(12)),
        ),
    ],
    ids=lambda each: each[:9],
)
def test_an_endless_plan_is_refused(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(SettingsError, match="more than"):
        poprec.sweep(tmp_path / name, tmp_path / "out")
