"""poprec's kernels beside the fastest peers, on the same data and threads.

The races with Surprise use ml-small's ra split, 18 factors and 15 epochs. Our times include
building the sparse matrix. Surprise's leave out building its `Trainset`, and its SVDpp runs in its
faster mode. All other data is synthetic. Memory is the peak of traced allocations.

Name some of `RACES` on the command line to run only those, and leave the docs as they are.
"""

import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain

import implicit
import numpy as np
import pandas as pd
import similaripy
import surprise
from libmf import mf
from scipy import sparse

import poprec
import synthetic
from measuring import (
    THREADS,
    Race,
    Timed,
    agree,
    in_turn,
    machine,
    once,
    publish,
    reported,
    speedup,
    times,
)
from poprec.models.ties import lots_of
from poprec.resources import blocks, parallel_map


def fresh(ratings: poprec.Ratings) -> poprec.Ratings:
    """Without the sparse matrix that an earlier fit cached, so that building it is timed too."""
    for cached in ("matrix", "stars"):
        vars(ratings).pop(cached, None)
    return ratings


def for_surprise(train: poprec.Ratings) -> surprise.Trainset:
    reader = surprise.Reader(rating_scale=(train.scale.low, train.scale.high))
    frame = train.to_frame()[["user", "item", "rating"]]
    return surprise.Dataset.load_from_df(frame, reader).build_full_trainset()


def predicted(model: surprise.AlgoBase, pairs: pd.DataFrame) -> np.ndarray:
    return np.array(
        [model.predict(*pair).est for pair in zip(pairs["user"], pairs["item"], strict=True)]
    )


def svdpp(train: poprec.Ratings, test: poprec.Ratings) -> Iterator[Race]:
    trainset, settings = for_surprise(train), {"n_factors": 18, "n_epochs": 15, "random_state": 0}
    poprec.SVDpp().fit(train)
    quick = (
        lambda: poprec.SVDpp().fit(fresh(train)),
        lambda: surprise.SVD(**settings).fit(trainset),
    )
    # Surprise's SVDpp takes half a minute, so the quick fits are timed both before and after it.
    before = in_turn(*quick, repeats=15)
    peer = once(lambda: surprise.SVDpp(**settings, cache_ratings=True).fit(trainset))
    after = in_turn(*quick, repeats=15)
    ours, plain = (
        Timed((a.seconds + b.seconds) / 2, b.result) for a, b in zip(before, after, strict=True)
    )
    rmse = poprec.rating_errors(ours.result, test)["rmse"]
    for name, other, target in (("SVDpp", peer, 700), ("SVD", plain, 1)):
        theirs = np.sqrt(np.mean((predicted(other.result, test.to_frame()) - test.values) ** 2))
        check = f"RMSE {rmse:.4f} against {theirs:.4f}"
        agree(rmse <= theirs + 0.005, check)
        yield Race("SVD++ fit", f"Surprise {name}", ours.seconds, other.seconds, target, check)


def against_libmf(ratings: poprec.Ratings) -> Iterator[Race]:
    """LIBMF is plain matrix factorisation, with its own defaults, on two threads to our one.
    Its build on PyPI lacks AVX. Both have 50 factors."""
    train, test = poprec.split(ratings, "random", share=0.1)
    triples = np.column_stack([train.user_rows, train.item_rows, train.values])
    pairs = test.to_frame()  # LIBMF's wrapper reads triples row by row, but pairs column by column
    rows = np.column_stack([train.users.rows(pairs["user"]), train.items.rows(pairs["item"])])

    def by_libmf() -> mf.MF:
        model = mf.MF(k=50, nr_iters=15, nr_threads=2, quiet=True)
        model.fit(triples)
        return model

    poprec.SVDpp(50, epochs=1).fit(train)
    ours, theirs = in_turn(lambda: poprec.SVDpp(50).fit(fresh(train)), by_libmf, repeats=3)
    errors = theirs.result.predict(np.asfortranarray(rows)).clip(0.5, 5) - test.values
    rmse = poprec.rating_errors(ours.result, test)["rmse"]
    check = f"RMSE {rmse:.4f} against {np.sqrt(np.mean(errors**2)):.4f}"
    yield Race("SVD++ fit", "LIBMF", ours.seconds, theirs.seconds, 1, check)


