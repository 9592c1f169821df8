"""From the settings of a dataset to its files, its ratings and its splits."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from poprec.data.archive import read_archive, write_archive
from poprec.data.datasets import (
    ABOUT,
    COMES_SPLIT,
    DATASETS,
    dataset_files,
    load_dataset,
    load_split,
)
from poprec.data.ratings import Ratings
from poprec.data.readers.reading import read_held_out, read_ratings, read_split
from poprec.data.splits import SplitName, as_split, check_disjoint, relative_popularity, split
from poprec.errors import DataError, MissingDataError
from poprec.evaluation import held_out
from poprec.files import checksum, digest
from poprec.report.tables import Table
from poprec.runs.dataset_settings import (
    FILE_SETTINGS,
    NOT_FILES,
    READING_SETTINGS,
    Cut,
    Dataset,
    Source,
)
from poprec.runs.settings import Settings, validate

Splits = dict[str, tuple[Ratings, Ratings]]
"""Training and test sets by the name of their data."""


@dataclass
class Data:
    """A source as read: all its ratings, or if it comes split, its training and test sets."""

    ratings: Ratings
    test: Ratings | None = None
    filters: str = ""

    def split(self, cut: Cut, seed: int) -> tuple[Ratings, Ratings]:
        """The training set's notes say which split it is, so that no caption has to guess."""
        train, test = self.ratings, self.test
        if test is None:
            train, test = split(train, cut.split or "random", seed=seed, **cut.options)
        else:  # they may be the caller's own
            train, test = map(copy, as_split(train, test))
            train.notes, test.training_set = dict(train.notes), train
            train.test_popularity = relative_popularity(train, test)
        train.notes["split"] = self.wording(cut)
        if self.filters:
            train.notes["kept"] = self.filters
        return train, test

    def wording(self, cut: Cut) -> str:
        if self.test is not None:
            return "the given test set"
        return Cut(share=0.2).wording if cut.wording == "random" else cut.wording

    def sample_users(self, count: int | None, seed: int) -> Self:
        sample = self.ratings.sample_users(count, seed)
        if sample is self.ratings:
            return self
        test = self.test and self.test.of_users(sample.users.ids)
        if test is not None and not len(test):
            raise DataError(
                f"None of the {count:,} users drawn from {sample.name} has a test rating."
            )
        return replace(self, ratings=sample, test=test)


def read(source: Source, data_dir: str) -> Data:
    """All of a source's users, whatever its `users` setting."""
    _own_files(source)
    options = source.model_dump(include={*READING_SETTINGS, "positive", "liked"})
    if source.ratings in COMES_SPLIT:
        parts = [*load_split(source.ratings, data_dir=data_dir)]
    elif source.ratings in DATASETS:
        parts = [load_dataset(source.ratings, data_dir=data_dir)]
    elif source.test:
        parts = [*read_split(source.ratings, source.test, **options)]
        if file := source.validation_file:
            parts.append(read_held_out(parts[0], source.ratings, file, **options))
            check_disjoint(parts[2], parts[1], (file, source.test))
    else:
        parts = [read_ratings(source.ratings, **options)]
    parts = [part.with_thresholds(source.positive, source.liked) for part in parts]
    if source.sort:
        parts = [part.sorted_by_id() for part in parts]
    if source.at_least is not None:
        parts = [part.at_least(source.at_least) for part in parts]
    if source.core:  # of the training set alone, so that a test file cannot change a model
        train = parts[0].core(source.core)
        parts = [train, *(test.of_users(train.users.ids) for test in parts[1:])]
    if source.head:
        parts = [part.with_head(**source.head) for part in parts]
    for part in parts:
        part.name = source.title
    parts[0].validation = parts[2] if source.validation_file else source.validation
    return Data(parts[0], parts[1] if parts[1:] else None, source.filters)


def load_data(
    ratings: str | Path, *, seed: int = 0, data_dir: str | Path = "data/raw", **settings: Any
) -> tuple[Ratings, Ratings]:
    """The training and test set that a run with this seed makes from a dataset's settings.

    For example, `load_data("ml-small", split="time", core=5)`. See docs/settings.md.
    """
    given = {"ratings": ratings, **settings}
    dataset = validate(Dataset, {k: str(v) if isinstance(v, Path) else v for k, v in given.items()})
    data = read(dataset, str(data_dir)).sample_users(dataset.users, seed)
    return data.split(dataset, seed)


