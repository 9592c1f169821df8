"""What a run does: its settings, their presets, and reading them from a file."""

import json
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
import yaml
from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from poprec.arguments import Share, explain
from poprec.errors import SettingsError
from poprec.evaluation.held_out import Relevant
from poprec.models.factors.mahout import MahoutSVDpp
from poprec.models.factors.svdpp import Factors, SVDpp
from poprec.models.rerankers.pbsvdpp import PBSVDpp, Window
from poprec.report.style import StyleName
from poprec.runs.dataset_settings import FILE_SETTINGS, NOT_FILES, Cut, Dataset, Limit, Strict
from poprec.runs.notebooks import BY_NUMBER

Checked = TypeVar("Checked", bound=BaseModel)

Baseline = Literal["koren", "mahout"]


_PAPER_SPLITS: list[dict[str, Any]] = [{"split": name, "users": 20_000} for name in ("ra", "rb")]
PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "datasets": [
            {"ratings": "ml-small", "split": "ra"},
            {"ratings": "ml-small", "split": "rb"},
            {"ratings": "insteval"},
        ]
    },
    "paper": {
        "datasets": [
            {"ratings": "yahoo-r4", "factors": 20},
            *({"ratings": "ml-10m"} | split for split in _PAPER_SPLITS),
        ],
        "study_users": 1500,
        "baseline": "mahout",
        "both_baselines": False,
        "notebooks": ["01", "02", "03", "04", "05"],
    },
    "exposure": {
        "datasets": [{"ratings": "coat"}, {"ratings": "cm100k"}],
        "seeds": 10,
        "notebooks": ["08"],
    },
    "epinions": {
        "datasets": [{"ratings": "epinions"}],
        "repeats": 5,
        "hyperparameters": "published",
        "study_users": None,
        "notebooks": ["09"],
    },
    "recency": {
        "datasets": [{"ratings": "movietweetings"}, {"ratings": "ml-small"}],
        "notebooks": ["10"],
    },
    "debiasing": {
        "datasets": [{"ratings": "adressa"}, {"ratings": "ml-small"}],
        "notebooks": ["11"],
    },
    "feedback": {"datasets": [{"ratings": "jester"}], "seeds": 10, "notebooks": ["12"]},
}

_DEEPEST, _MOST_VALUES = 30, 1_000_000

PER_NOTEBOOK = (
    *("both_baselines", "study_users", "neighbours", "rounds", "candidates", "loss"),
    *("repeats", "hyperparameters", "cuts", "period"),
)
"""The settings in which the notebooks of one run folder may differ."""


