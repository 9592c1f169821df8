import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.cli import main
from poprec.errors import DataError, DivergenceError, SettingsError
from poprec.evaluation.tuning import Goal

PLAN = """
datasets = ["ratings.csv"]
splits = ["ra", { split = "latest", count = 2 }]
seeds = [0, 1]
at = [5, 10]
figures = false
methods = [
    "TopPop",
    { method = "PBSVD++", pool = [20, "all"], factors = 20 },
    { method = "EASE binary", tune = true },
]
"""

# Ends its worker, as the system does when memory runs out.
DYING = """
import os
import re
import poprec

class Dying(poprec.TopPop):
    def learn(self, train):
        if os.environ.get("IS_WORKER"):
            os._exit(137)
"""


@dataclass
class Rarer(poprec.Reranker):
    weight: float = 0.5
    grid: ClassVar = {"weight": [0, 0.3, 3]}

    def rerank(self, items, scores, profile, n):
        rarity = poprec.scaled(1 / self.train.item_counts[items])
        return poprec.ranked_by(poprec.scaled(scores) + self.weight * rarity)


def run(folder, dataset, *methods, **more):
    """A figure takes longer than a test's jobs, so few tests draw any."""
    plan = {"datasets": [dataset], "methods": list(methods), "seeds": 1, "figures": False}
    return poprec.sweep(plan | more, folder)


def table_of(plan, out, scheduler=None):
    return (poprec.sweep(plan, out, scheduler).folder / "sweep.csv").read_text()


@pytest.fixture
def plan(tmp_path):
    synthetic.frame().to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


def test_the_table_has_every_combination_with_the_librarys_numbers(plan, small, tmp_path):
    table = pd.read_csv(poprec.sweep(plan, tmp_path / "out").folder / "sweep.csv")
    assert (
        len(table.drop_duplicates(["split", "method", "settings", "seed", "n"]))
        == len(table)
        == 2 * 4 * 2 * 2
    )
    assert " ".join(table.columns[:8]) == "dataset split method settings seed tuned n precision"
    train, test = poprec.split(small, "latest", count=2)
    lists = poprec.PBSVDpp(poprec.SVDpp(20, seed=1), None).fit(train).recommend(10)
    row = (
        table[table["settings"] == '{"pool": null, "factors": 20}']
        .query("seed == 1 and n == 10")
        .iloc[-1]
    )
    assert row["ndcg"] == pytest.approx(poprec.evaluate(lists, test, 10, "liked")["ndcg"].item())
    assert row["gini"] == pytest.approx(poprec.popularity_bias(lists, train)["gini"])


def test_a_sweep_resumes_mends_damage_and_keeps_what_it_replaces(plan, tmp_path, capsys):
    plan.write_text(PLAN.replace(", tune = true", ""))
    out = tmp_path / "out"
    first = table_of(plan, out)
    gone, empty, cut, flipped, foreign = sorted(out.glob("jobs/*"))[:5]
    gone.unlink()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-20])
    content = bytearray(flipped.read_bytes())
    content[60] ^= 1
    flipped.write_bytes(content)
    pd.DataFrame({"x": [1]}).to_parquet(foreign)
    assert table_of(plan, out) == first
    said = capsys.readouterr().out
    assert "9 of 14 jobs are done" in said  # on ra, one job of TopPop or EASE serves both seeds
    assert "4 to run, as the stored result is damaged" in said
    assert not (out / "earlier").exists()

    edited = next(out.glob("table-*.tex"))
    edited.write_text("by hand")
    synthetic.frame(seed=1).to_csv(tmp_path / "ratings.csv", index=False)
    assert table_of(plan, out) != first
    said, [earlier] = capsys.readouterr().out, out.glob("earlier/*")
    assert said.startswith("0 of 14")
    assert str(earlier) in said
    assert (earlier / "sweep.csv").read_text() == first
    assert (earlier / edited.name).read_text() == "by hand"


