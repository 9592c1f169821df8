"""The one runner of experiments: methods x splits x seeds go in, and `Results` come out."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from poprec.data.ratings import Ratings, is_in
from poprec.errors import PoprecError, SettingsError
from poprec.evaluation import labels
from poprec.evaluation.description import (
    Tuned,
    base_of,
    chain,
    goals_of,
    model_of,
    origins,
    seeded,
    tuning_seeds,
    validations,
    with_its_tuning,
)
from poprec.evaluation.entries import Entry, Finished, entries_of
from poprec.evaluation.fitting import LEFT_OUT, Fitter, Outcome, is_fitted_on, training_set
from poprec.evaluation.held_out import HeldOut
from poprec.evaluation.identity import identity
from poprec.evaluation.metrics import METRICS
from poprec.evaluation.results import Listing, Results
from poprec.evaluation.tuning import Tuner, Tuning, summarise
from poprec.evaluation.validation import CannotTuneError, Validation
from poprec.models.base import SEED_SETTINGS, Recommender
from poprec.models.wrapper import Wrapper
from poprec.resources import progress

Split: TypeAlias = tuple[Ratings, Ratings | Mapping[str, Ratings]]
Splits: TypeAlias = Mapping[str, Split | Callable[[int], Split] | Mapping[int, Split]]
Method: TypeAlias = Recommender | Tuned | Finished
Methods: TypeAlias = Mapping[str, Method]


def run(
    results: Results,
    methods: Any,
    splits: Splits,
    seeds: Sequence[int] | None,
    validation: Validation = None,
    validation_users: int | None = None,
) -> None:
    """Fill `results`. The arguments are those of `run_trials`."""

    def read(words: Any) -> Methods:
        entries = labels.by_label(entries_of(words), results.at[0])
        describe(results, entries)
        return {label: entry.method for label, entry in entries.items()}

    fixed = None if callable(methods) else read(methods)
    for dataset, split in splits.items():
        own_seeds = seeds or ([*split] if isinstance(split, Mapping) else None)
        for together, (train, tests) in _rounds(dataset, split, own_seeds or [0]):
            held_outs = {
                name: HeldOut(train, test, results.relevant) for name, test in tests.items()
            }
            for name, held_out in held_outs.items():
                results.open(name, together, held_out)
            by_seed = {
                s: read(methods(dataset, train, s)) if fixed is None else fixed for s in together
            }
            users = pd.unique(np.concatenate([each.users for each in held_outs.values()]))
            tuner = Tuner(train, 0, validation_users, results.relevant, validation)
            reseeds = bool(own_seeds) and fixed is not None
            done = listings_of(by_seed, reseeds, tuner, [*tests.values()], users, results.at[-1])
            for (seed, method, listing), name in product(done, held_outs):
                results.add(name, seed, method, listing, id(listing.lists))
    results.close()


def _rounds(dataset: str, split: Any, seeds: Sequence[int]) -> Iterator[tuple[list[int], Any]]:
    """Each split with its test sets by name. Its seeds run together, to share fits and threads."""
    if isinstance(split, Mapping) and (missing := [s for s in seeds if s not in split]):
        raise SettingsError(f"{dataset} has splits for the seeds {[*split]}, not for {missing}.")
    by_seed = split.__getitem__ if isinstance(split, Mapping) else split
    rounds = [[seed] for seed in seeds] if callable(by_seed) else [[*seeds]]
    for together in progress(rounds, f"{dataset}, seeds"):
        train, test = by_seed(together[0]) if callable(by_seed) else split
        named = test.items() if isinstance(test, Mapping) else ()
        yield together, (train, {f"{dataset}, {k}": v for k, v in named} or {dataset: test})


def describe(results: Results, entries: Mapping[str, Entry]) -> None:
    """Tell the results what their methods are."""
    results.given |= {k: {"method": e.name} | labels.flat_settings(e) for k, e in entries.items()}
    results.meanings |= labels.meanings(entries)
    methods = {k: e.method for k, e in entries.items() if not isinstance(e.method, Finished)}
    results.bases |= _bases(methods)
    for label, method in methods.items():
        for goal in goals_of(method):  # the table must show the level that it reaches
            results.levels[label] = goal.level
            results.measures |= {name: METRICS[name] for name in goal.given}
            results.without_tests -= goal.given.keys()


def make_lists(
    methods: Methods,
    train: Ratings,
    users: Any = None,
    seed: int | None = 0,
    n: int = 10,
    validation_users: int | None = None,
    test: Ratings | None = None,
    **tuning: Any,
) -> dict[str, Listing]:
    """The lists of one split and seed, not yet measured. With no seed, models keep their own.

    `tuning` may hold the `relevant` and `validation` of a `Tuner`.
    """
    tuner, tests = Tuner(train, 0, validation_users, **tuning), [test] if test else []
    done = listings_of({seed or 0: methods}, seed is not None, tuner, tests, users, n)
    return {name: listing for _, name, listing in done}


def checked_training_set(
    method: Recommender | Tuned, train: Ratings, tests: Sequence[Ratings], validation: Validation
) -> Ratings:
    """What a method learns from, once it is sure that nothing which shapes it is tested."""
    for given, test in product([validation, train.validation, *validations(method)], tests):
        if isinstance(given, Ratings) and (shared := is_in(given, test).sum()):
            raise SettingsError(
                f"{shared:,} user and item pairs of the test data are also in the validation set. "
                "A method must not be tested on what it was tuned on: remove them from that set."
            )
    fitted = (model for model in map(model_of, chain(method)) if model.fitted)
    return training_set(next(fitted, model_of(method)), train, tests)


def listings_of(
    by_seed: Mapping[int, Methods],
    reseeds: bool,
    study: Tuner,
    tests: Sequence[Ratings],
    users: Any,
    n: int,
    fitter: Callable[[Ratings], Fitter] = Fitter,
) -> Iterator[tuple[int, str, Listing]]:
    """The seed, the name and the top n for `users` (None for all) of each method, in order."""
    listings: dict[tuple[int, str], Listing] = {}
    to_fit: dict[Ratings, dict[tuple[int, str], Tuning]] = {}
    study.test = tests[0] if tests else None
    for seed, methods in by_seed.items():
        tuners = {study.train: replace(study, seed=seed)}  # each holds fits on its validation set
        for name, method in progress(methods.items(), "Tuning"):
            if isinstance(method, Finished):
                listings[seed, name] = Listing.of(method)
                continue
            train = checked_training_set(method, study.train, tests, study.validation)
            tuner = tuners.setdefault(train, replace(study, train=train, seed=seed, test=None))
            try:
                tuning = _tuning(method, tuner, reseeds)
            except (*LEFT_OUT, CannotTuneError) as error:
                listings[seed, name] = Listing.of(error)
            else:
                to_fit.setdefault(train, {})[seed, name] = tuning
    tuners = tuner = None  # type: ignore[assignment]  # frees their fits
    for train, tunings in to_fit.items():
        is_own = train is not study.train
        known = users[train.users.find(users) >= 0] if is_own and users is not None else users
        outcomes = fitter(train).run([each.model for each in tunings.values()], known, n, "Fits")
        for ((seed, name), tuning), outcome in zip(tunings.items(), outcomes, strict=True):
            listings[seed, name] = _listing(tuning, outcome, seed, len(train) * is_own)
    return ((s, name, listings[s, name]) for s, methods in by_seed.items() for name in methods)


def _tuning(method: Recommender | Tuned, tuner: Tuner, reseeds: bool) -> Tuning:
    """A method as a model with its settings chosen. A fit is kept if it needs no other seed."""
    is_tuned_here = all(each["ratings"] == tuner.train.checksum() for each in origins(method))
    is_ready = is_tuned_here and is_fitted_on(model_of(method), tuner.train)
    if not is_ready or (reseeds and uses_seed(method)):
        method = with_its_tuning(method)
        method = seeded(method, tuner.seed) if reseeds else method
    if isinstance(method, Tuned):
        return tuner.tune(method)
    misses_level = any(origin["misses_level"] for origin in origins(method))
    return Tuning(method, seeds=tuning_seeds(method), misses_level=misses_level)


def uses_seed(method: Recommender | Tuned) -> bool:
    """Whether the method's lists on one split can differ from seed to seed."""
    return isinstance(method, Tuned) or method.uses_seed or bool(tuning_seeds(method))


