"""One HTML page for a run or a sweep. It holds its pictures, and links the files beside it."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import jinja2

from poprec.report import text
from poprec.report.tables import Table


class Item(NamedTuple):
    """A table, or a figure's SVG with its caption; and its files, relative to the page."""

    content: Table | bytes
    files: Sequence[str] = ()
    caption: str = ""

    @property
    def name(self) -> str:
        return PurePath(self.files[0]).stem if self.files else ""


class Section(NamedTuple):
    title: str
    findings: Sequence[str] = ()
    items: Sequence[Item] = ()
    notes: Sequence[str] = ()


def render(
    subject: str,
    sections: Sequence[Section],
    *,
    opening: Sequence[Item] = (),
    verdicts: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
    facts: Mapping[str, Iterable[tuple[str, Any]]] | None = None,
) -> str:
    """`opening` figures, `verdicts` (by section title) and `notes` come first, and `facts` last."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("poprec.report", ""), autoescape=True, trim_blocks=True
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.globals.update(caption_and_note=text.caption_and_note, paragraphs=text.html)
    return environment.get_template("page.html").render(
        subject=subject,
        opening=opening,
        sections=sections,
        verdicts=verdicts or {},
        notes=notes,
        facts=facts or {},
    )
