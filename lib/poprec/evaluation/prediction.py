"""Errors of predicted ratings, and a model's accuracy by epoch."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings, checked_ratings
from poprec.data.splits import check_disjoint
from poprec.errors import DataError, NeedsRatingsError, SettingsError
from poprec.evaluation.fitting import around
from poprec.evaluation.held_out import HeldOut
from poprec.evaluation.metrics import evaluate
from poprec.models.base import Predictor, Recommender
from poprec.models.epochs import Iterative
from poprec.models.wrapper import learner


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


def learning_curve(model: Recommender, train: Ratings, test: Ratings) -> pd.DataFrame:
    """Fit a model once, and measure it after each `epoch`.

    A model that predicts ratings gets its RMSE on `train` and on `test`, each for at most 2,000
    seeded users. One that ranks gets its `ndcg` at 10 on the liked test items, and its `loss` if
    it has one. Do not choose the number of epochs on a test set: `tune` chooses it fairly.
    """
    if not isinstance(inner := learner(model), Iterative):
        raise SettingsError(f"{type(inner).__name__} is not trained in epochs that can be watched.")
    held_out, rows = HeldOut(train, test, "liked"), []
    parts = {"train": train.sample_users(2000), "test": test.sample_users(2000)}

    def measure(epoch: int, fit: Callable[[], Recommender]) -> None:
        fitted, row = around(fit(), model), dict[str, float](epoch=epoch)
        if isinstance(fitted, Predictor):
            row |= {name: _rmse(pair_errors(fitted, part)) for name, part in parts.items()}
        else:
            lists = fitted.recommend(10, held_out.users)
            row["ndcg"] = evaluate(lists, held_out.test, 10, relevant="liked", metrics="ndcg")[
                "ndcg"
            ][0]
        rows.append(row)

    fitted = (inner if inner is model else inner.clone())._fit_watched(train, measure)
    if not rows:
        raise SettingsError(f"{type(inner).__name__}.learn must call super().learn for a curve.")
    losses = {"loss": fitted.losses_} if hasattr(fitted, "losses_") else {}
    return pd.DataFrame(rows).assign(**losses)


def _rmse(pairs: pd.DataFrame) -> float:
    return float(np.sqrt(np.square(pairs["error"]).mean()))
