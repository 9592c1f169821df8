"""From a plan's `methods` to its entries: one for each combination of settings."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from poprec.arguments import explain
from poprec.errors import SettingsError
from poprec.evaluation.fitting import settings_key
from poprec.evaluation.methods import METHODS
from poprec.evaluation.metrics import METRICS
from poprec.evaluation.tuning import Goal, Objective, Tuned, as_tuned, combinations, tuning_seeds
from poprec.models.base import SEED_SETTINGS, Recommender
from poprec.models.configurable import is_built_in
from poprec.models.factors.lightgcn import LightGCN
from poprec.models.scores import Scores
from poprec.models.wrapper import Wrapper, learner
from poprec.runs.dataset_settings import none_for_all
from poprec.runs.sweeps.plan import check_size, imported


@dataclass
class Entry:
    """A method, and the plan's words for it."""

    method: Recommender | Tuned
    kind: str
    """The plan's `method`, such as "EASE binary" or "mine:IPS"."""
    given_name: str | None
    settings: dict[str, Any]
    """Those that the plan gave, and `tune`. A `model` is an entry itself."""
    version: str | float | None
    base: "Entry | None"
    """The model that a re-ranker wraps, or that is tuned before this one."""

    @property
    def name(self) -> str:
        return self.given_name or self.kind.rpartition(":")[2]

    @property
    def model(self) -> Recommender:
        return self.method.model if isinstance(self.method, Tuned) else self.method

    @property
    def needs_torch(self) -> bool:
        return isinstance(learner(self.model), LightGCN)

    @property
    def chain(self) -> list["Entry"]:
        """This entry and those that it is built on, the outermost first."""
        return [self, *self.base.chain] if self.base else [self]


def entries_of(methods: list[Any], folder: Path, rounds: int) -> list[Entry]:
    """Each file of scores is read once, from `folder`. Each entry is to run `rounds` times."""
    read_scores = cache(lambda file: Scores(folder / Path(file).expanduser()))
    tables = [table for each in methods for table in _spelt_out(each, read_scores)]
    check_size(rounds * len(tables))
    return [_entry(table) for table in tables]


def _spelt_out(given: Any, read_scores: Callable[[Any], Scores]) -> list[dict[str, Any]]:
    """One of a plan's methods, as tables with one value for each key."""
    table = dict(given) if isinstance(given, Mapping) else {"method": given}
    if isinstance(table.get("scores"), str | Path) and table.get("method") in (None, "Scores"):
        table["method"] = read_scores(table.pop("scores"))
    if "method" not in table:
        raise SettingsError(f"A table in methods needs `method` or one file of `scores`: {table}.")
    values = {key: _values(value) for key, value in table.items()}
    if "model" in values:
        values["model"] = [
            base for each in values["model"] for base in _spelt_out(each, read_scores)
        ]
    check_size(math.prod(map(len, values.values())))
    return combinations(values)


def _values(setting: Any) -> list[Any]:
    """A list, a range or a vector stands for each of its values."""
    if isinstance(setting, np.ndarray | np.generic) and setting.ndim < 2:
        setting = setting.tolist()
    values = setting if isinstance(setting, list | range) else [setting]
    check_size(len(values))
    return [none_for_all(value) if isinstance(value, str) else value for value in values]


