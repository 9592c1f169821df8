"""Every figure of the suite, as a function from a tidy table to a matplotlib Figure."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.ticker import FixedLocator

from poprec.errors import SettingsError
from poprec.evaluation.statistics import ALPHA
from poprec.report import panels as draw
from poprec.report.charts import clouds, curves, ranges
from poprec.report.export import export
from poprec.report.fonts import label
from poprec.report.style import (
    COLOURS,
    GREY,
    HOLLOW,
    PaperFigure,
    Style,
    canvas,
    look,
    resolve,
    series,
)
from poprec.report.tables import heading

__all__ = ["FIGURES", "drawing_of", "export"]

Look = str | Style

FIGURES: dict[str, Callable[..., PaperFigure]] = {}
"""The drawings by name, from which a run's figures can be redrawn without its notebooks."""


def drawing(function: Callable[..., PaperFigure]) -> Callable[..., PaperFigure]:
    FIGURES[function.__name__] = function
    return function


def drawing_of(name: str) -> Callable[..., PaperFigure]:
    if name not in FIGURES:
        raise SettingsError(
            f"The suite has no drawing {name!r}. Pass a figure of your own, or the name of one of "
            f"{', '.join(FIGURES)}."
        )
    return FIGURES[name]


@drawing
def long_tail(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, rank, ratings, head."""
    with canvas(style, 14 * draw.shape(table)[0], wide=True) as figure:
        for axes, rows in draw.panels(figure, table):
            axes.plot(rows["rank"], rows["ratings"])
            axes.axvspan(0, rows["head"].sum(), color=COLOURS[5], alpha=0.25, lw=0)
            held = rows.loc[rows["head"], "ratings"].sum() / rows["ratings"].sum()
            head = f"Head (shaded):\n{rows['head'].mean():.0%} of items\n{held:.0%} of ratings"
            axes.text(0.98, 0.96, head, ha="right", va="top", transform=axes.transAxes)
            axes.set(yscale="log", xlim=(0, None))
            axes.set_ylim(0.8, max(12, 1.5 * rows["ratings"].max()))
            axes.xaxis.set_major_locator(draw.whole_ticks(4))
            draw.plain_log(axes.yaxis)
        figure.supxlabel("Items, most rated first")
        figure.supylabel("Training ratings")
    return figure


@drawing
def learning_curve(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, epoch, train, test."""
    parts = {"train": "Training", "test": "Test"}
    table = table.rename(columns=parts).melt(["dataset", "epoch"], list(parts.values()), "part")
    return curves(table, style, ("epoch", "Epoch"), ("value", "RMSE"), "part", zero=False)


@drawing
def training(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, seed, metric, epoch, value, chosen."""
    names = {
        m: "Training loss" if m == "loss" else f"Validation {heading(m)}" for m in table["metric"]
    }
    table, looks = table.assign(metric=table["metric"].map(names)), draw.looks_of(table, "method")
    with canvas(style, 4 + 12 * draw.shape(table, "metric")[0], wide=True) as figure:
        for axes, rows in draw.panels(figure, table, "metric"):
            for _, own in rows.groupby("seed"):
                draw.lines(axes, own, "epoch", "value", "method", looks, marker="", lw=0.8)
            draw.lines(axes, rows[rows["chosen"]], "epoch", "value", "method", looks, linestyle="")
            axes.xaxis.set_major_locator(draw.whole_ticks(6))
        figure.supxlabel("Epoch")
        draw.legend(figure, looks)
    return figure


@drawing
def fig1(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, better, worse, equal, and any reading. Bars leave out the ties."""
    counts = table.set_index("dataset")[["better", "worse"]]
    shares = (100 * counts.div(counts.sum(axis=1), axis=0)).fillna(0)
    names = [draw.wrapped(name, max(48 // len(table), 12)) for name in table["dataset"]]
    ties = [f"{name}\n{tied:.1f}% ties" for name, tied in zip(names, table["equal"], strict=True)]
    with canvas(style, 28 if resolve(style).column > 8 else 18, wide=len(table) > 4) as figure:
        axes = figure.subplots()
        for name, shift, hatch in (("better", -0.18, ""), ("worse", 0.18, "////")):
            at, key = draw.places(table, "dataset") + shift, f"{name[0].upper()}: {name}"
            bars = axes.bar(at, shares[name], 0.36, label=key, hatch=hatch, edgecolor="white")
            axes.bar_label(bars, fmt="%.1f", padding=1.5)
        axes.set_xticks(range(len(table)), ties)
        axes.set(ylim=(0, 108), ylabel="% of comparisons that differ")
        axes.grid(False, axis="x")
        figure.legend(loc="outside upper center", ncols=2, title=_against(table))
    return figure


@drawing
def fig2(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, n, p_variation, r_variation. Optionally p_low, p_high, r_low and r_high
    for bands, p_variation_low and so on for bars, and reading for a title."""
    datasets = table.assign(method="PBSVD++").groupby("dataset", sort=False)
    looks = {"PBSVD++": look("PBSVD++") | {"linestyle": "-"}}
    with canvas(style, 2 + 10 * len(datasets)) as figure:
        grid = figure.subplots(len(datasets), 2, squeeze=False, sharex=True)
        for row, (name, rows) in enumerate(datasets):
            for column, kind in enumerate("pr"):
                axes = grid[row, column]
                if f"{kind}_low" in rows:
                    band = rows[f"{kind}_low"], rows[f"{kind}_high"]
                    axes.fill_between(rows["n"], *band, color=COLOURS[1], alpha=0.2, lw=0)
                draw.lines(axes, rows, "n", f"{kind}_variation", "method", looks)
                draw.intervals(axes, rows, "n", f"{kind}_variation", "method", looks)
                axes.set_xticks(range(4, 21, 4))
                if 8 * len(datasets) < figure.style.most_lines or row == len(datasets) // 2:
                    axes.set_ylabel(f"{kind}-variation@n")
                axes.yaxis.set_major_locator(draw.RoundTicks())
                title = f"({chr(ord('a') + 2 * row + column)}) {name}"
                axes.set_title(draw.wrapped(title, draw.letters(figure, 2)))
                draw.zero_line(axes)
        for axes in grid[-1]:
            axes.set_xlabel("List length n")
        figure.align_ylabels()
        figure.suptitle(_against(table), fontsize="medium")
    return figure


def _against(table: pd.DataFrame) -> str:
    return f"PBSVD++ against {label(table['reading'].iloc[0])}" if "reading" in table else ""


@drawing
def readings(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: reading, and those of `saia.statements`."""
    fills = {"holds": "#86C2E8", "fails": "#A84300", "no test of its own": "#FAFAFA"}
    table = table.assign(verdict=table["verdict"].where(table["distinct"], "no test of its own"))
    table["x"], table["y"] = draw.places(table, "dataset"), draw.places(table, "reading")
    looks = {v: {"color": fills.get(v, "#DDDDDD"), "marker": "s"} for v in table["verdict"]}
    with canvas(style, 15 + 5.2 * table["reading"].nunique(), wide=True) as figure:
        grid = figure.subplots(table["statement"].nunique(), sharex=True, sharey=True)
        for axes, (title, rows) in zip(grid, table.groupby("statement", sort=False), strict=True):
            for row in rows.itertuples():
                axes.barh(row.y, 0.98, 0.9, row.x - 0.49, color=looks[row.verdict]["color"])
                text = "–" if pd.isna(row.value) else f"{row.value:.3f}".replace("-", "−")
                ink = "white" if row.verdict == "fails" else "black"
                axes.text(row.x, row.y, text, color=ink, ha="center", va="center_baseline")
            axes.set(title=title, xmargin=0, frame_on=False)
            axes.tick_params(length=0, grid_alpha=0)
        draw.name_steps(axes, table["dataset"], draw.letters(figure, margin=16))
        draw.name_rows(figure, table["reading"])
        draw.legend(figure, looks, linestyle="none", markersize=figure.style.font_size)
    return figure


@drawing
def precision(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, n, precision."""
    return curves(table, style, ("n", "List length n"), ("precision", "Precision@n"), "method")


@drawing
def ra_experiment(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, baseline, condition, n, value, low, high (of the p-variation)."""
    table = table.rename(columns={"low": "value_low", "high": "value_high"})
    x, y = ("n", "List length n"), ("value", "p-variation@n")
    return curves(table, style, x, y, "condition", "baseline", step=0.25)


@drawing
def similarities(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, between, similarity, mae, vote, eq5 (the last two are precision@10)."""
    metrics = {"mae": "MAE", "vote": "Precision@10, by vote", "eq5": "Precision@10, by Eq. 5"}
    table = _by_metric(table, metrics)
    table["method"] = table["between"].map({"items": "ItemKNN", "users": "UserKNN"})
    table["similarity"] = table["similarity"].map(heading)
    figure = ranges(table, style, ("value", ""), "similarity", "method", "metric", zero=False)
    for by_vote, by_eq5 in zip(figure.axes[1::3], figure.axes[2::3], strict=True):
        by_vote.sharex(by_eq5)
        by_vote.autoscale(axis="x")
    return figure


@drawing
def rounds(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, similarity, variant, round, precision."""
    names = "Round " + table["round"].astype(str)
    shades = colormaps["Blues"](np.linspace(0.95, 0.35, names.nunique()))
    looks = {n: {"color": c, "marker": "s"} for n, c in zip(names.unique(), shades, strict=True)}
    table = table.assign(round=names, dataset=table["dataset"] + ", " + table["similarity"])
    x = ("precision", "Precision@10")
    return ranges(table, style, x, "variant", "round", looks=looks, bars=True, sharex=True)


@drawing
def round_gains(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, similarity, variant, round, gain; and for bars gain_low, gain_high."""
    y = ("gain", "Precision@10 less page down's")
    table = table.assign(dataset=table["dataset"] + ", " + table["similarity"])
    return curves(table, style, ("round", "Round"), y, "variant", step=0.07)


@drawing
def by_round(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, metric, round, value, low, high."""
    return sensitivity(table.assign(step=table["round"]), style, "Round")


@drawing
def methods(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, value, low, high (of nDCG@10)."""
    return ranges(table, style, ("value", "nDCG@10 on liked items"), "method", "method")


@drawing
def tradeoff(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, model, weight, coverage, ndcg, and any of the last two's _low and _high."""
    metrics = {"ndcg": "nDCG@10 on liked items", "coverage": "catalogue coverage"}
    table = _by_metric(table.rename(columns={"model": "method"}), metrics)
    table = table.rename(columns={"low": "value_low", "high": "value_high"})
    x, y = ("weight", "Popularity weight: 0 is the model itself"), ("value", "")
    return curves(table, style, x, y, "method", "metric", 0.04, zero=False, one_scale=False)


@drawing
def sensitivity(table: pd.DataFrame, style: Look = "acm", along: str = "") -> PaperFigure:
    """Columns: dataset, method, metric, step (as text), value, low, high. `along` says what the
    steps are, such as a setting's values or groups of items."""
    table = table.rename(columns={"low": "value_low", "high": "value_high"})
    table["metric"] = table["metric"].map(heading)
    x, y, step = ("step", label(along)), ("value", ""), 0.3 / max(table["method"].nunique(), 6)
    return curves(table, style, x, y, "method", "metric", step, zero=False, one_scale=False)


@drawing
def placebo(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, counted, n, gain, gain_low, gain_high."""
    x, y = ("n", "List length n"), ("gain", "Gain in precision@n")
    return curves(table, style, x, y, "counted", step=0.2)


@drawing
def familiarity(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, share (its name), method, value, low, high."""
    table = table.assign(**(100 * table[["value", "low", "high"]]))
    x = ("value", "Percentage of the listed tracks")
    return ranges(table, style, x, "method", "method", "share", zero=False, sharex="col")


@drawing
def group_gains(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, group, value, low, high (of the gain in nDCG@10)."""
    return ranges(table, style, ("value", "nDCG@10 less SVD++'s"), "group", "method")


@drawing
def group_costs(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, measure, method, group, value, low, high (of the change in the measure)."""
    table = table.assign(measure=table["measure"].map(heading))
    x = ("value", "Change from the base model")
    return ranges(table, style, x, "group", "method", "measure")


@drawing
def pool_size(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, split, method, pool (as text), precision."""
    x = ("pool", "Pool: how many of SVD++'s best items are re-ranked")
    return curves(table, style, x, ("precision", "Precision@10"), "method", "split")


@drawing
def exposure(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, dial, ndcg, liked_share, and the last two's _low and _high.

    `dial` is True for the methods from SVD++ to pure popularity, which are joined in their order.
    """
    table = _by_metric(table, {"ndcg": "nDCG@10", "liked_share": "liked share"})
    table["dataset"] += ", " + table["metric"]
    looks = {True: series(0), False: series(0) | {"color": GREY}}
    x = ("value", "nDCG@10 on held-out ratings, and liked share on the random test")
    figure = ranges(table, style, x, "method", "dial", looks=looks)
    figure.legends.clear()
    dials = table.assign(place=draw.places(table, "method")).query("dial")
    for axes, (_, dial) in zip(figure.axes, dials.groupby("dataset", sort=False), strict=False):
        with figure.style.applied():
            axes.plot(dial["value"], dial["place"], color=GREY, zorder=1)
    return figure


@drawing
def head_turnover(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, days, kept."""
    y = ("kept", "Share still in the top 20")
    figure = curves(table, style, ("days", "Days later"), y, "dataset")
    figure.legends.clear()  # the panels' titles name the datasets
    return figure


@drawing
def half_life(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, cut, half_life (as text), ndcg."""
    days = np.log10(pd.to_numeric(table["half_life"], errors="coerce"))
    ticks = {at: f"{10.0**at:,g}" for at in range(int(days.min()), int(days.max()) + 1)}
    x, y = ("days", "TopPop's half-life in days, log scale"), ("ndcg", "nDCG@10 on liked items")
    figure = curves(table.assign(days=days.fillna(none := days.max() + 1)), style, x, y, "cut")
    for axes in figure.axes:
        axes.set_xticks([*ticks, none], [*ticks.values(), "none"])
    return figure


@drawing
def frontier(
    table: pd.DataFrame,
    style: Look = "acm",
    x: str = "aplt",
    y: str = "ndcg",
    ring: str | None = None,
    sqrt: bool = False,
) -> PaperFigure:
    """Columns: dataset, method, and the metrics `x` and `y`, with bars for any such as ndcg_low
    and ndcg_high. A method's line runs through its rows in order, and the method `ring` is a ring.
    `sqrt` gives x, a share, a square-root scale, so that a long line does not squeeze the rest."""
    looks, (rows_of_panels, columns) = dict(draw.looks_of(table, "method")), draw.shape(table)
    if ring in looks:
        circle = {"marker": "o", "markersize": 1.1 * resolve(style).font_size, "zorder": 3}
        looks[ring] = HOLLOW | circle | {"color": "black", "markerfacecolor": "none", "ls": "none"}
    wide = columns > 1 or sum(map(len, looks)) > 80  # a long legend needs the page's width
    height = 28 if resolve(style).column > 8 else 22
    with canvas(style, height + 14 * (rows_of_panels - 1), wide) as figure:
        for axes, rows in draw.panels(figure, table):
            draw.intervals(axes, rows, x, y, "method", looks, alpha=0.3)
            draw.lines(axes, rows, x, y, "method", looks)
            axes.xaxis.set_major_locator(draw.RoundTicks())
            if sqrt:
                roots = (lambda at: np.sign(at) * np.abs(at) ** 0.5, lambda at: at * np.abs(at))
                axes.set_xscale("function", functions=roots)
                axes.xaxis.set_major_locator(FixedLocator([0, 0.01, 0.05, 0.1, 0.2, 0.5, 1]))
                axes.xaxis.set_major_formatter("{x:g}")
                axes.update_datalim([(0, rows[y].max()), (0.05, rows[y].max())])
                axes.autoscale()
        name = "Long-tail share (APLT)" if x == "aplt" else label(heading(x))
        figure.supxlabel(name + ", square-root scale" * sqrt)
        figure.supylabel(label(heading(y)))
        draw.legend(figure, looks)
    return figure


@drawing
def differences(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, metric, reference, difference, difference_low, difference_high,
    p_adjusted. A marker is filled where p_adjusted is below ALPHA."""
    table = table[table["method"] != table["reference"]].copy()
    against = " and ".join(table["reference"].unique())
    if table["reference"].nunique() > 1:
        table["method"] += " vs. " + table["reference"]
        against = "the reference"
    clear, unclear = f"Adjusted p < {ALPHA}", "Not significant, or not tested"
    table["test"] = np.where(table["p_adjusted"] < ALPHA, clear, unclear)
    table["metric"] = table["metric"].map(heading)
    looks = {clear: series(0), unclear: series(0) | HOLLOW}
    bars = ", with its 95% interval" if table["difference_low"].notna().any() else ""
    x = ("difference", f"Difference from {label(against)}{bars}")
    return ranges(table, style, x, "method", "test", "metric", looks)


@drawing
def protocols(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, split, baseline, relevant, n, difference, difference_low, difference_high
    (of PBSVD++'s precision from its baseline's)."""
    table = table.assign(case="P@" + table["n"].astype(str) + ", " + table["relevant"])
    x = ("difference", "Precision (P) of PBSVD++ less its baseline's, with its 95% interval")
    return ranges(table, style, x, "split", "baseline", "case")


@drawing
def listings(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, ratings, listed (how many lists hold an item)."""
    x, y = ("ratings", "An item's training ratings"), ("listed", "Lists that hold the item")
    return clouds(table, style, x, y, "method")


@drawing
def group_lift(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, method, group, value, low, high (of the popularity lift)."""
    looks = {name: each | {"marker": "s"} for name, each in draw.looks_of(table, "group").items()}
    x = ("value", "Popularity lift")
    return ranges(table, style, x, "method", "group", looks=looks, bars=True)


@drawing
def profiles(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: dataset, size, popularity (the mean training ratings of a profile's items)."""
    x, y = ("size", "Items in a user's profile"), ("popularity", "Mean popularity of its items")
    return clouds(table, style, x, y)


@drawing
def published(table: pd.DataFrame, style: Look = "acm") -> PaperFigure:
    """Columns: metric, method, published, ours, and low and high (of ours), for Epinions."""
    theirs = table[["metric", "method"]].assign(source="Anelli et al.", value=table["published"])
    table = pd.concat([theirs, table.assign(source="poprec", value=table["ours"])])
    table = table.assign(dataset="epinions", metric=table["metric"].map(heading))
    return ranges(table, style, ("value", "Lists of 10 items"), "method", "source", "metric")


def _by_metric(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """With a row for each of these columns, which gives its metric, value, low and high."""
    parts = [
        rows.rename(columns={key: "value", f"{key}_low": "low", f"{key}_high": "high"}).assign(
            metric=name
        )
        for _, rows in table.groupby("dataset", sort=False)
        for key, name in names.items()
    ]
    return pd.concat(parts, ignore_index=True)
