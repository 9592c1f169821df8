"""A plan as it ran, in words that `poprec sweep` reads. It names no user."""

import json
import os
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
from poprec.runs.dataset_settings import FILE_SETTINGS, NOT_FILES, Cut, Source
from poprec.runs.sources import Data
from poprec.runs.sweeps.plan import Plan


def to_json(plan: Plan, plan_folder: Path, folder: Path) -> str:
    """Every key has the value that was used. What only Python can give stands as <its type>.

    Paths, which started from `plan_folder`, now start from the sweep's `folder`.
    """

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(moved, value))
        if not isinstance(value, dict):
            return value
        starts = dict.fromkeys([*FILE_SETTINGS, "data_dir"], Path()) | {"scores": plan_folder}
        return {
            key: _from(folder, starts[key] / Path(each).expanduser())
            if key in starts and isinstance(each, str) and each not in NOT_FILES and each[0] != "<"
            else moved(each)
            for key, each in value.items()
        }

    keys = {key: value for key, value in plan if value is not None} | {"seeds": plan.seeds or 1}
    keys["datasets"] = [_words(source) | _words(cut or {}) for source, cut in plan.datasets]
    return json.dumps(moved(_words(keys)), indent=2, ensure_ascii=False) + "\n"


def _from(folder: Path, path: Path) -> str:
    """Only the file's name, if the way there would show a home folder."""
    folder, path = folder.resolve(), path.resolve()
    shared = next((each for each in (folder, *folder.parents) if path.is_relative_to(each)), None)
    if shared is None or shared in Path.home().parents:
        return path.name
    return Path(os.path.relpath(path, folder)).as_posix()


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
            return {str(key): _words(each) for key, each in value.items()}
        case Path():
            return str(value)
        case Source():
            given = value.model_dump(exclude_defaults=True)
            if given.get("missing_users"):  # these are IDs, which a reader has to ask for
                del given["missing_users"]
                given["<missing_users>"] = "not shown"
            return given
        case Data():
            return {
                "ratings": f"<Ratings {value.ratings.name}>",
                "head": dict([value.ratings.head]),
            }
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
