"""The scale of ratings that come without one, accepted only where the data makes it plain."""

from typing import NoReturn

import numpy as np

from poprec.data.readers.columns import HOW_TO_NAME, IF_IMPLICIT, option
from poprec.data.readers.tables import Table
from poprec.data.scale import IMPLICIT, Scale
from poprec.errors import DataError

RARE = 0.01
"""Ratings beyond a familiar scale are strays if they are no more than this share of all."""
ENOUGH = 30
"""From this many ratings on, a scale's lower end should have turned up."""

_STATE = f"state the scale with {option('--scale LOW HIGH', 'scale=')}."


def infer_scale(values: np.ndarray, table: Table, trained_on: Scale | None = None) -> Scale:
    """The range of `values`, or implicit if they are all the same. A test set's is `trained_on`."""
    low, high = values.min(), values.max()
    if trained_on is not None:
        # A rare lowest or highest rating may occur in the test set alone, but not another scale.
        star = trained_on.step
        fits = trained_on.low - star < low and high < trained_on.high + star
        if not (low == high if trained_on.implicit else fits):
            raise DataError(
                f"{table.source} has ratings from {low:g} to {high:g}, but the training set's "
                f"scale is {trained_on}. If both are on one scale, {_STATE}"
            )
        return trained_on
    if low == high <= 0:
        raise DataError(f"{table.source} has no rating but {low:g}. {IF_IMPLICIT}")
    if low == high:
        return IMPLICIT
    _doubt(values, table)
    return Scale.of(low, high)


def _doubt(values: np.ndarray, table: Table) -> None:
    distinct, counts = np.unique(values, return_counts=True)
    low, high, shares = distinct[0], distinct[-1], counts / len(values)
    span = f"{table.source} has ratings from {low:g} to {high:g}"

    def refuse_apart(apart: np.ndarray) -> NoReturn:
        at, others = int(np.isin(values, distinct[apart]).argmax()), distinct[~apart]
        value, count = values[at], counts[apart].sum()
        missing = option(f"--missing {value:g}", f"missing={value:g}")
        raise DataError(
            f"{table.place(at)}: the rating {value:g} stands apart ({count:,} of {len(values):,} "
            f"do); the others lie from {others[0]:g} to {others[-1]:g}. If it is a typo, correct "
            f'it. If it means "not rated", give {missing}. '
            f"If it is a rating, {_STATE} {IF_IMPLICIT}"
        )

    if low >= 1e8:
        raise DataError(
            f"{table.place(0)}: the rating {values[0]:.0f} looks like a time. If it is a rating, "
            f"{_STATE} {IF_IMPLICIT} {HOW_TO_NAME}"
        )
    median = distinct[np.searchsorted(np.cumsum(shares), 0.5)]
    bottom_heavy = high > 5 and len(distinct) > 2 and median - low < (high - low) / 5
    as_counts = DataError(
        f"{span}, half of them {median:g} or less, which look like counts. {IF_IMPLICIT} If they "
        f"are ratings, {_STATE}"
    )
    mostly_once = distinct[1] == 2 and shares[0] > 0.6 and len(values) >= ENOUGH
    if low == 1 and (mostly_once or (bottom_heavy and counts[0] > counts[1:].max())):
        raise as_counts
    over_five = shares[distinct > 5]
    if low > 0 and median > 2 and len(over_five) > 2 and RARE < over_five.sum() < 0.1:
        raise DataError(
            f"{span}, but few above 5. Repeated stars may have been added up, as a CSR matrix "
            f"does; if so, give the rows as they were. Otherwise {_STATE}"
        )
    if len(distinct) > 2:
        for bottom, top in ((0, 1), (0.5, 5), (0, 5), (0, 10), (0, 100)):
            outside = (distinct < bottom) | (distinct > top)
            # A long, thin tail is one of counts, and no typo.
            if 0 < shares[outside].sum() <= RARE and outside.sum() <= 20:
                refuse_apart(outside)
        gaps = np.sort(np.diff(distinct))
        above = distinct > distinct[np.diff(distinct).argmax()]
        wide = gaps[-1] > 2 * np.median(gaps[:-1]) and gaps[-1] >= (high - low) / 3
        telling = len(values) >= ENOUGH or high > 10
        if wide and telling and above.mean() < 0.5 and distinct[~above][-1] <= 10:
            refuse_apart(above)
        # Ratings below zero mirror those above it, as on Jester's -10 to 10.
        mirrored = (distinct > 0).sum() <= 2 * (distinct < 0).sum() and high / 2 <= -low <= 2 * high
        if low < 0 < high and not mirrored:
            refuse_apart(distinct < 0)
        # People seldom give the lowest rating more often than the next.
        next_up = counts[1:][distinct[1:] <= max(distinct[1], high / 10)].sum()
        if low == 0 and high > 2 and counts[0] > 1.5 * next_up:
            refuse_apart(distinct == 0)
        # One value just beyond a familiar scale is a code, unless it is used as the others are.
        for top in (5, 10):
            below, beyond = distinct < 0.5, distinct > top
            if top in distinct and low >= 0 and max(below.sum(), beyond.sum()) == 1:
                seldom = (below | beyond) & (shares > RARE) & (shares < 0.6 / len(distinct))
                if seldom.any() and len(values) >= ENOUGH:
                    refuse_apart(seldom)
    if high > 100 or bottom_heavy:
        raise as_counts
    if low > max(1, high / 5) and (len(values) >= ENOUGH or low >= 0.8 * high):
        raise DataError(
            f"{span} only, so the lower ones may have been filtered out. {IF_IMPLICIT} "
            f"Otherwise {_STATE}"
        )


def check_interactions(values: np.ndarray, table: Table, without_values: str) -> None:
    """Refuse to take rows as interactions if they may record a return, or that there was none."""
    none = values <= 0
    if (none.mean() > RARE or (values < 0).any()) and not none.all():
        raise DataError(
            f"{table.place(int(none.argmax()))}: {none.sum():,} of the {len(values):,} rows have a "
            "value of 0 or less. If that means no interaction, give "
            f"{option('--missing 0', 'missing=0')}. To count every row, leave that column out: "
            f"{without_values}."
        )
