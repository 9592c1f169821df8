"""Comparison at equal bias, and the record of a study: grids, curves, times and its plan."""

import json
import time
from dataclasses import dataclass

import numpy as np
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import SettingsError
from poprec.files import checksum
from poprec.runs.sweeps import running
from ripening import Ripening

EQUAL_BIAS = poprec.Goal("ndcg", given={"aplt": 0.3})


@pytest.fixture(scope="module")
def clicks(ml_small):
    return poprec.split(ml_small.at_least(4).core(20).with_head(items=0.2), "random")


def test_a_goal_searches_between_the_points_of_a_coarse_grid(clicks):
    tuning = poprec.tune(poprec.Discounted(), clicks[0], {"power": [0, 1]}, metric=EQUAL_BIAS)
    trials = tuning.trials.set_index("power")
    assert trials["aplt"][1] > 0.8
    assert 0.3 <= trials["aplt"][tuning.best["power"]] < 0.33
    assert trials["ndcg"][tuning.best["power"]] == trials.query("aplt >= 0.3")["ndcg"].max()
    assert (tuning.edges, tuning.misses_level) == ([], False)


def test_a_level_may_be_a_highest_value_and_a_setting_a_count(clicks):
    model, grid = poprec.XQuAD(poprec.EASE(), weight=1), {"pool": [10, 200]}
    ends = (model.clone(pool=pool).fit(clicks[0]).recommend(10) for pool in grid["pool"])
    high, low = (poprec.popularity_bias(lists, clicks[0])["arp"] for lists in ends)
    goal = {"measure": "ndcg", "given": {"arp": (low + high) / 2}}
    tuning = poprec.tune(model, clicks[0], grid, metric=goal)
    assert 10 < tuning.best["pool"] < 200 and isinstance(tuning.best["pool"], int)
    assert tuning.trials.set_index("pool")["arp"][tuning.best["pool"]] <= (low + high) / 2
    assert poprec.popularity_bias(tuning.model.recommend(10), clicks[0])["arp"] <= (low + high) / 2


@pytest.mark.parametrize("at", [10, 30])
def test_the_table_shows_each_level_and_no_test_for_a_method_that_misses_it(clicks, at):
    methods = {
        "Discounted": poprec.Tuned(poprec.Discounted(), metric=EQUAL_BIAS),
        "xQuAD": {"method": "xQuAD", "model": "EASE", "tune": EQUAL_BIAS},
        "TopPop": {"method": "TopPop", "tune": EQUAL_BIAS},
    }
    table = poprec.compare(methods, *clicks, at=at, seeds=2, metrics=["ndcg"])
    rows = table.data.set_index(["metric", "method"])
    assert rows["value"]["aplt"][["Discounted", "xQuAD"]].between(0.29, 0.35).all()
    assert rows["p_value"]["ndcg"].notna().tolist() == [False, True, False]
    assert list(table.cells.index) == ["Discounted", "xQuAD", "TopPop†"]
    assert "with the level APLT ≥ 0.3" in table.caption and "† misses the level" in table.caption


def test_a_winner_keeps_its_level_and_the_reference_is_a_method_that_reaches_it(clicks):
    weak = poprec.tune(poprec.Discounted(), clicks[0], {"power": [0, 0.01]}, metric=EQUAL_BIAS)
    table = poprec.compare({"weak": weak.model, "EASE": "EASE", "TopPop": "TopPop"}, *clicks)
    assert list(table.cells.index) == ["weak†", "EASE", "TopPop"]
    assert set(table.data["reference"]) == {"EASE"} and "aplt" in table.data["metric"].tolist()
    assert "with the level" not in table.caption and "weak: tuned for APLT ≥ 0.3." in table.caption


def test_the_appendix_keeps_two_settings_of_one_name_and_survives_a_failed_seed(small):
    @dataclass
    class Frail(poprec.TopPop):
        seed: int = 0

        def score(self, users):
            return self.train.item_counts * (np.nan if self.seed == 1 else 1)

    inner = {"method": "xQuAD", "model": Frail, "grid": {"weight": [0.1, 0.2]}}
    method = {"method": "Calibrated", "model": inner, "grid": {"weight": [0.7, 0.8]}}
    table = poprec.run_trials([method], {"d": poprec.split(small)}, seeds=3).tuning().data
    assert table.set_index("setting")["grid"].to_dict() == {
        "model.weight": "0.1, 0.2",
        "weight": "0.7, 0.8",
    }
    assert table["winners by seed"].str.contains(", –, ").all()


@pytest.mark.parametrize("given", [{"aplt": 30}, {"popularity_lift": 0}, {"aplt": "x"}, 0.3])
def test_a_level_that_makes_no_sense_is_refused(given):
    with pytest.raises(SettingsError):
        poprec.Goal("ndcg", given=given)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    synthetic.frame(users=60).to_csv(folder / "log.csv", index=False)
    return folder


def plan_for(folder):
    methods = [
        "TopPop",
        {"method": "PureSVD", "grid": {"factors": [1, 2]}},
        {"method": "xQuAD", "model": "EASE", "weight": [0.2, 0.6]},
        {"method": "RP3beta", "grid": {"beta": [0, 0.5]}, "tune": "recall", "tuning": {"n": 5}},
    ]
    datasets = [{"ratings": folder / "log.csv", "split": "latest", "count": 3}]
    return {"datasets": datasets, "methods": methods, "seeds": 2, "notes": False, "figures": False}


@pytest.fixture(scope="module")
def report(folder):
    return poprec.sweep(plan_for(folder), folder / "first")


