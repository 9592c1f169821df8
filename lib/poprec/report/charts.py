"""The three kinds of chart that most figures are. Each has a panel for each dataset, or a row of
panels that is split by the column `across`."""

import pandas as pd

from poprec.report import panels as draw
from poprec.report.style import PaperFigure, Style, canvas


def curves(
    table: pd.DataFrame,
    style: str | Style,
    x: tuple[str, str],
    y: tuple[str, str],
    by: str,
    across: str | None = None,
    step: float = 0,
    zero: bool = True,
    one_scale: bool = True,
) -> PaperFigure:
    """A line for each value of `by`, moved aside by `step`. x and y are (column, axis title).

    An x that is text is evenly spaced. With `one_scale`, a dataset's panels share their y axis.
    """
    looks, every = draw.looks_of(table, by), 1 + table[x[0]].nunique() // 20
    is_text = not pd.api.types.is_numeric_dtype(table[x[0]])
    at = draw.places(table, x[0]) if is_text else table[x[0]]
    table = table.assign(place=draw.side_by_side(table, at, by, step))
    (count, columns), sharey = draw.shape(table, across), "row" if across and one_scale else False
    with canvas(style, 4 + 12 * count, wide=True) as figure:
        for axes, rows in draw.panels(figure, table, across, sharey=sharey):
            draw.lines(axes, rows, "place", y[0], by, looks, markevery=every)
            draw.intervals(axes, rows, "place", y[0], by, looks)
            axes.xaxis.set_major_locator(draw.whole_ticks(5))
            if is_text:
                draw.name_steps(axes, table[x[0]], draw.letters(figure, columns))
            if zero:
                draw.zero_line(axes)
        figure.supxlabel(x[1])
        figure.supylabel(y[1])
        draw.legend(figure, looks)
    return figure


def ranges(
    table: pd.DataFrame,
    style: str | Style,
    x: tuple[str, str],
    row: str,
    by: str,
    across: str | None = None,
    looks: draw.Looks | None = None,
    bars: bool = False,
    zero: bool = True,
    sharex: bool | str = False,
) -> PaperFigure:
    """Values with their intervals, in a named row for each value of `row`. Those that share a row
    are told apart by `by`. x is (column, axis title)."""
    table = table.rename(columns={"low": "value_low", "high": "value_high"})
    looks = looks or draw.looks_of(table, by)
    sharing = table.groupby(["dataset", row, across or "dataset"]).size().max()
    step = 0.7 / len(looks) if sharing > 1 else 0
    table["place"] = draw.side_by_side(table, draw.places(table, row), by, step)
    count, _ = draw.shape(table, across)
    height = 4 + table[row].nunique() * (0.7 + 0.6 * sharing)
    with canvas(style, 4 + height * count, wide=True) as figure:
        margin = min(table[row].astype(str).str.len().max(), draw.row_letters(figure))
        for axes, rows in draw.panels(figure, table, across, margin, sharex=sharex, sharey=True):
            if bars:
                colours = [looks[name]["color"] for name in rows[by]]
                axes.barh(rows["place"], rows[x[0]], step or 0.7, color=colours)
                ends = rows.reindex(columns=["value_low", "value_high"]).to_numpy(float).T
                axes.hlines(rows["place"], *ends, color="black")
            else:
                draw.intervals(axes, rows, x[0], "place", by, looks)
                draw.lines(axes, rows, x[0], "place", by, looks, linestyle="none")
            axes.xaxis.set_major_locator(draw.RoundTicks(6))
            axes.grid(False, axis="y")
            for shaded in range(0, table[row].nunique(), 2):
                axes.axhspan(shaded - 0.5, shaded + 0.5, color="#F3F3F3", lw=0, zorder=0)
            if zero:
                draw.zero_line(axes, upright=True)
        draw.name_rows(figure, table[row])
        figure.supxlabel(x[1])
        if by != row:
            draw.legend(figure, looks, linestyle="none")
    return figure


def clouds(
    table: pd.DataFrame,
    style: str | Style,
    x: tuple[str, str],
    y: tuple[str, str],
    across: str | None = None,
) -> PaperFigure:
    """Many small points, on log axes that also show a y of 0. x and y are (column, axis title)."""
    looks, (count, columns) = draw.looks_of(table, across or "dataset"), draw.shape(table, across)
    with canvas(style, 6 + 10 * count, wide=columns > 1) as figure:
        for axes, rows in draw.panels(figure, table, across, sharex=True, sharey=True):
            colour = looks[rows[across or "dataset"].iloc[0]]["color"]
            # As a picture, or a large catalogue would make the PDF and the SVG megabytes long.
            axes.plot(rows[x[0]], rows[y[0]], ".", color=colour, alpha=0.5, mew=0, rasterized=True)
        draw.log_axes(figure.axes[0], table[x[0]], table[y[0]])
        figure.supxlabel(x[1])
        figure.supylabel(y[1])
    return figure
