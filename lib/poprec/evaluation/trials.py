"""The one runner of experiments: methods x splits x seeds go in, and `Results` come out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Annotated, Any, TypeAlias

import pandas as pd
from pydantic import Field, SkipValidation

from poprec.arguments import Count, Seed, checked_arguments
from poprec.data.ratings import Ratings
from poprec.errors import PoprecError
from poprec.evaluation.fitting import LEFT_OUT, Fitter, settings_key
from poprec.evaluation.groups import Groups
from poprec.evaluation.held_out import HeldOut, Relevant
from poprec.evaluation.metrics import Metrics
from poprec.evaluation.results import Listing, Results
from poprec.evaluation.tuning import Tuned, Tuner, Tuning, as_tuned, summarise, tuning_seeds
from poprec.evaluation.validation import CannotTuneError, Validation
from poprec.models.base import SEED_SETTINGS, Recommender
from poprec.models.wrapper import Wrapper
from poprec.resources import progress

Split: TypeAlias = tuple[Ratings, Ratings]
Method: TypeAlias = Recommender | Tuned | pd.DataFrame | Listing | PoprecError
"""A model; one to tune; its finished lists; or the reason why it is left out."""
Methods: TypeAlias = Mapping[str, Method]


@checked_arguments
def run_trials(
    methods: Methods | Callable[[str, Ratings, int], Methods],
    splits: Mapping[str, Split | Callable[[int], Split]],
    *,
    seeds: Annotated[Sequence[Seed], Field(min_length=1)] | None = None,
    at: SkipValidation[int | Sequence[int]] = 10,
    relevant: Relevant = "liked",
    metrics: SkipValidation[Metrics | None] = None,
    groups: Groups | None = None,
    item_groups: Groups | None = None,
    validation: Validation = None,
    validation_users: Count | None = None,
) -> Results:
    """Tune, fit, list and measure every method on every split with every seed.

    Args:
        methods: by name, each a model, a `Tuned` one, or a table of lists. Or a function of
            (dataset, train, seed) that gives them, where they differ between datasets; its models
            are used as they are, so it must seed them itself.
        splits: by the dataset's name, (train, test) or a function of the seed that gives them.
        seeds: each draws the models' starts and the validation set, so a winner of `tune` is
            chosen anew. By default the models keep their own seeds, and one that is already fitted
            on the training set is used as it is.
        at, relevant, metrics: as in `evaluate`. By default, every metric that the data allows.
        groups, item_groups: as in `compare`.
        validation: as in `tune`, for every method that names none of its own.
        validation_users: tune on a sample of this many users.

    Methods that can share a fit do. A method that diverges, needs ratings that the data lacks, is
    too large for memory or cannot be tuned is left out, and `Results.notes` says why.
    """
    results = Results(at, relevant, metrics, groups, item_groups)
    for dataset, split in splits.items():
        all_seeds = [0] if seeds is None else list(dict.fromkeys(seeds))
        # The seeds of one split run together, so that they share fits and threads.
        rounds = [[seed] for seed in all_seeds] if callable(split) else [all_seeds]
        for together in progress(rounds, f"{dataset}, seeds"):
            train, test = split(together[0]) if callable(split) else split
            held_out = HeldOut(train, test, relevant)
            results.open(dataset, together, held_out)
            given = {}
            for seed in together:
                own = methods(dataset, held_out.train, seed) if callable(methods) else methods
                if not isinstance(own, Mapping):
                    raise TypeError('Give each method a name, as in {"TopPop": poprec.TopPop()}.')
                given[seed] = own if callable(methods) or seeds is None else seeded(own, seed)
                results.bases |= bases_of(given[seed])
            tuner = Tuner(train, 0, validation_users, relevant, validation, test)
            for seed, name, listing in _listings(given, tuner, held_out.users, results.at[-1]):
                results.add(dataset, seed, name, listing, id(listing.lists))
    return results


def make_lists(
    methods: Methods,
    train: Ratings,
    users: Any = None,
    seed: int = 0,
    n: int = 10,
    validation_users: int | None = None,
    **tuning: Any,
) -> dict[str, Listing]:
    """Lists to give to `run_trials` as methods, where the same lists meet several tests.

    `tuning` may hold the `relevant`, `validation` and `test` of a `Tuner`.
    """
    tuner = Tuner(train, seed, validation_users, **tuning)
    done = _listings({seed: seeded(methods, seed)}, tuner, users, n)
    return {name: listing for _, name, listing in done}


def _listings(
    by_seed: Mapping[int, Methods], tuner: Tuner, users: Any, n: int
) -> Iterator[tuple[int, str, Listing]]:
    """The seed, the name and the top n for `users` (None for all) of each method, in order."""
    settled: dict[tuple[int, str], Tuning | Listing] = {}
    for seed, methods in by_seed.items():
        tuner = replace(tuner, seed=seed)
        for name, method in progress(methods.items(), "Tuning"):
            settled[seed, name] = _settle(method, tuner)
    fitter = Fitter(tuner.train)
    del tuner  # which holds the fits of its validation set
    models = {key: each.model for key, each in settled.items() if isinstance(each, Tuning)}
    lists = dict(zip(models, fitter.lists([*models.values()], users, n, "Fits"), strict=True))
    for (seed, name), outcome in settled.items():
        if isinstance(outcome, Tuning):
            outcome = _listing(outcome, lists[seed, name], seed)
        yield seed, name, outcome


def _settle(method: Method, tuner: Tuner) -> Tuning | Listing:
    """A method as a model with its settings chosen, unless it needs no fit."""
    match method:
        case Recommender():
            return Tuning(method, seeds=tuning_seeds(method))
        case Tuned():
            try:
                return tuner.settle(method)
            except (*LEFT_OUT, CannotTuneError) as error:
                return Listing.left_out(error)
        case pd.DataFrame():
            return Listing(method)
        case PoprecError():
            return Listing.left_out(method)
        case Listing():
            return method
    raise TypeError(
        f"A method is a model or a DataFrame of lists, not {method!r:.60}. The model that tune "
        "chose is its result's .model."
    )


def uses_seed(method: Method) -> bool:
    """Whether the method's lists on one split can differ from seed to seed."""
    if isinstance(method, Recommender):
        return method.uses_seed or bool(tuning_seeds(method))
    return isinstance(method, Tuned)


