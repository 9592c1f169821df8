"""Tables and figures as LaTeX that needs only booktabs and graphicx."""

from collections.abc import Iterator

import numpy as np

from poprec.report import text
from poprec.report.fonts import width_of
from poprec.report.layout import GAP, LINE, Block, Cell, Column, Grid, narrowed
from poprec.report.style import STYLES, Style

_POINTS = 8
"""The type of tables and notes, which is never scaled."""
_TYPE = rf"\fontsize{{{_POINTS}}}{{{LINE * _POINTS:g}}}\selectfont"
_EM = _POINTS / 72.27  # inches
_FRAME = (4.2 / _EM, 2.95 / _EM)  # what both of beamer's usual shapes have below a title
_MOST_NOTE_WORDS = 250


def room(style: Style) -> tuple[float, float]:
    """The width and height of the text on a style's page, in em."""
    return _FRAME if style.beamer else (style.page / _EM, (style.max_height + 1.1) / _EM)


def table(
    grids: list[Grid], caption: str, remark: str, label: str, style: Style, notes: bool = True
) -> str:
    """A float for each page of each grid. The last has the note, which ends with the `remark`."""
    (caption, note), (width, height) = text.caption_and_note(caption), room(style)
    if not (wide := style.beamer or max(grid.width for grid in grids) > style.column / _EM):
        width = style.column / _EM
    printed, unprinted = text.sentences_within(note, 0 if style.beamer else _MOST_NOTE_WORDS)
    printed = f"{printed} {remark}".strip()
    if not notes:
        printed, unprinted = "", f"{note} {remark}".strip()
    height -= _height(caption, width, style) + _height(printed, width)
    grids = [part for grid in grids for part in narrowed(grid, width, height)]
    parts = [(grid, blocks) for grid in grids for blocks in grid.pages(height)]

    lines = [r"% Needs \usepackage{booktabs}. " + _made_for(style)]
    again = "Continued." if style.beamer else rf"Table~\ref{{tab:{label}}}, continued."
    for number, (grid, blocks) in enumerate(parts, 1):
        first = rf"\caption{{{_caption(caption, style)}}}\label{{tab:{label}}}"
        body = [first if number == 1 else rf"\caption{{{again}}}", *_tabular(grid, blocks, width)]
        if number == len(parts):
            body += _note(printed, unprinted)
        lines += [r"\framebreak"] if style.beamer and number > 1 else []
        lines += _float("table", wide, body, style)
    return "\n".join([*lines, ""])


def figure(
    name: str,
    inches: np.ndarray,
    caption: str,
    description: str,
    label: str,
    style: Style,
    notes: bool = True,
) -> str:
    """A float for name.pdf, which has that size. Its note takes what is left of the page."""
    (caption, note), (width, height) = text.caption_and_note(caption), room(style)
    if not (wide := inches[0] > style.column + 0.01) and not style.beamer:
        width = style.column / _EM
    left = height - inches[1] / _EM - _height(caption, width, style)
    has_note = note and notes and not style.beamer
    words = len(note.split()) * left / _height(note, width) if has_note else 0
    size, box = "", r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    if style.beamer:  # The figure takes some of the margins, so that its type keeps 7 pt.
        tallest = max(165, 72.27 * inches[1] * 7.1 / style.font_size)
        size = rf"[width=1.12\linewidth,height={tallest:.0f}pt,keepaspectratio]"
        box = r"\makebox[\linewidth]{%"
    beside = rf"\CurrentFilePath/{name}.pdf"
    body = [
        r"\providecommand{\CurrentFilePath}{.}% The PDF beside this file comes before a namesake.",
        box,
        rf"\IfFileExists{{{beside}}}{{\includegraphics{size}{{{beside}}}}}"
        rf"{{\includegraphics{size}{{{name}.pdf}}}}}}",
        rf"\caption{{{_caption(caption, style)}}}\label{{fig:{label}}}",
        *_note(*text.sentences_within(note, min(int(words), _MOST_NOTE_WORDS))),
    ]
    if style == STYLES["acm"]:
        body.append(r"\providecommand{\Description}[1]{}")
        body.append(rf"\Description{{{text.latex(description)}}}")
    needs = r"% Needs \usepackage{graphicx}. " + _made_for(style)
    return "\n".join([needs, *_float("figure", wide, body, style), ""])


