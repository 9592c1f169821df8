"""The two plots on screen, as SVG.

matplotlib draws the exports. Here it would take half of the time that a slider has, and its
picture could follow neither the notebook's theme nor its width.
"""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from poprec.explore import markup
from poprec.explore.view import CURRENT, View
from poprec.explore.visitor import LENGTH
from poprec.report.style import look

_WIDTH, _HEIGHT = 400, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 384, 8, 118
_DASHES = {"-": "none", "--": "6 3", "-.": "6 2 2 2", ":": "2 2"}


def precision(view: View) -> str:
    table = view.precision
    notes = table["method"] + ", n = " + table["n"].astype(str)
    points = table.assign(x=table["n"], y=table["precision"], note=notes)
    x = (np.arange(0, table["n"].max() + 1, 4), "{:g}".format, "List length n")
    return _chart(points, {}, x, (_ticks([0, *points["y"]]), "{:g}".format, "Precision@n"))


def tradeoff(view: View) -> str:
    """On a square-root scale, so that a long line leaves room for the short ones."""
    table = view.tradeoff
    points = table.assign(x=table["aplt"] ** 0.5, y=table["ndcg"], note=table["settings"])
    names = {name: view.line_wording(name) for name in view.lines}
    title = f"Long-tail share of the top {LENGTH} (square-root scale)"
    x = (_ticks(points["x"]), lambda root: f"{100 * root**2:.3g}%", title)
    return _chart(points, names, x, (_ticks(points["y"]), "{:g}".format, f"nDCG@{LENGTH}"))


Axis = tuple[np.ndarray, Callable[[float], str], str]
"""Ticks, their format, and the label."""


def _chart(points: pd.DataFrame, names: dict[str, str], x: Axis, y: Axis) -> str:
    across = partial(np.interp, xp=x[0][[0, -1]], fp=[_LEFT, _RIGHT])
    down = partial(np.interp, xp=y[0][[0, -1]], fp=[_BOTTOM, _TOP])
    grid = [f"M{across(tick)} {_TOP}V{_BOTTOM}" for tick in x[0]]
    grid += [f"M{_LEFT} {down(tick)}H{_RIGHT}" for tick in y[0]]
    parts = [
        f'<path d="{"".join(grid)}" stroke="currentColor" opacity=".15"/>',
        *(_label(x[1](tick), across(tick), _BOTTOM + 14) for tick in x[0]),
        *(_label(y[1](tick), _LEFT - 5, down(tick) + 4, "end") for tick in y[0]),
        _label(x[2], (_LEFT + _RIGHT) / 2, _HEIGHT - 3),
        f'<g transform="rotate(-90)">{_label(y[2], -(_TOP + _BOTTOM) / 2, 10)}</g>',
    ]
    keys = []
    for method, rows in points.dropna(subset=["x", "y"]).groupby("method", sort=False):
        places = [
            (across(row.x), down(row.y), f"{row.note}: {row.y:.4f}") for row in rows.itertuples()
        ]
        parts.append(_series(method, places))
        sample = _series(method, [(3, 7, ""), (19, 7, "")] if len(rows) > 1 else [(11, 7, "")])
        keys.append(
            f'<span class="key"><svg width="22" height="14">{sample}</svg> '
            f"{markup.text(names.get(method, method))}</span>"
        )
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{y[2]} against {x[2]}" '
        f'style="display:block;width:100%;max-height:190px">{"".join(parts)}</svg>'
        f'<div style="text-align:center;line-height:15px">{" ".join(keys)}</div>'
    )


def _series(method: str, places: Sequence[tuple[float, float, str]]) -> str:
    style = look(method)
    colour = "currentColor" if method == CURRENT or style["color"] == "#000000" else style["color"]
    dot = f'r="{2.2 if len(places) > 1 else 4}" fill="{colour}"'
    if method == CURRENT:
        dot = 'r="5.5" fill="transparent" stroke="currentColor" stroke-width="1.8"'
    dots = (
        f'<circle cx="{x}" cy="{y}" {dot}><title>{escape(note)}</title></circle>'
        for x, y, note in places
    )
    path = " ".join(f"{x},{y}" for x, y, _ in places)
    return (
        f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5" '
        f'stroke-dasharray="{_DASHES[style["linestyle"]]}"/>{"".join(dots)}'
    )


def _label(words: str, x: float, y: float, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def _ticks(values: "pd.Series | list[float]") -> np.ndarray:
    known = pd.Series(values, dtype=float).dropna()
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if high - low < 1e-9:
        low, high = 0, high or 1
    return np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)).round(10) + 0.0
