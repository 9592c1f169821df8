"""Every figure, as a function from a tidy table to a matplotlib Figure."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, MaxNLocator

from poprec.files import atomic, write_text
from poprec.report import text
from poprec.report.panels import (
    groups,
    intervals,
    legend,
    lines,
    panels,
    plain_log,
    title,
    wrapped,
    zero_line,
)
from poprec.report.style import COLOURS, PaperFigure, Style, canvas, resolve, series
from poprec.report.tables import heading, to_csv

Look = str | Style

FORMATS = ("pdf", "svg", "png")


def long_tail(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, rank, ratings, head."""
    with canvas(style, 14, wide=True) as figure:
        for axes, rows in panels(figure, table):
            axes.plot(rows["rank"], rows["ratings"], color=COLOURS[0], label="Ratings of an item")
            head = "Head: 80% of the ratings"
            axes.axvspan(0, rows["head"].sum(), color=COLOURS[5], alpha=0.25, lw=0, label=head)
            axes.set(yscale="log", xlabel="Items, most rated first", xlim=(0, None))
            axes.set_ylim(0.8, max(12, 1.5 * rows["ratings"].max()))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            plain_log(axes.yaxis)
        figure.axes[0].set_ylabel("Training ratings")
        legend(figure, 2)
    return figure


