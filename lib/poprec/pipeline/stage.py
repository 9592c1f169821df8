"""A notebook's handle on its run folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Markdown

from poprec.data.archive import write_archive
from poprec.data.ratings import Ratings
from poprec.errors import MissingDataError, SettingsError
from poprec.files import atomic, checksum
from poprec.models.svdpp import SVDpp
from poprec.pipeline import batch, sources
from poprec.pipeline.exports import export, refresh
from poprec.pipeline.run import NEEDS, Exhibit, Record, Run
from poprec.pipeline.settings import Dataset, resolve
from poprec.report import text
from poprec.report.comparison import Comparison
from poprec.report.figures import FIGURES


class Stage(Run):
    """A run folder, opened by one notebook for writing."""

    def __init__(self, folder: str | Path, name: str) -> None:
        super().__init__(folder)
        self.name = name
        self._record = Record(
            basis=self.basis(name), inputs=self.inputs(name), style=self.settings.style
        )
        self.keep(name, self._record)

    def read_datasets(self) -> Iterator[tuple[str, Dataset, sources.Data]]:
        """Each dataset's label, settings and full data. A missing Yahoo R4 becomes a note."""
        settings, data, last = self.settings, None, None
        for label, dataset in zip(settings.labels, settings.datasets, strict=True):
            try:
                if data is None or dataset.source != last:
                    data, last = sources.read(dataset.source, settings.data_dir), dataset.source
            except MissingDataError as error:
                if len(settings.datasets) == 1:
                    raise
                self.note(f"The run goes on without {label}. {error}")
            else:
                yield label, dataset, data

    def save_dataset(self, label: str, data: sources.Data, train: Ratings, test: Ratings) -> None:
        """Hand over a split, and the first time that a source is seen, its ratings too."""
        datasets = dict(zip(self.settings.labels, self.settings.datasets, strict=True))
        self._save("split", label, [train, test, data.wording(datasets[label])])
        first = next(
            other for other in datasets if datasets[other].source == datasets[label].source
        )
        if first == label:
            self._save("source", label, [data.ratings, data.test])

    def save_model(self, label: str, model: SVDpp) -> None:
        name = self.file_name(f"svdpp-seed{model.seed}", label)
        model.save(self._target(name))
        self._wrote(name)

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        with atomic(self._target(f"{name}.parquet")) as scratch:
            table.to_parquet(scratch, index=False)
        self._wrote(f"{name}.parquet")

    def sources(self) -> dict[str, sources.Data]:
        """The ratings behind the datasets, each once, for notebooks that cut their own splits."""
        found = {
            label: sources.Data(*self.load("source", label)) for label in self.having("source")
        }
        names = [data.ratings.name for data in found.values()]
        return (
            dict(zip(names, found.values(), strict=True))
            if len(set(names)) == len(names)
            else found
        )

    def describe(self) -> str:
        """The datasets and their splits, for a caption."""
        found = {label: self.load("split", label) for label in self.datasets}
        return ", ".join(
            f"{label} ({len(train.users):,} users; split: {split})"
            for label, (train, _, split) in found.items()
        )

    def setup(self) -> str:
        """The data and the settings of SVD++, for a caption."""
        settings = self.settings
        factors = [settings.svdpp(label).factors for label in self.datasets]
        counts = ", ".join(map(str, factors if len(set(factors)) > 1 else factors[:1]))
        return (
            f"Data: {self.describe()}. SVD++: {counts} factors, {settings.epochs} epochs, learning "
            f"rate {settings.learning_rate:g}, regularisation {settings.regularisation:g}, "
            f"seeds {', '.join(map(str, settings.model_seeds))}."
        )

    def figure(self, name: str, table: pd.DataFrame, caption: str) -> Any:
        """Export the figure of that name, with its table and LaTeX snippet, and show it."""
        if name not in FIGURES:
            raise SettingsError(f"There is no figure {name!r}; choose from {', '.join(FIGURES)}.")
        return self._exhibit(Exhibit(kind="figure", name=name, caption=caption), table)

    def show(self, name: str, table: pd.DataFrame | Comparison, caption: str = "") -> Any:
        """Export a table as CSV, Markdown and LaTeX, and show it."""
        if isinstance(table, Comparison):
            caption = f"{table.caption} {caption}".strip()
            return self._exhibit(Exhibit(kind="comparison", name=name, caption=caption), table.data)
        return self._exhibit(Exhibit(kind="table", name=name, caption=caption), table)

    def note(self, message: str) -> None:
        """Say something here, on the command line and at the top of the report."""
        if message not in self._record.notes:
            self._record.notes.append(message)
        print(message)

    def finish(self, findings: Iterable[str]) -> Markdown:
        """Mark the notebook as finished, and show its findings, which also head the report."""
        self._record.findings, self._record.finished = list(findings), True
        self._keep()
        if not os.environ.get(batch.IN_BATCH):
            refresh(self)
        return Markdown("\n".join(f"- {text.markdown(line)}" for line in self._record.findings))

    def _exhibit(self, exhibit: Exhibit, table: pd.DataFrame) -> Any:
        others = [each for each in self._record.exhibits if each.name != exhibit.name]
        self._record.exhibits = [*others, exhibit]
        self.save_table(exhibit.name, table)
        return export(self, exhibit)

    def _save(self, name: str, label: str, content: Any) -> None:
        write_archive(self._target(self.file_name(name, label)), content)
        self._wrote(self.file_name(name, label))

    def _wrote(self, name: str) -> None:
        self._record.outputs[name] = checksum(self.folder / "stages" / name)
        self._keep()

    def _keep(self) -> None:
        self._check_claim()
        self.keep(self.name, self._record)
        if self._record.finished:
            self.drop_stale()

    def _target(self, name: str) -> Path:
        self._check_claim()
        return self.folder / "stages" / name

    def _check_claim(self) -> None:
        """A notebook open in JupyterLab holds no lock, so another may have taken its folder."""
        if Run(self.folder).basis(self.name) != self._record.basis:
            raise SettingsError(
                f"The settings, data or code of {self.folder} have changed since this notebook "
                "started. Run it again from the top."
            )

    def __repr__(self) -> str:
        return f"<{self.name}, writing to {self.folder}>"


def start(
    name: str,
    out: str | Path | None = None,
    config: str | Path | None = None,
    preset: str | None = None,
    ratings: str | None = None,
    **changes: Any,
) -> Stage:
    """Open the run folder for a notebook, first running any earlier notebook that it lacks.

    A folder that holds a run lends its settings. With no `out`, the folder is named after the
    settings, and is apart from that of `poprec reproduce`, as cells run by hand may be edited.
    """
    if out and os.environ.get(batch.IN_BATCH):
        return Stage(out, name)
    folder = Path(str(out)).expanduser().absolute() if out else None
    base = Run(folder).settings if folder and (folder / "manifest.json").exists() else None
    settings = resolve(config, preset, {"ratings": ratings}, base, changes)
    folder = folder or batch.default_folder(settings, "-notebooks")
    with batch.locked(folder):
        run = Run.claim(folder, settings)
        for need in NEEDS[name]:
            if not run.is_whole(need):
                batch.execute(run, need)
        run.drop(name)
        return Stage(folder, name)


def stacked(column: str, tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """One tidy table from several, with their keys as a first column."""
    return pd.concat(tables, names=[column]).reset_index(column).reset_index(drop=True)
