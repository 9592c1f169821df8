import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from poprec.errors import SettingsError
from poprec.report import text
from poprec.report.comparison import Comparison
from poprec.report.tables import Table

FIG1 = pd.DataFrame({"dataset": ["a"], "better": [9], "worse": [1], "equal": [90]})
METRICS = ["ndcg", "recall", "precision", "map", "mrr", "aplt", "gini", "coverage", "hit_rate"]


def made_up(datasets, methods, metrics):
    """A comparison in which each value is another: 0.100, 0.101 and so on."""
    rows = product("ABC"[:datasets], [f"M{each}" for each in range(methods)], METRICS[:metrics])
    data = pd.DataFrame(rows, columns=["dataset", "method", "metric"])
    value = 0.1 + np.arange(len(data)) / 1000
    data = data.assign(n=10, value=value, low=value - 0.01, high=value + 0.01)
    return Comparison.of(data.assign(difference=1, p_adjusted=0.01), "Caption.\n\nNote.")


def test_a_table_keeps_an_index_that_says_something():
    frame = pd.DataFrame({"genre": ["a", "a", "=b"], "stars": [1, 2, 4]})
    assert Table.of(frame.groupby("genre").mean()).to_csv() == "genre,stars\n'=b,4\na,1.5\n"
    assert "count" in Table.of(frame.describe()).to_markdown()
    assert Table.of(frame.groupby("genre").agg(["min"])).data.columns[1] == "stars min"
    assert Table.of(frame[1:]).data.columns.tolist() == ["genre", "stars"]


def test_a_narrow_table_takes_one_column():
    assert r"\begin{table}" in Table.of(FIG1).to_latex()
    assert r"\begin{table*}" in Table.of(FIG1.assign(dataset="wide " * 12)).to_latex()


@pytest.mark.parametrize(
    ("shape", "style", "is_stacked", "has_intervals", "parts"),
    [
        ((2, 3, 2), "acm", False, True, 1),
        ((3, 3, 4), "acm", True, True, 1),
        ((3, 3, 7), "acm", True, False, 1),
        ((3, 3, 9), "slides", True, False, 2),
        ((1, 120, 2), "acm", False, True, 3),
    ],
)
def test_a_table_is_stacked_then_loses_its_intervals_then_is_split(
    shape, style, is_stacked, has_intervals, parts
):
    table = made_up(*shape)
    latex = table.to_latex(style=style)
    assert ("cmidrule" not in latex and shape[0] > 1) == is_stacked
    assert ("0.010" in latex) == has_intervals == ("intervals are left out" not in latex)
    assert latex.count(r"\caption") == parts
    assert "resizebox" not in latex
    values = re.findall(r"0\.[1-9]\d\d", latex)
    assert sorted(values) == [f"{value:.3f}" for value in table.data["value"]]


def test_stacked_values_stay_with_their_dataset_and_method():
    table = made_up(3, 2, 4)
    table = Comparison.of(table.data.query("dataset != 'B' or method != 'M0'"))
    rows = re.findall(r"^(\w?) & (M\d) & \D*(0\.\d+)", table.to_latex(), re.MULTILINE)
    assert [row[1:] for row in rows] == [
        (row.method, f"{row.value:.3f}")
        for row in table.data.query("metric == 'ndcg'").itertuples()
    ]
    assert [row[0] for row in rows] == list("AABCC")


def test_the_author_chooses_the_digits_and_the_intervals(tmp_path):
    table = made_up(3, 3, 7)
    assert "0.010" in table.to_latex(intervals=True)
    table.save(tmp_path / "t", digits=4, intervals=False)
    for kind in ("tex", "md"):
        saved = (tmp_path / f"t.{kind}").read_text()
        assert "0.1010" in saved
        assert not re.search("±|pm|left out", saved)
    assert "& 90 " in Table.of(FIG1).to_latex(digits=2)
    with pytest.raises(SettingsError, match="digits"):
        table.to_latex(digits=-1)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([9e-6, 4e-5], ["0.000009", "0.000040"]),
        ([9e-6, -4e-5, 0.7, 0, 1e-17], ["9e−6", "−4e−5", "0.700", "0.000", "0.000"]),
    ],
)
def test_small_values_do_not_look_like_zero(values, shown):
    assert [cell.text for cell in Table.of(pd.DataFrame({"x": values})).cells["x"]] == shown


def test_a_slide_has_no_starred_float():
    assert "table*" in made_up(3, 3, 7).to_latex()
    assert "table*" not in made_up(3, 3, 7).to_latex(style="slides")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("One two. Three.\n\nFour.", 3),
        ("One\ntwo. Three.", 3),
        ("Word " * 45 + "ends. As in Fig. 1 of Saia et al. and Ours vs. EASE.", 46),
        ("word " * 70, 50),
        ("", 0),
    ],
)
def test_a_caption_keeps_whole_sentences_and_the_note_the_rest(given, words):
    caption, note = text.caption_and_note(given)
    assert len(caption.split()) == words
    assert f"{caption} {note}".replace("…", "").split() == given.split()


@pytest.mark.parametrize("style", ["acm", "slides"])
def test_a_note_that_no_page_holds_is_not_lost(style):
    sentences = [f"Setting s{number} is 5%." for number in range(300)]
    latex = Table.of(FIG1, " ".join(sentences)).to_latex(style=style)
    assert all(text.latex(sentence) in latex for sentence in sentences)
    assert len(re.sub(r"(?m)^%.*", "", latex).split()) < 400
