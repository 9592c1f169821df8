"""Remembering a notebook's slow results for as long as they hold."""

import dis
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import unwrap
from operator import is_
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_results: dict[tuple, tuple[list, Any]] = {}
"""By run, function and arguments: what the function used, and its result."""


def per_run(function: Function) -> Function:
    """A decorator for a slow function of `run` (and of other hashable values, by position).

    Its result is remembered until another run calls such a function, or until a cell defines anew
    a function or constant that it uses. Do not change the result in place.
    """

    @wraps(function)
    def remembered(run: Any, *arguments: Any) -> Any:
        if any(key[0] is not run for key in _results):
            _results.clear()
        key = run, function.__module__, function.__qualname__, *arguments
        used = _used_by(function)
        if key not in _results or not all(map(is_, used, _results[key][0])):
            _results[key] = used, function(run, *arguments)
        return _results[key][1]

    return cast(Function, remembered)


def _used_by(function: Any) -> list:
    """The function, and what it reads from its notebook, also by way of other functions."""
    used, variables = [function], function.__globals__
    for each in used:
        if isinstance(each, FunctionType) and unwrap(each).__globals__ is variables:
            for name in _globals_in(unwrap(each).__code__):
                if not any(variables.get(name) is known for known in used):
                    used.append(variables.get(name))
    return used


def _globals_in(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _globals_in(step.argval)
