"""How much lists lean on popular items, and which users have popular tastes."""

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.evaluation.metrics import check_cutoffs

HEAD_SHARE = 0.8
GROUPS = ("niche", "mixed", "mainstream")


def popularity_bias(lists: pd.DataFrame, train: Ratings, n: int = 10) -> dict[str, float]:
    """Measures of the top n, with popularity counted in the training ratings.

    - coverage: the share of the catalogue that is in some list;
    - gini: 0 if all items are recommended equally often, near 1 if only a few ever are;
    - novelty: the mean of −log₂(raters/users), in bits;
    - arp: the mean number of raters;
    - aplt: the share of long-tail items, those outside the head that holds 80% of the ratings.

    The last three are averaged within each list, then over users.
    """
    check_cutoffs(lists, n)
    top = lists[lists["rank"] <= n]
    items, counts = train.items.rows(top["item"]), train.item_counts
    exposure = np.sort(np.bincount(items, minlength=len(counts)))
    balance = 2 * np.arange(1, len(counts) + 1) - len(counts) - 1
    per_item = pd.DataFrame(
        {
            "novelty": -np.log2(counts[items] / len(train.users)),
            "arp": counts[items],
            "aplt": ~in_head(train)[items],
        }
    )
    return {
        "coverage": float((exposure > 0).mean()),
        "gini": float((balance * exposure).sum() / (len(counts) * max(1, len(items)))),
        **per_item.groupby(top["user"].to_numpy()).mean().mean().to_dict(),
    }


def in_head(train: Ratings) -> np.ndarray:
    """Whether each item is among the fewest most-rated ones that hold 80% of the ratings."""
    order = np.argsort(-train.item_counts, kind="stable")
    before = np.empty(len(order))
    before[order] = train.item_counts[order].cumsum() - train.item_counts[order]
    return before < HEAD_SHARE * len(train)


def long_tail(train: Ratings) -> pd.DataFrame:
    """Items from the most rated down: rank, ratings, and whether the item is in the head."""
    counts = np.sort(train.item_counts)[::-1]
    ranks = np.arange(1, len(counts) + 1)
    return pd.DataFrame({"rank": ranks, "ratings": counts, "head": ranks <= in_head(train).sum()})


def user_groups(train: Ratings) -> pd.Series:
    """Each user's group, by the mean popularity of the items rated: 20%, 60% and 20% of users."""
    popularity = (
        np.bincount(train.user_rows, train.item_counts[train.item_rows]) / train.user_counts
    )
    share_below = (pd.Series(popularity).rank(method="first") - 0.5) / len(popularity)
    groups = pd.Categorical.from_codes(np.digitize(share_below, [0.2, 0.8]), GROUPS, ordered=True)
    return pd.Series(groups, index=pd.Index(train.users.ids, name="user"), name="group")
