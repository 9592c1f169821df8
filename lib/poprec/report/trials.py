"""Two ways to run a study in Python: `compare` for one table, and `run_trials` for all views."""

from typing import Any

from pydantic import SkipValidation

from poprec.arguments import Count, Seeds, checked_arguments
from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import SettingsError
from poprec.evaluation import trials
from poprec.evaluation.groups import Groups
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.metrics import Metrics, choose
from poprec.evaluation.results import Results
from poprec.evaluation.validation import Validation
from poprec.report.comparison import DEFAULT_METRICS, Comparison, comparison


class StudyResults(Results):
    """`Results` that show their table, and have every view of a `Study`."""

    reference: str | None = None

    @property
    def study(self) -> Any:
        from poprec.report.study import Study  # which imports matplotlib

        return Study(self, reference=self.reference)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "_repr_html_":
            raise AttributeError(name)
        return getattr(self.study, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in dir(self.study) if name[0] != "_")]

    def __repr__(self) -> str:
        return repr(self.study) if self.methods() else " ".join(self.notes)


@checked_arguments
def run_trials(
    methods: Any,
    splits: SkipValidation[trials.Splits],
    *,
    seeds: Seeds = None,
    at: Any = 10,
    relevant: Relevant = "liked",
    metrics: SkipValidation[Metrics | None] = None,
    reference: str | None = None,
    groups: Groups | None = None,
    item_groups: Groups | None = None,
    validation: Validation = None,
    validation_users: Count | None = None,
) -> StudyResults:
    """Tune, fit, list and measure every method on every split with every seed.

    Args:
        methods: as in `compare`. Or a function of (dataset, train, seed) that gives them, where
            they differ between datasets; it must seed its models itself.
        splits: by the dataset's name: (train, test), a dict of those by seed, or a function of the
            seed that gives them. `test` may be a dict of test sets, which all judge the same
            lists. Their results are called "DATASET, NAME".
        seeds, at, relevant, reference, groups, item_groups: as in `compare`.
        metrics: as in `evaluate`. By default, every metric that the data allows.
        validation: as in `tune`, for every method that names none of its own.
        validation_users: tune on a sample of this many users.

    Methods that can share a fit do. A method that diverges, needs ratings that the data lacks, is
    too large for memory or cannot be tuned is left out, and `notes` says why.
    """
    results = StudyResults(at, relevant, metrics, groups, item_groups)
    results.reference = reference
    trials.run(results, methods, splits, seeds, validation, validation_users)
    return results


@checked_arguments
def compare(
    methods: Any,
    train: Ratings,
    test: Ratings,
    *,
    at: Any = None,
    n: Count | None = None,
    seeds: Seeds = None,
    relevant: Relevant = "liked",
    metrics: SkipValidation[Metrics | None] = None,
    reference: SkipValidation[str | None] = None,
    groups: Groups | None = None,
    item_groups: Groups | None = None,
    validation: Validation = None,
) -> Comparison:
    """Compare each method's lists with those of a reference.

    Args:
        methods: a dict by name, or a list. Each is a model, its name or class, a `Tuned`, a table
            such as {"method": "BPR", "tune": True}, or finished lists. See docs/tuning.md.
        at, n: the list length, by default 10. `at` may hold several.
        seeds: a count or a list. Each seed fits and tunes the methods anew. By default, and with a
            count of 1, models keep their own seeds and fits. A difference that depends on a random
            start or on tuning then has no test. Use five.
        relevant: which test items count as hits: "all", "positive" or "liked".
        metrics: any of `evaluate`'s, or functions of your own. By default the ranking metrics and
            the disliked share.
        reference: a method's name, by default the first. "model" tests each re-ranker against its
            own model, and the other methods against the first.
        groups: compare within groups of users, and test the gap between them: "popularity" or
            "head" for `user_groups`, the name of a user attribute, or a Series by user ID.
        item_groups: add each item group's recall and its share of the lists: "head" for head and
            tail, "popularity" for five bands, an item attribute's name, or a Series by item ID.
        validation: as in `tune`, for every method that names none of its own.
    """
    if callable(methods):
        raise TypeError('Give each method a name, as in {"TopPop": poprec.TopPop()}.')
    if at is not None and n is not None:
        raise SettingsError("Give the list length once, as `at` or as `n`.")
    chosen = {} if metrics is None else choose(metrics, checked_ratings(test), True)
    if any(metric.needs_relevant for metric in chosen.values()):
        HeldOut(train, test, relevant).require_relevant()
    metrics, at = DEFAULT_METRICS if metrics is None else metrics, (n or 10) if at is None else at
    results = Results(at, relevant, metrics, groups, item_groups)
    splits = {checked_ratings(train).name: (train, checked_ratings(test))}
    trials.run(results, methods, splits, seeds, validation)
    by_user, by_item = groups is not None, item_groups is not None
    return comparison(results, reference=reference, by_user=by_user, by_item=by_item)
