"""Checking a public function's arguments against its annotations, as a model's settings are."""

import inspect
from collections.abc import Callable, Sized
from contextlib import suppress
from decimal import Decimal
from functools import cache, wraps
from numbers import Integral
from typing import Annotated, Any, ParamSpec, TypeVar

import pydantic

from poprec.errors import SettingsError

Count = Annotated[int, pydantic.Field(ge=1)]
Seed = Annotated[int, pydantic.Field(ge=0)]
Share = Annotated[float, pydantic.Field(gt=0, lt=1)]

MOST_JOBS = 100_000


def check_size(jobs: int) -> None:
    if jobs > MOST_JOBS:
        raise SettingsError(f"This makes {jobs:,} jobs or more, and the limit is {MOST_JOBS:,}.")


def _counted(seeds: Any) -> Any:
    """A number is a count of seeds from 0. One seed is None: the models keep their own."""
    is_count = isinstance(seeds, Integral) and not isinstance(seeds, bool)
    count = seeds if is_count else len(seeds) if isinstance(seeds, Sized) else 1
    check_size(count)
    if count < 1:
        raise ValueError("seeds are a count of at least 1, or a list of one or more")
    return (range(count) if count > 1 else None) if is_count else seeds


Seeds = Annotated[
    Annotated[list[Seed], pydantic.AfterValidator(lambda seeds: [*dict.fromkeys(seeds)])] | None,
    pydantic.BeforeValidator(_counted),
]

_LIMITS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def checked_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refuse an argument that does not fit its annotation, with a SettingsError that names it.

    Annotations that pydantic does not know, such as Ratings or a DataFrame, are left to the
    function, which can give better advice on those. So is one in pydantic's SkipValidation.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            call = signature.bind(*args, **kwargs)
        except TypeError:
            return function(*args, **kwargs)  # fails too, with a message that names the function
        for name, adapter in _adapters(function).items():
            if name in call.arguments:
                value = call.arguments[name]
                try:
                    call.arguments[name] = adapter.validate_python(value)
                except pydantic.ValidationError as error:
                    raise refusal(name, value, error) from None
        return function(*call.args, **call.kwargs)

    return checked


def refusal(name: str, value: Any, error: pydantic.ValidationError) -> SettingsError:
    """For one value that pydantic refused."""
    return SettingsError(_sentence(name, value, error.errors()[0]))


def explain(error: pydantic.ValidationError) -> str:
    """A sentence for each fault that pydantic found in a table of settings."""
    return " ".join(
        _sentence(".".join(map(str, fault["loc"])) or "settings", fault["input"], fault)
        for fault in error.errors()
    )


def _sentence(name: str, value: Any, fault: Any) -> str:
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "It must")
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{name}: there is no such setting."
    if fault["type"] in ("value_error", "missing"):
        where = "" if reason.startswith(name) else f"{name}: "
        return f"{where}{reason.removesuffix('.')}."
    for kind in _LIMITS.keys() & fault.get("ctx", {}):
        limit = fault["ctx"][kind]
        reason = f"It must be {_LIMITS[kind]} {Decimal(f'{limit:.3g}' if limit % 1 else limit):,f}"
    shown = f"a {type(value).__name__}" if "\n" in repr(value) else f"{value!r:.60}"
    return f"{name} cannot be {shown}. {reason}."


@cache
def _adapters(function: Callable[..., Any]) -> dict[str, pydantic.TypeAdapter]:
    """Built at the first call, so that importing stays quick."""
    adapters = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        with suppress(pydantic.PydanticSchemaGenerationError):
            adapters[name] = pydantic.TypeAdapter(parameter.annotation)
    return adapters
