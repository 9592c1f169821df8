"""Any matplotlib figure as files for a paper."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from poprec.errors import SettingsError
from poprec.files import saving, write_text
from poprec.report import latex, text
from poprec.report.style import PaperFigure, Style, resolve, save_options
from poprec.report.tables import to_csv

FORMATS = ("pdf", "svg", "png")


def export(
    figure: Any,
    table: pd.DataFrame,
    stem: str | Path,
    caption: str,
    style: str | Style = "acm",
    *,
    wide: bool = False,
    label: str = "",
    notes: bool = True,
) -> None:
    """Write stem.pdf, .svg and .png, the table as stem.csv, and a LaTeX snippet as stem.tex.

    `figure` may also be the axes or grid that pandas or seaborn returns. All its text gets the
    style's font. Unless it was drawn on a `canvas`, it also gets the style's size of type, and the
    width of a column or (`wide`) of the page. `label` is for LaTeX, by default the file's name.
    `notes=False` keeps the caption's note only as a comment.
    """
    figure, style = _figure_of(figure), resolve(style)
    own_style = figure.style if isinstance(figure, PaperFigure) else style
    _set_font(figure, own_style)
    if not isinstance(figure, PaperFigure):
        _resize(figure, style, wide)
    with saving(stem) as draft:
        _save(figure, draft, own_style)
        write_text(f"{draft}.csv", to_csv(table))
        label, inches = label or text.key(draft.name), figure.get_size_inches()
        snippet = latex.figure(
            draft.name, inches, caption, _description(figure), label, style, notes
        )
        write_text(f"{draft}.tex", snippet)


def _figure_of(drawing: Any) -> Figure:
    first = np.ravel(drawing)[0] if isinstance(drawing, list | np.ndarray) else drawing
    figure = getattr(first, "figure", None)
    if not isinstance(figure, Figure) or not figure.axes:
        raise SettingsError(
            "There is no plot to export. Pass the figure or axes that you drew on. "
            "After plt.show(), plt.gcf() gives a new, empty figure."
        )
    return figure


def _set_font(figure: Figure, style: Style) -> None:
    rc = style.rc()
    for axes in figure.axes:  # for the ticks that are made later
        axes.tick_params(which="both", labelfontfamily=rc["font.family"])
    for each in figure.findobj(Text):
        each.set(fontfamily=rc["font.family"], math_fontfamily=rc["mathtext.fontset"])


def _resize(figure: Figure, style: Style, wide: bool) -> None:
    from matplotlib import pyplot  # slow to import, and our own figures do without it

    pyplot.close(figure)  # or a notebook would show it a second time
    figure.draw_without_rendering()  # with the user's own settings, as they saw it
    outside = [_outside(figure, way) for way in (0, 1)]
    for axes in figure.axes:
        axes.tick_params(which="both", labelsize=style.font_size)
        axes.title.set_wrap(True)
    for each in figure.findobj(Text):
        each.set_fontsize(style.font_size)
    for each in figure.texts:
        each.set_wrap(each.get_horizontalalignment() == "center" and not each.get_rotation())
    width = style.page if wide else style.column
    height = width * figure.get_figheight() / figure.get_figwidth()
    figure.set_size_inches(width, min(height, style.max_height))
    if not figure.get_constrained_layout():
        figure.set_layout_engine("none")
        for way in (0, 1) * 3:  # the ticks change with the size of their panel
            _make_room(figure, way, *outside[way], style.font_size / 4 / 72)


def _extent(figure: Figure, box: Bbox, way: int) -> np.ndarray:
    """Where a box starts and ends, across (`way` 0) or up (1), as shares of the figure."""
    return np.asarray(box.transformed(figure.transFigure.inverted()))[:, way]


def _outside(figure: Figure, way: int) -> tuple[list[Any], list[Any]]:
    """The figure's own titles and legends that lie before its panels, and those after them."""
    start, end = _extent(figure, Bbox.union([axes.bbox for axes in figure.axes]), way)
    parts = [*figure.texts, *figure.legends]
    middles = {each: _extent(figure, each.get_window_extent(), way).mean() for each in parts}
    parts.sort(key=lambda each: -abs(middles[each] - 0.5))
    return [p for p in parts if middles[p] < start], [p for p in parts if middles[p] > end]


