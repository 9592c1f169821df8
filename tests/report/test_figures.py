import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib import font_manager
from matplotlib.figure import Figure

from poprec.errors import SettingsError
from poprec.report import figures, fonts, text
from poprec.report.style import STYLES, canvas, look

FIG1 = pd.DataFrame({"dataset": ["a"], "better": [9], "worse": [1], "equal": [90]})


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
        (text.latex, "[é\\]\n千", r"{[}\'e{\textbackslash}{]} (U+5343)"),
        (text.latex, "λ", r"\ensuremath{\lambda}"),
        (text.markdown, "a|<b>*$", r"a\|&lt;b&gt;\*\$"),
        (text.spreadsheet, " =SUM(A1)", "' =SUM(A1)"),
        (text.spreadsheet, -1.5, -1.5),
    ],
)
def test_text_stays_text(escape, given, expected):
    assert escape(given) == expected


def test_every_letter_compiles_with_no_package(tmp_path, program):
    letters = "\n\n".join(
        text.latex(chr(code)) for code in [*range(32, 0x500), *range(0x2000, 0x2300)]
    )
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{letters}\end{{document}}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_a_method_keeps_its_look_whatever_the_order():
    def colours(methods):
        table = pd.DataFrame({"dataset": "d", "method": methods, "n": 2, "precision": 0.1})
        lines = figures.precision(table).axes[0].lines[:-1]  # the last is the zero line
        return {
            name: (line.get_color(), line.get_marker())
            for name, line in zip(methods, lines, strict=True)
        }

    methods = ["SVD++", "PBSVD++, pool 20", "Mine"]
    assert colours(methods) == colours(methods[::-1])
    assert len(set(colours(methods).values())) == 3
    assert look("PBSVD++, pool 20") == look("PBSVD++ (tuned)") != look("PBSVD++ no pool")


def test_a_plain_plot_is_exported_in_the_style(tmp_path, program):
    figures.export(FIG1.plot.bar(x="dataset"), FIG1, tmp_path / "plain", "A caption.", "ieee")
    facts = subprocess.check_output([program("pdfinfo"), tmp_path / "plain.pdf"], text=True)
    assert "252 x 189 pts" in facts  # 3.5 in
    listed = subprocess.check_output([program("pdffonts"), tmp_path / "plain.pdf"], text=True)
    assert all("STIX" in font and "TrueType" in font for font in listed.splitlines()[2:])
    assert "Description" not in (tmp_path / "plain.tex").read_text()


def test_the_users_rc_params_change_nothing(tmp_path):
    figures.export(figures.fig1(FIG1), FIG1, tmp_path / "a/fig1", "")
    with matplotlib.rc_context({"savefig.bbox": "tight", "font.size": 30, "svg.fonttype": "none"}):
        figures.export(figures.fig1(FIG1), FIG1, tmp_path / "b/fig1", "")
    for path in tmp_path.glob("a/*"):
        assert path.read_bytes() == (tmp_path / "b" / path.name).read_bytes()
    assert r"\Description{A chart. Vertical axis: \% of" in (tmp_path / "a/fig1.tex").read_text()


@pytest.mark.filterwarnings("error:Glyph")
def test_no_letter_is_drawn_as_a_box(tmp_path, monkeypatch):
    table = FIG1.assign(dataset="豆瓣 영화")
    figures.export(figures.fig1(table), table, tmp_path / "fig1", "")
    monkeypatch.setattr(fonts, "fallbacks", lambda: ["DejaVu Sans"])
    assert fonts.label("豆 é") == "(U+8C46) é"


def test_importing_the_library_loads_neither_seaborn_nor_widgets():
    script = "import sys, poprec; sys.exit(bool({'seaborn', 'ipywidgets'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("style", STYLES)
def test_a_legend_of_many_long_names_fits_and_tells_them_apart(style):
    names = [f"xQuAD: on EASE binary, weight 0.{step}" for step in range(14)] + ["long " * 15]
    table = pd.DataFrame({"dataset": "a", "method": names, "aplt": 0.1, "ndcg": 0.2})
    figure = figures.frontier(table, style)
    figure.draw_without_rendering()
    [legend] = figure.legends
    box = legend.get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.width
    marks = {(each.get_markerfacecolor(), each.get_marker()) for each in legend.legend_handles}
    assert len(marks) == 15


DOZEN = (
    *("TopPop", "Random", "iALS", "BPR", "RP3beta", "ItemKNN", "UserKNN", "EASE binary", "SVD++"),
    *("Discounted: on EASE binary, power 0.25", "xQuAD: on EASE binary, weight 0.6", "Trending"),
)


@pytest.mark.parametrize("style", ["acm", "springer"])
def test_a_dozen_methods_have_a_dozen_colours_and_leave_room_for_the_panel(style):
    table = pd.DataFrame({"dataset": "a", "method": DOZEN, "aplt": 0.1, "ndcg": 0.2})
    figure = figures.frontier(table, style)
    figure.draw_without_rendering()
    assert figure.legends[0].get_window_extent().height < 0.25 * figure.bbox.height
    assert len({line.get_color() for line in figure.axes[0].lines}) == 12


def test_a_colour_depends_on_the_methods_name_alone():
    names = ["Mine: weight 1", "Mine: weight 2", "Mine (tuned)", "xQuAD on iALS", "xQuAD: on BPR"]
    table = pd.DataFrame({"dataset": "a", "method": names, "aplt": 0.1, "ndcg": 0.2})
    lines = figures.frontier(table).axes[0].lines
    expected = [look(name)["color"] for name in ["Mine"] * 3 + ["xQuAD"] * 2]
    assert [line.get_color() for line in lines] == expected
    assert len({(line.get_color(), line.get_marker()) for line in lines}) == 5
    assert "#000000" not in {look(f"Own {number}")["color"] for number in range(50)}


def drawn_points(axes):
    """Each marker's x, by its y."""
    markers = [line for line in axes.lines if line.get_marker() != "None"]
    return {round(y, 3): x for line in markers for x, y in line.get_xydata()}


def test_differences_name_each_reference_and_fill_only_significant_markers():
    table = pd.DataFrame(
        {
            "dataset": "a",
            "metric": "ndcg",
            "method": ["BPR", "iALS", "xQuAD"],
            "reference": ["BPR", "BPR", "iALS"],
            "difference": [np.nan, 0.2, -0.1],
            "difference_low": [np.nan, 0.1, np.nan],
            "difference_high": [np.nan, 0.3, np.nan],
            "p_adjusted": [np.nan, 0.01, np.nan],
        }
    )
    [axes] = figures.differences(table).axes
    names = [each.get_text() for each in axes.get_yticklabels()]
    assert names == ["iALS vs. BPR", "xQuAD vs. iALS"]
    assert drawn_points(axes) == {0: 0.2, 1: -0.1}
    assert [line.get_markerfacecolor() == "white" for line in axes.lines[:2]] == [False, True]
    assert np.array_equal(axes.collections[0].get_segments(), [[[0.1, 0], [0.3, 0]]])


def test_protocols_keep_each_split_in_its_row_when_some_are_absent():
    columns = ["dataset", "split", "baseline", "difference"]
    rows = [("a", "ra", "Koren", 1), ("a", "ra", "Mahout", 2), ("b", "time", "Koren", 3)]
    table = pd.DataFrame(rows, columns=columns).assign(relevant="all", n=2)
    first, second = figures.protocols(table).axes
    assert drawn_points(first) == {-0.175: 1, 0.175: 2}
    assert drawn_points(second) == {0.825: 3}


def test_the_long_tail_states_the_head_that_its_table_has():
    ratings = [5, 2, 1, 1, 1]
    table = pd.DataFrame({"dataset": "a", "rank": range(1, 6), "ratings": ratings})
    [note] = figures.long_tail(table.assign(head=table["rank"] == 1)).axes[0].texts
    assert note.get_text().splitlines()[1:] == ["20% of items", "50% of ratings"]


SPOTS = pd.DataFrame({"x": [1, 10, 100, 1000], "y": [4, 3, 2, 1], "users": ["niche", "mixed"] * 2})


