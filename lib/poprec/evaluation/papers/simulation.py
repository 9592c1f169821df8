"""Rounds of feedback from simulated users, who answer from held-out ratings."""

from typing import Any

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError
from poprec.evaluation.loop import Loop, rating_lookup
from poprec.evaluation.metrics import user_metrics
from poprec.evaluation.prediction import pair_errors
from poprec.models.neighbours import ItemKNN
from poprec.models.refinement import INTERESTED, NOT_INTERESTED, STRENGTH, Refinement, in_words


class SimulatedUsers:
    """People who are interested in an item that they rated positively in `held_out`, are not
    interested in one that they rated lower, and ignore the rest."""

    def __init__(self, held_out: Ratings) -> None:
        self._held_out, self._look_up = held_out, rating_lookup(held_out)

    def answers(self, lists: pd.DataFrame) -> pd.DataFrame:
        """user, item and answer for every row of `lists`."""
        return lists[["user", "item"]].assign(answer=in_words(self._look_up(lists), self._held_out))

    def reply(self, shown: pd.DataFrame) -> dict[str, list[Any]]:
        """The arguments for `Dialogue.answer` or `Dialogue.next_page`."""
        answers = self.answers(shown)
        return {
            "interested": answers["item"][answers["answer"] == INTERESTED].tolist(),
            "not_interested": answers["item"][answers["answer"] == NOT_INTERESTED].tolist(),
        }


class Simulation:
    """The feedback loop of one `Refinement`, with the measures of Almu et al.

    A random quarter of the test ratings is reserved for MAE; the simulated users answer from the
    others, against which lists are scored. With neither `dialogue` nor `fill`, this is the "page
    down" control: what was shown is dropped, and nothing is learned.

    Attributes:
        rounds: per round, precision (Eq. 7), the share of listed items rejected, the share of the
            catalogue shown so far, and the matrix's density.
        fallback_share: the part of the first lists that has no evidence, only popularity.
        per_user: each user's precision in each round.
        errors: the last round's prediction and error for each reserved pair.
        mae, pair_coverage: Eq. 6 over those pairs, and the share of them that have a neighbour.
        answers: every item shown, with its round and answer.
    """

    def __init__(
        self,
        model: ItemKNN,
        test: Ratings,
        *,
        dialogue: bool = False,
        fill: bool = False,
        rounds: int = 5,
        n: int = 10,
        strength: float = STRENGTH,
        seed: int = 0,
    ) -> None:
        train = model.train
        test = test.of_users(train.users.ids)
        if len(test) < 2:
            raise DataError("A simulation needs two or more test ratings by users in training.")
        is_reserved = np.random.default_rng(seed).permutation(len(test)) % 4 == 0
        answerable, reserved = test.subset(~is_reserved), test.subset(is_reserved)
        method, users = Refinement(model, dialogue, fill, strength), answerable.users.ids
        outcome, last = Loop(train, train, answerable, rounds, seed).follow(method, users, n)
        shown: Any = outcome.lists
        shown["answer"] = in_words(shown["answer"].to_numpy(), train)
        rows, precisions = [], []
        for round_ in range(1, rounds + 1):
            lists, so_far = shown[shown["round"] == round_], shown["item"][shown["round"] <= round_]
            precision = user_metrics(lists, answerable, n, metrics="precision")
            precisions.append(precision[["user", "precision"]].assign(round=round_))
            rows.append(
                {
                    "round": round_,
                    "precision": precision["precision"].mean(),
                    "rejected": (lists["answer"] == NOT_INTERESTED).mean(),
                    "catalogue_coverage": so_far.nunique() / len(train.items),
                    "density": train.density * (1 + fill * (len(so_far) - len(lists)) / len(train)),
                }
            )
        self.rounds, self.answers = pd.DataFrame(rows), shown[["user", "item", "answer", "round"]]
        self.per_user, self.fill = pd.concat(precisions, ignore_index=True), fill
        self.fallback_share = float(model.recommend(n, users, details=True)["fallback"].mean())
        self.errors = pair_errors(getattr(last, "model", last), reserved)
        self.mae = float(self.errors["error"].mean())
        self.pair_coverage = float(1 - self.errors["fallback"].mean())

    def _repr_html_(self) -> str:
        return self.rounds.to_html(index=False)
