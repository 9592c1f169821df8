"""The methods by name, each with its tuning grid. Every grid has eight points, or none."""

from typing import Any, NamedTuple

import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError, TooLargeError
from poprec.evaluation.tuning import Grid, tune
from poprec.models.base import Recommender
from poprec.models.baselines import MovieAvg, PureSVD, TopDPI, TopPop
from poprec.models.ease import EASE
from poprec.models.neighbours import ItemKNN, UserKNN
from poprec.models.personal import PersonalPopularity
from poprec.models.reranking import BalancedReranker, PBSVDpp
from poprec.models.svdpp import SVDpp
from poprec.resources import progress


class Method(NamedTuple):
    model: Recommender
    grid: Grid

    def build(self, seed: int = 0, **settings: Any) -> Recommender:
        """An unfitted model; `seed` goes to those that draw random numbers."""
        innermost = self.model.settings().get("model", self.model)
        seeded = {"seed": seed} if "seed" in innermost.settings() else {}
        return self.model.clone(**seeded | settings)


def _doublings(first: float) -> list[float]:
    return [first * 2**power for power in range(8)]


_SVDPP: Grid = {"factors": [18, 64], "epochs": [5, 15], "regularisation": [0.02, 0.1]}
_KNN: Grid = {"similarity": ["cosine", "adjusted_cosine"], "neighbours": [20, 50, 125, 300]}

METHODS = {
    "TopPop": Method(TopPop(), {}),
    "TopDPI": Method(TopDPI(), {}),
    "MovieAvg": Method(MovieAvg(), {"damping": _doublings(16)}),
    "SVD++": Method(SVDpp(), _SVDPP),
    "PBSVD++": Method(PBSVDpp(), _SVDPP),
    "PBSVD++ no pool": Method(PBSVDpp(pool=None), _SVDPP),
    "Balanced": Method(BalancedReranker(), {"pool": [100, None], "weight": [0.5, 1, 2, 4]}),
    "ItemKNN": Method(ItemKNN(), _KNN),
    "UserKNN": Method(UserKNN(), _KNN),
    "PureSVD": Method(PureSVD(), {"factors": [5, 10, 15, 20, 30, 45, 65, 100]}),
    "EASE binary": Method(EASE(), {"regularisation": _doublings(10)}),
    "EASE ratings": Method(EASE(3000, binary=False), {"regularisation": _doublings(120)}),
    "PersonalPopularity": Method(
        PersonalPopularity(), {"regularisation": [480, 960, 1920, 3840], "taste": [0.25, 0.5]}
    ),
}


def tune_all(
    train: Ratings, seed: int = 0
) -> tuple[dict[str, Recommender | TooLargeError], pd.DataFrame]:
    """Tune every method for nDCG@10 on liked items, ready for `compare`.

    Returns the fitted winners (or why memory cannot hold one), and a table of what was chosen.
    """
    models: dict[str, Recommender | TooLargeError] = {}
    rows = []
    for name, method in progress(METHODS.items(), "Methods"):
        model = method.build(seed)
        try:
            try:
                tuning = tune(model, train, method.grid, seed=seed)
            except DataError:  # too few ratings for a validation set
                tuning = tune(model, train, {})
        except TooLargeError as error:
            models[name] = error
            continue
        models[name] = tuning.model
        if method.grid:
            chosen = ", ".join(f"{key} = {value}" for key, value in tuning.best.items())
            scores = tuning.trials["ndcg"]
            rows.append(
                (name, scores.count(), chosen or "defaults: too few ratings to tune", scores.max())
            )
    return models, pd.DataFrame(rows, columns=["method", "trials", "chosen", "validation nDCG"])