def test_a_diverging_job_is_noted_and_the_rest_go_on(plan, tmp_path):
    plan.write_text(
        'datasets = ["ratings.csv"]\nseeds = 1\nfigures = false\n'
        'methods = [{method = "SVD++", learning_rate = [9, 0.01]}]'
    )
    table = pd.read_csv(poprec.sweep(plan, tmp_path / "out").folder / "sweep.csv")
    assert table["ndcg"].isna().tolist() == [True, False]
    assert "diverged" in table["note"][0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"TopPop"', '"Toppop"', "Unknown method"),
        ("factors", "factor", "PBSVD++: factor: there is no such"),
        ("seeds", "seed", "seed: there is no such"),
        ("seeds = [0, 1]", "seeds = 1000000000", "1,000,000,000 jobs or more, and the limit is"),
        ("seeds = [0, 1]", "seeds = 20000", "160,000 jobs or more, and the limit is 100,000"),
        ("factors = 20", ", ".join(f"{a} = {[*range(99)]}" for a in "abcde"), "the limit is"),
        ("factors = 20", 'model = "TopPop"', "scores in stars"),
        ("tune = true", 'model = "TopPop"', "not a re-ranker"),
        ("tune = true", 'tune = "best"', "Unknown metric"),
        ("at =", 'metrics = ["NDCG"]\nat =', "Unknown metric 'NDCG'"),
        ("at =", 'reference = "Top"\nat =', "The reference 'Top'"),
        ("at =", 'groups = "age"\nat =', "no user attribute"),
        ("tune = true", "grid = { lambda = [1, 2] }", "lambda: there is no such"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_found_before_any_job(plan, tmp_path, capsys, old, new, message):
    plan.write_text(PLAN.replace(old, new))
    assert main(["sweep", str(plan), "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_report_has_intervals_and_tests_over_seeds(small, tmp_path):
    rarer = {"method": Rarer, "name": "<R&D>", "model": "PureSVD", "weight": [0.3, 3]}
    pools = {"method": "xQuAD", "model": "PureSVD", "pool": [20, 30], "weight": [0.1, 0.9]}
    more = {"seeds": 4, "metrics": ["ndcg", "aplt"], "figures": True}
    report = run(tmp_path, small, "PureSVD", pools, rarer, **more)
    label, rows = "<R&D> (weight 3)", report.rows
    table = report.tables["table-top10-synthetic-random"]
    row = table.data.set_index(["method", "metric"]).loc[label, "aplt"]
    assert row["value"] == pytest.approx(rows["aplt"][rows["label"] == label].mean())
    interval = [row["low"], row["high"]]
    assert interval[0] < row["value"] < interval[1]
    assert "Seeds 0 to 3" in table.caption
    assert table.cells["aplt"][label].mark == "+"

    drawn = pd.read_csv(tmp_path / "tradeoff-synthetic-random.csv")
    assert drawn["method"].factorize()[0].tolist() == [0, 1, 1, 2, 2, 3, 3]  # the lines
    assert (tmp_path / "sensitivity-weight-synthetic-random.pdf").exists()
    assert drawn[["aplt_low", "aplt_high"]].iloc[-1].tolist() == pytest.approx(interval)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;R&amp;D&gt;" in page
    assert "<R&D>" not in page
    links = [part.partition('"')[0] for part in page.split('href="')[1:]]
    assert len([link for link in links if (tmp_path / link).is_file()]) >= 13


def test_seeds_that_change_nothing_add_no_evidence(small, tmp_path):
    report = run(tmp_path, small, "TopPop", "PureSVD", splits=["ra"], seeds=[0, 1, 1, 2])
    assert len(report.rows) == 6
    methods = {"TopPop": poprec.TopPop(), "PureSVD": poprec.PureSVD()}
    once = poprec.compare(methods, *poprec.split(small, "ra"), metrics=report.metrics)
    columns = ["value", "low", "high", "p_value"]
    pd.testing.assert_frame_equal(report.table().data[columns], once.data[columns])


def test_the_report_sets_datasets_side_by_side(small, tmp_path):
    other = poprec.Ratings(synthetic.frame(seed=1), name="B & C")
    plan = {
        "datasets": [small, other],
        "methods": ["TopPop", "PureSVD"],
        "metrics": ["ndcg", "arp"],
        "seeds": 1,
    }
    report = poprec.sweep(plan, tmp_path, figures=False)
    assert not list(tmp_path.glob("*.pdf"))
    table = report.table()
    assert list(table.cells) == [
        "method",
        *((name, metric) for name in ("synthetic", "B & C") for metric in ("ndcg", "arp")),
    ]
    assert r"\multicolumn{2}{c}{B \& C}" in table.to_latex()
    assert "| B &amp; C: nDCG |" in table.to_markdown()
    assert (tmp_path / "datasets-top10.tex").exists()
    assert len(report.tradeoff().axes) == 2
    assert report.differences().axes


def test_each_reranker_is_tested_against_its_own_model(small, tmp_path):
    rerankers = {"method": "xQuAD", "model": ["PureSVD", "EASE binary"], "weight": 0}
    report = run(tmp_path, small, "TopPop", "PureSVD", rerankers, reference="model")
    rows = report.table().data.query("metric == 'ndcg'").set_index("method")
    assert rows["reference"].to_dict() == {
        "TopPop": "TopPop",
        "PureSVD": "TopPop",
        "xQuAD (on PureSVD)": "PureSVD",
        "EASE binary": "TopPop",
        "xQuAD (on EASE binary)": "EASE binary",
    }
    assert (rows["difference"] == 0).tolist() == [True, False, True, False, True]


def test_a_plan_takes_groups_a_grid_and_a_metric_of_ones_own(small, tmp_path):
    def first_item(lists, test, train):
        return lists.groupby("user")["item"].first().astype(float)

    method = {"method": "PureSVD", "grid": {"factors": [2, 7]}}
    more = {"groups": "head", "item_groups": "head", "metrics": ["ndcg", first_item], "seeds": 3}
    report = run(tmp_path, small, "TopPop", method, **more)
    assert {json.loads(each)["factors"] for each in report.rows["tuned"][3:]} <= {2, 7}
    assert report.rows["first_item"].notna().all()
    groups = report.by_user_group().data["group"].unique().tolist()
    assert groups == ["niche", "mixed", "mainstream", "gap", "gap in gain"]
    items = pd.read_csv(tmp_path / "items-top10-synthetic-random.csv")
    assert items["group"].unique().tolist() == ["all items", "head", "tail"]


def test_a_name_and_its_class_tune_alike_and_only_what_was_tuned_says_so(small, tmp_path):
    methods = ["Calibrated", poprec.CalibratedPopularity, "TopPop", "Random"]
    entries = [{"method": each, "tune": True} for each in methods]
    rows = run(tmp_path, small, *entries, {"method": "PureSVD", "factors": 3, "tune": True}).rows
    assert rows["tuned"][0] == rows["tuned"][1] != ""
    assert rows["tuned"].tolist()[2:] == ["", "", ""]


def test_a_job_that_cannot_run_spoils_none_that_shares_its_fit(small, tmp_path, capsys):
    rows = run(tmp_path, small, "SVD++", {"method": "PBSVD++", "by": "age"}).rows
    assert rows["ndcg"].isna().tolist() == [False, True]
    assert "no attribute 'age'" in capsys.readouterr().out


def test_fixed_settings_are_not_tuned(small, tmp_path):
    rows = run(tmp_path, small, {"method": "PBSVD++", "pool": 30, "epochs": 2, "tune": True}).rows
    assert json.loads(rows["tuned"][0]).keys() == {
        "factors",
        "learning_rate",
        "initial_sd",
        "weight",
    }


def test_a_caption_counts_the_users_who_were_tested(tmp_path):
    frame = synthetic.frame()
    frame.loc[frame["user"] < 110, "timestamp"] = frame["timestamp"].min()
    frame.loc[frame["user"] > 135, "timestamp"] = frame["timestamp"].max()
    frame.loc[frame["user"] == 120, "item"] += 1000
    ratings = poprec.Ratings(frame)
    train, test = poprec.split(ratings, "time")
    unseen = len(set(test.items.ids) - set(train.items.ids))
    caption = run(tmp_path, ratings, "TopPop", splits=["time"]).table().caption
    assert f"{len(test.users)} of 36 training users tested" in caption
    assert "no training rating: 4" in caption
    assert unseen > 0
    assert f"{unseen} of {len(test.items)} test items not in training" in caption


def test_variants_share_the_fit_of_their_base_and_equal_separate_fits(small, tmp_path, monkeypatch):
    fits, learn = [], poprec.SVDpp.learn
    monkeypatch.setattr(poprec.SVDpp, "learn", lambda *args: (fits.append(1), learn(*args)))
    rows = run(
        tmp_path,
        small,
        {"method": "PBSVD++", "pool": [20, "all"], "factors": 4},
        "TopPop",
        {"method": "SVD++", "factors": 4},
        {"method": Rarer(poprec.SVDpp(4)), "weight": np.linspace(0.1, 0.3, 3)},
        seeds=[0, 7],
    ).rows
    assert len(fits) == 2
    train, test = poprec.split(small, seed=7)
    lists = Rarer(poprec.SVDpp(4, seed=7), weight=0.3).fit(train).recommend(10)
    assert rows["label"].iloc[-1] == "Rarer (weight 0.3)"
    assert rows["ndcg"].iloc[-1] == poprec.evaluate(lists, test, 10, "liked")["ndcg"].item()


def test_a_class_of_ones_own_is_tuned_for_a_goal_on_a_tuned_base(small, tmp_path):
    base = {"method": "PureSVD", "tune": True}
    goals = [True, {"measure": "aplt", "within": 1}]
    rows = run(tmp_path, small, *({"method": Rarer, "model": base, "tune": g} for g in goals)).rows
    train = poprec.split(small)[0]
    svd = poprec.tune(poprec.PureSVD(), train)
    for tuned, metric in zip(rows["tuned"], ["ndcg", Goal("aplt", 1)], strict=True):
        assert (
            json.loads(tuned) == svd.best | poprec.tune(Rarer(svd.model), train, metric=metric).best
        )
    assert json.loads(rows["tuned"][1])["weight"] == 3


def test_a_caption_says_which_ratings_were_kept(plan, tmp_path):
    kept = {"ratings": tmp_path / "ratings.csv", "at_least": 4, "core": 2, "users": 9}
    [table] = run(tmp_path, kept, "TopPop").tables.values()
    assert "(kept: ratings of 4 or more" in table.caption
    assert "9 users tested" in table.caption


def test_two_models_may_not_share_a_name(small, tmp_path):
    with pytest.raises(SettingsError, match="both called 'EASE'"):
        run(tmp_path, small, poprec.EASE(5), poprec.EASE(50))


def test_outside_scores_serve_only_the_split_that_they_were_made_for(small, tmp_path):
    parts, file = poprec.split(small), tmp_path / "outside.run"
    retrained = poprec.Scores(lambda train: poprec.PureSVD().fit(train).recommend(30))
    rarer = {"method": Rarer, "model": ["PureSVD", retrained], "pool": 30}
    ndcg = run(tmp_path, small, rarer, seeds=2).rows["ndcg"].tolist()
    assert ndcg[2:] == pytest.approx(ndcg[:2])

    poprec.write_trec(poprec.PureSVD().fit(parts[0]).recommend(30), file)
    over_file = rarer | {"model": {"scores": file}}
    for dataset in (parts, small):  # with the default seeds, which then share one split
        plan = {"datasets": [dataset], "methods": [{"scores": file}, over_file, "Random"]}
        report = poprec.sweep(plan | {"reference": "model"}, tmp_path, figures=False)
        assert report.rows["ndcg"].tolist()[5:10] == pytest.approx(5 * ndcg[:1])
        assert report.rows["ndcg"][10:].nunique() > 1
        assert "seeds share one split" in report.table().caption
    with pytest.raises(SettingsError, match="tested on two splits"):
        run(tmp_path, small, {"scores": file}, splits=["random", "ra"])
    with pytest.raises(SettingsError, match="cannot be tuned on fixed scores"):
        run(tmp_path, small, {"method": Rarer(poprec.Scores(file)), "tune": True})
    with pytest.raises(DataError, match=r"absent\.run"):
        run(tmp_path, small, {"scores": tmp_path / "absent.run"})

    poprec.write_trec(poprec.TopPop().fit(parts[0]).recommend(10), file)
    assert run(tmp_path, small, {"scores": file}).rows["ndcg"].item() != report.rows["ndcg"][0]


def test_scores_from_another_split_never_get_a_number(small, tmp_path):
    file = tmp_path / "outside.run"
    poprec.write_trec(poprec.PureSVD().fit(poprec.split(small, seed=9)[0]).recommend(10), file)
    for _ in range(2):
        table = run(tmp_path, small, "TopPop", {"scores": file}).table()
        assert set(table.data["method"]) == {"TopPop"}
        assert "Scores was left out: Its scores come from another split" in table.caption


def test_a_failure_names_a_user_only_on_the_console(tmp_path, capsys):
    def failing(error):
        def scores(train):
            raise error(f"No vector for {train.users.ids[0]}")

        return {"method": poprec.Scores(scores), "name": error.__name__}

    frame = synthetic.frame().assign(user=lambda frame: "person" + frame["user"].astype(str))
    frame.to_csv(tmp_path / "log.csv", index=False)
    dataset = {"ratings": tmp_path / "log.csv", "missing_users": "person101"}
    run(tmp_path / "out", dataset, "TopPop", *map(failing, [DataError, DivergenceError]))
    assert "DataError; DivergenceError failed on log: No vector for p" in capsys.readouterr().out
    assert "It diverged" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if re.search(rb"person\d", path.read_bytes())]


def test_the_callers_ratings_are_left_alone(small, tmp_path):
    train, test = poprec.split(small, "ra")
    before = dict(train.notes), train.checksum()
    dataset = {"ratings": train, "test": test, "validation": "latest"}
    for given, kind in (((train, test), "random"), (dataset, "latest")):
        rows = run(tmp_path, given, {"method": "MovieAvg", "tune": True}).rows
        assert rows["validation"].item().startswith(kind)
        assert (train.notes, train.checksum()) == before
    with pytest.raises(SettingsError, match="also in the validation set"):
        run(tmp_path, dataset | {"validation": test}, "TopPop")


def test_later_ratings_do_not_choose_the_core_of_a_split_in_time(tmp_path):
    frame = synthetic.frame(users=90)
    cut = float(frame["timestamp"].median())
    is_kept = (frame["timestamp"] < cut) | (frame.index % 4 == 0)
    trained_on = []
    for rows in (frame, frame[is_kept]):
        rows.to_csv(tmp_path / "log.csv", index=False)
        dataset = {"ratings": tmp_path / "log.csv", "core": 6}
        report = run(tmp_path, dataset, "TopPop", splits=[{"split": "time", "cut": cut}])
        trained_on.append(report.results.splits["log"][0].to_frame())
    pd.testing.assert_frame_equal(*trained_on)


def test_the_seed_reaches_a_function_and_a_random_state(small, tmp_path):
    seen = []

    def scores(train, seed):
        seen.append(seed)
        return poprec.TopPop().fit(train).recommend(10)

    @dataclass
    class Learner(poprec.TopPop):
        random_state: int = 42

        def learn(self, train):
            seen.append(self.random_state)
            super().learn(train)

    plan = {"datasets": [poprec.split(small)], "methods": [poprec.Scores(scores), Learner]}
    poprec.sweep(plan, tmp_path, figures=False)
    assert seen == 2 * [0, 1, 2, 3, 4]


def test_tuning_asks_before_any_job_if_the_test_set_is_unlike_a_random_one(tmp_path, capsys):
    ratings = synthetic.ratings(users=150)
    rare = ratings.item_counts[ratings.item_rows] <= np.median(ratings.item_counts)
    held = rare & (np.arange(len(ratings)) % 4 == 0)
    files = {"ratings": tmp_path / "train.csv", "test": tmp_path / "test.csv"}
    for path, rows in zip(files.values(), [~held, held], strict=True):
        ratings.subset(rows).to_frame().to_csv(path, index=False)
    methods = "TopPop", {"method": "PureSVD", "grid": {"factors": [2, 3]}}
    with pytest.raises(SettingsError, match="Say how to cut it"):
        run(tmp_path / "out", files, *methods)
    assert not (tmp_path / "out").exists()

    for kind in ("uniform", "random"):
        rows = run(tmp_path / "out", files | {"validation": kind}, *methods).rows
        assert capsys.readouterr().out.startswith("0 of 2 jobs")
        assert rows["validation"][1].startswith(kind)
        page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        assert f"Validation set of train: {kind}" in page
        assert "edge of their grid: PureSVD (factors)" in page


def test_a_datasets_tests_are_one_family_in_every_file(small, tmp_path):
    other = poprec.Ratings(synthetic.frame(seed=1), name="other")
    plan = {"datasets": [small, other], "methods": ["TopPop", "PureSVD", "MovieAvg"], "seeds": 3}
    report = poprec.sweep(plan, tmp_path, figures=False)
    keys = ["dataset", "method", "metric"]
    alone = pd.concat(map(pd.read_csv, tmp_path.glob("table-*.csv"))).set_index(keys)["p_adjusted"]
    assert alone.between(1e-6, 0.99).sum() > 3
    for table in (pd.read_csv(tmp_path / "datasets-top10.csv"), report.differences_chart().table):
        shown = table.set_index(keys)["p_adjusted"]
        assert shown.tolist() == pytest.approx(alone[shown.index].tolist(), nan_ok=True)


def test_a_default_sweep_of_equal_models_rarely_has_a_mark(tmp_path):
    @dataclass
    class Restarted(poprec.SVDpp):
        start: int = 0

        def seeded(self, seed):
            return self.clone(seed=100 * self.start + seed)

    def has_mark(first):
        methods = [{"method": Restarted(8, epochs=3), "start": range(first, first + 3)}]
        plan = {"datasets": [synthetic.ratings(users=150)], "methods": methods}
        data = poprec.sweep(plan, tmp_path / str(first), figures=False).table().data
        assert data["p_value"].notna().sum() >= 8
        return (data["p_adjusted"] < 0.05).any()

    assert sum(map(has_mark, range(0, 18, 3))) <= 1


def test_a_name_is_the_label_and_the_note_has_the_rest(small, tmp_path):
    base = {"method": "PureSVD", "factors": 3}
    ours = {"method": "Discounted", "name": "Ours", "model": base, "power": 0.2}
    several = {"method": "xQuAD", "name": "X", "model": "TopPop", "pool": 20, "weight": [0.1, 0.9]}
    own = f"{__name__}:Rarer"
    methods = ours, several, {"method": own, "model": "TopPop"}
    report = run(tmp_path, small, *methods, reference=f"{own} (on TopPop)", digits=5)
    table = report.table()
    assert list(table.cells.index) == [
        "Ours",
        "X (weight 0.1)",
        "X (weight 0.9)",
        "Rarer",
    ]
    assert set(table.data["reference"]) == {"Rarer"}
    assert "Rarer: on TopPop." in table.caption
    assert "Ours: Discounted, on PureSVD, power 0.2, model.factors 3." in table.caption
    assert "X: xQuAD, on TopPop, pool 20." in table.caption
    saved = (tmp_path / "table-top10-synthetic-random.md").read_text(encoding="utf-8")
    assert f"{table.data['value'][0]:.5f}" in saved


def test_lack_of_memory_or_of_ratings_is_noted(tmp_path):
    class Hungry(poprec.TopPop):
        def recommend(self, *_):
            raise MemoryError

    clicks = poprec.Ratings(synthetic.frame(), implicit=True)
    [table] = run(tmp_path, clicks, Hungry, "PBSVD++", "TopPop").tables.values()
    assert set(table.data["method"]) == {"TopPop"}
    for note in (
        "Hungry was left out: Memory ran out",
        "PBSVD++ was left out: It needs ratings",
        "share was left out: it needs",
    ):
        assert note in table.caption
    with pytest.raises(poprec.errors.DataError, match=r"No job could run.*Memory ran out"):
        run(tmp_path, clicks, Hungry)
    assert pd.read_csv(tmp_path / "sweep.csv")["method"].iloc[-1] == "TopPop"  # the last report


def test_the_command_finds_a_module_beside_the_plan_and_tunes_for_its_metric(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    synthetic.frame().to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "beside_the_plan.py").write_text(
        "def fame(lists, test, train):\n"
        "    return train.item_counts[train.items.rows(lists['item'])].mean()\n"
        "fame.higher_is_better = False\n"
    )
    (tmp_path / "plan.toml").write_text(
        """datasets = ["ratings.csv"]
        seeds = 1
        figures = false
        [[methods]]
        method = "Discounted"
        model = "TopPop"
        grid = { power = [0, 2] }
        tune = "beside_the_plan:fame"
        """
    )
    assert main(["sweep", str(tmp_path / "plan.toml"), "--out", str(tmp_path / "out")]) == 0
    assert json.loads(pd.read_csv(tmp_path / "out/sweep.csv")["tuned"].item()) == {"power": 2}


def test_a_dask_cluster_gives_the_local_table_and_a_note_for_a_job_that_kills(
    small, tmp_path, monkeypatch
):
    pytest.importorskip("distributed")
    (tmp_path / "dying.py").write_text(DYING)
    monkeypatch.syspath_prepend(tmp_path)
    methods = ["PureSVD", "TopPop", "dying:Dying", "PBSVD++", "SVD++"]
    plan = {"datasets": [small], "methods": methods, "seeds": 1, "figures": False}
    local = poprec.sweep(plan, tmp_path / "local").rows

    with ExitStack() as stack:
        contact = tmp_path / "scheduler.json"
        variables = {
            "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
            "IS_WORKER": "1",
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0",
        }
        for arguments in (["scheduler", "--port", "0"], ["worker", "--nthreads", "1"]):
            command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", contact]
            command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            process = subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables)
            stack.enter_context(process)
            stack.callback(process.terminate)
        deadline = time.monotonic() + 90
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        rows = poprec.sweep(plan, tmp_path / "cluster", address).rows

    assert rows["note"].notna().tolist() == [False, False, True, False, False]
    assert "Memory ran out" in rows["note"][2]
    pd.testing.assert_frame_equal(rows[local.columns].drop(2), local.drop(2), check_dtype=False)


def test_a_split_that_the_data_does_not_allow_is_noted(plan, tmp_path):
    synthetic.frame().drop(columns="timestamp").to_csv(tmp_path / "ratings.csv", index=False)
    table = pd.read_csv(poprec.sweep(plan, tmp_path / "out").folder / "sweep.csv")
    assert (table["note"].notna() == (table["split"] != "ra")).all()


def test_a_setting_that_was_not_declared_is_explained(small, tmp_path):
    class Undeclared(poprec.Reranker):
        weight = 0.5

    plan = {"datasets": [small], "methods": [{"method": Undeclared, "weight": 1}]}
    with pytest.raises(SettingsError, match="needs @dataclass and a type"):
        poprec.sweep(plan, tmp_path)


def test_a_sweep_without_torch_says_what_to_install_before_any_job(small, tmp_path, monkeypatch):
    monkeypatch.setattr("poprec.models.factors.lightgcn.find_spec", lambda name: None)
    with pytest.raises(SettingsError, match=r"poprec\[torch\]"):
        run(tmp_path / "out", small, "TopPop", {"method": "Discounted", "model": "IPS"})
    assert not (tmp_path / "out").exists()


def test_a_job_that_its_settings_stop_leaves_the_others_their_results(small, tmp_path, capsys):
    class Negative(poprec.Recommender):
        def score(self, users):
            return -1.0 / self.train.item_counts

    methods = Negative, {"method": "Discounted", "model": Negative}, "TopPop"
    rows = run(tmp_path, small, *methods).rows
    assert rows["ndcg"].notna().tolist() == [True, False, True]
    assert rows["note"].notna().tolist() == [False, True, False]
    assert "changes only positive scores" in capsys.readouterr().out


def test_digits_that_no_table_takes_are_refused_before_any_job(small, tmp_path):
    with pytest.raises(SettingsError, match="digits"):
        run(tmp_path / "out", small, "TopPop", digits=0)
    assert not (tmp_path / "out").exists()


def test_a_winner_of_tune_is_chosen_anew_on_each_split(small, tmp_path):
    grid = {"factors": [2, 5]}
    winner = poprec.tune(poprec.PureSVD(), small, grid).model  # has seen every test rating
    in_plan = {"method": "PureSVD", "grid": grid}
    methods = [
        {"method": winner, "name": "winner"},
        {"method": poprec.XQuAD(winner), "name": "around the winner"},
        {"method": "xQuAD", "model": winner, "name": "on the winner"},
        in_plan | {"name": "in the plan"},
        {"method": winner.clone(), "name": "fixed"},
    ]
    plan = {"datasets": [small], "methods": methods, "seeds": 2, "figures": False}
    tuned = poprec.sweep(plan, tmp_path).rows.groupby("label")["tuned"].agg(list)
    assert tuned.pop("fixed") == ["", ""]
    assert all(tuned["in the plan"])
    assert tuned.tolist() == 4 * [tuned["in the plan"]]


def test_a_tradeoff_needs_two_metrics(small, tmp_path):
    plan = {"datasets": [small], "methods": ["TopPop"], "tradeoff": ["ndcg", "ndcg"]}
    with pytest.raises(SettingsError, match="two different metrics"):
        poprec.sweep(plan, tmp_path)