def _bases(methods: Mapping[str, Recommender | Tuned]) -> dict[str, str | None]:
    """For each re-ranker, the name of its model among the methods, or None if it is not there."""

    wrappers = {k: base_of(m) for k, m in methods.items() if isinstance(model_of(m), Wrapper)}
    if not wrappers:
        return {}

    def described(method: Any) -> Hashable:
        return method.key if isinstance(method, Tuned) else identity(method, with_fits=False)

    exact, alike = (
        {key(m): k for k, m in reversed([*methods.items()])} for key in (identity, described)
    )
    return {k: exact.get(identity(m)) or alike.get(described(m)) for k, m in wrappers.items()}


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


def _listing(tuning: Tuning, outcome: Outcome, seed: int, own_ratings: int) -> Listing:
    if isinstance(outcome.lists, PoprecError):
        return Listing.of(outcome.lists)
    return Listing(
        outcome.lists,
        wording(tuning.model),
        tuning.best,
        summarise(tuning) if tuning.best else {},
        seeds=_starts(tuning.model, seed) + tuning.seeds,
        own_ratings=own_ratings,
        grid=tuning.grid,
        curve=tuning.curve,
        misses_level=tuning.misses_level,
        seconds={"tune": tuning.seconds, "fit": outcome.fit_seconds, "list": outcome.list_seconds},
    )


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
