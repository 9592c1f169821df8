"""The tables behind Fig. 1 and Fig. 2 of Saia et al., and tests of the paper's statements.

All start from the `Results` of two methods, BASELINE and RERANKED, at the LIST_LENGTHS.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.evaluation.held_out import HeldOut
from poprec.evaluation.results import Results
from poprec.evaluation.statistics import ALPHA, Sample, holm

BASELINE, RERANKED = "SVD++", "PBSVD++"
LIST_LENGTHS = list(range(2, 21, 2))
VARIATIONS = {"p_variation": "precision", "r_variation": "recall"}
OUTCOMES = {"better": 1, "worse": -1, "equal": 0}

FEWEST_USERS = 20
"""With fewer users who have a hit in either list, a statement is not judged."""

HOLDS, FAILS, UNCLEAR, TOO_LITTLE = "holds", "fails", "not shown", "too little data"
BY_CONSTRUCTION = "true by construction"


def change(results: Results, dataset: str, metric: str, n: int) -> Sample:
    """Eq. 5 for each seed and user."""
    ours, theirs = (results.sample(dataset, name, metric, n) for name in (RERANKED, BASELINE))
    return ours - theirs


def outcomes(results: Results, dataset: str) -> np.ndarray:
    """List lengths x seeds x users: 1, -1 or 0 for more, fewer or as many hits.

    Each is one of the paper's "times", in our reading.
    """
    return np.sign([change(results, dataset, "precision", n).values for n in LIST_LENGTHS])


def by_seed(results: Results) -> pd.DataFrame:
    """For each dataset, seed and n: the mean variations, and the users with each outcome."""
    tables = []
    for dataset in results.datasets:
        for n, signs in zip(LIST_LENGTHS, outcomes(results, dataset), strict=True):
            columns = {"dataset": dataset, "seed": results.seeds(dataset), "n": n}
            for name, metric in VARIATIONS.items():
                columns[name] = np.nanmean(change(results, dataset, metric, n).values, axis=1)
            counts = {name: (signs == sign).sum(axis=1) for name, sign in OUTCOMES.items()}
            tables.append(pd.DataFrame(columns | counts))
    return pd.concat(tables, ignore_index=True)


def fig1_table(results: Results) -> pd.DataFrame:
    """Each outcome as a percentage of all comparisons."""
    counts = by_seed(results).groupby("dataset", sort=False)[list(OUTCOMES)].sum()
    return (100 * counts.div(counts.sum(axis=1), axis=0)).reset_index()


def fig2_table(results: Results) -> pd.DataFrame:
    """Each variation's mean, its lowest and highest over the seeds, and its 95% interval."""
    seeds = by_seed(results).groupby(["dataset", "n"], sort=False)
    table = seeds[list(VARIATIONS)].mean()
    for name in VARIATIONS:
        table[f"{name[0]}_low"], table[f"{name[0]}_high"] = seeds[name].min(), seeds[name].max()
    for name, metric in VARIATIONS.items():
        estimates = [change(results, dataset, metric, n).estimate() for dataset, n in table.index]
        table[[f"{name}_low", f"{name}_high"]] = [(each.low, each.high) for each in estimates]
    return table.reset_index()


def statements(results: Results, pool: int | None) -> pd.DataFrame:
    """What Section 5.5 says, for each dataset: statement, verdict, measure, value, low, high and
    p_value. `distinct` is False for a row that is no evidence of its own."""
    rows = []
    for dataset in results.datasets:
        hits = [results.values(dataset, name, "hits", 20) for name in (BASELINE, RERANKED)]
        is_enough = (np.nansum(hits, axis=(0, 1)) > 0).sum() >= FEWEST_USERS
        for row in (
            _better_more_often(outcomes(results, dataset), bool(results.untested(dataset))),
            *_gains_below_20(results, dataset),
            _identical_at_20(change(results, dataset, "precision", 20), pool),
        ):
            if not is_enough and row["verdict"] != BY_CONSTRUCTION:
                row = {key: row[key] for key in ("statement", "measure")} | {"verdict": TOO_LITTLE}
            rows.append({"dataset": dataset, "distinct": True} | row)
    columns = ["statement", "verdict", "distinct", "measure", "value", "low", "high", "p_value"]
    return pd.DataFrame(rows, columns=["dataset", *columns])


