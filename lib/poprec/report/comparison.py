"""One table over methods, with confidence intervals and paired tests."""

from collections.abc import Mapping, Sequence
from typing import Self

import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import SettingsError, TooLargeError
from poprec.evaluation.metrics import Relevant, user_metrics
from poprec.evaluation.significance import CONFIDENCE, compare_users
from poprec.models.base import Recommender
from poprec.report.tables import Cell, Table
from poprec.resources import progress


class Comparison(Table):
    """Methods down and metrics across. `data` holds method, metric, value, low, high, and the
    difference, p_value and p_adjusted against the reference."""

    @classmethod
    def of(cls, data: pd.DataFrame, caption: str = "") -> Self:
        cells = {"method": {method: Cell(method) for method in data["method"]}}
        for metric, rows in data.groupby("metric", sort=False):
            sign = -1 if metric == "disliked_share" else 1
            best = (sign * rows["value"]).max()
            cells[metric] = {
                row.method: Cell(
                    _with_margin(row.value, max(row.high - row.value, row.value - row.low)),
                    bold=sign * row.value == best,
                    mark=("+" if sign * row.difference > 0 else "−")
                    * (row.p_adjusted < 1 - CONFIDENCE),
                )
                for row in rows.itertuples()
            }
        return cls(data, pd.DataFrame(cells), caption)


def compare(
    methods: Mapping[str, Recommender | pd.DataFrame | TooLargeError],
    train: Ratings,
    test: Ratings,
    *,
    n: int = 10,
    relevant: Relevant = "liked",
    metrics: Sequence[str] = (
        "ndcg",
        "precision",
        "recall",
        "map",
        "mrr",
        "hit_rate",
        "disliked_share",
    ),
    reference: str | None = None,
) -> Comparison:
    """Compare the top n of each method with those of `reference` (default: the first).

    A method is a model or its lists. A copy of a model is fitted on `train`, unless the model
    already is. One that is too large for memory is left out, and the caption says so.
    """
    if reference is not None and reference not in methods:
        raise SettingsError(f"The reference {reference!r} is not one of {list(methods)}.")
    per_user, left_out = {}, []
    for name, method in progress(methods.items(), "Comparing"):
        try:
            per_user[name] = user_metrics(_lists(method, train, test, n), test, n, relevant)
        except TooLargeError as error:
            left_out.append(f"{name} was left out: {error}")
    if not per_user:
        raise SettingsError(" ".join(["There is no method to compare.", *left_out]))
    reference = reference if reference in per_user else next(iter(per_user))
    caption = (
        f"{train.name}: top {n}, judged on {relevant} test items. Means over "
        f"{per_user[reference]['recall'].count():,} users with 95% intervals; the best is in bold. "
        f"+ and − mark better and worse than {reference} (paired t-test, p < 0.05 after Holm's "
        "correction over the whole table)."
    )
    table = compare_users(per_user, metrics, reference)
    return Comparison.of(table, " ".join([caption, *left_out]))


def _lists(
    method: Recommender | pd.DataFrame | TooLargeError, train: Ratings, test: Ratings, n: int
) -> pd.DataFrame:
    if isinstance(method, TooLargeError):
        raise method
    if isinstance(method, pd.DataFrame):
        return method
    # A model fitted on other ratings may have seen the test set.
    if not (
        method.fitted and (method.train is train or method.train.checksum() == train.checksum())
    ):
        method = method.clone().fit(train)
    return method.recommend(n, test.users.ids[train.users.find(test.users.ids) >= 0])


def _with_margin(value: float, margin: float) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:.3f}" if pd.isna(margin) else f"{value:.3f} ± {margin:.3f}"
