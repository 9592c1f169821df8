"""Which results may be taken from disk.

poprec cannot know what a user's own code reads, so that code runs every time, unless the plan
vouches for it with a `version`.
"""

import pickle
from collections.abc import Hashable, Iterator, Mapping
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from poprec.errors import SettingsError
from poprec.evaluation.tuning import Goal, Tuned
from poprec.files import digest
from poprec.models.base import Recommender
from poprec.models.configurable import is_built_in
from poprec.models.scores import Scores
from poprec.runs.sweeps.entries import Entry


class Identity(NamedTuple):
    """Digests of all that a job's lists depend on. Together they name its file."""

    settings: str
    data: str
    version: str
    code: str

    def __str__(self) -> str:
        return "-".join(self)


def own_parts(entry: Entry) -> list[Any]:
    """The user's classes, functions and other objects in a method."""
    return [part for part in _parts(entry.method) if not _is_plain(part)]


def is_reusable(entry: Entry) -> bool:
    """Whether each of the user's own parts has a version, here or in the entry's model."""
    if entry.version is not None:
        return True
    vouched_for = own_parts(entry.base) if entry.base and is_reusable(entry.base) else []
    return set(map(id, own_parts(entry))) <= set(map(id, vouched_for))


def sameness(entry: Entry) -> Hashable:
    """Within one sweep, equal only for entries that make the same lists."""
    return tuple(repr(part) if _is_plain(part) else id(part) for part in _parts(entry.method))


def method_digest(entry: Entry) -> str:
    """The same from one sweep to the next, for an entry that is reusable."""
    # Two functions or classes can have one name, such as "<lambda>". Their entries cannot.
    names = [(each.name, each.kind, *each.settings) for each in entry.chain if own_parts(each)]
    return digest(names, [_lasting(part, entry) for part in _parts(entry.method)])


def _parts(value: Any) -> Iterator[Any]:
    """A method taken apart, into its classes and the values of its settings."""
    match value:
        case Tuned():
            yield from _parts([value.model, value.grid, value.values, value.metric, value.base])
            yield from _parts([value.n, value.validation, value.relevant, value.users])
        case Scores() if not value.retrainable:  # whose text holds a digest of the scores
            yield from _parts([type(value), value.settings() | {"scores": repr(value.scores)}])
        case Recommender():
            yield from _parts([type(value), value.settings()])
        case Mapping():
            yield from _parts(list(value.items()))
        case list() | tuple():
            yield len(value)
            for each in value:
                yield from _parts(each)
        case _:
            yield value


def _is_plain(part: Any) -> bool:
    is_ours = isinstance(part, type) and is_built_in(part.__module__)
    return is_ours or isinstance(part, str | Number | Path | Goal | None)


def _lasting(part: Any, entry: Entry) -> str | bytes:
    if _is_plain(part):
        return repr(part)
    if hasattr(part, "__qualname__"):
        return f"{part.__module__}:{part.__qualname__}"
    try:
        return pickle.dumps(part)
    except (pickle.PicklingError, TypeError, AttributeError):
        raise SettingsError(
            f"{entry.name} has a setting of the type {type(part).__name__}, which cannot be "
            "compared with that of an earlier sweep. Leave out its `version`."
        ) from None
