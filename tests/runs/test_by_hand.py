"""Notebooks as a person runs them: cell by cell, more than once, and side by side."""

import ast
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import papermill
import pytest
from IPython import InteractiveShell
from traitlets.config import Config

import poprec
import synthetic_ratings as synthetic
from by_hand import code_of
from poprec.cli import main
from poprec.errors import NeedsRatingsError, SettingsError
from poprec.runs.notebooks import SUITE, notebook_path, set_parameters
from poprec.runs.settings import PARAMETERS, resolve
from poprec.runs.store import default_folder

TABLE = pd.DataFrame({"dataset": ["a"], "better": [9], "worse": [1], "equal": [90]})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    synthetic.frame().to_csv("ratings.csv", index=False)
    return tmp_path


def start(name, **settings):
    return poprec.start(name, **{"ratings": "ratings.csv"} | settings)


def exports(folder):
    paths = [*folder.glob("figures/*"), *folder.glob("results/*"), folder / "report.html"]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture
def cell():
    """Runs code as a cell of IPython does, and raises its error."""
    main_module = sys.modules["__main__"]
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))

    def run(*sources):
        for source in sources:
            shell.run_cell(source, silent=False).raise_error()
        return shell.user_ns

    run("import pandas as pd, poprec")
    yield run
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main_module


def test_a_notebook_mixes_no_settings_and_leaves_the_users_variables_alone(cell, here):
    parameters, start, *rest = code_of(notebook_path("03_pbsvdpp"))
    parameters += '\nratings = "ratings.csv"; pool = "all"; epochs = 2.0'
    [export] = [source for source in rest if "run.show(" in source]
    [finish] = [source for source in rest if "run.finish(" in source]
    folder = cell(parameters, start, *rest)["run"].folder
    first = exports(folder)

    cell("for window in (2, 3): pass", "ratings = train.to_frame(); loss = 'bpr'; pi = 3.14")
    cell("old = run.table('overlap')", export, finish, start.replace("=ratings", "='ratings.csv'"))
    cell("baseline = 'mahout'", parameters, start, export)
    assert exports(folder) == first
    assert not (folder / "earlier").exists()

    variables = cell(parameters + "; factors = 4", start)
    assert "4 factors" in (cell(export)["run"].folder / "results/overlap.md").read_text()
    cell(finish, "run.show('both', pd.concat([old, run.table('overlap')]))")
    assert (len(variables["run"].table("both")), variables["pi"]) == (2, 3.14)
    assert exports(folder) == first


def test_a_result_is_remembered_for_one_run_and_until_what_it_uses_is_edited(cell):
    helper = "def scaled(x): return [x * FACTOR for _ in 'a'][0]"
    slow = "@poprec.per_run\ndef slow(run, x): print(x, file=LOG); return pd.Series([scaled(x)])"
    new_run = "run = poprec.start('mine', ratings='ratings.csv')"
    cell("import gc, io, weakref; LOG = io.StringIO(); FACTOR = 2", helper, slow, new_run)

    def after(*sources):
        variables = cell(*sources, "values = [slow(run, x).item() for x in (1, 1, 3)]")
        return variables["values"], len(variables["LOG"].getvalue().split())

    assert after() == ([2, 2, 6], 2)
    assert after("other = 1; x = 5") == ([2, 2, 6], 2)
    assert after("FACTOR = 10") == ([10, 10, 30], 4)
    assert after("def scaled(x): return -x") == ([-1, -1, -3], 6)
    assert after("old = weakref.ref(slow(run, 1))", new_run) == ([-1, -1, -3], 8)
    assert cell("gc.collect();")["old"]() is None


START = "run = poprec.start('mine', ratings='ratings.csv', out='run', {})"
COMPUTE = "table = pd.DataFrame({'used': [run.own.get('alpha')]})"
EXPORT = "run.show('table', table);"


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("", "own={'alpha': 2}", "no alpha"),
        ("own={'alpha': 1}", "own={'alpha': 2}", "alpha = 1"),
        ("factors=8", "factors=9, own={'alpha': 2}", "factors = 8"),
    ],
)
def test_an_old_table_is_not_exported_under_a_new_value(cell, before, after, message):
    cell(START.format(before), COMPUTE, EXPORT, "run.show('other', table);")
    cell("old = run.table('table')", START.format(after))
    for export in (EXPORT, "run.show('old', old);"):
        with pytest.raises(SettingsError, match=f"made with {message}"):
            cell(export)
    cell(COMPUTE, EXPORT)
    assert poprec.Run("run").table("table")["used"].item() == 2
    assert {path.stem for path in Path("run/results").iterdir()} == {"table"}


