"""A model that stops early, for tests that have no torch."""

from dataclasses import dataclass

import numpy as np

from poprec.models.epochs import Iterative


@dataclass
class Ripening(Iterative):
    """Its noise is lowest at the epoch `ripe`."""

    epochs: int = 40
    ripe: int = 6
    grid = {"ripe": [3, 9]}
    stops_early = True

    def _train_epochs(self):
        noise = np.random.default_rng(0).normal(size=len(self.train.items))
        for epoch in range(1, 1000):
            weights = self.train.item_counts * np.exp(abs(epoch - self.ripe) * noise)
            yield lambda weights=weights, n=epoch: {"w_": weights, "losses_": 1 / np.r_[1 : n + 1]}

    def score(self, users):
        return self.w_
