"""Running the notebooks through papermill, and reusing those that need not run again."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from poprec.errors import NotebookError
from poprec.files import atomic, digest
from poprec.pipeline.exports import refresh
from poprec.pipeline.run import NEEDS, Run, notebook_path
from poprec.pipeline.settings import Settings, home
from poprec.report.text import key

IN_BATCH = "POPREC_BATCH"
"""Set in a notebook's environment when the run folder is already claimed and locked for it."""


def reproduce(
    settings: Settings, out: str | Path | None = None, stages: Iterable[str] = NEEDS
) -> Run:
    """Run `stages` and what they need into `out`, then write the report."""
    folder = Path(out).expanduser().absolute() if out else default_folder(settings)
    wanted = {each for stage in stages for each in (*NEEDS[stage], stage)}
    with locked(folder):
        run = Run.claim(folder, settings)
        for stale in NEEDS.keys() - run.records().keys():
            (folder / "notebooks" / f"{stale}.ipynb").unlink(missing_ok=True)
        for stage in (stage for stage in NEEDS if stage in wanted):
            # A notebook run by hand may have been edited, so its results are not taken on trust.
            if run.is_whole(stage) and run.records()[stage].batch:
                print(f"{stage}: unchanged, reused", flush=True)
            else:
                execute(run, stage)
            for note in run.records()[stage].notes:
                print(f"  Note: {note}", flush=True)
        refresh(run)
    return run


def default_folder(settings: Settings, suffix: str = "") -> Path:
    name = key(settings.datasets[0].title) or "run"
    return home() / "data" / "runs" / f"{name}-{digest(settings.identity())[:8]}{suffix}"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One writer at a time. The system frees the lock if its holder is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another run that is using {folder}", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def execute(run: Run, stage: str) -> None:
    """Run one notebook. A failed one is kept for reading, but nothing that it wrote."""
    import papermill
    from nbclient.exceptions import DeadKernelError

    started, failure = time.perf_counter(), None
    executed = run.folder / "notebooks" / f"{stage}.ipynb"
    run.drop(stage)
    for leftover in run.folder.glob("*/.partial-*"):
        leftover.unlink()
    with atomic(executed) as scratch, TemporaryDirectory() as sockets:
        try:
            papermill.execute_notebook(
                *(_unformatted(path) for path in (notebook_path(stage), scratch)),
                parameters={"out": str(run.folder)},
                progress_bar={"desc": stage, "leave": False, "disable": None},
                request_save_on_cell_execute=False,
                kernel_manager_class=_this_interpreter(sockets),
            )
        except papermill.PapermillExecutionError as error:
            failure = f"in cell {error.exec_count}: {error.ename}: {error.evalue}"
        except DeadKernelError:
            failure = "because its Python process died, perhaps for lack of memory."
    record = run.records().get(stage)
    if failure or not (record and record.finished):
        run.drop(stage)
        # papermill turns Ctrl-C into a normal return.
        raise NotebookError(f"{stage} failed {failure or 'to finish.'}\nSee {executed}")
    record.batch = True
    run.keep(stage, record)
    print(f"{stage}: done in {time.perf_counter() - started:.0f} s", flush=True)


def _unformatted(path: Path) -> str:
    """papermill reads braces in a path as format fields."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _this_interpreter(sockets: str) -> Any:
    """A kernel manager that starts the running Python, whatever "python3" names for the user."""
    from jupyter_client.kernelspec import KernelSpec
    from jupyter_client.manager import AsyncKernelManager

    class Manager(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            if os.name == "posix":  # a private socket, rather than a port that others can reach
                self.transport, self.ip = "ipc", f"{sockets}/kernel"

        @property
        def kernel_spec(self) -> KernelSpec:
            command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
            command.append("--log-level=CRITICAL")  # it logs its own shutdown as an error
            return KernelSpec(argv=command, language="python", env={IN_BATCH: "1"})

    return Manager