def test_the_appendix_has_each_grid_and_its_winners(report):
    row = report.tuning().data.set_index("method").loc["PureSVD"]
    chosen = report.rows.query("label == 'PureSVD'")
    assert row["grid"] == "1, 2"
    assert row["winners by seed"] == ", ".join(
        str(json.loads(t)["factors"]) for t in chosen["tuned"]
    )
    edges = (chosen["edges"] == "factors").sum()
    assert row["on an edge"] == (f"{edges} of 2" if edges else "no")
    assert "winners by seed" in (report.folder / "report.html").read_text(encoding="utf-8")
    assert (report.folder / "tuning.csv").read_text(encoding="utf-8") == report.tuning().to_csv()


def test_the_plan_in_the_folder_repeats_everything_but_the_times(report, folder):
    again = poprec.sweep(report.folder / "plan-as-run.json", folder / "again" / "first")
    numbers = report.rows.select_dtypes("number")
    assert numbers.equals(again.rows.select_dtypes("number"))
    provenance = json.loads((report.folder / "provenance.json").read_text())
    assert provenance["files"] == {"log.csv": [checksum(folder / "log.csv")]}
    assert str(folder) not in (report.folder / "plan-as-run.json").read_text(encoding="utf-8")

    poprec.sweep(plan_for(folder), folder / "other")
    for path in report.folder.rglob("*.*"):
        twin = folder / "other" / path.relative_to(report.folder)
        if "times" not in str(path.relative_to(folder)) and path.suffix != ".tex":
            assert path.read_bytes() == twin.read_bytes(), path.name


def test_times_count_each_step_where_it_belongs(small):
    class Slow(poprec.TopPop):
        def learn(self, train):
            time.sleep(0.05)

    methods = {"slow": Slow(), "over it": poprec.Tuned(poprec.XQuAD(Slow()), {"weight": [0, 1]})}
    times = poprec.run_trials(methods, {"d": poprec.split(small)}).times().data.set_index("method")
    assert times["tune (s)"]["slow"] == 0
    assert times["tune (s)"]["over it"] >= 0.05
    assert times["fit (s)"]["slow"] == times["fit (s)"]["over it"] >= 0.05


def test_without_notes_their_text_stays_as_a_comment(report):
    table = report.table()
    for text in (
        table.to_latex(),
        (report.folder / f"{next(iter(report.tables))}.tex").read_text(),
    ):
        [line] = [line for line in text.splitlines() if "95" in line and "intervals" in line]
        assert line.startswith("%") and r"\parbox" not in text
    assert r"\parbox" in table.to_latex(notes=True)
    assert "<!-- Significant" in table.to_markdown()


def test_a_label_and_a_note_say_only_what_their_rows_need(report):
    labels = ["TopPop", "PureSVD", "xQuAD (weight 0.2)", "xQuAD (weight 0.6)", "RP3beta"]
    assert list(report.table().cells.index) == labels
    assert "PureSVD: tuned. xQuAD: on EASE." in report.table().caption
    caption = report.sensitivity_chart("weight").caption
    assert "xQuAD: on EASE." in caption and "PureSVD" not in caption and "TopPop" not in caption


def test_a_note_names_the_dataset_on_which_the_seeds_do_not_reach_a_method(small):
    splits = {"fixed": poprec.split(small), "drawn": lambda seed: poprec.split(small, seed=seed)}
    caption = poprec.run_trials(["Random", "TopPop"], splits, seeds=2).table().caption
    assert "the seeds do not reach TopPop on fixed." in caption


def test_training_curves_come_from_the_runs_that_chose_the_epochs(small, tmp_path):
    plan = {"datasets": [small], "methods": [{"method": Ripening, "tune": True}], "seeds": 2}
    report = poprec.sweep(plan, tmp_path)
    table = report.training_chart().table
    for seed, rows in table.query("metric == 'ndcg'").groupby("seed"):
        best = rows.loc[rows["value"].idxmax()]
        assert best["chosen"] and rows["chosen"].sum() == 1
        assert best["epoch"] == json.loads(report.rows["tuned"][seed])["epochs"]
    losses = table.query("metric == 'loss'")
    np.testing.assert_allclose(losses["value"], 1 / losses["epoch"])
    assert [axes.get_title("left") for axes in report.training().axes] == [
        "Training loss",
        "Validation nDCG",
    ]
    assert list(tmp_path.glob("training-*.pdf"))
    with pytest.raises(SettingsError, match="early stopping"):
        poprec.run_trials(["TopPop"], {"d": poprec.split(small)}).training()


@pytest.mark.parametrize(
    "model",
    [
        poprec.BPR(factors=8, epochs=3),
        poprec.IALS(factors=8, epochs=3),
        poprec.PBSVDpp(poprec.SVDpp(epochs=3)),
        pytest.param(poprec.LightGCN(factors=8, epochs=3), marks=pytest.mark.torch),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_learning_curve_has_the_ndcg_of_a_fit_of_each_length(model, small):
    train, test = poprec.split(small)
    curve = poprec.learning_curve(model.clone(), train, test)
    fits = {str(epochs): model.clone(epochs=epochs) for epochs in (1, 2, 3)}
    assert curve["epoch"].tolist() == [1, 2, 3]
    np.testing.assert_allclose(
        curve["ndcg"], poprec.compare(fits, train, test, metrics=["ndcg"]).data["value"]
    )
    with pytest.raises(SettingsError, match="not trained in epochs"):
        poprec.learning_curve(poprec.EASE(), train, test)


def test_a_log_gets_lines_during_a_long_job(small, tmp_path, capsys, monkeypatch):
    class Slow(poprec.TopPop):
        def learn(self, train):
            time.sleep(0.3)

    monkeypatch.setattr(running, "LOG_SECONDS", 0.02)
    poprec.sweep({"datasets": [small], "methods": [Slow], "seeds": 1}, tmp_path, figures=False)
    assert "Now: Slow on synthetic, seed 0" in capsys.readouterr().out