def learning_curve(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, epoch, train, test."""
    with canvas(style, 14, wide=True) as figure:
        for axes, rows in panels(figure, table):
            for index, (part, name) in enumerate({"train": "Training", "test": "Test"}.items()):
                every = 1 + len(rows) // 20
                axes.plot(rows["epoch"], rows[part], label=name, markevery=every, **series(index))
            axes.set_xlabel("Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        figure.axes[0].set_ylabel("RMSE")
        legend(figure, 2)
    return figure


def fig1(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, better, worse, equal. Bars divide the comparisons that are not ties."""
    differing = table["better"] + table["worse"]
    bars = {"better": ("B: better", 0, ""), "worse": ("W: worse", 1, "////")}
    with canvas(style, 28 if resolve(style).column > 8 else 17) as figure:
        axes, places = figure.subplots(), np.arange(len(table))
        for column, (name, index, hatch) in bars.items():
            shares = (100 * table[column] / differing).fillna(0)
            centres = places + 0.36 * (index - 0.5)
            drawn = axes.bar(
                centres, shares, 0.36, color=COLOURS[index], ec="white", hatch=hatch, label=name
            )
            axes.bar_label(drawn, fmt="%.1f", padding=1.5)
        names = [wrapped(name, 48 // len(table)) for name in table["dataset"]]
        ties = [
            f"{name}\n{tied:.1f}% ties" for name, tied in zip(names, table["equal"], strict=True)
        ]
        axes.set_xticks(places, ties)
        axes.set(
            ylim=(0, 108), xlim=(-0.6, len(table) - 0.4), ylabel="% of comparisons that differ"
        )
        axes.grid(False, axis="x")
        legend(figure, 2)
    return figure


def fig2(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, n, p_variation, r_variation; and for bands p_low, p_high, r_low, r_high."""
    datasets = groups(table)
    with canvas(style, 2 + 10 * len(datasets)) as figure:
        grid = figure.subplots(len(datasets), 2, squeeze=False, sharex=True)
        for row, (name, rows) in enumerate(datasets):
            for index, kind in enumerate("pr"):
                axes, look = grid[row, index], series(index) | {"linestyle": "-"}
                if f"{kind}_low" in rows:
                    band = rows[f"{kind}_low"], rows[f"{kind}_high"]
                    axes.fill_between(rows["n"], *band, color=look["color"], alpha=0.2, lw=0)
                axes.plot(rows["n"], rows[f"{kind}_variation"], **look)
                axes.set(ylabel=f"{kind}-variation@n", xticks=range(4, 21, 4))
                axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
                title(axes, f"({chr(ord('a') + 2 * row + index)}) {name}", 2)
                zero_line(axes)
        for axes in grid[-1]:
            axes.set_xlabel("List length n")
        figure.align_ylabels()
    return figure


def precision(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, n, precision."""
    with canvas(style, 16, wide=True) as figure:
        for axes, rows in panels(figure, table):
            lines(axes, rows, "n", "precision", "method", table["method"].unique())
            axes.set(xlabel="List length n", xticks=range(4, 21, 4), ylim=(0, None))
        figure.axes[0].set_ylabel("Precision@n")
        legend(figure, 4)
    return figure


def similarities(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, between, similarity, mae, vote, eq5 (the last two are precision@10)."""
    measures = {"mae": "MAE", "vote": "Precision@10, by vote", "eq5": "Precision@10, by Eq. 5"}
    names, datasets = list(table["similarity"].unique()), groups(table)
    with canvas(style, 4 + 9 * len(datasets), wide=True) as figure:
        grid = figure.subplots(len(datasets), 3, squeeze=False, sharey=True)
        for row, (dataset, rows) in zip(grid, datasets, strict=True):
            title(row[0], dataset, 2)
            row[2].sharex(row[1])
            for axes, measure in zip(row, measures, strict=True):
                for index, (between, dots) in enumerate(groups(rows, "between")):
                    places = dots["similarity"].map(names.index) + 0.3 * (index - 0.5)
                    look = series(index) | {"linestyle": "none", "label": f"Between {between}"}
                    axes.plot(dots[measure], places, **look)
                axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        for axes, name in zip(grid[-1], measures.values(), strict=True):
            axes.set_xlabel(name)
        grid[0, 0].set_yticks(range(len(names)), map(heading, names))
        grid[0, 0].set_ylim(len(names) - 0.5, -0.5)
        legend(figure, 2)
    return figure


def rounds(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, similarity, variant, round, precision, gain (over page down)."""
    return _by_round(table, style, "precision", "Precision@10")


def round_gains(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """The columns of `rounds`."""
    return _by_round(table, style, "gain", "Precision@10 less page down's")


def _by_round(table: pd.DataFrame, style: Look, column: str, name: str) -> PaperFigure:
    with canvas(style, 4 + 12 * table["dataset"].nunique(), wide=True) as figure:
        for axes, rows in panels(figure, table, "similarity", sharex=True, sharey="row"):
            lines(axes, rows, "round", column, "variant", table["variant"].unique())
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.supxlabel("Round")
        figure.supylabel(name)
        legend(figure, 5)
    return figure


def methods(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, value, low, high (of nDCG@10)."""
    names = list(table["method"].unique())
    with canvas(style, 5 + 1.2 * len(names), wide=True) as figure:
        for axes, rows in panels(figure, table, sharey=True):
            intervals(axes, rows, rows["value"], rows["method"].map(names.index), "x", **series(0))
            axes.set(xlabel="nDCG@10 on liked items", xlim=(0, None))
        figure.axes[0].set_yticks(range(len(names)), map(text.label, names))
        figure.axes[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def tradeoff(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, model, weight, coverage, ndcg."""
    marked = {table["weight"].min(): "v", 0: "s", table["weight"].max(): "^"}
    with canvas(style, 4 + 12 * table["dataset"].nunique(), wide=True) as figure:
        for axes, rows in panels(figure, table, "model"):
            axes.plot(rows["coverage"], rows["ndcg"], **series(0))
            for index, (weight, marker) in enumerate(marked.items(), 1):
                point = rows.loc[rows["weight"] == weight, ["coverage", "ndcg"]].to_numpy().T
                size, name = 0.8 * resolve(style).font_size, f"Popularity weight {weight:g}"
                axes.plot(*point, marker, color=COLOURS[index], ms=size, label=name)
            axes.margins(y=0.12)
            axes.set_xlim(0, 1.06 * rows["coverage"].max())
            axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        figure.supxlabel("Catalogue coverage")
        figure.supylabel("nDCG@10 on liked items")
        legend(figure, 3)
    return figure


def group_gains(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, group, value, low, high (of the gain in nDCG@10)."""
    names, methods = list(table["group"].unique()), list(table["method"].unique())
    with canvas(style, 17, wide=True) as figure:
        for axes, rows in panels(figure, table):
            for method, points in groups(rows, "method"):
                index = methods.index(method)
                places = points["group"].map(names.index) + 0.15 * (index - (len(methods) - 1) / 2)
                look = series(index) | {"label": text.label(method)}
                intervals(axes, points, places, points["value"], "y", **look)
            axes.set_xticks(range(len(names)), names)
            axes.set(
                xlabel="Users, by the popularity of what they rated", xlim=(-0.5, len(names) - 0.5)
            )
            axes.grid(False, axis="x")
            zero_line(axes)
        figure.axes[0].set_ylabel("nDCG@10 less SVD++'s")
        legend(figure, 4)
    return figure


def pool_size(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, split, method, pool (as text), precision."""
    with canvas(style, 4 + 11 * table["dataset"].nunique(), wide=True) as figure:
        for axes, rows in panels(figure, table, "split"):
            lines(axes, rows, "pool", "precision", "method", table["method"].unique())
            axes.set_ylim(0, 1.1 * rows["precision"].max() or 1)
        figure.supxlabel("Pool: how many of SVD++'s best items are re-ranked")
        figure.supylabel("Precision@10")
        legend(figure, 4)
    return figure


FIGURES: dict[str, Callable[[pd.DataFrame, Look], PaperFigure]] = {
    draw.__name__: draw
    for draw in (
        *(fig1, fig2, precision, long_tail, learning_curve, similarities, rounds, round_gains),
        *(methods, tradeoff, group_gains, pool_size),
    )
}


def export(
    figure: PaperFigure, table: pd.DataFrame, stem: str | Path, caption: str, style: Look = "acm"
) -> None:
    """Write stem.pdf, .svg and .png, the table as stem.csv, and a LaTeX snippet as stem.tex."""
    for kind in FORMATS:
        with atomic(f"{stem}.{kind}") as scratch:
            figure.savefig(scratch)
    write_text(f"{stem}.csv", to_csv(table))
    name = Path(stem).name
    environment = "figure*" if figure.get_figwidth() > resolve(style).column + 0.01 else "figure"
    snippet = [
        r"% Needs \usepackage{graphicx}. The figure is at its final size, and shrinks only to fit.",
        rf"\begin{{{environment}}}[tb]",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
        rf"{{\includegraphics{{{name}.pdf}}}}",
        rf"\caption{{{text.latex(caption)}}}\label{{fig:{text.key(name)}}}",
        rf"\end{{{environment}}}",
    ]
    write_text(f"{stem}.tex", "\n".join([*snippet, ""]))
