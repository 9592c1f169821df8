"""Lines of a user and all their items, as a table with a row for each pair."""

import csv

import pandas as pd

from poprec.data.readers.columns import AS_ROWS, positions_of
from poprec.data.readers.delimited import COMMENT, SEPARATOR_NAMES, SEPARATOR_OPTION, SEPARATORS
from poprec.data.readers.tables import SKIPPED_ABOVE, Table
from poprec.data.readers.unpacking import USE_LESS
from poprec.errors import DataError
from poprec.resources import require_memory

_NUMBER = r"(-?[0-9]+)(?:\.0)?"
_CELL, _GAP = rf'(?:{_NUMBER}|"{_NUMBER}"|"")', r"[ \t,;|]"
_LINE = rf'(?!""){_CELL}(?:{_GAP}+{_CELL})*{_GAP}*'
_USER_AND_COLON = r"^([0-9]+) *: *(?=[^:]*$)"
_LIST = rf'\S+?{_GAP}+"?\[.*\]"?$'


def read_adjacency(data: bytes, source: str, separator: str | None) -> Table:
    require_memory(25 * len(data), f"Reading {source}", USE_LESS)
    lines = pd.Series([line.decode().strip(" ") for line in data.splitlines()], dtype=object)
    lines.index += 1
    lines = lines[lines.str.contains(r"\w") & ~lines.str.match(COMMENT)]
    if lines.empty:
        raise DataError(f"{source} has no rows of data.")
    separator = separator and SEPARATOR_NAMES.get(separator, separator)
    lines = lines.str.replace(
        _USER_AND_COLON, lambda user: user[1] + (separator or " "), regex=True
    )
    if separator:  # a single tab parts the user from the list
        lines = lines.str.replace(r"^([^\t]+)\t(?=[^\t]*$)", lambda u: u[1] + separator, regex=True)
    for at in lines.index[lines.str.match(_LIST)]:
        raise DataError(f"{source}, line {at}: the items are a list in brackets. Remove those.")
    if separator is None and lines.str.fullmatch(r"[\d\W]+").mean() >= 0.5:
        rows = _numbers(lines, source)
    else:
        rows = _names(lines, source, separator)
    _check_one_line_each(rows, source)
    counts = {SKIPPED_ABOVE: len(lines) - len(rows), "users with no items": sum(rows.map(len) == 1)}
    frame = pd.DataFrame({"user": rows.str[0], "item": rows.str[1:]}).explode("item").dropna()
    return Table(frame, source, "line", {note: count for note, count in counts.items() if count})


def _check_one_line_each(rows: pd.Series, source: str) -> None:
    users = rows.str[0].str.strip()
    for at in users.index[users.duplicated()]:
        raise DataError(
            f"{source}, line {at}: the user {users[at]} has a second line, after line "
            f"{(users == users[at]).idxmax()}. If lines start with a count, or are the rows of a "
            f"matrix, they name no user. {AS_ROWS}"
        )
    if (
        rows.iloc[1:].map(len).nunique() == 1
        and rows.map(set).map(len).mean() < len(rows.iloc[-1]) / 2
    ):
        raise DataError(f"{source} looks like a matrix: its lines repeat a few values. {AS_ROWS}")


def _numbers(lines: pd.Series, source: str) -> pd.Series:
    """Whole numbers, between any of the usual separators, and perhaps below a title."""
    # A title neither starts with a number nor ends with two.
    lines = lines[lines.str.contains(rf"^\W*\d|\d{_GAP}+\d+\W*$").cummax()]
    for at in lines.index[~lines.str.fullmatch(_LINE)]:
        raise DataError(
            f"{source}, line {at}: {lines[at][:80]!r} is not whole numbers, with the user first. "
            f"Correct it, or if these are IDs, give {SEPARATOR_OPTION}."
        )
    return lines.str.findall(_NUMBER)


def _names(lines: pd.Series, source: str, separator: str | None) -> pd.Series:
    """Any IDs, which may hold the other separators, and perhaps below a header."""
    marks = [mark for mark in SEPARATORS if lines.str.contains(mark, regex=False).any()]
    if separator:
        marks = [separator]
    if len(marks) != 1 or len(marks[0]) != 1:
        raise DataError(f"{source}: give the one character between IDs as {SEPARATOR_OPTION}.")

    def cells(line: str) -> list[str]:
        user, *items = next(csv.reader([line], delimiter=marks[0]))
        return [user, *filter(str.strip, items)]

    rows = lines.map(cells)
    return rows.iloc[1:] if positions_of("user", rows.iloc[0][:1]) else rows