class Settings(Strict):
    """See docs/settings.md."""

    datasets: Annotated[list[Dataset], Field(min_length=1, max_length=6)]
    seed: NonNegativeInt = 0
    seeds: Annotated[int, Field(ge=1, le=100)] = 5
    baseline: Baseline = "koren"
    both_baselines: bool = True
    factors: Factors = SVDpp.factors
    epochs: Annotated[int, Field(gt=0, le=10_000)] = SVDpp.epochs
    learning_rate: PositiveFloat = SVDpp.learning_rate
    regularisation: NonNegativeFloat = SVDpp.regularisation
    pool: Limit = PBSVDpp.pool
    window: Window = PBSVDpp.window
    relevant: Relevant = "all"
    neighbours: PositiveInt = 40
    rounds: Annotated[int, Field(ge=2, le=100)] = 5
    study_users: Limit = 3000
    candidates: PositiveInt = 500
    loss: Annotated[float, Field(ge=0, lt=1)] = 0.05
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    hyperparameters: Literal["default", "tuned", "published"] = "default"
    cuts: Annotated[int, Field(ge=1, le=20)] = 4
    period: Share = 0.1
    style: StyleName = "acm"
    data_dir: str = "data/raw"
    notebooks: list[str] = ["01", "02", "03", "04", "05", "06", "07", "09"]

    @model_validator(mode="after")
    def _labels_differ(self) -> Self:
        if twice := [label for label, count in Counter(self.labels).items() if count > 1]:
            raise ValueError(f"two datasets are both called {twice[0]!r}; give each a name")
        return self

    @model_validator(mode="after")
    def _periods_leave_a_past(self) -> Self:
        if self.cuts * self.period >= 1:
            raise ValueError("cuts times period must be below 1, or nothing is left to train on")
        return self

    @property
    def labels(self) -> list[str]:
        """What figures call each dataset: its name, and its split if the name is used twice."""
        uses = Counter(dataset.title for dataset in self.datasets)
        return [
            f"{dataset.title} {dataset.wording}" if uses[dataset.title] > 1 else dataset.title
            for dataset in self.datasets
        ]

    @property
    def model_seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds))

    @property
    def repeat_seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.repeats))

    @property
    def by_label(self) -> dict[str, Dataset]:
        return dict(zip(self.labels, self.datasets, strict=True))

    def svdpp(self, dataset: str, baseline: Baseline | None = None) -> SVDpp:
        """The unfitted SVD++ for a dataset's label or name. Mahout's has its own rates."""
        own = (d.factors for label, d in self.by_label.items() if dataset in (label, d.title))
        factors = next(own, None) or self.factors
        if (baseline or self.baseline) == "mahout":
            return MahoutSVDpp(factors, self.epochs, seed=self.seed)
        return SVDpp(factors, self.epochs, self.learning_rate, self.regularisation, seed=self.seed)

    def svdpp_wording(self, datasets: Iterable[str], baseline: Baseline | None = None) -> str:
        """For a caption."""
        models = [self.svdpp(dataset, baseline) for dataset in datasets]
        factors = [str(model.factors) for model in models]
        return (
            f"{(baseline or self.baseline).title()}'s SVD++: "
            f"{', '.join(factors if len(set(factors)) > 1 else factors[:1])} factors, "
            f"{self.epochs} epochs, learning rate {models[0].learning_rate:g}, "
            f"regularisation {models[0].regularisation:g}"
        )

    def as_parameters(self) -> dict[str, Any]:
        """The values for a notebook's parameters cell."""
        datasets = [
            {"ratings": each.ratings} | each.model_dump(mode="json", exclude_defaults=True)
            for each in self.datasets
        ]
        return self.model_dump(exclude={"notebooks"}) | {"datasets": datasets}

    def shared(self, keeping: Collection[str] = ()) -> Self:
        """What a folder's notebooks share. `PER_NOTEBOOK` settings go back to their defaults."""
        others = (name for name in PER_NOTEBOOK if name not in keeping)
        return self.model_copy(update={key: Settings.model_fields[key].default for key in others})

    def per_notebook(self) -> dict[str, Any]:
        """The `PER_NOTEBOOK` settings that are not at their defaults."""
        return self.model_dump(include=set(PER_NOTEBOOK), exclude_defaults=True)

    def identity(self) -> dict[str, Any]:
        """The settings that results depend on. Where a file lies is not among them."""
        values = self.model_dump(mode="json", exclude={"style", "data_dir", "notebooks"})
        for dataset in values["datasets"]:
            dataset |= {
                key: "a file" for key in FILE_SETTINGS if dataset[key] not in (None, *NOT_FILES)
            }
        return values

    def differences(self, other: Self, but: Collection[str] = ()) -> list[str]:
        """These settings, as "factors = 8", where the other's results could differ."""
        ours, theirs = self.identity(), other.identity()
        if ours["datasets"] != theirs["datasets"]:
            ours["datasets"] = " + ".join(self.labels)
            if self.labels == other.labels:
                ours["datasets"] += " with other options"
        changed = {k: value for k, value in ours.items() if value != theirs[k] and k not in but}
        return [f"{key} = {'all' if value is None else value}" for key, value in changed.items()]


PARAMETERS = {*Settings.model_fields, "ratings", "config", "preset", "out"}
"""The names that `start` takes."""

OF_MODELS = Settings.model_fields.keys() - {"datasets", "seed", "style", "data_dir", "notebooks"}
"""The settings that a notebook may do without."""


