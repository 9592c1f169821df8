"""A dataset's settings: where it comes from, how it is read, and how it is split."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    model_validator,
)

from poprec.arguments import Share
from poprec.data.datasets import COMES_SPLIT, DATASETS
from poprec.data.readers.cells import MissingIds
from poprec.data.readers.formats import Layout
from poprec.data.readers.times import TimeUnit
from poprec.data.splits import SplitName, check_options
from poprec.models.factors.svdpp import Factors

FILE_SETTINGS = ("ratings", "test", "validation", "titles", "user_info", "item_info")
VALIDATION_SPLITS = ("random", "latest", "time", "uniform")
NOT_FILES = (None, *DATASETS, *VALIDATION_SPLITS)
"""The values of a file setting that are no paths."""
READING_SETTINGS = (
    *("titles", "user_info", "item_info", "columns", "scale"),
    *("missing", "missing_users", "missing_items", "implicit", "time_unit"),
    *("layout", "separator", "encoding"),
)
"""Those that only a file takes."""


def none_for_all(value: Any) -> Any:
    """TOML has no null, so "all" stands for no limit."""
    return None if value == "all" else value


Limit = Annotated[PositiveInt | None, BeforeValidator(none_for_all)]
Moment = Annotated[
    float | str, BeforeValidator(lambda cut: cut.isoformat() if isinstance(cut, date) else cut)
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(Strict):
    """A named dataset or a file, and how to read it."""

    ratings: str
    test: str | None = None
    validation: str | None = None
    titles: str | None = None
    user_info: str | None = None
    item_info: str | None = None
    columns: str | list[str] | dict[str, str | int] | None = None
    scale: tuple[float, float] | None = None
    missing: float | str | list[float | str] | None = None
    missing_users: MissingIds = None
    missing_items: MissingIds = None
    implicit: bool = False
    time_unit: TimeUnit | None = None
    layout: Layout = "rows"
    separator: str | None = None
    encoding: str | None = None
    positive: float | None = None
    liked: float | None = None
    at_least: float | None = None
    core: PositiveInt | None = None
    sort: bool = False
    head: Annotated[dict[Literal["items", "ratings"], Share], Field(max_length=1)] | None = None
    name: Annotated[str, Field(min_length=1, max_length=80, coerce_numbers_to_str=True)] | None = (
        None
    )
    users: Limit = None

    @model_validator(mode="after")
    def _file_options_need_a_file(self) -> Self:
        given = list(self.model_dump(include={"test", *READING_SETTINGS}, exclude_defaults=True))
        if self.ratings in DATASETS and given:
            raise ValueError(f"{given[0]} is for a ratings file, not for {self.ratings}")
        if self.validation_file and not self.test:
            raise ValueError(
                f"validation is one of {', '.join(VALIDATION_SPLITS)}, or a file beside a test file"
            )
        return self

    @property
    def validation_file(self) -> str | None:
        return None if self.validation in VALIDATION_SPLITS else self.validation

    @property
    def title(self) -> str:
        return self.name or Path(self.ratings.removesuffix(".gz").removesuffix(".gzip")).stem

    @property
    def shareable(self) -> dict[str, Any]:
        """The settings that were given, for a report: with no folder and no user's ID."""
        given = self.model_dump(exclude_defaults=True)
        given |= {key: Path(given[key]).name for key in given.keys() & FILE_SETTINGS}
        return given | ({"missing_users": "given"} if self.missing_users is not None else {})

    @property
    def comes_split(self) -> bool:
        return self.test is not None or self.ratings in COMES_SPLIT

    @property
    def filters(self) -> str:
        """In words, which of the ratings are kept; empty for all."""
        kept = []
        if self.at_least is not None:
            kept.append(f"ratings of {self.at_least:g} or more, as implicit")
        if self.core:
            kept.append(f"the {self.core}-core")
        return ", then ".join(kept)


class Cut(Strict):
    """A split, with the options of `poprec.split`. None is random, or the given files."""

    split: SplitName | None = None
    count: int | None = None
    share: float | None = None
    cut: Moment | None = None
    fold: int | None = None
    folds: int | None = None

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        check_options(self.split or "random", **self.options)
        return self

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(include=Cut.model_fields.keys() - {"split"}, exclude_none=True)

    @property
    def wording(self) -> str:
        options = (f"{key} {value}" for key, value in self.options.items())
        return ", ".join([self.split or "random", *options])


class Dataset(Source, Cut):
    factors: Factors | None = None

    @model_validator(mode="after")
    def _given_files_are_not_cut(self) -> Self:
        if self.comes_split and (self.split or self.options):
            raise ValueError("ratings that come with their test set take no split")
        return self

    @property
    def source(self) -> Source:
        return Source(**self.model_dump(include=set(Source.model_fields)))
