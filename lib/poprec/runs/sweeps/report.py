"""A sweep's results as files: tables, figures and a page."""

import json
import shutil
from dataclasses import dataclass, field, replace
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from poprec.evaluation.entries import Entry
from poprec.evaluation.labels import in_full
from poprec.files import digest, write_text
from poprec.report import figures, page, text
from poprec.report.comparison import Comparison
from poprec.report.study import Chart, Study
from poprec.report.tables import Table, to_csv
from poprec.runs import store
from poprec.runs.provenance import code_digest
from poprec.runs.sources import Data
from poprec.runs.sweeps import as_run
from poprec.runs.sweeps.plan import Plan


@dataclass(repr=False)
class SweepReport(Study):
    """A `Study`, with what the sweep wrote."""

    folder: Path = Path()
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What sweep.csv holds: a row for each job and list length."""
    stems: dict[str, str] = field(default_factory=dict)
    """For each dataset and split that has a table, the words that end its files' names."""
    tables: dict[str, Comparison] = field(default_factory=dict)
    """By the stem of their files: one for each dataset, split and list length."""
    notes: list[str] = field(default_factory=list)
    """Why a dataset and split has no table."""

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self.tables.values()), "\n".join(self._closing_lines())])

    def _repr_html_(self) -> str:
        tables = "".join(table._repr_html_() for table in self.tables.values())
        return tables + "".join(f"<p>{escape(line)}</p>" for line in self._closing_lines())

    def _closing_lines(self) -> list[str]:
        folder = self.folder
        return [
            *self.notes,
            f"Table: {folder / 'sweep.csv'}",
            f"Report: {folder / 'report.html'}",
        ]


def publish(
    report: SweepReport,
    plan: Plan,
    entries: dict[str, Entry],
    data: dict[str, Data],
    packages: dict[str, str],
    plan_folder: Path,
) -> None:
    """Put sweep.csv, the tables, the figures and report.html into the report's folder."""
    if plan.seeds and not all(entry.model.retrainable for entry in entries.values()):
        report.remarks = ["A file of scores fits one training set, so the seeds share one split."]
    methods = [(label, in_full(entry)) for label, entry in entries.items()]
    facts: dict[str, Any] = {f"Data: {name}": _facts(each) for name, each in data.items()}
    facts["Methods"] = methods
    checksums = {
        name: {
            part: ratings.checksum()
            for part in ("ratings", "test")
            if (ratings := getattr(each, part))
        }
        for name, each in data.items()
    }
    provenance = {
        "versions": packages,
        "code": code_digest(),
        "data as read": checksums,
        "files": plan.checksums(),
    }
    facts["Seeds and versions"] = [
        ("seeds", ", ".join(map(str, plan.seeds or [0]))),
        *packages.items(),
    ]
    subject = (
        "A sweep. Beside this page, sweep.csv has every job's numbers, plan-as-run.json repeats "
        "the sweep, and provenance.json has the versions and the data's checksums."
    )
    notes = [*report.notes, *report.results.tuning_notes]

    # What one version of the results can differ in, to label it in earlier/.
    simple = {"name", "seeds", "at", "relevant", "reference", "style", "digits", "intervals"}
    settings = {key: str(getattr(plan, key)).replace(",", "") for key in sorted(simple)} | {
        "datasets": " + ".join(data),
        "splits": " + ".join(cut.wording for cut in plan.splits),
        "methods": digest(methods),
        "metrics": " + ".join(report.metrics or ()),
        "data": digest([each["ratings"] for each in checksums.values()]),
    }
    with store.locked_draft(report.folder) as draft:
        write_text(draft / "sweep.csv", to_csv(report.rows.convert_dtypes()))
        write_text(draft / "plan-as-run.json", as_run.to_json(plan, plan_folder, report.folder))
        write_text(draft / "provenance.json", json.dumps(provenance, indent=2) + "\n")
        sections = _write_sections(report, plan, draft)
        html = page.render(subject, sections, notes=notes, facts=facts)
        write_text(draft / "report.html", html)
        store.publish_sweep(report.folder, draft, settings)
    if any(trial.listing.seconds for trial in report.results.trials.values()):
        # Apart from the results, which must stay the same to the byte when only the clock differs.
        label = f"times-{plan.name or text.key(report.folder.resolve().name)}"
        report.times().save(report.folder / "times" / "times", label=label)


