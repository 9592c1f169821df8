"""From a table's cells to checked ratings."""

from typing import Any

import numpy as np
import pandas as pd

from poprec.data.readers.cells import (
    NO_ID,
    Bounds,
    Missing,
    MissingIds,
    is_blank,
    read_ids,
    read_numbers,
    refuse_lists,
)
from poprec.data.readers.columns import (
    AS_ROWS,
    FROM_MEMORY,
    HOW_TO_NAME,
    IF_ADJACENCY,
    Columns,
    columns_option,
    find_columns,
    option,
    positions_of,
)
from poprec.data.readers.inference import ENOUGH, check_interactions, infer_scale
from poprec.data.readers.tables import Table, typed
from poprec.data.readers.times import TimeUnit, could_be_times, read_times
from poprec.data.repeats import without_repeats
from poprec.data.scale import IMPLICIT, Scale
from poprec.errors import DataError
from poprec.resources import within_memory


@within_memory("Checking the ratings")
def check_table(
    table: Table,
    columns: Columns = None,
    scale: Bounds = None,
    missing: Missing = None,
    implicit: bool = False,
    missing_users: MissingIds = None,
    missing_items: MissingIds = None,
    time_unit: TimeUnit | None = None,
    trained_on: Scale | None = None,
) -> dict[str, Any]:
    """The parts of `Ratings` that come from a table's rows. A test set's scale is `trained_on`."""
    if scale is not None and not -np.inf < scale[0] < scale[1] < np.inf:
        raise DataError(f"The scale must be the lowest and then the highest rating, not {scale}.")
    found = _find_columns(table, columns, implicit)
    if scale is not None and (implicit or "rating" not in found):
        raise DataError(f"{table.source} is read as implicit data, which has no scale to state.")
    if time_unit and "timestamp" not in found:
        raise DataError(
            f"time_unit needs times, and none were found in {table.source}. {HOW_TO_NAME}"
        )
    names = table.frame.columns if table.headed else [f"column {at + 1}" for at in table.frame]
    used = ", ".join(f"{role}={names[at]}" for role, at in found.items())
    assumed = "" if table.headed or columns else " (assumed, as there is no header)"
    notes = {**table.notes, "columns": used + assumed}
    unrated = {role: names[at] for role, at in found.items()} | {"rating": "-"}
    without_values = (
        columns_option(unrated) if table.headed else option("--columns user,item", "columns=")
    )
    table = table.pick(found)
    values = np.broadcast_to(1.0, len(table.frame))

    def skip(rows: np.ndarray, why: str) -> None:
        nonlocal table, values
        if rows.any():
            if count := int((~is_blank(table.without(~rows))).sum()):
                notes[f"rows skipped ({why})"] = count
            table, values = table.without(rows), values[~rows]

    if "rating" in found:
        values, is_code = read_numbers(table, "rating", scale, missing, strict=not implicit)
        skip(is_code, "marked as not rated")
    rated = "rating" in found and not implicit
    skip(np.isnan(values) if rated else is_blank(table), "empty rating")
    while True:  # Skipped rows may hold the only use of an ID, so the rest is read again.
        if not len(values):
            raise DataError(f"{table.source} has no ratings.")
        users, user_rows = read_ids(table, "user", missing_users, of_ratings=True)
        items, item_rows = read_ids(table, "item", missing_items, of_ratings=True)
        if (user_rows == NO_ID).any():
            skip(user_rows == NO_ID, "no user")
        elif (item_rows == NO_ID).any():
            skip(item_rows == NO_ID, "no item")
        elif (rounded := (user_rows < 0) | (item_rows < 0)).any():
            skip(rounded, "ID rounded by a spreadsheet")
        else:
            break

    # With no header, a wrong separator may have left items in the user's cell.
    for ids in [users] * bool(assumed) + [items] * (not rated):
        refuse_lists(ids, table.source, len(users) == len(values) and trained_on is None)
    if implicit:
        check_interactions(values, table, without_values)
    read_as = Scale.of(*scale) if scale is not None else IMPLICIT
    if rated and scale is None:
        read_as = infer_scale(values, table, trained_on)
    if read_as.implicit:
        values = np.ones(len(values))
    times, unit, problem = None, None, None
    if "timestamp" in found:
        times, unit, problem = read_times(table.frame["timestamp"], table, time_unit)

    rows = {"user_rows": user_rows, "item_rows": item_rows, "values": values, "times": times}
    parts = without_repeats({"users": users, "items": items, **rows})
    if repeats := len(values) - len(parts["values"]):
        notes["duplicates dropped"] = repeats
    if problem:
        if repeats and _differ_undated(pd.DataFrame(rows)):
            raise DataError(f"{problem} They decide which of a user's repeated ratings counts.")
        notes["times not usable"] = problem
        parts |= {"times": None, "log": None}
    parts |= {"time_unit": unit, "time_problem": problem}
    return parts | {"scale": read_as, "titles": {}, "notes": notes}