def _make_room(figure: Figure, way: int, before: list[Any], after: list[Any], pad: float) -> None:
    """Widen the margins and gaps to what their text needs, and keep every part in its order.

    matplotlib's tight layout would lay the panels out anew, over a shared colour bar or an inset.
    """
    pad /= figure.get_size_inches()[way]
    limits = [pad, 1 - pad]
    for side, inward, parts in ((0, 1, before), (1, -1, after)):
        for each in parts:
            extent = _extent(figure, each.get_window_extent(), way)
            _shift(figure, each, np.eye(2)[way] * (limits[side] - extent[side]))
            limits[side] += inward * (np.ptp(extent) + pad)

    boxes = {each: np.array(each.get_position(original=True)) for each in figure.axes}
    bands: list[np.ndarray] = []  # of panels that overlap or touch: their extent, and their text's
    for axes in sorted(boxes, key=lambda each: boxes[each][0, way]):
        text = axes.get_tightbbox(for_layout_only=True) or axes.bbox
        ends = np.array([boxes[axes][:, way], _extent(figure, text, way)])
        if bands and ends[0, 0] <= bands[-1][0, 1] + 1e-9:
            both = np.hstack([bands.pop(), ends])
            ends = np.column_stack([both.min(axis=1), both.max(axis=1)])
        bands.append(ends)
    (starts, ends), (text_starts, text_ends) = np.transpose(bands, (1, 2, 0))
    lead, trail = np.maximum(starts - text_starts, 0), np.maximum(text_ends - ends, 0)
    gaps = np.maximum(starts[1:] - ends[:-1], trail[:-1] + pad + lead[1:])
    free = max(limits[1] - trail[-1] - limits[0] - lead[0] - gaps.sum(), 0.1)
    sizes = (ends - starts) * free / (ends - starts).sum()
    steps = np.column_stack([np.r_[limits[0] + lead[0], gaps], sizes])
    for axes, box in boxes.items():
        box[:, way] = np.interp(box[:, way], np.column_stack([starts, ends]).flat, steps.cumsum())
        axes.set_position(Bbox(box))


def _shift(figure: Figure, part: Text | Legend, by: np.ndarray) -> None:
    if isinstance(part, Text):
        part.set_position(tuple(by + part.get_position()))
    else:
        corner = figure.transFigure.inverted().transform(part.get_window_extent().p0)
        part.set_bbox_to_anchor(None)
        part.set_loc(tuple(by + corner))


def _save(figure: Figure, stem: str | Path, style: Style) -> None:
    engine = figure.get_layout_engine()
    with style.applied():
        # Laid out once rather than for each file, which halves the time.
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            for kind in FORMATS:
                figure.savefig(f"{stem}.{kind}", **save_options(kind))
        finally:
            figure.set_layout_engine(engine)


def _description(figure: Figure) -> str:
    """What ACM asks for on behalf of readers who cannot see the figure."""
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    parts = {
        "Vertical axis": [figure.get_supylabel(), *(axes.get_ylabel() for axes in figure.axes)],
        "Horizontal axis": [figure.get_supxlabel(), *(axes.get_xlabel() for axes in figure.axes)],
        "Panels": [axes.get_title("left") or axes.get_title() for axes in figure.axes],
        "Series": [entry.get_text() for legend in legends for entry in legend.get_texts()],
    }
    said = (
        f"{part}: {'; '.join(dict.fromkeys(filter(None, names)))}."
        for part, names in parts.items()
        if any(names)
    )
    return " ".join(["A chart.", *said]).replace(r"\$", "$")
