"""A sweep's jobs on a Dask cluster."""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

from poprec.errors import SettingsError, TooLargeError
from poprec.files import digest
from poprec.runs.provenance import code_digest
from poprec.runs.sources import Data
from poprec.runs.sweeps.jobs import Job, Outcome, run
from poprec.runs.sweeps.reuse import Identity

KILLED = "Its Dask workers were killed again and again, most likely for lack of memory."


def on_cluster(
    batches: list[list[Job]], data: dict[str, Data], scheduler: str
) -> Iterator[tuple[Identity, Outcome]]:
    try:
        from dask import config, delayed
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise SettingsError("--scheduler needs Dask: install poprec's `dask` extra.") from None

    # The ratings go in the graph rather than by `scatter`, so that the scheduler keeps a copy
    # for when the worker that holds them dies. Results come back here, so no disk is shared.
    held = {name: delayed(each, traverse=False) for name, each in data.items()}

    def task(batch: list[Job]) -> Any:
        return delayed(_run)(delayed(batch, traverse=False), held[batch[0].dataset], _code(batch))

    quiet = config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
    with quiet, Client(scheduler, set_as_default=False) as client:
        futures = dict(zip(client.compute([*map(task, batches)]), batches, strict=True))
        suspects: list[Job] = []
        for future in as_completed(futures, loop=client.loop):
            try:
                yield from future.result()
            except KilledWorker:
                suspects += futures[future]
        # Dask blames every task that a dying worker held, so each job gets a try on its own.
        for job in suspects:
            try:
                yield from client.compute(task([job])).result()
            except KilledWorker:
                yield job.identity, TooLargeError(KILLED)


def _run(batch: list[Job], data: Data, code: list[str]) -> list[tuple[Identity, Outcome]]:
    if code != _code(batch):
        raise SettingsError(
            "A worker has other code than the client. Give both the same poprec, and the same "
            "files for a method of your own. Then restart the worker."
        )
    return list(run(batch, data))


def _code(batch: list[Job]) -> list[str]:
    """Of poprec, and of each module that the plan names, as this process first saw it."""
    entries = (entry for job in batch for entry in job.entry.chain if ":" in entry.kind)
    classes: list[type] = [type(entry.model) for entry in entries]
    return [code_digest(), *map(_module_digest, classes)]


@cache
def _module_digest(cls: type) -> str:
    module = inspect.getmodule(cls)
    return "" if not module or module.__name__ == "__main__" else digest(inspect.getsource(module))
