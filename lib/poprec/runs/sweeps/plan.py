"""A sweep's plan, from a file or from Python."""

from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    field_validator,
)

from poprec.arguments import Seeds
from poprec.data.ratings import Ratings
from poprec.data.splits import as_split
from poprec.errors import SettingsError
from poprec.evaluation.checked_lists import cutoffs_of
from poprec.evaluation.entries import imported
from poprec.evaluation.held_out import Relevant
from poprec.evaluation.metrics import METRICS, by_name
from poprec.evaluation.validation import checked_validation
from poprec.report.style import StyleName
from poprec.runs.dataset_settings import Cut, Source, Strict
from poprec.runs.settings import home, validate
from poprec.runs.sources import Data, checksums, read


def _dataset(entry: Any) -> tuple[Source | Data, Cut | None]:
    """A dataset, and its own split if it names one."""
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], Ratings):
        entry = {"ratings": entry[0], "test": entry[1]}
    if not isinstance(entry, str | Path | Mapping | Ratings):
        raise ValueError("a dataset is a name, a file, its settings, Ratings, or (train, test)")
    given = entry if isinstance(entry, Mapping) else {"ratings": entry}
    settings: dict[str, Any] = {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}
    cut = {key: settings.pop(key) for key in settings.keys() & Cut.model_fields}
    is_in_memory = isinstance(settings.get("ratings"), Ratings)
    source = _in_memory(**settings) if is_in_memory else validate(Source, settings)
    if cut and (source.comes_split if isinstance(source, Source) else source.test):
        raise ValueError("ratings that come with their test set take no split")
    return source, validate(Cut, cut) if cut else None


def _in_memory(ratings: Ratings, test: Any = None, validation: Any = None, **others: Any) -> Data:
    if others:
        raise ValueError(f"Ratings take only test, validation and a split, not {', '.join(others)}")
    if validation is not None:
        ratings = copy(ratings)
        ratings.validation = checked_validation(validation)
    return Data(ratings) if test is None else Data(*as_split(ratings, test))


def _split(entry: Any) -> Any:
    return {"split": entry} if isinstance(entry, str) else entry


def _metrics(metrics: list[Any]) -> list[Any]:
    metrics = [
        imported(each, "metric", METRICS) if isinstance(each, str) and each not in METRICS else each
        for each in metrics
    ]
    by_name(metrics)
    return metrics


Lengths = Annotated[list[int], BeforeValidator(lambda at: cutoffs_of(at).tolist())]
Metrics = Annotated[list[Any], AfterValidator(_metrics)]
Groups = str | InstanceOf[pd.Series] | None


class Plan(Strict):
    """See docs/sweeps.md."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")] | None = None
    """Ends the names of the tables' and figures' files, for a paper that keeps them together."""
    datasets: list[Annotated[Any, AfterValidator(_dataset)]] = Field(min_length=1)
    splits: list[Annotated[Cut, BeforeValidator(_split)]] = Field([Cut()], min_length=1)
    methods: list[Any] | dict[Any, Any] = Field(min_length=1)
    seeds: Seeds = [0, 1, 2, 3, 4]
    at: Lengths = Field([10], max_length=100)
    relevant: Relevant = "liked"
    data_dir: str | Path | None = None
    metrics: Metrics = ["ndcg", "recall", "disliked_share", "aplt", "upd", "coverage"]
    tradeoff: Metrics = Field(["aplt", "ndcg"], min_length=2, max_length=2)
    reference: str | None = None
    groups: Groups = None
    item_groups: Groups = None
    style: StyleName = "acm"
    digits: Annotated[int, Field(ge=1, le=12)] | None = None
    intervals: bool | None = None
    notes: bool = True
    figures: bool = True

    @field_validator("tradeoff")
    @classmethod
    def _axes_differ(cls, axes: list[Any]) -> list[Any]:
        if axes[0] == axes[1]:
            raise ValueError("give two different metrics")
        return axes

    def read_data(self) -> dict[str, Data]:
        names = self._names()
        if len(set(names)) < len(names):
            raise SettingsError(f"The datasets are called {names}; give each a name of its own.")
        return {
            name: read(d, self._data_dir).sample_users(d.users, 0) if isinstance(d, Source) else d
            for name, (d, _) in zip(names, self.datasets, strict=True)
        }

    def cuts(self) -> dict[str, list[Cut]]:
        """Each dataset's own split, or else those of the plan."""
        own = zip(self._names(), self.datasets, strict=True)
        return {name: [cut] if cut else self.splits for name, (_, cut) in own}

    def checksums(self) -> dict[str, list[str]]:
        """The SHA-256 of each file that was read, by its name without the folder."""
        sources = [d for d, _ in self.datasets if isinstance(d, Source)]
        found: dict[str, list[str]] = {}
        for path, checksum in checksums(sources, self._data_dir).items():
            found.setdefault(Path(path).name, []).append(checksum)
        return found

    @property
    def _data_dir(self) -> str:
        return str(self.data_dir or home() / "data/raw")

    def _names(self) -> list[str]:
        sources = [d.title if isinstance(d, Source) else d.ratings.name for d, _ in self.datasets]
        return [
            f"{name} {cut.wording}" if cut and sources.count(name) > 1 else name
            for name, (_, cut) in zip(sources, self.datasets, strict=True)
        ]