def test_results_carry_their_settings_and_data_before_any_export():
    run = start("mine", out="run")
    results = run.trials({"TopPop": poprec.TopPop()}, run.data.splits(), metrics="ndcg")
    start("mine", out="run", style="ieee").show("rows", results.rows, of=results)
    with pytest.raises(SettingsError, match="made with seed = 0"):
        start("mine", seed=1).show("rows", results.rows, of={"a": [results]})
    synthetic.frame()[1:].to_csv("ratings.csv", index=False)
    run = start("mine", out="run")
    with pytest.raises(SettingsError, match="made with other data"):
        run.finish("Found.", of=results)
    with pytest.raises(SettingsError, match="data has changed"):
        run.table("rows")


def test_a_released_notebook_runs_beside_variables_of_the_users_own():
    parameters, *rest = code_of(Path(__file__).parents[1] / "stored/05_figures-0.3.ipynb")
    variables = {"loss": "bpr", "period": 0.5, "rounds": 7}
    exec(parameters + "\nratings = 'ratings.csv'; seeds = 2; both_baselines = False", variables)
    for source in rest:
        exec(source, variables)
    run = variables["run"]
    assert (run.settings.rounds, run.settings.period, variables["loss"]) == (7, 0.1, "bpr")
    assert (run.folder / "figures/fig2.pdf").exists()


def test_a_setting_of_one_notebook_leaves_the_others_and_the_folder_alone():
    first = start("01_data_prep")
    first.show("counts", TABLE)
    for loss in (0.1, 0.2):
        start("07_long_tail", loss=loss).show(f"cost_{round(10 * loss)}", TABLE)
    start("01_data_prep", out=first.folder).show("sizes", TABLE)
    assert {path.stem for path in first.folder.glob("results/*")} == {"counts", "sizes", "cost_2"}
    assert poprec.Run(first.folder).settings.loss == 0.2
    report = (first.folder / "report.html").read_text()
    assert "loss: 0.2" in report
    assert "Unlike the run" not in report


def test_copied_notebooks_show_a_presets_values(here):
    (here / "a.toml").write_text('preset = "paper"\npool = "all"\ndatasets = ["ratings.csv"]')
    assert main(["notebooks", "copies", "--config", "a.toml"]) == 0
    assert "\nbaseline" not in code_of(here / "copies/01_data_prep.ipynb")[0]
    variables = {}
    for source in code_of(here / "copies/05_figures.ipynb")[:2]:
        exec(source, variables)
    assert (variables["baseline"], variables["pool"]) == ("mahout", None)
    assert variables["run"].folder == default_folder(resolve("a.toml"))


@pytest.mark.parametrize("out", [None, "run"])
@pytest.mark.parametrize("step", [1, -1])
def test_copies_from_one_file_make_one_run_in_any_order(here, out, step):
    changed = "factors = 8\npool = 5\nseeds = 2\nrelevant = 'liked'\nloss = 0.1\ndata_dir = 'raw'"
    (here / "a.toml").write_text(f'{changed}\ndatasets = ["ratings.csv"]')
    settings = resolve("a.toml")
    assert main(["notebooks", "copies", "--config", "a.toml"]) == 0
    for path in sorted(here.glob("copies/[0-9]*"))[::step]:
        parameters, start, *_ = code_of(path)
        exec(parameters, variables := {})
        assert variables["config"]["data_dir"] == str(here / "raw")
        if path.name[:2] in settings.notebooks:
            exec(f"out = {out!r}\n{start}\nrun.finish('Found.')", variables)
            assert variables["settings"].data_dir == str(here / "raw")
    run = poprec.Run(out or default_folder(settings))
    assert [name[:2] for name in run.records()] == settings.notebooks
    assert run.settings.differences(settings) == []
    assert "Unlike the run" not in (run.folder / "report.html").read_text()


