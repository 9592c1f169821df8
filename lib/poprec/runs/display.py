"""What a notebook shows of an export: the thing itself, its caption and its files."""

import io
import os
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Self
from urllib.parse import quote

from PIL import Image

from poprec.report import text
from poprec.report.tables import Table


@dataclass(frozen=True, repr=False)
class Shown:
    html: str = ""
    text: str = ""
    png: Path | None = None
    links: str = ""

    @classmethod
    def figure(cls, png: Path, caption: str) -> Self:
        return cls("".join(text.html(caption)), caption, png)

    @classmethod
    def table(cls, table: Table) -> Self:
        return cls(table.to_html(), repr(table))

    @classmethod
    def findings(cls, lines: Sequence[str]) -> Self:
        items = "".join(f"<li>{escape(line)}</li>" for line in lines)
        return cls(f"<ul>{items}</ul>", "\n".join(f"- {line}" for line in lines))

    def with_files(self, files: Sequence[str], folder: Path) -> Self:
        """Links are relative to the notebook, so that JupyterLab opens them."""
        base = Path(os.path.relpath(folder) if folder.anchor == Path.cwd().anchor else folder)
        links = (
            f'<a href="{quote((base / file).as_posix())}">{escape(file)}</a>' for file in files
        )
        where = "" if base == Path("..") else f" in {base}"
        return replace(
            self,
            links=f"<p><small>Saved{escape(where)}: {', '.join(links)}</small></p>",
        )

    def __repr__(self) -> str:
        return self.text

    def _ipython_display_(self) -> None:
        """Three outputs, as GitHub shows no picture that is inside HTML."""
        from IPython.display import display

        if self.png:
            picture, width = _for_screen(self.png)
            display({"image/png": picture}, metadata={"image/png": {"width": width}}, raw=True)
        html = f'<div class="tex2jax_ignore mathjax_ignore">{self.html}</div>'
        display({"text/html": html, "text/plain": self.text}, raw=True)
        if self.links:
            display({"text/html": self.links}, metadata={"poprec": "links"}, raw=True)


def _for_screen(png: Path) -> tuple[str, int]:
    """A small copy of a figure, in base64, and its width at 130 pixels to the inch."""
    with Image.open(png) as image:
        width = min(round(0.43 * image.width), 900)
        small = image.convert("RGB").reduce(2).quantize(128, Image.Quantize.FASTOCTREE)
    small.save(content := io.BytesIO(), "png")
    return b64encode(content.getvalue()).decode(), width
