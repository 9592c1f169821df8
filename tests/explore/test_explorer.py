"""The explorer with no browser. test_browser.py drives it in JupyterLab."""

import json
import re
import runpy
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from html import unescape
from io import StringIO
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import DataError, SettingsError
from poprec.explore import Explorer, experiment, state as states, view as views
from poprec.explore.inputs import Inputs
from poprec.explore.search import TitleSearch
from poprec.explore.session import Session
from poprec.explore.view import CURRENT, ITEM_CF, LINE_POINTS
from poprec.explore.visitor import Visitor
from poprec.report import figures

TITLE = '=Été <i>"{}"</i> $5 & 100% \\x'
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def short_lines(monkeypatch):
    monkeypatch.setattr(views, "LINE_POINTS", 4)


@pytest.fixture
def config(tmp_path):
    """Synthetic ratings whose item IDs have leading zeros, in several guises."""
    frame = synthetic.frame()
    frame["item"] = frame["item"].map("{:04}".format)
    frame.to_csv("ratings.csv", index=False, lineterminator="\n")
    frame[["user", "item"]].to_csv("clicks.csv", index=False)
    items = frame["item"].unique()
    pd.DataFrame({"item": items, "title": map(TITLE.format, items)}).to_csv(
        "titles.csv", index=False, lineterminator="\n"
    )
    own = {"ratings": "ratings.csv", "titles": "titles.csv"}
    datasets = [own, own | {"split": "ra"}, "clicks.csv", "absent.csv"]
    Path("config.json").write_text(json.dumps({"datasets": datasets, "relevant": "liked"}))
    return tmp_path / "config.json"


@pytest.fixture
def explorer(config):
    return Explorer(config)


@pytest.fixture
def session(config, tmp_path):
    return Session(Inputs(config), tmp_path / "out")


@dataclass
class LastFromTheTail(poprec.Reranker):
    """Its top ten is not the start of its top twenty."""

    pool: int = 30
    places: int = 2

    def rerank(self, items, scores, profile, n):
        assert self.places > 0
        kept = max(n - self.places, 0)
        rarest = kept + np.argsort(self.train.item_counts[items[kept:]], kind="stable")
        return [*range(kept), *rarest]


class Rarest(poprec.Recommender):
    def score(self, users):
        return -self.train.item_counts


def titles(pane):
    return [unescape(title) for title in re.findall(r'class="title" title="(.*?)"', pane.value)]


def send(widget, value):
    """Change a widget as the browser does."""
    widget.set_state({"value": value})


def pick(widget, label):
    widget.set_state({"index": [label for label, _ in widget.options].index(label)})


def choose(explorer, menu, label):
    pick(explorer.menus[menu], label)


def press(row, label):
    pick(row.children[1], label)


def controls(explorer):
    return {box.stop.description: box for box in explorer.controls.children}


def control(explorer, name):
    return controls(explorer)[name.capitalize()]


def search(session, words):
    return TitleSearch(session.view.experiment.train).search(words)


def export_tab(explorer):
    explorer.tabs.selected_index = 2
    return explorer.export_tab


def talk(session):
    """Rate two items and answer two, the second since the list was refined."""
    first, second = search(session, "")[:2]
    session.give(first, session.view.experiment.visitor.levels[-1])
    session.give(second, session.view.experiment.visitor.levels[-1])
    offers = session.view.visitor_lists[ITEM_CF]["item"]
    session.give(offers[0], "not interested")
    session.give(offers[1], "interested", refine=False)


def assert_the_code_reproduces(explorer, **names):
    """The script prints the lists that are on screen, and draws the plots from the same numbers."""
    view, drawn = explorer.session.view, {}

    def draw(name):
        return lambda table, **_: drawn.update({name: table}) or Mock()

    with (
        patch.multiple(figures, precision=draw("precision"), frontier=draw("tradeoff")),
        redirect_stdout(StringIO()) as output,
    ):
        exec(explorer.code(), names)
    tables = dict(part.split("\n", 1) for part in output.getvalue().split("\n\n")[:-1])
    yours = view.visitor_lists.keys() - {ITEM_CF}
    shown = view.lists | {f"Yours from {name}": view.visitor_lists[name] for name in yours}
    for name, listed in shown.items():
        rows = tables[name].splitlines()[1:]
        assert len(rows) == len(listed) > 0
        assert all(f" {title} " in row for title, row in zip(listed["title"], rows, strict=True))
    assert titles(explorer.lists_tab.panes["reranked"]) == [*view.lists[view.state.reranker].title]

    assert view.wording in tables["Trade-off"] and f"Cost of {view.wording}" in tables
    plots = {"precision": ["n", "precision"], "tradeoff": ["ndcg", "aplt"]}
    for name, columns in plots.items():
        theirs, ours = (
            table.sort_values("method", kind="stable", ignore_index=True)[["method", *columns]]
            for table in (drawn[name], getattr(view, name))
        )
        pd.testing.assert_frame_equal(theirs, ours, check_dtype=False)


@pytest.mark.parametrize(
    ("model", "reranker"),
    [
        ("Mahout SVD++", "PBSVD++"),
        ("SVD++", "Balanced"),
        ("EASE liked", "xQuAD"),
        ("ItemKNN", "Calibrated"),
    ],
)
def test_the_library_lines_reproduce_the_screen(explorer, model, reranker):
    talk(explorer.session)
    choose(explorer, "model", model)
    choose(explorer, "reranker", reranker)
    send(control(explorer, "weight").typed, "0.73")
    assert (explorer.session.state.model, explorer.session.view.reranker.weight) == (model, 0.73)
    assert len(explorer.session.view.visitor_lists) == 3
    assert "'liked'" in explorer.code()
    assert_the_code_reproduces(explorer)


