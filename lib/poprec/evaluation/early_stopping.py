"""Choosing the number of epochs in one training run."""

from collections.abc import Callable

import numpy as np

from poprec.data.ratings import Ratings
from poprec.models.epochs import Iterative


def fit_until_best(
    model: Iterative, train: Ratings, merit: Callable[[Iterative], float]
) -> Iterative:
    """A fitted copy whose `epochs`, at most this model's, gives the highest `merit`.

    Judging costs about as much as an epoch, so each judged epoch is a fifth later than the one
    before. Training stops at 1.5 times the best epoch plus 15 (ours).
    """
    best, highest, judged = None, -np.inf, 0

    def watch(epoch: int, fitted: Callable[[], Iterative]) -> bool:
        nonlocal best, highest, judged
        if epoch < min(1.2 * judged, model.epochs):
            return False
        current, judged = fitted(), epoch
        value = np.nan_to_num(merit(current), nan=-np.inf)
        if best is None or value > highest:
            best, highest = current, value
        return epoch >= 1.5 * best.epochs + 15

    whole = model.clone()._fit_watched(train, watch)
    return best or whole  # a subclass's `learn` may train in its own way, which shows no epochs
