"""LightGCN beside RecBole 1.2.1. It takes about eight minutes, most of them RecBole's.

RecBole needs an environment of its own, which `make bench-lightgcn` builds.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import softplus

import poprec
import synthetic
from clicks import DATASETS, Peer, as_accurate, ndcg, split
from measuring import THREADS, duration, in_turn, machine, marked, once, publish, times, watched

# RecBole's defaults.
EQUAL = {"factors": 64, "batch_size": 2048, "learning_rate": 0.001, "regularisation": 1e-5}
GOWALLA = (30_000, 41_000, 1_000_000, 0.7)
"""The arguments of `synthetic.like_a_shop` for its shape."""

Row = tuple[str, str]
"""The job with its target, and the result."""


@dataclass
class Margin(poprec.LightGCN):
    """A loss of one's own. It takes the vectors, which is slower than taking the scores."""

    margin: float = 0.3

    def loss(self, batch: Any) -> torch.Tensor:
        gaps = (batch.user_vectors * (batch.negative_vectors - batch.positive_vectors)).sum(1)
        return softplus(gaps + self.margin).mean()


def recbole(python: str, like: poprec.LightGCN, train: poprec.Ratings) -> tuple[float, Peer]:
    """The median seconds of RecBole's epochs with the same settings, and its fitted model."""
    settings = {
        "model": "LightGCN" if like.layers else "BPR",
        "n_layers": like.layers,
        "embedding_size": like.factors,
        "train_batch_size": like.batch_size,
        "epochs": like.epochs,
        "learning_rate": like.learning_rate,
        "reg_weight": like.regularisation,
        "require_pow": True,  # the paper's penalty
        "seed": like.seed,
        "threads": THREADS,
    }
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "pairs.npy"), np.column_stack([train.user_rows, train.item_rows]))
        Path(folder, "settings.json").write_text(json.dumps(settings))
        script = Path(__file__).with_name("recbole_peer.py")
        subprocess.run([python, "-E", "-W", "ignore", script, folder], check=True)
        result = dict(np.load(Path(folder, "result.npz")))
    peer = Peer(lambda rows: result["p"][rows] @ result["q"].T)
    return float(np.median(result["seconds"])), peer.fit(train)


def epoch_seconds(model: poprec.LightGCN, train: poprec.Ratings) -> float:
    """The median of five epochs. As for RecBole, building the graph is left out."""
    with closing(model._started(train)._train_epochs()) as epochs:
        next(epochs)
        return in_turn(lambda: next(epochs), repeats=5)[0].seconds


def faster(ours: float, theirs: float, target: float) -> str:
    return f"{duration(ours)}, {marked(times(theirs / ours), theirs / ours >= target)}"


def epochs(options: argparse.Namespace, dataset: str) -> Iterator[Row]:
    train, test = split(dataset, options.data_dir)
    model = poprec.LightGCN(**EQUAL, epochs=1)
    theirs = recbole(options.recbole, model, train)[0]
    yield "RecBole's epoch", duration(theirs)
    yield "Ours (12×)", faster(epoch_seconds(model, train), theirs, 12)
    own = epoch_seconds(Margin(**EQUAL), train)
    yield "Own loss (10×)", faster(own, theirs, 10)

    seconds, fitted = once(lambda: poprec.LightGCN().fit(train))
    ours, bpr = ndcg(fitted, test), ndcg(poprec.BPR().fit(train), test)
    result = marked(f"{duration(seconds)}, {seconds / theirs:.2g}", seconds <= 2 * theirs)
    yield "Default fit, in RecBole's epochs (2)", result
    yield "Its nDCG, and BPR's", marked(f"{ours:.4f}, {bpr:.4f}", ours >= bpr)


def factorisation(options: argparse.Namespace, dataset: str) -> Iterator[Row]:
    train, _ = split(dataset, options.data_dir)
    model = poprec.LightGCN(**EQUAL, layers=0, epochs=5)
    theirs = recbole(options.recbole, model, train)[0]
    yield "Without layers (2×)", faster(epoch_seconds(model, train), theirs, 2)


def growth(options: argparse.Namespace, dataset: str) -> Iterator[Row]:
    """Synthetic data of this size, and with ten times the users, items and pairs. Both take 16
    steps an epoch."""
    train, _ = split(dataset, options.data_dir)
    sizes = np.array([*train.matrix.shape, len(train)])
    small, large = (poprec.Ratings(synthetic.like_a_shop(*k * sizes, 0.7)) for k in (1, 10))
    model = poprec.LightGCN()
    ratio = epoch_seconds(model, large) / epoch_seconds(model, small)
    yield "Tenfold data (15×)", marked(times(ratio), ratio <= 15)


def quality(options: argparse.Namespace) -> str:
    """The mean nDCG@10 of three seeds on ml-small, after 30 epochs with equal settings."""
    train, test = poprec.split(poprec.load_dataset("ml-small"), "random", share=0.2)
    settings = EQUAL | {"batch_size": 8192, "learning_rate": 0.02, "regularisation": 0.001}
    models = [poprec.LightGCN(**settings, epochs=30, seed=seed) for seed in range(3)]
    ours = statistics.mean(ndcg(model.fit(train), test) for model in models)
    theirs = statistics.mean(ndcg(recbole(options.recbole, m, train)[1], test) for m in models)
    return f"After equal epochs on ml-small: {as_accurate(ours, theirs)}."


def gowalla(options: argparse.Namespace) -> str:
    """A default fit in a process of its own, from its start; and one epoch in batches of 2,048."""
    data = f"poprec.Ratings(synthetic.like_a_shop{GOWALLA})"
    program = f"import poprec, synthetic; poprec.LightGCN().fit({data})"
    seconds, peak = watched([sys.executable, "-c", program], cwd=Path(__file__).parent)
    train = poprec.Ratings(synthetic.like_a_shop(*GOWALLA))
    epoch = epoch_seconds(poprec.LightGCN(**EQUAL), train)
    return (
        f"Gowalla's shape: {duration(epoch)} an epoch; a default fit takes {duration(seconds)} "
        f"and {peak:.1f} GB."
    )


IN_THE_TABLE = {"epochs": epochs, "factorisation": factorisation, "growth": growth}
BELOW_IT = {"quality": quality, "gowalla": gowalla}


def write(columns: dict[str, dict[str, str]], sentences: list[str]) -> None:
    table = pd.DataFrame(columns).rename_axis("job (target)").reset_index()
    publish("losses.md", "lightgcn", table, " ".join([*sentences, f"{machine('torch')}."]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = IN_THE_TABLE | BELOW_IT
    parser.add_argument("job", nargs="?", choices=jobs, help="run only this, and write no table")
    parser.add_argument("--recbole", required=True, help="the Python that has RecBole")
    parser.add_argument("--data-dir", help="where Epinions is, or is downloaded to")
    options = parser.parse_args()
    columns: dict[str, dict[str, str]] = {dataset: {} for dataset in DATASETS}
    sentences = []
    for name in [options.job] if options.job else jobs:
        if name in BELOW_IT:
            sentences.append(BELOW_IT[name](options))
            print(sentences[-1], flush=True)
            continue
        for dataset in DATASETS:
            for job, result in IN_THE_TABLE[name](options, dataset):
                columns[dataset][job] = result
                print(f"{dataset}: {job}: {result}", flush=True)
    if not options.job:
        write(columns, sentences)


if __name__ == "__main__":
    main()
