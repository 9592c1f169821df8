"""From a user's words for methods to their descriptions. Every route to a study comes this way."""

import importlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from poprec.arguments import check_size, explain
from poprec.errors import PoprecError, SettingsError
from poprec.evaluation.description import Tuned, base_of, model_of
from poprec.evaluation.goals import Objective, objective
from poprec.evaluation.grids import combinations
from poprec.evaluation.identity import settings_key
from poprec.evaluation.methods import METHODS, own_grid
from poprec.evaluation.metrics import METRICS
from poprec.evaluation.results import Listing
from poprec.models.base import SEED_SETTINGS, Recommender
from poprec.models.refinement import Refinement
from poprec.models.scores import Scores
from poprec.models.wrapper import Wrapper

Finished = pd.DataFrame | Listing | PoprecError
"""A method's lists, or the reason why it has none."""

TUNING_OPTIONS = ("n", "validation", "relevant", "users")
"""The arguments of `Tuned` that a table gives under `tuning`."""

_SINGLE = ("grid", "name")
"""The keys whose value stands for itself alone."""

CLASSES = {type(model).__name__: type(model) for model in (*METHODS.values(), Refinement())}


@dataclass
class Entry:
    """A method, and the user's words for it."""

    method: Any
    """A `Method`, unless it is `Finished`."""
    kind: str
    """The word for its `method`, such as "EASE binary" or "mine:IPS"."""
    given_name: str | None
    settings: dict[str, Any]
    """Those that the user gave, and `tune`. A `model` is an entry itself."""
    version: str | float | None = None
    base: "Entry | None" = None
    """The model that a re-ranker wraps, or that is tuned before this one."""
    is_object: bool = False
    """True for a model, a `Tuned` or lists that came with no words. Their name says enough."""

    @property
    def name(self) -> str:
        return self.given_name or self.kind.rpartition(":")[2]

    @property
    def model(self) -> Recommender:
        return model_of(self.method)

    @property
    def chain(self) -> list["Entry"]:
        """This entry and those that it is built on, the outermost first."""
        return [self, *self.base.chain] if self.base else [self]


def entries_of(methods: Any, folder: Path = Path(), rounds: int = 1) -> list[Entry]:
    """From a list of methods, or a dict of them by name: an entry for each choice of settings.

    Each file of scores is read once, from `folder`. Each entry is to run `rounds` times.
    """
    if not isinstance(methods, Mapping | list | tuple):
        raise TypeError('Give each method a name, as in {"TopPop": poprec.TopPop()}, or list them.')
    read_scores = cache(lambda file: Scores(folder / Path(file).expanduser()))
    if isinstance(methods, Mapping):
        methods = [_as_table(words) | {"name": str(name)} for name, words in methods.items()]
    tables = [table for words in methods for table in _spelt_out(words, read_scores)]
    check_size(rounds * len(tables))
    return [_entry(table) for table in tables]


