"""A column of times, with one meaning: dates, numbers in a stated unit, or only an order."""

from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from poprec.data.readers.tables import Table, typed
from poprec.errors import DataError

TimeUnit = Literal[
    "milliseconds", "seconds", "minutes", "hours", "days", "weeks", "months", "years"
]
SECONDS = {"milliseconds": 0.001, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
SECONDS |= {"weeks": 604_800, "months": 2_629_800, "years": 31_557_600}

_GROUPED_DIGITS = r"\d{1,3}(([,.]\d{3}){2,}|([' \xa0]\d{3})+)([,.]0+)?"
_YEAR_LAST = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d\d)\b"
# A bare time of day would be put on the day of the run.
_HAS_YEAR = r"\d{4}|\w[/. -]\w+[/. -]\d\d"
# CST and the like name several zones.
_ZONE_NAME = r":\d\d ?([AP]M )?[A-Z]{3,5}\b"
# In GMT+0900 the offset is as in +0900. The parser would follow POSIX, and turn its sign round.
_NAMED_OFFSET = r"(?i)\s*(?:UTC?|GMT|Z)\s*([-+]\d[\d:]*)(?: \(.*\))?$"
# Spreadsheets count days from the end of 1899.
_SHEET_1970, _SHEET_2100 = 25_569, 73_051
_YEAR_1980, _YEAR_2100 = 315_532_800, 4_102_444_800
_ADVICE = "Write all times as seconds, or as dates like 2024-01-31."


def read_times(
    cells: pd.Series, table: Table, unit: str | None
) -> tuple[np.ndarray, str | None, str | None]:
    """The times with NaN where not known, their `Ratings.time_unit`, and why one is not known."""
    unclear, written = np.zeros(len(cells), dtype=bool), None
    if cells.dtype.kind == "M":
        numbers, written = np.full(len(cells), np.nan), _since_1970(pd.to_datetime(cells, utc=True))
    elif (cast := _as_numbers(cells)) is not None:
        numbers = cast
    else:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        numbers, written, unclear = (part[codes] for part in _written(typed(pd.Series(distinct))))
    numbers[np.isinf(numbers)] = np.nan
    dates = _as_dates(numbers)
    if written is not None and not np.isnan(written).all():
        dates = written if dates is None else np.fmax(written, dates)

    times, meaning = (numbers, None) if dates is None else (dates, "dates")
    # Unix times stay dates if the stated unit is their own.
    if unit and not (meaning and np.allclose(numbers * SECONDS[unit], times, rtol=1e-12)):
        times, meaning = numbers * SECONDS[unit], unit
        if dates is not None and not np.fmax.reduce(times) < _YEAR_2100:
            raise DataError(
                f"{table.place(0)}: the times, such as {str(cells.iloc[0])[:80]!r}, are dates, "
                f"and no numbers of {unit}. Leave out time_unit."
            )
    if meaning != "dates" and (marked := _thousands_or_decimals(cells)).any():
        times[marked] = np.nan
        at, fault = int(marked.argmax()), "may have a decimal or a thousands mark"
    elif unclear.any():
        at, fault = int(unclear.argmax()), "does not show which is the day and which the month"
    elif np.isnan(times).any():
        at = int(np.isnan(times).argmax())
        fault = "is not a time" if np.isnan(numbers[at]) else "is not a time like the others"
    else:
        return _keep_order(times, cells), meaning, None
    return times, meaning, f"{table.place(at)}: {str(cells.iloc[at])[:80]!r} {fault}. {_ADVICE}"


