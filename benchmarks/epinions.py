"""Anelli et al.'s models on Epinions, with each user's test share rounded up, as in Elliot."""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import poprec
from poprec.evaluation.papers import anelli

SEEDS = range(5)


def rounded_up(ratings: poprec.Ratings, seed: int) -> tuple[poprec.Ratings, poprec.Ratings]:
    """Elliot trains on floor(0.8 n) of a user's n items. Here a user keeps at least one."""
    draws = pd.Series(np.random.default_rng(seed).random(len(ratings)))
    places = draws.groupby(ratings.user_rows).rank().to_numpy()
    in_train = places <= np.maximum(ratings.user_counts * 4 // 5, 1)[ratings.user_rows]
    return ratings.subset(in_train), ratings.subset(~in_train)


def rounding(ratings: poprec.Ratings) -> pd.DataFrame:
    untuned = {k: v for k, v in anelli.METHODS.items() if not isinstance(v, poprec.Tuned)}
    splits = {"epinions": partial(rounded_up, ratings)}
    metrics = ["ndcg", anelli.items_listed, "pop_reo", "aplt"]
    return anelli.beside_published(poprec.run_trials(untuned, splits, seeds=SEEDS, metrics=metrics))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data/raw")
    epinions = poprec.load_dataset("epinions", data_dir=parser.parse_args().data_dir)
    print(rounding(epinions).round(4).to_string(index=False))