def item_knn(train: poprec.Ratings, test: poprec.Ratings) -> Iterator[Race]:
    trainset, pairs = for_surprise(train), test.to_frame()
    peer = surprise.KNNWithMeans(
        40, sim_options={"name": "pearson", "user_based": False}, verbose=False
    )
    model = poprec.ItemKNN("pearson", 40)
    model.fit(train).predictions(pairs["user"], pairs["item"])
    ours, theirs = in_turn(
        lambda: model.fit(fresh(train)).predictions(pairs["user"], pairs["item"]),
        lambda: predicted(peer.fit(trainset), pairs),
        repeats=3,
    )
    # Surprise defines Pearson differently, so its Eq. 5 is checked on our similarities. It breaks
    # ties by the order of a user's ratings, so those are put in the order of our ties.
    items = [trainset.to_raw_iid(row) for row in trainset.all_items()]
    peer.sim = model.similarities(items)[items].to_numpy(np.float64)
    lots = lots_of(train.items)[train.items.rows(items)]
    for own in trainset.ur.values():
        own.sort(key=lambda rating: -lots[rating[0]])
    known = ours.result[ours.result["known"]]
    gap = np.abs(predicted(peer, known) - known["prediction"]).max()
    agree(gap < 1e-4, check := f"predictions within {gap:.0e}")
    yield Race(
        "ItemKNN predictions",
        "Surprise KNNWithMeans",
        ours.seconds,
        theirs.seconds,
        20,
        check,
    )


def seeds(train: poprec.Ratings) -> Iterator[Race]:
    def fit(threads: int) -> list[poprec.SVDpp]:
        with poprec.threads(threads):
            return poprec.SVDpp().fit_seeds(train, range(4))

    two, one = in_turn(lambda: fit(2), lambda: fit(1), repeats=7)
    pairs = zip(two.result, one.result, strict=True)
    agree(all(np.array_equal(a.q_, b.q_) for a, b in pairs), check := "identical factors")
    yield Race("Four SVD++ seeds", "one thread", two.seconds, one.seconds, 1.7, check)


def long_histories(ratings: poprec.Ratings) -> Iterator[Race]:
    rng = np.random.default_rng(0)
    longer = poprec.Ratings(
        synthetic.ratings(synthetic.longer_profiles(ratings.user_counts, 10), rng)
    )
    agree(len(longer) == len(ratings), check := "as many ratings")
    runs = [poprec.SVDpp(epochs=8).fit_epochs(each) for each in (longer, ratings)]
    for run in runs:
        next(run)  # the first epoch includes the set-up
    long, short = in_turn(lambda: next(runs[0]), lambda: next(runs[1]), repeats=5)
    yield Race(
        "SVD++, tenfold histories",
        "usual histories",
        long.seconds,
        short.seconds,
        1 / 1.3,
        check,
    )


def top_20(ratings: poprec.Ratings) -> Iterator[Race]:
    svd = poprec.SVDpp().fit(ratings)
    users, items = svd._user_vectors, svd._item_vectors

    def bare() -> None:
        """In cache-sized blocks that are thrown away, which is faster than one whole product."""
        parallel_map(lambda block: (users[block] @ items.T).size, blocks(len(users), len(items)))

    models = {
        "SVD++": svd,
        "PBSVD++": poprec.PBSVDpp(svd),
        "PBSVD++ no pool": poprec.PBSVDpp(svd, None),
    }
    jobs = [lambda model=model: model.recommend(20) for model in models.values()]
    for job in jobs:
        job()
    product, *timings = in_turn(bare, *jobs, repeats=15)

    scores = (users[:200] @ items.T).astype(np.float64)
    scores[ratings.matrix[:200].tocoo().coords] = -np.inf
    dpi = poprec.dpi(ratings).to_numpy()
    for (name, model), timed in zip(models.items(), timings, strict=True):
        keys = scores
        if model is not svd:
            inside = scores + 1 > scores.max(axis=1, keepdims=True)
            if model.pool:
                inside &= scores >= np.sort(scores)[:, [-20]]
            terms = [np.where(inside, term, 0) for term in (scores, dpi)]
            keys = np.where(
                inside, sum(t / t.sum(axis=1, keepdims=True) for t in terms), scores - 100
            )
        expected = ratings.items.ids[np.argsort(-keys, kind="stable")[:, :20]].ravel()
        same = (timed.result["item"].to_numpy()[: len(expected)] == expected).mean()
        agree(same > 0.999, check := f"{same:.1%} as NumPy ranks them")
        yield Race(
            f"Top 20, {name}",
            "bare product",
            timed.seconds,
            product.seconds,
            1 / 2.5,
            check,
        )


