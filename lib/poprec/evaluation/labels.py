"""What a study's tables call each entry, and how its notes and its page describe it."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from poprec.errors import SettingsError
from poprec.evaluation.description import Tuned, with_levels_at
from poprec.evaluation.entries import Entry
from poprec.evaluation.goals import Goal
from poprec.evaluation.grids import combinations, in_words, values_in
from poprec.evaluation.identity import identity
from poprec.evaluation.summaries import OWN_MODEL
from poprec.models.base import SEED_SETTINGS
from poprec.models.wrapper import Wrapper


def with_bases(entries: list[Entry]) -> list[Entry]:
    """Each re-ranker's model comes before it, unless the plan lists that model."""
    listed, all_entries = {identity(entry.method) for entry in entries}, []
    for entry in entries:
        for base in reversed(entry.chain[1:]):
            if identity(base.method) not in listed:
                listed.add(identity(base.method))
                all_entries.append(base)
        all_entries.append(entry)
    return all_entries


def by_label(entries: list[Entry], n: int) -> dict[str, Entry]:
    """A label is the name, with the settings that tell the entry from others of that name.

    `n` is the study's shortest list length.
    """
    differing, labelled = _differing(entries), dict[str, Entry]()
    for given in entries:
        entry = replace(given, method=with_levels_at(given.method, n))
        shown = {k: v for k, v in flat_settings(entry).items() if k in differing[entry.name]}
        first = labelled.setdefault(label := _label(entry.name, shown), entry)
        if first is not entry and identity(first.method) != identity(entry.method):
            raise SettingsError(
                f"Two different methods are both called {label!r}. Give each a name, as in "
                '{"method": model, "name": "Mine"}.'
            )
    return labelled


def reference_label(reference: str | None, entries: dict[str, Entry]) -> str | None:
    """A plan may give its reference by the label, or with all the settings that it gave."""
    if reference in (None, OWN_MODEL, *entries):
        return reference
    for label, entry in entries.items():
        if reference == _label(entry.given_name or entry.kind, plain_settings(entry)):
            return label
    raise SettingsError(f"The reference {reference!r} is not 'model' or in {list(entries)}.")


def plain_settings(entry: Entry) -> dict[str, Any]:
    return {key: _plain(value) for key, value in entry.settings.items()}


def flat_settings(entry: Entry) -> dict[str, Any]:
    """With those of a re-ranker's model apart, as in "model.factors"."""
    settings = {"kind": entry.kind} | plain_settings(entry)
    if inner := entry.settings.get("model"):
        nested = flat_settings(inner).items()
        settings |= {"model": inner.name} | {f"model.{k}": v for k, v in nested if k != "kind"}
    return settings


def meanings(entries: Mapping[str, Entry]) -> dict[str, str]:
    """For a table's note, by label: the words that the label leaves out."""
    differing, found = _differing(entries.values()), {}
    for label, entry in entries.items():
        common = {k: v for k, v in flat_settings(entry).items() if k not in differing[entry.name]}
        if not entry.given_name:
            common.pop("kind", None)
        found[label] = "" if entry.is_object and entry.given_name else _words(entry.name, common)
    return found


def in_full(entry: Entry) -> str:
    """The class and every setting, with what tuning tries for those that it chooses."""
    settings = {k: _plain(v) for k, v in entry.model.settings().items() if k not in SEED_SETTINGS}
    if isinstance(entry.method, Tuned):
        # A re-ranker's own grid follows its fitted model, so its values are not known here.
        is_known = entry.method.grid or not isinstance(entry.model, Wrapper)
        for key, values in values_in(combinations(entry.method.values)).items():
            settings[key] = (
                f"one of {[*map(_plain, values)]}" if is_known else "tuned on its own grid"
            )
    if entry.base:
        settings["model"] = in_full(entry.base)
    version = "" if entry.version is None else f", version {entry.version}"
    goal = f", tuned for {_plain(entry.method.metric)}" if isinstance(entry.method, Tuned) else ""
    return f"{type(entry.model).__name__}({in_words(settings)}){goal}{version}"


def _differing(entries: Iterable[Entry]) -> dict[str, set[str]]:
    """For each name, the settings in which the entries of that name differ."""
    firsts: dict[str, dict[str, Any]] = {}
    differing: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        settings = flat_settings(entry)
        first = firsts.setdefault(entry.name, settings)
        differing[entry.name] |= {key for key, _ in first.items() ^ settings.items()}
    return differing


def _label(name: str, settings: Mapping[str, Any]) -> str:
    return f"{name} ({words})" if (words := _words(name, settings)) else name


def _words(name: str, settings: Mapping[str, Any]) -> str:
    words = []
    for key, value in settings.items():
        match key:
            case "kind":
                words += [] if value == name else [value]
            case "model":
                words.append(f"on {value}")
            case "tune" | "model.tune":
                tuned = "tuned" if key == "tune" else "model tuned"
                words.append(tuned if value == "ndcg" else f"{tuned} for {value}")
            case _:
                words.append(f"{key} {'all' if value is None else value}")
    return ", ".join(words)


def _plain(value: Any) -> str | float | None:
    """A setting as labels and JSON show it."""
    match value:
        case Entry():
            return _label(value.name, plain_settings(value))
        case float():
            return float(f"{value:.12g}")  # np.linspace gives 0.30000000000000004
        case str() | int() | None:
            return value
        case Goal() | Path() | tuple() | list() | dict():
            return textwrap.shorten(str(value), 80)
    return getattr(value, "__name__", type(value).__name__)  # a table's text could name users
