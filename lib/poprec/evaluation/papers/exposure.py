"""Lists judged twice: on held-out ratings that users chose to give, and on a random test."""

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.evaluation.metrics import METRICS, user_metrics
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

    rows = []
    for dataset in held_out.datasets:
        truth = duels(at_random, dataset, "liked_share")
        rows += [
            (dataset, name, (duels(held_out, dataset, name) * truth).mean()) for name in OFFLINE
        ]
    return pd.DataFrame(rows, columns=["dataset", "measure", "tau"])


def precision_at_1(self_selected: Ratings, random_test: Ratings, seed: int = 0) -> pd.Series:
    """Cañamares and Castells's experiment, by (method, test) as in CM100K_PUBLISHED: the mean over
    five folds of the share of training users whose first item is a liked test item."""
    self_selected, random_test = (
        part.with_thresholds(positive=part.scale.liked) for part in (self_selected, random_test)
    )
    fold_of = np.random.default_rng(seed).permutation(len(self_selected)) % 5
    folds = []
    for fold in range(5):
        train, held_out = (
            self_selected.subset(fold_of != fold),
            self_selected.subset(fold_of == fold),
        )
        shares = {}
        for method, model in {
            "Most liked": TopDPI(),
            "Random": RandomList(5 * seed + fold),
        }.items():
            lists = model.fit(train).recommend(1)
            in_fold, at_random = (
                user_metrics(lists, test, 1, "liked", train=train, metrics="hit_rate")["hits"].sum()
                / len(train.users)
                for test in (held_out, random_test)
            )
            shares[method, "held-out fold"] = in_fold
            shares[method, "fold and random test"] = in_fold + at_random
        folds.append(pd.Series(shares))
    return pd.DataFrame(folds).mean().rename_axis(["method", "test"])
