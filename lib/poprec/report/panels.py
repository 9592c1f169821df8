"""The pieces that the figures are built from."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from poprec.report.fonts import label
from poprec.report.style import GREY, PaperFigure, look, series

Looks = Mapping[Any, dict[str, Any]]
"""Each series' name, with its colour, marker and dash."""

_MOST_COLUMNS = 4
_STEPS = [1, 2, 5, 10]
_NO_EDGE: dict[str, Any] = {"markeredgewidth": 0}


def looks_of(table: pd.DataFrame, by: str) -> Looks:
    """A method has a look of its own. Other series take theirs in order."""
    looks: dict[Any, dict[str, Any]] = {}
    for index, name in enumerate(table[by].unique()):
        looks[name] = look(name, looks.values()) if by == "method" else series(index)
    return looks


def shape(table: pd.DataFrame, across: str | None = None) -> tuple[int, int]:
    """The rows and columns of `panels`. A row of more than four panels is wrapped evenly."""
    count = table[across or "dataset"].nunique()
    rows = math.ceil(count / _MOST_COLUMNS)
    return rows * (table["dataset"].nunique() if across else 1), math.ceil(count / rows)


def panels(
    figure: PaperFigure,
    table: pd.DataFrame,
    across: str | None = None,
    margin: int = 0,
    **sharing: Any,
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """A titled panel for each dataset, side by side; or a row for each, split by `across`.

    `margin` is the number of letters that the names of rows will take.
    """
    grid = figure.subplots(*shape(table, across), squeeze=False, **sharing)
    datasets = table.groupby("dataset", sort=False)
    if across is None:
        filled = dict(zip(grid.flat, datasets, strict=False))
    else:
        filled = {}
        for row, (name, rows) in zip(grid.reshape(len(datasets), -1), datasets, strict=True):
            for axes, part in zip(row, table[across].unique(), strict=False):
                filled[axes] = part, rows[rows[across] == part]
            for first in row[:: grid.shape[1]] if len(datasets) > 1 else []:
                first.set_ylabel(wrapped(name, 16), fontweight="bold")
        figure.align_ylabels()
    for axes in grid.flat:
        if axes in filled and len(filled[axes][1]):
            axes.set_title(wrapped(filled[axes][0], letters(figure, grid.shape[1], margin)))
            axes.yaxis.set_major_locator(RoundTicks())
            yield axes, filled[axes][1]
        elif axes not in grid[:, 0]:  # the first panel of a row carries the row's tick labels
            axes.set_axis_off()


def letters(figure: PaperFigure, columns: int = 1, margin: int = 0) -> int:
    """About how many fit across one of so many panels."""
    return (int(1.6 * 72 * figure.get_figwidth() / figure.style.font_size) - margin) // columns - 2


def name_steps(axes: Axes, names: Iterable[str], room: int) -> None:
    """Name the places on an x axis: aslant if they need it, and only some if they are many."""
    texts = [label(name) for name in dict.fromkeys(names)]
    every = math.ceil(2.5 * len(texts) / room)
    is_tight = max(map(len, texts)) * len(texts[::every]) > room
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(0, len(texts), every), texts[::every], **slant if is_tight else {})


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(label(text), max(width, 8), max_lines=3, placeholder="…"))


def lines(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, by: str, looks: Looks, **options: Any
) -> None:
    """One line for each value of `by`, through its rows in order."""
    for name, line in rows.groupby(by, sort=False):
        axes.plot(line[x], line[y], **_NO_EDGE | looks[name] | options)


def intervals(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, by: str, looks: Looks, alpha: float = 1
) -> None:
    """Bars along whichever of x and y has columns NAME_low and NAME_high."""
    for draw, along, at in ((axes.hlines, x, y), (axes.vlines, y, x)):
        if f"{along}_low" in rows:
            known = rows.dropna(subset=[at, f"{along}_low", f"{along}_high"])
            ends = known[f"{along}_low"], known[f"{along}_high"]
            draw(known[at], *ends, colors=[looks[name]["color"] for name in known[by]], alpha=alpha)


def places(table: pd.DataFrame, column: str) -> np.ndarray:
    """Where each row stands on an axis that lists the column's values in order."""
    return pd.factorize(table[column])[0]


def side_by_side(table: pd.DataFrame, at: Any, by: str, step: float) -> np.ndarray:
    """`at`, moved a little for each series, so that their intervals do not cover each other."""
    return np.asarray(at, float) + step * (places(table, by) - (table[by].nunique() - 1) / 2)


def row_letters(figure: PaperFigure) -> int:
    return int(0.55 * letters(figure))


def name_rows(figure: PaperFigure, names: Iterable[str]) -> None:
    """Name the rows of panels that share their y axis. The figure grows if the names need it."""
    size, axes = figure.style.font_size, figure.axes[0]
    texts = [wrapped(name, row_letters(figure)) for name in dict.fromkeys(names)]
    axes.set_yticks(range(len(texts)), texts, linespacing=0.95)
    axes.set_ylim(len(texts) - 0.5, -0.5)
    needed = len(texts) * max(text.count("\n") + 1 for text in texts) + 4
    rows = axes.get_gridspec().nrows  # type: ignore[union-attr]
    figure.set_figheight(max(figure.get_figheight(), (2 + rows * needed) * 1.1 * size / 72))


def legend(figure: PaperFigure, looks: Looks, **changes: Any) -> None:
    """Above the panels, in as few rows as fit. The figure grows by the extra rows."""
    handles = [Line2D([], [], **_NO_EDGE | each | changes) for each in looks.values()]
    size = figure.style.font_size
    names = [wrapped(name, letters(figure)) for name in looks]
    for columns in dict.fromkeys(math.ceil(len(names) / (rows + 1)) for rows in range(len(names))):
        figure.legends.clear()
        drawn = figure.legend(handles, names, loc="outside upper center", ncols=columns)
        if drawn.get_window_extent().width <= figure.bbox.width:
            break
    past_one_row = drawn.get_window_extent().height / figure.dpi - 2 * size / 72
    figure.set_figheight(figure.get_figheight() + max(past_one_row, 0))


class RoundTicks(MaxNLocator):
    """At most so many steps, and fewer where the axis turns out to be short."""

    def __init__(self, most: int = 5) -> None:
        super().__init__(most, steps=_STEPS)
        self.most = most

    def __call__(self) -> Any:
        axis: Any = self.axis
        room = axis.get_tick_space() * (0.9 if axis.axis_name == "x" else 1.4)
        self.set_params(nbins=np.clip(round(room), 1, self.most))
        return super().__call__()


def whole_ticks(most: int) -> MaxNLocator:
    return MaxNLocator(most, steps=_STEPS, integer=True)


def plain_log(axis: Any) -> None:
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_locator(NullLocator())


def log_axes(axes: Axes, x: pd.Series, y: pd.Series) -> None:
    """With room for 0 below 1, if y holds it."""
    axes.set(xscale="log", yscale="log")
    if y.min() == 0:
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        axes.set_ylim(-0.4, 1.5 * y.max())
    for axis, values in ((axes.xaxis, x), (axes.yaxis, y)):
        plain_log(axis)
        if (ratio := values.max() / max(values.min(), 1e-9)) < 100:  # or it could have one tick
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 10 else (1, 3)))


def zero_line(axes: Axes, upright: bool = False) -> None:
    draw = axes.axvline if upright else axes.axhline
    draw(0, color=GREY, linewidth=axes.spines["left"].get_linewidth(), zorder=1)