def _made_for(style: Style) -> str:
    if style.beamer:
        return r"Input it in \begin{frame}[allowframebreaks]."
    return f"It fits text {style.page:g} in wide. For another page, export it in another style."


def _float(kind: str, wide: bool, body: list[str], style: Style) -> list[str]:
    name = f"{kind}*" if wide and style.page > style.column else kind
    lines = [rf"\begin{{{name}}}[tbp]", r"\centering", *body, rf"\end{{{name}}}"]
    if style.beamer:  # in a box, or a frame could break before the caption
        tight = r"\abovecaptionskip=3pt \belowcaptionskip=3pt"
        return [rf"\begin{{minipage}}{{\linewidth}}{tight}", *lines, r"\end{minipage}\par"]
    # beamer has no starred floats, and a paper's files often end up in a talk.
    plain = rf"\newenvironment{{{name}}}{{\{kind}}}{{\end{kind}}}"
    return [rf"\ifcsname {name}\endcsname\else{plain}\fi"] * (name != kind) + lines


def _caption(caption: str, style: Style) -> str:
    return (r"\scriptsize " if style.beamer else "") + text.latex(caption)


def _note(printed: str, unprinted: str) -> list[str]:
    """What the page has no room for stays in the file, as a comment."""
    note = rf"\par\smallskip\parbox{{\linewidth}}{{{_TYPE}\raggedright {text.latex(printed)}}}"
    return [note] * bool(printed) + [f"% {text.latex(unprinted)}"] * bool(unprinted)


def _height(words: str, width: float, caption_in: Style | None = None) -> float:
    """Of a paragraph with the space around it. A paper's caption may be bold, and larger."""
    scale = 1.3 if caption_in and not caption_in.beamer else 1
    lines = 1.1 * scale * width_of(words) / width
    return scale * LINE * (lines + (2.5 if scale > 1 else 0.7)) if words else 0


def _tabular(grid: Grid, blocks: list[Block], width: float) -> Iterator[str]:
    columns = grid.printed
    is_wide = grid.width + GAP * len(columns) > 0.8 * width  # then it is spread over the line
    name = "tabular*" if is_wide else "tabular"
    spread = r"{\linewidth}{@{\extracolsep{\fill}}" if is_wide else "{@{}"
    yield rf"{_TYPE}\setlength{{\tabcolsep}}{{{_POINTS * GAP / (1 + is_wide):g}pt}}"
    if any(column.is_marked for column in columns):
        yield r"\def\sig#1{\makebox[0.8em][l]{$#1$}}% A mark, or its space, so that digits align."
    yield rf"\begin{{{name}}}{spread}{''.join(map(_side, columns))}@{{}}}}"
    yield r"\toprule"
    if len(grid.spans) > 1:
        above, rules, end = [], "", 0
        for dataset, run in grid.spans:
            above.append(rf"\multicolumn{{{len(run)}}}{{c}}{{{text.latex(dataset)}}}")
            rules += rf"\cmidrule(lr){{{end + 1}-{end + len(run)}}}" if dataset else ""
            end += len(run)
        yield " & ".join(above) + rf" \\ {rules}"
    yield " & ".join(_lines(grid.heading(each), "b", _side(each)) for each in columns) + r" \\"
    for names, rows in blocks:
        yield r"\midrule"
        if grid.titled and names:
            title = text.latex(", ".join(name.text for name in names))
            yield rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{\itshape {title}}} \\"
        beside = () if grid.titled else names
        for row in rows:
            cells = zip((*beside, *row), columns, strict=True)
            yield " & ".join(_cell(grid, cell, column) for cell, column in cells) + r" \\"
            beside = (Cell(""),) * len(beside)
    yield r"\bottomrule"
    yield rf"\end{{{name}}}"


def _side(column: Column) -> str:
    return "l" if column.is_text else "r"


def _cell(grid: Grid, cell: Cell, column: Column) -> str:
    body = _lines(grid.lines(cell), "t", _side(column))
    mark = rf"\sig{{{cell.mark.replace('−', '-')}}}" if column.is_marked else ""
    return (rf"\textbf{{{body}}}" if cell.bold else body) + mark


def _lines(lines: list[str], level_with: str, side: str) -> str:
    body = r"\\".join(map(text.latex, lines))
    start = rf"\begin{{tabular}}[{level_with}]{{@{{}}{side}@{{}}}}"
    return rf"{start}{body}\end{{tabular}}" if len(lines) > 1 else body
