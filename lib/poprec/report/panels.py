"""The pieces that the figures are built from."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from poprec.report.style import series
from poprec.report.text import label


def groups(table: pd.DataFrame, by: str = "dataset") -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby(by, sort=False))


def panels(
    figure: Figure, table: pd.DataFrame, across: str | None = None, **sharing: Any
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """A titled panel for each dataset, side by side; or one row each, split by `across`."""
    names = table["dataset"].unique()
    parts = [None] if across is None else list(table[across].unique())
    shape = (1, len(names)) if across is None else (len(names), len(parts))
    keys = [(name, part) for name in names for part in parts]
    for axes, (name, part) in zip(
        figure.subplots(*shape, squeeze=False, **sharing).flat, keys, strict=True
    ):
        rows = table[(table["dataset"] == name) & (across is None or table[across] == part)]
        if rows.empty:
            axes.set_axis_off()
            continue
        title(axes, name if across is None else f"{name}, {part}", shape[1])
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        yield axes, rows


def title(axes: Axes, text: str, columns: int) -> None:
    """Wrapped, so that a long name stays over its own panel."""
    points = 72 * axes.get_figure(root=True).get_figwidth() / columns  # type: ignore[union-attr]
    axes.set_title(wrapped(text, int(points / axes.title.get_fontsize() * 1.4)))  # type: ignore[operator]


def wrapped(text: str, width: int) -> str:
    return "\n".join(
        map(label, textwrap.wrap(str(text), max(width, 8), max_lines=3, placeholder="…"))
    )


def lines(axes: Axes, rows: pd.DataFrame, x: str, y: str, by: str, order: Any) -> None:
    """One line for each value of `by`, styled by its place in `order` so that panels agree."""
    for name, line in groups(rows, by):
        axes.plot(line[x], line[y], label=label(name), **series(list(order).index(name)))


def intervals(axes: Axes, rows: pd.DataFrame, x: Any, y: Any, along: str, **look: Any) -> None:
    """Points with their low-to-high bars `along` "x" or "y"."""
    bars = np.abs([rows["value"] - rows["low"], rows["high"] - rows["value"]])
    look |= {f"{along}err": bars, "linestyle": "none"}
    axes.errorbar(x, y, **look)


def legend(figure: Figure, columns: int) -> None:
    entries = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)


def plain_log(axis: Any) -> None:
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())


def zero_line(axes: Axes) -> None:
    axes.axhline(0, color="#777777", linewidth=axes.spines["left"].get_linewidth(), zorder=1)
