"""Ten rounds of iALS in the feedback loop, beside the same loop in implicit and pandas, on
synthetic clicks in MovieLens 1M's shape. It takes about three minutes."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import poprec
import synthetic
from measuring import THREADS, agree, duration, machine, marked, once, publish, times

ROUNDS, N = 10, 10
FACTORS, EPOCHS, WEIGHT, PENALTY = 64, 15, 0.03, 0.01
MODEL = poprec.IALS(FACTORS, EPOCHS, WEIGHT, PENALTY)
TARGET, MOST_ADDED = 2, 1 / 3


def ours(train: poprec.Ratings, test: poprec.Ratings) -> Any:
    loop = poprec.simulate([MODEL], train, test, rounds=ROUNDS, n=N)
    loop.table()
    return loop


def theirs(train: poprec.Ratings, test: poprec.Ratings) -> float:
    """The share of the shown items that were clicked."""

    def rows(ratings: poprec.Ratings) -> pd.DataFrame:
        pairs = ratings.to_frame()
        return pd.DataFrame(
            {"user": train.users.find(pairs["user"]), "item": train.items.find(pairs["item"])}
        )

    def matrix(pairs: pd.DataFrame) -> sparse.csr_matrix:
        cells = np.ones(len(pairs), np.float32), (pairs["user"], pairs["item"])
        return sparse.csr_matrix(cells, train.matrix.shape)

    clicks = seen = rows(train)
    opinions, users = rows(test), np.arange(len(train.users))
    # implicit weighs an unobserved pair 1, and has one penalty for all. This is a mean user's.
    penalty = PENALTY * (train.user_counts.mean() + WEIGHT * len(train.items)) / WEIGHT
    options = {"iterations": EPOCHS, "num_threads": THREADS, "random_state": 0}
    for _ in range(ROUNDS):
        with threadpool_limits(1, "blas"):  # as implicit asks, since it has threads of its own
            model = AlternatingLeastSquares(FACTORS, penalty, 1 + 1 / WEIGHT, **options)
            model.fit(matrix(clicks), show_progress=False)
        items, _ = model.recommend(users, matrix(seen), N)
        shown = pd.DataFrame({"user": users.repeat(N), "item": items.ravel()})
        clicks, seen = pd.concat([clicks, shown.merge(opinions)]), pd.concat([seen, shown])
    return (len(clicks) - len(train)) / (len(seen) - len(train))


def fits_and_lists(train: poprec.Ratings, shown: pd.DataFrame) -> float:
    """The seconds that the loop's fits and lists take alone, on ratings that are ready for them."""
    seconds, frame = 0.0, train.to_frame()[["user", "item"]]
    for number in range(ROUNDS):
        clicked = shown[(shown["round"] <= number) & shown["answer"].notna()]
        so_far = poprec.Ratings(pd.concat([frame, clicked[["user", "item"]]]))
        _ = so_far.matrix
        seconds += once(lambda so_far=so_far: MODEL.clone().fit(so_far).recommend(N)).seconds
    return seconds


def main() -> None:
    clicks, rows = poprec.Ratings(synthetic.clicks_like_ml1m()), []
    ours(*poprec.split(clicks.sample_users(100)))  # compiles
    for users in (len(clicks.users) // 10, len(clicks.users)):
        train, test = poprec.split(clicks.sample_users(users), share=0.2)
        own, peer = once(partial(ours, train, test)), once(partial(theirs, train, test))
        shown = own.result.shown
        hits, ratio = shown["answer"].notna().mean(), peer.seconds / own.seconds
        added = own.seconds / fits_and_lists(train, shown) - 1
        rows.append(
            {
                "users": f"{users:,}",
                "time": duration(own.seconds),
                "against implicit": marked(times(ratio), ratio >= TARGET),
                "added to fits and lists": marked(f"{added:.0%}", added <= MOST_ADDED),
            }
        )
    # The two penalties are alike only at the full size.
    agree(hits > 0.97 * peer.result, f"{hits:.4f} and {peer.result:.4f} were clicked")
    print(f"Clicked: {hits:.4f}, and {peer.result:.4f} with implicit")
    publish("loop.md", "loop", pd.DataFrame(rows), f"{machine('implicit')}.")


if __name__ == "__main__":
    main()
