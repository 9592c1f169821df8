"""The explorer's lists as HTML. Titles are escaped, and kept from MathJax."""

from html import escape
from typing import Any

import pandas as pd

# Colours are the notebook's own or translucent, so that they suit a dark theme too.
STYLE = """<style>
.poprec { max-width: 1200px; }
.poprec .widget-html-content { min-width: 0; line-height: 18px; font-size: 12px; }
.poprec .widget-tab-contents { padding: 4px 6px !important; }
.poprec table { width: 100%; table-layout: fixed; border-collapse: collapse; font-size: 12px; }
.poprec th, .poprec td { padding: 0 3px; line-height: 17px; text-align: right; white-space: nowrap;
    overflow: hidden; text-overflow: ellipsis; border-bottom: 1px solid rgba(128, 128, 128, .2); }
.poprec td .title, .poprec th:nth-child(2) { text-align: left; }
.poprec .hit { background: rgba(0, 158, 115, .25); }
.poprec .head, .poprec .tail { padding: 0 3px; border-radius: 3px; font-size: 11px; }
.poprec .head { opacity: .65; }
.poprec .tail { background: rgba(230, 159, 0, .45); }
.poprec .one-line, .poprec h4, .poprec summary, .poprec .title > :first-child {
    white-space: pre; overflow: hidden; text-overflow: ellipsis; }
.poprec .title, .poprec .item { display: flex; min-width: 0; white-space: pre; }
.poprec h4 { margin: 0; font-size: 13px; line-height: 20px; }
.poprec h4 small { font-weight: normal; font-size: 12px; }
.poprec summary { cursor: pointer; line-height: 28px; }
.poprec pre { font-size: 12px; line-height: 16px; margin: 0; padding: 6px; white-space: pre-wrap;
    background: rgba(128, 128, 128, .12); user-select: all; }
.poprec .problem { background: rgba(213, 94, 0, .3); padding: 1px 4px; }
.poprec .notice { background: rgba(86, 180, 233, .3); padding: 1px 4px; }
.poprec .key { margin-right: 10px; white-space: nowrap; font-size: 11px; }
.poprec .key svg { vertical-align: middle; }
.poprec svg text { fill: currentColor; font-size: 11px; }
.poprec .widget-label { width: auto; margin: 0 4px 0 8px; }
.poprec-others .item { align-items: baseline; position: relative; top: 8px; height: 23px; }
.poprec .widget-hslider .slider-container { min-width: 30px; margin: 0 7px; }
.poprec .widget-text input { padding: 0 4px; }
.poprec-row { height: 23px; flex: none; align-items: center; overflow: hidden; }
.poprec-row > * { margin: 0; flex: none; }
.poprec-row > .widget-html { flex: 1 1 0; min-width: 0; margin-right: 4px; }
.poprec-row .widget-toggle-buttons > div { display: flex; }
.poprec-row button.widget-toggle-button { width: auto; min-width: 26px; height: 20px;
    line-height: 20px; margin: 0 1px; padding: 0 4px; font-size: 12px; }
.poprec-row button.widget-toggle-button.mod-active { background: #0072B2; color: white; }
.poprec .poprec-small button { height: 18px; line-height: 18px; margin: 0 1px; font-size: 12px; }
.poprec-reading { opacity: .7; }
.poprec .poprec-working { position: absolute; top: 40%; left: 46%; visibility: hidden; }
.poprec-waiting .poprec-working { visibility: visible; transition: visibility 0s .4s; }
.poprec-waiting .widget-tab-contents { opacity: .15; transition: opacity 0s .4s; }
</style>"""


def text(value: object, kind: str = "") -> str:
    return f'<span class="tex2jax_ignore mathjax_ignore {kind}">{escape(str(value))}</span>'


def heading(name: str, aside: str = "") -> str:
    return f"<h4>{text(name)} <small>{text(aside)}</small></h4>"


def part(row: dict[str, Any]) -> str:
    return f'<span class="{row["part"]}" title="{row["ratings"]:,} ratings">{row["part"]}</span>'


def title(row: dict[str, Any]) -> str:
    """A title that does not fit is cut before its end, where those of a series differ."""
    parts = text(row["title"][:-6]) + text(row["title"][-6:])
    return f'<div class="title" title="{escape(row["title"])}">{parts}</div>'


def item_lines(*rows: dict[str, Any]) -> str:
    return "".join(f'<div class="item">{part(row)} {title(row)}</div>' for row in rows)


def table(items: pd.DataFrame, columns: dict[str, list[str]]) -> str:
    """Numbered titles with their part, and further columns by their headings."""
    widths = {"#": 20, "Title": 0, "": 34} | {name: 8 * len(name) + 7 for name in columns}
    lines = ["".join(f'<th width="{px or ""}">{text(name)}</th>' for name, px in widths.items())]
    for at, row in enumerate(items.to_dict("records")):
        cells = [str(at + 1), title(row), part(row), *(each[at] for each in columns.values())]
        hit = ' class="hit" title="In the test set"' if pd.notna(row.get("test_rating")) else ""
        lines.append(f"<tr{hit}><td>{'</td><td>'.join(cells)}</td></tr>")
    return f"<table>{''.join(lines)}</table>"


def base_list(rows: pd.DataFrame, implicit: bool) -> str:
    largest = rows["score"].abs().max()
    form = "{:.0f}" if largest >= 100 else "{:.2f}" if largest >= 1 else "{:.3f}"
    return table(rows, {"Score": _cells(rows["score"], form)} | _test(rows, implicit))


def new_list(rows: pd.DataFrame, implicit: bool) -> str:
    places = rows["base_rank"] - rows["rank"]
    columns = {"Move": [f"▲{n:.0f}" if n > 0 else f"▼{-n:.0f}" if n < 0 else "" for n in places]}
    for at, term in enumerate(rows.filter(regex="_term$").columns[:2]):
        name = "DPI" if term == "dpi_term" else term.removesuffix("_term").capitalize()
        columns["+ " * at + name] = _cells(rows[term], "{:.3f}")
    return table(rows, columns | _test(rows, implicit))


def status(message: str, kind: str) -> str:
    """Only a problem or several notices may take more lines, as that moves every button below."""
    lines = "" if kind == "problem" or "\n" in message else "one-line"
    return f'<div class="{lines}" title="{escape(message)}">{text(message, kind)}</div>'


def history(rows: pd.DataFrame, implicit: bool) -> str:
    best = rows.head(30)
    count = f"{len(rows):,} {'item' if implicit else 'rating'}{'' if len(rows) == 1 else 's'}"
    tail = (rows["part"] == "tail").mean()
    summary = f"{count}, {tail:.0%} in the tail: {'; '.join(best['title'].head(5))}"
    columns = {} if implicit else {"Rating": _cells(best["rating"], "{:g}")}
    more = f"and {len(rows) - len(best):,} more" if len(rows) > len(best) else ""
    return f"<details><summary>{text(summary)}</summary>{table(best, columns)}{more}</details>"


def _test(rows: pd.DataFrame, implicit: bool) -> dict[str, list[str]]:
    return {"Test": _cells(rows["test_rating"], "✓" if implicit else "{:g}")}


def _cells(values: pd.Series, form: str) -> list[str]:
    return ["" if pd.isna(value) else form.format(value) for value in values]
