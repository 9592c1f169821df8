"""What a sweep reuses, and what becomes of its files when the plan changes."""

import json
import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.cli import main
from poprec.errors import SettingsError
from poprec.evaluation.tuning import Goal


@pytest.fixture
def plan(small):
    plan = {"datasets": [small], "methods": ["TopPop"], "metrics": ["ndcg"]}
    return plan | {"seeds": 1, "figures": False}


@pytest.fixture
def why(plan, tmp_path, capsys):
    """Sweeps one method, and gives the reason why it ran; nothing if it was reused."""

    def sweep(method, **changes):
        capsys.readouterr()
        assert "note" not in poprec.sweep(plan | {"methods": [method]} | changes, tmp_path).rows
        return "".join(re.findall(r"to run, as (.*?):", capsys.readouterr().out))

    return sweep


@dataclass
class Weighted(poprec.TopPop):
    weights: object = 1


def test_the_files_of_a_dropped_length_are_set_aside_with_their_version(plan, tmp_path):
    poprec.sweep(plan | {"at": [5, 10]}, tmp_path)
    (tmp_path / "table-mine.tex").write_text("mine")
    poprec.sweep(plan, tmp_path)
    assert {path.stem for path in tmp_path.glob("table-*")} == {
        "table-mine",
        "table-top10-synthetic-random",
    }
    [version] = tmp_path.glob("earlier/*")
    assert len(list(version.glob("table-top*"))) == 6
    assert set(pd.read_csv(version / "sweep.csv")["n"]) == {5, 10}
    assert version.name.endswith("at-5-10")


def test_a_run_folder_is_refused(plan, tmp_path):
    poprec.start("mine", ratings="insteval", out=tmp_path).finish("Found.")
    before = (tmp_path / "report.html").read_bytes()
    with pytest.raises(SettingsError, match="folder of its own"):
        poprec.sweep(plan, tmp_path)
    assert (tmp_path / "report.html").read_bytes() == before


def test_a_named_sweep_names_its_files(plan, tmp_path):
    [stem] = poprec.sweep(plan | {"name": "pilot"}, tmp_path).tables
    assert stem == "table-top10-synthetic-random-pilot"
    assert rf"\label{{tab:{stem}}}" in (tmp_path / f"{stem}.tex").read_text()


def test_two_sweeps_in_one_paper_keep_their_own_labels_and_figures(plan, tmp_path, program):
    for folder in ("one", "two"):
        poprec.sweep(plan | {"figures": True}, tmp_path / folder)
    inputs = "".join(rf"\input{{{p.parent.name}/{p.stem}}}" for p in tmp_path.glob("*/*.tex"))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\graphicspath{{one/}{two/}}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.check_output(command, cwd=tmp_path, text=True).replace("\n", "")
    assert sorted(re.findall(r"<\./(\w+)/tradeoff", log)) == ["one", "two"]
    labels = re.findall(r"\\newlabel\{(.*?)\}", (tmp_path / "paper.aux").read_text())
    assert len(set(labels)) == len(labels) == 4


def test_the_plan_in_the_folder_of_results_is_never_overwritten(tmp_path):
    synthetic.frame().to_csv(tmp_path / "ratings.csv", index=False)
    text = json.dumps({"datasets": ["ratings.csv"], "methods": ["TopPop"], "figures": False})
    (tmp_path / "sweep.json").write_text(text)
    for _ in range(2):
        assert main(["sweep", str(tmp_path / "sweep.json"), "--out", str(tmp_path)]) == 0
        assert (tmp_path / "sweep.json").read_text() == text


@pytest.mark.parametrize("name", ["sweep.csv", "table-top10-synthetic-random.tex"])
def test_a_file_that_poprec_did_not_write_is_never_overwritten(plan, tmp_path, name):
    (tmp_path / "jobs").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(SettingsError, match=name):
        poprec.sweep(plan, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_ones_own_code_runs_every_time_unless_it_has_a_version(why, tmp_path):
    def shortest(lists, validation, train):
        return -len(lists)

    for method in (
        {"method": f"{__name__}:Weighted"},
        {"method": "xQuAD", "model": Weighted},
        {"method": "MovieAvg", "tune": shortest},
        {"method": poprec.Scores(lambda train: poprec.TopPop().fit(train).recommend(10))},
    ):
        assert why(method) == why(method) == "your own code has no `version` in the plan"
        assert why(method | {"version": 1}) == "no result with these settings is stored"
        assert not why(method | {"version": 1})
        assert why(method | {"version": 2}) == "the version has changed"


def test_a_version_vouches_only_for_its_own_entry_settings_and_data(why):
    class Same(poprec.Reranker):
        def rerank(self, items, scores, profile, n):
            return poprec.ranked_by(scores)

    own = {"method": Weighted, "version": "a", "weights": np.ones((2, 2))}
    over = {"method": "xQuAD", "model": own}
    assert [bool(why(each)) for each in (own, own, over, over)] == [True, False, True, False]
    assert "no `version`" in why({"method": Same, "model": own})
    assert "version has changed" in why(over | {"model": own | {"version": "b"}})
    assert "these settings" in why(own | {"weights": np.eye(2)})
    assert "data" in why(own, datasets=[poprec.Ratings(synthetic.frame(seed=1))])


def test_functions_of_one_name_and_version_keep_their_own_results(plan, tmp_path):
    def scores_of(model):
        return poprec.Scores(lambda train: model.fit(train).recommend(10))

    models = {"A": poprec.TopPop(), "B": poprec.PureSVD()}
    methods = [{"method": scores_of(each), "name": k, "version": 1} for k, each in models.items()]
    assert poprec.sweep(plan | {"methods": methods}, tmp_path).rows["ndcg"].nunique() == 2


def test_built_in_methods_are_reused_until_poprec_changes(why, monkeypatch):
    for method in (poprec.XQuAD(poprec.EASE(5)), {"method": "MovieAvg", "tune": Goal("aplt")}):
        assert [bool(why(method)) for _ in range(2)] == [True, False]
    assert why(poprec.XQuAD(poprec.EASE(6)))
    monkeypatch.setattr("poprec.runs.sweeps.running.code_digest", lambda: "other")
    assert why(poprec.XQuAD(poprec.EASE(6))).startswith("poprec or")


def test_another_torch_reruns_only_the_jobs_that_use_it(why, monkeypatch):
    class Untrained(poprec.LightGCN):
        def require_torch(self):
            pass

        def learn(self, train):
            pass

        def score(self, users):
            return self.train.item_counts

    methods = {"method": "xQuAD", "model": Untrained, "version": 1}, "TopPop"
    installed = {"torch": "2.0"}
    monkeypatch.setattr("poprec.runs.provenance.version", lambda name: installed.get(name, "1"))
    assert [bool(why(each)) for each in methods * 2] == [True, True, False, False]
    installed["torch"] = "2.1"
    assert [bool(why(each)) for each in methods] == [True, False]


def test_a_figure_is_drawn_again_only_if_it_changes(plan, tmp_path, monkeypatch):
    drawn, export = [], poprec.report.figures.export
    monkeypatch.setattr(
        "poprec.report.figures.export", lambda *a, **k: drawn.append(export(*a, **k))
    )
    for changes, count in (({}, 1), ({"digits": 2}, 1), ({"at": [5]}, 2)):
        poprec.sweep(plan | {"figures": True} | changes, tmp_path)
        assert len(drawn) == count
    assert pd.read_csv(next(tmp_path.glob("tradeoff-*.csv")))["ndcg"].item() == pytest.approx(
        pd.read_csv(tmp_path / "sweep.csv")["ndcg"].item()
    )
