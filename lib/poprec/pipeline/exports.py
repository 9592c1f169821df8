"""Figures, tables and report.html, all made from the tidy tables of a run folder."""

from pathlib import Path

from poprec.files import write_text
from poprec.pipeline.run import NEEDS, Exhibit, Record, Run
from poprec.report import figures, page
from poprec.report.comparison import Comparison
from poprec.report.style import PaperFigure
from poprec.report.tables import Table, to_csv

_SECTIONS = {  # in the report's order, which puts the findings that matter most first
    "05_figures": "Reproducing Saia et al.",
    "06_beyond_the_paper": "Is the gain more than popularity?",
    "04_item_cf_refinement": "The refinement framework of Almu et al.",
    "03_pbsvdpp": "PBSVD++",
    "02_svdpp_baseline": "The SVD++ baseline",
    "01_data_prep": "The data",
}


def export(run: Run, exhibit: Exhibit) -> PaperFigure | Table:
    """Write one exhibit's files, and return it for display."""
    result = run.folder / "results" / exhibit.name
    if exhibit.kind != "figure":
        table = _table(run, exhibit)
        table.save(result)
        return table
    data, style = run.table(exhibit.name), run.settings.style
    figure = figures.FIGURES[exhibit.name](data, style)
    figures.export(figure, data, run.folder / "figures" / exhibit.name, exhibit.caption, style)
    write_text(f"{result}.csv", to_csv(data))
    return figure


def refresh(run: Run) -> Path:
    """Export what is missing or in another style, and write the report, whose path is returned."""
    records = {stage: record for stage, record in run.records().items() if run.is_whole(stage)}
    for stage, record in records.items():
        for exhibit in record.exhibits:
            missing = not all((run.folder / name).exists() for name in exhibit.exports)
            if missing or (exhibit.kind == "figure" and record.style != run.settings.style):
                export(run, exhibit)
        record.style = run.settings.style
        run.keep(stage, record)

    notes = [note for record in records.values() for note in record.notes]
    if absent := [stage for stage in NEEDS if stage not in records]:
        notes.append(f"Not run, or out of date: {', '.join(absent)}.")
    settings = run.settings.model_dump(exclude={"datasets", "data_dir"})
    for label, dataset in zip(run.settings.labels, run.settings.datasets, strict=True):
        options = dataset.model_dump(exclude_none=True)
        # The page is for passing on, so it names files without their folders.
        options |= {
            key: Path(options[key]).name for key in options.keys() & {"ratings", "test", "titles"}
        }
        settings[f"data: {label}"] = ", ".join(f"{key} = {value}" for key, value in options.items())
    facts = {
        "Settings": {
            key: "all" if value is None else value for key, value in settings.items()
        }.items(),
        "Data (SHA-256)": [
            (Path(name).name, value) for name, value in run.manifest["data"].items()
        ],
        "Versions": run.manifest["versions"].items(),
    }
    sections = [_section(run, stage, records[stage]) for stage in _SECTIONS if stage in records]
    write_text(
        report := run.folder / "report.html", page.render(run.datasets, notes, sections, facts)
    )
    return report


def _section(run: Run, stage: str, record: Record) -> page.Section:
    return page.Section(
        title=_SECTIONS[stage],
        findings=record.findings,
        figures=[
            ((run.folder / "figures" / f"{each.name}.svg").read_bytes(), each.caption)
            for each in record.exhibits
            if each.kind == "figure"
        ],
        tables=[_table(run, each) for each in record.exhibits if each.kind != "figure"],
    )


def _table(run: Run, exhibit: Exhibit) -> Table:
    kind = Comparison if exhibit.kind == "comparison" else Table
    return kind.of(run.table(exhibit.name), exhibit.caption)
