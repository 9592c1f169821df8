"""From the settings of a dataset to its files, its ratings and its splits."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from poprec.data.checks import make_scale
from poprec.data.datasets import DATASETS, dataset_files, load_dataset, load_yahoo
from poprec.data.ratings import Ratings
from poprec.data.reading import read_ratings, read_split
from poprec.data.splits import split
from poprec.errors import DataError
from poprec.files import checksum
from poprec.pipeline.settings import Cut, Source


@dataclass
class Data:
    """A source as read: all its ratings, or if it comes split, its training and test sets."""

    ratings: Ratings
    test: Ratings | None = None

    def split(self, cut: Cut, seed: int) -> tuple[Ratings, Ratings]:
        if self.test is not None:
            return self.ratings, self.test
        return split(self.ratings, cut.split or "random", seed=seed, **cut.options)

    def wording(self, cut: Cut) -> str:
        if self.test is not None:
            return "the given test set"
        return Cut(share=0.2).wording if cut.wording == "random" else cut.wording

    def sample_users(self, count: int | None, seed: int) -> "Data":
        sample = self.ratings.sample_users(count, seed)
        if sample is self.ratings:
            return self
        test = self.test and self.test.of_users(sample.users.ids)
        if test is not None and not len(test):
            raise DataError(
                f"None of the {count:,} users drawn from {sample.name} has a test rating."
            )
        return Data(sample, test)


def read(source: Source, data_dir: str) -> Data:
    """All of a source's users, whatever its `users` setting."""
    options = source.model_dump(include={"columns", "scale", "positive", "titles"})
    parts: tuple[Ratings, ...]
    if source.ratings == "yahoo-r4":
        parts = load_yahoo(data_dir)
    elif source.ratings in DATASETS:
        parts = (load_dataset(source.ratings, data_dir=data_dir),)
    elif source.test:
        parts = read_split(source.ratings, source.test, **options)
    else:
        parts = (read_ratings(source.ratings, **options),)
    bounds = (parts[0].scale.low, parts[0].scale.high)
    scale = make_scale(parts[0].values, bounds, source.positive, source.title)
    for part in parts:
        part.name, part.scale = source.title, scale
    return Data(*parts)


def checksums(sources: list[Source], data_dir: str) -> dict[str, str]:
    """The SHA-256 of every file behind the sources, downloading what is missing."""
    files: dict[str, Path] = {}
    for source in sources:
        if source.ratings in DATASETS:
            found = dataset_files(source.ratings, data_dir)
            files |= {f"{source.ratings}/{path.name}": path for path in found}
        for name in (source.ratings, source.test, source.titles):
            if name and name not in DATASETS:
                if not Path(name).is_file():
                    raise DataError(f"{name} is neither a file nor one of {', '.join(DATASETS)}.")
                files[name] = Path(name)
    return {name: checksum(path) for name, path in files.items()}


def counts(label: str, train: Ratings, test: Ratings) -> pd.DataFrame:
    rows = [
        (label, part, len(ratings.users), len(ratings.items), len(ratings))
        for part, ratings in (("train", train), ("test", test))
    ]
    return pd.DataFrame(rows, columns=["dataset", "part", "users", "items", "ratings"])