@pytest.mark.parametrize(
    "options",
    [
        {"at_least": 3, "core": 3, "users": 30, "seed": 4},
        {"columns": "user,item,rating,-", "scale": (0, 5), "liked": 5, "relevant": "liked"},
        {"head": {"items": 0.1}, "sort": True, "split": "ra"},
        {"split": "kfold", "fold": 2, "factors": 3, "pool": "all"},
        {"ratings": "train.csv", "test": "test.csv", "core": 3, "users": 35},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_library_lines_read_the_data_as_the_explorer_did(config, options):
    for name, part in zip(
        ("train", "test"), poprec.split(poprec.read_ratings("ratings.csv")), strict=True
    ):
        part.to_frame().to_csv(f"{name}.csv", index=False)
    assert_the_code_reproduces(Explorer(**{"ratings": "ratings.csv"} | options))


def test_each_reranker_opens_over_each_model_with_half_of_its_ndcg_or_says_why(
    ml_small, tmp_path, monkeypatch
):
    monkeypatch.setattr(views, "LINE_POINTS", 1)
    ratings = ml_small.core(40).sample_users(60)
    session = Session(Inputs(ratings=ratings), tmp_path)
    experiment, weak = session.view.experiment, set()
    assert {"Mahout SVD++", "iALS", "BPR", "RP3beta", "PersonalPopularity"} <= {*experiment.models}
    assert not any(isinstance(model, poprec.LightGCN) for model in experiment.models.values())
    for model in experiment.models:
        obstacles = experiment.obstacles(model)
        assert ("PBSVD++" in obstacles) != experiment.models[model].scores_are_stars
        for reranker in experiment.rerankers.keys() - obstacles.keys():
            session.choose(model=model, reranker=reranker)
            view = session.view
            assert list(view.lists) == [model, reranker]
            if view.after.ndcg.value < view.before.ndcg.value / 2:
                assert view.caveat
                weak.add((model, reranker))
    # A random list has no accuracy to keep, and Trending says that it needs another split.
    assert {pair for pair in weak if pair[0] != "Random" and pair[1] != "Trending"} == set()


def test_a_line_runs_through_the_model_and_the_ring_and_follows_the_bend(tmp_path, monkeypatch):
    monkeypatch.setattr(views, "LINE_POINTS", LINE_POINTS)
    session = Session(Inputs(), tmp_path)
    session.choose(reranker="Discounted")
    session.adjust("Discounted", power=0.0123)
    view, table = session.view, session.view.tradeoff
    line = table[table["method"] == "Discounted"]
    points = line[["aplt", "ndcg"]].to_dict("records")
    assert view.before.point in points and view.after.point in points
    assert line["aplt"].is_monotonic_increasing and not view.caveat
    for power in view.controls["power"].stops[11::3]:
        session.adjust("Discounted", power=power)
        true = session.view.after.point
        read = np.interp(true["aplt"] ** 0.5, line["aplt"] ** 0.5, line["ndcg"])
        assert read == pytest.approx(true["ndcg"], abs=0.004)
    assert "Over half of the nDCG is lost" in session.view.caveat


def test_a_power_is_taken_anew_from_each_model(explorer):
    choose(explorer, "reranker", "Discounted")
    first = explorer.session.view.reranker.power
    send(control(explorer, "power").typed, "0.9")
    choose(explorer, "model", "ItemKNN")
    suited = poprec.Discounted(explorer.session.view.model)
    assert explorer.session.view.reranker.power == suited.suggested().power != first
    assert list(control(explorer, "power").control.stops) == suited.stops["power"]


@pytest.mark.parametrize(
    ("menu", "there", "back"),
    [("dataset", "ratings ra", "ratings random"), ("model", "ItemKNN", "SVD++")],
)
def test_a_typed_power_returns_with_its_dataset_and_model(explorer, config, menu, there, back):
    choose(explorer, "reranker", "Discounted")
    send(control(explorer, "power").typed, "0.9")
    choose(explorer, menu, there)
    assert control(explorer, "power").typed.value != "0.9"
    send(control(explorer, "power").typed, "0.3")
    explorer = Explorer(config, resume=explorer.save())
    for label, power in ((back, 0.9), (there, 0.3), (there, 0.3)):
        choose(explorer, menu, label)
        assert explorer.session.view.reranker.power == power


def test_the_numbers_are_those_of_compare_when_training_lacks_some_test_users(small):
    train, test = poprec.split(small, seed=3)
    train = train.of_users(train.users.ids[:30])
    view = Explorer(ratings=train, test=test, model=poprec.BPR(), relevant="liked").session.view
    lists = {name: method.recommend(10) for name, method in view.methods.items()}
    table = poprec.compare(lists, train, test, metrics=["ndcg"]).data
    for results, row in zip((view.before, view.after), table.itertuples(), strict=True):
        assert results.point["ndcg"] == pytest.approx(row.value)
    assert f"{row.difference_low:+.3f} to {row.difference_high:+.3f}" in view.cost
    assert view.audience == "the 24 users with a liked test item"


def test_the_cost_and_the_captions_count_the_users_who_count(config):
    explorer = Explorer(ratings="ratings.csv", model=poprec.TopPop, liked=5, relevant="liked")
    test = explorer.session.view.experiment.test.to_frame()
    counted = test["user"][test["rating"] == 5].nunique()
    assert 0 < counted < 40
    folder, cost = explorer.export(), explorer.lists_tab.panes["cost"].value
    for text in (cost, *((folder / f"{n}.tex").read_text() for n in ("precision", "tradeoff"))):
        assert f"the {counted} users with a liked test item" in text
        assert "all 40" not in text
    assert "% over 40 users" in cost
    choose(explorer, "relevant", "all")
    assert "all 40 test users" in explorer.lists_tab.panes["cost"].value


def test_the_head_is_that_of_the_ratings(small):
    explorer = Explorer(ratings=small.with_head(items=0.1), model=poprec.TopPop())
    train, history = explorer.session.view.experiment.train, explorer.session.view.history
    head = train.items.ids[np.argsort(-train.item_counts, kind="stable")[: len(train.items) // 10]]
    assert (history["part"] == "head").tolist() == history["item"].isin(head).tolist()
    assert "head: the most rated 10% of the items" in explorer.reading.value


def test_a_half_life_is_offered_where_the_data_has_times(explorer):
    choose(explorer, "model", "TopPop")
    choose(explorer, "reranker", "Trending")
    send(controls(explorer)["TopPop: Half-life"].typed, "0.01")
    send(control(explorer, "half-life").typed, "3")
    view = explorer.session.view
    assert (view.model.half_life, view.reranker.half_life) == (0.01, 3)
    assert_the_code_reproduces(explorer)

    choose(explorer, "dataset", "clicks")
    assert "Trending needs dates or a time_unit, which clicks lacks" in explorer.status.value
    assert list(controls(explorer)) == ["Pool", "Weight", "Window"]
    choose(explorer, "dataset", "ratings random")
    assert explorer.session.view.wording == view.wording
    assert explorer.session.view.model.half_life == 0.01


def test_trending_says_that_it_needs_a_split_in_time_and_offers_one(explorer, config):
    press(explorer.visitor_tab.matches.children[0], "5")
    assert explorer.lists_tab.in_time not in explorer.lists_tab.actions.children
    choose(explorer, "reranker", "Trending")
    assert "Trending needs a split in time" in explorer.lists_tab.panes["cost"].value
    explorer.lists_tab.actions.children[0].click()
    view = explorer.session.view
    assert explorer.menus["dataset"].value == "ratings time" and view.state.visit.feedback
    assert view.experiment.train.times.max() < view.experiment.test.times.min()
    assert "split in time" not in explorer.lists_tab.panes["cost"].value
    assert Explorer(config, resume=explorer.save()).code() == explorer.code()


def test_a_line_that_is_trained_on_the_future_leaves_with_its_warning(explorer):
    for reranker in ("Trending", "xQuAD"):
        choose(explorer, "reranker", reranker)
    assert list(explorer.session.view.lines) == ["PBSVD++", "xQuAD"]
    assert not any("Trending" in path.read_text() for path in explorer.export().glob("*.tex"))
    explorer.session.choose(dataset="ratings time", reranker="Trending")
    choose(explorer, "reranker", "xQuAD")
    assert list(explorer.session.view.lines) == ["xQuAD", "Trending"]


def test_a_setting_without_ratings_is_for_the_embedded_films():
    [dataset] = Inputs(ratings=None, titles=None, split="time").settings.datasets
    assert (dataset.ratings, dataset.split) == ("ml-small", "time")


def test_trending_is_not_offered_if_all_ratings_have_one_time():
    explorer = Explorer(ratings=poprec.Ratings(synthetic.frame().assign(timestamp=1_700_000_000)))
    assert ("Trending (does not apply)", "Trending") in explorer.menus["reranker"].options
    assert list(controls(explorer)) == ["Pool", "Weight", "Window"]


def test_a_choice_that_does_not_apply_returns_where_it_does(explorer):
    choose(explorer, "model", "TopPop")
    assert "PBSVD++ cannot re-rank TopPop" in explorer.status.value
    assert explorer.menus["reranker"].value == "Balanced"
    choose(explorer, "dataset", "clicks")
    choose(explorer, "dataset", "ratings random")
    choose(explorer, "model", "SVD++")
    assert explorer.menus["reranker"].value == explorer.session.view.state.reranker == "PBSVD++"


@pytest.mark.parametrize("picked", ["Balanced", "xQuAD"])
def test_a_late_pick_in_a_menu_is_the_one_that_was_seen(explorer, picked):
    menu = explorer.menus["reranker"]
    place = [label for label, _ in menu.options].index(picked)
    choose(explorer, "model", "TopPop")
    menu.set_state({"index": place})
    assert explorer.session.view.state.reranker == picked
    choose(explorer, "model", "SVD++")
    assert explorer.session.view.state.reranker == picked


def test_a_late_action_for_what_has_left_the_screen_is_dropped(explorer):
    press(explorer.visitor_tab.matches.children[1], "4")
    lists, visitor, weight = explorer.lists_tab, explorer.visitor_tab, control(explorer, "weight")
    choose(explorer, "dataset", "ratings ra")
    choose(explorer, "reranker", "Balanced")
    press(explorer.visitor_tab.matches.children[2], "3")
    state = explorer.session.state
    for action in (
        lambda: press(visitor.matches.children[0], "5"),
        visitor.again.click,
        lambda: send(lists.user, "116"),
        lambda: send(weight.stop, 0),
    ):
        explorer.status.value = ""
        action()
        assert "Ignored: that was for" in explorer.status.value
        assert explorer.session.state == state
    choose(explorer, "dataset", "ratings random")
    assert [row.children[1].value for row in visitor.matches.children[:2]] == [None, 4]


def test_a_late_undo_takes_back_the_line_that_was_seen(explorer):
    visitor = explorer.visitor_tab
    press(visitor.matches.children[0], "5")
    lines, undo = visitor.given, visitor.undo
    press(visitor.matches.children[1], "2")
    lines.set_state({"index": 0})
    undo.click()
    assert list(explorer.session.state.visit.feedback.values()) == [2]


def test_the_window_in_force_is_shown(explorer):
    choose(explorer, "reranker", "Balanced")
    assert control(explorer, "window").typed.value == "1"
    choose(explorer, "model", "EASE binary")
    assert control(explorer, "window").typed.value == "all"
    choose(explorer, "model", "SVD++")
    send(control(explorer, "window").typed, "all")
    assert explorer.session.view.wording == "Balanced (pool 20, weight 1, window all)"
    assert_the_code_reproduces(explorer)
    json.loads(explorer.save().read_text(), parse_constant=pytest.fail)


def test_implicit_data_offers_only_what_works_on_it(explorer):
    choose(explorer, "dataset", "clicks")
    assert "SVD++ needs ratings" in explorer.status.value
    choose(explorer, "model", "MovieAvg (does not apply)")
    assert "MovieAvg needs ratings" in explorer.status.value
    assert explorer.menus["model"].value == explorer.session.view.state.model == "ItemKNN"
    press(explorer.visitor_tab.matches.children[0], "Like")
    assert_the_code_reproduces(explorer)


def test_a_model_and_a_reranker_of_ones_own(small):
    explorer = Explorer(ratings=small, model=Rarest, reranker=LastFromTheTail, split="latest")
    assert list(explorer.session.view.lists) == ["Own Rarest", "Own LastFromTheTail"]
    choose(explorer, "model", "TopPop")
    send(control(explorer, "places").typed, "3")
    assert explorer.session.view.reranker.places == 3
    assert_the_code_reproduces(explorer, my_ratings=small, LastFromTheTail=LastFromTheTail)


def test_a_fitted_model_is_never_tested_on_what_it_saw(small):
    train, test = poprec.split(small, seed=3)
    svd = poprec.SVDpp(factors=2).fit(train)
    assert Explorer(model=svd, test=test).session.view.model is svd

    explorer = Explorer(model=poprec.XQuAD(svd, weight=0.3))
    view = explorer.session.view
    assert len(view.model.train) + len(view.experiment.test) == len(train) == len(svd.train)
    assert (view.model.factors, view.reranker.weight) == (2, 0.3)
    assert "A copy of your model" in explorer.status.value
    with pytest.raises(DataError):
        Explorer(ratings=small, test=test)


def test_outside_scores_need_their_split_and_know_no_visitor(small):
    train, test = poprec.split(small, seed=3)
    outside = poprec.Scores(poprec.EASE().fit(train).recommend(30)).fit(train)
    with pytest.raises(SettingsError, match="their test set"):
        Explorer(model=outside)
    explorer = Explorer(model=outside, test=test)
    press(explorer.visitor_tab.matches.children[0], "5")
    assert "none for a new user" in explorer.visitor_tab.note.value
    assert_the_code_reproduces(explorer, my_ratings=train, my_test=test, my_model=outside)


def test_popularity_within_a_group_is_a_dial_where_there_are_attributes(config):
    users = synthetic.frame()["user"].unique()
    pd.DataFrame({"user": users, "kind": np.where(users % 2, "a", "b")}).to_csv(
        "users.csv", index=False
    )
    config.write_text(
        json.dumps(
            {
                "datasets": [
                    {"ratings": "ratings.csv", "user_info": "users.csv"},
                    {"ratings": "ratings.csv", "name": "plain"},
                ]
            }
        )
    )
    explorer = Explorer(config)
    pick(control(explorer, "by").stop, "kind")
    assert "by='kind'" in explorer.code()
    assert_the_code_reproduces(explorer)
    choose(explorer, "dataset", "plain")
    assert "By kind does not apply to plain" in explorer.status.value
    assert "By" not in controls(explorer) and explorer.session.view.reranker.by is None
    choose(explorer, "dataset", "ratings")
    assert explorer.session.view.reranker.by == control(explorer, "by").stop.label == "kind"


def test_sliders_redraw_the_list_and_the_plots_without_training(explorer, monkeypatch):
    monkeypatch.setattr(poprec.SVDpp, "fit", None)
    for name, stop in {"pool": 0, "window": 4, "weight": 1}.items():
        plots = [explorer.lists_tab.panes[plot].value for plot in ("precision", "tradeoff")]
        send(control(explorer, name).stop, stop)
        assert not {explorer.lists_tab.panes[plot].value for plot in ("precision", "tradeoff")} & {
            *plots
        }
    assert explorer.session.view.wording == "PBSVD++ (pool 10, weight -1, window 0.25)"
    send(control(explorer, "weight").typed, "0")
    assert titles(explorer.lists_tab.panes["reranked"]) == titles(explorer.lists_tab.panes["base"])


def test_a_typed_value_is_used_or_refused(explorer):
    good = [("pool", " All", None), ("pool", "100", 100), ("weight", "-7.125", -7.125)]
    for dial, typed, used in [*good, ("pool", "37", 37)]:
        box = control(explorer, dial).typed
        send(box, typed)
        assert getattr(explorer.session.view.reranker, dial) == used
        assert box.value == typed.strip().lower()
    bad = {
        ("pool", "0"): "pool cannot be 0. It must be above 0.",
        ("pool", "2.5"): "Pool must be a whole number or 'all', not '2.5'.",
        ("pool", "many"): "Pool must be a whole number or 'all', not 'many'.",
        ("weight", "nan"): "Weight must be a number, not 'nan'.",
        ("window", "0"): "window cannot be 0.0. It must be at least 0.000001.",
    }
    for (name, typed), message in bad.items():
        box = control(explorer, name).typed
        shown = box.value
        send(box, typed)
        assert box.value == shown
        assert message in unescape(explorer.status.value)
    assert explorer.session.view.wording == "PBSVD++ (pool 37, weight -7.125, window 1)"


def test_lines_gather_say_which_settings_they_are_for_and_can_be_removed(explorer):
    session = explorer.session
    session.adjust("PBSVD++", weight=0.3)
    assert session.view.is_on_line
    session.adjust("PBSVD++", pool=50)
    assert not session.view.is_on_line
    assert session.view.line_wording("PBSVD++") == "PBSVD++ (pool 20, window 1)"
    session.trace()
    points = session.view.tradeoff
    ring = points[points["settings"] == "PBSVD++ (pool 50, weight 0.3, window 1)"]
    assert (ring["method"].tolist(), ring["ndcg"].nunique()) == (["PBSVD++", CURRENT], 1)
    choose(explorer, "reranker", "xQuAD")
    assert [*session.view.tradeoff["method"].unique()] == ["PBSVD++", "xQuAD", "SVD++", CURRENT]
    remove, _ = explorer.lists_tab.actions.children
    remove.click()
    assert [*session.view.tradeoff["method"].unique()] == ["xQuAD", "SVD++", CURRENT]


def test_hits_and_the_tail_are_marked_and_titles_stay_text(explorer):
    choose(explorer, "model", "ItemKNN")
    view, hits, tails = explorer.session.view, [], []
    head = view.experiment.train.items.ids[poprec.models.popularity.in_head(view.experiment.train)]
    for user in view.experiment.test.users.ids[:8]:
        send(explorer.lists_tab.user, str(user))
        items, pane = view.model.recommend(10, [user])["item"], explorer.lists_tab.panes["base"]
        hits.append(items.isin(view.experiment.test.history(user)["item"]).sum())
        tails.append((~items.isin(head)).sum())
        assert (pane.value.count('tr class="hit"'), pane.value.count('class="tail"')) == (
            hits[-1],
            tails[-1],
        )
        assert titles(pane) == [TITLE.format(item) for item in items]
    assert sum(hits) and sum(tails)
    press(explorer.visitor_tab.matches.children[0], "5")
    panes = [
        *explorer.lists_tab.panes.values(),
        explorer.visitor_tab.base,
        explorer.visitor_tab.offers.children[0].children[0],
    ]
    assert not any("<i>" in pane.value for pane in panes)


def test_on_large_data_the_sample_is_named_and_any_user_can_be_picked(config, monkeypatch):
    monkeypatch.setattr(experiment, "MOST_USERS", 10)
    explorer = Explorer(config)
    assert "a sample of 10 of the 40 test users" in explorer.lists_tab.panes["cost"].value
    data = explorer.session.view.experiment
    user = str(np.setdiff1d(data.test.users.ids, data.measured.users.ids)[0])
    send(explorer.lists_tab.user, user)
    assert f"user {user} of" in explorer.lists_tab.panes["base"].value
    assert_the_code_reproduces(explorer)
    send(explorer.lists_tab.user, "nobody")
    assert "nobody" in explorer.status.value
    assert explorer.lists_tab.user.value == user


def test_the_user_ratings_and_answers_belong_to_the_data_however_it_is_split(session):
    session.step_user(1)
    talk(session)
    before = session.view
    session.choose(dataset="clicks")
    assert not session.state.visit.feedback
    session.choose(dataset="ratings ra")
    assert session.state.visit == before.state.visit
    session.choose(dataset=before.state.dataset)
    assert session.view.visitor_lists[ITEM_CF].equals(before.visitor_lists[ITEM_CF])


@pytest.mark.parametrize(("label", "words"), [("absent", "absent.csv"), ("ratings ra", "Stopped")])
def test_a_switch_that_fails_or_is_stopped_changes_nothing(explorer, monkeypatch, label, words):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(poprec.SVDpp, "learn", stop)
    state, lists = explorer.session.state, explorer.lists_tab.panes["base"].value
    choose(explorer, "dataset", label)
    assert words in explorer.status.value
    assert explorer.menus["dataset"].value == state.dataset
    assert (explorer.session.state, explorer.lists_tab.panes["base"].value) == (state, lists)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"ratings": "nowhere.csv"}, "nowhere.csv"),
        ({"ratings": "ml-smal"}, "neither a file nor one of ml-small, insteval"),
        ({"titles": "titles.csv"}, ": titles describes your own ratings; give ratings too."),
        ({"config": "nowhere.toml"}, "nowhere.toml"),
        ({"ratings": "ratings.csv", "colums": "a,b,c"}, "colums: there is no such setting"),
        ({"ratings": "ratings.csv", "model": "EASE"}, "model must be"),
        ({"ratings": "ratings.csv", "resume": "config.json"}, "not a state"),
        ({"ratings": pd.DataFrame()}, "poprec.Ratings(frame)"),
        ({"ratings": synthetic.ratings(), "liked": 5}, "liked does not apply"),
    ],
)
def test_a_mistake_in_the_call_is_one_line(config, arguments, words):
    with pytest.raises(poprec.PoprecError) as raised:
        Explorer(**arguments)
    [line] = raised.value._render_traceback_()
    assert words in line


