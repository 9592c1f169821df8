"""The methods by name. Each class declares its own tuning grid, of twelve points or none."""

from functools import partial
from typing import Any

import pandas as pd

from poprec.arguments import Count, Seed, checked_arguments
from poprec.data.ratings import Ratings
from poprec.errors import PoprecError
from poprec.evaluation.description import Tuned, remembering
from poprec.evaluation.fitting import LEFT_OUT, Fitter, or_error
from poprec.evaluation.goals import Objective
from poprec.evaluation.grids import Grid
from poprec.evaluation.tuning import Tuner, Tuning, summarise
from poprec.evaluation.validation import CannotTuneError, Validation
from poprec.models.base import Recommender
from poprec.models.baselines import MovieAvg, PureSVD, RandomList, TopDPI, TopLiked, TopPop
from poprec.models.configurable import is_built_in
from poprec.models.factors.bpr import BPR
from poprec.models.factors.ials import IALS
from poprec.models.factors.lightgcn import LightGCN
from poprec.models.factors.losses import IPS, MACR, PD, SampledSoftmax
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
    "LightGCN": LightGCN(),
    "IPS": IPS(),
    "PD": PD(),
    "MACR": MACR(),
    "SampledSoftmax": SampledSoftmax(),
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
    *(name for name, model in METHODS.items() if isinstance(model, LightGCN)),  # they need torch
)
"""The methods that `tune_all` leaves out."""


ANY_EASE = Tuned(
    EASE(),
    [
        {"binary": [True], "regularisation": [50, 300, 2000]},
        {"binary": [False], "regularisation": [500, 3000, 20000]},
        {"binary": [False], "centre": [2], "regularisation": [200, 1000, 6000]},
        {"liked_only": [True], "regularisation": [30, 200, 1200]},
    ],
)
"""The best of the four variants of EASE, chosen on validation with one budget of twelve. Implicit
data allows only the first variant, so tune `EASE()` there."""


def own_grid(model: Recommender) -> Grid | None:
    """None for the grid of its class. A built-in model without one has nothing to tune."""
    may_have_settings = model.settings() and not is_built_in(type(model).__module__)
    return None if model.grid or may_have_settings else {}


def tuned(model: Recommender, metric: Objective = "ndcg", **options: Any) -> Tuned:
    """A model on its class's grid, after the model that it is built on has been tuned for nDCG.

    `options` are those of `Tuned`, and hold for both.
    """
    base = tuned(model.base, **options) if model.base else None
    return Tuned(model, options.pop("grid", own_grid(model)), metric, base, **options)


def suite() -> dict[str, Recommender | Tuned]:
    """The methods of `tune_all`, for `run_trials`. The label of a tuned one says so."""
    models = {name: model for name, model in METHODS.items() if name not in FOR_SWEEPS}
    return {
        f"{name} (tuned)" if model.grid else name: tuned(model) if model.grid else model
        for name, model in models.items()
    }


@checked_arguments
def tune_all(
    train: Ratings, seed: Seed = 0, users: Count | None = None, validation: Validation = None
) -> tuple[dict[str, Recommender | PoprecError], pd.DataFrame]:
    """Tune every method for nDCG@10 on liked items, ready for `compare`.

    Returns the fitted winners (or the error that left one out), and a table of what was chosen.
    `users` caps the number of validation users; every model trains on all users. `validation` is
    as in `tune`.
    """
    tuner, tunings, errors = Tuner(train, seed, users, validation=validation), {}, {}
    names = [name for name in METHODS if name not in FOR_SWEEPS]
    for name in progress(names, "Methods"):
        model = METHODS[name].seeded(seed)
        try:
            tunings[name] = tuner.tune(tuned(model))
        except LEFT_OUT as error:
            errors[name] = error.with_traceback(None)
        except CannotTuneError:  # too few ratings to validate on, or every trial diverged
            tunings[name] = Tuning(model)
    del tuner

    fitter = Fitter(train)

    def winner(name: str) -> Recommender:
        method = tuned(METHODS[name], users=users, validation=validation)
        return remembering(fitter.fit(tunings[name].model), method, tunings[name].seeds)

    fits = {name: or_error(partial(winner, name)) for name in progress(tunings, "Winners")}
    rows = [
        {"method": name} | summarise(tuning)
        for name, tuning in tunings.items()
        if METHODS[name].grid and isinstance(fits[name], Recommender)
    ]
    return {name: (fits | errors)[name] for name in names}, pd.DataFrame(rows)
