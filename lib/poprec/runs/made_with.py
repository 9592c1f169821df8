"""Which settings a result was made with.

Cells can be run in any order, so a result can outlive the `run` that made it. A run therefore
marks what it makes, and checks the marks of what it exports.
"""

import weakref
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from poprec.errors import SettingsError
from poprec.runs.run import Origin

Made = TypeVar("Made")

_origins: dict[int, Origin] = {}
"""By `id`, as a DataFrame cannot be a key, and a mark in its `attrs` would pass to its copies."""


def mark(made: Made, origin: Origin) -> Made:
    for each in _parts(made):
        _origins[id(each)] = origin
        weakref.finalize(each, _origins.pop, id(each), None)
    return made


def check(made: Any, origin: Origin) -> None:
    for each in _parts(made):
        if id(each) in _origins and (earlier := _origins[id(each)].differences(origin)):
            raise SettingsError(
                f"This uses a result that was made with {', '.join(earlier)}, unlike this run. "
                "Run the cells below poprec.start again. To export an old table on purpose, give "
                "its .copy()."
            )


def _parts(made: Any) -> Iterator[Any]:
    if isinstance(made, Mapping | list | tuple):
        for each in made.values() if isinstance(made, Mapping) else made:
            yield from _parts(each)
    else:
        yield made
