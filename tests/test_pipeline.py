"""`poprec reproduce` from end to end, on ten synthetic users with awkward names."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.errors import SettingsError
from poprec.evaluation import saia
from poprec.pipeline.cli import main
from poprec.pipeline.run import NEEDS, notebook_path
from poprec.pipeline.settings import resolve
from poprec.pipeline.stage import start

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
        assert main(arguments(folder, folder / "run")) == 0
    return folder / "run"


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder, pattern="*/*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}


def test_the_run_folder(finished):
    assert {path.stem for path in (finished / "notebooks").iterdir()} == set(NEEDS)
    for name in ("fig1", "fig2", "precision", "rounds", "tradeoff"):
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
    assert fig1.columns.tolist() == ["dataset", "better", "worse", "equal"]
    assert (fig1["dataset"].item(), fig1.iloc[0, 1:].sum()) == (NAME, pytest.approx(100))


def test_fig2_is_what_the_library_gives(folder, finished):
    train, test = poprec.split(poprec.read_ratings(folder / "ratings.csv"))
    models = poprec.SVDpp().fit_seeds(train, range(5))
    changes = [
        saia.variations(poprec.PBSVDpp(svd).recommend(20), svd.recommend(20), test)
        for svd in models
    ]
    columns = ["n", "p_variation", "r_variation"]
    fig2 = pd.read_csv(finished / "results/fig2.csv")
    assert fig2.columns[:4].tolist() == ["dataset", *columns]
    assert fig2[columns].to_numpy() == pytest.approx((sum(changes) / 5)[columns].to_numpy())
    assert fig2["p_variation"].abs().max() > 0
    assert poprec.Run(finished).model(NAME, 3).recommend().equals(models[3].recommend())


def test_names_and_titles_stay_text(finished):
    report = (finished / "report.html").read_text(encoding="utf-8")
    assert "<script" not in report
    assert "&lt;script&gt;" in report
    assert "<script" not in (finished / "results/one_user.md").read_text(encoding="utf-8")
    assert set(pd.read_csv(finished / "results/one_user.csv")["title"]) == {f"'{TITLE}"}


def test_the_report_is_self_contained_and_starts_with_the_findings(finished):
    report = (finished / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"<h2[^>]*>(\w+)", report) == ["Findings", "Figures", "Tables", "Settings"]
    links = re.findall(r'(?:src|href)="(.{1,5})', report)
    assert links.count("data:") == len(list(finished.glob("figures/*.svg")))
    assert all(link == "data:" or link.startswith("#") for link in links)
    assert str(finished.parent) not in report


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
    assert "<script>alert" in text


def test_a_new_style_redraws_without_running_a_notebook(folder, finished, copy, capsys):
    (copy / "results/fig1.csv").unlink()
    assert main(arguments(folder, copy, "--style", "slides")) == 0
    assert capsys.readouterr().out.count("reused") == len(NEEDS)
    assert contents(copy, "results/*") == contents(finished, "results/*")
    assert contents(copy, "figures/fig2.pdf") != contents(finished, "figures/fig2.pdf")
    assert main(["redraw", str(copy), "--style", "acm"]) == 0
    assert contents(copy, "figures/*") == contents(finished, "figures/*")


def test_other_settings_never_overwrite(folder, finished, copy, capsys):
    assert main(arguments(folder, copy, "--set", "factors=4")) == 1
    assert "other settings (factors)" in capsys.readouterr().err
    assert contents(copy) == contents(finished)


def test_a_folder_with_figures_of_the_users_own_is_refused(tmp_path):
    (tmp_path / "figures").mkdir()
    with pytest.raises(SettingsError, match="no run folder"):
        poprec.Run.claim(tmp_path, resolve())


def test_changed_data_leaves_nothing_stale_and_spares_the_users_files(folder, copy):
    (copy / "figures/mine.pdf").write_text("mine")
    original = (folder / "ratings.csv").read_text()
    try:
        (folder / "ratings.csv").write_text(original + "100,1,5,1500000000\n")
        poprec.Run.claim(copy, poprec.Run(copy).settings)
    finally:
        (folder / "ratings.csv").write_text(original)
    assert {path.name for path in copy.rglob("*.*") if path.suffix != ".ipynb"} == {
        "mine.pdf",
        "manifest.json",
        ".lock",
    }


def test_changed_code_or_a_damaged_file_is_not_reused(copy, monkeypatch):
    run = poprec.Run(copy)
    next(copy.glob("stages/svdpp-seed2*")).write_bytes(b"cut short")
    assert [stage for stage in NEEDS if not run.is_whole(stage)] == ["02_svdpp_baseline"]
    monkeypatch.setattr("poprec.pipeline.run.code_digest", lambda: "other code")
    assert poprec.Run.claim(copy, run.settings).records() == {}


def test_a_killed_run_is_resumed_by_two_at_once_on_one_thread_to_the_same_bytes(
    folder, finished, tmp_path
):
    command = arguments(folder, tmp_path, "--only", "05", "--threads", "1")
    with launch(command) as first:
        while first.poll() is None and not (tmp_path / "stages/02_svdpp_baseline.json").exists():
            time.sleep(0.02)
        for process in [
            psutil.Process(first.pid),
            *psutil.Process(first.pid).children(recursive=True),
        ]:
            process.kill()
    assert not (tmp_path / "report.html").exists()

    both = [launch(command), launch(command)]
    said = "".join(process.communicate()[0] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert (
        said.count("01_data_prep: unchanged"),
        said.count("05_figures: done"),
        said.count("Waiting"),
    ) == (2, 1, 1)
    again = contents(tmp_path, "figures/*") | contents(tmp_path, "results/*")
    assert len(again) > 40
    assert again.items() <= contents(finished).items()


def test_divergence_names_the_notebook_and_exports_nothing(folder, tmp_path, capsys):
    assert main(arguments(folder, tmp_path, "--set", "learning_rate=9")) == 1
    message = capsys.readouterr().err
    assert re.match(
        r"poprec: 02_svdpp_baseline failed in cell \d+: DivergenceError.*Lower learning_rate",
        message,
    )
    assert len(message.splitlines()) == 2
    assert {path.stem for path in tmp_path.glob("figures/*")} == {"long_tail"}
    assert not list(tmp_path.glob("stages/svdpp*"))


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


def test_a_notebook_runs_alone_under_plain_papermill(folder, tmp_path):
    command = [sys.executable, "-m", "papermill", notebook_path("02_svdpp_baseline"), "out.ipynb"]
    command += ["-p", "ratings", folder / "ratings.csv", "-p", "epochs", "3", "--no-progress-bar"]
    subprocess.run(
        command, cwd=tmp_path, check=True, env=os.environ | {"JUPYTER_DATA_DIR": str(tmp_path)}
    )
    [run] = map(poprec.Run, tmp_path.glob("data/runs/*"))
    assert run.table("learning_curve")["epoch"].tolist() == [1, 2, 3]
    assert [record.batch for record in run.records().values()] == [True, False]


def test_a_notebook_whose_folder_was_taken_over_writes_nothing(folder, tmp_path):
    first = start("01_data_prep", tmp_path, ratings=str(folder / "ratings.csv"))
    start("01_data_prep", tmp_path, seed=1)
    with pytest.raises(SettingsError, match="have changed since"):
        first.save_table("counts", pd.DataFrame({"a": [1]}))
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_notebook_run_by_hand_keeps_its_file_and_drops_what_it_outdates(copy):
    stage = start("03_pbsvdpp", copy)
    stage.save_table("variations_by_seed", pd.DataFrame({"edited": [1]}))
    stage.finish(["An edited finding."])
    assert (copy / "notebooks/03_pbsvdpp.ipynb").exists()
    assert not list(copy.glob("*/fig1.*"))
    report = (copy / "report.html").read_text(encoding="utf-8")
    assert "An edited finding." in report
    assert "out of date: 05_figures." in report
