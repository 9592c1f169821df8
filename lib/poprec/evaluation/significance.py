"""Confidence intervals and paired tests, with users as the sample."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from poprec.errors import SettingsError
from poprec.evaluation.metrics import RANKING_METRICS

CONFIDENCE = 0.95


def estimate(values: ArrayLike) -> dict[str, float]:
    """The mean of the values that are not NaN, and Student's 95% interval: value, low, high."""
    sample = pd.Series(values, dtype=float).dropna()
    mean = sample.mean()
    margin = sample.sem() * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, len(sample) - 1)
    return {"value": mean, "low": mean - margin, "high": mean + margin}


def paired(values: ArrayLike, others: ArrayLike) -> dict[str, float]:
    """The mean difference with its interval, and the p_value of a two-sided paired t-test."""
    differences = pd.Series(np.subtract(values, others), dtype=float).dropna()
    if len(differences) < 2:
        p_value = np.nan
    elif differences.std() < 1e-12:  # where the t statistic is 0/0 or infinite
        p_value = float(abs(differences.mean()) < 1e-12)
    else:
        p_value = scipy.stats.ttest_1samp(differences, 0).pvalue
    return estimate(differences) | {"p_value": p_value}


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's correction over all the tests given; NaN stands for no test."""
    ascending = p_values.dropna().sort_values()
    adjusted = (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


def compare_users(
    per_user: Mapping[str, pd.DataFrame], metrics: Sequence[str], reference: str
) -> pd.DataFrame:
    """From each method's `user_metrics`: method, metric, value, low, high, and against the
    reference difference, p_value and p_adjusted."""
    rows = []
    for metric in metrics:
        baseline = _contributions(per_user[reference], metric)
        for method, table in per_user.items():
            values = _contributions(table, metric)
            row = {"method": method, "metric": metric, **estimate(values)}
            test = {"value": 0.0, "p_value": np.nan}
            if method != reference:
                test = paired(values, baseline)
            rows.append(row | {"difference": test["value"], "p_value": test["p_value"]})
    table = pd.DataFrame(rows)
    table[["low", "high"]] = table[["low", "high"]].clip(0, 1)
    return table.assign(p_adjusted=holm(table["p_value"]))


def _contributions(table: pd.DataFrame, metric: str) -> pd.Series:
    if metric in RANKING_METRICS:
        return table[metric]
    if metric != "disliked_share":
        raise SettingsError(f"{metric!r} is not one of {RANKING_METRICS} or 'disliked_share'.")
    # A ratio of sums is no mean over users. Linearised (the delta method) it has the same value
    # and the right variance, so that the same interval and test apply.
    if not table["rated"].any():
        return table["rated"] * np.nan
    share = table["disliked"].sum() / table["rated"].sum()
    return share + (table["disliked"] - share * table["rated"]) / table["rated"].mean()
