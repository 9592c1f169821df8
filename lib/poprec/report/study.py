"""A study's results as the tables and figures of a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.bias import profile_popularity
from poprec.evaluation.results import Results
from poprec.evaluation.statistics import ALPHA
from poprec.evaluation.summaries import GAP, GAP_IN_GAIN, by_user_group, summary
from poprec.report import captions, figures
from poprec.report.comparison import Comparison, comparison
from poprec.report.style import PaperFigure, Style
from poprec.report.tables import heading

MOST_PANELS = 16
"""Of `Study.listings`, which has one for each dataset and method."""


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
    """For each method, the line of the trade-off figure that runs through it."""
    along_lines: str = ""
    """For that figure's caption, the settings along each line."""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each method, the name of its kind as "method", and the settings that it was given."""
    digits: int | None = None
    intervals: bool | None = None
    """The tables' own choice of these two, as in `Table.to_latex`."""
    remarks: Sequence[str] = ()
    """Sentences for the note of every table and figure."""

    def table(self, n: int | None = None) -> Comparison:
        """The methods' means, intervals and tests, with the datasets side by side."""
        return comparison(self.results, self.metrics, self._at(n), self.reference)

    def by_user_group(self, n: int | None = None) -> Comparison:
        """`table` within each group of users, and the gaps between the groups."""
        self._need_groups()
        return comparison(self.results, self.metrics, self._at(n), self.reference, by_user=True)

    def by_item_group(self, n: int | None = None) -> Comparison:
        """`table`, followed by each item group's recall and its share of the lists."""
        if self.results.item_groups is None:
            raise SettingsError('This study has no item groups. Give it item_groups="head".')
        return comparison(self.results, self.metrics, self._at(n), self.reference, by_item=True)

    def tradeoff(self, n: int | None = None) -> PaperFigure:
        """One metric against another, with a panel for each dataset."""
        return self.tradeoff_chart(n).draw(self.style)

    def differences(self, n: int | None = None, metrics: Sequence[str] = ()) -> PaperFigure:
        """Each method's difference from its reference, by default in the trade-off's metrics."""
        return self.differences_chart(n, metrics).draw(self.style)

    def listings(self, n: int | None = None, methods: Sequence[str] | None = None) -> PaperFigure:
        """Each item's training ratings against how often it is listed, a panel for each method."""
        return self.listings_chart(n, methods).draw(self.style)

    def group_lift(self, n: int | None = None) -> PaperFigure:
        """Each method's popularity lift for each group of users, as bars."""
        return self.group_lift_chart(n).draw(self.style)

    def profiles(self) -> PaperFigure:
        """The size of each user's profile against its mean popularity."""
        return self.profiles_chart().draw(self.style)

    def tradeoff_chart(self, n: int | None = None) -> Chart:
        (x, y), [n] = self.axes, self._at(n)
        data = summary(self.results, [x, y], [n])
        points = data[["dataset", "method"]].drop_duplicates()
        for name in (x, y):
            ends = {"value": name, "low": f"{name}_low", "high": f"{name}_high"}
            own = data.loc[data["metric"] == name, ["dataset", "method", *ends]]
            points = points.merge(own.rename(columns=ends), how="left", on=["dataset", "method"])
        points.insert(2, "label", points["method"])
        points["method"] = [self.lines.get(label, label) for label in points["label"]]
        caption = (
            f"{heading(y)} against {heading(x)}, top {n}. {self._about(data)} {self.along_lines}"
        )
        return Chart("frontier", points, caption.strip(), {"x": x, "y": y})

    def differences_chart(self, n: int | None = None, metrics: Sequence[str] = ()) -> Chart:
        data = summary(self.results, metrics or self.axes[::-1], self._at(n), self.reference)
        data = data[data["method"] != data["reference"]].reset_index(drop=True)
        if data.empty:
            raise SettingsError("Differences need two methods or more.")
        references = captions.listing(data["reference"].unique())
        caption = (
            f"Each method's paired difference from its reference ({references}), top "
            f"{data['n'][0]}. {self._about(data)} Significance is p < {ALPHA} after Holm's "
            "correction over the figure."
        )
        return Chart("differences", data, caption)

    def listings_chart(self, n: int | None = None, methods: Sequence[str] | None = None) -> Chart:
        results, [n] = self.results, self._at(n)
        if unknown := set(methods or ()) - set(results.methods()):
            raise SettingsError(f"The methods are {results.methods()}, not {sorted(unknown)}.")
        shown = methods or results.methods()[: max(MOST_PANELS // len(results.datasets), 1)]
        counts = {
            (dataset, method): results.listed(dataset, method, n).value_counts().sort_index()
            for dataset in results.datasets
            for method in shown
            if method in results.methods(dataset)
        }
        table = pd.concat(counts, names=["dataset", "method"]).reset_index(name="items")
        caption = (
            f"How many top-{n} lists hold an item, against its number of training ratings. Each "
            f"point is one or more items, for the first seed. {results.setup}"
        )
        if len(shown) < len(results.methods()):
            caption += f" {len(shown)} of the {len(results.methods())} methods are shown."
        return Chart("listings", table, caption)

    def group_lift_chart(self, n: int | None = None) -> Chart:
        self._need_groups()
        data = by_user_group(self.results, ["popularity_lift"], self._at(n))
        data = data[~data["group"].isin([GAP, GAP_IN_GAIN])].reset_index(drop=True)
        caption = (
            f"Popularity lift of the top {data['n'][0]} by user group. At 0 the lists are as "
            "popular as the users' profiles, and at 1 twice as popular. "
            f"{captions.user_groups(self.results)[0]} {self._about(data)}"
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
            "profile's size. Each point is one or more users of the first seed's training set, "
            f"rounded by about 1%. {self.results.setup}"
        )
        return Chart("profiles", table, caption)

    def _need_groups(self) -> None:
        if self.results.groups is None:
            raise SettingsError('This study has no user groups. Give it groups, such as "head".')

    def _about(self, data: pd.DataFrame) -> str:
        return f"{captions.setup(self.results, data)} {captions.intervals(self.results, data)}"

    def _at(self, n: int | None) -> list[int]:
        return [self.results.at[0] if n is None else n]

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def _rounded(values: pd.DataFrame) -> pd.DataFrame:
    """To steps of 2%, so that the table stays small however many users there are."""
    return 1.02 ** (np.log(values) / np.log(1.02)).round()
