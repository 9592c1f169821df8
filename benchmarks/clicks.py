"""The two click datasets on which poprec's baselines race their peers, and a common judge."""

import argparse
import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

import poprec
import synthetic
from measuring import agree

DATASETS = ("ML-1M's shape", "Epinions")

TOLERANCE = 0.03
"""Our nDCG may be this share below a peer's, since the two sides draw other random numbers."""


def arguments(description: str, jobs: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", nargs="?", choices=jobs, help="run only this, and write no table")
    parser.add_argument("--data-dir", help="where the data is, or is downloaded to")
    return parser.parse_args()


@cache
def split(name: str, data_dir: str | None) -> tuple[poprec.Ratings, poprec.Ratings]:
    if name == "Epinions":
        clicks = poprec.load_dataset("epinions", data_dir=data_dir)
    else:
        clicks = poprec.Ratings(synthetic.clicks_like_ml1m(), name="synthetic")
    return poprec.split(clicks, "random", share=0.2)


class Peer(poprec.Recommender):
    """Another library's fitted model, given as a function from users' rows to their scores."""

    def __init__(self, scores: Callable[[np.ndarray], np.ndarray]) -> None:
        self.scores = scores

    def score(self, users: poprec.Users) -> np.ndarray:
        return self.scores(users.rows)


def learned(kind: Any, matrix: sparse.csr_matrix, **settings: Any) -> Any:
    """A fitted irspack model."""
    with redirect_stdout(io.StringIO()):  # its progress bar
        return kind(matrix, **settings).learn()


def ndcg(model: poprec.Recommender, test: poprec.Ratings) -> float:
    return poprec.evaluate(model.recommend(10), test, 10, metrics=["ndcg"])["ndcg"].item()


def as_accurate(ours: float, theirs: float) -> str:
    check = f"nDCG {ours:.4f} against {theirs:.4f}"
    agree(ours >= (1 - TOLERANCE) * theirs, check)
    return check
