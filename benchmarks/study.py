"""A whole study beside irspack: iALS, RP3beta, ItemKNN and EASE are each tuned in twelve trials,
refitted and measured. Both sides use the same validation set. It takes about five minutes."""

from collections.abc import Iterator
from typing import Any

import irspack
import numpy as np
import pandas as pd
from scipy import sparse

import poprec
from clicks import DATASETS, arguments, as_accurate, learned, split
from measuring import THREADS, Race, duration, machine, once, publish, reported, speedup
from poprec.evaluation.grids import combinations
from poprec.evaluation.validation import validation_split

TARGET = 3
MODELS = {
    "iALS": poprec.IALS(),
    "RP3beta": poprec.RP3beta(),
    "ItemKNN": poprec.ItemKNN(),
    "EASE": poprec.EASE(),
}


def ours(train: poprec.Ratings, test: poprec.Ratings) -> dict[str, float]:
    methods = {name: poprec.Tuned(model) for name, model in MODELS.items()}
    rows = poprec.run_trials(methods, {"data": (train, test)}).rows
    return dict(zip(rows["method"], rows["ndcg"], strict=True))


def trials(name: str, density: float) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Our grid, as irspack's class and settings. Its shrinkage stands in for our support."""
    for each in combinations(MODELS[name].grid):
        if name == "EASE":
            yield irspack.DenseSLIMRecommender, {"reg": each["regularisation"]}
            continue
        if name == "iALS":
            kind, weight = irspack.IALSRecommender, each["unobserved_weight"]
            settings = {"n_components": each["factors"], "train_epochs": each["epochs"]}
            settings["alpha0"] = weight
            settings["reg"] = each["shrinkage"] * density / (density + weight)
        elif name == "RP3beta":
            kind = irspack.RP3betaRecommender
            settings = {"alpha": each["alpha"], "beta": each["beta"], "top_k": each["neighbours"]}
        else:
            kind = irspack.CosineKNNRecommender
            settings = {
                "normalize": True,
                "top_k": each["neighbours"],
                "shrinkage": each["support"],
            }
        yield kind, settings | {"n_threads": THREADS}


def for_irspack(
    train: poprec.Ratings, test: poprec.Ratings
) -> tuple[sparse.csr_matrix, irspack.Evaluator]:
    pairs = test.to_frame()
    users, items = train.users.find(pairs["user"]), train.items.find(pairs["item"])
    known = (users >= 0) & (items >= 0)
    truth = sparse.csr_matrix(
        (np.ones(known.sum()), (users[known], items[known])), train.rated.shape
    )
    # With its default of 128 users at a time, irspack would mostly be copying EASE's matrix.
    evaluator = irspack.Evaluator(truth, cutoff=10, n_threads=THREADS, mb_size=10_000)
    return sparse.csr_matrix(train.rated), evaluator


def theirs(train: poprec.Ratings, test: poprec.Ratings) -> dict[str, float]:
    rest, validation = validation_split(train, None, seed=0)
    (part, validator), (whole, tester) = for_irspack(rest, validation), for_irspack(train, test)
    results = {}
    for name in MODELS:
        scores = [
            validator.get_score(learned(kind, part, **settings))["ndcg"]
            for kind, settings in trials(name, rest.density)
        ]
        kind, settings = list(trials(name, train.density))[np.argmax(scores)]
        results[name] = tester.get_score(learned(kind, whole, **settings))["ndcg"]
    return results


def race(dataset: str, data_dir: str | None) -> Race:
    train, test = split(dataset, data_dir)
    ours(*poprec.split(train.subset(train.item_rows < 300), "random", share=0.2))  # compiles
    own, peer = once(lambda: ours(train, test)), once(lambda: theirs(train, test))
    check = "; ".join(
        f"{name} {as_accurate(own.result[name], peer.result[name])}" for name in MODELS
    )
    return Race(dataset, "irspack", own.seconds, peer.seconds, TARGET, check)


def main() -> None:
    options = arguments(__doc__, list(DATASETS))
    datasets = [options.job] if options.job else DATASETS
    races = list(reported(race(dataset, options.data_dir) for dataset in datasets))
    if not options.job:
        row = {"job": "Whole study"} | {r.job: f"{duration(r.ours)}, {speedup(r)}" for r in races}
        publish("performance.md", "study", pd.DataFrame([row]), f"{machine('irspack')}.")


if __name__ == "__main__":
    main()
