"""How times grow on sparse data, with ten times the users, items and ratings.

It takes about three minutes. Name some models to run only those, and leave the docs as they are.
"""

import sys
import tracemalloc
from collections.abc import Callable
from functools import cache, partial

import pandas as pd

import poprec
import synthetic
from measuring import agree, duration, in_turn, machine, marked, publish, times
from poprec.models.base import Predictor

SMALL = (10_000, 20_000, 100_000)
TARGET, LONG_TAIL_TARGET = 15, 20
POPULARITY = {"even": 0.0, "long tail": 1.0}
LISTING = (poprec.TopPop, poprec.ItemKNN, poprec.UserKNN, poprec.RP3beta)
FACTORISING = (poprec.IALS, poprec.BPR)
PREDICTING = (poprec.MovieAvg, poprec.SVDpp, poprec.MahoutSVDpp, poprec.ItemKNN, poprec.UserKNN)

Kind = type[poprec.Recommender]
Job = Callable[[Kind, int, float], None]


@cache
def shop(scale: int, skew: float) -> poprec.Ratings:
    frame = synthetic.like_a_shop(*(scale * size for size in SMALL), skew)
    return poprec.Ratings(frame, name="synthetic")


@cache
def shop_split(scale: int, skew: float) -> tuple[poprec.Ratings, poprec.Ratings]:
    return poprec.split(shop(scale, skew), "random", share=0.2)


def fit(kind: Kind, scale: int, skew: float) -> None:
    kind().fit(shop(scale, skew))


def fit_and_list(kind: Kind, scale: int, skew: float) -> None:
    ratings = shop(scale, skew)
    agree(len(kind().fit(ratings).recommend(10)) == 10 * len(ratings.users), "a list for everyone")


def fit_and_predict(kind: type[Predictor], scale: int, skew: float) -> None:
    train, test = shop_split(scale, skew)
    agree(poprec.rating_errors(kind().fit(train), test)["mae"] < 2, "an error under two stars")


@cache
def growth(job: Job, kind: Kind, popularity: str, repeats: int) -> float:
    skew = POPULARITY[popularity]
    shop_split(10, skew)
    job(kind, 1, skew)  # compiles
    sizes = (partial(job, kind, scale, skew) for scale in (1, 10))
    small, large = (timed.seconds for timed in in_turn(*sizes, repeats=repeats))
    print(f"{kind.__name__}, {job.__name__}, {popularity}: {duration(small)}, {duration(large)}")
    return large / small


def one_list_memory() -> float:
    """Peak MB allocated for one list by Eq. 5 from 80,000 items, beyond the model."""
    model = poprec.ItemKNN(rank="prediction").fit(shop(4, 1.0))
    tracemalloc.start()
    agree(len(model.recommend(10, model.train.typical_user())) == 10, "a list")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(names: list[str]) -> None:
    jobs: dict[str, tuple[Job, tuple[Kind, ...]]] = {
        "Fit and top 10 for everyone": (fit_and_list, LISTING + FACTORISING),
        "Fit alone": (fit, FACTORISING),
        "Fit and rating_errors": (fit_and_predict, PREDICTING),
    }
    rows = []
    for title, (job, kinds) in jobs.items():
        cells = []
        for kind in (kind for kind in kinds if kind.__name__ in names or not names):
            # TopPop takes milliseconds, so its first runs mostly wait for fresh memory.
            repeats = 1 if kind in FACTORISING else 11 if kind is poprec.TopPop else 3
            worst = max(growth(job, kind, popularity, repeats) for popularity in POPULARITY)
            cells.append(f"{kind.__name__} {marked(times(worst), worst <= TARGET)}")
        rows.append((title, ", ".join(cells)))
    cells = []
    for kind in (kind for kind in FACTORISING if kind.__name__ in names or not names):
        ratio = growth(fit_and_list, kind, "long tail", 1)
        cells.append(f"{kind.__name__} {marked(times(ratio), ratio <= LONG_TAIL_TARGET)}")
    rows.insert(1, ("The same, with a long tail", ", ".join(cells)))
    if not names:
        caption = f"One list by Eq. 5 from 80,000 items allocates {one_list_memory():.0f} MB. "
        table = pd.DataFrame(rows, columns=["job", "growth"])
        publish("performance.md", "growth", table, f"{caption}{machine()}.")


if __name__ == "__main__":
    main(sys.argv[1:])
