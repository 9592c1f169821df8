"""From the lists of a sweep's jobs to its results, and the rows of sweep.csv."""

import json
from collections import defaultdict
from typing import Any

import pandas as pd

from poprec.errors import DataError
from poprec.evaluation.held_out import HeldOut
from poprec.evaluation.labels import plain_settings
from poprec.evaluation.metrics import by_name
from poprec.evaluation.results import Results, Trial
from poprec.evaluation.trials import describe
from poprec.runs.sources import Data
from poprec.runs.sweeps.jobs import Job, Outcomes
from poprec.runs.sweeps.plan import Plan
from poprec.runs.sweeps.report import SweepReport


def measure(plan: Plan, jobs: list[Job], data: dict[str, Data], outcomes: Outcomes) -> SweepReport:
    for_figures = [*plan.tradeoff, *([] if plan.groups is None else ["popularity_lift"])]
    metrics = [*plan.metrics, *for_figures]
    results = Results(
        plan.at, plan.relevant, metrics, plan.groups, plan.item_groups, every_mean=True
    )
    results.without_tests = results.measures.keys() - by_name(plan.metrics)
    describe(results, {job.label: job.entry for job in jobs})
    tested = [name for name in results.measures if name not in results.without_tests]
    report = SweepReport(results, tested, style=plan.style, show_notes=plan.notes)
    report.digits, report.intervals = plan.digits, plan.intervals
    report.axes = [name for each in plan.tradeoff for name in by_name(each)]
    rows = []
    for label, of_split in _by_split(jobs, data).items():
        dataset, cut = of_split[0].dataset, of_split[0].cut
        if all(map(outcomes.failure, of_split)):
            failures = dict.fromkeys(map(outcomes.failure, of_split))
            report.notes.append(f"Every method was left out on {label}. {' '.join(failures)}")
        else:
            _add(results, label, of_split, data[dataset], outcomes)
            kind = "given" if data[dataset].test else cut.split or "random"
            report.stems[label] = f"{dataset}-{kind}"
        for job in of_split:
            trial = results.trials.get((label, job.label, job.seed))
            rows += _rows(job, data[dataset].wording(cut), trial, outcomes.failure(job))
    if not results.datasets:
        raise DataError(f"No job could run. {next(iter(outcomes.unstored.values()))}")
    results.close()
    table = pd.DataFrame(rows)
    report.rows = table[sorted(table, key=lambda column: (column == "note", column == "label"))]
    return report


def _by_split(jobs: list[Job], data: dict[str, Data]) -> dict[str, list[Job]]:
    """Under what tables call each dataset and split: the split is named if there are several."""
    has_several = len({(job.dataset, job.cut) for job in jobs}) > len(data)
    splits = defaultdict(list)
    for job in jobs:
        split = f", {data[job.dataset].wording(job.cut)}" if has_several else ""
        splits[job.dataset + split].append(job)
    return splits


def _add(results: Results, label: str, jobs: list[Job], data: Data, outcomes: Outcomes) -> None:
    """Measure the jobs of one kind of split, on each draw of it."""
    draws = defaultdict(list)
    for job in jobs:
        draws[job.split_seed].append(job)
    for split_seed, of_draw in draws.items():
        held_out = HeldOut(*data.split(jobs[0].cut, split_seed), results.relevant)
        results.open(label, list(dict.fromkeys(job.seed for job in of_draw)), held_out)
        for job in of_draw:
            listing = outcomes.listing(job, held_out.train)
            results.add(label, job.seed, job.label, listing, job.identity)


def _rows(job: Job, split: str, trial: Trial | None, failure: str) -> list[dict[str, Any]]:
    settings = {key: value for key, value in plain_settings(job.entry).items() if key != "tune"}
    about = {
        "dataset": job.dataset,
        "split": split,
        "method": job.entry.name,
        "settings": json.dumps(settings, ensure_ascii=False),
        "seed": job.seed,
        "label": job.label,
    }
    if failure or not trial:
        return [about | {"note": failure}]
    best, choice = trial.listing.best, trial.listing.choice
    about["tuned"] = json.dumps(best) if best else ""
    tuning = {"edges": choice.get("on an edge", ""), "validation": choice.get("validation", "")}
    means = trial.means.to_numpy(object)  # ten times quicker than to_dict
    return [about | dict(zip(trial.means.columns, row, strict=True)) | tuning for row in means]
