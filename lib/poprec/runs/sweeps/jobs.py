"""A sweep's jobs: each makes one method's lists on one split. They are measured afterwards."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import parquet

from poprec.data.ratings import Ratings
from poprec.errors import (
    DivergenceError,
    NeedsRatingsError,
    NeedsTimesError,
    NegativeScoresError,
    OtherSplitError,
    PoprecError,
    TooLargeError,
)
from poprec.evaluation.entries import Entry
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.results import Listing
from poprec.evaluation.trials import make_lists
from poprec.files import atomic, write_text
from poprec.runs.dataset_settings import Cut
from poprec.runs.sources import Data
from poprec.runs.sweeps.reuse import Identity, is_reusable

Outcome: TypeAlias = pyarrow.Table | PoprecError
"""Lists as they are stored and sent, or the reason why there are none."""

_NO_VERSION = "your own code has no `version` in the plan"
_REASONS = (
    "no result with these settings is stored",
    "the data is new or has changed",
    "the version has changed",
    "poprec or a numerical package has changed",
    "the stored result is damaged",
)
"""Why a job runs, by how many parts of its `Identity` a stored file shares."""

_FAILURES = {
    DivergenceError: "It diverged.",
    TooLargeError: "Memory ran out.",
    NeedsRatingsError: "It needs ratings, and the data is implicit.",
    NeedsTimesError: "It needs times, and the data has none that it can use.",
    NegativeScoresError: "It changes only positive scores, and its model's best are negative.",
    OtherSplitError: "Its scores come from another split.",
    PoprecError: "It cannot run on this data. The sweep printed the reason.",
}


class Job(NamedTuple):
    identity: Identity
    """Jobs that are bound to give the same lists share one."""
    dataset: str
    cut: Cut
    split_seed: int
    label: str
    entry: Entry
    seed: int
    n: int
    relevant: Relevant
    reseeds: bool
    """False if the models keep their own seeds."""


def run(batch: list[Job], data: Data) -> Iterator[tuple[Identity, Outcome]]:
    """Jobs with one split and one seed, which may share fits."""
    first, methods = batch[0], {job.label: job.entry.method for job in batch}
    try:
        held_out = HeldOut(*data.split(first.cut, first.split_seed), first.relevant)
        held_out.require_relevant()
        train, seed = held_out.train, first.seed if first.reseeds else None
        options: dict[str, Any] = {"test": held_out.test, "relevant": first.relevant}
        done = make_lists(methods, train, held_out.users, seed, first.n, **options)
    except PoprecError as error:  # a split that the data does not allow, or one job's settings
        for job in batch:
            yield from (
                run([job], data) if batch[1:] else [(job.identity, error.with_traceback(None))]
            )
    else:
        yield from ((job.identity, _packed(done[job.label], train)) for job in batch)


class Outcomes:
    """The jobs' outcomes: in a folder if they may be used again, and otherwise in memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unstored: dict[Identity, Outcome] = {}

    def put(self, job: Job, outcome: Outcome) -> None:
        # A failed job is tried again: another machine may have the memory.
        if isinstance(outcome, PoprecError) or not is_reusable(job.entry):
            self.unstored[job.identity] = outcome
            return
        # The times differ from run to run, and the lists' file must not.
        about = dict(outcome.schema.metadata)
        seconds = about.pop(b"seconds").decode()
        if not self._times(job).exists():
            write_text(self._times(job), seconds)
        with atomic(self.folder / f"{job.identity}.parquet") as scratch:
            lists = outcome.replace_schema_metadata(about)
            parquet.write_table(lists, scratch, write_page_checksum=True)

    def get(self, job: Job) -> Outcome | None:
        """None if the job is still to do, or its file is damaged."""
        if job.identity in self.unstored:
            return self.unstored[job.identity]
        try:
            path = self.folder / f"{job.identity}.parquet"
            with parquet.ParquetFile(path, page_checksum_verification=True) as file:
                lists = file.read(use_threads=False)
        except (OSError, ValueError, pyarrow.ArrowException):
            return None
        return lists if b"listing" in (lists.schema.metadata or {}) else None

    def failure(self, job: Job) -> str:
        """For files that may be shared: only the kind of error, as its text could name a user."""
        error = self.unstored.get(job.identity)
        return next((words for kind, words in _FAILURES.items() if isinstance(error, kind)), "")

    def listing(self, job: Job, train: Ratings) -> Listing:
        if failure := self.failure(job):
            return Listing(note=failure)
        table: pyarrow.Table = self.get(job)
        lists = {name: table[name].to_numpy() for name in table.column_names}
        lists |= {"user": train.users.ids[lists["user"]], "item": train.items.ids[lists["item"]]}
        listing = Listing(pd.DataFrame(lists), **json.loads(table.schema.metadata[b"listing"]))
        with suppress(OSError, ValueError):  # without its times, a job is still done
            listing.seconds = json.loads(
                table.schema.metadata.get(b"seconds") or self._times(job).read_bytes()
            )
        return listing

    def _times(self, job: Job) -> Path:
        return self.folder / "times" / f"{job.identity}.json"

    def by_reason(self, jobs: list[Job]) -> dict[str, list[Job]]:
        """Jobs that have no outcome, by the reason why they must run."""
        stored = (tuple(file.stem.split("-")) for file in self.folder.glob("*.parquet"))
        starts = {parts[:length] for parts in stored for length in range(1, 5)}
        groups = defaultdict(list)
        for job in jobs:
            shared = sum(job.identity[:length] in starts for length in range(1, 5))
            groups[_REASONS[shared] if is_reusable(job.entry) else _NO_VERSION].append(job)
        return groups


def _packed(listing: Listing, train: Ratings) -> Outcome:
    """With row numbers in place of IDs, so that a sweep's folder names nobody."""
    if (lists := listing.lists) is None:
        return listing.error
    columns = {
        "user": train.users.rows(lists["user"]),
        "rank": lists["rank"].to_numpy(np.int32),
        "item": train.items.rows(lists["item"]),
        "score": lists["score"].to_numpy(),
    }
    about = {name: value for name, value in vars(listing).items() if name not in ("lists", "error")}
    about = {"seconds": about.pop("seconds"), "listing": about}
    return pyarrow.table(
        columns, metadata={k: json.dumps(v, default=_plain) for k, v in about.items()}
    )


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
