"""Lists judged twice: on held-out ratings that users chose to give, and on a random test."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.evaluation.metrics import METRICS
from poprec.evaluation.results import Results
from poprec.models.baselines import RandomList, TopDPI

OFFLINE = (
    *("ndcg", "precision", "recall", "ips_recall", "tail_recall"),
    *("liked_share", "disliked_share", "arp"),
)
"""The measures that need no random test."""

CM100K_PUBLISHED = {
    ("Most liked", "held-out fold"): 0.0153,
    ("Most liked", "fold and random test"): 0.0173,
    ("Random", "fold and random test"): 0.0213,
}
"""Precision@1 in the repository of Cañamares and Castells (SIGIR 2018)."""


def agreement(held_out: Results, at_random: Results) -> pd.DataFrame:
    """For each dataset and offline measure, Kendall's τ-a between two orders of the methods: by
    that measure, in its better direction, and by the liked share on the random test.

    It has no interval. Noise in either order pulls τ towards 0, so resampling does not cover it.
    """

    def duels(results: Results, dataset: str, metric: str) -> pd.Series:
        methods = held_out.methods(dataset)
        values = np.array([results.sample(dataset, name, metric).value for name in methods])
        first, second = np.triu_indices(len(values), 1)
        direction = 1 if METRICS[metric].higher_is_better else -1
        return pd.Series(direction * np.sign(values[first] - values[second]))

    rows = [
        (data, name, (duels(held_out, data, name) * duels(at_random, data, "liked_share")).mean())
        for data, name in product(held_out.datasets, OFFLINE)
    ]
    return pd.DataFrame(rows, columns=["dataset", "measure", "tau"])


def precision_at_1(self_selected: Ratings, random_test: Ratings, seed: int = 0) -> pd.Series:
    """Cañamares and Castells's experiment, by (method, test) as in CM100K_PUBLISHED: the mean over
    five folds of the share of training users whose first item is a liked test item."""
    self_selected = self_selected.with_thresholds(positive=self_selected.scale.liked)
    fold_of = np.random.default_rng(seed).permutation(len(self_selected)) % 5
    shares = defaultdict[tuple[str, str], float](float)
    for fold in range(5):
        train, held_out = (self_selected.subset(k) for k in (fold_of != fold, fold_of == fold))
        for name, model in {"Most liked": TopDPI(), "Random": RandomList(5 * seed + fold)}.items():
            lists = model.fit(train).recommend(1)
            in_fold, at_random = (
                len(lists.merge(test.to_frame()[test.is_liked], on=["user", "item"]))
                for test in (held_out, random_test)
            )
            shares[name, "held-out fold"] += in_fold / len(train.users) / 5
            shares[name, "fold and random test"] += (in_fold + at_random) / len(train.users) / 5
    return pd.Series(shares).rename_axis(["method", "test"])
