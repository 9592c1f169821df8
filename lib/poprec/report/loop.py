"""`simulate`: a study of methods in the feedback loop, with the views of any other study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from poprec.arguments import Count, Seeds, checked_arguments
from poprec.data.ratings import checked_ratings
from poprec.errors import SettingsError
from poprec.evaluation import labels, trials
from poprec.evaluation.entries import Finished, entries_of
from poprec.evaluation.groups import Groups
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.loop import Answers, Loop
from poprec.evaluation.results import Listing
from poprec.evaluation.tuning import Tuner
from poprec.report.trials import StudyResults
from poprec.resources import progress

_METRICS = ("precision", "liked_share", "aplt", "coverage", "arp", "gini")
_NEED_EVERY_OPINION = {"recall", "ndcg", "map", "tail_recall", "ips_recall", "pop_reo"}


class LoopResults(StudyResults):
    """The results of all rounds together. `by_round[k]` has those of round k alone."""

    by_round: dict[int, "LoopResults"]
    _shown: dict[tuple[str, int], pd.DataFrame]
    _about: str

    @property
    def shown(self) -> pd.DataFrame:
        """method, seed, round, user, rank, item, and the answer: a rating, or NaN for none."""
        table = pd.concat(self._shown, names=["method", "seed", None]).droplevel(-1)
        return table[["round", "user", "rank", "item", "answer"]].reset_index()

    @property
    def setup(self) -> str:
        return f"{self._about} {super().setup}"

    @property
    def study(self) -> Any:
        accuracy = "ndcg" if "ndcg" in self.measures else "precision"
        return replace(super().study, axes=("aplt", accuracy))

    def curves(self, metrics: Sequence[str] | None = None, style: Any = "acm") -> Any:
        """A figure of each round's own lists, by default for the first four metrics."""
        return self.curves_chart(metrics).draw(style)

    def curves_chart(self, metrics: Sequence[str] | None = None) -> Any:
        from poprec.report.study import Chart  # which imports matplotlib

        metrics = metrics or [*self.measures][:4]
        data = pd.concat(part.summary(metrics).assign(round=k) for k, part in self.by_round.items())
        data = data[data["method"].isin(self.methods())].reset_index(drop=True)
        caption = f"Each round's lists on {self.datasets[0]}.{self.study._note(data)}"
        table = data[["dataset", "method", "metric", "round", "value", "low", "high"]]
        return Chart("by_round", table, caption)

    def _add_loop(self, name: str, seed: int, label: str, listing: Listing, test: HeldOut) -> None:
        lists = dict.fromkeys([0, *self.by_round], shown := listing.lists)
        if shown is not None:
            self._shown[label, seed] = shown
            lists = {k: shown[shown["round"] == k] for k in self.by_round}
            lists[0] = shown.assign(rank=shown.groupby("user").cumcount() + 1)
            # Users share a model, so a loop that is the same for every seed is one observation.
            draw = int(pd.util.hash_pandas_object(shown[["item", "answer"]]).sum())
            listing = replace(listing, seeds=[*listing.seeds, draw])
        for number, results in {0: self, **self.by_round}.items():
            if name not in results._open or results._open[name][0] is not test:
                results.open(name, [seed], test)
            results.add(name, seed, label, replace(listing, lists=lists[number]), None)


@checked_arguments
def simulate(
    methods: Any,
    train: Any,
    people: Any = None,
    *,
    rounds: Count = 8,
    n: Count = 10,
    seeds: Seeds = None,
    relevant: Relevant = "liked",
    metrics: Any = None,
    reference: str | None = None,
    groups: Groups | None = None,
    item_groups: Groups | None = None,
) -> LoopResults:
    """Show each user n new items a round, and refit each method on all the answers so far.

    Args:
        methods: as in `compare`. Tuning is done once, at the start.
        train: the ratings at the start. Or a function of the seed that gives (train, people).
        people: held-out ratings, or a function of (shown, rng) such as `clicks_by_rank`. That gets
            a round's user, rank, item, score and round. It returns the rows that were answered,
            with a column `rating` unless the data is clicks.
        seeds: a method has a test only if these change its start, its answers or its own draws.

    The other arguments are those of `compare`. Metrics take popularity and the head from the start.
    """
    if callable(train) != (people is None):
        raise SettingsError("Give train and people, or one function of the seed that gives both.")
    entries = labels.by_label(entries_of(methods, rounds=rounds), n)
    for label, entry in entries.items():
        if isinstance(entry.method, Finished) or not entry.model.retrainable:
            raise SettingsError(f"{label} cannot be refitted. Give a model, or Scores(function).")
    methods, name = {label: entry.method for label, entry in entries.items()}, ""

    def new_results(at: int, part: str) -> LoopResults:
        usual = [each for each in _METRICS if each != "liked_share" or not start.implicit]
        results = LoopResults(at, relevant, metrics or usual, groups, item_groups)
        if not held_out and (unknown := _NEED_EVERY_OPINION & results.measures.keys()):
            raise SettingsError(f"{min(unknown)} needs held-out ratings as people, not a function.")
        trials.describe(results, entries)
        results.reference = reference
        results.more_seeds = "several seeds that change the start or the answers"
        results._about = (
            f"Lists are {part} of a simulated feedback loop of {rounds} rounds of {n} items, with "
            f"answers from {'the test set' if held_out else 'a function as the test items'}. "
            "Popularity is counted at the start."
        )
        return results

    for seed in progress(seeds or [0], "Seeds"):
        start, asked = train(seed) if people is None else (train, people)
        tuner = Tuner(checked_ratings(start), relevant=relevant)
        held_out = None if callable(asked) else HeldOut(start, asked, relevant)
        if not name:
            name, loop = start.name, new_results(rounds * n, "all rounds")
            loop.by_round = {k: new_results(n, f"round {k}") for k in range(1, rounds + 1)}
            loop._shown = {}
        fitter = partial(Loop, start=start, people=asked, rounds=rounds, seed=seed)
        tests, users = ([held_out.test], held_out.users) if held_out else ([], None)
        done = trials.listings_of({seed: methods}, bool(seeds), tuner, tests, users, n, fitter)
        for _, label, listing in done:
            test = held_out or Answers(start, listing.lists, relevant)
            loop._add_loop(name, seed, label, listing, test)
    for results in (loop, *loop.by_round.values()):
        results.close()
    return loop
