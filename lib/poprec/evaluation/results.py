"""What trials gave: each user's values, the failures, and the settings that made them.

Tables, intervals and captions are all views of one `Results`, so they cannot disagree.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings
from poprec.errors import DataError, PoprecError, SettingsError
from poprec.evaluation.checked_lists import cutoffs_of
from poprec.evaluation.groups import Groups, item_members, user_members
from poprec.evaluation.held_out import HeldOut, Relevant, describe_splits
from poprec.evaluation.measuring import Measurement, Metric, Ratio
from poprec.evaluation.metrics import ITEM_GROUP_METRICS, METRICS, Metrics, by_name
from poprec.evaluation.statistics import Sample


@dataclass
class Listing:
    """A method's lists on one split, and how they came about; or a note on why it has none."""

    lists: pd.DataFrame | None = None
    model: str = ""
    """The class and the settings, in words."""
    best: dict[str, Any] = field(default_factory=dict)
    """The settings that tuning chose."""
    choice: dict[str, Any] = field(default_factory=dict)
    """A row of `Results.choices`."""
    note: str = ""
    seeds: list[int] = field(default_factory=list)
    """The seeds that shaped the lists: those of random starts, and of drawn validation sets."""
    error: PoprecError | None = None
    """What the note was made from."""
    own_ratings: int = 0
    """How many ratings the model learned from, if those are not the split's training set."""
    grid: dict[str, list[Any]] = field(default_factory=dict)
    curve: dict[str, list[list[float]]] = field(default_factory=dict)
    misses_level: bool = False
    """These three are as in `Tuning`."""
    seconds: dict[str, float] = field(default_factory=dict)
    """To tune, to fit and to list."""

    @classmethod
    def of(cls, finished: "pd.DataFrame | PoprecError | Listing") -> "Listing":
        if isinstance(finished, PoprecError):
            return cls(note=str(finished), error=finished.with_traceback(None))
        return finished if isinstance(finished, Listing) else cls(finished)


@dataclass
class Round:
    """What is kept of one dataset's split for one seed."""

    users: pd.Index
    facts: dict[str, int | str]
    groups: dict[str, np.ndarray]
    """Each user group's mask over `users`."""
    fingerprint: int
    """Equal for equal splits."""


