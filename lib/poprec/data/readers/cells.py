"""A table's cells as IDs and numbers, or an error that names the line."""

import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.ids import Vocabulary, as_series, as_text
from poprec.data.readers.columns import FROM_MEMORY, IF_ADJACENCY, option
from poprec.data.readers.tables import Table, typed
from poprec.errors import DataError

Bounds = tuple[float, float] | None
Missing = float | str | Sequence[float | str] | None
MissingIds = int | str | Sequence[int | str] | None

ROUNDED, NO_ID = -1, -2
"""The rows that `read_ids` gives to cells that name no user or item."""

# What databases, programs and shops write for a visitor who is not logged in, or for no item.
_PLACEHOLDER = (
    r"\W*(n/?a|nan|null|nil|none|undefined|unknown|not set|guest|anon(ymous)?)?\W*|\\n|-1|0"
)
# Spreadsheets round long numbers, such as ISBNs, and pandas those in a column with a gap.
_ROUNDED = r"\d([.,]\d+)?(E\+\d\d+|e\+(1[5-9]|[2-9]\d))|\d{17,}\.0|9\d{15}\.0"
_LIST = r"\[.*\]|\{.*,.*\}|\(.*,.*\)"
_BARE_LIST = r"([^\s,;|]*\d[\s,;|:]+)+[^\s,;|]*\d[,;|]?|([^\s,;|]+[,;|])+[^\s,;|]+[,;|]?"
_LIKES = {"like": 1, "liked": 1, "true": 1, "dislike": 0, "disliked": 0, "false": 0}


