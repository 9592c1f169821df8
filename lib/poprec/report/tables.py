"""Tables as CSV, Markdown, LaTeX and HTML."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from poprec.files import write_text
from poprec.report import text

HEADINGS = {
    "ndcg": "nDCG",
    "map": "MAP",
    "mrr": "MRR",
    "mae": "MAE",
    "rmse": "RMSE",
    "arp": "ARP",
    "aplt": "APLT",
    "gini": "Gini",
    "p_adjusted": "adjusted p",
}


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    mark: str = ""
    """A significance mark, "+" or "−", set as a superscript."""


@dataclass
class Table:
    """Formatted cells with a caption. `data` is the tidy table behind them."""

    data: pd.DataFrame
    cells: pd.DataFrame = field(repr=False)
    caption: str

    @classmethod
    def of(cls, data: pd.DataFrame, caption: str = "") -> Self:
        return cls(data, data.apply(_formatted), caption)

    def to_csv(self) -> str:
        return to_csv(self.data)

    def to_markdown(self) -> str:
        header, *rows = self._rows(text.markdown, "**{}**", "<sup>{}</sup>")
        rule = ["---" if left else "---:" for left in self._left_aligned()]
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([*lines, "", text.markdown(self.caption), ""])

    def to_latex(self, label: str = "table") -> str:
        """A booktabs table, shrunk (with graphicx) if it is wider than the text."""
        header, *rows = (
            " & ".join(row) + r" \\"
            for row in self._rows(text.latex, r"\textbf{{{}}}", r"\textsuperscript{{{}}}")
        )
        columns = "".join("l" if left else "r" for left in self._left_aligned())
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}[tb]",
            r"\centering\small",
            rf"\caption{{{text.latex(self.caption)}}}\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join([*lines, ""])

    def to_html(self) -> str:
        sides = ["left" if left else "right" for left in self._left_aligned()]
        rows = [
            "".join(
                f'<{tag} style="text-align:{side}">{cell}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            for at, row in enumerate(self._rows(html.escape, "<b>{}</b>", "<sup>{}</sup>"))
            for tag in ["td" if at else "th"]
        ]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<p>{html.escape(self.caption)}</p><table>{body}</table>"

    def save(self, stem: str | Path) -> None:
        """Write stem.csv, stem.md and stem.tex."""
        write_text(f"{stem}.csv", self.to_csv())
        write_text(f"{stem}.md", self.to_markdown())
        write_text(f"{stem}.tex", self.to_latex(text.key(Path(stem).name)))

    def __repr__(self) -> str:
        header, *rows = self._rows(str, "{}", "{}")
        return f"{pd.DataFrame(rows, columns=header).to_string(index=False)}\n{self.caption}"

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html()}</div>'

    def _left_aligned(self) -> list[bool]:
        numeric = self.data.select_dtypes("number")
        return [name in self.data and name not in numeric for name in self.cells]

    def _rows(self, escape: Callable[[str], str], bold: str, mark: str) -> list[list[str]]:
        def render(cell: Cell) -> str:
            body = bold.format(escape(cell.text)) if cell.bold else escape(cell.text)
            return body + (mark.format(escape(cell.mark)) if cell.mark else "")

        body = [[render(cell) for cell in row] for row in self.cells.itertuples(index=False)]
        return [[escape(heading(name)) for name in self.cells], *body]


def heading(name: str) -> str:
    return HEADINGS.get(name) or " ".join(HEADINGS.get(word, word) for word in name.split("_"))


def to_csv(data: pd.DataFrame) -> str:
    safe = data.assign(**data.select_dtypes(exclude="number").astype(object).map(text.spreadsheet))
    return str(safe.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def _formatted(column: pd.Series) -> pd.Series:
    def shown(value: Any) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if column.name == "p_adjusted":
            return "< 0.001" if value < 0.001 else f"{value:.3f}"
        if column.dtype.kind in "iuf":
            return f"{value:,.{decimals}f}"
        return str(value)

    decimals = 0
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        largest = column.abs().max()
        decimals = 1 if largest >= 20 else 3 if largest >= 0.5 else 4
    return pd.Series([Cell(shown(value)) for value in column], index=column.index, dtype=object)
