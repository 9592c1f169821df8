"""The run folder, for reading: what each notebook has left in it, and from what."""

import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, model_validator

from poprec.data.archive import read_archive
from poprec.data.ratings import Ratings
from poprec.data.splits import as_split
from poprec.errors import SettingsError
from poprec.files import recover
from poprec.models.base import Recommender, load_model
from poprec.runs.notebooks import NEED_TORCH, SUITE
from poprec.runs.provenance import code_digest, versions
from poprec.runs.settings import Settings, validate
from poprec.runs.sources import checksums

FORMAT = 5
"""In format 1, records have no origin. Up to format 2, each model holds its own ratings. Up to
format 3, the notebooks share every setting, and an exhibit does not say its style. Up to format
4, a record does not say which settings its notebook leaves to the others."""


class Origin(BaseModel):
    """What results were computed from."""

    settings: Settings
    data: dict[str, str]
    """Each file's SHA-256."""
    code: str
    versions: dict[str, str]
    own: dict[str, str] = {}
    """The `repr` of each parameter that is not a setting."""
    undeclared: list[str] = []
    """The settings that the notebook does not give, and so leaves to the others in its folder."""

    @classmethod
    def now(cls, settings: Settings) -> Self:
        data = checksums(settings.datasets, settings.data_dir)
        packages = versions(with_torch=not NEED_TORCH.isdisjoint(settings.notebooks))
        return cls(settings=settings, data=data, code=code_digest(), versions=packages)

    def with_settings(self, settings: Settings) -> Self:
        return self.model_copy(update={"settings": settings})

    def shared(self) -> Self:
        """The part that a folder's notebooks have in common."""
        return self.model_copy(update={"settings": self.settings.shared(), "own": {}})

    def differences(self, other: Self, but: Collection[str] = ()) -> list[str]:
        """In words, whatever could make these results differ from the other's."""
        found = self.settings.differences(other.settings, but)
        for name in self.own | other.own:
            if self.own.get(name) != other.own.get(name):
                found.append(f"{name} = {self.own[name]}" if name in self.own else f"no {name}")
        if self.settings.labels == other.settings.labels and not self.has_data_of(other):
            found.append("other data")
        if (self.code, self.versions) != (other.code, other.versions):
            found.append("another version of poprec or its packages")
        return found

    def unused_by(self, notebook: str) -> list[str]:
        """The suite's notebooks declare all that they use. Any other may use every setting."""
        return self.undeclared if notebook in SUITE else []

    def has_data_of(self, other: Self) -> bool:
        return list(self.data.values()) == list(other.data.values())


class Exhibit(BaseModel):
    """A figure or table, which is exported from stages/NAME.parquet."""

    kind: Literal["figure", "table", "comparison"]
    name: str
    caption: str
    drawing: str = ""
    """The function of `report.figures` that draws it, if that has another name."""
    own: bool = False
    """Drawn by a notebook's own code, so that only the notebook can redraw it."""
    style: str = ""
    digits: int | None = None
    intervals: bool | None = None

    @property
    def exports(self) -> list[str]:
        if self.kind != "figure":
            return [f"results/{self.name}.{suffix}" for suffix in ("csv", "md", "tex")]
        return [f"figures/{self.name}.{suffix}" for suffix in ("pdf", "svg", "png", "csv", "tex")]


class Record(BaseModel):
    """What one notebook has written."""

    origin: Origin
    outputs: dict[str, str] = {}
    """Files in stages/, with their checksums."""
    executed: str = ""
    """The notebook's file in notebooks/."""
    exhibits: list[Exhibit] = []
    findings: list[str] = []
    notes: list[str] = []
    readings: dict[str, dict[str, Any]] = {}
    """How each dataset was read."""
    cells: str = ""
    """After a batch run, a digest of the code cells. Cells run by hand may have been skipped."""
    edited: bool = False

    @property
    def files(self) -> set[str]:
        files = {f"stages/{name}" for name in self.outputs}
        for exhibit in self.exhibits:
            files |= {*exhibit.exports, f"results/{exhibit.name}.csv"}
        return files | {f"notebooks/{self.executed}"} if self.executed else files

    @model_validator(mode="after")
    def _files_are_inside(self) -> Self:
        if any(".." in Path(file).parts for file in self.files):
            raise ValueError("it names a file outside the run folder")
        return self


