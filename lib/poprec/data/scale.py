"""Rating scales, and the stars that the models work in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

LIKED_STARS = 4.0
"""A rating of this many stars or more is liked."""
DISLIKED_STARS = 3.0
"""A rating below this many stars is disliked."""


@dataclass(frozen=True)
class Scale:
    """The lowest and highest rating, and the rating from which a preference is positive.

    A five-star scale (0-5, 0.5-5, 1-5) is used as it is. Any other is mapped linearly onto 1-5,
    so that learning rates and Saia's one-star window mean the same on every scale.
    """

    low: float
    high: float
    positive: float

    @property
    def step(self) -> float:
        """The size of one star, in ratings."""
        return 1.0 if self.high == 5 and self.low >= 0 else (self.high - self.low) / 4

    @property
    def positive_stars(self) -> float:
        return float(self.to_stars(self.positive))

    def to_stars(self, ratings: ArrayLike) -> np.ndarray:
        return (5 - (self.high - np.asarray(ratings, np.float64)) / self.step).astype(np.float32)

    def from_stars(self, stars: ArrayLike) -> np.ndarray:
        return self.high - (5 - np.asarray(stars, np.float64)) * self.step

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}, positive from {self.positive:g}"
