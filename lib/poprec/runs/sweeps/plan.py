"""A sweep's plan, from a file or from Python."""

import importlib
from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    NonNegativeInt,
    PositiveInt,
    field_validator,
)

from poprec.data.ratings import Ratings
from poprec.data.splits import as_split, check_disjoint
from poprec.errors import SettingsError
from poprec.evaluation.held_out import Relevant
from poprec.evaluation.metrics import METRICS, by_name
from poprec.evaluation.validation import checked_validation
from poprec.report.style import StyleName
from poprec.runs.dataset_settings import Cut, Source, Strict
from poprec.runs.settings import home, validate
from poprec.runs.sources import Data, read

MOST_JOBS = 100_000


def check_size(jobs: int) -> None:
    if jobs > MOST_JOBS:
        raise SettingsError(f"This makes {jobs:,} jobs or more, and the limit is {MOST_JOBS:,}.")


def _dataset(entry: Any) -> Source | Data:
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], Ratings):
        return _in_memory(*entry)
    if not isinstance(entry, str | Path | Mapping | Ratings):
        raise ValueError("a dataset is a name, a file, its settings, Ratings, or (train, test)")
    settings = entry if isinstance(entry, Mapping) else {"ratings": entry}
    if isinstance(settings.get("ratings"), Ratings):
        return _in_memory(**settings)
    return validate(Source, {k: str(v) if isinstance(v, Path) else v for k, v in settings.items()})


def _in_memory(ratings: Ratings, test: Any = None, validation: Any = None, **others: Any) -> Data:
    if others:
        raise ValueError(f"Ratings take only test and validation, not {', '.join(others)}")
    if validation is not None:
        ratings = copy(ratings)
        ratings.validation = checked_validation(validation)
    data = Data(ratings) if test is None else Data(*as_split(ratings, test))
    if isinstance(validation, Ratings):
        check_disjoint(validation, data.test or ratings, ("the validation set", "the test data"))
    return data


def _split(entry: Any) -> Any:
    return {"split": entry} if isinstance(entry, str) else entry


def _seeds(seeds: Any) -> Any:
    """A number is a count, as in a run's settings."""
    if type(seeds) is int:
        check_size(seeds)
        return list(range(seeds))
    return seeds


def imported(name: str, kind: str, known: Iterable[str]) -> Any:
    """What "module:name" stands for."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module) if attribute else None, attribute)
    except (ImportError, AttributeError, ValueError) as error:
        cause = f" ({error})" if attribute else ""
        raise SettingsError(
            f"Unknown {kind} {name!r}{cause}; use module:name, or one of {', '.join(known)}."
        ) from None


def _metrics(metrics: list[Any]) -> list[Any]:
    metrics = [
        imported(each, "metric", METRICS) if isinstance(each, str) and each not in METRICS else each
        for each in metrics
    ]
    by_name(metrics)
    return metrics


Seeds = Annotated[list[NonNegativeInt], Field(min_length=1), BeforeValidator(_seeds)]
Metrics = Annotated[list[Any], AfterValidator(_metrics)]
Groups = str | InstanceOf[pd.Series] | None


class Plan(Strict):
    """See docs/sweeps.md."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")] | None = None
    """Ends the names of the tables' and figures' files, for a paper that keeps them together."""
    datasets: list[Annotated[Any, AfterValidator(_dataset)]] = Field(min_length=1)
    splits: list[Annotated[Cut, BeforeValidator(_split)]] = Field([Cut()], min_length=1)
    methods: list[Any] = Field(min_length=1)
    seeds: Seeds = [0, 1, 2, 3, 4]
    at: list[PositiveInt] = Field([10], min_length=1, max_length=100)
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
    figures: bool = True

    @field_validator("tradeoff")
    @classmethod
    def _axes_differ(cls, axes: list[Any]) -> list[Any]:
        if axes[0] == axes[1]:
            raise ValueError("give two different metrics")
        return axes

    def read_data(self) -> dict[str, Data]:
        names = [d.title if isinstance(d, Source) else d.ratings.name for d in self.datasets]
        if len(set(names)) < len(names):
            raise SettingsError(f"The datasets are called {names}; give each a name of its own.")
        data_dir = str(self.data_dir or home() / "data/raw")
        return {
            name: read(d, data_dir).sample_users(d.users, 0) if isinstance(d, Source) else d
            for name, d in zip(names, self.datasets, strict=True)
        }