def seeded(methods: Methods, seed: int) -> dict[str, Method]:
    """Each method as it is with this seed. One that does not use a seed stays the same object."""

    def one(method: Any) -> Any:
        if isinstance(method, Tuned) or (isinstance(method, Recommender) and tuning_seeds(method)):
            method = as_tuned(method)
            return replace(method, model=method.model.seeded(seed), base=one(method.base))
        return method.seeded(seed) if uses_seed(method) else method

    return {name: one(method) for name, method in methods.items()}


def bases_of(methods: Methods) -> dict[str, str | None]:
    """For each re-ranker, the name of its model among the methods, or None if it is not there."""

    def key(method: Any) -> Any:
        if isinstance(method, Recommender):
            return settings_key(method)
        return method.key if isinstance(method, Tuned) else None

    names, bases = {key(method): name for name, method in reversed([*methods.items()])}, {}
    for name, method in methods.items():
        model = method.model if isinstance(method, Tuned) else method
        if isinstance(model, Wrapper):
            inner = method.base if isinstance(method, Tuned) and method.base else model.model
            bases[name] = names.get(key(inner))
    return bases


def wording(model: Recommender) -> str:
    """For a caption: a model's class and settings. The seeds are given apart."""
    words = []
    for name, value in model.settings().items():
        if isinstance(value, Recommender):
            words.append(wording(value))
        elif name == "pool" and value is None:
            words.append("no pool")
        elif name not in SEED_SETTINGS and isinstance(value, str | int | float):
            words.append(f"{name} {value:g}" if type(value) is float else f"{name} {value}")
    return f"{type(model).__name__}({', '.join(words)})"


def _listing(tuning: Tuning, lists: pd.DataFrame | PoprecError, seed: int) -> Listing:
    if isinstance(lists, PoprecError):
        return Listing.left_out(lists)
    choice = summarise(tuning) if tuning.best else {}
    seeds = _starts(tuning.model, seed) + tuning.seeds
    return Listing(lists, wording(tuning.model), tuning.best, choice, seeds=seeds)


def _starts(model: Recommender, seed: int) -> list[int]:
    """The seeds that a model holds. One that keeps its seed elsewhere is taken to have `seed`."""
    if not model.uses_seed:
        return []
    starts = []
    for name, value in model.settings().items():
        if isinstance(value, Recommender):
            starts += _starts(value, seed)
        elif name in SEED_SETTINGS:
            starts.append(int(value) if isinstance(value, Integral) else 0)
    return starts or [seed]
