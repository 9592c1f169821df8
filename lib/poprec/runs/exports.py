"""Figures, tables and report.html, all made from the tidy tables of a run folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from poprec.files import digest, set_aside, write_text
from poprec.report import figures, page
from poprec.report.comparison import Comparison
from poprec.report.tables import Table, to_csv
from poprec.runs.notebooks import SUITE
from poprec.runs.run import Exhibit, Record, Run


def export(
    exhibit: Exhibit, data: pd.DataFrame, folder: Path, style: str, own: Any = None, **options: Any
) -> None:
    """Write one exhibit's files. `own` is its figure, if a notebook drew that."""
    exhibit.style = style
    result, stem = folder / "results" / exhibit.name, folder / "figures" / exhibit.name
    if exhibit.kind == "figure":
        drawing = exhibit.drawing or exhibit.name
        figure = own if exhibit.own else figures.drawing_of(drawing)(data, style)
        figures.export(figure, data, stem, exhibit.caption, style, **options)
        write_text(f"{result}.csv", to_csv(data))
    else:
        as_table(exhibit, data).save(result, style=style)


def as_table(exhibit: Exhibit, data: pd.DataFrame) -> Table:
    table = (Comparison if exhibit.kind == "comparison" else Table).of(data, exhibit.caption)
    table.digits, table.intervals = exhibit.digits, exhibit.intervals
    return table


def redraw(run: Run, draft: Path, style: str, everything: bool = False) -> dict[str, Record]:
    """Export again whatever has another style or lacks a file, and return the new records."""
    records = run.records()
    for name, record in records.items():
        for exhibit in record.exhibits:
            is_whole = all((run.folder / file).exists() for file in exhibit.exports)
            if exhibit.own:
                if style != (exhibit.style or record.origin.settings.style):
                    print(f"Run {name} again to redraw its own {exhibit.name}.", flush=True)
            elif everything or exhibit.style != style or not is_whole:
                export(exhibit, run.table(exhibit.name), draft, style)
    return records


def write_report(run: Run, notes: Sequence[str] = ()) -> Path:
    found, notes = run.records(), list(notes)
    records = {name: found[name] for name in [*SUITE, *found] if name in found}
    if damaged := run.damaged():
        notes.append(f"Left out, as the record in stages/ is damaged: {', '.join(damaged)}.")
        print(notes[-1], "Run the notebook again.", flush=True)
    if edited := [name for name, record in records.items() if record.edited and name in SUITE]:
        notes.append(f"Edited, so not as released: {', '.join(edited)}.")
    notes += dict.fromkeys(note for record in records.values() for note in record.notes)

    sections = {name: _section(run, name, record) for name, record in records.items()}
    items = (item for section in sections.values() for item in section.items)
    pictures = {item.name: item for item in items if isinstance(item.content, bytes)}
    verdicts = {
        section.title: section.findings[0]
        for name, section in sections.items()
        if name in SUITE and SUITE[name].gives_verdict and section.findings
    }
    html = page.render(
        f"A poprec run on {', '.join(run.settings.labels)}.",
        [section for section in sections.values() if section.findings or section.items],
        opening=[pictures[name] for name in ("fig1", "fig2") if name in pictures],
        verdicts=verdicts,
        notes=notes,
        facts=_facts(run, records),
    )
    return _write_page(run.folder, html)


def _write_page(folder: Path, html: str) -> Path:
    """Write report.html. Its last line is a checksum, by which an edited page is told and kept."""

    def signed(text: str) -> str:
        return f"{text}\n<!-- {digest(text)} -->"

    path = folder / "report.html"
    if path.exists():
        old = path.read_text(encoding="utf-8", errors="replace")
        if old != signed(old.rpartition("\n")[0]):
            set_aside(folder, [path.name], [], "edited or older report")
    write_text(path, signed(html))
    return path


def _section(run: Run, name: str, record: Record) -> page.Section:
    notes = [] if record.cells else [f"{name} was run by hand, and may have been edited."]
    unused = record.origin.unused_by(name)
    if differences := record.origin.shared().differences(run.origin.shared(), unused):
        notes.append(f"Unlike the run described below, it used {'; '.join(differences)}.")
    items = []
    for exhibit in record.exhibits:
        files = [file for file in exhibit.exports if (run.folder / file).exists()]
        picture = run.folder / "figures" / f"{exhibit.name}.svg"
        if exhibit.kind == "figure" and picture.exists():
            items.append(page.Item(picture.read_bytes(), files, exhibit.caption))
        elif exhibit.kind != "figure" and (run.folder / f"stages/{exhibit.name}.parquet").exists():
            items.append(page.Item(as_table(exhibit, run.table(exhibit.name)), files))
    return page.Section(SUITE[name].title if name in SUITE else name, record.findings, items, notes)


def _facts(run: Run, records: dict[str, Record]) -> dict[str, Any]:
    """The page is for passing on, so it names files without their folders, and no user."""

    def listing(values: dict[str, Any]) -> str:
        return "; ".join(f"{key}: {_or_all(value)}" for key, value in values.items())

    current = [each for each in records.values() if each.origin.data == run.origin.data]
    readings = {name: listing(how) for each in current for name, how in each.readings.items()}
    settings = run.settings.shared().model_dump(
        exclude={"datasets", "data_dir", "notebooks", "style"}
    )
    settings = {key: _or_all(value) for key, value in settings.items()}
    for name, record in records.items():
        if per_notebook := record.origin.settings.per_notebook():
            settings[f"but in {name}"] = listing(per_notebook)
    for label, dataset in run.settings.by_label.items():
        settings[f"data: {label}"] = listing(dataset.shareable)
    facts = {
        "How the data was read": readings.items(),
        "Settings": settings.items(),
        "Data (SHA-256)": [(Path(name).name, value) for name, value in run.origin.data.items()],
        "Versions": run.origin.versions.items(),
    }
    return {title: rows for title, rows in facts.items() if rows}


def _or_all(value: Any) -> Any:
    return "all" if value is None else value
