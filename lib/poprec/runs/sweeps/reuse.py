"""Which results may be taken from disk.

poprec cannot know what a user's own code reads, so that code runs every time, unless the plan
vouches for it with a `version`.
"""

import hashlib
import pickle
from typing import Any, NamedTuple

from poprec.data.ratings import Ratings
from poprec.errors import SettingsError
from poprec.evaluation.entries import Entry
from poprec.evaluation.identity import is_plain, parts
from poprec.files import digest
from poprec.models.base import Recommender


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
    others = (part for part in parts(entry.method) if not is_plain(part))
    return [part for part in others if not isinstance(part, Recommender | Ratings)]


def is_reusable(entry: Entry) -> bool:
    """Whether each of the user's own parts has a version, here or in the entry's model."""
    if entry.version is not None:
        return True
    vouched_for = own_parts(entry.base) if entry.base and is_reusable(entry.base) else []
    return set(map(id, own_parts(entry))) <= set(map(id, vouched_for))


def method_digest(entry: Entry) -> str:
    """The same from one sweep to the next, for an entry that is reusable."""
    # Two functions or classes can have one name, such as "<lambda>". Their entries cannot.
    names = [(each.name, each.kind, *each.settings) for each in entry.chain if own_parts(each)]
    return digest(names, [_lasting(part, entry) for part in parts(entry.method)])


def _lasting(part: Any, entry: Entry) -> str:
    if is_plain(part):
        return repr(part)
    if isinstance(part, Ratings):
        return part.checksum()
    if isinstance(part, Recommender):  # a fit, which may hold more than its settings say
        learned = [part.train, {k: v for k, v in vars(part).items() if k.endswith("_")}]
        return digest([_lasting(each, entry) for each in parts(learned)])
    if hasattr(part, "__qualname__"):
        return f"{part.__module__}:{part.__qualname__}"
    try:
        return hashlib.sha256(pickle.dumps(part)).hexdigest()
    except (pickle.PicklingError, TypeError, AttributeError):
        raise SettingsError(
            f"{entry.name} has a setting of the type {type(part).__name__}, which cannot be "
            "compared with that of an earlier sweep. Leave out its `version`."
        ) from None
