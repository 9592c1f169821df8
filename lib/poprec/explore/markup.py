"""The explorer's lists as HTML. Titles are escaped, and kept from MathJax."""

from collections.abc import Mapping
from html import escape
from typing import Any

import ipywidgets as widgets
import pandas as pd

STYLE = """<style>
.poprec table { width: 100%; table-layout: fixed; border-collapse: collapse; font-size: 12px; }
.poprec th, .poprec td { padding: 0 4px; line-height: 22px; text-align: right; white-space: nowrap;
    overflow: hidden; text-overflow: ellipsis; border-bottom: 1px solid rgba(128, 128, 128, .2); }
.poprec .text { text-align: left; }
.poprec tr.hit { background: rgba(0, 158, 115, .2); font-weight: bold; }
.poprec .one-line { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
.poprec .widget-html-content { min-width: 0; }
.poprec h4 { margin: 8px 0 0; font-size: 14px; }
</style>"""


def text(value: object) -> str:
    return f'<span class="tex2jax_ignore mathjax_ignore">{escape(str(value))}</span>'


def table(heading: str, rows: pd.DataFrame, columns: Mapping[str, tuple[str, str, int]]) -> str:
    """`columns` gives each column's heading, format, and width in pixels (0 for text)."""

    def cell(tag: str, content: str, width: int) -> str:
        look = f'style="width:{width}px"' if width else f'class="text" title="{escape(content)}"'
        return f"<{tag} {look}>{text(content)}</{tag}>"

    def line(row: dict[str, Any]) -> str:
        cells = (
            cell("td", "" if pd.isna(row[name]) else form.format(row[name]), width)
            for name, (_, form, width) in columns.items()
        )
        return (
            f'<tr class="{"hit" if pd.notna(row.get("test_rating")) else ""}">{"".join(cells)}</tr>'
        )

    header = "".join(cell("th", name, width) for name, _, width in columns.values())
    body = "".join(map(line, rows.to_dict("records")))
    return f"<h4>{text(heading)}</h4><table><tr>{header}</tr>{body}</table>"


def moves(rows: pd.DataFrame) -> pd.DataFrame:
    """Add how far each item stands above or below its place under SVD++."""
    places = rows["svdpp_rank"] - rows["rank"]
    return rows.assign(move=[f"▲{n}" if n > 0 else f"▼{-n}" if n else "" for n in places])


def pane(name: str, share: int = 1) -> widgets.HTML:
    html = widgets.HTML(layout={"flex": f"{share} 1 0", "min_width": "0", "margin": "0 8px 0 0"})
    return html.add_class(f"poprec-{name}")