def _read_once(source: Source, data_dir: str, copies: Path | None) -> Data:
    """`read`, by way of a copy that opens ten times faster than a text file."""
    if copies is None:
        return read(source, data_dir)
    if (path := copies / f"{digest(source)[:16]}.npz").exists():
        return Data(*read_archive(path))
    data = read(source, data_dir)
    write_archive(path, [data.ratings, data.test, data.filters])
    return data


def checksums(sources: Sequence[Source], data_dir: str) -> dict[str, str]:
    """The SHA-256 of every file behind the sources, downloading what is missing."""
    files: dict[str, Path] = {}
    for source in sources:
        if source.ratings in DATASETS:
            found = dataset_files(source.ratings, data_dir)
            files |= {f"{source.ratings}/{path.name}": path for path in found}
        files |= _own_files(source)
    return {name: checksum(path) for name, path in files.items()}


def _own_files(source: Source) -> dict[str, Path]:
    """The user's files that a source names. One that is missing may be a misspelt dataset."""
    names = (getattr(source, key) for key in FILE_SETTINGS)
    files = {name: Path(name).expanduser() for name in names if name not in NOT_FILES}
    for name in (name for name, path in files.items() if not path.is_file()):
        if name == source.ratings:
            raise DataError(f"{name} is neither a file nor one of {', '.join(DATASETS)}.")
        raise DataError(f"{name} is not a file.")
    return files