def among(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The variables that are named like settings, but for one such as `loss = "bpr"`."""
    found = {name: value for name, value in variables.items() if name in PARAMETERS}
    per_notebook = {name: found.pop(name) for name in PER_NOTEBOOK if name in found}
    while True:
        try:
            Settings.model_validate(PRESETS["default"] | per_notebook)
            return found | per_notebook
        except pydantic.ValidationError as error:
            for name in error.errors()[0]["loc"][:1] or ("cuts", "period"):
                per_notebook.pop(str(name), None)


def from_parameters(parameters: dict[str, Any], base: Settings | None) -> Settings:
    """A notebook's settings. Those that it does not give come from a file, a preset or `base`."""
    changes = dict(parameters)
    config, preset, ratings = (changes.pop(key, None) for key in ("config", "preset", "ratings"))
    changes |= {key: "all" for key in ("pool", "study_users") if changes.get(key, 0) is None}
    if ratings is not None:
        changes.pop("datasets", None)
    return resolve(config, preset, {"ratings": ratings}, base, changes)


def resolve(
    config: str | Path | dict[str, Any] | None = None,
    preset: str | None = None,
    data: dict[str, Any] | None = None,
    base: Settings | None = None,
    changes: dict[str, Any] | None = None,
) -> Settings:
    """Settings from a preset (or `base`), then a file, then `data` and `changes`; None is unset.

    `data` describes the user's own ratings, which take the place of the preset's datasets.
    """
    values = dict(config) if isinstance(config, dict) else read_file(config) if config else {}
    in_file = values.pop("preset", None)
    if preset:
        values.pop("datasets", None)
    preset = preset or in_file
    if preset and preset not in PRESETS:
        raise SettingsError(f"Unknown preset {preset!r}; choose from {', '.join(PRESETS)}.")
    if base and not (config or preset):
        values = base.model_dump()
    values = PRESETS[preset or "default"] | {"data_dir": home() / "data/raw"} | values
    if data := {key: value for key, value in (data or {}).items() if value is not None}:
        if "ratings" not in data:
            raise SettingsError(f"{next(iter(data))} describes your own ratings; give ratings too.")
        as_in_paper = preset == "paper" and not data.keys() & {"test", *Cut.model_fields}
        values["datasets"] = [split | data for split in (_PAPER_SPLITS if as_in_paper else [{}])]
    values |= {key: value for key, value in (changes or {}).items() if value is not None}
    return validate(Settings, _anchored(values, Path.cwd()))


def read_file(path: str | Path) -> dict[str, Any]:
    """A TOML, YAML or JSON file of settings. Paths in it start from the file's folder."""
    path = Path(path).expanduser()
    parse: Any = {".toml": tomllib.loads, ".json": json.loads}.get(
        path.suffix.lower(), yaml.safe_load
    )
    try:
        values = parse(path.read_text(encoding="utf-8-sig"))
        _check_extent(values)
    except RecursionError:
        raise SettingsError(f"{path} is nested more than {_DEEPEST} levels deep.") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise SettingsError(f"{path} cannot be read: {error}") from None
    if not (values and isinstance(values, dict)):
        raise SettingsError(f"{path} must hold names with values, as TOML (.toml), YAML or JSON.")
    return _anchored(values, path.parent)


def _check_extent(values: Any) -> None:
    """YAML's aliases let a small file stand for endless values, so they are counted too."""
    level = [values]
    for _ in range(_DEEPEST):
        holders = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        ]
        if sum(map(len, holders)) > _MOST_VALUES:
            raise ValueError(f"it holds more than {_MOST_VALUES:,} values.")
        level = [value for each in holders for value in each]
    if level:
        raise RecursionError


def validate(kind: type[Checked], values: dict[str, Any]) -> Checked:
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        raise SettingsError(explain(error)) from None


def home() -> Path:
    """Where data/ lies: the current folder, or the checkout from inside its notebooks/."""
    here = Path.cwd()
    return (
        here.parent if here.name == "notebooks" and (here.parent / "lib/poprec").is_dir() else here
    )


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The same with absolute paths, and each dataset as a mapping."""

    def absolute(path: str | Path) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    def anchor(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {
            key: absolute(path)
            for key in (*FILE_SETTINGS, "data_dir")
            if isinstance(path := entry.get(key), str | Path) and path not in NOT_FILES
        }

    values = anchor(values)
    if isinstance(values.get("notebooks"), list):
        names = (str(each).zfill(2) for each in values["notebooks"])  # YAML reads 05 as 5
        values["notebooks"] = [name if name in BY_NUMBER else absolute(name) for name in names]
    if isinstance(values.get("datasets"), list):
        entries = (
            {"ratings": each} if isinstance(each, str) else each for each in values["datasets"]
        )
        values["datasets"] = [anchor(each) if isinstance(each, dict) else each for each in entries]
    return values