@pytest.mark.parametrize("step", [1, -1])
def test_notebooks_conflict_only_over_a_setting_that_both_declare(step):
    declared = {"01_data_prep": {}, "02_svdpp_baseline": {"factors": 8}, "mine": {"pool": 5}}
    runs = [start(name, out="run", **each) for name, each in declared.items()]
    for run in runs[::step]:
        run.show(run.name, TABLE)
    start("01_data_prep", out="run").show("more", TABLE)
    run = poprec.Run("run")
    assert (run.settings.factors, run.settings.pool) == (8, 5)
    assert len(list(run.folder.glob("results/*.csv"))) == 4
    # Only a notebook of one's own may have used a setting that it does not declare.
    page = (run.folder / "report.html").read_text()
    assert re.findall(r"Unlike the run .* it used (.*)\.", page) == ["factors = 18"]
    with pytest.raises(SettingsError, match=r"02_svdpp_baseline has factors = 8\. "):
        start("03_pbsvdpp", out="run", factors=18, epochs=3)
    with pytest.raises(SettingsError, match="has seed = 0"):
        start("03_pbsvdpp", out="run", seed=1)


@pytest.mark.parametrize("name", sorted(SUITE))
def test_a_notebook_declares_and_hands_over_what_it_uses(name):
    parameters, start, *rest = code_of(notebook_path(name))
    declared = set(re.findall(r"^(\w+) = ", parameters, re.M))
    assert set(papermill.inspect_notebook(notebook_path(name))) == declared
    [call] = [n for n in ast.walk(ast.parse(start)) if ast.unparse(n).startswith("poprec.start(")]
    assert {n.id for n in ast.walk(call) if isinstance(n, ast.Name)} - {"poprec"} == declared

    below = "\n".join(rest)
    used = set(re.findall(r"\bsettings\.(\w+)", below))
    for helper, names in USED_BY.items():
        used |= set(names) if helper in used else set()
    if re.search(r'\bTuned\(|"tune"', below) and "validation_users=None" not in below:
        used.add("study_users")
    assert used & PARAMETERS <= declared | {"data_dir"}  # which changes no result


USED_BY = {
    "svdpp": ["factors", "epochs", "learning_rate", "regularisation"],
    "model_seeds": ["seeds"],
    "repeat_seeds": ["repeats"],
}


def test_a_value_replaces_only_itself_in_a_parameters_cell():
    source = 'title = "é"; factors = 18  # k=18\npool: int = (\n    20\n)\nmine = 1'
    cell = {"cell_type": "code", "metadata": {"tags": ["parameters"]}, "source": source}
    set_parameters({"cells": [cell]}, {"factors": 8, "pool": None, "seed": 1})
    assert "".join(cell["source"]) == (
        'title = "é"; factors = 8  # k=18\npool: int = (\n    None\n)\nmine = 1'
    )


def test_notebooks_share_a_folder_only_if_they_share_their_settings():
    ieee = start("05_figures", style="ieee", factors=8)
    ieee.figure("fig1", TABLE, "A caption.")
    before = (ieee.folder / "figures/fig1.pdf").read_bytes()
    same = start("01_data_prep", factors=8)
    same.show("counts", TABLE)
    assert same.folder == ieee.folder != start("01_data_prep").folder
    assert (ieee.folder / "figures/fig1.pdf").read_bytes() == before
    with pytest.raises(SettingsError, match="has factors = 8"):
        start("other", factors=18, out=ieee.folder)


def test_two_notebooks_that_start_together_cannot_mix_their_settings():
    one, other = start("one", seed=1, out="run"), start("other", seed=2, out="run")
    one.show("one", TABLE)
    with pytest.raises(SettingsError, match="one has seed = 1"):
        other.show("other", TABLE)


def test_a_notebook_may_use_some_of_a_runs_datasets():
    both = ["ratings.csv", {"ratings": "ratings.csv", "name": "again"}]
    poprec.start("first", datasets=both, out="run").show("first", TABLE)
    second = start("second", out="run")
    second.show("second", TABLE)
    assert list(second.data.splits()) == ["ratings"]
    assert poprec.Run("run").settings.labels == ["ratings", "again"]


