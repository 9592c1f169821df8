"""Running a run's notebooks side by side, and reusing those that need not run again."""

import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from poprec.errors import NotebookError
from poprec.files import checksum, set_aside
from poprec.resources import cores
from poprec.runs import exports, notebooks, sources, store
from poprec.runs.executing import Kernels
from poprec.runs.notebooks import BY_NUMBER, SUITE, cells_digest, notebook_path, read_notebook
from poprec.runs.run import Origin, Record, Run
from poprec.runs.settings import PARAMETERS, PER_NOTEBOOK, Settings
from poprec.runs.stage import BATCH_DRAFT

_MOST_AT_ONCE = 3  # each notebook holds its own copy of the data, and uses every core when it can
# No progress bars, and no warning from the debugger of older kernels such as Colab's.
_QUIET = {"TQDM_DISABLE": "1", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
_DRAFTS = ".poprec-batch"


def reproduce(settings: Settings, out: str | Path | None = None, only: Sequence[str] = ()) -> Run:
    """Run the settings' notebooks, or `only` some by number, into `out`; then write the report."""
    folder = Path(out).expanduser().absolute() if out else store.default_folder(settings)
    # The later notebooks take longest, so they start first.
    suite = [name for name in sorted(SUITE)[::-1] if name[:2] in (only or settings.notebooks)]
    own = [Path(each) for each in settings.notebooks if each not in BY_NUMBER]
    for path in own:
        read_notebook(path)
    store.existing_run(folder)
    with _alone_in(folder):
        store.check_settings(folder, settings)
        run = store.existing_run(folder)
        if run and "style" not in settings.model_fields_set:
            settings = settings.model_copy(update={"style": run.settings.style})
        origin = Origin.now(settings)
        has_ratings = _announce_data(settings, folder / _DRAFTS)
        run = run or store.write_manifest(folder, origin.shared())
        todo = [notebook_path(name) for name in suite if _must_run(run, origin, name, has_ratings)]
        failures = _run_all(folder, origin, todo, min(cores(), _MOST_AT_ONCE))
        # The user's own may read any table, so they come last; and any file, so they always run.
        failures = failures or _run_all(folder, origin, own, 1)
        with store.locked_draft(folder) as draft:
            run, notes = Run(folder), [f"{name} failed." for name in failures]
            records = exports.redraw(run, draft, settings.style)
            store.publish(
                folder, draft, records, run.origin if failures else origin.shared(), notes
            )
    if failures:
        raise NotebookError("\n".join(failures.values()))
    return Run(folder)


def redraw(folder: str | Path, style: str) -> Path:
    """Draw a run's figures in another style, and return the report's path."""
    folder = Run(folder).folder
    with _alone_in(folder), store.locked_draft(folder) as draft:
        run = Run(folder)
        origin = run.origin.with_settings(run.origin.settings.model_copy(update={"style": style}))
        store.publish(folder, draft, exports.redraw(run, draft, style, everything=True), origin, [])
    return folder / "report.html"


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """One batch run at a time, with no drafts from a run that was killed."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".batch.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another run that is using {folder}", flush=True)
        lock.acquire()
    try:
        shutil.rmtree(folder / _DRAFTS, ignore_errors=True)
        yield
    finally:
        shutil.rmtree(folder / _DRAFTS, ignore_errors=True)
        lock.release()


def _announce_data(settings: Settings, copies: Path) -> bool:
    """Say how the data is read, or refuse it before anything is touched. True if any is rated."""
    data = sources.Datasets.read(settings, lambda note: print(f"Note: {note}"), copies)
    for name, reading in data.readings().items():
        print(f"{name}:", *(f"  {key}: {value}" for key, value in reading.items()), sep="\n")
    return bool(data.without(data.implicit()))


def _must_run(run: Run, origin: Origin, name: str, has_ratings: bool) -> bool:
    if SUITE[name].needs_ratings and not has_ratings:
        note = f"{name} is left out: it needs ratings, and this data is implicit."
        records = {name: Record(origin=origin.shared(), notes=[note])}
        with store.locked_draft(run.folder) as draft:
            store.publish(run.folder, draft, records, origin.shared(), notes=None)
        print(f"Note: {note}", flush=True)
        return False
    record, notebook = run.records().get(name), read_notebook(notebook_path(name))
    if not record or record.cells != cells_digest(notebook):
        return True
    outputs = {run.folder / "stages" / file: value for file, value in record.outputs.items()}
    settings = origin.settings.shared(keeping=notebooks.declared(notebook))
    if (
        record.origin.model_copy(update={"own": {}}).differences(origin.with_settings(settings))
        or not all(path.exists() and checksum(path) == value for path, value in outputs.items())
        or any(exhibit.own and exhibit.style != settings.style for exhibit in record.exhibits)
    ):
        return True
    print(f"{name}: unchanged, reused", *record.notes, sep="\n  Note: ", flush=True)
    return False


def _run_all(folder: Path, origin: Origin, paths: list[Path], at_once: int) -> dict[str, str]:
    """Returns a message for each notebook that failed. No other starts after a failure."""
    kernels = Kernels()
    with ThreadPoolExecutor(at_once) as pool:
        try:
            failures = list(pool.map(lambda path: _run(folder, origin, path, kernels), paths))
        except BaseException:
            kernels.stop()
            raise
    return {path.stem: failure for path, failure in zip(paths, failures, strict=True) if failure}


def _parameters(settings: Settings, path: Path) -> dict[str, Any]:
    """For a parameters cell. In a user's notebook, a name such as `loss` may mean another thing."""
    values = dict.fromkeys(PARAMETERS) | settings.as_parameters()
    left_alone = () if path.stem in SUITE else set(PER_NOTEBOOK) - settings.per_notebook().keys()
    return {name: value for name, value in values.items() if name not in left_alone}


def _run(folder: Path, origin: Origin, path: Path, kernels: Kernels) -> str | None:
    """Run a notebook into a run folder of its own, and publish that if it gets to the end."""
    if kernels.stopped.is_set():
        return None
    started, notebook = time.perf_counter(), read_notebook(path)
    facts = {"cells": cells_digest(notebook), "edited": notebooks.is_edited(notebook)}
    facts["executed"] = path.name
    draft = folder / _DRAFTS / path.stem
    shutil.rmtree(draft, ignore_errors=True)
    store.write_manifest(draft, origin)
    executed, failed = draft / "notebooks" / path.name, folder / "notebooks/failed" / path.name
    notebooks.set_parameters(notebook, _parameters(origin.settings, path))
    notebooks.write_notebook(executed, notebook)
    failure = kernels.execute(executed, path.parent, {BATCH_DRAFT: str(draft)} | _QUIET)
    # The user may have mended the copy that failed before.
    set_aside(folder, [f"notebooks/failed/{path.name}"], [], f"failed {path.stem}")
    notebooks.write_notebook(failed if failure else executed, read_notebook(executed))
    if failure:
        kernels.stopped.set()
        return f"{path.stem} failed {failure}\nSee {failed}"

    records = {
        name: record.model_copy(update=facts) for name, record in Run(draft).records().items()
    }
    for file in ("manifest.json", ".lock", *(f"stages/{name}.json" for name in records)):
        (draft / file).unlink(missing_ok=True)
    shutil.rmtree(draft / "earlier", ignore_errors=True)
    with store.locked_draft(folder):
        store.check_settings(folder, origin.settings)
        store.publish(folder, draft, records, origin.shared(), notes=None)
    failed.unlink(missing_ok=True)
    done = f"{path.stem}: done in {time.perf_counter() - started:.0f} s"
    notes = (note for record in records.values() for note in record.notes)
    print("\n  Note: ".join([done, *notes]), flush=True)
    return None