def could_be_times(cells: pd.Series) -> bool:
    """Whether a column with no name mostly holds dates, or numbers as large as times are."""
    text = typed(cells.iloc[:: len(cells) // 200 + 1])
    numbers, dates, unclear = _written(text[text != ""].reset_index(drop=True))
    return len(dates) == 0 or np.mean(unclear | (np.fmax(numbers, dates) >= 1e7)) > 0.5


def _thousands_or_decimals(cells: pd.Series) -> np.ndarray:
    """Which cells are like 1,313, unless another shows that the mark starts a fraction."""
    text = typed(cells if cells.dtype.kind == "O" else cells[:0])
    marked = text.str.contains("[,.]").to_numpy(bool)
    return marked & text[marked].str.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}").all()


def _keep_order(seconds: np.ndarray, cells: pd.Series) -> np.ndarray:
    """Where nanoseconds were rounded to one float, move the later time to the next float up."""
    sample = typed(cells.iloc[:: len(cells) // 1000 + 1])
    if seconds.min() < 0 or not sample.str.contains(r"\d{17}|[.,]\d{7}").any():
        return seconds
    exact = pd.factorize(typed(cells) if cells.dtype.kind == "O" else cells, sort=True)[0]
    order = np.lexsort((exact, seconds))
    steps = np.cumsum(np.diff(exact[order], prepend=-1) != 0)
    # The bits of positive floats count up as the floats do.
    bits = np.maximum.accumulate(seconds[order].view(np.int64) - steps) + steps
    seconds[order] = bits.view(np.float64)
    return seconds


def _as_numbers(cells: pd.Series) -> np.ndarray | None:
    if cells.dtype != "category":  # Arrow would first spell out each row's text.
        with suppress(ValueError, TypeError, NotImplementedError, OverflowError):
            numbers = pa.array(cells, from_pandas=True).cast(pa.float64(), safe=False)
            return np.asarray(numbers).copy()  # Arrow's own memory is read-only.
    return None


def _written(text: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers, the written dates as seconds, and which dates can be read in two orders."""
    grouped = text.str.fullmatch(_GROUPED_DIGITS)
    text = text.mask(grouped, text.str.replace(r"[,.]0{1,2}$|\D", "", regex=True))
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")

    # One date such as 31/01/2024 settles the order for the whole column.
    first, second, year = text.str.extract(_YEAR_LAST).astype(float).to_numpy().T
    day_first, month_first = (first > 12).any(), (second > 12).any()
    unclear = ~np.isnan(year) & (first != second) & (day_first == month_first)
    unclear |= day_first & (year < 100)  # 24/01/31 may start with its year.
    in_order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    text = text.mask(year >= 100, text.str.replace(_YEAR_LAST, in_order, regex=True))

    text = text.str.replace("−", "-").str.replace(_NAMED_OFFSET, r" \1", regex=True)
    zoned = text.str.replace("UTC|GMT", "", regex=True).str.count(_ZONE_NAME) > 0
    text = text.where(numbers.isna() & ~unclear & ~zoned & text.str.contains(_HAS_YEAR))
    dates = _since_1970(pd.to_datetime(text, format="mixed", errors="coerce", utc=True))
    return numbers.to_numpy(float, na_value=np.nan), dates, unclear


def _as_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Seconds since 1970, if the numbers are dates in one form. NaN for one that does not fit."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if np.isnan(low):
        return None
    if _SHEET_1970 <= low <= high < _SHEET_2100:
        return np.round((numbers - _SHEET_1970) * 86_400)
    for places in (4, 6, 8, 10):  # after the year, from 20240131 to 20240131235959
        if 1970 * 10**places <= low <= high < 2100 * 10**places:
            dates = _from_digits(numbers * 10 ** (10 - places))
            if np.isnan(dates).sum() < 0.5 * len(dates):
                return dates
    if _YEAR_1980 <= low <= high < _YEAR_2100:  # the usual case, without a copy
        return numbers
    return _from_unix(numbers)


def _from_digits(numbers: np.ndarray) -> np.ndarray:
    """Seconds since 1970 from numbers like 20240131235959."""
    days, clock = np.divmod(numbers, 1e6)
    codes, days = pd.factorize(days, use_na_sentinel=False)
    dates = pd.to_datetime(
        pd.Series(days).map("{:.0f}".format), format="%Y%m%d", errors="coerce", utc=True
    )
    hours, minutes, seconds = clock // 1e4, clock // 100 % 100, clock % 100
    times = _since_1970(dates)[codes] + 3600 * hours + 60 * minutes + seconds
    return np.where((hours < 24) & (minutes < 60) & (seconds < 61), times, np.nan)


def _from_unix(numbers: np.ndarray) -> np.ndarray | None:
    """The same, if 99% are dates from 1980 to 2099 in seconds, milliseconds or a finer unit."""
    ticks = (1, 1e3, 1e6, 1e9)
    fits = [(numbers >= _YEAR_1980 * each) & (numbers < _YEAR_2100 * each) for each in ticks]
    counts = [np.count_nonzero(each) for each in fits]
    if sum(counts) < 0.99 * np.count_nonzero(~np.isnan(numbers)):
        return None
    usual = int(np.argmax(counts))
    seconds = numbers / ticks[usual]
    seconds[np.logical_or.reduce([seconds >= _YEAR_2100, *fits[:usual]])] = np.nan
    return seconds


def _since_1970(dates: pd.Series) -> np.ndarray:
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(copy=True)
