"""One table over methods, with confidence intervals and paired tests."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation import summaries
from poprec.evaluation.metrics import ITEM_GROUP_METRICS, METRICS
from poprec.evaluation.results import Results
from poprec.evaluation.statistics import ALPHA
from poprec.evaluation.summaries import GAP, GAP_IN_GAIN
from poprec.report import captions
from poprec.report.layout import Cell
from poprec.report.tables import Table, decimals_for, heading

DEFAULT_METRICS = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "disliked_share")
MARKS = {"higher": ("+", "−"), "lower": ("−", "+"), "neither": (">", "<")}
"""For a significantly higher and lower value, by which of the two is better."""


class Comparison(Table):
    """Methods down and metrics across, with several datasets side by side.

    `data` holds dataset, method, n, metric, value, low and high; the difference from `reference`
    with difference_low, difference_high, p_value and p_adjusted; and group, if there are groups.
    Groups of users are rows, and groups of items are columns.
    """

    @classmethod
    def of(cls, data: pd.DataFrame, caption: str = "") -> Self:
        given, data = data, _with_item_groups_as_metrics(data)
        if "misses_level" in data:
            missed = data["misses_level"].groupby(data["method"]).transform("any")
            data.loc[missed, "method"] += captions.MISSES_LEVEL
        down = [key for key in ("group", "method") if key in data]
        across = [key for key in ("dataset", "n") if key in data and data[key].nunique() > 1]
        decimals = {name: _decimals(name, rows["value"]) for name, rows in data.groupby("metric")}
        lines: dict[Any, dict[Any, Cell]] = {}
        for _, rows in data.groupby([*across, *down[:-1], "column"], sort=False):
            first = rows.iloc[0]
            column = first["column"]
            if "n" in across:
                column = f"{heading(column)}@{first['n']}"
            if "dataset" in across:
                column = (first["dataset"], column)
            cells = _cells(rows, decimals[first["metric"]])
            for names, cell in zip(rows[down].itertuples(index=False), cells, strict=True):
                labels = {key: Cell(str(name)) for key, name in zip(down, names, strict=True)}
                lines.setdefault(tuple(names) if names[1:] else names[0], labels)[column] = cell
        columns = list(dict.fromkeys(column for line in lines.values() for column in line))
        if "dataset" in across:
            order = list(data["dataset"].unique())
            columns.sort(key=lambda each: -1 if each in down else order.index(each[0]))
        body = [[line.get(column, Cell("")) for column in columns] for line in lines.values()]
        names = pd.Index(columns, tupleize_cols=False)
        return cls(given, pd.DataFrame(body, pd.Index(list(lines)), names), caption)


def comparison(
    results: Results,
    metrics: Sequence[str] | None = None,
    at: Sequence[int] | None = None,
    reference: str | None = None,
    *,
    by_user: bool = False,
    by_item: bool = False,
) -> Comparison:
    """The table of some results, with its caption; `by_user` and `by_item` for their groups."""
    if not results.methods():
        raise SettingsError(" ".join(["There is no method to compare.", *results.notes]))
    summarise = summaries.by_user_group if by_user else summaries.summary
    data = summarise(results, metrics, at, reference)
    subject = captions.subject(results, data)
    if by_item:
        of_items = summaries.by_item_group(results, at, reference)
        overall = data if by_user else data.assign(group="all items")
        data = pd.concat([overall, of_items], ignore_index=True)[of_items.columns]
    kinds = [kind for kind, is_by in (("user", by_user), ("item", by_item)) if is_by]
    caption = f"{subject}, by {' and '.join(kinds)} group." if kinds else f"{subject}."
    caption += f" {captions.marks(data)}"
    if any(map(results.untested, results.datasets)):
        caption += " One seed cannot test every difference."
    note = [
        captions.SIGNIFICANCE if data["p_value"].notna().any() else "",
        captions.intervals(results, data),
        *(captions.user_groups(results) if by_user else []),
        captions.item_groups(results) if by_item else "",
        captions.setup(results, data),
        *captions.gaps_in(results, data, metrics or list(results.measures)),
        *results.tuning_notes,
        *captions.meanings(results, data),
    ]
    return Comparison.of(data, caption + "\n\n" + " ".join(filter(None, note)))


def _with_item_groups_as_metrics(data: pd.DataFrame) -> pd.DataFrame:
    """With the `column` of each value. An item group's values join the rows of all users."""
    data = data.assign(column=data["metric"]).reset_index(drop=True)
    if not (of_items := data["metric"].isin(list(ITEM_GROUP_METRICS))).any():
        return data
    items = data[of_items].sort_values("metric", kind="stable")
    items["column"] = items["metric"].map(captions.OF_ITEM_GROUPS) + ": " + items["group"]
    data = pd.concat([data[~of_items], items.assign(group="all users")])
    is_by_user = data["group"].isin([GAP, GAP_IN_GAIN]).any()
    return data if is_by_user else data.drop(columns="group")


def _decimals(metric: object, values: pd.Series) -> int:
    largest = values.abs().max()
    is_count = largest >= 20 and not (values.dropna() % 1).any()
    return 0 if is_count else decimals_for(metric, largest, 0.02)


def _cells(rows: pd.DataFrame, decimals: int) -> list[Cell]:
    """One metric's cells within one dataset and group."""
    first = rows.iloc[0]
    measure = (METRICS | ITEM_GROUP_METRICS).get(first["metric"])
    better = first["better"] if "better" in rows else measure.better if measure else "higher"
    (up, down), best = MARKS[better], np.nan
    may_win = rows["low"].notna() | (not (measure and measure.is_share))
    if "misses_level" in rows:
        may_win &= ~rows["misses_level"]
    if first.get("group") in (GAP, GAP_IN_GAIN):
        up = down = "*"
    elif better != "neither":
        best = rows["value"][may_win].agg("max" if better == "higher" else "min")
    cells = []
    is_best = may_win & (rows["value"] == best)
    for row, wins in zip(rows.itertuples(), is_best, strict=True):
        margin = max(row.high - row.value, row.value - row.low) if pd.notna(row.low) else None
        mark = (up if row.difference > 0 else down) if row.p_adjusted < ALPHA else ""
        cells.append(
            Cell("–" if pd.isna(row.value) else row.value, bool(wins), mark, decimals, margin)
        )
    return cells