def test_answers_move_no_row_and_each_can_be_undone(explorer):
    visitor, session = explorer.visitor_tab, explorer.session
    press(visitor.matches.children[0], "5")
    rows, offered = visitor.offers.children, session.view.visitor_lists[ITEM_CF]["item"].tolist()
    for row in (rows[0], rows[0], rows[1], rows[2]):
        press(row, "Not interested")
    press(rows[2], "×")
    assert visitor.offers.children == rows
    assert list(session.state.visit.feedback)[1:] == offered[:2]
    visitor.refine.click()
    assert not any(
        listed["item"].isin(offered[:2]).any() for listed in session.view.visitor_lists.values()
    )

    press(rows[1], "Interested")  # a click that arrives after its row has gone
    assert session.state.visit.feedback[offered[1]] == "interested"
    visitor.given.value, undo = offered[1], visitor.undo
    for button in (undo, undo, visitor.undo):
        button.click()
    assert list(session.state.visit.feedback)[1:] == offered[:1]


def test_a_list_with_nothing_to_go_on_says_so(config):
    explorer = Explorer(config, neighbours=1)
    explorer.visitor_tab.search.value = search(explorer.session, "")[-1]
    press(explorer.visitor_tab.matches.children[0], "5")
    assert "merely popular" in explorer.visitor_tab.taste_heading.value


