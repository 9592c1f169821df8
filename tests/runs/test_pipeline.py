"""`poprec reproduce` from end to end, on ten synthetic users with awkward names."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import pandas as pd
import psutil
import pytest

import by_hand
import poprec
import synthetic_ratings as synthetic
from poprec.cli import main
from poprec.runs import batch, notebooks
from poprec.runs.notebooks import SUITE, notebook_path
from poprec.runs.settings import Settings

DEFAULT = [name for name in SUITE if name[:2] in Settings.model_fields["notebooks"].default]
NAME = "50%_a&b$"
TITLE = '=1+1 <script>alert("x")</script> $\\frac{ & Amélie_#%~^ 千'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline") / "dossier é {x} {}"
    folder.mkdir()
    frame = synthetic.frame(users=10, items=40, per_user=(4, 16))
    frame.to_csv(folder / "ratings.csv", index=False)
    pd.DataFrame({"item": frame["item"].unique(), "title": TITLE}).to_csv(
        folder / "titles.csv", index=False
    )
    return folder


def arguments(folder, out, *more):
    files = ("--ratings", folder / "ratings.csv", "--titles", folder / "titles.csv")
    return [str(part) for part in ("reproduce", *files, "--name", NAME, "--out", out, *more)]


def launch(arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "poprec", *arguments], stdout=subprocess.PIPE, text=True
    )


@pytest.fixture(scope="module")
def finished(folder):
    # A "python3" kernel of the user's own that cannot run, which poprec must not pick.
    kernel = folder / "jupyter/kernels/python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text(
        '{"argv": ["false"], "display_name": "x", "language": "python"}'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(folder / "jupyter"))
        (long := folder / ("t" * 90)).mkdir()  # too long for a socket's path
        patch.setattr("tempfile.tempdir", str(long))
        assert main(arguments(folder, folder / "run")) == 0
    return folder / "run"


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder, pattern="**/*"):
    files = (path for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def exports(folder):
    return contents(folder, "figures/*") | contents(folder, "results/*")


def report(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_run_folder(finished):
    assert {path.stem for path in (finished / "notebooks").iterdir()} == set(DEFAULT)
    for name in ("fig1", "fig2", "precision", "readings", "fig2_mahout", "frontier"):
        assert {path.suffix for path in finished.glob(f"figures/{name}.*")} == {
            ".pdf",
            ".svg",
            ".png",
            ".csv",
            ".tex",
        }
    manifest = json.loads((finished / "manifest.json").read_text())
    assert manifest["seeds"]["svdpp"] == [0, 1, 2, 3, 4]
    assert [len(value) for value in manifest["data"].values()] == [64, 64]
    fig1 = pd.read_csv(finished / "results/fig1.csv")
    assert fig1.columns.tolist() == ["dataset", "better", "worse", "equal", "reading"]
    assert (fig1["dataset"].item(), fig1.iloc[0, 1:4].sum()) == (NAME, pytest.approx(100))


def test_fig2_is_what_the_library_gives(folder, finished):
    train, test = poprec.split(poprec.read_ratings(folder / "ratings.csv"))
    models = poprec.SVDpp().fit_seeds(train, range(5))

    def means(model):
        table = poprec.evaluate(model.recommend(20), test, at=range(2, 21, 2))
        return table.set_index("n")[["precision", "recall"]]

    expected = sum(means(poprec.PBSVDpp(svd)) - means(svd) for svd in models) / 5
    columns = ["n", "p_variation", "r_variation"]
    fig2 = pd.read_csv(finished / "results/fig2.csv")
    assert fig2.columns[:4].tolist() == ["dataset", *columns]
    assert fig2[columns].to_numpy() == pytest.approx(expected.reset_index().to_numpy())
    assert fig2["p_variation"].abs().max() > 0
    assert poprec.Run(finished).model(NAME, 3).recommend().equals(models[3].recommend())


@pytest.mark.parametrize("name", sorted(DEFAULT))
def test_cells_in_reverse_order_after_a_change_give_the_files_of_a_clean_run(
    name, folder, finished, tmp_path
):
    files = {key: str(folder / f"{key}.csv") for key in ("ratings", "titles")}
    by_hand.run_in_reverse(name, datasets=[files | {"name": NAME}], out=tmp_path / "run")
    assert by_hand.made_by(name, tmp_path / "run") == by_hand.made_by(name, finished)


def test_names_and_titles_stay_text(finished):
    report = (finished / "report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in report
    assert "50%_a&amp;b$" in report
    for path in finished.glob("notebooks/*"):
        outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", [])]
        assert not any("<script" in o.get("data", {}).get("text/html", "") for o in outputs)


def test_the_files_to_share_name_no_user_and_none_of_their_items(finished):
    for name, content in (exports(finished) | contents(finished, "report.html")).items():
        if not name.endswith((".pdf", ".png")):
            assert not re.search(rb"[Uu]ser \d|Am.{1,8}lie", content), name


def test_the_report_opens_with_two_figures_and_two_verdicts_and_links_every_export(finished):
    page = report(finished)
    assert re.findall(r"Fig. \d: caption|<dt>\w+|<h2", page)[:5] == [
        *("Fig. 1: caption", "Fig. 2: caption", "<dt>Saia", "<dt>Almu", "<h2")
    ]
    assert "too little data to test" in page
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    pictures = len(list(finished.glob("figures/*.svg"))) + 2  # the opening ones are there twice
    assert re.findall(r'src="(.{5})', page) == ["data:"] * pictures
    [verdict] = re.findall(r"<dt>Saia.*?<dd>(.*?)</dd>", page)
    section = page[page.index('id="section-1"') :]
    assert re.search("<li>(.*?)</li>", section)[1] == verdict
    assert re.search(r'href="figures/(\w+)', section)[1] == "fig1"
    links = set(re.findall(r'href="([^#"]+)"', page))
    assert links >= {*contents(finished, "figures/*"), *contents(finished, "results/*.tex")}
    assert all((finished / link).exists() for link in links)
    assert "columns: user=user, item=item, rating=rating" in page
    assert str(finished.parent) not in page


def test_the_parameters_cell_shows_what_ran_and_no_executed_notebook_names_its_folder(finished):
    cells = nbformat.read(finished / "notebooks/05_figures.ipynb", 4).cells
    [shown] = [c.source for c in cells if "parameters" in c.metadata.get("tags", [])]
    assert NAME in shown
    assert "ml-small" not in shown
    assert "out = None" in shown


def test_tuned_models_are_labelled_so(finished):
    run = poprec.Run(finished)
    tuned = set(run.table("comparison")["method"]) - {"Random", "TopPop", "TopDPI"}
    assert "PBSVD++ (tuned)" in tuned
    assert tuned.isdisjoint(run.table("precision")["method"])


def test_the_captions_of_the_bias_study_name_its_hyperparameters(finished):
    for name in ("figures/listings.tex", "figures/group_lift.tex", "results/bias_users.tex"):
        assert "Hyperparameters: default. ItemKNN" in (finished / name).read_text(encoding="utf-8")


def test_every_font_is_embedded_and_none_is_type_3(finished, program):
    for path in finished.glob("figures/*.pdf"):
        fonts = subprocess.check_output([program("pdffonts"), path], text=True).splitlines()[2:]
        assert fonts
        assert all("TrueType" in font and font.split()[-5] == "yes" for font in fonts)


def test_every_snippet_and_table_compiles(copy, program):
    snippets = "".join(
        rf"\input{{{path.parent.name}/{path.name}}}\clearpage" for path in copy.glob("*/*.tex")
    )
    preamble = (
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\graphicspath{{figures/}}"
    )
    (copy / "paper.tex").write_text(rf"{preamble}\begin{{document}}{snippets}\end{{document}}")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    text = subprocess.check_output([program("pdftotext"), "paper.pdf", "-"], cwd=copy, text=True)
    assert re.search(r"50%.?a&b\$", text)


def test_a_new_style_redraws_without_running_a_notebook_and_stays(folder, finished, copy, capsys):
    for name in set(DEFAULT) - {"05_figures", "01_data_prep"}:  # fewer figures to draw
        (copy / f"stages/{name}.json").unlink()
    (copy / "results/fig1.csv").unlink()
    assert main(arguments(folder, copy, "--style", "slides", "--only", "01")) == 0
    assert main(arguments(folder, copy, "--only", "05")) == 0
    assert capsys.readouterr().out.count("reused") == 2
    assert contents(copy, "results/*.csv") == contents(finished, "results/*.csv")
    assert contents(copy, "figures/fig2.pdf") != contents(finished, "figures/fig2.pdf")
    assert main(["redraw", str(copy), "--style", "acm"]) == 0
    assert exports(copy) == exports(finished)


def test_other_settings_never_overwrite(folder, finished, copy, capsys):
    (copy / ".drafts").mkdir()
    (copy / ".drafts/mine.txt").write_text("mine")
    assert main(arguments(folder, copy, "--set", "factors=4")) == 1
    assert "has factors = 18" in capsys.readouterr().err
    assert contents(copy) == contents(finished) | {".drafts/mine.txt": b"mine"}


def test_a_folder_with_figures_of_the_users_own_is_refused(tmp_path, capsys):
    (tmp_path / "figures").mkdir()
    assert main(["reproduce", "--out", str(tmp_path)]) == 1
    assert "not a run folder" in capsys.readouterr().err


def test_a_moved_file_is_the_same_data_and_every_run_says_how_it_is_read(
    folder, finished, copy, tmp_path, capsys
):
    for name in ("ratings.csv", "titles.csv"):
        shutil.copy(folder / name, tmp_path)
    assert main(arguments(tmp_path, copy)) == 0
    said = capsys.readouterr().out
    assert said.count("reused") == len(DEFAULT)
    assert re.search(r"1 to 5, positive from 3.*liked share.*columns: user=user", said, re.S)
    assert exports(copy) == exports(finished)


def test_a_bad_file_costs_no_result(folder, finished, copy, tmp_path, capsys):
    shutil.copy(folder / "titles.csv", tmp_path)
    (tmp_path / "ratings.csv").write_text((folder / "ratings.csv").read_text() + "100,1,good,5\n")
    assert main(arguments(tmp_path, copy)) == 1
    assert "'good'" in capsys.readouterr().err
    assert contents(copy) == contents(finished)


def test_new_data_sets_the_whole_run_aside(folder, copy, tmp_path, capsys):
    (copy / "figures/mine.pdf").write_text("mine")
    (copy / "figures/long_tail.tex").write_text("edited by hand")
    before = exports(copy)
    shutil.copy(folder / "titles.csv", tmp_path)
    (tmp_path / "ratings.csv").write_text(
        (folder / "ratings.csv").read_text() + "100,1,5,1500000000\n"
    )
    assert main(arguments(tmp_path, copy, "--only", "01")) == 0
    [earlier] = copy.glob("earlier/*")
    assert str(earlier) in capsys.readouterr().out
    assert earlier.name.endswith("other-data")
    assert exports(earlier) | {"figures/mine.pdf": b"mine"} == before
    assert poprec.Run(earlier).model(NAME).recommend().size
    assert list(poprec.Run(copy).records()) == ["01_data_prep"]
    assert {"figures/mine.pdf", "figures/long_tail.pdf"} < exports(copy).keys()
    assert "figures/fig1.pdf" not in exports(copy)


def test_only_what_could_change_a_number_runs_a_notebook_again(copy, tmp_path, monkeypatch):
    run, name = poprec.Run(copy), "02_svdpp_baseline"
    notebook = nbformat.read(notebook_path(name), 4)
    monkeypatch.setattr(batch, "notebook_path", lambda _: tmp_path / "saved.ipynb")

    def runs_again():
        nbformat.write(notebook, tmp_path / "saved.ipynb")
        return batch._must_run(run, run.origin, name, has_ratings=True)

    notebook.cells[0].source += "A remark."
    notebook.cells[2].outputs = [nbformat.v4.new_output("stream", text="printed")]
    notebook.cells.append(nbformat.v4.new_code_cell(""))
    assert not runs_again()
    notebook.cells[-1].source = "1"
    assert runs_again()
    notebook.cells.pop()
    monkeypatch.setattr(run.origin, "code", "other code")
    assert runs_again()
    run = poprec.Run(copy)
    assert not runs_again()
    next(copy.glob(f"stages/{name}/svdpp-seed2*")).write_bytes(b"cut short")
    assert runs_again()


def test_a_setting_of_one_notebook_runs_only_that_notebook_again(copy):
    run = poprec.Run(copy)
    origin = run.origin.with_settings(run.settings.model_copy(update={"loss": 0.2}))
    assert [name for name in DEFAULT if batch._must_run(run, origin, name, True)] == [
        "07_long_tail"
    ]


OWN = """
import poprec
run = poprec.start("mine")
gains = run.table("fig2")
run.figure("gains", gains, "My own figure.", gains.plot(x="n", y="p_variation"))
run.finish(open("finding.txt").read())
"""


def test_an_edited_notebook_is_named_and_ones_own_joins_the_report(
    folder, copy, tmp_path, monkeypatch
):
    notebook = nbformat.read(notebook_path("03_pbsvdpp"), 4)
    notebook.metadata["poprec"]["code"] = notebooks.cells_digest(notebook)
    assert not notebooks.is_edited(notebook)
    notebook.cells.append(nbformat.v4.new_code_cell("run.finish('An edited finding.')"))
    nbformat.write(notebook, tmp_path / "03_pbsvdpp.ipynb")
    monkeypatch.setattr(batch, "notebook_path", lambda name: tmp_path / f"{name}.ipynb")
    parameters = nbformat.v4.new_code_cell("loss = 'bpr'", metadata={"tags": ["parameters"]})
    code = OWN.replace('"mine"', '"mine", globals()') + "assert loss == 'bpr'"
    own = nbformat.v4.new_notebook(cells=[parameters, nbformat.v4.new_code_cell(code)])
    nbformat.write(own, tmp_path / "mine.ipynb")
    (tmp_path / "finding.txt").write_text("From a file beside it.")

    assert main(arguments(folder, copy, "--only", "03", "--notebook", tmp_path / "mine.ipynb")) == 0
    assert re.search("Edited, so not as released: [^<]*03_pbsvdpp", report(copy))
    for text in ("An edited finding.", "My own figure.", "From a file beside it."):
        assert text in report(copy)
    assert 'width="239.76pt"' in (copy / "figures/gains.svg").read_text()  # ACM's column


def test_a_copys_executed_notebook_writes_into_the_copy(finished, copy):
    before = contents(finished)
    (copy / "results/svdpp.md").unlink()
    command = [sys.executable, "-m", "papermill", "02_svdpp_baseline.ipynb"]
    subprocess.run(
        [*command, "again.ipynb", "--no-progress-bar"],
        cwd=copy / "notebooks",
        check=True,
        env=os.environ | {"JUPYTER_DATA_DIR": str(copy)},
    )
    assert contents(finished) == before
    assert exports(copy) == exports(finished)
    assert "02_svdpp_baseline was run by hand" in report(copy)


def test_a_killed_run_is_resumed_by_two_at_once_on_one_thread_to_the_same_bytes(
    folder, finished, tmp_path
):
    command = arguments(folder, tmp_path, "--only", "02", "05", "--threads", "1")
    with launch(command) as first:
        while first.poll() is None and not list(tmp_path.glob(".poprec-batch/02*/figures/*")):
            time.sleep(0.02)
        for process in [psutil.Process(first.pid), *psutil.Process(first.pid).children(True)]:
            with suppress(psutil.NoSuchProcess):  # a child may end by itself meanwhile
                process.kill()
    assert not list(tmp_path.glob("*/learning_curve.*"))

    both = [launch(command), launch(command)]
    said = "".join(process.communicate()[0] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    counts = [said.count(text) for text in ("05_figures: unchanged", "baseline: done", "Waiting")]
    assert counts == [2, 1, 1]
    assert {"figures/fig2.pdf", "figures/learning_curve.pdf"} <= exports(tmp_path).keys()
    assert exports(tmp_path).items() <= exports(finished).items()
    for pattern in ("notebooks/*", "stages/**/*"):
        assert contents(tmp_path, pattern).items() <= contents(finished, pattern).items()


def test_a_failed_notebook_is_named_and_replaces_nothing(folder, copy, tmp_path, capsys):
    before = exports(copy)
    code = OWN.replace("mine", "05_figures").replace('"gains"', '"fig2"')  # fails at its last line
    own = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbformat.write(own, tmp_path / "own.ipynb")
    (copy / "notebooks/failed").mkdir()
    (copy / "notebooks/failed/own.ipynb").write_text("mended by hand")
    assert main(arguments(folder, copy, "--notebook", tmp_path / "own.ipynb")) == 1
    [kept] = copy.glob("earlier/*/notebooks/failed/own.ipynb")
    assert kept.read_text() == "mended by hand"
    cause, where = capsys.readouterr().err.splitlines()
    assert re.match(r"poprec: own failed in cell \d+: FileNotFoundError", cause)
    assert where == f"See {copy / 'notebooks/failed/own.ipynb'}"
    assert exports(copy) == before
    assert "own failed." in report(copy)


def test_implicit_data_leaves_out_what_needs_ratings(folder, tmp_path, capsys):
    options = ("--at-least", "3", "--core", "2", "--only", "05", "06", "07")
    assert main(arguments(folder, tmp_path, *options)) == 0
    for said in (capsys.readouterr().out, report(tmp_path)):
        assert "05_figures is left out: it needs ratings" in said
        assert "SVD++ (tuned), PBSVD++ (tuned)" in said
    assert (
        "3 or more, as implicit, then the 2-core" in (tmp_path / "figures/frontier.tex").read_text()
    )
    assert poprec.Run(tmp_path).settings.datasets[0].core == 2


def test_without_yahoo_the_run_goes_on_and_says_where_to_put_it(folder, tmp_path, capsys):
    datasets = ["yahoo-r4", {"ratings": str(folder / "ratings.csv"), "split": "ra", "users": 8}]
    (tmp_path / "paper.json").write_text(json.dumps({"datasets": datasets, "data_dir": "raw"}))
    assert (
        main(
            [
                "reproduce",
                "--config",
                str(tmp_path / "paper.json"),
                "--only",
                "01",
                "--out",
                str(tmp_path / "run"),
            ]
        )
        == 0
    )
    for said in (
        capsys.readouterr().out,
        (tmp_path / "run/report.html").read_text(encoding="utf-8"),
    ):
        assert "Yahoo R4 is missing" in said
        assert str(tmp_path / "raw") in said
    counts = poprec.Run(tmp_path / "run").table("counts").set_index(["dataset", "part"])
    assert counts["users"][[("ratings", "train"), ("ratings, sample", "train")]].tolist() == [10, 8]
    assert counts["paper_ratings"]["yahoo-r4", "test"] == 10_136
