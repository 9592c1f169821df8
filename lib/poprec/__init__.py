"""Popularity in recommender systems: SVD++, PBSVD++, neighbourhood CF and their evaluation."""

from poprec.data.datasets import load_dataset
from poprec.data.ratings import Ratings
from poprec.data.splits import split

__all__ = ["Ratings", "load_dataset", "split"]
