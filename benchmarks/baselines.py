"""Fitting iALS, BPR and RP3beta beside irspack and implicit. It takes about three minutes."""

from collections.abc import Callable, Iterator
from typing import Any

import implicit
import irspack
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

import poprec
from clicks import DATASETS, TOLERANCE, Peer, arguments, as_accurate, learned, ndcg, split
from measuring import THREADS, Race, duration, in_turn, machine, publish, reported, speedup

FACTORS = (16, 64, 256)
BPR_EPOCHS = 30
BEHIND = ", but "

Fit = Callable[[sparse.csr_matrix], Peer]


def race(
    job: str,
    model: poprec.Recommender,
    peers: dict[str, Fit],
    target: float | None,
    train: poprec.Ratings,
    test: poprec.Ratings,
    judged: poprec.Recommender | None = None,
) -> Race:
    """Against the fastest of the peers. A job with no target is timed once, and may be less
    accurate, which the table then says. `judged` stands in for `model` in that check."""
    matrix = sparse.csr_matrix(train.rated)
    model.fit(train.sample_users(100))  # compiles
    ours, *others = in_turn(
        lambda: model.fit(train),
        *(lambda fit=fit: fit(matrix) for fit in peers.values()),
        repeats=3 if target else 1,
    )
    name, theirs = min(zip(peers, others, strict=True), key=lambda pair: pair[1].seconds)
    own = ndcg(judged.fit(train) if judged else model, test)
    peer = ndcg(theirs.result.fit(train), test)
    check = as_accurate(own, peer) if target else f"nDCG {own:.4f} against {peer:.4f}"
    if own < (1 - TOLERANCE) * peer:
        check += f"{BEHIND}{1 - own / peer:.0%} lower nDCG"
    return Race(job, name, ours.seconds, theirs.seconds, target, check)


def from_implicit(kind: Any, matrix: sparse.csr_matrix, **settings: Any) -> Peer:
    with threadpool_limits(1, "blas"):  # as implicit asks, since it has threads of its own
        model = kind(**settings, num_threads=THREADS, random_state=0)
        model.fit(matrix, show_progress=False)
    return Peer(lambda rows: model.user_factors[rows] @ model.item_factors.T)


def from_irspack(kind: Any, matrix: sparse.csr_matrix, **settings: Any) -> Peer:
    return Peer(learned(kind, matrix, **settings, n_threads=THREADS).get_score)


def ials(train: poprec.Ratings, test: poprec.Ratings) -> Iterator[Race]:
    weight, penalty, epochs = 0.03, 0.01, 15
    # implicit weighs an unobserved pair 1, and has one penalty for all. This is a mean user's.
    mean_penalty = penalty * (train.user_counts.mean() + weight * len(train.items))
    for k in FACTORS:
        peers: dict[str, Fit] = {
            "irspack": lambda matrix, k=k: from_irspack(
                irspack.IALSRecommender,
                matrix,
                n_components=k,
                train_epochs=epochs,
                alpha0=weight,
                reg=penalty,
            ),
            "implicit": lambda matrix, k=k: from_implicit(
                implicit.cpu.als.AlternatingLeastSquares,
                matrix,
                factors=k,
                iterations=epochs,
                alpha=1 + 1 / weight,
                regularization=mean_penalty / weight,
            ),
        }
        model = poprec.IALS(k, epochs, weight, penalty)
        yield race(f"iALS, {k} factors", model, peers, 2.5 if k == 64 else None, train, test)


def bpr(train: poprec.Ratings, test: poprec.Ratings) -> Iterator[Race]:
    """With popular negatives, which are the only kind that implicit draws.

    implicit skips a step whose negative is one of the user's items. Both sides can overfit in so
    many epochs, so times are compared after equal epochs, and accuracy after equal steps.
    """
    rate, penalty = 0.05, 0.01
    skipped = (train.rated @ train.item_counts) @ train.user_counts / len(train) ** 2
    for k in FACTORS:
        peers: dict[str, Fit] = {
            "implicit": lambda matrix, k=k: from_implicit(
                implicit.cpu.bpr.BayesianPersonalizedRanking,
                matrix,
                factors=k,
                iterations=BPR_EPOCHS,
                learning_rate=rate,
                regularization=penalty,
            )
        }
        model = poprec.BPR(k, BPR_EPOCHS, "popular", rate, penalty)
        judged = model.clone(epochs=round(BPR_EPOCHS * (1 - skipped)))
        yield race(f"BPR, {k} factors", model, peers, 4 if k == 64 else None, train, test, judged)


def rp3beta(train: poprec.Ratings, test: poprec.Ratings) -> Iterator[Race]:
    """irspack computes the same weights, but prunes only their columns, and is less accurate."""
    peers: dict[str, Fit] = {
        "irspack": lambda matrix: from_irspack(
            irspack.RP3betaRecommender, matrix, alpha=1, beta=0.5, top_k=100, normalize_weight=True
        )
    }
    yield race("RP3beta", poprec.RP3beta(1, 0.5, 100), peers, 2, train, test)


JOBS = {"ials": ials, "bpr": bpr, "rp3beta": rp3beta}


def main() -> None:
    options = arguments(__doc__, list(JOBS))
    rows: dict[str, dict[str, str]] = {}
    for dataset in DATASETS:
        print(dataset)
        for name in [options.job] if options.job else JOBS:
            for result in reported(JOBS[name](*split(dataset, options.data_dir))):
                row = rows.setdefault(result.job, {"fit": result.job})
                caveat = "".join(result.check.partition(BEHIND)[1:])
                row[dataset] = f"{duration(result.ours)}, {speedup(result)}{caveat}"
    if not options.job:
        caption = f"{machine('irspack', 'implicit')}."
        publish("performance.md", "baselines", pd.DataFrame(rows.values()), caption)


if __name__ == "__main__":
    main()
