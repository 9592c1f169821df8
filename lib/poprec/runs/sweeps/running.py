"""A sweep from start to end: list its jobs, run those with no result, and publish the report."""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path
from typing import Any

import pandas as pd

from poprec.errors import PoprecError, SettingsError
from poprec.evaluation import labels
from poprec.evaluation.description import Tuned, origins
from poprec.evaluation.entries import Entry, Finished, entries_of
from poprec.evaluation.groups import item_members
from poprec.evaluation.identity import settings_key
from poprec.evaluation.summaries import OWN_MODEL
from poprec.evaluation.trials import checked_training_set, uses_seed
from poprec.evaluation.tuning import check_tunable
from poprec.evaluation.validation import check_validation
from poprec.files import digest
from poprec.models.factors.lightgcn import LightGCN
from poprec.models.scores import Scores
from poprec.models.wrapper import learner
from poprec.report.text import key
from poprec.resources import in_notebook, progress
from poprec.runs.dataset_settings import Cut
from poprec.runs.provenance import code_digest, versions
from poprec.runs.settings import home, read_file, validate
from poprec.runs.sources import Data
from poprec.runs.store import check_sweep_folder
from poprec.runs.sweeps import reuse
from poprec.runs.sweeps.cluster import on_cluster
from poprec.runs.sweeps.jobs import Job, Outcomes, run
from poprec.runs.sweeps.measuring import measure
from poprec.runs.sweeps.plan import Plan
from poprec.runs.sweeps.report import SweepReport, publish

LOG_SECONDS = 10


def sweep(
    plan: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    scheduler: str | None = None,
    *,
    figures: bool = True,
) -> SweepReport:
    """Run the jobs of a plan that have no result in `out` yet, and write the report there.

    Args:
        plan: a sweep file, or a dict with the same keys. In a dict, datasets may also be Ratings
            or (train, test), and methods are as in `compare`.
        out: by default data/runs/sweep-NAME, after the file or else the first dataset.
        scheduler: the address of a Dask scheduler, to run the jobs on its workers.
        figures: False writes only the tables, as `figures = false` in the plan does.
    """
    file = None if isinstance(plan, Mapping) else Path(plan).expanduser()
    values = dict(plan) if isinstance(plan, Mapping) else read_file(plan)
    checked = validate(Plan, values if figures else values | {"figures": False})
    rounds = len(checked.datasets) * len(checked.splits) * len(checked.seeds or [0])
    listed = entries_of(checked.methods, plan_folder := file.parent if file else Path(), rounds)
    for entry in listed:
        if isinstance(entry.method, pd.DataFrame):
            entry.method = _as_scores(entry.method)
        elif isinstance(entry.method, Finished):
            raise SettingsError(f"{entry.name} is no model, and has no lists. {entry.method}"[:300])
    listed = labels.with_bases(listed) if checked.reference == OWN_MODEL else listed
    entries = labels.by_label(listed, checked.at[0])
    reference = labels.reference_label(checked.reference, entries)
    data = checked.read_data()
    name = key(file.stem if file else next(iter(data)))
    folder = Path(out or home() / "data" / "runs" / f"sweep-{name}").expanduser()
    check_sweep_folder(folder)
    jobs = _jobs(checked, entries, data)
    _check_early(checked, jobs, data)

    outcomes = _run(jobs, data, Outcomes(folder / "jobs"), scheduler)
    report = measure(checked, jobs, data, outcomes)
    report.folder, report.reference = folder, reference
    packages = versions(with_torch=any(map(_needs_torch, entries.values())))
    publish(report, checked, entries, data, packages, plan_folder)
    return report


def _as_scores(lists: pd.DataFrame) -> Scores:
    """Finished lists, as a model that belongs to one training set."""
    return Scores(lists.assign(score=-lists["rank"]) if "rank" in lists else lists)


def _needs_torch(entry: Entry) -> bool:
    return isinstance(learner(entry.model), LightGCN)


def _jobs(plan: Plan, entries: dict[str, Entry], data: dict[str, Data]) -> list[Job]:
    seeds, lists, jobs = plan.seeds or [0], (max(plan.at), plan.relevant, bool(plan.seeds)), []
    codes = {torch: digest(code_digest(), versions(torch))[:8] for torch in (False, True)}
    # The model behind fixed scores has seen the test ratings of every split but its own.
    keeps_split = not all(entry.model.retrainable for entry in entries.values())
    for dataset, each in data.items():
        ratings = each.ratings
        checksums = [part.checksum() for part in (ratings, ratings.unfiltered, each.test) if part]
        content = digest(checksums, ratings.split_rule, ratings.filters, each.filters)[:16]
        cuts = {each.wording(cut): cut for cut in ([Cut()] if each.test else plan.cuts()[dataset])}
        for cut, (label, entry) in product(cuts.values(), entries.items()):
            is_drawn = not each.test and cut.split not in ("ra", "rb", "time")
            method = reuse.method_digest(entry) if reuse.is_reusable(entry) else label
            version = digest([link.version for link in entry.chain])[:8]
            # A user's own code may draw random numbers without a setting for the seed.
            may_vary = uses_seed(entry.method) or origins(entry.method) or reuse.own_parts(entry)
            for seed in seeds:
                split_seed = (seeds[0] if keeps_split else seed) if is_drawn else 0
                settings = digest(method, cut, split_seed, seed if may_vary else 0, lists)
                identity = reuse.Identity(
                    settings[:16], content, version, codes[_needs_torch(entry)]
                )
                jobs.append(Job(identity, dataset, cut, split_seed, label, entry, seed, *lists))
    return jobs


