"""What the explorer was given, as the datasets, base models and re-rankers that it offers."""

from functools import cache
from pathlib import Path
from typing import Any

from poprec.data.ratings import Ratings
from poprec.errors import DataError, SettingsError
from poprec.evaluation.methods import METHODS
from poprec.files import checksum, digest
from poprec.models.base import Recommender
from poprec.models.factors.lightgcn import LightGCN
from poprec.models.factors.svdpp import SVDpp
from poprec.models.neighbours import ItemKNN
from poprec.models.rerankers.pbsvdpp import PBSVDpp
from poprec.models.wrapper import Wrapper
from poprec.runs import sources
from poprec.runs.dataset_settings import READING_SETTINGS, Cut, Dataset
from poprec.runs.settings import PRESETS, Baseline, Settings, resolve

_BASELINES: dict[Baseline, str] = {"koren": "SVD++", "mahout": "Mahout SVD++"}
_RERANKERS = ("PBSVD++", "Balanced", "xQuAD", "Calibrated", "Discounted", "Trending")
_RUN_SETTINGS = Settings.model_fields.keys() - {"datasets"}
_MEANING = {"columns", "scale", "missing", "implicit", "at_least"}
"""The settings that change what an ID or a rating in the same file stands for."""


class Inputs:
    """Takes the arguments of `Explorer`."""

    def __init__(self, config: str | Path | None = None, **options: Any) -> None:
        ratings, test = options.get("ratings"), options.get("test")
        model, reranker = options.pop("model", None), options.pop("reranker", None)
        self.own_model, self.own_reranker = _own_methods(model, reranker)
        if self.own_model and self.own_model.fitted and ratings is None and config is None:
            ratings = self.own_model.train
        changes = {name: options.pop(name) for name in list(options) if name in _RUN_SETTINGS}
        if unknown := options.keys() - Dataset.model_fields.keys():
            raise SettingsError(f"{min(unknown)}: there is no such setting; see docs/settings.md.")

        self.own_data: sources.Data | None = None
        data = options | {"ratings": ratings}
        if not all(isinstance(part, str | Path | None) for part in (ratings, test)):
            self.own_data = _own_data(ratings, test, data)
            data |= {"ratings": "ratings", "test": None, "name": self.own_data.ratings.name[:80]}
        elif ratings is None and config is None and any(data.values()):
            data["ratings"] = (
                None if any(map(data.get, ["test", *READING_SETTINGS])) else "ml-small"
            )
        elif ratings is None and config is None:
            # A random split comes first, since ra leaves the lowest film IDs out of training.
            changes["datasets"] = [{"ratings": "ml-small"}, *PRESETS["default"]["datasets"]]
        self.settings = resolve(config, data=data, changes=changes)
        first, *others = self.settings.datasets
        one_given_split = (test is not None or first.comes_split) and not others
        if self.own_model and not self.own_model.retrainable and not one_given_split:
            raise SettingsError(
                "Outside scores cannot be trained again on a new split. Give the ratings that "
                "they came from, and their test set: Explorer(ratings=train, test=test, model=...)."
            )

        uncut = [each for each in self.settings.datasets if not each.comes_split]
        in_time = dict(Cut(split="time"))
        self.datasets = {f"{each.title} time": each.model_copy(update=in_time) for each in uncut}
        self.datasets |= self.settings.by_label
        self._checksum = cache(lambda name: checksum(name) if Path(name).is_file() else name)

        self.rerankers: dict[str, Any] = {name: METHODS[name] for name in _RERANKERS}
        self.rerankers["PBSVD++"] = PBSVDpp(pool=self.settings.pool, window=self.settings.window)
        if self.own_reranker:
            self.rerankers = {_own_name(self.own_reranker): self.own_reranker} | self.rerankers

    def fingerprint(self, label: str) -> str:
        """The same for the same ratings and titles, whatever their name, place and split."""
        if own := self.own_data and self.own_data.ratings:
            return digest(own.items.ids.tolist(), own.item_counts.tolist(), own.titles)
        source = self.datasets[label]
        contents = [self._checksum(name) for name in (source.ratings, source.titles) if name]
        return digest(contents, source.model_dump(include=_MEANING, exclude_defaults=True))

    def origin(self, label: str) -> str:
        """The same for the same file, or name of ratings in memory, whatever it holds by now."""
        kept = {"ratings", *_MEANING} | ({"name"} if self.own_data else set())
        return digest(self.datasets[label].model_dump(include=kept, exclude_defaults=True))

    def is_own(self, name: str | None) -> bool:
        return name in [_own_name(own) for own in (self.own_model, self.own_reranker) if own]

    def models(self, label: str) -> dict[str, Recommender]:
        """The user's own model, then the suite's with default settings. None needs torch."""
        settings = self.settings
        label = label if label in settings.labels else self.datasets[label].title
        models = {
            name: model.seeded(settings.seed)
            for name, model in METHODS.items()
            if not isinstance(model, Wrapper | LightGCN) and not model.settings().get("half_life")
        }
        models["ItemKNN"] = ItemKNN(neighbours=settings.neighbours)
        baselines = sorted(_BASELINES, key=lambda name: name != settings.baseline)
        first = {_BASELINES[name]: settings.svdpp(label, name) for name in baselines}
        models = first | {name: model for name, model in models.items() if name not in first}
        return ({_own_name(self.own_model): self.own_model} if self.own_model else {}) | models


def _own_methods(model: Any, reranker: Any) -> tuple[Recommender | None, Recommender | None]:
    """Either may be a class, and a re-ranker may bring its model."""
    if isinstance(model, type) and issubclass(model, Recommender):
        model = model()
    if isinstance(model, Wrapper) and reranker is None:
        model, reranker = None, model
    if isinstance(reranker, type) and issubclass(reranker, Wrapper):
        reranker = reranker(SVDpp())
    if not isinstance(model, Recommender | None):
        raise SettingsError(
            f"model must be a poprec.Recommender, not {type(model).__name__}. "
            "Another library's model comes in as poprec.Scores."
        )
    if not isinstance(reranker, Wrapper | None):
        raise SettingsError(f"reranker must be a poprec.Reranker, not {type(reranker).__name__}.")
    if reranker and not model and (reranker.fitted or repr(reranker.model) != repr(SVDpp())):
        model = reranker.model
    return model, reranker


def _own_data(ratings: Any, test: Any, options: dict[str, Any]) -> sources.Data:
    usable = {"ratings", "test", "users"} | (Cut.model_fields.keys() if test is None else set())
    given = [key for key, value in options.items() if value is not None]
    if unusable := [key for key in given if key not in usable]:
        raise SettingsError(f"{unusable[0]} does not apply to Ratings that are already made.")
    if not (isinstance(ratings, Ratings) and isinstance(test, Ratings | None)):
        raise DataError(
            "ratings and test must both be files, or both Ratings. "
            "Wrap a DataFrame as poprec.Ratings(frame)."
        )
    return sources.Data(ratings, test)


def _own_name(method: Recommender) -> str:
    return f"Own {type(method).__name__}"