def test_the_explorer_says_how_a_file_was_read(config):
    synthetic.frame().to_csv("bare.csv", index=False, header=False)
    reading = Explorer(ratings="bare.csv").reading.value
    assert "split: random, share 0.2" in reading
    assert all(words in reading for words in ("user=column 1", "assumed", "1 to 5", "liked share"))


def test_a_rating_takes_the_place_of_a_rejection(session):
    first, second = search(session, "")[:2]
    session.give(first, 4)
    session.give(second, "not interested")
    session.give(second, 5)
    model = poprec.ItemKNN(popularity="popularised").fit(session.view.experiment.train)
    expected = model.recommend_for({first: 4, second: 5}, 10)
    assert session.view.visitor_lists[ITEM_CF]["score"].tolist() == expected["score"].tolist()
    assert session.state.visit.feedback == {first: 4, second: 5}


def test_each_of_the_three_components_can_be_switched_off(config):
    explorer = Explorer(config)
    session, train = explorer.session, explorer.session.view.experiment.train
    first, second, rejected = search(session, "")[:3]
    rated = {first: 4, second: 5}
    for item, given in (rated | {rejected: "not interested"}).items():
        session.give(item, given)

    def assert_listed(expected, **switches):
        for name, is_on in switches.items():
            explorer.visitor_tab.switches[name].set_state({"value": is_on})
        expected = expected[expected["item"].astype(str) != rejected]["score"].head(10)
        np.testing.assert_allclose(session.view.visitor_lists[ITEM_CF]["score"], expected, 1e-5)

    popularised = poprec.ItemKNN(popularity="popularised").fit(train)
    filled = rated | {rejected: popularised.neutral + 0.9 * (1.5 - popularised.neutral)}
    assert_listed(poprec.Dialogue(popularised, ratings=filled).answer(not_interested=rejected))
    dialogue = poprec.Dialogue(popularised, ratings=rated).answer(not_interested=rejected)
    assert_listed(dialogue, filling=False)
    assert_listed(popularised.recommend_for(filled), filling=True, dialogue=False)
    plain = poprec.ItemKNN(support=10).fit(train)
    assert_listed(plain.recommend_for(rated), filling=False, popularised=False)
    resumed = Explorer(config, resume=explorer.save("off.json"))
    assert not any(box.value for box in resumed.visitor_tab.switches.values())


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1, 3, 4, 10], range(1, 11)),
        (range(11), range(11)),
        ([0.5, 1, 4, 5], np.arange(1, 11) / 2),
        ([0, 1], [0, 1]),
        (range(101), range(0, 101, 20)),
        (np.linspace(-10, 10, 77), range(-10, 11, 5)),
    ],
)
def test_the_buttons_are_ratings_of_the_scale(values, levels):
    frame = synthetic.frame()
    frame["rating"] = np.resize(values, len(frame))
    ratings = poprec.Ratings(frame, scale=(min(values), max(values)))
    assert Visitor(ratings, neighbours=5).levels == list(levels)


