"""One dataset with its split: the methods that work on it, and their lists and metrics."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from poprec.errors import PoprecError
from poprec.evaluation.fitting import fitted_on
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.identity import settings_key
from poprec.evaluation.papers.saia import LIST_LENGTHS
from poprec.evaluation.results import Results
from poprec.evaluation.statistics import Sample
from poprec.explore.controls import Control, accepts, configured, controls_of, label
from poprec.explore.inputs import Inputs
from poprec.explore.state import State, Value, Visit, ratings_in, without
from poprec.explore.visitor import LENGTH, Visitor
from poprec.models.base import Recommender
from poprec.models.decay import has_usable_times
from poprec.models.popularity import in_head
from poprec.report.trials import run_trials
from poprec.runs.sources import read

MOST_USERS = 3000
"""The plots are of a sample of this many test users, so that a redraw stays quick."""
_READING = ("split", "columns", "scale", "positive share", "liked share", "head")


class MethodResults(NamedTuple):
    """The part of a method's `Results` that the explorer shows."""

    precision: pd.DataFrame
    point: dict[str, float]
    """ndcg and aplt of the top ten."""
    ndcg: Sample
    most_listed: pd.Index
    setup: str


class Experiment:
    def __init__(self, inputs: Inputs, dataset: str) -> None:
        self.inputs, self.label, self.source = inputs, dataset, inputs.datasets[dataset]
        seed, folder = inputs.settings.seed, inputs.settings.data_dir
        data = (inputs.own_data or read(self.source, folder)).sample_users(self.source.users, seed)
        self.train, test = data.split(self.source, seed)
        self.comes_split, self.fingerprint = data.test is not None, inputs.fingerprint(dataset)
        self.test, self._origin = HeldOut(self.train, test, "all").test, inputs.origin(dataset)
        self.sample = MOST_USERS if len(self.test.users) > MOST_USERS else None
        self.measured = self.test.sample_users(self.sample, seed) if self.sample else test
        facts = data.ratings.summary() | {"head": self.train.head_wording}
        facts["split"] = data.wording(self.source)
        self.reading = [f"{key}: {facts[key]}" for key in _READING if key in facts]
        self.visitor = Visitor(self.train, inputs.settings.neighbours)

        self.models, self.rerankers = inputs.models(dataset), inputs.rerankers
        self._typical_user = str(self.train.of_users(self.test.users.ids).typical_user())
        self._has_times = has_usable_times(self.train)
        past, later = self.train.times, test.times
        self._is_in_time = past is not None and later is not None and later.min() >= past.max()
        methods = self.models | self.rerankers
        self.controls = {name: controls_of(method, self.train) for name, method in methods.items()}
        self._head, self._item_ids = in_head(self.train), set(map(str, self.train.items.ids))
        self._fitted: dict[str, tuple[dict[str, Value], Recommender]] = {}
        self._rerankers: dict[Hashable, tuple[Recommender, dict[str, Control]]] = {}
        self._results: dict[Hashable, MethodResults] = {}

    def obstacles(self, model: str) -> dict[str, str]:
        """For each method that does not work on this data or over this model, the reason."""
        reasons = {}
        for name, method in (self.models | self.rerankers).items():
            if name in self.models and method.needs_ratings and self.train.implicit:
                reasons[name] = f"{name} needs ratings, which {self.label} lacks."
            elif method.settings().get("half_life") and not self._has_times:
                reasons[name] = f"{name} needs dates or a time_unit, which {self.label} lacks."
            elif name in self.rerankers and not accepts(method, model=self.models[model]):
                reasons[name] = f"{name} cannot re-rank {model}."
        return reasons

    def sees_the_future(self, method: Recommender) -> bool:
        return bool(method.settings().get("half_life")) and not self._is_in_time

    def nearest_usable(self, state: State) -> tuple[State, dict[str, str]]:
        """The state without the choices that do not apply; and for each of those, the reason."""
        model, reranker, reasons = state.model, state.reranker, {}
        if model not in self.models or model in self.obstacles(model):
            model = "ItemKNN"
        obstacles = self.obstacles(model)
        if reranker not in self.rerankers or reranker in obstacles:
            reranker = next(name for name in self.rerankers if name not in obstacles)
        settings = {}
        for kind, used in {"model": model, "reranker": reranker}.items():
            if (chosen := getattr(state, kind)) != used:
                reasons[kind] = obstacles.get(chosen, f"This explorer has no {chosen}.")
            settings[used] = self.usable_settings(used, state.settings.get(used, {}))
            for key, value in state.settings.get(used, {}).items():
                if value and key not in settings[used]:
                    reasons[key] = f"{label(key)} {value} does not apply to {self.label}."
        state = state.but(model=model, reranker=reranker, settings=settings)

        visit, train = state.visit, self.train
        unknown = [item for item in visit.feedback | visit.refined if item not in self._item_ids]
        lacking = train.title_of(unknown)
        if visit.user and visit.user not in train.users:
            visit, lacking = visit.but(user=""), [f"user {visit.user}", *lacking]
        if lacking:
            reasons["visit"] = f"Left out, as not in this training set: {'; '.join(lacking)}."
        feedback, refined = without(visit.feedback, *unknown), without(visit.refined, *unknown)
        user = visit.user or self._typical_user
        return state.with_visit(user=user, feedback=feedback, refined=refined), reasons

    def marked(self, state: State) -> State:
        """The state on this data, with what `still_valid` needs once the data has changed."""
        state, titles = state.but(fingerprint=self.fingerprint), self.train.titles
        items = state.visit.feedback | state.visit.refined
        titles = {item: titles[item] for item in items if item in titles}
        return state.with_visit(titles=titles, origin=self._origin, highest=self.train.scale.high)

    def still_valid(self, visit: Visit) -> Visit:
        """Of a visit to other data, what has the same ID and title here. IDs repeat from one
        dataset to the next, so a user, or an item that had no title, needs the same origin."""
        same_origin, titles = visit.origin == self._origin, self.train.titles
        gone = [item for item, title in visit.titles.items() if titles.get(item) != title]
        if not same_origin:
            gone += (visit.feedback | visit.refined).keys() - visit.titles.keys()
        lowest = self.visitor.levels[0] if visit.highest == self.train.scale.high else np.inf
        gone += [item for item, given in ratings_in(visit.feedback).items() if given < lowest]
        feedback, refined = without(visit.feedback, *gone), without(visit.refined, *gone)
        return visit.but(user=visit.user if same_origin else "", feedback=feedback, refined=refined)

    def usable_settings(self, method: str, changes: dict[str, Value]) -> dict[str, Value]:
        controls = self.controls[method]
        return {
            key: value
            for key, value in changes.items()
            if key in controls and (controls[key].slides or value in controls[key].stops)
        }

    def model(self, name: str, changes: dict[str, Value]) -> Recommender:
        """A base model, fitted. Its latest fit is kept."""
        if name not in self._fitted or self._fitted[name][0] != changes:
            model = configured(self.models[name], **changes) if changes else self.models[name]
            self._fitted[name] = changes, fitted_on(model, self.train)
        return self._fitted[name][1]

    def reranker(self, name: str, model: Recommender) -> tuple[Recommender, dict[str, Control]]:
        """A re-ranker over a fitted model, with the first settings and the stops that suit it."""
        if (key := (name, settings_key(model))) not in self._rerankers:
            first = self.rerankers[name].around(model)
            first = first if self.inputs.is_own(name) else first.suggested()
            self._rerankers[key] = first, controls_of(first, self.train)
        return self._rerankers[key]

    def results(self, name: str, method: Recommender, relevant: Relevant) -> MethodResults:
        key = relevant, name, settings_key(method)
        if key in self._results:
            return self._results[key]
        curve = self._run(name, method, relevant, LIST_LENGTHS)
        # The top ten of a user's own method need not be the first of its top twenty.
        top = self._run(name, method, relevant, [LENGTH]) if self.inputs.is_own(name) else curve
        self._results[key] = MethodResults(
            curve.rows[["dataset", "method", "n", "precision"]],
            {each: top.sample(self.label, name, each, LENGTH).value for each in ("ndcg", "aplt")},
            top.sample(self.label, name, "ndcg", LENGTH),
            top.listed(self.label, name, LENGTH)["listed"].nlargest(2 * LENGTH).index,
            f"{top.setup} {top.head}",
        )
        return self._results[key]

    def lists_of(self, user: str, methods: dict[str, Recommender]) -> dict[str, pd.DataFrame]:
        """Lists in detail, with each item's rank under the first method and its test rating."""
        base = next(iter(methods.values()))
        ranks = base.recommend(len(self.train.items), [user]).set_index("item")["rank"]
        tested = self.test.history(user) if user in self.test.users else {"item": [], "rating": []}
        held_out = dict(zip(map(str, tested["item"]), tested["rating"], strict=True))
        lists = {key: each.recommend(LENGTH, [user], details=True) for key, each in methods.items()}
        for listed in lists.values():
            listed["base_rank"] = listed["item"].map(ranks)
            listed["test_rating"] = listed["item"].astype(str).map(held_out).astype(float)
        return {name: self.with_parts(listed) for name, listed in lists.items()}

    def with_parts(self, items: pd.DataFrame) -> pd.DataFrame:
        """Add each item's number of training ratings, and its part: head or tail."""
        rows = self.train.items.rows(items["item"])
        part = np.where(self._head[rows], "head", "tail")
        return items.assign(ratings=self.train.item_counts[rows], part=part)

    def _run(self, name: str, method: Recommender, relevant: Relevant, at: list[int]) -> Results:
        splits, metrics = {self.label: (self.train, self.measured)}, ["precision", "ndcg", "aplt"]
        results = run_trials({name: method}, splits, at=at, relevant=relevant, metrics=metrics)
        if results.notes:
            raise PoprecError(results.notes[0])
        return results.as_fitted()
