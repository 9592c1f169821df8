"""One look for every figure, at the final size of each publisher's page."""

import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

from poprec.errors import SettingsError
from poprec.report.fonts import fallbacks

# Okabe and Ito's colours, which stay apart for colour-blind readers. Each series also has its own
# marker and dash, for greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "X", "D", "v", "P", "<", ">", "p", "*", "h", "d")
DASHES = ("-", "--", "-.", ":")
GREY = "#777777"
HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markeredgewidth": None}

# Methods that seldom meet in a figure share a colour. Past Okabe and Ito's, most are Paul Tol's.
_METHODS_BY_COLOUR = {
    "#0072B2": ("svd++",),
    "#D55E00": ("pbsvd++",),
    "#009E73": ("pbsvd++ no pool", "rp3beta"),
    "#000000": ("toppop",),
    "#CC79A7": ("calibrated", "personalpopularity", "calibratedpopularity"),
    "#E69F00": ("bpr", "balanced", "balancedreranker"),
    "#56B4E9": ("itemknn", "mahout svd++"),
    "#6F4CC3": ("ease binary", "ease", "ease ratings", "ease centred", "ease liked"),
    "#882255": ("ials", "topdpi"),
    "#999933": ("userknn", "movieavg"),
    "#117733": ("xquad",),
    "#8C510A": ("puresvd", "trending"),
    "#999999": ("random",),
    "#EE3377": ("discounted",),
    "#1F78D1": ("lightgcn",),
    "#332288": ("ips",),
    "#44AA99": ("pd",),
    "#AA4499": ("macr",),
    "#66A61E": ("sampledsoftmax",),
}
_METHODS = {name: colour for colour, names in _METHODS_BY_COLOUR.items() for name in names}
_OWN_COLOURS = ("#CC6677", "#00A0B0", "#E8000B", "#004488", "#C2A24B", "#7A8FE0", "#4D5D2A")

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Style:
    """Widths in inches, type in points. The fonts ship with matplotlib, so they never vary."""

    column: float
    page: float
    font_size: float
    font: str = "STIXGeneral"
    max_height: float = 7.2
    beamer: bool = False
    """Whether its LaTeX goes into a frame of beamer."""

    @property
    def most_lines(self) -> float:
        """Of type, in the tallest figure."""
        return self.max_height * 72 / (1.2 * self.font_size)

    def applied(self) -> AbstractContextManager:
        """This style over matplotlib's defaults, whatever the user's rcParams say."""
        return matplotlib.style.context(["default", self.rc()])

    def rc(self) -> dict[str, Any]:
        size, weight = self.font_size, self.font_size / 8
        return {
            "font.family": [self.font, *fallbacks()],
            "mathtext.fontset": "stix" if self.font == "STIXGeneral" else "dejavusans",
            "pdf.fonttype": 42,
            "ps.fonttype": 42,
            "svg.hashsalt": "poprec",
            "axes.prop_cycle": cycler(color=COLOURS),
            "font.size": size,
            "axes.titlesize": size,
            "axes.titlelocation": "left",
            "axes.titleweight": "bold",
            "axes.titley": 1,  # or matplotlib searches for each title's place at every drawing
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
            "lines.markersize": 3.9 * weight,
            "lines.markeredgewidth": 0.8 * weight,
            "legend.frameon": False,
            "legend.columnspacing": 1.2,
            "legend.handletextpad": 0.5,
            "legend.borderaxespad": 0.1,
        }


StyleName = Literal["acm", "ieee", "springer", "slides"]
STYLES = {
    "acm": Style(column=3.33, page=7.0, font_size=8),
    "ieee": Style(column=3.5, page=7.16, font_size=8),
    "springer": Style(column=4.8, page=4.8, font_size=8, max_height=6.4),
    # On beamer's smallest frame, type of 18 pt becomes 7 pt.
    "slides": Style(12.0, 12.0, font_size=18, font="DejaVu Sans", max_height=6.6, beamer=True),
}


def save_options(kind: str) -> dict[str, Any]:
    """With no date in it, a file is the same on every run."""
    return {"dpi": 300, "metadata": _UNDATED.get(kind)}


class PaperFigure(Figure):
    """A figure that always saves in its style, and shows in a notebook by itself."""

    style: Style = STYLES["acm"]

    def savefig(self, fname: Any, **options: Any) -> None:  # type: ignore[override]
        kind = options.get("format") or Path(str(fname)).suffix[1:]
        for axes in self.axes:
            if axes.images:  # the style's grid would lie over them
                axes.grid(False)
        with self.style.applied():
            super().savefig(fname, **save_options(kind) | options)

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
    with style.applied():
        figure = PaperFigure((style.page if wide else style.column, height), layout="constrained")
        figure.style = style
        yield figure


def series(index: int) -> dict[str, Any]:
    """The colour, marker and dash of a figure's `index`-th line."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }


def look(method: str, taken: Collection[dict[str, Any]] = ()) -> dict[str, Any]:
    """A method's colour, marker and dash, which are the same in every figure.

    Settings after the name, as in "xQuAD (tuned)" or "xQuAD: weight 0.5", change nothing. Only
    where the look is already `taken` in a figure do the marker and dash change, never the colour.
    """
    name = re.split(r" \(|[:,]| on ", str(method).lower().replace(", no pool", " no pool"))[0]
    own = zlib.crc32(name.encode())
    # Ours take the first eight markers, which are the easiest to see.
    place = list(_METHODS).index(name) % 8 if name in _METHODS else own
    colour = _METHODS.get(name, _OWN_COLOURS[own % len(_OWN_COLOURS)])
    choices = [
        series((place + step) % len(MARKERS)) | {"color": colour} for step in range(len(MARKERS))
    ]
    choices += [each | HOLLOW for each in choices]
    return next((each for each in choices if each not in taken), choices[0])
