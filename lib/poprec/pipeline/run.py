"""The run folder: whose it is, what each notebook has left in it, and what has gone stale."""

import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel

from poprec.data.archive import read_archive
from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.files import checksum, digest, write_text
from poprec.models.base import Recommender, load_model
from poprec.pipeline.settings import Settings, validate
from poprec.pipeline.sources import checksums

FORMAT = 1

NEEDS = {
    "01_data_prep": [],
    "02_svdpp_baseline": ["01_data_prep"],
    "03_pbsvdpp": ["01_data_prep", "02_svdpp_baseline"],
    "04_item_cf_refinement": ["01_data_prep"],
    "05_figures": ["01_data_prep", "02_svdpp_baseline", "03_pbsvdpp"],
    "06_beyond_the_paper": ["01_data_prep"],
}
"""The notebooks in order, each with those whose files it reads."""

_PACKAGE = Path(__file__).parents[1]
_PACKAGES = ("poprec", "numba", "numpy", "scipy", "pandas", "pyarrow", "matplotlib", "papermill")
_ENTRIES = ("figures", "results", "stages", "notebooks", "report.html")


class Exhibit(BaseModel):
    """A figure or table, which is exported from stages/NAME.parquet."""

    kind: Literal["figure", "table", "comparison"]
    name: str
    caption: str

    @property
    def exports(self) -> list[str]:
        if self.kind != "figure":
            return [f"results/{self.name}.{suffix}" for suffix in ("csv", "md", "tex")]
        figures = [
            f"figures/{self.name}.{suffix}" for suffix in ("pdf", "svg", "png", "csv", "tex")
        ]
        return [*figures, f"results/{self.name}.csv"]


class Record(BaseModel):
    """What one notebook has written, and from what."""

    basis: str
    """A digest of the settings, the data, the library and the notebook."""
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    """Files in stages/, with their checksums."""
    exhibits: list[Exhibit] = []
    findings: list[str] = []
    notes: list[str] = []
    style: str = ""
    finished: bool = False
    batch: bool = False
    """Run from the unedited notebook by poprec itself."""


