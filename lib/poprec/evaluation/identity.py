"""When two methods are the same. Every key is made from all of a method's description."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import is_dataclass
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from poprec.models.base import Recommender
from poprec.models.configurable import is_built_in
from poprec.models.scores import Scores


def parts(value: Any, with_fits: bool = True) -> Iterator[Any]:
    """A method taken apart into classes and values. A model that has learned is a part itself."""
    inner: Any
    match value:
        case Recommender():
            inner = [type(value), value.settings()]
            if isinstance(value, Scores) and not value.retrainable:
                inner[1]["scores"] = repr(value.scores)  # which holds their digest
            if with_fits:
                inner.append(vars(value).get("_origin"))
                yield from [value] * ("_train" in vars(value))
        case Mapping():
            inner = list(value.items())
        case list() | tuple() | range():
            inner = value
        case np.ndarray() if value.size <= 1000:  # such as a grid from np.linspace
            inner = [value.tolist(), str(value.dtype)]
        case _ if is_dataclass(value) and is_built_in(type(value).__module__):  # Tuned and Goal
            inner = [type(value), vars(value)]
        case _:
            yield value
            return
    yield len(inner)
    for each in inner:
        yield from parts(each, with_fits)


def is_plain(part: Any) -> bool:
    """Whether its text says all about it."""
    is_ours = isinstance(part, type) and is_built_in(part.__module__)
    return is_ours or isinstance(part, str | Number | Path | None)


def identity(method: Any, with_fits: bool = True) -> Hashable:
    """Within one process, equal only for methods that make the same lists."""
    return tuple(repr(each) if is_plain(each) else Same(each) for each in parts(method, with_fits))


def settings_key(model: Recommender, but: Collection[str] = ()) -> Hashable:
    """Equal for models of one class with equal settings, but for some."""
    settings = [value for name, value in model.settings().items() if name not in but]
    return identity([type(model), settings], with_fits=False)


class Same:
    """Equal only to itself around the same object, which need not be hashable."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value
