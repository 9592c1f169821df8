"""The measures behind Fig. 1 and Fig. 2 of Saia et al., and a check of the paper's statements."""

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError
from poprec.evaluation.metrics import Relevant, user_metrics

LIST_LENGTHS = list(range(2, 21, 2))


def variations(
    lists: pd.DataFrame, baseline: pd.DataFrame, test: Ratings, relevant: Relevant = "all"
) -> pd.DataFrame:
    """`lists` against `baseline` at n = 2, 4, ..., 20.

    p_variation and r_variation are Eq. 5. better, worse and equal count the users who have more,
    fewer or as many hits, which is our reading of the paper's "times".
    """
    ours, theirs = (
        user_metrics(each, test, LIST_LENGTHS, relevant).dropna() for each in (lists, baseline)
    )
    if ours.empty:
        raise DataError(f"No test item of {test.name} is {relevant}.")
    gain = ours["hits"] - theirs["hits"]
    changes = ours[["n"]].assign(
        p_variation=ours["precision"] - theirs["precision"],
        r_variation=ours["recall"] - theirs["recall"],
        better=gain > 0,
        worse=gain < 0,
        equal=gain == 0,
    )
    by_n = changes.groupby("n")
    means = by_n[["p_variation", "r_variation"]].mean()
    return means.join(by_n[["better", "worse", "equal"]].sum()).reset_index()


def fig1_table(by_seed: pd.DataFrame) -> pd.DataFrame:
    """From `variations` with dataset and seed columns: percentages of all comparisons."""
    counts = by_seed.groupby("dataset", sort=False)[["better", "worse", "equal"]].sum()
    return (100 * counts.div(counts.sum(axis=1), axis=0)).reset_index()


def fig2_table(by_seed: pd.DataFrame) -> pd.DataFrame:
    """From the same: each variation's mean, lowest and highest value over the seeds."""
    table = by_seed.groupby(["dataset", "n"], sort=False).agg(
        p_variation=("p_variation", "mean"),
        r_variation=("r_variation", "mean"),
        p_low=("p_variation", "min"),
        p_high=("p_variation", "max"),
        r_low=("r_variation", "min"),
        r_high=("r_variation", "max"),
    )
    return table.reset_index()


def statements(fig1: pd.DataFrame, fig2: pd.DataFrame) -> pd.DataFrame:
    """What Section 5.5 says, for each dataset: statement, dataset, this run's number, holds."""
    rows = []
    for dataset, better, worse in fig1[["dataset", "better", "worse"]].itertuples(index=False):
        curve = fig2[fig2["dataset"] == dataset].set_index("n")[["p_variation", "r_variation"]]
        lowest, at_20 = curve.drop(20).min(), np.abs(curve.loc[20]).max()
        checks = [
            ("Better more often than worse", f"B {better:.1f}%, W {worse:.1f}%", better > worse),
            *(
                (f"{name} gains at every n below 20", f"least gain {least:+.4f}", least > 0)
                for name, least in zip(("Precision", "Recall"), lowest, strict=True)
            ),
            ("Identical to SVD++ at n = 20", f"largest variation {at_20:.2g}", at_20 == 0),
        ]
        rows += [(text, dataset, number, bool(holds)) for text, number, holds in checks]
    return pd.DataFrame(rows, columns=["statement", "dataset", "this run", "holds"])


def overlap(lists: pd.DataFrame, others: pd.DataFrame) -> float:
    """The share of the recommendations in `lists` that the same user also gets in `others`."""
    return len(lists.merge(others, on=["user", "item"])) / max(1, len(lists))
