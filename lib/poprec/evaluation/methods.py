"""The methods by name. Each class declares its own tuning grid, of twelve points or none."""

from functools import partial

import pandas as pd

from poprec.arguments import Count, Seed, checked_arguments
from poprec.data.ratings import Ratings
from poprec.errors import DataError, PoprecError
from poprec.evaluation.fitting import LEFT_OUT, Fitter, or_error
from poprec.evaluation.tuning import Objective, Tuned, Tuner, Tuning, summarise
from poprec.models.base import Recommender
from poprec.models.baselines import MovieAvg, PureSVD, RandomList, TopDPI, TopLiked, TopPop
from poprec.models.factors.factorisation import BPR, IALS
from poprec.models.factors.mahout import MahoutSVDpp
from poprec.models.factors.svdpp import SVDpp
from poprec.models.neighbours import ItemKNN, RP3beta, UserKNN
from poprec.models.neighbours.ease import EASE
from poprec.models.rerankers.long_tail import CalibratedPopularity, XQuAD
from poprec.models.rerankers.pbsvdpp import BalancedReranker, PBSVDpp
from poprec.models.rerankers.personal import PersonalPopularity
from poprec.models.rerankers.rescaled import Discounted, Trending
from poprec.resources import progress

METHODS: dict[str, Recommender] = {
    "Random": RandomList(),
    "TopPop": TopPop(),
    "TopDPI": TopDPI(),
    "MovieAvg": MovieAvg(),
    "SVD++": SVDpp(),
    "Mahout SVD++": MahoutSVDpp(),
    "PBSVD++": PBSVDpp(),
    "PBSVD++ no pool": PBSVDpp(pool=None),
    "Balanced": BalancedReranker(),
    "xQuAD": XQuAD(),
    "Calibrated": CalibratedPopularity(),
    "Discounted": Discounted(),
    "Trending": Trending(),
    "Recent TopPop": TopPop(half_life=7),
    "Recent TopDPI": TopDPI(half_life=7),
    "Recent TopLiked": TopLiked(half_life=7),
    "ItemKNN": ItemKNN(),
    "UserKNN": UserKNN(),
    "PureSVD": PureSVD(),
    "iALS": IALS(),
    "BPR": BPR(),
    "RP3beta": RP3beta(),
    "EASE binary": EASE(),
    "EASE ratings": EASE(3000, binary=False),
    "EASE centred": EASE(1000, binary=False, centre=2),
    "EASE liked": EASE(200, liked_only=True),
    "PersonalPopularity": PersonalPopularity(),
}
"""Unfitted models. Fit a `clone()` or a `seeded(seed)` copy, never the model itself."""

FOR_SWEEPS = (
    "Mahout SVD++",
    "xQuAD",
    "Calibrated",
    "Discounted",
    "Trending",
    "Recent TopPop",
    "Recent TopDPI",
    "Recent TopLiked",
)
"""The methods that `tune_all` leaves out."""


def tuned(model: Recommender, metric: Objective = "ndcg") -> Tuned:
    """A model on its class's grid, after the model that it is built on has been tuned for nDCG."""
    return Tuned(model, metric=metric, base=tuned(model.base) if model.base else None)


def suite() -> dict[str, Recommender | Tuned]:
    """The methods of `tune_all`, for `run_trials`. The label of a tuned one says so."""
    models = {name: model for name, model in METHODS.items() if name not in FOR_SWEEPS}
    return {
        f"{name} (tuned)" if model.grid else name: tuned(model) if model.grid else model
        for name, model in models.items()
    }


@checked_arguments
def tune_all(
    train: Ratings, seed: Seed = 0, users: Count | None = None
) -> tuple[dict[str, Recommender | PoprecError], pd.DataFrame]:
    """Tune every method for nDCG@10 on liked items, ready for `compare`.

    Returns the fitted winners (or the error that left one out), and a table of what was chosen.
    `users` caps the number of validation users; every model trains on all users.
    """
    tuner, tunings, errors = Tuner(train, seed, users), {}, {}
    names = [name for name in METHODS if name not in FOR_SWEEPS]
    for name in progress(names, "Methods"):
        model = METHODS[name].seeded(seed)
        try:
            tunings[name] = tuner.settle(tuned(model))
        except LEFT_OUT as error:
            errors[name] = error.with_traceback(None)
        except DataError:  # too few ratings to validate on, or every trial diverged
            tunings[name] = Tuning(model)
    del tuner

    fitter = Fitter(train)
    fits = {
        name: or_error(partial(fitter.fit, tuning.model))
        for name, tuning in progress(tunings.items(), "Winners")
    }
    rows = [
        {"method": name} | summarise(tuning)
        for name, tuning in tunings.items()
        if METHODS[name].grid and isinstance(fits[name], Recommender)
    ]
    return {name: (fits | errors)[name] for name in names}, pd.DataFrame(rows)
