"""Tidy tables of `Results`, with intervals, and with paired tests against a reference.

Each has the columns dataset, method, n, metric, value, low and high. Against the method in
`reference` come difference, difference_low, difference_high and p_value. p_adjusted follows Holm's
correction over all the tests of a dataset, so it is the same in every table that shows a test.
If a method misses its goal's level, it has no test, and a column misses_level says so.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.measuring import Metric
from poprec.evaluation.metrics import ITEM_GROUP_METRICS
from poprec.evaluation.results import Results
from poprec.evaluation.statistics import Estimate, Sample, gap, holm

OWN_MODEL = "model"
"""As a reference, it sets each re-ranker against its own model, and the rest against the first."""

GAP, GAP_IN_GAIN = "gap", "gap in gain"
"""What `group` holds in the rows that set the user groups against each other."""

_COLUMNS = [
    *("method", "n", "metric", "value", "low", "high", "reference", "difference"),
    *("difference_low", "difference_high", "p_value"),
]

_EVERYONE, _USER_GROUPS, _ITEM_GROUPS = "everyone", "user groups", "item groups"

Row = dict[str, Any]


def summary(
    results: Results,
    metrics: Sequence[str] | None = None,
    at: Sequence[int] | None = None,
    reference: str | None = None,
) -> pd.DataFrame:
    """A row for each dataset, list length, metric and method. By default, all that were taken.

    `reference` is a method's name, or "model". By default it is the first method.
    """
    return _table(_pick(results, _EVERYONE, metrics, at, reference), results)


def by_user_group(
    results: Results,
    metrics: Sequence[str] | None = None,
    at: Sequence[int] | None = None,
    reference: str | None = None,
) -> pd.DataFrame:
    """`summary` within each `group` of users, and then the gaps between the groups."""
    rows = _pick(results, _USER_GROUPS, metrics, at, reference)
    names = [name for dataset in results.datasets for name in user_group_names(results, dataset)]
    order = [*names, GAP, GAP_IN_GAIN]
    return _table(sorted(rows, key=lambda row: order.index(row["group"])), results, "group")


def by_item_group(
    results: Results, at: Sequence[int] | None = None, reference: str | None = None
) -> pd.DataFrame:
    """For each `group` of items, its recall (group_recall) and its listed_share of the lists."""
    return _table(_pick(results, _ITEM_GROUPS, None, at, reference), results, "group")


def user_group_names(results: Results, dataset: str) -> list[str]:
    rounds = (results.rounds[dataset, seed] for seed in results.seeds(dataset))
    return list(dict.fromkeys(name for each in rounds for name in each.groups))


def references(results: Results, dataset: str, reference: str | None) -> dict[str, str]:
    """For each method that has a result, the one that it is tested against.

    If that one has no result, the first method takes its place: the first that reaches its level.
    """
    whole, missing = results.with_all_methods(), results.missing_level(dataset)
    first = sorted(results.methods(dataset), key=missing.__contains__)
    methods, tried = whole.methods(dataset), {method for _, method, _ in whole.trials}
    wanted: Mapping[str, str | None] = dict.fromkeys(methods, reference)
    if reference == OWN_MODEL and reference not in tried:
        wanted = results.bases
        if alone := [name for name in methods if name in wanted and wanted[name] not in tried]:
            raise SettingsError(f"To test {alone[0]} against its model, add that as a method too.")
    elif reference is not None and reference not in tried:
        names = list(dict.fromkeys(method for _, method, _ in whole.trials))
        raise SettingsError(f"The reference {reference!r} is not one of {names}, nor 'model'.")
    return {
        name: str(wanted[name]) if wanted.get(name) in methods else first[0] for name in methods
    }


def _pick(
    results: Results,
    kind: str,
    metrics: Sequence[str] | None,
    at: Sequence[int] | None,
    reference: str | None,
) -> list[Row]:
    """The rows of one kind, for some of the metrics and list lengths."""
    if unknown := [name for name in metrics or () if name not in results.measures]:
        raise SettingsError(f"The results have {list(results.measures)}, not {unknown[0]!r}.")
    places = [results.cutoff(n) for n in at or results.at]
    wanted = [None] if kind == _ITEM_GROUPS else metrics or results.measures
    rows = []
    for dataset in results.datasets:
        if not (shown := {name: at for at, name in enumerate(results.methods(dataset))}):
            continue
        against = references(results, dataset, reference)
        family = _family(results.with_all_methods(), dataset, against)
        for place, metric in product(places, wanted):
            own = [
                r for r in family.get((kind, results.at[place], metric), []) if r["method"] in shown
            ]
            rows += own if [*shown] == [*against] else sorted(own, key=lambda r: shown[r["method"]])
    return rows


def _family(results: Results, dataset: str, against: Mapping[str, str]) -> dict[Any, list[Row]]:
    """All the rows of a dataset by kind, n and metric, with one correction over their tests."""
    key = dataset, *against.items()
    if key not in results.families:
        family: dict[Any, list[Row]] = {}
        is_implicit = results.splits[dataset][1].implicit
        for n in results.at:
            for metric, measure in results.measures.items():
                if not (is_implicit and measure.needs_ratings):
                    place: Row = {"dataset": dataset, "n": n, "metric": metric}
                    samples = {name: results.sample(method=name, **place) for name in against}
                    family[_EVERYONE, n, metric] = [*_rows(place, samples, against, measure)]
                    family[_USER_GROUPS, n, metric] = [*_user_group_rows(results, place, against)]
            family[_ITEM_GROUPS, n, None] = [*_item_group_rows(results, dataset, n, against)]
        rows = [row for part in family.values() for row in part]
        missing = results.missing_level(dataset)
        for row in rows:
            row["misses_level"] = row["method"] in missing
            is_unequal = row["misses_level"] or row.get("reference") in missing
            if is_unequal or row["metric"] in results.without_tests:
                row["p_value"] = np.nan
        adjusted = holm(pd.Series([row["p_value"] for row in rows], dtype=float))
        for row, p_adjusted in zip(rows, adjusted, strict=True):
            row["p_adjusted"] = p_adjusted
        results.families[key] = family
    return results.families[key]


def _user_group_rows(results: Results, place: Row, against: Mapping[str, str]) -> Iterator[Row]:
    groups = user_group_names(results, place["dataset"])
    if {GAP, GAP_IN_GAIN} & set(groups):
        raise SettingsError(f"{GAP!r} and {GAP_IN_GAIN!r} name rows of the table, not groups.")
    samples = [{m: results.sample(method=m, group=g, **place) for m in against} for g in groups]
    for group, own in zip(groups, samples, strict=True):
        yield from _rows(place | {"group": group}, own, against, results.measures[place["metric"]])
    for name, other in against.items() if groups else ():
        row = place | {"method": name}
        yield row | {"group": GAP} | gap(own[name] for own in samples)._asdict()
        if other != name:
            in_gain = gap(own[name] - own[other] for own in samples)._asdict()
            yield row | {"group": GAP_IN_GAIN, "reference": other} | in_gain


def _item_group_rows(
    results: Results, dataset: str, n: int, against: Mapping[str, str]
) -> Iterator[Row]:
    trials = (trial for key, trial in results.trials.items() if key[0] == dataset)
    for group in dict.fromkeys(name for trial in trials for name in trial.item_groups):
        for metric, measure in ITEM_GROUP_METRICS.items():
            place: Row = {"dataset": dataset, "group": group, "n": n, "metric": metric}
            samples = {name: results.item_group_sample(method=name, **place) for name in against}
            yield from _rows(place, samples, against, measure)


def _rows(
    place: Row, samples: Mapping[str, Sample], against: Mapping[str, str], measure: Metric
) -> Iterator[Row]:
    for method, sample in samples.items():
        own, other = sample.estimate(), against[method]
        change = Estimate(0.0) if other == method else (sample - samples[other]).estimate()
        low, high = np.clip([own.low, own.high], *measure.bounds)
        values = (own.value, low, high, other, *change)
        yield place | {"method": method} | dict(zip(_COLUMNS[3:], values, strict=True))


def _table(rows: list[Row], results: Results, *keys: str) -> pd.DataFrame:
    flags = ["misses_level"] if any(map(results.missing_level, results.datasets)) else []
    table = pd.DataFrame(rows, columns=["dataset", *keys, *_COLUMNS, "p_adjusted", *flags])
    measures = results.measures
    table["better"] = [(measures | ITEM_GROUP_METRICS)[name].better for name in table["metric"]]
    return table.assign(relevant=results.relevant)
