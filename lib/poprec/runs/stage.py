"""A notebook's handle on its settings, its data and its run folder."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from poprec.data.archive import write_archive
from poprec.errors import NeedsRatingsError, SettingsError
from poprec.evaluation.results import Results
from poprec.files import atomic, checksum, files_in
from poprec.models.factors.svdpp import SVDpp
from poprec.models.storage import save_model
from poprec.report.comparison import Comparison
from poprec.report.style import canvas
from poprec.report.tables import tidy
from poprec.report.trials import run_trials
from poprec.resources import parallel_map
from poprec.runs import made_with, sources, store
from poprec.runs.display import Shown
from poprec.runs.exports import as_table, export
from poprec.runs.notebooks import SUITE
from poprec.runs.run import Exhibit, Origin, Record, Run, archive_name
from poprec.runs.settings import OF_MODELS, PARAMETERS, Settings, among, from_parameters

BATCH_DRAFT = "POPREC_BATCH_DRAFT"
"""In a batch run, the folder that holds a notebook's results until it has finished."""


def start(
    name: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    own: Mapping[str, Any] | None = None,
    **settings: Any,
) -> "Stage":
    """Give a notebook or script its settings, data and run folder. This replaces no file.

    Args:
        name: the notebook's name in the report.
        parameters: a mapping such as `globals()`, from which those named like settings are taken.
        own: your own parameters, which are no settings. Read them from `run.own`.
        settings: any of docs/settings.md, and:
            ratings: a file or a dataset's name, in place of `datasets`.
            out: the run folder. By default each set of settings has one under data/runs.
            config, preset: a file (or a dict) or a preset, for the settings that are not given.
                Without either, those come from the run that `out` holds.

    The values are taken now. Compute from `run.settings`, which holds them checked.
    """
    given = among(parameters or {}) | settings
    for unused in sorted((PARAMETERS & set(parameters or {})) - set(given)):
        print(f"Your variable {unused} is no valid value for that setting, so poprec ignores it.")
    out, draft = given.pop("out", None), os.environ.get(BATCH_DRAFT)
    # An executed notebook belongs to the run folder that it lies in, wherever that was copied.
    is_executed = Path.cwd().name == "notebooks" and Path("../manifest.json").exists()
    out = draft or out or (Path.cwd().parent if is_executed else None)
    folder = Path(str(out)).expanduser().absolute() if out else None

    existing_run, lent = store.existing_run(folder) if folder else None, None
    # A run lends its settings, but not back to the only notebook that they came from.
    if existing_run and (draft or is_executed or existing_run.records().keys() != {name}):
        lent = existing_run.settings.shared() if name in SUITE else existing_run.settings
    resolved = folder_settings = from_parameters(given, lent)
    if lent and all(dataset in lent.datasets for dataset in resolved.datasets):
        folder_settings = resolved.model_copy(update={"datasets": lent.datasets})
    folder = folder or store.default_folder(resolved)
    takes_all = name not in SUITE and (given.get("config") or given.get("preset"))
    undeclared = [] if takes_all else sorted(OF_MODELS - given.keys())
    store.check_settings(folder, folder_settings, undeclared, but_for=_checked(name))
    if draft and existing_run:
        if conflicts := folder_settings.shared().differences(existing_run.settings.shared()):
            raise SettingsError(
                f"{name} sets {', '.join(conflicts)}, unlike this run. A folder holds one set of "
                "settings, so leave that out, or move it to a cell tagged `parameters`."
            )
        origin = existing_run.origin.with_settings(folder_settings)  # checksums take a second
    else:
        origin = Origin.now(folder_settings)
    origin.own = {key: repr(value) for key, value in (own or {}).items()}
    origin.undeclared = undeclared
    return Stage(folder, name, resolved, dict(own or {}), origin)