def test_a_plot_with_a_colour_bar_and_a_log_axis_has_one_font(tmp_path, program):
    figures.export(SPOTS.plot.scatter("x", "y", c="y", logx=True), SPOTS, tmp_path / "own", "")
    with canvas("acm", 14) as figure:
        axes = figure.subplots()
    axes.set_xscale("log")
    axes.text(2, 0.5, "Added after the canvas was left")
    figures.export(figure, SPOTS, tmp_path / "canvas", "")
    for name in ("own.pdf", "canvas.pdf"):
        listed = subprocess.check_output([program("pdffonts"), tmp_path / name], text=True)
        assert {"STIX" in font for font in listed.splitlines()[2:]} == {True}


def test_a_seaborn_grids_legend_stays_beside_its_panels(tmp_path):
    grid = sns.relplot(SPOTS, x="x", y="y", hue="users", col="users")
    figures.export(grid, SPOTS, tmp_path / "grid", "")
    grid.figure.draw_without_rendering()
    box = grid.legend.get_window_extent()
    assert max(axes.bbox.x1 for axes in grid.axes.flat) < box.x0 < box.x1 <= grid.figure.bbox.x1


def test_the_empty_figure_that_follows_plt_show_is_refused(tmp_path):
    with pytest.raises(SettingsError, match=r"plt\.show"):
        figures.export(Figure(), SPOTS, tmp_path / "blank", "")
    assert not list(tmp_path.iterdir())


def test_a_fallback_font_without_a_bold_gives_no_warning(monkeypatch, caplog):
    regular_only = Path(matplotlib.get_data_path(), "fonts/ttf/cmr10.ttf")
    monkeypatch.setattr(fonts, "_CJK", re.compile("cmr10"))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(regular_only)])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    name = fonts.fallbacks.__wrapped__()[-1]
    font_manager.findfont(font_manager.FontProperties(family=name, weight="bold"))
    assert (name, caplog.text) == ("cmr10", "")


@pytest.mark.parametrize(
    "names",
    [
        "SVD++ TopPop EASE PBSVD++ Balanced xQuAD Calibrated Discounted Trending",
        "TopPop EASE iALS BPR RP3beta ItemKNN Discounted LightGCN IPS PD MACR SampledSoftmax",
    ],
)
def test_methods_that_meet_have_different_colours(names):
    assert len({look(name)["color"] for name in names.split()}) == len(names.split())


def test_the_parts_of_an_own_plot_keep_their_places(tmp_path):
    figure = Figure((9, 4))
    left, right = figure.subplots(1, 2)
    images = [axes.imshow(np.eye(4)) for axes in (left, right)]
    right.set_ylabel("Users")
    bar = figure.colorbar(images[0], ax=[left, right]).ax
    title = figure.suptitle("Above the figure, and too long for a column " * 2, y=1.05)
    figures.export(figure, SPOTS, tmp_path / "own", "")
    figure.draw_without_rendering()
    first, second, third = (axes.get_tightbbox() for axes in (left, right, bar))
    assert 0 <= first.x0 < first.x1 < second.x0 < second.x1 < third.x0 < third.x1 <= figure.bbox.x1
    box = title.get_window_extent()
    assert first.y1 < box.y0 < box.y1 <= figure.bbox.y1
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
    assert "#e6e6e6" not in (tmp_path / "own.svg").read_text()  # the style's grid


def test_an_image_on_a_canvas_has_no_grid():
    with canvas("acm", 8) as figure:
        image, plain = figure.subplots(1, 2)
        image.imshow(np.eye(2))
    figure.png(20)
    assert [axes.get_xgridlines()[0].get_visible() for axes in (image, plain)] == [False, True]


def test_exposure_joins_the_dial_and_names_every_method():
    table = pd.DataFrame({"dataset": "a", "method": ["SVD++", "TopPop", "Random"]})
    table = table.assign(dial=[True, True, False], ndcg=[1, 2, 3], liked_share=[6, 5, 4])
    figure = figures.exposure(table)
    assert [drawn_points(axes) for axes in figure.axes] == [{0: 1, 1: 2, 2: 3}, {0: 6, 1: 5, 2: 4}]
    assert figure.axes[1].lines[-1].get_xydata().tolist() == [[6, 0], [5, 1]]
    assert not figure.legends
