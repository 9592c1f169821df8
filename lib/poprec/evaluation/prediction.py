"""Errors of predicted ratings, against held-out ratings."""

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings, checked_ratings
from poprec.data.splits import check_disjoint
from poprec.errors import DataError, NeedsRatingsError, SettingsError
from poprec.models.base import Predictor
from poprec.models.factors.svdpp import SVDpp


def pair_errors(model: Predictor, test: Ratings) -> pd.DataFrame:
    """The model's `predictions` for the test pairs, each with its absolute error."""
    if not isinstance(model, Predictor):
        raise SettingsError(f"{type(model).__name__} ranks items, but predicts no ratings.")
    if checked_ratings(test).implicit:
        raise NeedsRatingsError(f"MAE and RMSE need ratings, and {test.name} is implicit data.")
    if not len(test):
        raise DataError("The test set is empty.")
    pairs = model.predictions(test.users.ids[test.user_rows], test.items.ids[test.item_rows])
    return pairs.assign(error=np.abs(pairs["prediction"] - test.values))


def rating_errors(model: Predictor, test: Ratings) -> dict[str, float]:
    """MAE and RMSE of clipped predictions, and the share of pairs that fell back on a mean."""
    pairs = pair_errors(model, test)
    check_disjoint(model.train, test)
    return {
        "mae": float(pairs["error"].mean()),
        "rmse": _rmse(pairs),
        "fallback_share": float(pairs["fallback"].mean()),
    }


def learning_curve(model: SVDpp, train: Ratings, test: Ratings) -> pd.DataFrame:
    """Fit `model`, taking its RMSE after each epoch: epoch, train, test.

    Each is taken on the ratings of at most 2,000 seeded users, as a curve needs no more.
    """
    check_disjoint(train, test)
    parts = {"train": train.sample_users(2000), "test": test.sample_users(2000)}
    return pd.DataFrame(
        {"epoch": epoch} | {name: _rmse(pair_errors(model, part)) for name, part in parts.items()}
        for epoch in model.fit_epochs(train)
    )


def _rmse(pairs: pd.DataFrame) -> float:
    return float(np.sqrt(np.square(pairs["error"]).mean()))