class Stage:
    """What `start` returns: a notebook's `settings`, its `data`, and the ways to export results.

    The name of an export has up to 80 ASCII letters, digits, _ and -. It belongs to one notebook
    of a run, and exporting it again replaces it.

    Splits, the results of `trials` and `for_each`, and the tables that a notebook has exported
    carry their settings, and a run with other settings does not export them. If a table is derived
    from such results, name them as the export's `of`: one, or a list or dict of them.
    """

    def __init__(
        self, folder: Path, name: str, settings: Settings, own: dict[str, Any], origin: Origin
    ) -> None:
        self.folder, self.name, self.settings, self.own = folder, name, settings, own
        self._origin, self._in_batch = origin, BATCH_DRAFT in os.environ
        self._made_with = origin.with_settings(settings)  # it may use only some of the datasets
        self._notes: list[str] = []
        self._readings: dict[str, dict[str, Any]] = {}
        self._written: set[str] = set()

    @cached_property
    def data(self) -> sources.Datasets:
        """The run's datasets, but for any that is missing or that this notebook cannot use."""
        copies = self.folder.parent if self._in_batch else None
        data = sources.Datasets.read(self.settings, self.note, copies)
        self._readings = data.readings()
        if self.name in SUITE and SUITE[self.name].needs_ratings:
            for label in data.implicit():
                self.note(f"{self.name} needs ratings, so it leaves out {label}.")
            if not (data := data.without(data.implicit())):
                raise NeedsRatingsError(f"{self.name} needs ratings, and this data is implicit.")
        return replace(data, mark=partial(made_with.mark, origin=self._made_with))

    describe = staticmethod(sources.describe)

    def trials(self, methods: Any, splits: Any, **options: Any) -> Results:
        """`poprec.run_trials`, which here tunes on at most `study_users` users."""
        made_with.check(splits, self._made_with)
        options = {"validation_users": self.settings.study_users} | options
        return made_with.mark(run_trials(methods, splits, **options), self._made_with)

    def for_each(self, splits: sources.Splits, measure: Any) -> pd.DataFrame:
        """`poprec.for_each`."""
        made_with.check(splits, self._made_with)
        return made_with.mark(sources.for_each(splits, measure), self._made_with)

    def canvas(self, lines: float = 18, wide: bool = False) -> Any:
        """For `with`: a figure in the run's style, one column or the page wide."""
        return canvas(self.settings.style, lines, wide)

    def figure(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        drawing: Any = None,
        wide: bool = False,
        *,
        of: Any = None,
    ) -> Shown:
        """Export a figure with its table and LaTeX snippet, and show it.

        `drawing` is a figure of your own, the axes or grid of pandas or seaborn, or the name of a
        function in `report.figures` (by default `name`). With `wide`, your own takes the page's
        width.
        """
        own = not isinstance(drawing, str | None)
        exhibit = Exhibit(
            kind="figure", name=name, caption=caption, drawing="" if own else drawing or "", own=own
        )
        return self._exhibit(exhibit, table, of, own=drawing, wide=wide)

    def show(
        self, name: str, table: pd.DataFrame | Comparison, caption: str = "", *, of: Any = None
    ) -> Shown:
        """Export a table or a comparison as CSV, Markdown and LaTeX, and show it."""
        if isinstance(table, Comparison):
            caption = f"{table.caption} {caption}".strip()
            exhibit = Exhibit(kind="comparison", name=name, caption=caption)
            exhibit.digits, exhibit.intervals = table.digits, table.intervals
            return self._exhibit(exhibit, table.data, of)
        return self._exhibit(Exhibit(kind="table", name=name, caption=caption), table, of)

    def table(self, name: str) -> pd.DataFrame:
        """The tidy table behind a figure or table of any notebook in this run."""
        is_elsewhere = self._in_batch and not (self.folder / f"stages/{name}.parquet").exists()
        folder = self.folder.parents[1] if is_elsewhere else self.folder
        store.check_settings(folder, self._origin.settings, self._origin.unused_by(self.name))
        if not (run := Run(folder)).origin.has_data_of(self._origin):
            raise SettingsError(f"The data has changed since {name!r} was made. Run it again.")
        return self._marked_in_notebook(run.table(name))

    def note(self, message: str) -> None:
        """Say something here, on the command line and in the report."""
        if message not in self._notes:
            self._notes.append(message)
            print(message)

    def finish(self, findings: Iterable[str] = (), *, of: Any = None) -> Shown:
        """Put the findings into the report.

        Figures and tables that your notebook has not exported since `start` move to earlier/, so
        that one which you removed does not stay among the results.
        """
        findings = [findings] if isinstance(findings, str) else list(findings)
        with self._changing(of) as (_, record):
            record.findings = findings
            if self._written and self.name not in SUITE:
                record.outputs = {k: v for k, v in record.outputs.items() if k in self._written}
                kept = record.outputs
                record.exhibits = [e for e in record.exhibits if f"{e.name}.parquet" in kept]
        return self._shown(Shown.findings(findings), ["report.html"])

    def keep_table(self, name: str, table: pd.DataFrame) -> None:
        """Keep a table for `Run.table`, without exporting it."""
        with self._changing(table) as (draft, _):
            _write_table(draft, name, table)

    def keep_splits(self, splits: sources.Splits) -> None:
        """Keep the training and test sets for `Run.splits`."""
        with self._changing(splits) as (draft, _):
            for label, parts in splits.items():
                write_archive(self._archive(draft, "split", label), list(parts), shared=True)

    def keep_models(self, models: Mapping[str, Iterable[SVDpp]]) -> None:
        """Keep each dataset's SVD++ for `Run.model`."""
        with self._changing() as (draft, _):

            def save(label: str) -> None:
                for model in models[label]:
                    path = self._archive(draft, f"svdpp-seed{model.seed}", label)
                    save_model(model, path, shared=True)

            parallel_map(save, models)

    def _exhibit(self, exhibit: Exhibit, given: pd.DataFrame, of: Any, **drawing: Any) -> Shown:
        table = tidy(given)
        if table.empty:
            self.note(f"{exhibit.name} is left out, as no dataset of this run allows it.")
            return Shown()
        with self._changing([given, of]) as (draft, record):
            _write_table(draft, exhibit.name, table)
            export(exhibit, table, draft, self.settings.style, **drawing)
            by_name = {each.name.casefold(): each for each in [*record.exhibits, exhibit]}
            record.exhibits = list(by_name.values())
        if isinstance(given, pd.DataFrame | pd.Series):
            self._marked_in_notebook(given)
        if exhibit.kind == "figure":
            shown = Shown.figure(self.folder / "figures" / f"{exhibit.name}.png", exhibit.caption)
        else:
            shown = Shown.table(as_table(exhibit, table))
        return self._shown(shown, exhibit.exports)

    @contextmanager
    def _changing(self, made: Any = None) -> Iterator[tuple[Path, Record]]:
        """A draft folder and this notebook's record, both published if the block succeeds."""
        made_with.check(made, self._made_with)
        shared = self._origin.shared()
        with store.locked_draft(self.folder) as draft:
            store.check_settings(self.folder, shared.settings, shared.undeclared, but_for=self.name)
            run = store.existing_run(self.folder)
            run = run or store.write_manifest(self.folder, shared)
            record = run.records().get(self.name) or Record(origin=self._origin)
            if record.origin.differences(self._origin, self._origin.unused_by(self.name)):
                is_open = Path.cwd() == self.folder / "notebooks"  # the user works in that file
                record = Record(origin=self._origin, executed=record.executed if is_open else "")
            record.origin, record.cells, record.edited = self._origin, "", False
            record.notes = list(dict.fromkeys([*record.notes, *self._notes]))
            record.readings = self._readings or record.readings
            yield draft, record
            written = files_in(draft / "stages")
            # Names that differ only in case are one name, as they are on some disks.
            outputs = {name.casefold(): name for name in [*record.outputs, *written]}
            sums = record.outputs | {name: checksum(draft / "stages" / name) for name in written}
            record.outputs = {name: sums[name] for name in outputs.values()}
            notes: list[str] | None = None if self._in_batch else []
            store.publish(self.folder, draft, {self.name: record}, shared, notes)
            self._written.update(written)

    def _marked_in_notebook(self, table: pd.DataFrame) -> pd.DataFrame:
        """A script runs in order, and may well export one table with several settings."""
        return made_with.mark(table, self._made_with) if get_ipython() else table

    def _shown(self, shown: Shown, files: list[str]) -> Shown:
        # A batch run's notebook is read later, from the run folder's notebooks/.
        return shown.with_files(files, Path("..") if self._in_batch else self.folder)

    def _archive(self, draft: Path, name: str, label: str) -> Path:
        return draft / "stages" / self.name / archive_name(name, label, self._origin.settings)

    def __repr__(self) -> str:
        settings = self.settings
        changed = settings.differences(Settings(datasets=settings.datasets))
        changed += [f"{name} = {value}" for name, value in self._origin.own.items()]
        lines = [
            f"Data: {', '.join(settings.labels)}",
            f"Settings: {', '.join(changed) or 'the defaults'}",
        ]
        return "\n".join(lines if self._in_batch else [*lines, f"Results: {self.folder}"])


def _write_table(draft: Path, name: str, table: pd.DataFrame) -> None:
    table = tidy(table)
    mixed = [c for c in table if pd.api.types.infer_dtype(table[c]).startswith(("mixed", "interv"))]
    with atomic(draft / "stages" / f"{_checked(name)}.parquet") as scratch:
        table.astype(dict.fromkeys(mixed, "string")).to_parquet(scratch, index=False)


def _checked(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", name):
        raise SettingsError(f"{name!r} names files: use up to 80 of A-Z, a-z, 0-9, _ and -.")
    return name