def _differ_undated(rows: pd.DataFrame) -> bool:
    """Whether a user gave one item different ratings, of which one has no time."""
    pairs = rows[rows.duplicated(["user_rows", "item_rows"], keep=False)].groupby(
        ["user_rows", "item_rows"]
    )
    return bool(((pairs["values"].nunique() > 1) & (pairs["times"].count() < pairs.size())).any())


def _find_columns(table: Table, columns: Columns, implicit: bool) -> dict[str, int]:
    """The position of each role: by its name or as given, unless the cells speak against that."""
    names = list(table.frame.columns)
    is_wide = len(names) >= 5 and len(table.frame) > 1 and not positions_of("item", names)
    alike = _matrix_columns(table) if is_wide else []
    matrix = DataError(
        f"{table.source} looks like a matrix, with a row for each user and a column for each "
        f"item. {AS_ROWS} pandas' melt does that. {FROM_MEMORY}"
    )
    if alike and not columns:
        raise matrix
    found = find_columns(names, columns, table.source, implicit)
    if len(alike) > 10 and found["item"] in alike:
        raise matrix
    if table.headed or columns:
        return found

    head = table.frame.head(50).apply(typed)
    head = head[(head != "").any(axis=1)]
    if head.empty:
        return found
    first = head.to_numpy()[:1].ravel().tolist()
    numeric_ids = head[[0, 1]].map(str.isdigit).to_numpy()
    # Among pairs, 0,1 is a likely first row if user 0 has others.
    numbered = first == [str(at) for at in head] and (2 in head or (head[0] == "0").sum() == 1)
    counts_rows = len(head) >= ENOUGH and head[0].tolist() == [*map(str, range(len(head)))]
    if table.unit == "line" and numbered:
        doubt = "these may be the column numbers that pandas writes; if so, delete the line"
    elif len(head) > 2 and not numeric_ids[0].any() and numeric_ids[1:].all():
        doubt = "this may be a title; if so, delete the line"
    elif implicit and counts_rows and table.frame[0].is_unique:
        doubt = "the first column only numbers the rows, as the index of pandas does"
    elif 3 in head and not could_be_times(table.frame[3]):
        doubt = "the fourth column does not hold times, so it may be the rating"
    elif 4 in head and head[4].str.match(r"\d+:\d\d").any():
        doubt = "the date and the time of day are apart; join them with a T"
    else:
        # Amazon's files of 2018 put the product's ASIN before the reviewer's ID.
        asins = head[0].str.fullmatch(r"(B[0-9A-Z]{9}|[0-9]{9}[0-9X])")
        if asins.all() and head[1].str.fullmatch(r"A[0-9A-Z]{7,}").mean() > 0.5:
            found |= {"user": 1, "item": 0}
        if implicit and len(first) == 3 and could_be_times(table.frame[2]):
            found["timestamp"] = found.pop("rating")
        return found
    raise DataError(
        f"{table.place(0)}: {first[:8]} has no header above it, and {doubt}. {HOW_TO_NAME} "
        f"{IF_ADJACENCY}"
    )


def _matrix_columns(table: Table) -> list[int]:
    """The columns that hold small numbers of one range, if most after the first do."""
    # The first row may be a header of numeric item IDs.
    head = table.frame.iloc[1:100, 1:200].apply(typed).replace("NA", "")
    numbers = head.apply(pd.to_numeric, errors="coerce")
    tops = numbers.abs().max().to_numpy(float)
    usual = pd.Series(tops[tops > 0]).median()
    alike = (numbers.notna() == (head != "")).all().to_numpy() & ~(tops > 2 * usual)
    return (np.flatnonzero(alike) + 1).tolist() if usual <= 100 and alike.mean() > 0.8 else []
