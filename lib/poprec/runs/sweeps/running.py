"""A sweep from start to end: list its jobs, run those with no result, and publish the report."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.groups import item_members
from poprec.evaluation.measures import named
from poprec.evaluation.summaries import OWN_MODEL
from poprec.files import digest, write_text
from poprec.report.tables import to_csv
from poprec.report.text import key
from poprec.resources import progress
from poprec.runs.dataset_settings import Cut
from poprec.runs.provenance import code_digest, versions
from poprec.runs.settings import home, read_file, validate
from poprec.runs.sources import Data
from poprec.runs.store import check_not_a_run, locked_draft, publish_sweep
from poprec.runs.sweeps.cluster import on_cluster
from poprec.runs.sweeps.jobs import Batch, Job, Outcome, run
from poprec.runs.sweeps.measuring import measure
from poprec.runs.sweeps.plan import Plan
from poprec.runs.sweeps.report import SweepReport, write_report
from poprec.runs.sweeps.reuse import IN_MEMORY, store, stored
from poprec.runs.sweeps.variants import Variant, variants_of


def sweep(
    plan: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    scheduler: str | None = None,
) -> SweepReport:
    """Run the jobs of a plan that have no result in `out` yet, and write the report there.

    Args:
        plan: a sweep file, or a dict with the same keys. In a dict, datasets may also be Ratings
            or (train, test), and methods may be models or their classes.
        out: by default data/runs/sweep-NAME, after the file or else the first dataset.
        scheduler: the address of a Dask scheduler, to run the jobs on its workers.
    """
    file = None if isinstance(plan, Mapping) else Path(plan).expanduser()
    checked = validate(Plan, dict(plan) if isinstance(plan, Mapping) else read_file(plan))
    rounds = len(checked.datasets) * len(checked.splits) * len(checked.seeds)
    with_bases = checked.reference == OWN_MODEL
    variants = variants_of(checked.methods, file.parent if file else Path(), rounds, with_bases)
    labels = [variant.label for variant in variants]
    if checked.reference not in (None, OWN_MODEL, *labels):
        raise SettingsError(f"The reference {checked.reference!r} is not 'model' or in {labels}.")
    data = checked.read_data()
    _check_groups(checked, data)
    name = key(file.stem if file else next(iter(data)))
    folder = Path(out or home() / "data" / "runs" / f"sweep-{name}").expanduser()
    check_not_a_run(folder)

    jobs = _jobs(checked, variants, data)
    _check_outside_scores([job for _, job in jobs], data)
    outcome_of = _outcomes(dict(jobs), data, folder / "jobs", scheduler)
    report, stems = measure(checked, variants, data, jobs, outcome_of)

    report.folder = folder
    with locked_draft(folder) as draft:
        write_text(draft / "sweep.csv", to_csv(report.rows.convert_dtypes()))
        write_report(report, stems, variants, data, draft, checked.name)
        publish_sweep(folder, draft, _settings(checked, variants, data))
    return report


def _settings(plan: Plan, variants: list[Variant], data: dict[str, Data]) -> dict[str, str]:
    """What one version of a sweep's results can differ in, to label it in earlier/."""
    plain = plan.model_dump(include={"name", "seeds", "at", "relevant", "reference", "style"})
    return {key: str(value).replace(",", "") for key, value in plain.items()} | {
        "datasets": " + ".join(data),
        "splits": " + ".join(cut.wording for cut in plan.splits),
        "methods": digest([(variant.label, variant.wording) for variant in variants]),
        "metrics": " + ".join(named(plan.metrics)),
        "data": digest([each.ratings.checksum() for each in data.values()]),
    }


def _jobs(plan: Plan, variants: list[Variant], data: dict[str, Data]) -> list[tuple[str, Job]]:
    """Each job, after a digest of all that its result depends on."""
    n, seeds = max(plan.at), dict.fromkeys(plan.seeds)
    code, jobs = (code_digest(), versions()), []
    for dataset, each in data.items():
        content = [part.checksum() for part in (each.ratings, each.test) if part]
        content.append(repr(each.ratings.split_rule))  # which decides how tuning validates
        cuts = {each.wording(cut): cut for cut in ([Cut()] if each.test else plan.splits)}
        for cut, variant, seed in product(cuts.values(), variants, seeds):
            name = digest(content, cut, variant.key, seed, n, plan.relevant, code)[:24]
            jobs.append((name, Job(dataset, cut, variant, seed, n, plan.relevant)))
    return jobs


def _check_outside_scores(jobs: list[Job], data: dict[str, Data]) -> None:
    """They are learned from one training set, which holds the test ratings of any other split."""
    splits = set()
    for job in jobs:
        if not job.variant.model.retrainable:
            is_drawn = not data[job.dataset].test and job.cut.split not in ("ra", "rb", "time")
            splits.add((job.dataset, job.cut, job.seed if is_drawn else None))
    if len(splits) > 1:
        raise SettingsError(
            "The same outside scores would be tested on two splits, and their model has seen the "
            "test ratings of one. Sweep over one split, or give poprec.Scores a function that "
            "makes scores from training ratings."
        )


def _check_groups(plan: Plan, data: dict[str, Data]) -> None:
    """Now, rather than once every job has run."""
    for each in data.values():
        if isinstance(plan.groups, str) and plan.groups not in ("popularity", "head"):
            each.ratings.user_attribute(plan.groups)
        if plan.item_groups is not None:
            item_members(plan.item_groups, each.ratings)


def _outcomes(
    jobs: dict[str, Job], data: dict[str, Data], folder: Path, scheduler: str | None
) -> Callable[[str], Outcome]:
    """Run the jobs that have no stored result, and return how to get each job's outcome."""
    files = {
        name: folder / f"{name}.parquet"
        for name, job in jobs.items()
        if IN_MEMORY not in job.variant.key
    }
    todo = {k: job for k, job in jobs.items() if k not in files or stored(files[k]) is None}
    print(f"{len(jobs) - len(todo):,} of {len(jobs):,} jobs are done already", flush=True)

    batches = _batches(todo)
    if scheduler and batches:
        done = on_cluster(batches, data, scheduler)
    else:
        done = (each for b in batches for each in run(b, data[next(iter(b.values())).dataset]))
    unstored: dict[str, Outcome] = {}
    for name, outcome in progress(done, "Jobs", len(todo)):
        if name in files and not isinstance(outcome, str):  # another machine may have the memory
            store(outcome, files[name])
        else:
            unstored[name] = outcome
    return lambda name: unstored[name] if name in unstored else pd.read_parquet(files[name])


def _batches(jobs: dict[str, Job]) -> list[Batch]:
    """Jobs on one split whose learners have one class, for a dozen learners at most: enough to
    share work and threads, and little to lose in a kill."""
    learners: dict[Any, dict[str, int]] = defaultdict(dict)
    batches: dict[Any, Batch] = defaultdict(dict)
    for name, job in jobs.items():
        innermost = job.variant.chain[-1]
        kind = (job.dataset, job.cut, job.seed, type(innermost.model))
        number = learners[kind].setdefault(innermost.key, len(learners[kind]))
        batches[kind, number // 12][name] = job
    return list(batches.values())
