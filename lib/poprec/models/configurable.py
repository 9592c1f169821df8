"""A model's settings: checked when given or assigned, listed, and copied."""

import inspect
from functools import cache
from typing import Any, Self, TypeVar, dataclass_transform

import pydantic

from poprec.arguments import refusal
from poprec.errors import SettingsError

Model = TypeVar("Model")

_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)


@dataclass_transform(eq_default=False)
def checked(cls: type[Model]) -> type[Model]:
    """A dataclass that refuses unknown and out-of-range settings."""
    return pydantic.dataclasses.dataclass(cls, config=_CONFIG, eq=False)  # type: ignore[return-value]


class Configurable:
    """Settings are the constructor's arguments, kept under the same names."""

    def settings(self) -> dict[str, Any]:
        cls: Any = type(self)
        return {name: getattr(self, name) for name in setting_names(cls)}

    def clone(self, **changes: Any) -> Self:
        """An unfitted model with the same settings, but for `changes`.

        A re-ranker passes on the settings that it does not have to the model that it wraps.
        """
        settings = self.settings()
        if plain := [name for name in changes.keys() - settings if name in vars(type(self))]:
            raise SettingsError(
                f"{plain[0]} is no setting of {type(self).__name__}. A setting of your own needs "
                "@dataclass and a type, as in weight: float = 0.5"
            )
        if isinstance(wrapped := (settings | changes).get("model"), Configurable):
            passed_on = {name: changes.pop(name) for name in list(changes) if name not in settings}
            changes["model"] = wrapped.clone(**passed_on)
        return type(self)(**settings | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        """An assigned setting gets the constructor's checks, and a misspelt one is refused."""
        cls: Any = type(self)
        if name in getattr(cls, "__pydantic_fields__", ()):
            try:
                value = _validator(cls, name).validate_python([value])[0]
            except pydantic.ValidationError as error:
                raise refusal(f"{cls.__name__}.{name}", value, error) from None
        elif "__pydantic_fields__" in vars(cls) and not (
            name.startswith("_") or name.endswith("_") or hasattr(cls, name)
        ):
            known = ", ".join(self.settings()) or "none"
            raise SettingsError(f"{cls.__name__} has no setting {name!r}; it has {known}.")
        super().__setattr__(name, value)


def is_built_in(module: str) -> bool:
    return module.startswith("poprec.")


@cache
def setting_names(cls: Any) -> list[str]:
    """`inspect.signature` would give a subclass of a checked class its parent's arguments."""
    owner = next(each for each in cls.__mro__ if "__init__" in vars(each))
    if owner is object or "__signature__" in vars(owner):
        return list(inspect.signature(owner).parameters)
    return list(inspect.signature(owner.__init__).parameters)[1:]


@cache
def _validator(cls: Any, name: str) -> pydantic.TypeAdapter:
    """For a list of one setting's values. pydantic's own check drops what a model has learned."""
    kind: Any = cls.__pydantic_fields__[name].rebuild_annotation()
    return pydantic.TypeAdapter(list[kind], config=_CONFIG)
