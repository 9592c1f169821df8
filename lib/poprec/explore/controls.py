"""A method's settings as controls: where each can stand, and what a typed value means."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydantic

from poprec.arguments import explain
from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.explore.state import Value
from poprec.models.base import Recommender
from poprec.models.decay import has_usable_times
from poprec.models.wrapper import Wrapper

_WORDS_FOR_NONE = {"pool": "all", "by": "everyone"}


@dataclass(frozen=True)
class Control:
    name: str
    stops: tuple[Value, ...]

    @property
    def slides(self) -> bool:
        return type(self.stops[0]) in (int, float)

    def shown(self, value: Value) -> str:
        if value is None:
            return _WORDS_FOR_NONE.get(self.name, "none")
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, str):
            return value
        return "all" if value == math.inf else f"{value:.12g}"

    def parse(self, typed: str) -> Value:
        """Any number is taken as typed, also between or beyond the stops."""
        unlimited = [stop for stop in self.stops if stop in (None, math.inf)]
        words = {self.shown(stop): stop for stop in ([None] if self.name == "pool" else unlimited)}
        if typed.strip().lower() in words:
            return words[typed.strip().lower()]
        kind = float if float in map(type, self.stops) else int
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(typed.replace("−", "-"))):
                return number
        wanted = " or ".join(["a whole number" if kind is int else "a number", *map(repr, words)])
        raise SettingsError(f"{label(self.name)} must be {wanted}, not {typed!r}.")

    def nearest(self, value: Value) -> int:
        """The index of the stop at which to draw a value."""
        if value in self.stops:
            return self.stops.index(value)
        if value is None:
            return len(self.stops) - 1
        return int(np.nanargmin(np.abs(np.array(self.stops, dtype=float) - value)))


def label(setting: str) -> str:
    return setting.replace("_", "-").capitalize()


def configured(method: Recommender, **changes: Any) -> Recommender:
    """The method with other settings. Unlike `clone`, this keeps a re-ranker's model fitted."""
    try:
        return type(method)(**method.settings() | changes)
    except pydantic.ValidationError as error:
        raise SettingsError(explain(error)) from None


def accepts(method: Recommender, **changes: Any) -> bool:
    with suppress(ValueError):
        configured(method, **changes)
        return True
    return False


def controls_of(method: Recommender, train: Ratings) -> dict[str, Control]:
    """A control for each setting that has `stops` on the method's class and applies to the data.

    A re-ranker gets one for its other numbers and switches too.
    """
    settings, stops = method.settings(), dict(method.stops)
    if isinstance(method, Wrapper):
        stops = {name: _default_stops(value) for name, value in settings.items()} | stops
    if "by" in settings:
        tables = [table for table in (train.user_info, train.item_info) if table is not None]
        attributes = [name for table in tables for name in table]
        stops["by"] = list(dict.fromkeys([None, settings["by"], *attributes]))
        stops["damping"] = []  # it only qualifies `by`
    if not has_usable_times(train):
        stops["half_life"] = []
    controls = {}
    for name in sorted(settings, key=lambda name: (name != "pool", name != "weight")):
        accepted = [stop for stop in stops.get(name, []) if accepts(method, **{name: stop})]
        if len(accepted) > 1:
            controls[name] = Control(name, tuple(accepted))
    return controls


def traced(controls: dict[str, Control]) -> Control:
    """The control that a trade-off line runs along."""
    sliders = [control for control in controls.values() if control.slides] or [Control("", ())]
    return min(sliders, key=lambda it: (it.name not in ("weight", "power"), it.name == "pool"))


def _default_stops(value: object) -> list[Any]:
    """Stops for a setting whose class gives none: from 0 to twice its value."""
    if isinstance(value, bool):
        return [True, False]
    if isinstance(value, int):
        return sorted({round((value or 5) * step / 20) for step in range(41)})
    if isinstance(value, float) and math.isfinite(value):
        return sorted(float(f"{(value or 0.5) * step / 20:.6g}") for step in range(41))
    return []