def tally(statements: pd.DataFrame) -> str:
    """The verdicts of the distinct tests, in words."""
    counts = statements.loc[statements["distinct"], "verdict"].value_counts()
    if counts.index.tolist() == [TOO_LITTLE]:
        return "there is too little data to test the paper's statements"
    others = {FAILS: "fail", UNCLEAR: "are not shown", TOO_LITTLE: "have too little data"}
    parts = [f"{words} in {counts[key]}" for key, words in others.items() if key in counts]
    held = f"the paper's statements hold in {counts.get(HOLDS, 0)} of {counts.sum()} distinct tests"
    return " and ".join(filter(None, [", ".join([held, *parts[:-1]]), *parts[-1:]]))


def _better_more_often(signs: np.ndarray, is_one_draw: bool) -> dict[str, Any]:
    """Fig. 1's own percentage, tested against a half."""
    row = {"statement": "Better more often than worse", "measure": "B's share, as in Fig. 1"}
    differing = np.abs(signs).sum(axis=0)
    if not np.nansum(differing):
        return row | {"verdict": FAILS}
    share = Sample.of_ratio((signs > 0).sum(axis=0), differing)
    lead = (replace(share, is_one_draw=is_one_draw) - Sample.of_means(0.5)).estimate()
    value, low, high = np.clip(np.add(lead[:3], 0.5), 0, 1)
    verdict = (HOLDS if value > 0.5 else FAILS) if lead.p_value < ALPHA else UNCLEAR
    numbers = {"value": value, "low": low, "high": high, "p_value": lead.p_value}
    return row | numbers | {"verdict": verdict}


def _gains_below_20(results: Results, dataset: str) -> Iterator[dict[str, Any]]:
    """A gain at every n holds if each n passes its own test, which needs no correction. One n
    with a loss refutes it, and as there are nine chances of that, Holm's correction applies."""
    # Where nearly everyone has as many test items, recall is precision times a constant.
    wanted = HeldOut(*results.splits[dataset], results.relevant).relevant_weight()
    recall_differs = pd.Series(wanted[wanted > 0]).value_counts(normalize=True).max() < 0.9
    for metric in VARIATIONS.values():
        changes = [change(results, dataset, metric, n) for n in LIST_LENGTHS[:-1]]
        curve = pd.DataFrame([each.estimate() for each in changes], LIST_LENGTHS[:-1])
        weakest = (curve["value"] / (curve["high"] - curve["value"])).fillna(0).idxmin()
        loses = (curve["value"] < 0) & (holm(curve["p_value"]) < ALPHA)
        refuted = loses.any() or any(not np.nansum(np.abs(each.values)) for each in changes)
        yield {
            "statement": f"{metric.title()} gains at every n below 20",
            "measure": f"gain at the weakest n, {weakest}",
            **curve.loc[weakest],
            "verdict": HOLDS if (curve["low"] > 0).all() else FAILS if refuted else UNCLEAR,
            "distinct": bool(metric == "precision" or recall_differs),
        }


def _identical_at_20(gain: Sample, pool: int | None) -> dict[str, Any]:
    """Reordering 20 items cannot change which they are."""
    row = {"statement": "Identical to SVD++ at n = 20", "measure": "gain in precision"}
    verdict = FAILS if np.nansum(np.abs(gain.values)) else HOLDS
    if verdict == HOLDS and (pool or np.inf) <= 20:
        return row | {"value": 0.0, "verdict": BY_CONSTRUCTION, "distinct": False}
    return row | gain.estimate()._asdict() | {"verdict": verdict}


def with_dpi_restored(lists: pd.DataFrame, train: Ratings, test: Ratings) -> pd.DataFrame:
    """PBSVD++'s `details` lists, had the DPI also counted every *other* user's test ratings.

    It shows what holding ratings out does to the index. It is a diagnosis, and no method.
    """
    held_out = test.subset(test.is_positive).to_frame()[["user", "item"]]
    is_own = pd.MultiIndex.from_frame(lists[["user", "item"]]).isin(
        pd.MultiIndex.from_frame(held_out)
    )
    positives = lists["item"].map(held_out["item"].value_counts()).fillna(0) - is_own
    positives += train.positive_counts[train.items.rows(lists["item"])]
    positives = positives.where(in_r := lists["dpi_term"].notna())
    dpi_term = (positives / positives.groupby(lists["user"]).transform("sum")).fillna(0)
    score = (lists["score_term"] + dpi_term).where(in_r, lists["score"])
    return lists[["user", "item"]].assign(score=score)


def overlap(lists: pd.DataFrame, others: pd.DataFrame) -> float:
    """The share of the recommendations in `lists` that the same user also gets in `others`."""
    return len(lists.merge(others, on=["user", "item"])) / max(1, len(lists))
