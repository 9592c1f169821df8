"""Choosing settings on a validation split that is cut from the training data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.data.splits import split
from poprec.errors import DataError, DivergenceError, SettingsError
from poprec.evaluation.metrics import RANKING_METRICS, Relevant, evaluate
from poprec.models.base import Recommender
from poprec.resources import progress

Grid = Mapping[str, Sequence[Any]]


@dataclass
class Tuning:
    model: Recommender
    """The winner, fitted on all the training data."""
    best: dict[str, Any]
    trials: pd.DataFrame

    def _repr_html_(self) -> str:
        return self.trials.to_html(index=False)


def combinations(grid: Grid) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def tune(
    model: Recommender,
    train: Ratings,
    grid: Grid,
    *,
    metric: str = "ndcg",
    n: int = 10,
    relevant: Relevant = "liked",
    seed: int = 0,
) -> Tuning:
    """Try every combination in `grid`, and refit the best; the first wins a tie.

    The validation set is a random fifth of each user's training ratings, and ten at most.
    A trial that diverges scores NaN.
    """
    candidates = combinations(grid)
    if metric not in RANKING_METRICS or not candidates:
        raise SettingsError(f"Tuning needs a value for each setting, and one of {RANKING_METRICS}.")
    scores = np.full(len(candidates), np.nan)
    if len(candidates) > 1:
        rest, validation = split(train, "random", share=0.2, count=10, seed=seed)
        for at in progress(range(len(candidates)), f"Tuning {type(model).__name__}"):
            with suppress(DivergenceError):
                lists = model.clone(**candidates[at]).fit(rest).recommend(n, validation.users.ids)
                scores[at] = evaluate(lists, validation, n, relevant)[metric].item()
        if np.isnan(scores).all():
            raise DataError(
                f"Nothing to tune on: no validation item is {relevant}, or every trial diverged."
            )
    best = candidates[np.nan_to_num(scores, nan=-1).argmax()]
    trials = pd.DataFrame(candidates).assign(**{metric: scores})
    return Tuning(model.clone(**best).fit(train), best, trials)
