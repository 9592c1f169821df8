"""A sweep's jobs: each makes one variant's lists on one split. They are measured afterwards."""

import json
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.results import Listing
from poprec.evaluation.trials import make_lists
from poprec.runs.dataset_settings import Cut
from poprec.runs.sources import Data
from poprec.runs.sweeps.variants import Variant

Outcome: TypeAlias = pd.DataFrame | str
"""Lists as they are stored and sent, or a note on why there are none."""


class Job(NamedTuple):
    dataset: str
    cut: Cut
    variant: Variant
    seed: int
    n: int
    relevant: Relevant


Batch = dict[str, Job]
"""Jobs on one split that may share fits, by the digest of each."""


def run(batch: Batch, data: Data) -> Iterator[tuple[str, Outcome]]:
    _, cut, _, seed, n, relevant = next(iter(batch.values()))
    methods = {name: job.variant.method for name, job in batch.items()}
    try:
        held_out = HeldOut(*data.split(cut, seed), relevant)
        held_out.require_relevant()
        done = make_lists(methods, held_out.train, held_out.users, seed, n, relevant=relevant)
    except DataError as error:  # a split, or one job's setting, that the data does not allow
        for name, job in batch.items():
            yield from run({name: job}, data) if len(batch) > 1 else [(name, str(error))]
    else:
        yield from ((name, _packed(listing, held_out.train)) for name, listing in done.items())


def unpacked(outcome: Outcome, train: Ratings) -> Listing:
    if isinstance(outcome, str):
        return Listing(note=outcome)
    ids = {"user": train.users.ids[outcome["user"]], "item": train.items.ids[outcome["item"]]}
    lists = outcome.assign(**ids)
    lists.attrs = {}
    return Listing(lists, **json.loads(outcome.attrs["listing"]))


def _packed(listing: Listing, train: Ratings) -> Outcome:
    """With row numbers in place of IDs, so that a sweep's folder names nobody."""
    if (lists := listing.lists) is None:
        return listing.note
    rows = {"user": train.users.rows(lists["user"]), "item": train.items.rows(lists["item"])}
    packed = lists.assign(**rows, rank=lists["rank"].astype(np.int32))
    about = {"model": listing.model, "best": listing.best, "choice": listing.choice}
    packed.attrs = {"listing": json.dumps(about, default=str)}
    return packed