@dataclass
class Datasets:
    """A run's data by label. Datasets that differ only in name and split share one `Data`."""

    settings: Settings
    whole: dict[str, Data]
    """Before any sampling of users."""
    note: Callable[[str], None] = print
    mark: Callable[[Any], Any] = lambda splits: splits
    """Called with all splits, so that a notebook's run can tell later that it made them."""

    @classmethod
    def read(cls, settings: Settings, note: Callable[[str], None], copies: Path | None) -> Self:
        """A missing Yahoo R4 becomes a note, unless it is all that there is.

        `copies` is the folder through which a batch run shares what it read with its notebooks.
        """
        whole, known = {}, dict[str, Data]()
        for label, dataset in settings.by_label.items():
            key = dataset.source.model_dump_json(exclude={"name"})
            try:
                if key not in known:
                    known[key] = _read_once(dataset.source, settings.data_dir, copies)
                whole[label] = known[key]
            except MissingDataError as error:
                if len(settings.datasets) == 1:
                    raise
                note(f"The run goes on without {label}. {error}")
        return cls(settings, whole, note)

    def __len__(self) -> int:
        return len(self.whole)

    def implicit(self) -> list[str]:
        return [label for label, data in self.whole.items() if data.ratings.implicit]

    def without(self, labels: Collection[str]) -> Self:
        return replace(self, whole={k: v for k, v in self.whole.items() if k not in labels})

    def readings(self) -> dict[str, dict[str, Any]]:
        """How each source was read."""
        return {
            name: self.whole[label].ratings.summary() for name, label in self._sources().items()
        }

    def about(self) -> pd.DataFrame:
        """What each source is, for the top of a notebook."""
        shown = ["ratings", "users", "items", "scale", "positive share", "liked share"]
        table = pd.DataFrame(self.readings()).loc[shown].T
        paths = [self.settings.by_label[label].ratings for label in self._sources().values()]
        return table.assign(
            about=[ABOUT.get(path, f"The file {Path(path).name}.") for path in paths]
        )

    def splits(self) -> Splits:
        """Each dataset, cut as its settings say."""
        seed, datasets = self.settings.seed, self.settings.by_label
        splits = {label: self.sample(label).split(datasets[label], seed) for label in self.whole}
        return self.mark(splits)

    def splits_by_seed(
        self, ten_each: bool = False
    ) -> dict[str, dict[int, tuple[Ratings, Ratings]]]:
        """For `run.trials`: each dataset's own split, drawn with each seed of `repeats`.

        ra and rb cannot compare models, as they test the first rows of a file. One random split
        takes their place, with a note. `ten_each` is as in `resplit`, for that split alone.
        """
        seeds, sources = self.settings.repeat_seeds, self._sources()
        splits = {}
        for label, whole in self.whole.items():
            data, name = self.sample(label), label
            cut: Cut = self.settings.by_label[label]
            if cut.split in ("ra", "rb"):
                name = next(name for name, first in sources.items() if self.whole[first] is whole)
                name, cut = label if name in self.whole else name, _anew("random", data, ten_each)
                self.note(
                    f"ra and rb test the first rows of a file, so models are compared on a random "
                    f"split of {name} instead. Each caption names its split."
                )
            if name not in splits:
                is_drawn = data.test is None and cut.split != "time"
                same = None if is_drawn else data.split(cut, seeds[0])
                splits[name] = {seed: same or data.split(cut, seed) for seed in seeds}
                for train, _ in splits[name].values():
                    train.name = name
        return self.mark(splits)

    def resplit(
        self, how: SplitName = "random", ten_each: bool = False, seed: int | None = None
    ) -> Splits:
        """Each source once, cut anew.

        A fifth of each user's ratings is held out, or with `ten_each` ten, where everyone has
        twenty. A given test set takes the place of the random split. Any other split leaves out
        the sources that do not allow it. `seed` draws the split, in place of the run's seed.
        """
        seed = self.settings.seed if seed is None else seed
        splits = {}
        for name, label in self._sources().items():
            data = self.sample(label)
            if data.test is not None and how != "random":
                continue
            try:
                train, test = data.split(_anew(how, data, ten_each), seed)
            except DataError:
                if how == "random":
                    raise
                continue
            train.name = name
            splits[name] = train, test.of_users(train.users.ids)
        return self.mark(splits)

    def logs(self) -> dict[str, Ratings]:
        """Each source once, not yet cut. Of one that comes with a test set, the training set."""
        return {name: self.sample(label).ratings for name, label in self._sources().items()}

    def sample(self, label: str) -> Data:
        """A dataset's data, with only as many users as its settings keep."""
        return self.whole[label].sample_users(
            self.settings.by_label[label].users, self.settings.seed
        )

    def _sources(self) -> dict[str, str]:
        """A name for each source that does not speak of a split, with its first label."""
        sharing: dict[int, list[str]] = {}
        for label, data in self.whole.items():
            sharing.setdefault(id(data), []).append(label)
        names = []
        for labels in sharing.values():
            datasets = [self.settings.by_label[label] for label in labels]
            titles = {dataset.title for dataset in datasets}
            names.append(titles.pop() if len(titles) == 1 else Path(datasets[0].ratings).stem)
        firsts = [labels[0] for labels in sharing.values()]
        return dict(zip(names if len(set(names)) == len(names) else firsts, firsts, strict=True))

    def __repr__(self) -> str:
        return self.about().drop(columns="about").to_string()

    def _repr_html_(self) -> str:
        return Table.of(self.about().rename_axis("dataset").infer_objects())._repr_html_()


def _anew(how: SplitName, data: Data, ten_each: bool) -> Cut:
    if how not in ("random", "latest"):
        return Cut(split=how)
    has_twenty = data.ratings.user_counts.min() >= 20
    return Cut(split=how, count=10) if ten_each and has_twenty else Cut(split=how, share=0.2)


def describe(splits: Splits) -> str:
    """For a caption: the data and the splits that these really are."""
    datasets = (
        held_out.describe_splits(label, [held_out.HeldOut(train, test, "all").facts()])
        for label, (train, test) in splits.items()
    )
    return f"Data: {', '.join(datasets)}."


def for_each(splits: Splits, measure: Callable[[str, Ratings, Ratings], Any]) -> pd.DataFrame:
    """One tidy table from `measure(label, train, test)` on each split, with a dataset column.

    `measure` returns a table or a row (a dict), or yields any number of either.
    """
    tables = []
    for label, (train, test) in splits.items():
        result = measure(label, train, test)
        for part in [result] if isinstance(result, pd.DataFrame | Mapping) else result:
            table = part if isinstance(part, pd.DataFrame) else pd.DataFrame([part])
            tables.append(table.assign(dataset=label)[["dataset", *table]])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
