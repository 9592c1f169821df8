"""Tables as CSV, Markdown, LaTeX and HTML."""

import html
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.metrics import ITEM_GROUP_METRICS, METRICS
from poprec.files import saving, write_text
from poprec.report import latex, text
from poprec.report.layout import Cell, Column, Grid
from poprec.report.style import Style, resolve

HEADINGS = {"mae": "MAE", "rmse": "RMSE", "dpi": "DPI", "ips": "IPS"}
HEADINGS |= {"p_value": "p", "p_adjusted": "adjusted p"}
"""Of what is no metric."""

_SCREEN = 58  # em of a notebook's output on a small laptop
_LEFT_OUT = "The ± intervals are left out, so that the table fits. The CSV file has them."


class Choices(TypedDict, total=False):
    style: str | Style
    digits: int | None
    """Decimals, for all but counts. By default they suit each column's values."""
    intervals: bool | None
    """Whether to print the ±. By default it is printed where it fits."""
    notes: bool
    """False leaves out the note below the table, which stays in the file as a comment."""


@dataclass
class Table:
    """Formatted cells with a caption. `data` is the tidy table behind them."""

    data: pd.DataFrame
    cells: pd.DataFrame = field(repr=False)
    """A column that is named by a pair belongs to the dataset that is the first of the two."""
    caption: str
    """With its note: see `text.caption_and_note`."""
    style: str | Style = "acm"
    digits: int | None = None
    intervals: bool | None = None
    notes: bool = True

    @classmethod
    def of(cls, data: pd.DataFrame, caption: str = "") -> Self:
        data = tidy(data)
        return cls(data, pd.DataFrame({name: _formatted(data[name]) for name in data}), caption)

    def to_csv(self) -> str:
        return to_csv(self.data)

    def to_markdown(self) -> str:
        paragraphs = []
        for grid in self._grids():
            header, *rows = _rows(grid, text.markdown, "**{}**", "<sup>{}</sup>")
            rule = ["---" if column.is_text else "---:" for column in grid.columns]
            paragraphs.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
        caption, note = map(text.markdown, text.caption_and_note(self.caption))
        paragraphs += [caption, note if self.notes or not note else f"<!-- {note} -->"]
        return "\n\n".join(filter(None, paragraphs)) + "\n"

    def to_latex(self, label: str = "table", **choices: Unpack[Choices]) -> str:
        """A booktabs table in 8 pt that fits the page of its `style`.

        If the datasets do not fit side by side, they are stacked. Next the ± is left out, unless
        `intervals` is True. Then long names are wrapped, and last the table is split.
        """
        table = replace(self, **choices)
        width, _ = latex.room(style := resolve(table.style))
        tried = (True, False) if table.intervals is None else (table.intervals,)
        for intervals, stacked in product(tried, (False, True)):
            grids = replace(table, intervals=intervals)._grids(stacked)
            if all(grid.width <= width for grid in grids):
                break
        remark = _LEFT_OUT if table._has_intervals() and not intervals else ""
        return latex.table(grids, self.caption, remark, label, style, table.notes)

    def to_html(self) -> str:
        grids = self._grids()
        if any(grid.width > _SCREEN for grid in grids):
            grids = self._grids(stacked=True)
        # A browser wraps the text, and puts an interval below its value where it must.
        width = _SCREEN * (1.6 if self._has_intervals() else 1)
        parts = (part for grid in grids for part in replace(grid, letters=20).split(width))
        caption, note = text.html(self.caption)
        return f'{caption}<div style="overflow-x:auto">{"".join(map(_html, parts))}</div>{note}'

    def save(self, stem: str | Path, label: str = "", **choices: Unpack[Choices]) -> None:
        """Write stem.csv, stem.md and stem.tex, whose label is tab:`label` or else tab:stem.

        An earlier table of that name moves to earlier/. Any other file in the way is refused.
        """
        table = replace(self, **choices)
        with saving(stem) as draft:
            write_text(f"{draft}.csv", table.to_csv())
            write_text(f"{draft}.md", table.to_markdown())
            write_text(f"{draft}.tex", table.to_latex(label or text.key(draft.name)))

    def __repr__(self) -> str:
        tables = (_rows(grid, str, "{}", "{}") for grid in self._grids())
        shown = [pd.DataFrame(rows, columns=head).to_string(index=False) for head, *rows in tables]
        return "\n".join([*shown, *filter(None, text.caption_and_note(self.caption))])

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html()}</div>'

    def _has_intervals(self) -> bool:
        cells = self.cells.to_numpy().flat
        return self.intervals is not False and any(cell.margin is not None for cell in cells)

    def _grids(self, stacked: bool = False) -> list[Grid]:
        """One, unless some rows share no column with those above them."""
        digits, intervals = self.digits, self.intervals is not False
        if digits is not None and digits not in range(1, 16):
            raise SettingsError(f"digits is the number of decimals, from 1 to 15, not {digits!r}.")

        def shown(cell: Cell) -> Cell:
            decimals = cell.decimals if digits is None or not cell.decimals else int(digits)
            return replace(cell, decimals=decimals, margin=cell.margin if intervals else None)

        def column(name: str | tuple[str, str], cells: pd.Series) -> Column:
            above, own = name if isinstance(name, tuple) else ("", name)
            return Column(heading(own), list(map(shown, cells)), name in texts, above)

        texts = list(self.data.select_dtypes(exclude="number"))
        cells = (_stacked(self.cells) if stacked else self.cells).reset_index(drop=True)
        filled = cells.map(lambda cell: cell.value != "").astype(bool)
        numbers = filled[[name for name in cells if name not in texts]]
        is_apart = numbers.any(axis=1) & ~(numbers & numbers.shift(fill_value=True)).any(axis=1)
        if not is_apart.any():
            return [Grid([column(*each) for each in cells.items()])]
        parts = (rows for _, rows in cells.groupby(is_apart.cumsum()))
        used = (rows.loc[:, filled.loc[rows.index].any()] for rows in parts)
        return [Grid([column(*each) for each in rows.items()]) for rows in used]