def _entry(table: dict[str, Any]) -> Entry:
    settings = dict(table)
    given, grid = settings.pop("method"), settings.pop("grid", None)
    name, version = settings.pop("name", None), settings.pop("version", None)
    goal, model = _goal(settings.pop("tune", grid is not None)), _model(given)
    kind = given if isinstance(given, str) else type(model).__name__
    if settings.keys() & SEED_SETTINGS:
        raise SettingsError(f"{kind}: give seeds for the whole sweep, as `seeds`.")
    if "version" in table.keys() & model.settings():
        raise SettingsError(f"In a plan, `version` is no setting. Rename that of {kind}.")

    base, inner = None, settings.get("model")
    if inner and not isinstance(model, Wrapper):
        raise SettingsError(f"{kind} is not a re-ranker, so it takes no model.")
    if inner:
        settings["model"] = _entry(inner)
    changes = settings | {"model": settings["model"].model} if inner else settings
    configured = _configured(kind, model, changes)
    # A base that the plan chose, by name or inside a model, is tuned only if the plan says so.
    tunes_base = bool(goal) and not inner and not isinstance(given, Recommender)
    if model.base and (tunes_base or isinstance(model, Wrapper)):
        passed_on = settings.keys() & model.base.settings().keys() - {"model"}
        if isinstance(model, Wrapper):
            passed_on = settings.keys() - model.settings()
        named = None if tuning_seeds(model.base) else _name_in_methods(model.base)
        inner = inner or {"method": named or model.base, "tune": tunes_base}
        base = _entry({"version": version} | inner | {key: settings[key] for key in passed_on})

    tuned_base = base.method if base and isinstance(base.method, Tuned) else None
    method = Tuned(configured, {}, base=tuned_base) if tuned_base else configured
    if tuning_seeds(model) and not settings:  # chosen on ratings that the sweep's splits may test
        method = as_tuned(model)
    if goal:
        grid = _checked_grid(kind, configured, grid, settings)
        tuned = Tuned(configured, grid, goal, tuned_base, fixed=tuple(settings))
        if len(combinations(tuned.values)) > 1 or (tunes_base and tuned_base):
            method, settings["tune"] = tuned, goal
    return Entry(method, kind, name and str(name), settings, version, base)


def _configured(kind: str, model: Recommender, settings: dict[str, Any]) -> Recommender:
    try:
        return model.clone(**settings)
    except pydantic.ValidationError as error:
        raise SettingsError(f"{kind}: {explain(error)}") from None
    except (TypeError, SettingsError) as error:
        raise SettingsError(f"{kind}: {error}") from None


def _checked_grid(kind: str, model: Recommender, given: Any, fixed: dict[str, Any]) -> Any:
    """The plan's grid, or None for the model's own."""
    if given is None:
        if not model.grid and model.settings() and not is_built_in(type(model).__module__):
            raise SettingsError(f"{kind} declares no grid to tune. Give it a `grid` in the plan.")
        return None
    if not isinstance(given, Mapping) or given.keys() & fixed.keys():
        raise SettingsError(f"{kind}: grid lists values for settings that are not fixed: {given}.")
    grid = {key: _values(values) for key, values in given.items()}
    check_size(math.prod(map(len, grid.values())))
    if len(combinations(grid)) < 2:
        raise SettingsError(f"{kind}: a grid needs two or more values to choose from.")
    for settings in combinations(grid):
        _configured(kind, model, settings)
    return grid


def _name_in_methods(model: Recommender) -> str | None:
    names = (name for name, known in METHODS.items() if settings_key(known) == settings_key(model))
    return next(names, None)


def _model(given: Any) -> Recommender:
    """From a name in METHODS, "module:Class", a class, or a model."""
    if isinstance(given, str):
        given = METHODS.get(given) or imported(given, "method", METHODS)
    if isinstance(given, type) and issubclass(given, Recommender):
        try:
            return given()
        except (TypeError, pydantic.ValidationError):
            raise SettingsError(f"Give each setting of {given.__name__} a default.") from None
    if not isinstance(given, Recommender):
        raise SettingsError(
            f"A method is a name, a model or its class, not a {type(given).__name__}."
        )
    return given


def _goal(tune: Any) -> Objective | None:
    match tune:
        case bool():
            return "ndcg" if tune else None
        case str():
            return tune if tune in METRICS else imported(tune, "metric", METRICS)
        case {"measure": _, **rest} if rest.keys() <= {"within", "of"}:
            return Goal(**tune)
        case _ if isinstance(tune, Goal) or callable(tune):
            return tune
    raise SettingsError(
        f'tune is true, a measure or a goal like {{measure = "aplt", within = 0.02}}, not {tune!r}.'
    )
