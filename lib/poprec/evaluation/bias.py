"""How much lists lean on popular items, where there is no test set."""

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError
from poprec.evaluation import metrics
from poprec.evaluation.checked_lists import check_lists, cutoffs_of
from poprec.evaluation.measuring import over_users
from poprec.evaluation.top_lists import TopLists
from poprec.models.popularity import in_head

WITHOUT_TEST = ("coverage", "gini", "novelty", "arp", "aplt")


def popularity_bias(lists: pd.DataFrame, train: Ratings, n: int = 10) -> dict[str, float]:
    """Measures of the top n that need no test set, with popularity counted in `train`.

    - coverage: the share of the catalogue that is in some list;
    - gini: 0 if all items are recommended equally often, near 1 if only a few ever are;
    - novelty: the mean of −log₂(raters/users), in bits;
    - arp: the mean number of raters;
    - aplt: the share of long-tail items, those outside the head (see `Ratings.with_head`).

    The last three are averaged within each list, then over users. `evaluate` has more.
    """
    checked = check_lists(lists, n, train=train)
    if not len(lists):
        raise DataError("Too little data: the lists are empty.")
    top = TopLists(checked, cutoffs_of(n), train, checked.users.ids, checked.users.codes)
    of_all = {each.__name__: each(top, slice(None)) for each in (metrics.coverage, metrics.gini)}
    per_user = (metrics.novelty, metrics.arp, metrics.aplt)
    means = {each.__name__: over_users(each(top)) for each in per_user}
    return {name: value.item() for name, value in (of_all | means).items()}


def long_tail(train: Ratings) -> pd.DataFrame:
    """Items from the most rated down: rank, ratings, and whether the item is in the head."""
    counts = np.sort(train.item_counts)[::-1]
    ranks = np.arange(1, len(counts) + 1)
    return pd.DataFrame({"rank": ranks, "ratings": counts, "head": ranks <= in_head(train).sum()})