def xquad(ratings: poprec.Ratings) -> Iterator[Race]:
    svd = poprec.SVDpp().fit(ratings)
    kinds = (poprec.BalancedReranker, poprec.XQuAD)
    own = svd.recommend(20)["item"]
    same = all(kind(svd, 100, weight=0).recommend(20)["item"].equals(own) for kind in kinds)
    agree(same, check := "SVD++'s lists at weight 0")
    jobs = [lambda kind=kind: kind(svd, pool=100).recommend(20) for kind in kinds]
    balanced, ours = in_turn(*jobs, repeats=9)
    yield Race(
        "Top 20, xQuAD",
        "Balanced",
        ours.seconds,
        balanced.seconds,
        1 / 2,
        check,
    )


def neighbours(ratings: poprec.Ratings) -> Iterator[Race]:
    by_user = sparse.csr_matrix(ratings.matrix)
    by_item = by_user.T.tocsr()

    def by_implicit() -> sparse.csr_matrix:
        model = implicit.nearest_neighbours.CosineRecommender(K=101, num_threads=THREADS)
        with warnings.catch_warnings(action="ignore"):  # of its own change of sparse format
            model.fit(by_user, show_progress=False)
        return model.similarity

    # The peers count an item as its own neighbour, hence their 101.
    ours, *peers = in_turn(
        lambda: poprec.ItemKNN("cosine", 100).fit(ratings).neighbours_,
        lambda: similaripy.cosine(
            by_item, k=101, verbose=False, num_threads=THREADS, format_output="csr"
        ),
        by_implicit,
        repeats=3,
    )
    found = np.sort(ours.result.data.reshape(-1, 100))
    for name, peer in zip(("similaripy", "implicit"), peers, strict=True):
        gap = np.abs(np.sort(peer.result.data.reshape(-1, 101))[:, :100] - found).max()
        agree(gap < 1e-4, check := f"similarities within {gap:.0e}")
        yield Race(
            "100 neighbours",
            name,
            ours.seconds,
            peer.seconds,
            1.5,
            check,
        )


def list_memory() -> float:
    """Peak MB allocated for the top 10 of 135,000 users, beyond the model."""
    rng = np.random.default_rng(0)
    model = poprec.SVDpp(epochs=1).fit(poprec.Ratings(synthetic.ratings(np.full(135_000, 20), rng)))
    tracemalloc.start()
    agree(len(model.recommend(10)) == 1_350_000, "a list for everyone")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@cache
def ml_small() -> tuple[poprec.Ratings, poprec.Ratings]:
    return poprec.split(poprec.load_dataset("ml-small"), "ra")


@cache
def large(users: int | None = None) -> poprec.Ratings:
    if users:
        return large().sample_users(users)
    return poprec.Ratings(synthetic.like_ml10m(), name="synthetic")


@cache
def medium() -> poprec.Ratings:
    return poprec.Ratings(synthetic.like_ml1m(), name="synthetic")


RACES: dict[str, Callable[[], Iterable[Race]]] = {
    "surprise": lambda: svdpp(*ml_small()),
    "libmf": lambda: against_libmf(medium()),
    "item-knn": lambda: item_knn(*ml_small()),
    "seeds": lambda: seeds(large(20_000)),
    "histories": lambda: long_histories(large()),
    "top-20": lambda: top_20(large(20_000)),
    "xquad": lambda: xquad(medium()),
    "neighbours": lambda: neighbours(large()),
}


def main(names: list[str]) -> None:
    if not set(names) <= RACES.keys():
        raise SystemExit(f"Choose among {', '.join(RACES)}.")
    races = list(reported(chain.from_iterable(RACES[name]() for name in names or RACES)))
    if names:
        return
    rows = [(race.job, race.against, speedup(race), times(race.target)) for race in races]
    caption = (
        f"The top 10 for 135,000 users allocates {list_memory():.0f} MB. "
        f"{machine('scikit-surprise', 'libmf', 'similaripy', 'implicit')}."
    )
    table = pd.DataFrame(rows, columns=["job", "against", "speed", "target"])
    publish("performance.md", "peers", table, caption)


if __name__ == "__main__":
    main(sys.argv[1:])
