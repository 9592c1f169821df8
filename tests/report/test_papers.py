"""A sweep's files, compiled in the classes that papers and talks use. The data is synthetic."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.report import text
from poprec.report.tables import Table

pytestmark = pytest.mark.tex

CLASSES = {
    "acm": r"\documentclass[sigconf,nonacm]{acmart}\AtBeginDocument{\twocolumn}",
    # IEEEtran sets a table's caption in small capitals, which would count as small type.
    "ieee": r"\documentclass[conference]{IEEEtran}\renewcommand\scdefault{n}",
    "springer": r"\documentclass{llncs}",
    "slides": r"\documentclass{beamer}",
}
PLAN = {
    "methods": [
        *("EASE binary", "TopPop", "Random", "ItemKNN", "UserKNN", "RP3beta", "PureSVD"),
        {"method": "EASE binary", "name": "Ours & theirs, 100%", "regularisation": 5},
        {"method": "Discounted", "model": "EASE binary", "power": [0.1, 0.25, 0.5, 1]},
    ],
    "metrics": ["ndcg", "recall", "precision", "popularity_lift", "aplt", "gini", "coverage"],
    "seeds": 2,
    "groups": "head",
    "item_groups": "popularity",
}


@pytest.fixture
def compiled(tmp_path, program):
    """LaTeX's complaints about some files, and the smallest type on their pages."""

    def run(preamble, files):
        frame = r"\begin{frame}[allowframebreaks]{Results}%s\end{frame}"
        around = frame if "beamer" in preamble else r"Some text. %s\clearpage"
        body = "\n".join(around % rf"\input{{{file.relative_to(tmp_path)}}}" for file in files)
        (tmp_path / "paper.tex").write_text(
            rf"{preamble}\usepackage{{booktabs,graphicx}}\title{{A paper}}"
            rf"\begin{{document}}\pagenumbering{{gobble}}{body}\end{{document}}"
        )
        command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        log = done.stdout.decode(errors="replace")
        assert done.returncode == 0, log[-2000:]
        # pdftohtml rounds sizes, and zooms by 3 at most.
        command = [program("pdftohtml"), "-xml", "-i", "-zoom", "3", "-stdout", "paper.pdf"]
        pages = subprocess.check_output(command, cwd=tmp_path).decode(errors="replace")
        sizes = [int(size) / 3 for size in re.findall(r'<fontspec id="\d+" size="(\d+)"', pages)]
        return re.findall(r"Overfull .*|Float too large.*", log), min(sizes)

    return run


@pytest.mark.parametrize("style", CLASSES)
def test_a_sweeps_files_fit_their_class_in_type_that_can_be_read(style, tmp_path, compiled):
    datasets = [
        poprec.Ratings(synthetic.frame(users=80, seed=seed), scale=(1, 5), name=name)
        for seed, name in enumerate(["MovieLens 1M", "Last.fm", "Amazon Books"])
    ]
    report = poprec.sweep(PLAN | {"datasets": datasets, "style": style}, tmp_path / "study")
    sizes = report.table().data[["dataset", "method", "metric"]].nunique()
    assert sizes.tolist() == [3, 12, 7]
    files = sorted(tmp_path.glob("study/*.tex"))
    kinds = {file.stem.split("-")[0] for file in files}
    assert kinds >= {"datasets", "table", "users", "items", "tradeoff", "sensitivity", "bands"}

    complaints, smallest = compiled(CLASSES[style], files)
    assert complaints == []
    assert smallest >= 7
    for file in files:
        for caption in re.findall(r"\\caption\{(?:\\scriptsize )?(.*)\}\\label", file.read_text()):
            assert len(caption.split()) <= text.MOST_CAPTION_WORDS


@pytest.mark.parametrize("style", CLASSES)
def test_a_long_and_wide_table_of_long_names_fits(style, tmp_path, compiled):
    numbers = np.random.default_rng(0).normal(size=(120, 12)) * np.logspace(-6, 4, 12)
    data = pd.DataFrame(numbers).add_prefix("own_metric_")
    data.insert(0, "method", [f"{'EASE ' * (row % 5)}{'m' * (row % 30)}." for row in range(120)])
    Table.of(data, "Some words. " * 300).save(tmp_path / "long", style=style)
    assert compiled(CLASSES[style], [tmp_path / "long.tex"])[0] == []


def test_the_check_finds_a_table_that_was_made_for_a_wider_page(tmp_path, compiled):
    Table.of(pd.DataFrame(np.full((2, 12), 0.5)).add_prefix("m")).save(tmp_path / "wide")
    (tmp_path / "small.tex").write_text(r"\scalebox{0.6}{Small}")
    complaints, smallest = compiled(CLASSES["slides"], sorted(tmp_path.glob("*.tex")))
    assert complaints
    assert smallest < 7
