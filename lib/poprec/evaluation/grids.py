"""Grids of settings: their combinations, and whether a winner lies on an edge."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from numbers import Integral, Real
from typing import Any, TypeAlias

from poprec.arguments import check_size
from poprec.errors import SettingsError
from poprec.models.base import Recommender

Grid: TypeAlias = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]
"""Each setting's values, of which every combination is tried; or a list of such grids."""


def combinations(grid: Grid) -> list[dict[str, Any]]:
    if isinstance(grid, list | tuple) and grid and all(isinstance(part, Mapping) for part in grid):
        return [settings for part in grid for settings in combinations(part)]
    if not isinstance(grid, Mapping):
        raise SettingsError(f"The grid is {{setting: [values]}}, not a {type(grid).__name__}.")
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise SettingsError(f"The grid needs a list of values for {name}, not {values!r}.")
    check_size(math.prod(map(len, grid.values())))
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def values_in(trials: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each setting that some trials name, with its different values."""
    values: dict[str, dict[str, Any]] = {}
    for trial in trials:
        for name, value in trial.items():
            values.setdefault(name, {})[repr(value)] = value
    return {name: list(each.values()) for name, each in values.items()}


def in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def edges(model: Recommender, grid: Grid, winners: list[dict[str, Any]]) -> list[str]:
    """The settings at an end of their range, unless another value ties or none lies beyond."""
    if not isinstance(grid, Mapping):
        grid = next((part for part in grid if winners[0] in combinations(part)), {})
    found = []
    for name, values in grid.items():
        numbers, won = set(filter(is_number, values)), winners[0][name]
        has_tie = any(other.get(name) != won for other in winners)
        if len(numbers) < 2 or not is_number(won) or has_tie:
            continue
        step = 1 if all(isinstance(number, Integral) for number in numbers) else 1e-9
        if won == min(numbers):
            beyond = won - step
        elif won == max(numbers) and None not in values:  # None stands for no limit
            beyond = won + step
        else:
            continue
        try:
            model.clone(**winners[0] | {name: beyond})
        except ValueError:
            continue
        found.append(name)
    return found