def test_notebooks_that_run_at_once_keep_each_others_files():
    def work(name):
        run = start(name)
        for number in range(4):
            run.show(f"{name}_{number}", TABLE)
        return run.folder

    with ThreadPoolExecutor(3) as pool:
        [folder] = set(pool.map(work, ["a", "b", "c"]))
    assert len(list(folder.glob("results/*.tex"))) == 12
    assert (folder / "report.html").read_text().count('.tex"') == 12


def test_other_settings_set_the_whole_version_aside_under_a_label(capsys):
    run = start("mine", out="run")
    run.show("kept", TABLE)
    run.show("dropped", TABLE)
    run.finish("The first finding.")
    (run.folder / "results/kept.tex").write_text("edited by hand")
    before = exports(run.folder)

    start("mine", seed=1, out="run").show("kept", TABLE.assign(better=8))
    assert not list(run.folder.glob("[rs]*/dropped.*"))
    assert "The first finding" not in (run.folder / "report.html").read_text()
    [version] = run.folder.glob("earlier/*")
    assert version.name.endswith("_seed-0")
    assert str(version) in capsys.readouterr().out
    assert exports(version) == before
    assert (poprec.Run(version).settings.seed, poprec.Run("run").settings.seed) == (0, 1)


def test_a_table_that_a_notebook_no_longer_makes_is_set_aside():
    for names in (["kept", "dropped"], ["kept"], []):  # the last is the start and end cells alone
        run = start("mine")
        for name in names:
            run.show(name, TABLE)
        run.finish()
    assert {path.stem for path in run.folder.glob("results/*")} == {"kept"}
    assert len(list(run.folder.glob("earlier/*/results/dropped.*"))) == 3


def test_an_edited_report_is_kept():
    run = start("mine")
    run.show("one", TABLE)
    run.show("two", TABLE)
    assert not (run.folder / "earlier").exists()
    report = run.folder / "report.html"
    report.write_text(edited := report.read_text().replace("<h1>", "<h1>My "))
    run.finish("Found.")
    assert [path.read_text() for path in run.folder.glob("earlier/*/report.html")] == [edited]


@pytest.mark.parametrize("text", ["{", "[]", '{"outputs": {"../../ratings.csv": ""}}'])
def test_a_damaged_record_is_named_and_its_files_are_not_lost(text):
    run = start("mine")
    run.show("table", TABLE)
    (run.folder / "stages/mine.json").write_text(text)
    start("other").show("other", TABLE)
    assert "is damaged: mine" in (run.folder / "report.html").read_text()
    run.show("table", TABLE.assign(better=8))
    [version] = run.folder.glob("earlier/*")
    assert pd.read_csv(version / "results/table.csv")["better"].item() == 9


def test_a_folder_holds_its_ratings_once_and_a_saved_model_stands_alone(here):
    run = start("mine", seeds=3)
    splits = run.data.splits()
    models = poprec.SVDpp().fit_seeds(splits["ratings"][0], range(3))
    run.keep_splits(splits)
    of_ratings = set(run.folder.glob("stages/arrays/*"))
    run.keep_models({"ratings": models})
    added = set(run.folder.glob("stages/arrays/*")) - of_ratings
    assert len(splits["ratings"][0]) not in {len(pd.read_parquet(path)) for path in added}
    train, test = poprec.Run(run.folder).splits()["ratings"]
    assert (train.checksum(), test.training_set) == (splits["ratings"][0].checksum(), train)

    poprec.Run(run.folder).model("ratings", 2).save(here / "model.npz")
    shutil.rmtree(run.folder / "stages/arrays")
    assert poprec.load_model(here / "model.npz").recommend().equals(models[2].recommend())
    with pytest.raises(poprec.PoprecError, match="missing or damaged"):
        poprec.Run(run.folder).model("ratings", 2)


def test_an_export_that_fails_leaves_the_one_before():
    run = start("mine")
    run.figure("fig1", TABLE, "A caption.")
    before = exports(run.folder)
    with pytest.raises(KeyError):
        run.figure("fig1", TABLE.drop(columns="worse"), "Another.")
    assert exports(run.folder) == before
    assert run.table("fig1")["worse"].item() == 1


