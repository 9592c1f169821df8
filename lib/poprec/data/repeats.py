"""A user and an item that occur more than once in a log."""

from typing import Any

import numpy as np
import pandas as pd


def without_repeats(rows: dict[str, Any]) -> dict[str, Any]:
    """The parts of `Ratings` with each pair's latest row only, by time or else by position.

    If rows with times are dropped, the part "log" keeps them all, for the time split.
    """
    pairs = rows["user_rows"].astype(np.int64) * len(rows["items"]) + rows["item_rows"]
    ordered, times = np.sort(pairs), rows["times"]
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return rows | {"log": None}
    at = np.flatnonzero(pd.Series(pairs).isin(repeated))
    if times is not None:
        at = at[np.argsort(np.nan_to_num(times[at], nan=-np.inf), kind="stable")]
    keep = np.ones(len(pairs), dtype=bool)
    keep[at] = ~pd.Index(pairs[at]).duplicated(keep="last")
    return rows_where(rows, keep) | {"log": None if times is None else rows}


def rows_where(rows: dict[str, Any], keep: np.ndarray) -> dict[str, Any]:
    """The rows that a mask or a list of places picks. IDs left with no row are dropped."""
    kept = {"values": rows["values"][keep]}
    kept["times"] = None if rows["times"] is None else rows["times"][keep]
    for kind in ("user", "item"):
        kept[f"{kind}s"], kept[f"{kind}_rows"] = rows[f"{kind}s"].compact(
            rows[f"{kind}_rows"][keep]
        )
    return kept
