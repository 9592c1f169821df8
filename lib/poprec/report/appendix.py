"""The record of a study's training, for a paper's appendix: grids, curves and run times."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from poprec.errors import SettingsError
from poprec.evaluation.results import Listing, Results
from poprec.report.tables import Table


def tuning(results: Results) -> Table:
    rows = []
    for (dataset, method), listings in _by_method(results).items():
        for setting in dict.fromkeys(name for each in listings for name in each.best):
            edges = sum(
                setting in each.choice.get("on an edge", "").split(", ") for each in listings
            )
            rows.append(
                {"dataset": dataset, "method": method, "setting": setting}
                | {"grid": _grid([each.grid.get(setting, []) for each in listings])}
                | {"winners by seed": _joined([each.best.get(setting, "–") for each in listings])}
                | {"on an edge": f"{edges} of {len(listings)}" if edges else "no"}
            )
    if not rows:
        raise SettingsError('This study tuned no method. Give one "tune": True, or use a Tuned.')
    caption = (
        "The values that tuning tried, and the winner with each seed. A winner on an edge is the "
        "lowest or highest value, so a better one may lie beyond it."
    )
    cuts = [note for note in results.tuning_notes if note.startswith("Validation")]
    if any(each.best.get(k) not in v for each in _all(results) for k, v in each.grid.items()):
        cuts.append("A winner outside its grid comes from early stopping, or from a goal's level.")
    return Table.of(pd.DataFrame(rows), f"{caption}\n\n{' '.join(cuts)} {results.setup}")


def times(results: Results) -> Table:
    rows = [
        {"dataset": dataset, "method": method} | {f"{k} (s)": v for k, v in means.items()}
        for (dataset, method), listings in _by_method(results).items()
        if len(means := pd.DataFrame([each.seconds for each in listings if each.seconds]).mean())
    ]
    if not rows:
        raise SettingsError("These methods came as finished lists, so they have no times.")
    return Table.of(
        pd.DataFrame(rows),
        f"Seconds to tune, to fit, and to list the top {results.at[-1]} of every test user, as "
        "means over the seeds.\n\nThese are clock times. Tuning includes that of a re-ranker's "
        "model. A fit that methods share counts in full for each, but a re-ranker's trials may "
        "find their model's fit and candidates ready. Several fits run side by side on one thread "
        "each, and a single fit uses all the threads. A first run also compiles code.",
    )


def curves(results: Results) -> pd.DataFrame:
    """dataset, method, seed, metric, epoch and value, for each winner that stopped early."""
    rows = [
        (*key, metric, *point)
        for key, trial in results.trials.items()
        for metric, points in trial.listing.curve.items()
        for point in points
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "seed", "metric", "epoch", "value"])


def _all(results: Results) -> list[Listing]:
    return [trial.listing for trial in results.trials.values()]


def _by_method(results: Results) -> dict[tuple[str, str], list[Listing]]:
    """Each method's listings on each dataset, in the order of the seeds."""
    found, done = defaultdict(list), {name: results.methods(name) for name in results.datasets}
    for (dataset, method, _), trial in results.trials.items():
        if method in done[dataset]:
            found[dataset, method].append(trial.listing)
    return found


def _grid(by_seed: list[list[Any]]) -> str:
    """A grid that is scaled to its fitted model may differ from seed to seed."""
    first, *others = (each for each in by_seed if each)
    if all(each == first for each in others):
        return _joined(first)
    values = [value for each in by_seed for value in each]
    return f"{len(first)} values from {min(values):g} to at most {max(values):g}"


def _joined(values: list[Any]) -> str:
    def word(value: Any) -> str:
        if isinstance(value, float):
            return np.format_float_positional(value, 4, fractional=False, trim="-")
        return "all" if value is None else str(value)

    return ", ".join(map(word, values))