def imported(name: str, kind: str, known: Iterable[str]) -> Any:
    """What "module:name" stands for."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module) if attribute else None, attribute)
    except (ImportError, AttributeError, ValueError) as error:
        cause = f" ({error})" if attribute else ""
        raise SettingsError(
            f"Unknown {kind} {name!r}{cause}; use module:name, or one of {', '.join(known)}."
        ) from None


def _as_table(words: Any) -> dict[str, Any]:
    return dict(words) if isinstance(words, Mapping) else {"method": words}


def _spelt_out(words: Any, read_scores: Callable[[Any], Scores]) -> list[dict[str, Any]]:
    """One of the methods, as tables with one value for each key."""
    table = _as_table(words)
    if isinstance(table.get("scores"), str | Path) and table.get("method") in (None, "Scores"):
        table["method"] = read_scores(table.pop("scores"))
    if "method" not in table:
        raise SettingsError(f"A table in methods needs `method` or one file of `scores`: {table}.")
    values = {key: [value] if key in _SINGLE else _values(value) for key, value in table.items()}
    if "model" in values:
        bases = (_spelt_out(each, read_scores) for each in values["model"])
        values["model"] = [base for each in bases for base in each]
    return combinations(values)


def _values(setting: Any) -> list[Any]:
    """A list, a range or a vector stands for each of its values. TOML has "all" for None."""
    if isinstance(setting, np.ndarray | np.generic) and setting.ndim < 2:
        setting = setting.tolist()
    values = setting if isinstance(setting, list | range) else [setting]
    check_size(len(values))
    return [None if isinstance(value, str) and value == "all" else value for value in values]


def _entry(table: dict[str, Any], within: str = "") -> Entry:
    """`within` is the re-ranker that passed on some of the settings, for the messages."""
    settings = dict(table)
    given, name, version = (settings.pop(key, None) for key in ("method", "name", "version"))
    method, name = _method(given), name and str(name)
    if isinstance(method, Finished | Tuned) and settings:
        raise SettingsError(f"Lists and a Tuned take only a name, and no {next(iter(settings))}.")
    if isinstance(method, Finished):
        return Entry(method, name or "Lists", name, {}, is_object=True)
    kind = given if isinstance(given, str) else type(model_of(method)).__name__
    if "version" in table.keys() & model_of(method).settings():
        raise SettingsError(f"In a plan, `version` is no setting. Rename that of {kind}.")
    if isinstance(method, Tuned):
        base = _base_entry(base_of(method), {"version": version})
        words = {"tune": method.metric} | ({"model": base} if method.base else {})
        return Entry(method, kind, name, words, version, base, is_object=True)

    tuning = {key: settings.pop(key) for key in settings.keys() & {"tune", "grid", "tuning"}}
    goal = _goal(tuning.get("tune", bool(tuning)))
    # A base that the user chose is tuned only if they say so, and a grid names all that is tuned.
    has_default_base = "model" not in settings and not isinstance(given, Recommender)
    tunes_base = bool(goal) and has_default_base and "grid" not in tuning
    for_base = {"tune": True, "tuning": tuning.get("tuning", {})} if tunes_base else {}
    model, base = _with_settings(within or kind, method, settings, for_base | {"version": version})
    tuned_base = base.method if base and isinstance(base.method, Tuned) else None
    method = Tuned(model, {}, base=tuned_base) if tuned_base else model
    if goal:
        tuned = replace(_tuned(kind, model, goal, tuning, settings), base=tuned_base)
        if tuned.has_choice or (tunes_base and tuned_base):
            method, settings["tune"] = tuned, goal
    return Entry(method, kind, name, settings, version, base, is_object=method is given)


def _tuned(
    kind: str, model: Recommender, goal: Objective, tuning: dict[str, Any], fixed: dict[str, Any]
) -> Tuned:
    grid, options = tuning.get("grid"), tuning.get("tuning", {})
    if not (isinstance(options, Mapping) and options.keys() <= {*TUNING_OPTIONS}):
        raise SettingsError(f"{kind}: tuning is a table of {', '.join(TUNING_OPTIONS)}.")
    values = own_grid(model) if grid is None else _checked_grid(kind, model, grid, fixed)
    tuned = Tuned(model, values, goal, fixed=tuple(fixed), **options)
    if grid is not None and not tuned.has_choice:
        raise SettingsError(f"{kind}: a grid needs two or more values to choose from.")
    return tuned


def _with_settings(
    kind: str, model: Recommender, settings: dict[str, Any], for_base: dict[str, Any]
) -> tuple[Recommender, Entry | None]:
    """The model with these settings, and the entry of its base. A `model` becomes an entry."""
    if settings.keys() & SEED_SETTINGS:
        raise SettingsError(f"{kind}: give seeds for the whole study, as `seeds`.")
    has_own_ratings = "_train" in vars(model) and model.train.is_selection
    if settings and ("_origin" in vars(model) or has_own_ratings):
        raise SettingsError(
            f"{kind} is tuned, or fitted on ratings of its own, and settings would undo that. "
            "Give the model alone, or its clone() with the settings."
        )
    inner, own = settings.get("model"), {k: v for k, v in settings.items() if k != "model"}
    if not isinstance(model, Wrapper):
        if inner:
            raise SettingsError(f"{kind} is not a re-ranker, so it takes no model.")
        base = model.base if "tune" in for_base else None
        of_base = {k: v for k, v in own.items() if base and k in base.settings()}
        return _configured(kind, model, own), _base_entry(base, for_base | of_base, kind)
    passed_on = {k: own.pop(k) for k in [*own] if not hasattr(model, k)}
    entry = _base_entry(model.model, for_base | (inner or {}) | passed_on, kind * bool(passed_on))
    assert entry
    if inner:
        shown = {k: v for k, v in entry.settings.items() if k not in passed_on}
        settings["model"] = replace(entry, settings=shown)
    return _configured(kind, model, own, entry.model) if settings else model, entry


def _base_entry(base: Any, words: dict[str, Any], within: str = "") -> Entry | None:
    """A base that is one of METHODS goes by that name."""
    if base is None:
        return None
    name = None if "method" in words else _names().get(settings_key(model_of(base)))
    by_name = name and "tune" in words  # so that its own base is tuned too
    entry = _entry({"method": name if by_name else base} | words, within)
    entry.kind = name or entry.kind
    return entry


@cache
def _names() -> dict[Any, str]:
    return {settings_key(model): name for name, model in reversed(METHODS.items())}


def _configured(
    kind: str, model: Recommender, settings: dict[str, Any], base: Recommender | None = None
) -> Recommender:
    try:
        model = model.clone(**settings) if settings else model
        return model.around(base) if base else model  # which keeps a fitted base fitted
    except pydantic.ValidationError as error:
        raise SettingsError(f"{kind}: {explain(error)}") from None
    except (TypeError, SettingsError) as error:
        raise SettingsError(f"{kind}: {error}") from None


def _checked_grid(kind: str, model: Recommender, given: Any, fixed: dict[str, Any]) -> Any:
    if isinstance(given, list) and given:
        return [_checked_grid(kind, model, each, fixed) for each in given]
    if not isinstance(given, Mapping) or given.keys() & fixed.keys():
        raise SettingsError(f"{kind}: grid lists values for settings that are not fixed: {given}.")
    grid = {key: _values(values) for key, values in given.items()}
    for settings in combinations(grid):
        _configured(kind, model, settings)
    return grid


def _method(given: Any) -> Any:
    """From a name in METHODS, a class or its name, "module:Class", or a method itself."""
    if isinstance(given, str):
        given = METHODS.get(given) or CLASSES.get(given) or imported(given, "method", METHODS)
    if isinstance(given, type) and issubclass(given, Recommender):
        try:
            return given()
        except (TypeError, pydantic.ValidationError):
            raise SettingsError(f"Give each setting of {given.__name__} a default.") from None
    if not isinstance(given, Recommender | Tuned | Finished):
        raise NotAMethodError(
            "A method is a name, a model or its class, a Tuned, or a DataFrame of lists, not a "
            f"{type(given).__name__}. The model that tune chose is its result's .model."
        )
    return given


class NotAMethodError(SettingsError, TypeError):
    """Something else in the place of a method."""


def _goal(tune: Any) -> Objective | None:
    if isinstance(tune, bool):
        return "ndcg" if tune else None
    is_own = isinstance(tune, str) and tune not in METRICS
    return objective(imported(tune, "metric", METRICS) if is_own else tune)
