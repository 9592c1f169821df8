"""A plan as it ran, in words that `poprec sweep` reads. It names no user."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from poprec.evaluation.description import Tuned
from poprec.evaluation.entries import entries_of
from poprec.evaluation.goals import Goal
from poprec.evaluation.labels import in_full
from poprec.models.base import Recommender
from poprec.models.configurable import is_built_in
from poprec.runs.dataset_settings import FILE_SETTINGS, NOT_FILES, Cut, Source
from poprec.runs.sources import Data
from poprec.runs.sweeps.plan import Plan


def to_json(plan: Plan, plan_folder: Path, folder: Path) -> str:
    """Every key has the value that was used. What only Python can give is described in <>.

    Paths, which started from `plan_folder`, now start from the sweep's `folder`.
    """

    def moved(table: Any, keys: Collection[str], start: Path = Path()) -> Any:
        if isinstance(table, list):
            return [moved(each, keys, start) for each in table]
        for key, value in table.items() if isinstance(table, dict) else ():
            if (
                key in keys
                and isinstance(value, str)
                and value not in NOT_FILES
                and value[0] != "<"
            ):
                table[key] = _from(folder, start / Path(value).expanduser())
            elif key == "model":
                moved(value, keys, start)
        return table

    keys = {key: value for key, value in plan if value is not None} | {"seeds": plan.seeds or 1}
    keys["datasets"] = [_words(source) | _words(cut or {}) for source, cut in plan.datasets]
    words = moved(_words(keys), ["data_dir"])
    moved(words["datasets"], FILE_SETTINGS)
    methods = words["methods"]
    moved([*methods.values()] if isinstance(methods, dict) else methods, ["scores"], plan_folder)
    return json.dumps(words, indent=2, ensure_ascii=False) + "\n"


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
        case list() | range():
            return [_words(each) for each in value]
        case Mapping():
            return {str(key): _words(each) for key, each in value.items()}
        case Path():
            return str(value)
        case Source():
            given = value.model_dump(mode="json", exclude_defaults=True)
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
            return f"<{in_full(entries_of([value])[0])}>"
        case type() if is_built_in(value.__module__):
            return value.__name__
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    return f"<{value}>" if isinstance(value, tuple) else f"<{type(value).__name__}>"
