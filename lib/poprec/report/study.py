"""A study's results as the tables and figures of a paper."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.groups import profile_popularity
from poprec.evaluation.results import Results
from poprec.evaluation.summaries import GAP, GAP_IN_GAIN, by_item_group, by_user_group, summary
from poprec.report import appendix, captions, figures, text
from poprec.report.comparison import Comparison, comparison
from poprec.report.style import PaperFigure, Style, resolve
from poprec.report.tables import Table, heading

MOST_PANELS = 16
"""Of `Study.listings`, which has one for each dataset and method."""

_VALUES = ["dataset", "method", "metric", "value", "low", "high"]


@dataclass
class Chart:
    """A figure before it is drawn: its function in `report.figures`, its table and its caption."""

    drawing: str
    table: pd.DataFrame
    caption: str
    options: dict[str, Any] = field(default_factory=dict)

    def draw(self, style: str | Style) -> PaperFigure:
        return figures.drawing_of(self.drawing)(self.table, style, **self.options)


@dataclass(repr=False)
class Study:
    """Views of `results`. Each is for the shortest list length, unless it is given another `n`."""

    results: Results
    metrics: Sequence[str] | None = None
    """Those in the tables; by default all that were taken."""
    reference: str | None = None
    """A method's name, by default the first; or "model" for each re-ranker's own."""
    style: str | Style = "acm"
    axes: Sequence[str] = ("aplt", "ndcg")
    """The trade-off figure's x and y."""
    lines: Mapping[str, str] = field(default_factory=dict)
    """For each method, its line in the trade-off figure, unless `settings` give one."""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each method, the name of its kind as "method", and the settings that it was given. By
    default they are the words that the study got."""
    digits: int | None = None
    intervals: bool | None = None
    """The tables' own choice of these two, as in `Table.to_latex`."""
    remarks: Sequence[str] = ()
    """Sentences for the note of every table and figure."""
    show_notes: bool = True
    """False leaves those notes out of the exports, except as comments."""

    def table(self, n: int | None = None, metrics: Sequence[str] | None = None) -> Comparison:
        """The methods' means, intervals and tests on every dataset. `metrics` picks the columns."""
        return self._table(n, metrics)

    def by_user_group(
        self, n: int | None = None, metrics: Sequence[str] | None = None
    ) -> Comparison:
        """`table` within each group of users, and the gaps between the groups."""
        self._need_groups()
        return self._table(n, metrics, by_user=True)

    def by_item_group(
        self, n: int | None = None, metrics: Sequence[str] | None = None
    ) -> Comparison:
        """`table`, followed by each item group's recall and its share of the lists."""
        self._need_item_groups()
        return self._table(n, metrics, by_item=True)

    def summary(
        self,
        metrics: Sequence[str] | None = None,
        at: Sequence[int] | None = None,
        by: Literal["user", "item"] | None = None,
    ) -> pd.DataFrame:
        """The numbers behind the tables, for all list lengths; `by` user or item group."""
        if by == "item":
            self._need_item_groups()
            return by_item_group(self.results, at, self.reference)
        if by:
            self._need_groups()
        metrics = [metrics] if isinstance(metrics, str) else metrics or self.metrics
        return (by_user_group if by else summary)(self.results, metrics, at, self.reference)

    def tuning(self) -> Table:
        """Each tuned method's grid, its winners by seed, and which lie on an edge."""
        return replace(appendix.tuning(self.results), style=self.style, notes=self.show_notes)

    def times(self) -> Table:
        """The seconds that each method took to tune, to fit and to list."""
        return replace(appendix.times(self.results), style=self.style, notes=self.show_notes)

    def training(self) -> PaperFigure:
        """The loss and the validation metric by epoch, for the methods that stopped early."""
        return self.training_chart().draw(self.style)

    def tradeoff(self, n: int | None = None) -> PaperFigure:
        """One metric against another, with a panel for each dataset."""
        return self.tradeoff_chart(n).draw(self.style)

    def differences(self, n: int | None = None, metrics: Sequence[str] = ()) -> PaperFigure:
        """Each method's difference from its reference, by default in the trade-off's metrics."""
        return self.differences_chart(n, metrics).draw(self.style)

    def sensitivity(
        self, setting: str, n: int | None = None, metrics: Sequence[str] = ()
    ) -> PaperFigure:
        """Metrics, by default the trade-off's, against a setting that has several values."""
        return self.sensitivity_chart(setting, n, metrics).draw(self.style)

    def item_groups(self, n: int | None = None) -> PaperFigure:
        """Recall and exposure for each group of items, such as the bands of popularity."""
        return self.item_groups_chart(n).draw(self.style)

    def listings(self, n: int | None = None, methods: Sequence[str] | None = None) -> PaperFigure:
        """Each item's training ratings against how often it is listed, a panel for each method."""
        return self.listings_chart(n, methods).draw(self.style)

    def group_lift(self, n: int | None = None) -> PaperFigure:
        """Each method's popularity lift for each group of users, as bars."""
        return self.group_lift_chart(n).draw(self.style)

    def profiles(self) -> PaperFigure:
        """The size of each user's profile against its mean popularity."""
        return self.profiles_chart().draw(self.style)

    def charts(self) -> dict[str, Chart]:
        """Every figure that these results allow. Most are drawn for one dataset at a time."""
        results, charts = self.results, {"tradeoff": self.tradeoff_chart()}
        if charts["tradeoff"].table[list(self.axes)].isna().all().any():
            del charts["tradeoff"]  # such as the disliked share on implicit data
        is_one = len(results.datasets) == 1
        lines = len(results.datasets) * (1.5 * len(results.methods()) + 4)
        if len(results.methods()) > 1 and (is_one or lines <= resolve(self.style).most_lines):
            charts["differences"] = self.differences_chart()
        if is_one and any(trial.listing.curve for trial in results.trials.values()):
            charts["training"] = self.training_chart()
        if not is_one:
            return charts
        if results.groups is not None:
            charts["listings"] = self.listings_chart()
            charts["lift"] = self.group_lift_chart()
            charts["profiles"] = self.profiles_chart()
        if results.item_groups is not None:
            charts["bands"] = self.item_groups_chart()
        for name in self._varied_settings() if "tradeoff" in charts else []:
            charts[f"sensitivity-{text.key(name)}"] = self.sensitivity_chart(name)
        return charts

    def tradeoff_chart(self, n: int | None = None) -> Chart:
        (x, y), [n] = self.axes, self._at(n)
        data = summary(self.results, [x, y], [n], self.reference)
        points = data[["dataset", "method"]].drop_duplicates()
        for name in (x, y):
            ends = {"value": name, "low": f"{name}_low", "high": f"{name}_high"}
            own = data.loc[data["metric"] == name, ["dataset", "method", *ends]]
            points = points.merge(own.rename(columns=ends), how="left", on=["dataset", "method"])
        points.insert(2, "label", points["method"])
        lines, along = dict(self.lines), {}
        for setting in self._varied_settings():  # where several vary, a line runs along the last
            for line, steps in self._steps(setting).groupby("method", sort=False):
                lines |= dict.fromkeys(steps["label"], line)
                along[line] = f"{line} runs through {setting} {captions.listing(steps['step'])}."
        points["method"] = [lines.get(label, label) for label in points["label"]]
        runs = " ".join(said for line, said in along.items() if line in lines.values())
        caption = f"{heading(y)} against {heading(x)} of the top {n}, on {self._datasets}."
        caption += self._note(data, runs)
        return Chart("frontier", points, caption, {"x": x, "y": y})

    def differences_chart(self, n: int | None = None, metrics: Sequence[str] = ()) -> Chart:
        results = self.results
        tested = [name for name in results.measures if name not in results.without_tests]
        axes = self.axes[::-1] if set(self.axes) <= set(tested) else tested[:2]
        data = summary(results, metrics or axes, self._at(n), self.reference)
        data = data[data["method"] != data["reference"]].reset_index(drop=True)
        if data.empty:
            raise SettingsError("Differences need two methods or more.")
        references = data["reference"].unique()
        against = references[0] if len(references) == 1 else "its reference"
        caption = (
            f"Each method's paired difference from {against} in the top {data['n'][0]}, on "
            f"{self._datasets}. Filled markers are significant."
        )
        note = self._note(data.assign(low=data["difference_low"]), captions.SIGNIFICANCE)
        return Chart("differences", data, caption + note)

    def sensitivity_chart(
        self, setting: str, n: int | None = None, metrics: Sequence[str] = ()
    ) -> Chart:
        if (steps := self._steps(setting)).empty:
            known = captions.listing(self._varied_settings() or ["none"])
            raise SettingsError(
                f"No method has several values of {setting!r}. Give a sweep's method a list, as in "
                f'"power": [0, 0.25, 0.5]. The settings with several values here: {known}.'
            )
        data = summary(self.results, metrics or self.axes[::-1], self._at(n), self.reference)
        table = data[_VALUES].rename(columns={"method": "label"}).merge(steps, on="label")
        table = table.sort_values(
            "step", key=partial(pd.to_numeric, errors="coerce"), kind="stable"
        )
        data = data[data["method"].isin(steps["label"])].reset_index(drop=True)
        names = captions.listing(map(heading, data["metric"].unique()))
        caption = (
            f"{names} of the top {data['n'][0]} against {heading(setting)}, on {self._datasets}. "
            f"The values are drawn at equal distances.{self._note(data)}"
        )
        return Chart("sensitivity", table, caption, {"along": heading(setting)})

    def training_chart(self) -> Chart:
        if (table := appendix.curves(self.results)).empty:
            raise SettingsError(
                "Training curves come from early stopping, and no method here had it. Tune a "
                "LightGCN or one of its losses. For other models, use poprec.learning_curve."
            )
        caption = (
            f"Training loss and validation accuracy by epoch, on {self._datasets}. Each line is "
            "the winning trial of one seed, and a dot marks the epoch that was chosen.\n\nThe "
            "trials train without the validation set. Different losses are not on one scale."
        )
        chosen = {
            key: trial.listing.best.get("epochs") for key, trial in self.results.trials.items()
        }
        keys = table[["dataset", "method", "seed"]].itertuples(index=False, name=None)
        table["chosen"] = table["epoch"] == [chosen[key] for key in keys]
        return Chart(
            "training", table, " ".join([caption, *captions.meanings(self.results, table)])
        )

    def item_groups_chart(self, n: int | None = None) -> Chart:
        self._need_item_groups()
        data = by_item_group(self.results, self._at(n), self.reference)
        kinds = data["metric"].map(captions.OF_ITEM_GROUPS)
        table = data[_VALUES].assign(step=data["group"], metric=kinds)
        along = "Bands of items, most popular first" * captions.has_bands(self.results)
        caption = (
            f"Recall and exposure of the top {data['n'][0]} by group of items, on "
            f"{self._datasets}. {captions.item_groups(self.results)}{self._note(data)}"
        )
        return Chart("sensitivity", table, caption, {"along": along})

    def listings_chart(self, n: int | None = None, methods: Sequence[str] | None = None) -> Chart:
        results, [n] = self.results, self._at(n)
        if unknown := set(methods or ()) - set(results.methods()):
            raise SettingsError(f"The methods are {results.methods()}, not {sorted(unknown)}.")
        most = min(MOST_PANELS, 4 * int(resolve(self.style).most_lines / 8))  # in rows of four
        shown = methods or results.methods()[: max(most // len(results.datasets), 1)]
        counts = {
            (dataset, method): results.listed(dataset, method, n).value_counts().sort_index()
            for dataset in results.datasets
            for method in shown
            if method in results.methods(dataset)
        }
        table = pd.concat(counts, names=["dataset", "method"]).reset_index(name="items")
        caption = (
            f"How many top-{n} lists hold an item, against its number of training ratings, on "
            f"{self._datasets}. Each point is one or more items, for the first seed."
        )
        if len(shown) < len(results.methods()):
            caption += f" {len(shown)} of the {len(results.methods())} methods are shown."
        note = [results.setup, *captions.meanings(results, table), *self.remarks]
        caption += "\n\n" + " ".join(note)
        return Chart("listings", table, caption)

    def group_lift_chart(self, n: int | None = None) -> Chart:
        self._need_groups()
        data = by_user_group(self.results, ["popularity_lift"], self._at(n), self.reference)
        data = data[~data["group"].isin([GAP, GAP_IN_GAIN])].reset_index(drop=True)
        caption = (
            f"Popularity lift of the top {data['n'][0]} by user group, on {self._datasets}. At 0 "
            "the lists are as popular as the users' profiles, and at 1 twice as popular."
            + self._note(data, captions.user_groups(self.results)[0])
        )
        columns = ["dataset", "method", "group", "value", "low", "high"]
        return Chart("group_lift", data[columns], caption)

    def profiles_chart(self) -> Chart:
        counts = {}
        for dataset, (train, _) in self.results.splits.items():
            users = {"size": train.user_counts, "popularity": profile_popularity(train)}
            points = _rounded(pd.DataFrame(users)).round({"size": 0, "popularity": 1})
            counts[dataset] = points.value_counts().sort_index()
        table = pd.concat(counts, names=["dataset"]).reset_index(name="users")
        caption = (
            "The mean number of training ratings of the items in a user's profile, against the "
            f"profile's size, on {self._datasets}.\n\nEach point is one or more users of the first "
            f"seed's training set, rounded by about 1%. {self.results.setup}"
        )
        return Chart("profiles", table, caption)

    def _need_groups(self) -> None:
        if self.results.groups is None:
            raise SettingsError('This study has no user groups. Give it groups, such as "head".')

    def _need_item_groups(self) -> None:
        if self.results.item_groups is None:
            raise SettingsError('This study has no item groups. Give it item_groups="popularity".')

    def _table(self, n: int | None, metrics: Sequence[str] | None, **groups: bool) -> Comparison:
        metrics = [metrics] if isinstance(metrics, str) else metrics or self.metrics
        table = comparison(self.results, metrics, self._at(n), self.reference, **groups)
        choices = {name: getattr(self, name) for name in ("style", "digits", "intervals")}
        return replace(
            table,
            caption=" ".join([table.caption, *self.remarks]),
            notes=self.show_notes,
            **choices,
        )

    @property
    def _given(self) -> Mapping[str, Mapping[str, Any]]:
        return self.settings or self.results.given

    def _varied_settings(self) -> list[str]:
        names = dict.fromkeys(name for given in self._given.values() for name in given)
        others = ("method", "kind", "model", "tune")
        return [name for name in names if name not in others and len(self._steps(name))]

    def _steps(self, setting: str) -> pd.DataFrame:
        """Each `label` that differs from another in `setting` alone: its line, and its `step`."""
        methods, lines, rows = self.results.methods(), defaultdict(list), []
        for label, given in self._given.items():
            if setting in given and label in methods:
                lines[tuple((k, str(v)) for k, v in given.items() if k != setting)].append(label)
        for fixed, labels in lines.items():
            name = dict(fixed)["method"]
            namesakes = [
                given
                for label, given in self._given.items()
                if given["method"] == name and label not in labels
            ]
            own = [
                f"{'on' if key == 'model' else key} {value}"
                for key, value in fixed
                if any(str(given.get(key)) != value for given in namesakes)
            ]
            line = f"{name}: {', '.join(own) or 'by ' + setting}" if namesakes else name
            for label in labels if len(labels) > 1 else []:
                value = self._given[label][setting]
                rows.append((label, line, "all" if value is None else str(value)))
        return pd.DataFrame(rows, columns=["label", "method", "step"])

    @property
    def _datasets(self) -> str:
        return captions.listing(self.results.datasets)

    def _note(self, data: pd.DataFrame, first: str = "") -> str:
        """A caption's end, and its note."""
        bars = " Bars are 95% intervals." if data["low"].notna().any() else ""
        shown = self.results.select(methods=list(data["method"].unique()))
        about = [captions.intervals(shown, data), captions.setup(shown, data)]
        about += captions.meanings(shown, data)
        return f"{bars}\n\n" + " ".join([first, *about, *self.remarks]).strip()

    def _at(self, n: int | None) -> list[int]:
        return [self.results.at[0] if n is None else n]

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def _rounded(values: pd.DataFrame) -> pd.DataFrame:
    """To steps of 2%, so that the table stays small however many users there are."""
    return 1.02 ** (np.log(values) / np.log(1.02)).round()
