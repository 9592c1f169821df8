"""Models as .npz files: a JSON description, and the arrays that it names. Nothing is pickled."""

import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from poprec.data.archive import Packer, Unpacker, read_archive, write_archive
from poprec.errors import DataError
from poprec.models.configurable import is_built_in, setting_names


def save_model(model: Any, path: str | Path, shared: bool = False) -> None:
    def as_entry(value: Any, pack: Packer) -> dict[str, Any]:
        if not hasattr(value, "candidate_scores"):
            raise TypeError(f"A {type(value).__name__} cannot be saved in a model.")
        state = {k: v for k, v in vars(value).items() if k.endswith("_") or k == "_train"}
        state = {name: pack(part) for name, part in state.items()}
        if origin := vars(value).get("_origin"):
            try:
                state["_origin"] = pack(origin)
            except (TypeError, AttributeError):  # tuned with a function, which no file can hold
                state["_origin"] = pack(origin | {"method": None})
        return {
            "model": type(value).__name__,
            "module": type(value).__module__,
            "settings": {name: pack(part) for name, part in value._stored_settings().items()},
            "state": state,
        }

    model.train  # noqa: B018  An unfitted model is refused.
    write_archive(path, model, as_entry, shared)


def load_model(path: str | Path, base: type) -> Any:
    def build(entry: dict[str, Any], unpack: Unpacker) -> Any:
        cls = _class_of(entry, base, path)
        names = setting_names(cls)
        settings = {name: value for name, value in cls._former_settings.items() if name in names}
        model = cls(**settings | {name: unpack(part) for name, part in entry["settings"].items()})
        vars(model).update({name: unpack(part) for name, part in entry["state"].items()})
        return model

    model = read_archive(path, build)
    if not isinstance(model, base):
        raise DataError(f"{path} does not hold a model.")
    return model


def _class_of(entry: dict[str, Any], base: type, path: str | Path) -> Any:
    """A built-in class and a user's never stand for each other. Either may have changed module."""
    name, module = entry["model"], entry.get("module")
    getattr(import_module("poprec"), name, None)  # a built-in class is loaded on first use
    namesakes = [cls for cls in _descendants(base) if cls.__name__ == name]
    built_in = [cls for cls in namesakes if is_built_in(cls.__module__)]
    own = [cls for cls in namesakes if cls not in built_in]
    if module is None:  # saved before format 4
        fitting = [cls for cls in built_in if entry["settings"].keys() <= set(setting_names(cls))]
        if fitting and own:
            warnings.warn(
                f"{path} is too old to say whose {name} it holds. It is opened as poprec's.",
                stacklevel=2,
            )
        classes = fitting or own
    elif is_built_in(module):
        classes = built_in
    else:
        classes = [cls for cls in own if cls.__module__ == module] or own
    if not classes:
        origin = f" from {module}" if module else ""
        raise DataError(f"{path} holds a {name}{origin}; define or import that class first.")
    return classes[-1]  # the newest, if a notebook's cell has run twice


def _descendants(cls: Any) -> Iterator[type]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)
