"""From the lists of a sweep's jobs to its results, and the rows of sweep.csv."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError
from poprec.evaluation.measures import named
from poprec.evaluation.results import Listing, Results, Trial
from poprec.evaluation.trials import run_trials
from poprec.runs.dataset_settings import Cut
from poprec.runs.sources import Data
from poprec.runs.sweeps.jobs import Job, Outcome, unpacked
from poprec.runs.sweeps.plan import Plan
from poprec.runs.sweeps.report import SweepReport, file_stems
from poprec.runs.sweeps.variants import Variant, along_lines, bases_of, lines_of


def measure(
    plan: Plan,
    variants: list[Variant],
    data: dict[str, Data],
    jobs: list[tuple[str, Job]],
    outcome_of: Callable[[str], Outcome],
) -> tuple[SweepReport, dict[str, str]]:
    """The report, and for each of its datasets the name of its files."""
    labels = _labels({(job.dataset, job.cut): None for _, job in jobs}, data)
    rounds: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for name, job in jobs:
        rounds[labels[job.dataset, job.cut], job.seed][job.variant.label] = name

    def listings(label: str, train: Ratings, seed: int) -> dict[str, Listing]:
        names = rounds[label, seed].items()
        return {method: unpacked(outcome_of(name), train) for method, name in names}

    splits, stems, notes = {}, {}, []
    for (dataset, cut), label in labels.items():
        names = [name for seed in plan.seeds for name in rounds[label, seed].values()]
        if all(isinstance(outcome_of(name), str) for name in names):
            notes += [f"{label}: {note}" for note in dict.fromkeys(map(outcome_of, names))]
        else:
            splits[label] = partial(data[dataset].split, cut)
            stems[label] = f"{dataset}-{'given' if data[dataset].test else cut.split or 'random'}"
    if not splits:
        raise DataError(f"No job could run. {' '.join(notes)}")
    results = run_trials(
        listings,
        splits,
        seeds=plan.seeds,
        at=plan.at,
        relevant=plan.relevant,
        metrics=[*plan.metrics, *plan.tradeoff, "popularity_lift"],
        groups=plan.groups,
        item_groups=plan.item_groups,
        every_mean=True,
    )
    results.bases = bases_of(variants)

    rows = []
    for name, job in jobs:
        trial = _trial(results, labels[job.dataset, job.cut], job, partial(outcome_of, name))
        rows += _rows(job, data[job.dataset].wording(job.cut), trial)
    table = pd.DataFrame(rows)
    report = SweepReport(
        results,
        list(named(plan.metrics)),
        plan.reference,
        plan.style,
        [name for each in plan.tradeoff for name in named(each)],
        lines_of(variants),
        along_lines(variants),
        rows=table[sorted(table, key=lambda column: (column == "note", column == "label"))],
        notes=notes,
    )
    return report, file_stems(stems)


def _labels(splits: dict[tuple[str, Cut], Any], data: dict[str, Data]) -> dict[Any, str]:
    """What tables call each dataset and split: the split is named if there are several."""
    if len(splits) == len(data):
        return {(dataset, cut): dataset for dataset, cut in splits}
    return {(name, cut): f"{name}, {data[name].wording(cut)}" for name, cut in splits}


def _trial(results: Results, label: str, job: Job, outcome: Callable[[], Outcome]) -> Trial:
    """A split on which every job failed is not among the results."""
    if label in results.splits:
        return results.trials[label, job.variant.label, job.seed]
    return Trial(Listing(note=str(outcome())))


def _rows(job: Job, split: str, trial: Trial) -> list[dict[str, Any]]:
    labels = {
        "dataset": job.dataset,
        "split": split,
        "method": job.variant.name,
        "settings": json.dumps(job.variant.settings, ensure_ascii=False),
        "seed": job.seed,
        "label": job.variant.label,
    }
    if not trial.columns:
        return [labels | {"note": trial.listing.note}]
    labels["tuned"] = json.dumps(trial.listing.best) if trial.listing.best else ""
    edges = {"edges": trial.listing.choice.get("on an edge", "")}
    return [labels | row | edges for row in trial.means.to_dict("records")]
