"""The sentences of captions. Each is made from the results, or the table, that it describes."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from poprec.evaluation.metrics import METRICS
from poprec.evaluation.results import Results
from poprec.evaluation.statistics import ALPHA, FEWEST_CONTRIBUTORS
from poprec.evaluation.summaries import GAP, GAP_IN_GAIN, user_group_names
from poprec.report.tables import heading

OF_ITEM_GROUPS = {"group_recall": "recall", "listed_share": "exposure"}
MISSES_LEVEL = "†"
SIGNIFICANCE = (
    f"Significant means p < {ALPHA} after Holm's correction over all of a dataset's tests."
)


def listing(words: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *others, last = map(str, words)
    return f"{', '.join(others)} and {last}" if others else last


def setup(results: Results, data: pd.DataFrame) -> str:
    """`results.setup`, and what the head is if anything in the table depends on it."""
    measures = [results.measures.get(name) for name in data["metric"].unique()]
    groups = [each for each in (results.groups, results.item_groups) if isinstance(each, str)]
    if "head" in groups or any(measure and measure.uses_head for measure in measures):
        return f"{results.setup} {results.head}"
    return results.setup


def intervals(results: Results, data: pd.DataFrame | None = None) -> str:
    """What the intervals cover, and which differences have no test for want of seeds."""
    seeds = min(len(results.seeds(name)) for name in results.datasets)
    sentence = " ".join(filter(None, [_covered(results), _untested(results)]))
    names = [] if data is None else data["metric"].unique()
    whole = [heading(name) for name in names if not _is_per_user(results, name)]
    if not whole:
        return sentence
    need = "and have no interval over users"
    if seeds > 1:
        need = "so their intervals cover the seeds alone"
    return f"{sentence} Values of {listing(whole)} describe all the lists together, {need}."


def _covered(results: Results) -> str:
    several = [name for name in results.datasets if len(results.seeds(name)) > 1]
    if len(several) < len(results.datasets):
        return "The 95% intervals cover the users, for one seed."
    same = {name: results.same_for_all_seeds(name) for name in several}
    if not any(same.values()):
        return "The 95% intervals cover users and seeds."
    # New splits reach every method, so only the datasets with one split can leave any out.
    one_split = {
        name: same[name] for name in several if same[name] and not results.is_resplit(name)
    }
    if not one_split:
        drawn = [m for m in results.methods() if not any(m in each for each in same.values())]
        also = f", and the random draws of {_some(drawn)}" if drawn else ""
        return f"The 95% intervals cover users and splits{also}."
    if one_split == {name: results.methods(name) for name in several}:
        return "The 95% intervals cover the users; the seeds do not reach the methods."
    where: dict[str, list[str]] = {}
    for name, methods in one_split.items():
        where.setdefault(_some(methods), []).append(name)
    said = [k if len(v) == len(several) else f"{k} on {listing(v)}" for k, v in where.items()]
    return f"The 95% intervals cover users and seeds; the seeds do not reach {', nor '.join(said)}."


def _untested(results: Results) -> str:
    names = dict.fromkeys(method for name in results.datasets for method in results.untested(name))
    if not names:
        return ""
    return (
        f"One seed cannot test a difference that involves {_some(names)}; use {results.more_seeds}."
    )


def _some(names: Collection[str], most: int = 6) -> str:
    shown = list(names)[:most]
    return listing([*shown, f"{len(names) - most} more"] if len(names) > most else shown)


def subject(results: Results, data: pd.DataFrame) -> str:
    """A table's first sentence, as in "Accuracy and popularity bias of the top 10 on ml-small"."""

    def kind(metric: str) -> str:
        if metric not in METRICS or METRICS[metric].needs_ratings:
            return heading(metric)
        return "accuracy" if METRICS[metric].needs_relevant else "popularity bias"

    kinds = _some(dict.fromkeys(map(kind, data["metric"].unique())), 3)
    where = f" on {results.datasets[0]}" if len(results.datasets) == 1 else ""
    level, *others = {results.levels.get(name) for name in data["method"].unique()}
    if level and not others and list(data["n"].unique()) == results.at[:1]:
        where += f", with the level {level}"
    return f"{kinds[0].upper()}{kinds[1:]} of the top {listing(data['n'].unique())}{where}"