def read_numbers(
    table: Table, column: str, scale: Bounds = None, missing: Missing = None, strict: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """A column as numbers, NaN where it is empty, and which of its cells hold a `missing` code.

    Each distinct cell is looked at once. Unless `strict`, other text is NaN too, and the code 0
    also covers negative values.
    """
    codes, distinct = pd.factorize(table.frame[column], use_na_sentinel=False)
    shown = typed(pd.Series(distinct))
    text = shown.str.normalize("NFKC").str.lower().str.replace("−", "-").replace("na", "")

    def refuse(wrong: Any, fault: str) -> None:
        if strict and np.any(wrong):
            at = int(np.argmax(np.asarray(wrong)[codes]))
            raise DataError(f"{table.place(at)}: the {column} {shown[codes[at]][:80]!r} {fault}.")

    pointed = text.str.replace(",", ".")
    numbers = pointed.str.fullmatch(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf)")
    values = pointed.where(numbers, "nan").to_numpy(object).astype(float)
    absent = typed(as_series([] if missing is None else missing)).str.lower()
    absent_numbers = pd.to_numeric(absent, errors="coerce")
    is_code = text.isin(absent).to_numpy() | np.isin(values, absent_numbers)
    if not strict and (absent_numbers == 0).any():
        is_code |= values < 0  # in a log, returns come in any quantity
    values[is_code], text, numbers = np.nan, text.mask(is_code, ""), numbers & ~is_code
    if text.isin(_LIKES).any() and not numbers.any():
        refuse(~text.isin([*_LIKES, ""]), "is neither like nor dislike")
        values = np.interp(text.map(_LIKES), (0, 1), scale or (0, 1))
    else:
        fault = "is not a number. Correct it"
        if column == "rating":
            fault += ', or if it means "not rated" give it to ' + option("--missing", "missing=")
        refuse(~numbers & (text != ""), fault)
    refuse(np.isposinf(values) if column == "score" else np.isinf(values), "is infinite")
    thousands = text.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
    if (thousands == text.str.contains(",")).all() and (scale is None or scale[1] >= 1000):
        refuse(thousands, "may have a decimal or a thousands comma. Write it without the comma")
    if scale is not None:
        outside = (values < scale[0]) | (values > scale[1])
        refuse(outside, f"is outside the scale {scale[0]:g} to {scale[1]:g}")
    return values[codes], is_code[codes]


def read_ids(
    table: Table, kind: str, missing: MissingIds = None, of_ratings: bool = False
) -> tuple[Vocabulary, np.ndarray]:
    """The distinct IDs of a column, and each cell's row among them, or ROUNDED or NO_ID."""
    try:
        codes, distinct = pd.factorize(table.frame[kind], use_na_sentinel=False)
    except TypeError:
        raise several_in_a_row(table.source, kind) from None
    text = as_meant(as_text(distinct).where(distinct.notna(), ""))
    if 2 * text.str.fullmatch(_LIST).sum() > len(text):
        raise several_in_a_row(table.source, kind)
    absent = np.asarray(text == "")
    if missing is not None:
        absent = absent | text.isin(as_text(pd.Index(as_series(missing))))
    elif of_ratings:
        _ask_about_placeholders(table, kind, text, codes)
    elif absent.any():
        place = table.place(int(np.argmax(absent[codes])))
        raise DataError(f"{place}: the {kind} is empty. Fill it in, or delete the row.")
    last = codes[-1]
    if text[last].lower() in ("total", "totals", "sum") and (codes == last).sum() == 1:
        raise DataError(f"{table.place(-1)}: {text[last]!r} looks like a row of totals. Delete it.")
    rounded = np.asarray(text.str.fullmatch(_ROUNDED), dtype=bool)
    if rounded.any() and rounded[codes].mean() > 0.01:
        at = int(np.argmax(rounded[codes]))
        raise DataError(
            f"{table.place(at)}: the {kind} {text[codes[at]]!r} has lost digits in a spreadsheet "
            "or a column of floats, as have over 1% of them. Export the IDs again, as text."
        )
    rows, real = np.where(absent, NO_ID, ROUNDED).astype(np.int32), ~(absent | rounded)
    vocabulary, rows[real] = Vocabulary.encode(kind, text[real])
    return vocabulary, rows[codes]


def refuse_lists(ids: Vocabulary, source: str, one_row_each: bool) -> None:
    """An ID may look like 1,234 or a|b. Such cells are lists if their lengths vary widely, or if
    no user has a second row."""
    if ids.ids.dtype == object:
        some = pd.Series(ids.ids[:: 1 + len(ids) // 1000], dtype="string[pyarrow]")
        lists = some[some.str.fullmatch(_BARE_LIST)]
        varied = 2 * len(lists) > len(some) and lists.str.count(r"[\s,;|]+").nunique() > 3
        if varied or (one_row_each and len(lists)):
            raise several_in_a_row(source, "item")


def several_in_a_row(source: str, kind: str) -> DataError:
    return DataError(
        f"{source} has several {kind}s in one row, as a list. Give each its own row, as pandas' "
        f"explode does. {IF_ADJACENCY} {FROM_MEMORY}"
    )


def _ask_about_placeholders(table: Table, kind: str, text: pd.Index, codes: np.ndarray) -> None:
    """Refuse empty IDs, and IDs like NULL that have far more rows than real ones have."""
    doubted = np.asarray(text.str.lower().str.fullmatch(_PLACEHOLDER), dtype=bool)
    if not doubted.any():
        return
    counts = np.bincount(codes)
    usual, most = np.quantile(counts[~doubted], [0.99, 1]) if not doubted.all() else (0, 0)
    # Most often 0 is a real ID, and IDs that are numbered by frequency start with a frequent one.
    for_zero = 10 * most if kind == "user" and len(text) > 10 else np.inf
    limit = np.where(text == "0", for_zero, 3 * usual)
    doubted = (doubted & (counts > np.maximum(limit, 10))) | (text == "")
    if doubted.any():
        codes_used = sorted({*text[doubted]} - {""})
        said = " or ".join("empty" if id_ == "" else id_ for id_ in sorted({*text[doubted]}))
        skip = option(
            shlex.join([f"--missing-{kind}s", *codes_used]), f"missing_{kind}s={codes_used}"
        )
        advice = f" If they are real {kind}s, give the option with no ID." if codes_used else ""
        raise DataError(
            f"{table.place(int(np.argmax(doubted[codes])))}: the {kind} is {said}, in "
            f"{counts[doubted].sum():,} of the {len(codes):,} rows. To skip and count the rows "
            f"that have no {kind}, give {skip}.{advice}"
        )


def as_meant(ids: pd.Index) -> pd.Index:
    """Undo the 196.0 that pandas writes for every ID in a column that once had a gap, and the
    full-width digits that an East Asian keyboard types among plain ones."""
    wide = ids.str.fullmatch("[\uff10-\uff19]+")
    if wide.any() and ids.str.fullmatch("[0-9]+").any():
        ids = ids.where(~wide, ids.str.normalize("NFKC"))
    whole = ids.str.fullmatch(r"-?\d{1,15}[.,]0|[0-8]\d{15}[.,]0")
    if whole.any() and (whole | ids.str.lower().isin(["", "nan", "na", "null"])).all():
        return ids.where(~whole, ids.str[:-2])
    return ids


def is_blank(table: Table) -> np.ndarray:
    """Which rows have nothing in them."""
    blank = np.ones(len(table.frame), dtype=bool)
    for _, cells in table.frame.items():
        at = np.flatnonzero(blank)
        if cells.dtype.kind in "iuf":
            blank[at] = cells.iloc[at].isna()
        else:
            blank[at] = typed(cells.iloc[at]) == ""
    return blank