def test_mistakes_are_named():
    run = start("mine")
    with pytest.raises(SettingsError, match="no drawing 'own'"):
        run.figure("own", TABLE, "")
    with pytest.raises(SettingsError, match="names files"):
        run.show("../up", TABLE)
    with pytest.raises(SettingsError, match="factor: there is no such"):
        start("mine", factor=3)
    run.show("taken", TABLE)
    with pytest.raises(SettingsError, match="'taken' is mine's"):
        start("other").show("taken", TABLE)
    with pytest.raises(NeedsRatingsError, match="implicit"):
        _ = poprec.start("05_figures", datasets=[{"ratings": "ratings.csv", "at_least": 4}]).data


def test_a_deleted_folder_is_started_again():
    run = start("mine")
    run.show("first", TABLE)
    shutil.rmtree(run.folder)
    run.show("table", TABLE)
    assert poprec.Run(run.folder).table("table").equals(run.table("table"))


def test_a_value_that_is_given_always_wins(here):
    (here / "a.toml").write_text("factors = 32\nepochs = 3")
    first = start("first", config="a.toml", factors=18, pool=None, out="run")
    assert (first.settings.factors, first.settings.epochs, first.settings.pool) == (18, 3, None)
    assert start("first", preset="paper", baseline="koren").settings.baseline == "koren"
    first.show("table", TABLE)
    assert poprec.start("second", out="run").settings == first.settings
    assert start("first", out="run").settings.epochs == 15  # its own do not bind it


def test_a_file_listed_twice_is_cut_anew_once_and_captions_name_the_real_split():
    datasets = [{"ratings": "ratings.csv", "name": how, "split": how} for how in ("ra", "rb")]
    run = poprec.start("mine", datasets=datasets)
    splits = run.data.resplit()
    assert run.describe(splits).startswith("Data: ratings (split: random, share 0.2; 40 users")
    assert "split: rb" in run.describe(run.data.splits())


@pytest.mark.parametrize(
    "cut",
    [{}, {"split": "time"}, {"split": "latest", "count": 2}, {"split": "kfold", "fold": 1}],
    ids=str,
)
def test_splits_by_seed_are_those_that_the_user_chose(cut, capsys):
    run = poprec.start("mine", datasets=[{"ratings": "ratings.csv"} | cut], seed=3, repeats=2)
    by_seed = run.data.splits_by_seed(ten_each=True)["ratings"]
    assert list(by_seed) == [3, 4]
    for seed, (_, test) in by_seed.items():
        assert test.checksum() == poprec.load_data("ratings.csv", seed=seed, **cut)[1].checksum()
    assert not capsys.readouterr().out


def test_only_ra_and_rb_are_replaced_and_the_report_says_so():
    datasets = [{"ratings": "ratings.csv", "split": how} for how in ("ra", "time", "rb")]
    run = poprec.start("mine", datasets=datasets)
    splits = run.data.splits_by_seed()
    assert {name: each[0][0].split_rule["how"] for name, each in splits.items()} == {
        "ratings": "random",
        "ratings time": "time",
    }
    run.finish("Found.")
    assert (run.folder / "report.html").read_text().count("random split of ratings instead") == 1


def test_run_folders_have_names_that_tell_them_apart(here):
    assert (
        default_folder(resolve(changes={"factors": 8})).name[:-7] == "ml-small_insteval_factors-8"
    )
    own = resolve(data={"ratings": "books/ratings.csv"})
    assert default_folder(own).name[:-7] == "books_ratings"


def test_a_table_keeps_the_digits_that_its_author_chose(small, tmp_path):
    run = poprec.start("mine", ratings="insteval", out=tmp_path)
    results = poprec.run_trials({"TopPop": poprec.TopPop()}, {"d": poprec.split(small)})
    run.show("main", poprec.Study(results, ["ndcg"], digits=6, intervals=False).table())
    value = results.rows["ndcg"].item()
    assert f"**{value:.6f}** |" in (tmp_path / "results/main.md").read_text(encoding="utf-8")


def test_start_names_a_variable_that_it_cannot_take_as_a_setting(capsys):
    run = poprec.start("mine", {"ratings": "insteval", "loss": 5, "rounds": 3})
    assert (run.settings.loss, run.settings.rounds) == (0.05, 3)
    assert re.findall(r"Your variable (\w+)", capsys.readouterr().out) == ["loss"]