def _stacked(cells: pd.DataFrame) -> pd.DataFrame:
    """With each dataset's columns below those of the one before."""
    labels, blocks = [name for name in cells if isinstance(name, str)], []
    for dataset in dict.fromkeys(name[0] for name in cells if name not in labels):
        own = {name[1]: cells[name] for name in cells if name not in labels and name[0] == dataset}
        block = pd.DataFrame({"dataset": Cell(dataset)} | dict(cells[labels].items()) | own)
        blocks.append(block[(block[list(own)] != Cell("")).any(axis=1)])
    if not blocks:
        return cells
    return pd.concat(blocks).map(lambda cell: cell if isinstance(cell, Cell) else Cell("–"))


def _rows(grid: Grid, escape: Callable[[str], str], bold: str, mark: str) -> list[list[str]]:
    """The header and the body."""

    def render(cell: Cell) -> str:
        body = bold.format(escape(cell.text)) if cell.bold else escape(cell.text)
        return body + (mark.format(escape(cell.mark)) if cell.mark else "")

    header = [f"{each.above}: " * bool(each.above) + each.heading for each in grid.columns]
    body = zip(*(map(render, column.cells) for column in grid.columns), strict=True)
    return [list(map(escape, header)), *map(list, body)]


def _html(grid: Grid) -> str:
    def line(tag: str, row: list[str]) -> str:
        return "".join(
            f'<{tag} style="text-align:{"left" if column.is_text else "right"}">{cell}</{tag}>'
            for cell, column in zip(row, grid.columns, strict=True)
        )

    _, *rows = _rows(grid, html.escape, "<b>{}</b>", "<sup>{}</sup>")
    above = "".join(
        f'<th colspan="{len(run)}" style="text-align:center">{html.escape(name)}</th>'
        for name, run in grid.spans
    )
    head = [above] if len(grid.spans) > 1 else []
    head.append(line("th", [html.escape(column.heading) for column in grid.columns]))
    body = [line("td", row).replace("± ", "±&nbsp;") for row in rows]
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in head + body)}</table>"


def tidy(data: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Plain columns with text for names. An index that says anything becomes columns too."""
    table = pd.DataFrame(data)
    is_row_numbers = table.index.names == [None] and table.index.dtype.kind == "i"
    names = [
        " ".join(map(str, filter(None, each))) if isinstance(each, tuple) else str(each)
        for each in table
    ]
    table = table.set_axis(names, axis=1)
    return table.reset_index(drop=is_row_numbers or set(table.index.names) <= set(names))


def heading(name: str) -> str:
    known = HEADINGS | {key: each.heading for key, each in (METRICS | ITEM_GROUP_METRICS).items()}
    return known.get(name) or " ".join(known.get(word, word) for word in name.split("_"))


def decimals_for(name: object, largest: float, small: float) -> int:
    """For a column whose `largest` value is known. Below `small` it gets more, up to six."""
    if largest >= 20:
        return 2 if name == "popularity_lift" else 1  # some methods' lift is near 0
    if not 1e-12 < largest < small:
        return 3
    return min(max(4, 1 - math.floor(math.log10(largest))), 6)


def to_csv(data: pd.DataFrame) -> str:
    data = tidy(data)
    safe = data.assign(**data.select_dtypes(exclude="number").astype(object).map(text.spreadsheet))
    safe = safe.rename(columns=text.spreadsheet)
    return str(safe.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def _formatted(column: pd.Series) -> pd.Series:
    def shown(value: Any) -> Cell:
        if pd.isna(value):
            return Cell("–")
        if isinstance(value, bool | np.bool_):
            return Cell("yes" if value else "no")
        if column.name in ("p_value", "p_adjusted"):
            return Cell("< 0.001" if value < 0.001 else f"{value:.3f}")
        return Cell(value, decimals=decimals) if column.dtype.kind in "iuf" else Cell(str(value))

    decimals = 0
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        decimals = decimals_for(column.name, column.abs().max(), 0.5)
    return pd.Series(list(map(shown, column)), index=column.index, dtype=object)