class Run:
    """A run folder, opened for reading: its `settings`, tables, models and splits."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        recover(self.folder)
        try:
            self.manifest = json.loads((self.folder / "manifest.json").read_bytes())
            stored = self.manifest["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise SettingsError(
                f"{self.folder} is not a poprec run folder. Give the folder of the report that "
                "`poprec reproduce` printed. A sweep takes its style from its plan."
            ) from None
        if stored > FORMAT:
            raise SettingsError(f"{self.folder} has format {stored}; upgrade poprec to open it.")
        self.origin = validate(Origin, self.manifest)

    @cached_property
    def settings(self) -> Settings:
        settings = self.origin.settings
        for name, record in self.records().items():
            if name in SUITE:
                settings = settings.model_copy(update=record.origin.settings.per_notebook())
        return settings

    @property
    def datasets(self) -> list[str]:
        return [label for label in self.settings.labels if self._saved("split", label)]

    def table(self, name: str) -> pd.DataFrame:
        """The tidy table behind a figure or table."""
        if not (path := self.folder / "stages" / f"{name}.parquet").exists():
            raise SettingsError(f"{self.folder} has no table {name!r}; has its notebook run?")
        try:
            return pd.read_parquet(path)
        except (OSError, ValueError):
            raise SettingsError(f"{path} is damaged. Run its notebook again.") from None

    def model(self, dataset: str, seed: int | None = None) -> Recommender:
        """The SVD++ of one dataset and seed (by default the first)."""
        seed = self.settings.seed if seed is None else seed
        if not (paths := self._saved(f"svdpp-seed{seed}", dataset)):
            raise SettingsError(
                f"{self.folder} has no SVD++ for {dataset!r} and seed {seed}. Notebooks 02 and 05 "
                f"keep one for each of {self.settings.labels} and {self.settings.model_seeds}."
            )
        return load_model(paths[-1])

    def splits(self) -> dict[str, tuple[Ratings, Ratings]]:
        """The training and test sets of each dataset, as notebooks 01 and 05 keep them."""
        paths = {label: self._saved("split", label)[-1] for label in self.datasets}
        return {label: as_split(*read_archive(path)[:2]) for label, path in paths.items()}

    def records(self) -> dict[str, Record]:
        """Each notebook's, by name. A damaged record counts as none."""
        return {name: record for name, record in self._read_records().items() if record}

    def damaged(self) -> list[str]:
        """The notebooks whose records cannot be read."""
        return [name for name, record in self._read_records().items() if not record]

    def _read_records(self) -> dict[str, Record | None]:
        records: dict[str, Record | None] = {}
        for path in sorted(self.folder.glob("stages/[!.]*.json")):
            try:
                older = {"origin": self.origin, "executed": f"{path.stem}.ipynb"}  # formats 1, 2
                records[path.stem] = Record.model_validate(older | json.loads(path.read_bytes()))
            except (ValueError, TypeError):
                records[path.stem] = None
        return records

    def _saved(self, name: str, dataset: str) -> list[Path]:
        # Up to format 2 the notebooks' settings could differ. The folder's own come last.
        records, shared = self.records().values(), self.origin.shared()
        return [
            self.folder / "stages" / output
            for record in sorted(records, key=lambda record: record.origin.shared() == shared)
            if dataset in record.origin.settings.labels
            for output in record.outputs
            if Path(output).name == archive_name(name, dataset, record.origin.settings)
        ]


def archive_name(name: str, dataset: str, settings: Settings) -> str:
    return f"{name}-data{settings.labels.index(dataset)}.npz"
