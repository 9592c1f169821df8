"""The published results on Epinions that notebook 09 sets ours beside.

Anelli, Bellogín, Di Noia, Jannach and Pomo, "Top-N Recommendation Algorithms: A Quest for the
State-of-the-Art", UMAP 2022. They tested lists of 10 on five random 80/20 splits, with Elliot.
"""

import pandas as pd
from scipy import sparse

from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.evaluation.description import Tuned
from poprec.evaluation.results import Results
from poprec.evaluation.trials import Method
from poprec.models.base import Users
from poprec.models.baselines import TopPop
from poprec.models.factors.bpr import BPR
from poprec.models.factors.ials import IALS
from poprec.models.neighbours import ItemKNN, RP3beta, UserKNN
from poprec.models.neighbours.ease import EASE

METRICS = ["ndcg", "items_listed", "pop_reo", "aplt"]

PUBLISHED = {
    "TopPop": (0.045, 42, 1.0, 0.0),  # their MostPop
    "ItemKNN": (0.138, 5833, 0.171, 0.267),
    "UserKNN": (0.164, 3402, 0.398, 0.080),
    "UserKNN (Elliot's)": (0.164, 3402, 0.398, 0.080),
    "EASE": (0.164, 2765, 0.501, 0.046),
    "RP3beta": (0.163, 6009, 0.198, 0.275),
    "iALS": (0.110, 1613, 0.707, 0.010),
    "BPR": (0.113, 1323, 0.651, 0.012),
}


class ElliotUserKNN(UserKNN):
    """A user gets the votes of everyone who counts them among their own k nearest users."""

    def learn(self, train: Ratings) -> None:
        super().learn(train)
        self._voters = super()._vote_factors(Users.known(train))[0].T.tocsr()

    def _vote_factors(self, users: Users) -> tuple[sparse.csr_array, sparse.csr_array]:
        if users.new:
            raise SettingsError("A new user is nobody's neighbour. Use poprec.UserKNN.")
        return self._voters[users.rows], self._opinions


METHODS: dict[str, Method] = {
    "TopPop": TopPop(),
    "ItemKNN": ItemKNN(neighbours=137),
    "UserKNN": UserKNN(neighbours=139),
    "UserKNN (Elliot's)": ElliotUserKNN(neighbours=139),
    "EASE": EASE(238.56),
    "RP3beta": RP3beta(alpha=0.872, beta=0.248, neighbours=144),
    # Their iALS and BPR are parameterised otherwise than ours, so their settings do not carry over.
    "iALS": Tuned(IALS()),
    "BPR": Tuned(BPR()),
}


def items_listed(lists: pd.DataFrame, test: Ratings, train: Ratings) -> float:
    """How many different items the lists hold, which is how they report coverage."""
    return lists["item"].nunique()


def beside_published(results: Results) -> pd.DataFrame:
    """metric, method, the `published` value, and the splits' mean (`ours`), `low` and `high`."""
    rows = results.rows.query("dataset == 'epinions' and n == 10")
    values = rows.melt("method", METRICS, "metric").groupby(["metric", "method"])["value"]
    theirs = pd.DataFrame(PUBLISHED, METRICS).rename_axis(index="metric", columns="method").stack()
    table = theirs.to_frame("published").join(values.agg(ours="mean", low="min", high="max"))
    return table.dropna().reset_index()