def _check_early(plan: Plan, jobs: list[Job], data: dict[str, Data]) -> None:
    """What would otherwise stop the sweep after hours of work."""
    if len({(job.dataset, job.cut) for job in jobs if not job.entry.model.retrainable}) > 1:
        raise SettingsError(
            "The same outside scores would be tested on two splits, and their model has seen the "
            "test ratings of one. Sweep over one split, or give poprec.Scores a function that "
            "makes scores from training ratings."
        )
    for model in (learner(job.entry.model) for job in jobs):
        if isinstance(model, LightGCN):
            model.require_torch()
    methods = {job.label: job.entry.method for job in jobs}.values()
    tuned = [method for method in methods if isinstance(method, Tuned)]
    for each in data.values():
        if isinstance(plan.groups, str) and plan.groups not in ("popularity", "head"):
            each.ratings.user_attribute(plan.groups)
        if plan.item_groups is not None:
            item_members(plan.item_groups, each.ratings)
        if each.test and any(method.validation is None for method in tuned):
            check_validation(each.ratings, each.test)
        for method in methods:  # without a test set, any rating may be tested
            checked_training_set(method, each.ratings, [each.test or each.ratings], None)
        for method in tuned:
            check_tunable(method.model, method.validation or each.ratings.validation)


def _run(
    jobs: list[Job], data: dict[str, Data], outcomes: Outcomes, scheduler: str | None
) -> Outcomes:
    """Run the jobs that have no stored result, and say why they run and why any failed."""
    distinct: dict[reuse.Identity, Job] = {}
    for job in jobs:
        distinct.setdefault(job.identity, job)
    todo = [job for job in distinct.values() if outcomes.get(job) is None]
    print(f"{len(distinct) - len(todo):,} of {len(distinct):,} jobs are done already", flush=True)
    for reason, group in outcomes.by_reason(todo).items():
        print(f"{len(group):,} to run, as {reason}: {_some_labels(group)}", flush=True)

    batches = _batches(todo)
    if scheduler and batches:
        done = on_cluster(batches, data, scheduler)
    else:
        done = (each for batch in batches for each in run(batch, data[batch[0].dataset]))
    failed = defaultdict(list)
    left = {job.identity: job for batch in batches for job in batch}
    with _lines_in_a_log(left):
        for identity, outcome in progress(done, "Jobs", len(todo)):
            outcomes.put(job := left.pop(identity), outcome)
            if isinstance(outcome, PoprecError):
                failed[job.dataset, str(outcome)].append(job)
    for (dataset, message), group in failed.items():
        print(f"{_some_labels(group)} failed on {dataset}: {message}", flush=True)
    return outcomes


@contextmanager
def _lines_in_a_log(left: dict[reuse.Identity, Job]) -> Iterator[None]:
    """A log shows no progress bar, so it gets a line every few seconds, also during a long job."""
    total, ended = len(left), threading.Event()

    def report() -> None:
        for step in count(1):
            if ended.wait(LOG_SECONDS) or not (jobs := [*left.values()]):
                return
            now = f"{jobs[0].label} on {jobs[0].dataset}, seed {jobs[0].seed}"
            took = f"{step * LOG_SECONDS:,g} s"
            print(f"{total - len(jobs):,} of {total:,} jobs ran in {took}. Now: {now}", flush=True)

    if not (sys.stdout.isatty() or in_notebook()):
        threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _some_labels(jobs: list[Job]) -> str:
    names = list(dict.fromkeys(job.label for job in jobs))
    return "; ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


def _batches(jobs: list[Job]) -> list[list[Job]]:
    """Jobs on one split whose learners have one class, for a dozen learners at most: enough to
    share work and threads, and little to lose in a kill."""
    learners: dict[Any, dict[Any, int]] = defaultdict(dict)
    batches: dict[Any, list[Job]] = defaultdict(list)
    for job in jobs:
        innermost = job.entry.chain[-1].model
        kind = (job.dataset, job.cut, job.seed, type(innermost))
        number = learners[kind].setdefault(settings_key(innermost), len(learners[kind]))
        batches[kind, number // 12].append(job)
    return list(batches.values())
