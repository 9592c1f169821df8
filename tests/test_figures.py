import pandas as pd
import pytest

from poprec.report import figures, text
from poprec.report.style import STYLES


def test_fig1_divides_the_comparisons_that_differ_and_names_the_ties():
    table = pd.DataFrame(
        {"dataset": ["a", "$b$"], "better": [9, 0], "worse": [1, 0], "equal": [90, 100]}
    )
    axes = figures.fig1(table).axes[0]
    assert [bar.get_height() for bar in axes.patches] == [90, 0, 10, 0]
    assert [label.get_text() for label in axes.get_xticklabels()] == [
        "a\n90.0% ties",
        "\\$b\\$\n100.0% ties",
    ]


@pytest.mark.parametrize(
    ("style", "inches"), [("acm", 3.33), ("ieee", 3.5), ("springer", 4.8), ("slides", 12)]
)
def test_fig2_is_at_final_size_with_precision_left_and_recall_right(style, inches):
    table = pd.DataFrame(
        {
            "dataset": list("aabb"),
            "n": [2, 4, 2, 4],
            "p_variation": [1, 2, 3, 4],
            "r_variation": [5, 6, 7, 8],
        }
    )
    figure = figures.fig2(table, style)
    assert figure.get_figwidth() == inches
    assert [axes.lines[0].get_ydata().tolist() for axes in figure.axes] == [
        [1, 2],
        [5, 6],
        [3, 4],
        [7, 8],
    ]
    figure.draw_without_rendering()
    assert {label.get_fontsize() for label in figure.axes[-1].get_xticklabels()} == {
        STYLES[style].font_size
    }


@pytest.mark.parametrize(
    ("escape", "given", "expected"),
    [
        (text.latex, "50%_a&b$", r"50\%\_a\&b\$"),
        (text.latex, "[é\\]\n千", r"{[}\'{e}\textbackslash{}{]} (U+5343)"),
        (text.markdown, "a|<b>*$", r"a\|&lt;b&gt;\*\$"),
        (text.spreadsheet, " =SUM(A1)", "' =SUM(A1)"),
        (text.spreadsheet, -1.5, -1.5),
    ],
)
def test_text_stays_text(escape, given, expected):
    assert escape(given) == expected
