"""Everyone's top 10 from wide catalogues, beside implicit's `recommend` with the same vectors.

The data are the test files of two datasets of He et al. (SIGIR 2020), used here as training sets.
It takes about three minutes.
"""

from collections.abc import Iterator
from pathlib import Path

import implicit
import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

import poprec
from clicks import arguments
from measuring import THREADS, Race, agree, duration, in_turn, machine, publish, reported, speedup
from poprec.data.downloads import fetch
from poprec.models.products import VectorProduct

URL = (
    "https://raw.githubusercontent.com/gusye1234/LightGCN-PyTorch/"
    "947ca2b3b1d2d3545b114145710cb06c4e57b3d2/data"
)
SHA256 = {
    "Gowalla": "099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3",
    "Yelp2018": "9cd9b37926cd1447a06625ffa7914527573fb097c10cb0bbdb1d1b8ded3742fe",
}
MODELS = {"iALS": poprec.IALS(), "BPR": poprec.BPR(), "LightGCN": poprec.LightGCN()}
TARGETS = {("Gowalla", "iALS"): 15, ("Gowalla", "BPR"): 5, ("Gowalla", "LightGCN"): 5}


class EqualLengths(VectorProduct):
    """Random vectors of length 1, of which the bound can leave none out."""

    def learn(self, train: poprec.Ratings) -> None:
        rng = np.random.default_rng(0)
        drawn = (rng.standard_normal((rows, 64), np.float32) for rows in train.matrix.shape)
        self.p_, self.q_ = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in drawn)

    def user_vectors(self, users: poprec.Users) -> np.ndarray:
        return self.p_[users.rows]


def load(dataset: str, data_dir: str | None) -> poprec.Ratings:
    name = dataset.lower()
    path = Path(data_dir or "data/raw", f"{name}-test.txt")
    fetch([f"{URL}/{name}/test.txt"], SHA256[dataset], path)
    return poprec.read_ratings(path, layout="adjacency", name=dataset)


def race(job: str, model: VectorProduct, target: float | None) -> Race:
    train = model.train
    peer = implicit.cpu.bpr.BayesianPersonalizedRanking(num_threads=THREADS)
    peer.user_factors, peer.item_factors = model.p_, model.q_
    rows, matrix = np.arange(len(train.users)), sparse.csr_matrix(train.rated)

    def recommend() -> np.ndarray:
        with threadpool_limits(1, "blas"):  # as implicit asks, since it has threads of its own
            return peer.recommend(rows, matrix, N=10)[1]

    model.recommend(10)  # compiles
    ours, theirs = in_turn(lambda: model.recommend(10), recommend, repeats=3)
    # Scores are compared, as the two sides break ties differently.
    same = np.allclose(ours.result["score"], theirs.result.ravel(), rtol=1e-4, atol=1e-6)
    agree(same, check := "the same scores at every rank")
    return Race(job, "implicit", ours.seconds, theirs.seconds, target, check)


def races(dataset: str, data_dir: str | None) -> Iterator[Race]:
    train = load(dataset, data_dir)
    for name, model in (MODELS | {"Random vectors of equal length": EqualLengths()}).items():
        yield race(name, model.fit(train), TARGETS.get((dataset, name)))


def main() -> None:
    options = arguments(__doc__, list(SHA256))
    rows: dict[str, dict[str, str]] = {}
    for dataset in [options.job] if options.job else SHA256:
        print(dataset)
        for result in reported(races(dataset, options.data_dir)):
            row = rows.setdefault(result.job, {"top 10 from": result.job})
            row[dataset] = f"{duration(result.ours)}, {speedup(result)}"
    if not options.job:
        publish("performance.md", "wide", pd.DataFrame(rows.values()), f"{machine('implicit')}.")


if __name__ == "__main__":
    main()
