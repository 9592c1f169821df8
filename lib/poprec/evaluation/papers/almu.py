"""Tables over simulated runs of Almu et al.'s framework, and a check of what they expect."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from poprec.evaluation.papers.saia import FEWEST_USERS, TOO_LITTLE
from poprec.evaluation.papers.simulation import Simulation
from poprec.evaluation.statistics import ALPHA, Sample, holm

Variants = Mapping[str, Simulation]
"""Simulations on one split by name. `expectations` knows the names below."""

CONTROL, PENALISED, POPULARISED = "page down", "penalised", "popularised"
DIALOGUE, FILLING, ALL_THREE = "dialogue", "filling", "all three"


def ablation(*splits: Variants) -> pd.DataFrame:
    """One row for each variant: precision in round 1 and in the later rounds, and the rest as it
    stands after the last. Each is a mean over the splits."""
    rows = pd.DataFrame(
        {
            "variant": name,
            "first_precision": each.rounds["precision"].iloc[0],
            "first_fallbacks": each.fallback_share,
            "later_precision": each.rounds["precision"].iloc[1:].mean(),
            "mae": each.mae,
            "pair_coverage": each.pair_coverage,
            **each.rounds.iloc[-1][["catalogue_coverage", "density"]],
        }
        for variants in splits
        for name, each in variants.items()
    )
    return rows.groupby("variant", sort=False, as_index=False).mean()


def curves(*splits: Variants) -> pd.DataFrame:
    """variant, round, precision, and its gain over page down with an interval."""

    def precision(name: str, round_: int) -> Sample:
        tables = (variants[name].per_user.set_index("user") for variants in splits)
        own = (table.loc[table["round"] == round_, "precision"] for table in tables)
        return _sample(own, splits[0][name])

    rows = []
    for name, each in splits[0].items():
        for round_ in each.rounds["round"]:
            own = precision(name, round_)
            gain = (own - precision(CONTROL, round_)).estimate()
            rows.append((name, round_, own.value, gain.value, gain.low, gain.high))
    columns = ["variant", "round", "precision", "gain", "gain_low", "gain_high"]
    return pd.DataFrame(rows, columns=columns)


def expectations(*splits: Variants) -> pd.DataFrame:
    """The paper's expectations (Section 3.3.2) of each component and of all three, as far as the
    variants allow.

    Columns: expectation, without, with, the interval of their difference (low, high) and its
    p_value, improved, and the test users. Coverage is one number for all users, and filling makes
    users depend on each other, so those have a test only over several splits.
    """

    def errors(name: str) -> Sample:
        """Each user's total error, scaled so that the mean over users is the MAE."""
        by_user = (variants[name].errors.groupby("user")["error"] for variants in splits)
        return _sample((each.sum() / each.size().mean() for each in by_user), splits[0][name])

    def precision(name: str) -> Sample:
        later = (variants[name].per_user.query("round > 1") for variants in splits)
        return _sample(
            (each.groupby("user")["precision"].mean() for each in later), splits[0][name]
        )

    def coverage(name: str) -> Sample:
        rounds = (variants[name].rounds for variants in splits)
        return Sample.of_seeds([each["catalogue_coverage"].iloc[-1] for each in rounds])

    claims = {
        "Popularised has a lower MAE than penalised": (errors, PENALISED, POPULARISED, -1),
        "Popularised has a lower MAE than no weighting": (errors, CONTROL, POPULARISED, -1),
        "The dialogue raises precision": (precision, CONTROL, DIALOGUE, 1),
        "Filling raises catalogue coverage": (coverage, CONTROL, FILLING, 1),
        "All three lower the MAE": (errors, CONTROL, ALL_THREE, -1),
        "All three raise precision": (precision, CONTROL, ALL_THREE, 1),
        "All three raise catalogue coverage": (coverage, CONTROL, ALL_THREE, 1),
    }
    rows, users = [], splits[0][CONTROL].per_user["user"].nunique()
    for claim, (measure, control, variant, sign) in claims.items():
        if not {control, variant} <= splits[0].keys():
            continue
        before, after = measure(control), measure(variant)
        test = (after - before).estimate()._asdict()
        improved = sign * test.pop("value") > 0
        row = {"expectation": claim, "without": before.value, "with": after.value, **test}
        rows.append(row | {"improved": improved, "users": users})
    return pd.DataFrame(rows)


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Judge rows of `expectations`, with Holm's correction over all of them.

    Where there is no test, a change of under 1% counts as no clear effect.
    """
    adjusted = holm(table["p_value"])
    verdict = table["improved"].map({True: "supported", False: "contradicted"})
    verdict[adjusted.isna()] = (
        table["improved"].map({True: "better", False: "worse"}) + ", untested"
    )
    unchanged = adjusted.isna() & np.isclose(table["with"], table["without"], rtol=0.01)
    verdict[(adjusted >= ALPHA) | unchanged] = "no clear effect"
    verdict[table["users"] < FEWEST_USERS] = TOO_LITTLE
    shown = table.drop(columns=["p_value", "improved", "users"])
    return shown.assign(p_adjusted=adjusted, verdict=verdict)


def _sample(by_split: Iterable[pd.Series], variant: Simulation) -> Sample:
    """From each split's values by user. All variants of a split have the same users."""
    values = pd.concat(by_split, axis=1, sort=True).T.to_numpy(float)
    return Sample(values, is_one_draw=variant.fill and len(values) == 1)
