"""One look for every figure, at the final size of each publisher's page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from poprec.errors import SettingsError

# Okabe and Ito's colours, which stay apart for colour-blind readers. Each series also has its own
# marker and dash, for greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "x", "D", "v", "P")
DASHES = ("-", "--", "-.", ":")

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Style:
    """Widths in inches, type in points. The fonts ship with matplotlib, so they never vary."""

    column: float
    page: float
    font_size: float
    font: str = "STIXGeneral"
    max_height: float = 7.2

    def rc(self) -> dict[str, Any]:
        size, weight = self.font_size, self.font_size / 8
        return {
            "font.family": [self.font, "DejaVu Sans"],
            "font.size": size,
            "axes.titlesize": size,
            "axes.titlelocation": "left",
            "axes.titleweight": "bold",
            "axes.titlepad": size / 2,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.linewidth": 0.6 * weight,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.formatter.useoffset": False,
            "axes.formatter.limits": (-9, 9),
            "figure.labelsize": size,
            "figure.constrained_layout.h_pad": 0.04 * weight,
            "figure.constrained_layout.w_pad": 0.04 * weight,
            "grid.color": "#E6E6E6",
            "grid.linewidth": 0.5 * weight,
            "hatch.linewidth": 0.6 * weight,
            "lines.linewidth": 1.0 * weight,
            "lines.markersize": 3.2 * weight,
            "lines.markeredgewidth": 0.8 * weight,
            "legend.frameon": False,
            "legend.columnspacing": 1.2,
            "legend.handletextpad": 0.5,
            "legend.borderaxespad": 0.1,
        }


STYLES = {
    "acm": Style(column=3.33, page=7.0, font_size=8),
    "ieee": Style(column=3.5, page=7.16, font_size=8),
    "springer": Style(column=4.8, page=4.8, font_size=8, max_height=6.4),
    "slides": Style(column=12.0, page=12.0, font_size=14, font="DejaVu Sans", max_height=6.6),
}


class PaperFigure(Figure):
    """A figure that saves with TrueType fonts and no date, and shows in a notebook by itself."""

    def savefig(self, fname: Any, **options: Any) -> None:  # type: ignore[override]
        kind = options.get("format") or Path(str(fname)).suffix[1:]
        with matplotlib.rc_context(
            {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "poprec"}
        ):
            options = {"dpi": 300, "metadata": _UNDATED.get(kind), **options}
            super().savefig(fname, **options)

    def png(self, dpi: float) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=dpi)
        return buffer.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        width = min(round(130 * self.get_figwidth()), 900)
        return self.png(2 * width / self.get_figwidth()), {"width": width}


def resolve(style: str | Style) -> Style:
    if not isinstance(style, Style) and style not in STYLES:
        raise SettingsError(f"Unknown style {style!r}; choose from {', '.join(STYLES)}.")
    return style if isinstance(style, Style) else STYLES[style]


@contextmanager
def canvas(style: str | Style, lines: float, wide: bool = False) -> Iterator[PaperFigure]:
    """A figure one column or one page wide, and as high as so many lines of type."""
    style = resolve(style)
    height = min(lines * 1.2 * style.font_size / 72, style.max_height)
    with matplotlib.style.context(["default", style.rc()]):
        yield PaperFigure((style.page if wide else style.column, height), layout="constrained")


def series(index: int) -> dict[str, Any]:
    """The colour, marker and dash of a figure's `index`-th line."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }
