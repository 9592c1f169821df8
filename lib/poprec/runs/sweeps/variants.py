"""From a sweep's `methods` to its variants: one for each combination of settings."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from poprec.errors import SettingsError
from poprec.evaluation.fitting import settings_key
from poprec.evaluation.measures import MEASURES
from poprec.evaluation.methods import METHODS
from poprec.evaluation.tuning import Goal, Grid, Objective, Tuned, combinations, describe
from poprec.models.base import Recommender
from poprec.models.scores import Scores
from poprec.models.wrapper import Wrapper
from poprec.runs.dataset_settings import none_for_all
from poprec.runs.settings import explain
from poprec.runs.sweeps.plan import check_size, imported
from poprec.runs.sweeps.reuse import class_identity, identity


@dataclass
class Variant:
    name: str
    model: Recommender
    """With the plan's settings."""
    settings: dict[str, Any]
    """As the plan gave them, in plain values."""
    tune: Objective | None
    """None if the plan did not ask for tuning, or left nothing to tune."""
    grid: Grid
    base: "Variant | None"
    """The model that a re-ranker wraps, or that is tuned before this one."""
    code: str | type
    """The class's name with a digest of its files; or the class, if no files vouch for it."""
    dial: str | None = None
    """The last setting that was given several values, along which the figure draws a line."""

    @property
    def method(self) -> Recommender | Tuned:
        """What the runner takes."""
        base = self.base and self.base.method
        if isinstance(base, Tuned):
            return Tuned(self.model, self.grid, self.tune or "ndcg", base)
        return Tuned(self.model, self.grid, self.tune) if self.tune else self.model

    @property
    def chain(self) -> list["Variant"]:
        """This variant and those that it is built on."""
        return [self, *self.base.chain] if self.base else [self]

    @cached_property
    def key(self) -> str:
        """Equal only for variants that make the same model."""
        settings = self.model.settings()
        if self.base:
            settings["model"] = self.base.key
        elif not self.model.retrainable:
            settings["scores"] = repr(settings["scores"])  # which holds their digest
        return identity((self.code, settings, self.tune, dict(self.grid)))

    @property
    def wording(self) -> str:
        """The class and every setting, with what tuning tries for those that it chooses."""
        settings = {k: plain(value) for k, value in self.model.settings().items() if k != "seed"}
        settings |= {key: f"one of {values}" for key, values in self.grid.items()}
        if self.base:
            settings["model"] = self.base.wording
        return f"{type(self.model).__name__}({describe(settings)})"

    @property
    def label(self) -> str:
        return f"{self.name} ({details})" if (details := self.details()) else self.name

    def details(self, without: str | None = None) -> str:
        words = [
            f"on {value}" if key == "model" else f"{key} {'all' if value is None else value}"
            for key, value in self.settings.items()
            if key != without
        ]
        if self.tune:
            words.append("tuned" if self.tune == "ndcg" else f"tuned for {plain(self.tune)}")
        return ", ".join(words)


def variants_of(entries: list[Any], folder: Path, rounds: int, with_bases: bool) -> list[Variant]:
    """Each variant once. Files of scores are looked for from `folder`.

    `with_bases` puts each re-ranker's model before it, if the plan does not list that model.
    """
    choices = [choice for entry in entries for choice in _choices(entry, folder)]
    check_size(rounds * len(choices))
    listed = [replace(_variant(entry), dial=dial) for entry, dial in choices]
    keys, by_label = {variant.key for variant in listed}, dict[str, Variant]()
    for each in listed:
        bases = each.chain[:0:-1] if with_bases else []
        for variant in [*(base for base in bases if base.key not in keys), each]:
            keys.add(variant.key)
            if by_label.setdefault(variant.label, variant).key != variant.key:
                raise SettingsError(
                    f"Two different methods are both called {variant.label!r}. Give each a name, "
                    'as in {"method": model, "name": "Mine"}.'
                )
    return list(by_label.values())


def bases_of(variants: list[Variant]) -> dict[str, str | None]:
    """For each re-ranker's label, that of its model, if that is among the variants."""
    labels = {variant.key: variant.label for variant in reversed(variants)}
    return {each.label: labels.get(each.base.key) for each in variants if each.base}


def lines_of(variants: list[Variant]) -> dict[str, str]:
    """For each label, its line in the figure: the method's name alone, if it has only one."""
    lines = defaultdict(set)
    for each in variants:
        lines[each.name].add(each.details(without=each.dial))
    return {
        each.label: f"{each.name}: {each.details(without=each.dial) or 'defaults'}"
        if len(lines[each.name]) > 1
        else each.name
        for each in variants
    }


def along_lines(variants: list[Variant]) -> str:
    """For a caption: the settings that each line runs through."""
    stops = defaultdict(list)
    for each in variants:
        if each.dial in each.settings:
            words = filter(None, [each.name, each.details(without=each.dial), each.dial])
            value = each.settings[each.dial]
            stops[", ".join(words)].append("all" if value is None else str(value))
    lines = "; ".join(f"{line} {', '.join(values)}" for line, values in stops.items())
    return f"The lines run through: {lines}." if lines else ""


def _choices(entry: Any, folder: Path) -> list[tuple[dict[str, Any], str | None]]:
    """An entry spelt out into entries with one value for each key, and its dial."""
    entry = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
    if isinstance(entry.get("scores"), str | Path) and entry.get("method") in (None, "Scores"):
        entry["method"] = Scores(folder / Path(entry.pop("scores")).expanduser())
    if "method" not in entry:
        raise SettingsError(f"A table in methods needs `method` or one file of `scores`: {entry}.")
    grid = {key: _values(value) for key, value in entry.items()}
    if "model" in grid:
        grid["model"] = [base for each in grid["model"] for base, _ in _choices(each, folder)]
    check_size(math.prod(map(len, grid.values())))
    dials = [key for key in grid if len(grid[key]) > 1 and key not in ("method", "model")]
    return [(each, dials[-1] if dials else None) for each in combinations(grid)]


def _values(setting: Any) -> list[Any]:
    """A list, a range or a vector stands for each of its values."""
    if isinstance(setting, np.ndarray | np.generic) and setting.ndim < 2:
        setting = setting.tolist()
    values = setting if isinstance(setting, list | range) else [setting]
    check_size(len(values))
    return [none_for_all(value) if isinstance(value, str) else value for value in values]


def _variant(entry: dict[str, Any]) -> Variant:
    settings = dict(entry)
    given, own_grid = settings.pop("method"), settings.pop("grid", None)
    name, model, code = _method(given)
    name, tune = str(settings.pop("name", name)), _goal(settings.pop("tune", own_grid is not None))
    shown = {key: plain(value) for key, value in settings.items()}
    if "seed" in settings:
        raise SettingsError(f"{name}: give seeds for the whole sweep, as `seeds`.")

    inner = settings.get("model")
    if inner is not None:
        if not isinstance(model, Wrapper):
            raise SettingsError(f"{name} is not a re-ranker, so it takes no model.")
        named = _variant(inner)
        settings["model"], shown["model"] = named.model, named.label
    configured = _configured(name, model, settings)
    grid = _grid(name, configured, own_grid, settings) if tune else {}

    base = None
    # A base that the plan chose, by name or inside a model, is tuned only if the plan says so.
    tunes_base = bool(tune) and inner is None and not isinstance(given, Recommender)
    if model.base and (tunes_base or isinstance(model, Wrapper)):
        passed_on = settings.keys() & model.base.settings().keys() - {"model"}
        if isinstance(model, Wrapper):
            passed_on = settings.keys() - model.settings().keys()
        inner = inner or {"method": model.base, "name": _name_of(model.base), "tune": tunes_base}
        base = _variant(inner | {key: value for key, value in settings.items() if key in passed_on})
    if not (grid or (tunes_base and base and base.tune)):
        tune = None
    if tune and not configured.retrainable:
        raise SettingsError(
            f"{name} cannot be tuned on fixed scores, whose model has seen the validation "
            "ratings. List values for its settings, or give Scores a function."
        )
    return Variant(name, configured, shown, tune, grid, base, code)


def _configured(name: str, model: Recommender, settings: dict[str, Any]) -> Recommender:
    try:
        return model.clone(**settings)
    except pydantic.ValidationError as error:
        raise SettingsError(f"{name}: {explain(error)}") from None
    except (TypeError, SettingsError) as error:
        raise SettingsError(f"{name}: {error}") from None


def _grid(name: str, model: Recommender, own: Any, fixed: dict[str, Any]) -> Grid:
    """What is left to tune: the plan's own grid, or else the class's less the `fixed` settings."""
    if own is None:
        if not model.grid and model.settings() and not type(model).__module__.startswith("poprec."):
            raise SettingsError(f"{name} declares no grid to tune. Give it a `grid` in the plan.")
        grid = {key: values for key, values in model.grid.items() if key not in fixed}
        return grid if len(combinations(grid)) > 1 else {}
    if not isinstance(own, Mapping) or own.keys() & fixed.keys():
        raise SettingsError(f"{name}: grid lists values for settings that are not fixed: {own}.")
    grid = {key: _values(values) for key, values in own.items()}
    check_size(math.prod(map(len, grid.values())))
    if len(combinations(grid)) < 2:
        raise SettingsError(f"{name}: a grid needs two or more values to choose from.")
    for settings in combinations(grid):
        _configured(name, model, settings)
    return grid


def _name_of(model: Recommender) -> str:
    """Its name in METHODS, or else its class's."""
    names = (name for name, known in METHODS.items() if settings_key(known) == settings_key(model))
    return next(names, type(model).__name__)


def _method(given: Any) -> tuple[str, Recommender, str | type]:
    """The name, model and code of one of METHODS, "module:Class", a class, or a model."""
    is_named, model = isinstance(given, str), given
    if is_named:
        model = METHODS.get(given) or imported(given, "method", METHODS)
    if isinstance(model, type) and issubclass(model, Recommender):
        try:
            model = model()
        except (TypeError, pydantic.ValidationError):
            raise SettingsError(f"Give each setting of {model.__name__} a default.") from None
    if not isinstance(model, Recommender):
        raise SettingsError(
            f"A method is a name, a model or its class, not a {type(model).__name__}."
        )
    cls: type = type(model)
    has_files = cls.__module__.startswith("poprec.") or (is_named and cls.__module__ != "__main__")
    code = class_identity(cls) if has_files else cls
    return given if is_named else cls.__name__, model, code


def _goal(tune: Any) -> Objective | None:
    match tune:
        case bool():
            return "ndcg" if tune else None
        case str() if tune in MEASURES:
            return Goal(tune).measure  # which checks that it has a better direction
        case str():
            return imported(tune, "metric", MEASURES)
        case {"measure": _, **rest} if rest.keys() <= {"within", "of"}:
            return Goal(**tune)
        case _ if isinstance(tune, Goal) or callable(tune):
            return tune
    raise SettingsError(
        f'tune is true, a measure or a goal like {{measure = "aplt", within = 0.02}}, not {tune!r}.'
    )


def plain(value: Any) -> Any:
    """A setting as labels and JSON show it."""
    if isinstance(value, float):
        return float(f"{value:.12g}")  # np.linspace gives 0.30000000000000004
    if isinstance(value, str | int | None):
        return value
    return getattr(value, "__name__", None) or textwrap.shorten(str(value), 80)