class Run:
    """A run folder, opened for reading."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        try:
            self.manifest = json.loads((self.folder / "manifest.json").read_bytes())
            stored, settings = self.manifest["format"], self.manifest["settings"]
        except (OSError, ValueError, KeyError, TypeError):
            raise SettingsError(f"{self.folder} is not a poprec run folder.") from None
        if stored > FORMAT:
            raise SettingsError(f"{self.folder} has format {stored}; upgrade poprec to open it.")
        self.settings = validate(Settings, settings)

    @classmethod
    def claim(cls, folder: Path, settings: Settings) -> Self:
        """Make the folder this run's, unless it holds another's results, and drop what is stale."""
        if (folder / "manifest.json").exists():
            held = cls(folder)
            theirs, ours = held.settings.identity(), settings.identity()
            differing = [key for key in ours if ours[key] != theirs[key]]
            if differing and any(record.finished for record in held.records().values()):
                raise SettingsError(
                    f"{folder} holds the results of a run with other settings "
                    f"({', '.join(differing)}). Choose another folder, or delete this one."
                )
        elif taken := [entry for entry in _ENTRIES if (folder / entry).exists()]:
            raise SettingsError(f"{folder} is no run folder but has {taken[0]}. Choose another.")
        manifest = {
            "format": FORMAT,
            "settings": settings.model_dump(mode="json"),
            "seeds": {"splits_and_samples": settings.seed, "svdpp": settings.model_seeds},
            "data": checksums([*settings.datasets], settings.data_dir),
            "code": code_digest(),
            "versions": versions(),
        }
        write_text(folder / "manifest.json", json.dumps(manifest, indent=2))
        run = cls(folder)
        run.drop_stale()
        return run

    @property
    def datasets(self) -> list[str]:
        """The datasets that the first notebook prepared: all but a missing Yahoo R4."""
        return self.having("split")

    def having(self, name: str) -> list[str]:
        record = self.records().get("01_data_prep")
        outputs = record.outputs if record else {}
        return [label for label in self.settings.labels if self.file_name(name, label) in outputs]

    def table(self, name: str) -> pd.DataFrame:
        """The tidy table behind a figure or table."""
        return pd.read_parquet(self._stored(f"{name}.parquet"))

    def model(self, dataset: str, seed: int | None = None) -> Recommender:
        """The SVD++ of one dataset and seed (by default the first)."""
        seed = self.settings.seed if seed is None else seed
        return load_model(self._stored(self.file_name(f"svdpp-seed{seed}", dataset)))

    def splits(self) -> dict[str, tuple[Ratings, Ratings]]:
        """The training and test sets of each dataset."""
        return {label: tuple(self.load("split", label)[:2]) for label in self.datasets}

    def load(self, name: str, dataset: str) -> Any:
        """What a notebook saved for one dataset, such as its "split"."""
        return read_archive(self._stored(self.file_name(name, dataset)))

    def file_name(self, name: str, dataset: str) -> str:
        if dataset not in self.settings.labels:
            raise SettingsError(f"This run has no {dataset!r}, only {self.settings.labels}.")
        return f"{name}-data{self.settings.labels.index(dataset)}.npz"

    def records(self) -> dict[str, Record]:
        paths = {stage: self.folder / "stages" / f"{stage}.json" for stage in NEEDS}
        return {
            stage: Record.model_validate_json(path.read_bytes())
            for stage, path in paths.items()
            if path.exists()
        }

    def keep(self, stage: str, record: Record) -> None:
        write_text(self.folder / "stages" / f"{stage}.json", record.model_dump_json(indent=2))

    def basis(self, stage: str) -> str:
        origin = [self.manifest[key] for key in ("data", "code", "versions")]
        return digest(self.settings.identity(), origin, checksum(notebook_path(stage)))

    def inputs(self, stage: str) -> dict[str, str]:
        records = self.records()
        needed = (records[need].outputs for need in NEEDS[stage] if need in records)
        return {name: value for outputs in needed for name, value in outputs.items()}

    def is_whole(self, stage: str) -> bool:
        """Whether a stage finished on today's inputs, and its files are as it left them."""
        record = self.records().get(stage)
        if not (record and record.finished and record.inputs == self.inputs(stage)):
            return False
        files = {self.folder / "stages" / name: value for name, value in record.outputs.items()}
        return all(path.exists() and checksum(path) == value for path, value in files.items())

    def drop_stale(self) -> None:
        for stage, record in self.records().items():
            now = self.inputs(stage)
            changed = any(now.get(name, value) != value for name, value in record.inputs.items())
            if changed or record.basis != self.basis(stage):
                self.drop(stage)

    def drop(self, stage: str) -> None:
        """Delete what a stage wrote. The user's own files stay, and so does the executed
        notebook, which may be the one that is running."""
        if record := self.records().get(stage):
            names = [f"stages/{name}" for name in record.outputs]
            names += [name for exhibit in record.exhibits for name in exhibit.exports]
            for name in [*names, "report.html", f"stages/{stage}.json"]:
                if (self.folder / name).resolve().is_relative_to(self.folder.resolve()):
                    (self.folder / name).unlink(missing_ok=True)

    def _stored(self, name: str) -> Path:
        if not (path := self.folder / "stages" / name).exists():
            raise SettingsError(f"{self.folder} has no stages/{name}; has its notebook run?")
        return path


def notebook_path(stage: str) -> Path:
    """In the installed package, or in the checkout of an editable install."""
    packaged = _PACKAGE / "notebooks"
    return (packaged if packaged.is_dir() else _PACKAGE.parents[1] / "notebooks") / f"{stage}.ipynb"


@cache
def code_digest() -> str:
    return digest([checksum(path) for path in sorted(_PACKAGE.rglob("*.py"))])


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
