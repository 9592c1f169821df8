"""Checking a public function's arguments against its annotations, as a model's settings are."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Annotated, Any, ParamSpec, TypeVar

import pydantic

from poprec.errors import SettingsError

Count = Annotated[int, pydantic.Field(ge=1)]
Seed = Annotated[int, pydantic.Field(ge=0)]
Share = Annotated[float, pydantic.Field(gt=0, lt=1)]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def checked_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refuse an argument that does not fit its annotation, with a SettingsError that names it.

    Annotations that pydantic does not know, such as Ratings or a DataFrame, are left to the
    function, which can give better advice on those.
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
    return SettingsError(_cannot_be(name, value, error.errors()[0]["msg"]))


def explain(error: pydantic.ValidationError) -> str:
    """A sentence for each fault that pydantic found in a table of settings."""
    sentences = []
    for fault in error.errors():
        name = ".".join(map(str, fault["loc"])) or "settings"
        reason = fault["msg"].removeprefix("Value error, ").removesuffix(".")
        if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            sentences.append(f"{name}: there is no such setting.")
        elif fault["type"] == "value_error" or isinstance(fault["input"], dict):
            sentences.append(f"{name}: {reason}.")
        else:
            sentences.append(_cannot_be(name, fault["input"], reason))
    return " ".join(sentences)


def _cannot_be(name: str, value: Any, reason: str) -> str:
    shown = f"a {type(value).__name__}" if "\n" in repr(value) else f"{value!r:.60}"
    return f"{name} cannot be {shown}. {reason}."


@cache
def _adapters(function: Callable[..., Any]) -> dict[str, pydantic.TypeAdapter]:
    """Built at the first call, so that importing stays quick."""
    adapters = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if not isinstance(parameter.annotation, str):
            with suppress(pydantic.PydanticSchemaGenerationError):
                adapters[name] = pydantic.TypeAdapter(parameter.annotation)
    return adapters
