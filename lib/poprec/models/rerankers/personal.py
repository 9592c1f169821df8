"""Personal popularity: our successor to PBSVD++."""

from typing import Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveFloat
from scipy.special import ndtr

from poprec.data.ratings import Ratings
from poprec.data.splits import split
from poprec.models.base import Recommender, Users, checked
from poprec.models.factors.svdpp import SVDpp
from poprec.models.neighbours.ease import EASE


@checked
class PersonalPopularity(Recommender):
    """score(u,i) = EASE(u,i) · n_i^−discount · Φ((r̂(u,i) − liked)/σ)^taste  (ours).

    PBSVD++ asks how popular an item is with everyone. Here EASE, on stars, says how popular it is
    with people who share the user's history, less a little of its popularity n_i with everyone.
    SVD++'s r̂ then gives the chance that the user would like it, with σ its RMSE on a tenth of the
    training ratings held back. Items with no positive EASE score come last, in EASE's order.

    The factor n_i^−discount is that of RecPack's popularity-penalised EASE. Ning et al. (PPAC,
    2024) use the words "personal popularity" for something else, a count among a user's neighbours.
    """

    regularisation: PositiveFloat = 2500.0
    taste: NonNegativeFloat = 0.25
    discount: FiniteFloat = 0.1
    seed: NonNegativeInt = 0

    needs_ratings = True
    grid = {"taste": [0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 8, 16]}
    _scoring_settings = ("taste", "discount")

    @property
    def base(self) -> EASE:
        return EASE(self.regularisation, binary=False)

    def around(self, base: Recommender) -> Self:
        return self.clone(regularisation=base.settings()["regularisation"])

    def learn(self, train: Ratings) -> None:
        self.ease_ = self.base.fit(train)
        self.svdpp_ = SVDpp(seed=self.seed).fit(train)
        rest = held_back = train
        if train.user_counts.max() > 1:  # else nothing can be held back
            rest, held_back = split(train, "random", share=0.1, seed=self.seed)
        pairs = held_back.to_frame()
        predicted = self.svdpp_.clone().fit(rest).predictions(pairs["user"], pairs["item"])
        errors = (predicted["prediction"] - pairs["rating"]) / train.scale.step
        self.sigma_ = max(float(np.sqrt(np.square(errors).mean())), 1e-3)

    def score(self, users: Users) -> np.ndarray:
        familiar = self.ease_.score(users)
        scores = np.minimum(familiar, 0)
        places = np.flatnonzero(familiar > 0)  # Φ is slow, so it is taken only where it counts
        margins = self.svdpp_.score(users).take(places) - self.train.scale.liked_stars
        discounts = self.train.item_counts ** -float(self.discount)
        factors = np.tile(discounts.astype(np.float32), len(users))
        weights = factors[places] * ndtr(margins / self.sigma_) ** self.taste
        scores.put(places, familiar.take(places) * weights)
        return scores