def marks(data: pd.DataFrame) -> str:
    """What a table's bold type and marks mean."""
    missed = ""
    if "misses_level" in data and data["misses_level"].any():
        datasets = data["dataset"][data["misses_level"]].unique()
        where = f" on {listing(datasets)}" if data["dataset"].nunique() > 1 else ""
        missed = f" {MISSES_LEVEL} misses the level in tuning{where}, and has no test."
    if data["p_value"].isna().all():
        return f"The best is in bold.{missed}"
    first, *others = data["reference"].dropna().unique()
    against = f"a re-ranker's own model, or else than {first}" if others else first
    meaning = f"The best is in bold, and + and − mark significantly better and worse than {against}"
    neither = " (> and <: higher and lower)" if (data["better"] == "neither").any() else ""
    return f"{meaning}{neither}.{missed}"


def meanings(results: Results, data: pd.DataFrame) -> list[str]:
    """What the labels of the methods in `data` leave out, and who has ratings of its own."""
    shown, names = list(data["method"].unique()), dict[str, dict[str, None]]()
    for method in shown:
        level = results.levels.get(method)
        if words := results.meanings.get(method) or (level and f"tuned for {level}"):
            names.setdefault(words, {})[results.given[method]["method"]] = None
    own = {
        key[1]: t.listing.own_ratings for key, t in results.trials.items() if t.listing.own_ratings
    }
    return [f"{listing(each)}: {words}." for words, each in names.items()] + [
        f"{method} is fitted on {count:,} ratings of its own, and may list other training items."
        for method, count in own.items()
        if method in shown
    ]


def standing(row: pd.Series) -> str:
    """A row of a summary against its reference, as in "A is ... B"."""
    if row["p_adjusted"] < ALPHA:
        return "above" if row["difference"] > 0 else "below"
    if pd.isna(row["p_adjusted"]):
        return "not tested against"
    return "not clearly different from"


def user_groups(results: Results) -> list[str]:
    sizes = []
    for dataset in results.datasets:
        groups = results.rounds[dataset, results.seeds(dataset)[0]].groups
        named = [name for name in user_group_names(results, dataset) if name in groups]
        said = ", ".join(f"{name} ({groups[name].sum():,})" for name in named)
        if ungrouped := (~np.any(list(groups.values()), axis=0)).sum():
            said += f"; {ungrouped:,} have none, and are left out"
        sizes.append(f"{said} on {dataset}" if len(results.datasets) > 1 else said)
    return [
        f"Groups and their test users: {'; '.join(sizes)}.",
        "A gap is the highest group's mean less the lowest's, and a gain is the difference from "
        "the reference; * marks a significant gap.",
    ]


def item_groups(results: Results) -> str:
    bands = "Each band holds a fifth of the training ratings. " if has_bands(results) else ""
    return f"{bands}Exposure is a group's share of the lists."


def has_bands(results: Results) -> bool:
    return isinstance(results.item_groups, str) and results.item_groups == "popularity"


def gaps_in(results: Results, data: pd.DataFrame, metrics: Sequence[str]) -> list[str]:
    """Why a table lacks a method, a metric or an interval, and whose lists were short."""
    sentences = _short_lists(results, data["n"].max())
    is_per_user = data["metric"].map(lambda name: _is_per_user(results, name)).astype(bool)
    is_gap = data["group"].isin([GAP, GAP_IN_GAIN]) if "group" in data else False
    if (is_per_user & data["low"].isna() & ~np.array(is_gap)).any():
        sentences.append(
            f"A value has no interval if it does not vary, or if fewer than {FEWEST_CONTRIBUTORS} "
            "users add anything but 0 to it."
        )
    if any(test.implicit for _, test in results.splits.values()):
        lacking = [name for name in metrics if results.measures[name].needs_ratings]
        sentences += [f"The {heading(name)} was left out: it needs ratings." for name in lacking]
    return sentences + results.notes


def _short_lists(results: Results, n: int) -> list[str]:
    rows, alike = results.rows.query("n == @n"), dict[str, list[str]]()
    counts = rows.groupby(["dataset", "method"], sort=False)[["short_lists", "users_without_list"]]
    for (dataset, method), (short, missing) in np.ceil(counts.mean()).iterrows():
        faults = {f"shorter than {n}": short, "missing": missing}
        if said := " and ".join(f"{count:,.0f} {how}" for how, count in faults.items() if count):
            where = f" on {dataset}" if len(results.datasets) > 1 else ""
            alike.setdefault(said + where, []).append(str(method))
    sentences = []
    for said, names in alike.items():
        whose = "each method" if len(names) == len(results.methods()) > 1 else ", ".join(names)
        sentences.append(f"Lists of {whose}: {said}.")
    return [*sentences, "Empty places count as misses."] if sentences else []


def _is_per_user(results: Results, metric: str) -> bool:
    return metric not in results.measures or results.measures[metric].per_user
