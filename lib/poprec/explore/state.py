"""Everything that a person has chosen or rated in the explorer, and its JSON file."""

import json
import math
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict

from poprec.errors import DataError, SettingsError
from poprec.evaluation.held_out import Relevant
from poprec.files import write_text
from poprec.runs.dataset_settings import Strict
from poprec.runs.settings import validate

FORMAT = 4
_FIXED_POWERS = {"Discounted": 0.25, "Trending": 1.0}
"""Up to format 2, a power that was not changed did not depend on the model."""

Value = Annotated[
    bool | int | float | str | None,
    BeforeValidator(lambda value: math.inf if value == "Infinity" else value),
]
"""A setting's value. JSON has no infinite number, so a window with no limit is saved as text."""
Feedback = float | Literal["interested", "not interested"]
"""The visitor's rating of an item, or their answer to it."""


class Part(Strict):
    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="strings")

    def but(self, **changes: Any) -> Self:
        return validate(type(self), dict(self) | changes)


class Visit(Part):
    """What belongs to one set of ratings, however it is split. IDs are kept as text."""

    user: str = ""
    """Empty for a typical user."""
    feedback: dict[str, Feedback] = {}
    """The latest rating or answer for each item."""
    refined: dict[str, Feedback] = {}
    """The feedback at the time when the visitor's list was last refined."""
    titles: dict[str, str] = {}
    """Of those items. With the next two, they say what applies after the data has changed."""
    origin: str = ""
    highest: float = 0
    """The top of the scale. Formats 1 to 3 have none of the three."""


class State(Part):
    dataset: str
    fingerprint: str = ""
    """Of the dataset's content. Formats 1 and 2 have none."""
    model: str
    reranker: str
    relevant: Relevant = "all"
    settings: dict[str, dict[str, Value]] = {}
    """For each method, the settings that were changed."""
    traced: dict[str, dict[str, Value]] = {}
    """For each re-ranker with a line in the trade-off plot, its changed settings on that line."""
    powers: dict[str, dict[str, dict[str, Value]]] = {}
    """The powers that were set for other datasets and models, as each suits only their scores."""
    switched_off: list[Literal["popularised", "dialogue", "filling"]] = []
    """Those of Almu's three components that the visitor's list does without."""
    visits: dict[str, Visit] = {}
    """By fingerprint; those from formats 1 and 2, by label."""

    @property
    def visit(self) -> Visit:
        return self.visits.get(self.dataset) or self.visits.get(self.fingerprint) or Visit()

    @property
    def rating_count(self) -> int:
        return sum(len(ratings_in(visit.feedback)) for visit in self.visits.values())

    def switched(self, **choices: Any) -> Self:
        """With other choices, and the powers that were last set for that dataset and model."""
        new, settings = self.but(**choices), self.settings.items()
        typed = {name: {"power": each["power"]} for name, each in settings if "power" in each}
        powers = self.powers | ({f"{self.dataset}: {self.model}": typed} if typed else {})
        back = powers.pop(f"{new.dataset}: {new.model}", {})
        changed = {name: without(each, "power") | back.get(name, {}) for name, each in settings}
        return new.but(settings=changed, powers=powers)

    def with_visit(self, **changes: Any) -> Self:
        key = self.dataset if self.dataset in self.visits else self.fingerprint
        return self.but(visits=self.visits | {key: self.visit.but(**changes)})


class SavedState(NamedTuple):
    path: Path
    state: State
    listed: list[str]
    """The re-ranked list that was on screen. It shows whether the data or a model has changed."""

    @property
    def summary(self) -> str:
        time, state = datetime.fromtimestamp(self.path.stat().st_mtime), self.state
        number = len(ratings_in(state.visit.feedback))
        more = f", {other} of other data" if (other := state.rating_count - number) else ""
        return f"{time:%d %b %H:%M}: {state.dataset}; {number} rating{'s' * (number != 1)}{more}"


def ratings_in(feedback: dict[str, Feedback]) -> dict[str, float]:
    return {item: given for item, given in feedback.items() if not isinstance(given, str)}


def answers_in(feedback: dict[str, Feedback]) -> dict[str, str]:
    return {item: given for item, given in feedback.items() if isinstance(given, str)}


def without(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def to_json(state: State, listed: list[str]) -> str:
    content = {"format": FORMAT, "explorer": json.loads(state.model_dump_json()), "listed": listed}
    return json.dumps(content, ensure_ascii=False, indent=1) + "\n"


def read(path: Path) -> SavedState:
    try:
        content = json.loads(path.read_bytes())
        version, state, listed = content["format"], content["explorer"], content["listed"]
        if version == 1:
            state = _from_format_1(state)
        if version in (1, 2) and (power := _FIXED_POWERS.get(name := state["reranker"])):
            state["settings"][name] = {"power": power} | state["settings"].get(name, {})
        if version in (1, 2, 3):
            state["switched_off"] = ["filling", "popularised"]
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(f"{path} is not a state that the explorer saved.") from None
    if version not in range(1, FORMAT + 1):
        raise DataError(f"{path} has format {version}. Upgrade poprec to resume it.")
    try:
        return SavedState(path, validate(State, state), listed)
    except SettingsError as error:
        raise DataError(f"{path} is damaged. {error}") from None


def saved_in(folder: Path) -> list[SavedState]:
    """The states that were saved or exported to a folder, newest first."""
    states = []
    for path in [*folder.glob("*.json"), *folder.glob("*/state.json")]:
        with suppress(DataError):  # the folder may hold other files too
            states.append(read(path))
    return sorted(states, key=lambda saved: saved.path.stat().st_mtime, reverse=True)


def write_numbered(text: str, folder: Path, name: str, replacing: str | None = None) -> Path:
    """Write to the first of name-1.json, name-2.json, ... that is new, or that holds the same
    text or the text `replacing`."""
    paths = (folder / f"{name}-{number}.json" for number in count(1))
    path = next(path for path in paths if is_free(path, text, replacing or text))
    write_text(path, text)
    return path


def is_free(path: Path, *texts: str) -> bool:
    return not path.exists() or (path.is_file() and path.read_bytes() in map(str.encode, texts))


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had other keys, and the Balanced re-ranker's pool was 100 unless it was changed."""
    settings, traced = state.pop("dials", {}), state.get("traced", {})
    if "Balanced" in (state["reranker"], *settings, *traced):
        settings["Balanced"] = {"pool": 100} | settings.get("Balanced", {})
    if "Balanced" in traced:
        traced["Balanced"] = {"pool": 100} | traced["Balanced"]
    for visit in state.get("visits", {}).values():
        visit.update(feedback=visit.pop("said", {}), refined=visit.pop("heard", {}))
    return state | {"settings": settings}