def test_search_finds_titles_as_people_type_them(ml_small):
    catalogue = TitleSearch(ml_small)
    wanted = {
        "Her": "Her (2013)",
        "wall-e": "WALL·E (2008)",
        "walle": "WALL·E (2008)",
        "oceans eleven": "Ocean's Eleven (2001)",
        "the matrix": "Matrix, The (1999)",
        "up": "Up (2009)",
        "SE7EN": "Seven (a.k.a. Se7en) (1995)",
        "beauty & the beast": "Beauty and the Beast (1991)",
        "æon": "Aeon Flux (2005)",
        "lord ring": "Lord of the Rings: The Fellowship of the Ring, The (2001)",
        "godfather 2": "Godfather: Part II, The (1974)",
        "godfather": "Godfather, The (1972)",
        "toy story iii": "Toy Story 3 (2010)",
        "terminator 2": "Terminator 2: Judgment Day (1991)",
        "xmen": "X-Men (2000)",
        "shawsh": "Shawshank Redemption, The (1994)",
        "shawshenk redemption": "Shawshank Redemption, The (1994)",
        "empire star wars": "Star Wars: Episode V - The Empire Strikes Back (1980)",
        "amélie": "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    }
    assert {typed: ml_small.title_of(catalogue.search(typed))[0] for typed in wanted} == wanted
    assert catalogue.search("zzzz") == []
    item = str(ml_small.items.ids[0])
    assert TitleSearch(ml_small.with_info(titles={item: "Æon Flux"})).search("aeon") == [item]


def test_further_matches_are_counted_and_can_be_reached(explorer):
    visitor = explorer.visitor_tab
    visitor.search.value = "ETE 001"
    found = search(explorer.session, "ETE 001")
    assert visitor.count.value == f"1–{min(len(found), 5)} of {len(found)}"
    visitor.search.value = "été"
    first = visitor.matches.children
    visitor.more.click()
    assert visitor.count.value == "6–10 of 60"
    assert not set(first) & set(visitor.matches.children)


def test_the_first_list_follows_the_visitors_taste_and_svdpp_is_said_not_to(tmp_path):
    session = Session(Inputs(), tmp_path)
    finder, lists = TitleSearch(session.view.experiment.train), []
    tastes = {
        "Toy Story 2": ["toy story", "finding nemo", "monsters inc", "lion king", "aladdin"],
        "Poltergeist": ["shining", "exorcist", "scream", "halloween", "nightmare on elm street"],
    }
    for expected, films in tastes.items():
        session.start_again()
        for film in films:
            session.give(finder.search(film)[0], 5)
        lists.append(session.view.visitor_lists[ITEM_CF])
        assert lists[-1]["title"].str.startswith(expected).any()
        assert lists[-1]["ratings"].min() >= 5
        assert "what it gives everyone" in session.view.visitor_note
    assert not lists[0]["item"].isin(lists[1]["item"]).any()


def test_a_saved_state_resumes_in_a_new_explorer(explorer, config):
    explorer.session.step_user(3)
    talk(explorer.session)
    choose(explorer, "dataset", "ratings ra")
    choose(explorer, "reranker", "xQuAD")
    pick(control(explorer, "smooth").stop, "no")
    export_tab(explorer).save.click()
    assert "data/explorer/state-1.json" in Path(explorer.status.value).as_posix()

    again = Explorer(config)
    press(again.visitor_tab.matches.children[4], "2")
    tab = export_tab(again)
    [label] = [label for label, path in tab.saved.options if path.name == "state-1.json"]
    assert re.match(r"\d\d \w+ \d\d:\d\d: ratings ra; 2 ratings", label)
    tab.saved.label = label
    tab.resume.click()
    assert again.session.state == explorer.session.state
    assert again.lists_tab.panes["reranked"].value == explorer.lists_tab.panes["reranked"].value
    assert list(kept_feedback(again).values()) == [2]
    assert "lists differ" not in again.status.value
    assert "lists differ" in Explorer(config, resume=explorer.save(), seed=1).status.value


def test_ratings_never_land_on_another_datasets_items(config):
    first = Explorer(ratings="ratings.csv", model=poprec.TopPop)
    press(first.visitor_tab.matches.children[0], "5")
    choose(first, "reranker", "xQuAD")
    Path("other").mkdir()
    pd.read_csv("ratings.csv", dtype=str)[5:].to_csv("other/ratings.csv", index=False)
    other = Explorer(ratings="other/ratings.csv", model=poprec.TopPop)
    assert not other.offer.children
    other.session.resume(first.save())
    assert other.session.state.reranker == "xQuAD" and not other.session.state.visit.feedback
    assert "Left out 1 of your ratings" in other.session.notice

    Path("ratings.csv").rename("other/moved.csv")
    moved = Explorer(ratings="other/moved.csv", model=poprec.TopPop)
    moved.offer.children[0].click()
    assert moved.session.state.visit.feedback == first.session.state.visit.feedback != {}


def rate_three(**data):
    """Returns the three items, which get 5, 4 and 3."""
    session = Explorer(model=poprec.TopPop, **data).session
    items = search(session, "")[:3]
    for item, rating in zip(items, (5, 4, 3), strict=True):
        session.give(item, rating)
    return items


def restored(**data):
    explorer = Explorer(model=poprec.TopPop, **data)
    for restore in explorer.offer.children:
        restore.click()
    return explorer


@pytest.mark.parametrize("titled", [{}, {"titles": "titles.csv"}], ids=["bare", "titled"])
@pytest.mark.parametrize("given_as", [str, poprec.read_ratings], ids=["file", "memory"])
def test_ratings_outlast_a_new_row(config, titled, given_as):
    def data():
        if given_as is str:
            return {"ratings": "ratings.csv"} | titled
        return {"ratings": given_as("ratings.csv", **titled)}

    items = rate_three(**data())
    with Path("ratings.csv").open("a") as file:
        file.write("999,0001,4,1700000000\n")
    expected = dict(zip(items, (5, 4, 3), strict=True))
    assert restored(**data()).session.view.state.visit.feedback == expected
    resumed = Explorer(**data(), model=poprec.TopPop, resume="data/explorer/autosave-1.json")
    assert resumed.session.view.state.visit.refined == expected


def test_a_rating_applies_where_the_id_the_title_and_the_scale_match(config):
    first, second, third = rate_three(ratings="ratings.csv", titles="titles.csv")
    frame = pd.read_csv("ratings.csv", dtype={"item": str})
    frame.assign(rating=2 * frame["rating"]).to_csv("ten.csv", index=False)
    for other in ({"ratings": "ten.csv", "scale": (1, 10)}, {"ratings": "clicks.csv"}):
        assert not Explorer(**other, titles="titles.csv", model=poprec.TopPop).offer.children

    titles = Path("titles.csv")
    titles.write_bytes(titles.read_bytes().replace(f'""{second}""'.encode(), b"Another"))
    frame[5:].to_csv("later.csv", index=False)
    explorer = restored(ratings="later.csv", titles="titles.csv")
    assert explorer.session.view.state.visit.feedback == {first: 5, third: 3}
    assert "Left out 1 of your ratings" in explorer.status.value


@pytest.mark.parametrize("changed", [False, True])
def test_restore_offers_and_opens_the_data_that_was_rated(explorer, config, changed):
    choose(explorer, "dataset", "clicks")
    talk(explorer.session)
    feedback = explorer.session.state.visit.feedback
    choose(explorer, "dataset", "ratings ra")
    with Path("clicks.csv").open("a") as file:
        file.write("999,0001\n" * changed)
    again = Explorer(config)
    assert "ratings ra; 0 ratings, 2 of other data" in export_tab(again).saved.label
    [restore] = again.offer.children
    assert restore.description.endswith("clicks; 2 ratings")
    restore.click()
    assert again.menus["dataset"].value == "clicks"
    assert again.session.view.state.visit.feedback == feedback


def test_restore_applies_what_it_can_and_names_the_rest():
    frame = synthetic.frame()
    late = frame.tail(9).assign(user=999, timestamp=frame["timestamp"].max() + 1)
    late["item"] = [*late["item"].iloc[1:], 777]
    ratings = poprec.Ratings(pd.concat([frame, late.drop_duplicates("item")]), titles={777: "New"})
    first = Session(Inputs(ratings=ratings, split="ra", model=poprec.TopPop), Path("out"))
    old = search(first, "")[0]
    first.pick_user(999)
    first.give(old, 5)
    first.give(777, 4)
    first.adjust("Balanced", weight=0.5)

    explorer = Explorer(ratings=ratings, split="time", model=poprec.TopPop, out="out")
    explorer.offer.children[0].click()
    view = explorer.session.view
    assert (view.state.visit.feedback, view.reranker.weight) == ({old: 5}, 0.5)
    assert "Left out, as not in this training set: user 999; New." in explorer.status.value
    assert explorer.session.state.visit == first.state.visit  # for the split where they apply


def kept_feedback(explorer):
    """What the file that the status line names holds."""
    name = re.search(r"kept in (\S+\.json)", explorer.status.value)[1]
    return states.read(explorer.session.out / name).state.visit.feedback


def test_ratings_are_saved_as_they_are_given_and_offered_back(explorer, config):
    assert not explorer.offer.children and not explorer.session.out.exists()
    talk(explorer.session)
    (explorer.session.out / "notes.json").write_text("[1]")
    assert not Explorer(ratings="clicks.csv").offer.children

    again = Explorer(config)
    [restore] = again.offer.children
    assert restore.description.endswith("ratings random; 2 ratings")
    restore.click()
    assert again.session.state == explorer.session.state and not again.offer.children

    for each, rating in ((again, "1"), (explorer, "2")):  # neither overwrites the other
        press(each.visitor_tab.matches.children[4], rating)
    saved = [each.state for each in states.saved_in(explorer.session.out)]
    assert len(saved) == 2 and again.session.state in saved and explorer.session.state in saved


def test_ratings_that_cannot_be_saved_stay_on_screen(config):
    explorer = Explorer(config, out="ratings.csv/states")
    press(explorer.visitor_tab.matches.children[0], "5")
    assert "Your ratings cannot be saved" in explorer.status.value
    explorer.visitor_tab.again.click()
    assert "problem" in explorer.status.value and explorer.session.state.visit.feedback


def test_start_again_twice_names_the_file_that_holds_the_ratings(explorer):
    for dataset in ("clicks", "ratings random"):
        choose(explorer, "dataset", dataset)
        talk(explorer.session)
    feedback = explorer.session.state.visit.feedback
    for _ in range(2):
        explorer.visitor_tab.again.click()
        assert kept_feedback(explorer) == feedback
    status = explorer.status.value
    press(explorer.visitor_tab.matches.children[3], "1")
    explorer.status.value = status
    assert kept_feedback(explorer) == feedback


@pytest.mark.parametrize("name", [f"explorer-{n}.json" for n in range(1, states.FORMAT + 1)])
def test_a_stored_state_resumes_and_a_newer_one_is_refused(config, name):
    session = Explorer(config, resume=STORED / name).session
    assert session.view.wording == "xQuAD (pool 30, weight 0.75, smooth yes)"
    assert [*session.state.visit.feedback.values()] == [5, 5, "not interested", "interested"]
    assert len(session.state.visit.refined) == 3 and "Left out" not in session.notice
    had_only_the_dialogue = session.state.switched_off == ["filling", "popularised"]
    assert had_only_the_dialogue == (name != "explorer-4.json")
    newer = json.loads((STORED / name).read_text()) | {"format": states.FORMAT + 1}
    Path("new.json").write_text(json.dumps(newer))
    with pytest.raises(DataError, match="Upgrade poprec"):
        Explorer(config, resume="new.json")


def test_a_state_of_format_1_keeps_the_pool_that_balanced_had(config):
    session = Explorer(config, resume=STORED / "explorer-1-balanced.json").session
    assert session.view.wording == "Balanced (pool 100, weight 0.5, window 1)"
    assert session.view.is_on_line and "lists differ" not in session.notice


def test_a_state_of_format_2_keeps_the_power_that_discounted_had(config):
    state = json.loads((STORED / "explorer-2.json").read_text())
    state["explorer"]["reranker"] = "Discounted"
    Path("old.json").write_text(json.dumps(state))
    assert Explorer(config, resume="old.json").session.view.reranker.power == 0.25


def test_saving_overwrites_nothing(session):
    first = session.save()
    assert session.save() == session.save(first) == first
    kept = first.read_bytes()
    session.adjust("PBSVD++", pool=50)
    assert session.save() != first
    with pytest.raises(SettingsError, match="already holds"):
        session.save(first)
    assert first.read_bytes() == kept


def test_an_export_holds_the_screen_with_its_settings(explorer, config):
    talk(explorer.session)
    send(control(explorer, "pool").typed, "37")
    earlier = Path("data/explorer/ratings-random-1/lists.csv")
    earlier.parent.mkdir(parents=True)
    earlier.write_text("mine")
    folder = explorer.export("ieee")
    assert (folder.name, earlier.read_text()) == ("ratings-random-2", "mine")

    for name in ("precision", "tradeoff"):
        assert 'width="252pt"' in (folder / f"{name}.svg").read_text()  # an IEEE column
        caption = (folder / f"{name}.tex").read_text()
        for words in (
            "pool 37, weight 1, window 1",
            "factors 18",
            "Liked test",
            "users with a liked test item",
            "one fitted model",
        ):
            assert words in caption
    lists = pd.read_csv(folder / "lists.csv", dtype={"item": str}).query("method == 'PBSVD++'")
    assert lists["item"].tolist() == explorer.session.view.listed
    assert lists["title"].tolist() == [
        "'" + title for title in titles(explorer.lists_tab.panes["reranked"])
    ]
    assert r"\$5 \& 100\%" in (folder / "lists.tex").read_text()
    answers = pd.read_csv(folder / "your_answers.csv", keep_default_na=False)
    assert answers["answer"].tolist() == ["", "", "not interested", "interested"]
    assert len(pd.read_csv(folder / "your_lists.csv")) == 30
    assert (folder / "reproduce.py").read_text() == explorer.code()
    assert Explorer(config, resume=folder / "state.json").code() == explorer.code()


def test_a_double_click_exports_once_and_the_script_runs(explorer):
    for _ in range(2):
        export_tab(explorer).export.click()
    [folder] = Path("data/explorer").iterdir()
    with chdir(folder), redirect_stdout(StringIO()) as output:
        runpy.run_path("reproduce.py")
    assert f"{explorer.session.view.after.point['ndcg']:.6f}" in output.getvalue()
    for plot in ("precision", "tradeoff"):
        assert (folder / f"reproduced_{plot}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("model", ["unfitted", "fitted", "outside"])
def test_the_script_runs_on_what_was_given_in_memory_and_the_export_holds_no_data(small, model):
    train, test = poprec.split(small, "latest")
    ease = poprec.EASE(500).fit(train)
    given = {
        "unfitted": {"ratings": small, "model": poprec.EASE(500)},
        "fitted": {"ratings": train, "test": test, "reranker": poprec.XQuAD(ease, weight=0.7)},
        "outside": {"model": poprec.Scores(ease.recommend(30)).fit(train), "test": test},
    }
    explorer = Explorer(**given[model])
    folder = explorer.export()
    with chdir(folder), redirect_stdout(StringIO()) as output:
        runpy.run_path("reproduce.py")
    assert f"{explorer.session.view.after.point['ndcg']:.6f}" in output.getvalue()
    assert not list(folder.rglob("*.npz"))


def test_the_script_names_the_classes_of_ones_own_that_it_needs(small):
    script = (
        Explorer(ratings=small, model=Rarest, reranker=LastFromTheTail).export() / "reproduce.py"
    )
    with pytest.raises(SystemExit, match="First define LastFromTheTail, Rarest, as you gave"):
        runpy.run_path(script)
    runpy.run_path(script, {"Rarest": Rarest, "LastFromTheTail": LastFromTheTail})
    assert Path("reproduced_tradeoff.pdf").exists()


def test_the_library_does_not_need_ipywidgets():
    script = "import sys; sys.modules['ipywidgets'] = None; import poprec; import poprec.explore"
    stopped = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert stopped.stderr.strip().endswith('pip install "poprec[lab]"')
