"""The tables and sentences that one state of the explorer puts on screen."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from poprec.errors import PoprecError
from poprec.explore.controls import configured, label, traced
from poprec.explore.experiment import Experiment, MethodResults
from poprec.explore.state import State, ratings_in, to_json, without
from poprec.explore.visitor import LENGTH
from poprec.models.base import Recommender

CURRENT = "Current settings"
ITEM_CF = "Item CF"
LINE_POINTS = 9
_KEPT = "Your choice returns where it applies."


class View:
    """All is computed at once, so that a state which cannot be shown is never entered.

    Attributes:
        chosen: what the person chose. It keeps a choice that does not apply now, for later.
        state: what is in force.
        lines: for each re-ranker in the trade-off plot, its versions along the line.
    """

    def __init__(self, experiment: Experiment, chosen: State) -> None:
        state, reasons = experiment.nearest_usable(chosen)
        self.experiment, self.state = experiment, state
        self.notice = " ".join([*reasons.values(), _KEPT]) if reasons else ""
        self.changes = state.settings[state.reranker]
        self.chosen = chosen.but(traced={state.reranker: self.changes} | chosen.traced)

        self.model = experiment.model(state.model, state.settings[state.model])
        first, self.controls = experiment.reranker(state.reranker, self.model)
        self.reranker = configured(first, **self.changes)
        self.methods = {state.model: self.model, state.reranker: self.reranker}
        self.wording = self._wording(state.reranker, self.reranker)

        self.history = experiment.with_parts(experiment.train.history(state.visit.user))
        self.lists = experiment.lists_of(state.visit.user, self.methods)
        self.listed = list(map(str, self.lists[state.reranker]["item"]))
        self.as_json = to_json(self.chosen, self.listed)

        self.before = self._results(state.model, self.model)
        self.after = self._results(state.reranker, self.reranker)
        usable = self.chosen.traced.keys() - experiment.obstacles(state.model).keys()
        lines = {name: self._line(name) for name in experiment.rerankers if name in usable}
        self.lines = {  # a line that is trained on the future leaves with its re-ranker's warning
            name: line
            for name, line in lines.items()
            if line and (name == state.reranker or not experiment.sees_the_future(line[0]))
        }
        self.is_on_line = self.reranker in self.lines.get(state.reranker, [self.reranker])
        shown = [*self.methods.values(), *(line[0] for line in self.lines.values())]
        self.lacks_time_split = any(map(experiment.sees_the_future, shown))
        self.precision, self.tradeoff = self._precision(), self._tradeoff()

        self.visitor_lists: dict[str, pd.DataFrame] = {}
        self.visitor_note = ""
        if ratings_in(state.visit.refined):
            offers = experiment.visitor.taste_list(state.visit.refined, state.switched_off)
            self.visitor_lists[ITEM_CF] = experiment.with_parts(offers)
        if ratings_in(state.visit.feedback):
            self._serve_visitor()

    @property
    def audience(self) -> str:
        """Who counts for accuracy."""
        sample, counts = self.experiment.sample, np.isfinite(self.before.ndcg.values)
        who = f"a sample of {sample:,} of the" if sample else "all"
        everyone = f"{who} {len(self.experiment.test.users):,} test users"
        some = f"the {counts.sum():,} users with a {self.state.relevant} test item"
        return everyone if counts.all() else f"{some}, in {everyone}" if sample else some

    @property
    def cost(self) -> str:
        before, after = self.before, self.after
        if np.isnan(before.ndcg.value):
            return f"No user has a {self.state.relevant} test item, so accuracy is not measured."
        change, counts = (after.ndcg - before.ndcg).estimate(), np.isfinite(before.ndcg.values)
        interval = f"{change.low:+.3f} to {change.high:+.3f} at 95%"
        return (
            f"nDCG@{LENGTH} {before.ndcg.value:.3f} → {after.ndcg.value:.3f} "
            f"({'too few users differ for an interval' if np.isnan(change.low) else interval}); "
            f"long tail {before.point['aplt']:.1%} → {after.point['aplt']:.1%}"
            + ("" if counts.all() else f" over {counts.size:,} users")
        )

    @property
    def caveat(self) -> str:
        """Why the cost may surprise."""
        sentences, recent = [], "Trending" if "Trending" in self.lines else "A half-life"
        if self.lacks_time_split:
            sentences.append(f"{recent} needs a split in time, or it is trained on the future.")
        if self.after.ndcg.value < self.before.ndcg.value / 2:
            sentences.append("Over half of the nDCG is lost, as these settings overrule the model.")
        return " ".join(sentences)

    def line_wording(self, name: str) -> str:
        return self._wording(name, self.lines[name][0], on_line=True)

    def _wording(self, name: str, reranker: Recommender, on_line: bool = False) -> str:
        """The name with its settings; on a line, without the setting that the line runs along."""
        controls, values = self.experiment.controls[name], reranker.settings()
        along = traced(controls).name if on_line else None
        parts = [
            f"{label(key).lower()} {control.shown(values[key])}"
            for key, control in controls.items()
            if key != along and (values[key] is not None or key == "pool")
        ]
        return f"{name} ({', '.join(parts)})" if parts else name

    def _results(self, name: str, method: Recommender) -> MethodResults:
        return self.experiment.results(name, method, self.state.relevant)

    def _line(self, name: str) -> list[Recommender]:
        first, controls = self.experiment.reranker(name, self.model)
        changes = self.experiment.usable_settings(name, self.chosen.traced[name])
        along, stops = traced(controls).name, list(traced(controls).stops)
        line, points = dict[Any, Recommender](), dict[Any, dict[str, float]]()
        while len(points) < min(LINE_POINTS, len(stops)):
            stop = _next_stop(stops, points)
            try:
                reranker = configured(first, **changes | {along: stop})
                points[stop], line[stop] = self._results(name, reranker).point, reranker
            except Exception:
                # A user's own re-ranker may fail at a stop that its constructor let pass.
                if not self.experiment.inputs.is_own(name):
                    raise
                stops.remove(stop)
        ring = self.reranker.settings() if name == self.state.reranker else {}
        if line and without(ring, along) == without(first.settings() | changes, along):
            line[ring[along]] = self.reranker
        return [line[stop] for stop in sorted(line, key=lambda stop: (stop is None, stop))]

    def _precision(self) -> pd.DataFrame:
        top_pop = self.methods.get("TopPop") or self.experiment.model("TopPop", {})
        methods = self.methods | {"TopPop": top_pop}
        curves = [self._results(name, method).precision for name, method in methods.items()]
        return pd.concat(curves, ignore_index=True)

    def _tradeoff(self) -> pd.DataFrame:
        points = [
            (name, self._wording(name, reranker), self._results(name, reranker))
            for name, line in self.lines.items()
            for reranker in line
        ]
        model = self.state.model
        points += [(model, model, self.before), (CURRENT, self.wording, self.after)]
        return pd.DataFrame(
            {"dataset": self.state.dataset, "method": name, **results.point, "settings": settings}
            for name, settings, results in points
        )

    def _serve_visitor(self) -> None:
        experiment, name = self.experiment, self.state.model
        try:
            for key, method in self.methods.items():
                listed = experiment.visitor.list_from(method, self.state.visit.feedback)
                self.visitor_lists[key] = experiment.with_parts(listed)
        except PoprecError as error:  # outside scores know no new user
            self.visitor_note = str(error)
            return
        if self.visitor_lists[name]["item"].isin(self.before.most_listed).mean() >= 0.5:
            self.visitor_note = f"So far, {name} mostly gives you what it gives everyone."


def _next_stop(stops: list[Any], points: dict[Any, dict[str, float]]) -> Any:
    """0, which is the base model, and both ends; then the middle of the longest segment as drawn.

    Even steps would miss the bend, as one or two of them can hold nearly all of the change.
    """
    for stop in stops:
        if stop in (0, stops[0], stops[-1]) and stop not in points:
            return stop
    known = [place for place, stop in enumerate(stops) if stop in points]
    drawn = [(points[stops[at]]["aplt"] ** 0.5, points[stops[at]]["ndcg"]) for at in known]
    steps = np.diff(drawn, axis=0) / np.ptp(drawn, axis=0).clip(1e-9)
    lengths = dict(zip(pairwise(known), np.hypot(*steps.T), strict=True))
    start, end = max((pair for pair in lengths if pair[1] - pair[0] > 1), key=lengths.__getitem__)
    return stops[(start + end) // 2]
