"""Tables of cells, each row under its line number, and where a table starts in a file."""

import re
import statistics
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.readers.columns import AS_ROWS, IF_ADJACENCY, Columns, header_score
from poprec.errors import DataError

MAX_COLUMNS = 2_000
HEAD_ROWS = 50
"""How many rows are searched for the header."""
SKIPPED_ABOVE = "lines skipped above the table"


@dataclass
class Table:
    """Cells, and where they came from. Columns with no header are named 0, 1, 2 and so on."""

    frame: pd.DataFrame
    source: str
    unit: str = "row"
    notes: dict[str, int | str] = field(default_factory=dict)

    @property
    def headed(self) -> bool:
        return list(self.frame.columns) != list(range(self.frame.shape[1]))

    def place(self, position: int) -> str:
        return f"{self.source}, {self.unit} {self.frame.index[position]}"

    def without(self, rows: np.ndarray) -> "Table":
        return replace(self, frame=self.frame[~rows]) if rows.any() else self

    def pick(self, found: dict[str, int]) -> "Table":
        """The columns at these positions, under these names."""
        frame = self.frame.iloc[:, list(found.values())].set_axis(list(found), axis=1)
        return replace(self, frame=frame)


def typed(cells: pd.Series) -> pd.Series:
    """Cells as text without padding. A missing one is empty."""
    return cells.astype(str).where(cells.notna(), "").str.strip()


def frame_table(frame: pd.DataFrame, source: str) -> Table:
    """A DataFrame's columns, with those that were moved into its index."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return Table(frame.reset_index(levels) if levels else frame, source)


def in_pandas(data: Any) -> Any:
    """An Arrow or polars table as a DataFrame. Anything else stays as it is."""
    if hasattr(type(data), "to_pandas") and hasattr(type(data), "schema"):
        # Integers with a gap would become floats, which round long IDs.
        return data.to_pandas(integer_object_nulls=True)
    return data


def check_width(width: int, source: str, ragged: bool = False) -> None:
    if width > MAX_COLUMNS:
        matrix = f"It may be a matrix with a column for each item. {AS_ROWS}"
        advice = IF_ADJACENCY if ragged else matrix
        raise DataError(
            f"{source} has more than {MAX_COLUMNS:,} columns, which is the limit. {advice}"
        )


def find_start(
    rows: list[list[str]], source: str, columns: Columns
) -> tuple[list[str], int, dict[str, int | str]]:
    """The header, if any, how many rows come before the first of data, and a note on those."""
    rows = [[cell.strip() for cell in row] for row in rows]
    scores = [0 if "".join(row[:1]).isdigit() else header_score(row, columns) for row in rows]
    if max(scores, default=0) >= 2:
        first, headed = scores.index(max(scores)), True
    else:
        usual = min(3, max(statistics.multimode(filter(None, map(filled, rows))), default=1))
        # A short row that starts with a number is a faulty row, and no title.
        full = (filled(row) >= usual or next(filter(None, row), "").isdigit() for row in rows)
        first = next((at for at, is_full in enumerate(full) if is_full), len(rows))
        headed = first < len(rows) and _is_header(rows[first], rows[first + 1 :], scores[first])
    if not any(map(filled, rows[first + headed :])):
        raise DataError(f"{source} has no rows of data.")
    skipped = sum(filled(row) > 0 for row in rows[:first])
    notes: dict[str, int | str] = {SKIPPED_ABOVE: skipped} if skipped else {}
    return (rows[first] if headed else []), first + headed, notes


def _is_header(row: list[str], below: list[list[str]], known_names: int) -> bool:
    """Whether a row has no number, and either a known name or a column of numbers below it."""
    is_number = re.compile(r"[-+]?\.?\d").match
    columns = zip(*(other for other in below if filled(other) > 1), strict=False)
    above_numbers = any(
        any(cells) and all(map(is_number, filter(None, cells))) for cells in columns
    )
    return not any(map(is_number, row)) and (known_names > 0 or above_numbers)


def with_header(frame: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    width = frame.shape[1]
    if header:
        names = (header + [""] * width)[:width]
        # Files that were joined end to end repeat the header, and perhaps its byte order mark.
        again = frame[frame.iloc[:, -1] == names[-1]]
        for at, name in enumerate(names):
            again = again[again.iloc[:, at].str.strip("\ufeff ") == name]
        return (frame.drop(again.index) if len(again) else frame).set_axis(names, axis=1)
    # Empty margins are not columns.
    used = [at for at in range(width) if (frame.iloc[:, at] != "").any()] or [0]
    frame = frame.iloc[:, used[0] : used[-1] + 1]
    return frame.set_axis(range(frame.shape[1]), axis=1)


def filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
