"""A plan as it ran, in words that `poprec sweep` reads. It names no folder and no user."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from poprec.evaluation.description import Tuned, base_of, model_of, with_its_tuning
from poprec.evaluation.entries import TUNING_OPTIONS
from poprec.evaluation.goals import Goal
from poprec.evaluation.grids import combinations, values_in
from poprec.models.base import SEED_SETTINGS, Recommender
from poprec.models.configurable import is_built_in
from poprec.models.wrapper import Wrapper
from poprec.runs.dataset_settings import Cut, Source
from poprec.runs.sources import Data
from poprec.runs.sweeps.plan import Plan


def to_json(plan: Plan) -> str:
    """Every key has the value that was used. What only Python can give stands as <its type>."""
    keys = {key: value for key, value in plan if value is not None and key != "data_dir"}
    keys["seeds"] = plan.seeds or 1
    keys["datasets"] = [_words(source) | _words(cut or {}) for source, cut in plan.datasets]
    return json.dumps(_words(keys), indent=2, ensure_ascii=False) + "\n"


def _words(value: Any) -> Any:
    match value:
        case str() | int() | float():
            return value
        case None:
            return "all"
        case np.ndarray() | np.generic():
            return value.tolist()
        case list() | tuple() | range():
            return [_words(each) for each in value]
        case Mapping():
            files = {"scores": Path(value["scores"]).name} if _has_file(value) else {}
            return {str(key): _words(each) for key, each in value.items()} | files
        case Source():
            return value.shareable
        case Data():
            return {"ratings": f"<Ratings {value.ratings.name}>"}
        case Cut():
            return value.model_dump(exclude_none=True)
        case Goal():
            return _words(
                {key: each for key, each in vars(value).items() if each not in (None, {})}
            )
        case Recommender() | Tuned():
            return _words(_table(with_its_tuning(value)))
        case type() if is_built_in(value.__module__):
            return value.__name__
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    return f"<{type(value).__name__}>"


def _has_file(table: Mapping[str, Any]) -> bool:
    return isinstance(table.get("scores"), str | Path)


def _table(method: Recommender | Tuned) -> dict[str, Any]:
    """A model or a `Tuned` as a plan's table, with every setting."""
    model, tuning = model_of(method), dict[str, Any]()
    chosen = {*SEED_SETTINGS}
    if isinstance(method, Tuned) and method.has_choice:
        chosen |= values_in(combinations(method.values)).keys()
        tuning = {"tune": method.metric} | ({"grid": method.grid} if method.grid else {})
        options = {key: getattr(method, key) for key in TUNING_OPTIONS}
        if options := {key: each for key, each in options.items() if each is not None}:
            tuning["tuning"] = options
    if isinstance(model, Wrapper):
        tuning["model"] = base_of(method)
    elif isinstance(method, Tuned) and method.base:
        chosen |= values_in(combinations(method.base.values)).keys()
    settings = {key: each for key, each in model.settings().items() if key not in chosen}
    return {"method": type(model)} | settings | tuning