def _write_sections(report: SweepReport, plan: Plan, draft: Path) -> list[page.Section]:
    """Two sweeps can meet in one paper, so LaTeX labels start with the name of the sweep's folder,
    unless the sweep has a name of its own, which ends both its labels and its files' names."""
    results, sections = report.results, []
    ending = f"-{plan.name}" if plan.name else ""
    prefix = "" if plan.name else f"{text.key(report.folder.resolve().name)}:"

    def table(content: Table, name: str) -> page.Item:
        content.save(draft / name, label=prefix + name)
        return page.Item(content, [f"{name}.{kind}" for kind in ("tex", "md", "csv")])

    def charts(study: Study, stem: str) -> list[page.Item]:
        found = study.charts() if plan.figures else {}
        return [_figure(found[kind], f"{kind}-{stem}", prefix, report, draft) for kind in found]

    if len(results.datasets) > 1:
        items = [table(report.table(n), f"datasets-top{n}{ending}") for n in results.at]
        items += charts(report, f"datasets{ending}")
        sections.append(page.Section("All datasets", items=items))
    for label, stem in _distinct_stems(report.stems).items():
        study, stem, items = replace(report, results=results.select(label)), stem + ending, []
        for n in results.at:
            name = f"table-top{n}-{stem}"
            report.tables[name] = study.table(n)
            items.append(table(report.tables[name], name))
            if results.groups is not None:
                items.append(table(study.by_user_group(n), f"users-top{n}-{stem}"))
            if results.item_groups is not None:
                items.append(table(study.by_item_group(n), f"items-top{n}-{stem}"))
        sections.append(page.Section(label, items=items + charts(study, stem)))
    if len(results.choices):
        sections.append(page.Section("Tuning", items=[table(report.tuning(), f"tuning{ending}")]))
    return sections


def _figure(chart: Chart, name: str, prefix: str, report: SweepReport, draft: Path) -> page.Item:
    """Drawing is slow, so a figure is kept beside the jobs, and drawn again only if it changes."""
    label, kept = prefix + name, report.folder / "jobs" / "figures" / name
    drawn_with = (report.style, report.show_notes, label, code_digest(), version("matplotlib"))
    stamp = kept / digest(to_csv(chart.table), chart.caption, chart.options, drawn_with)[:16]
    files = [f"{name}.{suffix}" for suffix in ("pdf", "svg", "png", "tex", "csv")]
    if not all((stamp / file).exists() for file in files):
        shutil.rmtree(kept, ignore_errors=True)
        figure = chart.draw(report.style)
        figures.export(
            figure,
            chart.table,
            stamp / name,
            chart.caption,
            report.style,
            label=label,
            notes=report.show_notes,
        )
    for file in files:
        shutil.copyfile(stamp / file, draft / file)
    return page.Item((draft / f"{name}.svg").read_bytes(), files, chart.caption)


def _distinct_stems(stems: dict[str, str]) -> dict[str, str]:
    """Each as part of a file's name, and different also if case is ignored."""
    distinct, taken = {}, list[str]()
    for label, words in stems.items():
        taken.append((stem := text.key(words)).lower())
        uses = taken.count(stem.lower())
        distinct[label] = f"{stem}-{uses}" if uses > 1 else stem
    return distinct


def _facts(data: Data) -> list[tuple[str, Any]]:
    return [fact for fact in data.ratings.summary().items() if fact[0] not in ("split", "kept")]
