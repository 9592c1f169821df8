"""One self-contained HTML page for a run."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jinja2

from poprec.report.tables import Table


class Section(NamedTuple):
    title: str
    findings: list[str]
    figures: list[tuple[bytes, str]]
    """SVG and caption."""
    tables: list[Table]


def render(
    datasets: list[str],
    notes: list[str],
    sections: list[Section],
    facts: Mapping[str, Iterable[tuple[str, Any]]],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("poprec.report", ""), autoescape=True
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    template = environment.get_template("page.html")
    return template.render(datasets=datasets, notes=notes, sections=sections, facts=facts)