@dataclass
class Trial:
    """What is kept of one method in one round."""

    listing: Listing
    means: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The table of `evaluate`."""
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """Cutoffs x users, as in `user_metrics`."""
    ratios: dict[str, Ratio] = field(default_factory=dict)
    totals: dict[tuple[str | None, str], np.ndarray] = field(default_factory=dict)
    """By user group (None for everyone), each metric of all the lists together at each cutoff."""
    item_groups: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    """By item group, cutoffs x users of its group_recall and its listed_share."""
    listed: np.ndarray | None = None
    """For the first seed: cutoffs x training items, how many lists hold each item."""


class Results:
    """Filled by `run_trials`, whose arguments these are. summaries.py makes tables of it.

    With `every_mean`, `rows` also has the means of the metrics that were not asked for.

    Attributes:
        trials: by (dataset, method, seed).
        splits: each dataset's (train, test) for its first seed, with only the tested users.
        bases: each re-ranker's model among the methods.
        given: each method's name as "method", and the settings that it was given.
        meanings: for each method, those of its settings that its label leaves out, in words.
        levels: for each method whose goal gives levels, those in words.
        without_tests: the metrics that only a figure needs. They are in no family of tests.
        families: the rows that summaries.py has worked out, kept for the next table.
        more_seeds: what a caption tells its reader to use, where one seed allows no test.
    """

    def __init__(
        self,
        at: int | Sequence[int] = 10,
        relevant: Relevant = "liked",
        metrics: Metrics | None = None,
        groups: Groups | None = None,
        item_groups: Groups | None = None,
        every_mean: bool = False,
    ) -> None:
        self.at: list[int] = cutoffs_of(at).tolist()
        self.relevant, self.groups, self.item_groups = relevant, groups, item_groups
        self.measures: dict[str, Metric] = dict(METRICS) if metrics is None else by_name(metrics)
        self._every_mean = every_mean
        self.rounds: dict[tuple[str, int], Round] = {}
        self.trials: dict[tuple[str, str, int], Trial] = {}
        self.splits: dict[str, tuple[Ratings, Ratings]] = {}
        self.bases: dict[str, str | None] = {}
        self.given: dict[str, dict[str, Any]] = {}
        self.meanings: dict[str, str] = {}
        self.levels: dict[str, str] = {}
        self.without_tests: set[str] = set()
        self.families: dict[Any, Any] = {}
        self.more_seeds = "seeds=5"
        self._as_fitted = False
        self._all_trials = self.trials
        self._open: dict[str, tuple[HeldOut, dict[str, np.ndarray] | None]] = {}
        self._measured: dict[Hashable, Trial] = {}

    def open(self, dataset: str, seeds: Sequence[int], held_out: HeldOut) -> None:
        """Begin a split, to which `add` then adds the lists of these seeds."""
        groups = {} if self.groups is None else user_members(self.groups, held_out)
        items = None if self.item_groups is None else item_members(self.item_groups, held_out.train)
        rows = held_out.train.item_counts, held_out.test.user_rows, held_out.test.item_rows
        fingerprint = hash(tuple(each.tobytes() for each in rows))
        shared = Round(pd.Index(held_out.users), held_out.facts(), groups, fingerprint)
        self.rounds |= {(dataset, seed): shared for seed in seeds}
        self.splits.setdefault(dataset, (held_out.train, held_out.test))
        self._open[dataset], self._measured = (held_out, items), {}

    def close(self) -> None:
        """Let go of the last splits."""
        self._open, self._measured = {}, {}

    def add(self, dataset: str, seed: int, method: str, listing: Listing, key: Hashable) -> None:
        """Measure a method's lists, unless an earlier seed gave it this `key` on this split."""
        self.families, about = {}, replace(listing, lists=None)
        if earlier := self._measured.get((dataset, method, key)):
            self.trials[dataset, method, seed] = replace(earlier, listing=about)
            return
        kept = self._measured[dataset, method, key] = Trial(about)
        self.trials[dataset, method, seed] = kept
        if listing.lists is None:
            return
        first = next((each for each in self._done(dataset, method)), kept).listing
        if bool(first.own_ratings) != bool(listing.own_ratings):
            raise SettingsError(
                f"{method} is fitted on ratings of its own, which suit only some of the splits of "
                f"{dataset}. Test it on the split that it came from, or give its clone()."
            )
        (held_out, items), cutoffs = self._open[dataset], np.array(self.at)
        wanted = METRICS | self.measures if self._every_mean else self.measures
        means_only = wanted.keys() - self.measures.keys()
        measures = {
            name: measure
            for name, measure in wanted.items()
            if not (measure.needs_ratings and held_out.test.implicit)
        }
        try:
            measured = Measurement(
                listing.lists,
                held_out,
                cutoffs,
                measures,
                items,
                lists_rated=bool(listing.own_ratings),
            )
        except DataError as error:
            raise DataError(f"{method}: {error}") from None
        # Only now is it known whether a metric of one's own gives a value for each user.
        taken = {name: measured.metrics[name] for name in measures if name in self.measures}
        self.measures |= taken
        kept.columns = {k: v for k, v in measured.columns.items() if k not in means_only}
        kept.ratios = {k: v for k, v in measured.ratios.items() if k not in means_only}
        kept.means = measured.means()
        for name in [name for name, each in taken.items() if not each.per_user]:
            kept.totals[None, name] = kept.means[name].to_numpy()
            for group, users in self.rounds[dataset, seed].groups.items():
                kept.totals[group, name] = measured.overall(name, users)
        top = measured.lists
        for group, weights in (items or {}).items():
            kept.item_groups[group] = {
                name: each.formula(top, weights) for name, each in ITEM_GROUP_METRICS.items()
            }
        if seed == self.seeds(dataset)[0]:
            kept.listed = top.times_listed()

    @property
    def datasets(self) -> list[str]:
        return list(self.splits)

    def seeds(self, dataset: str) -> list[int]:
        return [seed for name, seed in self.rounds if name == dataset]

    def methods(self, dataset: str | None = None) -> list[str]:
        """Those that have a result, on one dataset or on any."""
        done = (key for key, trial in self.trials.items() if trial.columns)
        return list(dict.fromkeys(method for name, method, _ in done if dataset in (name, None)))

    def untested(self, dataset: str) -> list[str]:
        """The methods that depend on a seed and met only one. Their differences have no test."""
        return [name for name in self.methods(dataset) if self._is_one_draw(dataset, name)]

    def same_for_all_seeds(self, dataset: str) -> list[str]:
        """The methods that were not drawn anew for each seed, so that intervals cannot cover it."""

        def is_reached(method: str) -> bool:
            first, *others = self._done(dataset, method)
            if first.listing.seeds:
                return not self._is_one_draw(dataset, method)
            # Finished lists say nothing of their making, but on one split they may differ.
            is_finished = not (first.listing.model or self.is_resplit(dataset))
            return is_finished and any(not first.means.equals(each.means) for each in others)

        return [name for name in self.methods(dataset) if not is_reached(name)]

    def is_resplit(self, dataset: str) -> bool:
        """Whether the seeds have different splits."""
        return len({self.rounds[dataset, seed].fingerprint for seed in self.seeds(dataset)}) > 1

    def as_fitted(self) -> Self:
        """These results as a description of the very models that were fitted, and not of their
        methods. Every difference then has its paired test over the users."""
        fitted = copy(self)
        fitted._as_fitted, fitted.families = True, {}
        return fitted

    def select(
        self, datasets: str | Collection[str] | None = None, methods: Sequence[str] | None = None
    ) -> Self:
        """The results of some datasets, or of some methods in the order given. Their tests are
        still corrected together with those of the other methods."""
        datasets = [datasets] if isinstance(datasets, str) else datasets or self.datasets
        part = copy(self)
        part.splits = {name: self.splits[name] for name in datasets}
        part.rounds = {key: each for key, each in self.rounds.items() if key[0] in datasets}
        keys = [key for key in self.trials if key[0] in datasets]
        if methods is not None:
            keys = [key for method in methods for key in keys if key[1] == method]
        part.trials = {key: self.trials[key] for key in keys}
        return part

    def with_all_methods(self) -> Self:
        """Also with the methods that `select` left out."""
        whole = copy(self)
        whole.trials = self._all_trials
        return whole

    def missing_level(self, dataset: str) -> list[str]:
        """The methods whose tuning did not reach its goal's level, with one seed or more."""
        missed = (key for key, trial in self.trials.items() if trial.listing.misses_level)
        return list(dict.fromkeys(method for name, method, _ in missed if name == dataset))

    def values(
        self, dataset: str, method: str, column: str, n: int | None = None, group: str | None = None
    ) -> np.ndarray:
        """A column of `user_metrics` as seeds x `users(dataset)`, with NaN where there is none."""
        at = self.cutoff(n)
        return self._table(dataset, method, group, lambda trial: trial.columns[column][at])

    def users(self, dataset: str) -> pd.Index:
        """Everyone who was tested with any seed."""
        first, *others = (self.rounds[dataset, seed].users for seed in self.seeds(dataset))
        return first if all(each is first for each in others) else first.append(others).unique()

    def sample(
        self, dataset: str, method: str, metric: str, n: int | None = None, group: str | None = None
    ) -> Sample:
        """What a metric's interval is made from. Subtract two for a paired test."""
        measure, at = self.measures[metric], self.cutoff(n)
        if not measure.per_user:
            trials = self._trials(dataset, method).values()
            totals = (trial.totals.get((group, metric)) for trial in trials)
            sample = Sample.of_seeds([np.nan if each is None else each[at] for each in totals])
        elif not measure.is_ratio:
            sample = Sample.of_means(self.values(dataset, method, metric, n, group))
        else:
            top = self._table(dataset, method, group, lambda trial: trial.ratios[metric].top[at])
            bottom = self._table(dataset, method, group, lambda t: t.ratios[metric].bottom[at])
            sample = Sample.of_ratio(top, bottom, measure.is_share)
        return replace(sample, is_one_draw=self._is_one_draw(dataset, method))

    def item_group_sample(
        self, dataset: str, method: str, metric: str, n: int | None, group: str
    ) -> Sample:
        """The same for one of `ITEM_GROUP_METRICS`, within a group of items."""
        at = self.cutoff(n)
        values = self._table(dataset, method, None, lambda t: t.item_groups[group][metric][at])
        return Sample(values, is_one_draw=self._is_one_draw(dataset, method))

    def listed(self, dataset: str, method: str, n: int | None = None) -> pd.DataFrame:
        """For the first seed, each training item's `ratings`, and how often it is `listed`."""
        train, trial = self.splits[dataset][0], self.trials[dataset, method, self.seeds(dataset)[0]]
        times = np.nan if trial.listed is None else trial.listed[self.cutoff(n)]
        items = pd.Index(train.items.ids, name="item")
        return pd.DataFrame({"ratings": train.item_counts, "listed": times}, items)

    @property
    def rows(self) -> pd.DataFrame:
        """dataset, method, seed and the columns of `evaluate`, for each trial and list length."""
        done = {key: trial.means for key, trial in self.trials.items() if trial.columns}
        if not done:
            return pd.DataFrame()
        return pd.concat(done, names=["dataset", "method", "seed"]).droplevel(-1).reset_index()

    @property
    def choices(self) -> pd.DataFrame:
        """What tuning chose, for each dataset, tuned method and seed."""
        return pd.DataFrame(
            {"dataset": dataset, "method": method, "seed": seed} | trial.listing.choice
            for (dataset, method, seed), trial in self.trials.items()
            if trial.listing.choice
        )

    @property
    def tuning_notes(self) -> list[str]:
        """For a report: each dataset's validation set, and the winners on an edge of their grid."""
        choices, sentences = self.choices, []
        for dataset, rows in choices.groupby("dataset", sort=False) if len(choices) else ():
            if cuts := [each for each in rows["validation"].unique() if each]:
                sentences.append(f"Validation set of {dataset}: {' or '.join(cuts)}.")
            settings = rows.set_index("method")["on an edge"].str.split(", ").explode()
            by_method = settings[settings != ""].groupby("method", sort=False).unique()
            if edges := [f"{method} ({', '.join(names)})" for method, names in by_method.items()]:
                where = f" on {dataset}" if len(self.datasets) > 1 else ""
                sentences.append(f"Winners on an edge of their grid{where}: {'; '.join(edges)}.")
        return sentences

    @property
    def setup(self) -> str:
        """For a caption: the data, who was tested, the seeds, and which test items count."""
        facts = {
            name: [self.rounds[name, seed].facts for seed in self.seeds(name)]
            for name in self.datasets
        }
        data = ", ".join(describe_splits(name, each) for name, each in facts.items())
        kinds = {each[0]["relevant"] for each in facts.values()}
        relevant = "all" if kinds == {"all"} else self.relevant
        seeds = list(dict.fromkeys(seed for _, seed in self.rounds))
        sentences = [f"Data: {data}.", f"{relevant.capitalize()} test items count as hits."]
        if len(seeds) > 1:
            listed = ", ".join(map(str, seeds))
            is_run = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1))
            sentences.append(f"Seeds {seeds[0]} to {seeds[-1]}." if is_run else f"Seeds {listed}.")
        return " ".join(sentences)

    @property
    def head(self) -> str:
        """For a caption: which items are the head."""
        heads = dict.fromkeys(str(each.facts["head"]) for each in self.rounds.values())
        return f"The head is {', or '.join(heads)}."

    def settings(self, *methods: str) -> str:
        """For a caption: the models that made these methods' lists."""
        sentences = []
        for method in methods:
            models = {key[0]: t.listing.model for key, t in self.trials.items() if key[1] == method}
            if len(set(models.values())) > 1:
                models = {name: f"{model} on {name}" for name, model in models.items()}
            if not (wording := "; ".join(dict.fromkeys(models.values()))).endswith("()"):
                sentences.append(f"{method}: {wording}.")
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        """One sentence for each reason why methods have no result."""
        failed: dict[tuple[str, str], dict[str, int]] = {}
        for (dataset, method, _), trial in self.trials.items():
            if not trial.columns:
                counts = failed.setdefault((dataset, trial.listing.note), {})
                counts[method] = counts.get(method, 0) + 1
        sentences = []
        for (dataset, note), counts in failed.items():
            names = [
                name if count == len(self.seeds(dataset)) else f"{name} with {count} of the seeds"
                for name, count in counts.items()
            ]
            who = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
            where = f" on {dataset}" if len(self.datasets) > 1 else ""
            sentences.append(f"{who} {'were' if names[1:] else 'was'} left out{where}: {note}")
        return sentences

    def cutoff(self, n: int | None) -> int:
        """The place of a list length in `at`; by default the first."""
        if n is not None and n not in self.at:
            raise SettingsError(f"These results are for lists of {self.at}, not of {n}.")
        return 0 if n is None else self.at.index(n)

    def _is_one_draw(self, dataset: str, method: str) -> bool:
        """Whether any of the method's seeds was the same in all its trials."""
        seeds = zip(*(trial.listing.seeds for trial in self._done(dataset, method)), strict=False)
        return not self._as_fitted and any(len(set(each)) == 1 for each in seeds)

    def _done(self, dataset: str, method: str) -> list[Trial]:
        return [trial for trial in self._trials(dataset, method).values() if trial.columns]

    def _trials(self, dataset: str, method: str) -> Mapping[int, Trial]:
        missing = Trial(Listing())
        return {s: self.trials.get((dataset, method, s), missing) for s in self.seeds(dataset)}

    def _table(self, dataset: str, method: str, group: str | None, column: Any) -> np.ndarray:
        """Seeds x users, from `column` of each trial. A trial that lacks it gives NaN."""
        users, trials = self.users(dataset), self._trials(dataset, method)
        table = np.full((len(trials), len(users)), np.nan)
        for row, (seed, trial) in zip(table, trials.items(), strict=True):
            own = self.rounds[dataset, seed]
            try:
                values = column(trial)
            except KeyError:
                continue
            if group is not None:
                values = np.where(own.groups.get(group, False), values, np.nan)
            row[slice(None) if own.users is users else users.get_indexer(own.users)] = values
        return table
