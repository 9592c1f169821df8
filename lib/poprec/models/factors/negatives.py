"""Draws among the items that a user does not have, by any power of their counts."""

import numpy as np

from poprec.data.ratings import Ratings


class Negatives:
    """Lays every user's catalogue on one line, where an item is as long as its weight, and cuts
    out the user's own items. A point on what is left is then a negative, and no draw is lost.

    The lengths are whole numbers, since rounding could put a point on an item that was cut out.
    """

    def __init__(self, train: Ratings, rng: np.random.Generator, power: float) -> None:
        matrix, logs = train.matrix, power * np.log(train.item_counts.clip(1))
        weights = np.exp(logs - logs.max())
        lengths = (weights / weights.sum() * 2.0**61 / matrix.shape[0]).astype(np.int64).clip(1)
        self.rng, self.ends = rng, lengths.cumsum()
        self.cut = np.append(0, lengths[matrix.indices].cumsum())
        origins = self.ends[-1] * np.arange(matrix.shape[0] + 1)
        self.origins = origins - self.cut[matrix.indptr]
        own_ends = origins[:-1].repeat(np.diff(matrix.indptr)) + self.ends[matrix.indices]
        self.cut_at = own_ends - self.cut[1:]

    def draw(self, users: np.ndarray, count: int) -> np.ndarray:
        """A users x count array of items. Each of these users must lack some item."""
        first, last = self.origins[users, None], self.origins[users + 1, None]
        points = self.rng.integers(first, last, (len(users), count))
        points += self.cut[self.cut_at.searchsorted(points, "right")]
        return self.ends.searchsorted(points % self.ends[-1], "right")
