"""Text in rows and columns, as a table."""

import csv
import io
import re
import statistics
import threading
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from poprec.data.readers.columns import AS_ROWS, IF_ADJACENCY, Columns, header_score, option
from poprec.data.readers.tables import (
    HEAD_ROWS,
    Table,
    check_width,
    filled,
    find_start,
    with_header,
)
from poprec.data.readers.unpacking import USE_LESS
from poprec.errors import DataError
from poprec.resources import require_memory

# Parsers split on one character, so `::` becomes ASCII's unit separator.
_LONG = "\x1f"
SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "|", " ": "spaces"}
SEPARATOR_NAMES = {name: mark for mark, name in SEPARATORS.items()} | {"\\t": "\t", "space": " "}
SEPARATOR_OPTION = option("--separator", "separator=")
COMMENT = r"[#%]+ +"
# While it sniffs, clevercsv sets a process-wide limit on the length of a field.
_sniffing = threading.Lock()


def read_text(data: bytes, source: str, columns: Columns, separator: str | None) -> Table:
    separator = (
        SEPARATOR_NAMES.get(separator, separator) if separator else _sniff(_head(data), source)
    )
    mark = separator if len(separator.encode()) == 1 else _LONG
    if mark == " " or any(f'{mark} "' in line for line in _head(data)):
        padding = rf'(?m)("[^"\n]*")|(?<={re.escape(mark)}) +|^ +| +(?=\r|$)'
        data = re.sub(padding.encode(), rb"\1", data)

    def cells(line: str) -> list[str]:
        if re.match(COMMENT, line):  # Either a header, as NumPy writes it, or a remark.
            line = re.sub(COMMENT, "", line, count=1)
            words = re.findall(r"\w+", line)
            if header_score(words, columns) == len(words):
                return words
            return row if header_score(row := cells(line), columns) >= 2 else []
        return line.split(separator) if mark == _LONG else next(csv.reader([line], delimiter=mark))

    rows = [cells(line) for line in _head(data)]
    widths = [len(row) for row in rows if row]  # The last row may be cut short.
    check_width(max(widths, default=0), source, ragged=len(set(widths[:-1])) > 1)
    header, start, notes = find_start(rows, source, columns)
    body = [row for row in rows[start:] if filled(row)]
    width = statistics.mode(len(row) for row in body)
    # The header sets the width, unless it differs from the rows by empty cells alone.
    if header and any(filled(row[min(width, len(header)) :]) for row in [header, *body]):
        width = len(header)
    require_memory(len(data) + data.count(b"\n") * (8 * width + 32), f"Reading {source}", USE_LESS)
    frame = with_header(_parse_rows(data, start, width, separator, source), header)
    notes = {"separator": SEPARATORS.get(separator, separator), **notes}
    return Table(frame, source, "line", notes)


def _head(data: bytes) -> list[str]:
    return [line.decode(errors="ignore") for line in data[: 1 << 17].splitlines()[:HEAD_ROWS]]


def _sniff(lines: list[str], source: str) -> str:
    import clevercsv

    lines = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    if not lines:
        return ","
    if re.fullmatch(r"\d+:", lines[0]):
        raise DataError(
            f"{source} is in the Netflix Prize's layout, where a line such as {lines[0]!r} names "
            f"the item of the lines below it. {AS_ROWS}"
        )
    sample = "\n".join(lines).replace("::", _LONG)[:20_000]
    with _sniffing:
        dialect = clevercsv.Sniffer().detect(sample, [*SEPARATORS, _LONG], method="consistency")
    if not (dialect and dialect.delimiter):
        raise DataError(
            f"{source}: it is not clear what separates the columns in {lines[-1][:80]!r}. Give "
            f"it with {SEPARATOR_OPTION}. {IF_ADJACENCY}"
        )
    return dialect.delimiter.replace(_LONG, "::")


def _parse_rows(data: bytes, start: int, width: int, separator: str, source: str) -> pd.DataFrame:
    """The cells after the first `start` lines, as typed, indexed by line."""
    from pyarrow import csv as arrow

    mark = separator if len(separator.encode()) == 1 else _LONG
    # The `::` format has no quoting, and MovieLens has titles that start with a quote.
    quoted = mark != _LONG and b'"' in data
    columns = {str(2 * at): pa.large_string() for at in range(width)}
    uneven: list[Any] = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "error" if row.text.replace(mark, "").strip() else "skip"

    def parse(text: bytes, mark: str, types: dict, handler: Any = None) -> pa.Table | None:
        with suppress(pa.ArrowInvalid):
            return arrow.read_csv(
                pa.BufferReader(text),
                # Only a single thread knows the number of an uneven row.
                arrow.ReadOptions(
                    use_threads=not handler, column_names=list(types), skip_rows=start
                ),
                arrow.ParseOptions(
                    delimiter=mark,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                arrow.ConvertOptions(column_types=types, null_values=[""]),
            ).select(list(columns))
        return None

    if separator == "::":
        # Taking `::` as two colons round an empty field saves a second of rewriting the file.
        gapped = {str(at): columns.get(str(at), pa.null()) for at in range(2 * width - 1)}
        cells = parse(data, ":", gapped)
    else:
        cells = None if mark == _LONG else parse(data, mark, columns)
    if cells is None:
        cells = parse(data.replace(separator.encode(), mark.encode()), mark, columns, set_aside)

    lines = pd.RangeIndex(start + 1, start + 1 + len(cells or ()) + len(uneven))
    if quoted and (cells is None or data.count(b"\n", 0, -1) + 1 != start + len(lines)):
        lines = pd.Index(_row_starts(data, start, mark, source))
    if cells is None:
        if not uneven:
            raise DataError(f"{source} has a line too long to be a row of a table.")
        row, other_layout = uneven[-1], "" if start else f" {IF_ADJACENCY}"
        raise DataError(
            f"{source}, line {lines[row.number - start - 1] if quoted else row.number}: "
            f"{row.text.replace(mark, separator)[:80]!r} has {row.actual_columns} field(s), where "
            f"the table has {width}. Complete or delete the row, and put quotes round any value "
            f"that holds the separator. If that is not {separator!r}, give {SEPARATOR_OPTION}."
            f"{other_layout}"
        )
    if uneven:
        lines = lines.delete([row.number - start - 1 for row in uneven])
    # pandas 2 would otherwise make a Python object of every cell.
    return cells.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow")).set_axis(lines)


def _row_starts(data: bytes, start: int, separator: str, source: str) -> list[int]:
    """The line on which each row starts, where quoted values may span lines."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader = csv.reader(islice(text, start, None), delimiter=separator, strict=True)
    starts = [start + 1]
    try:
        starts.extend(start + reader.line_num + 1 for _ in reader)
    except csv.Error:
        raise DataError(
            f"{source}, line {starts[-1]}: a quote is not closed at the end of its value."
        ) from None
    return starts[:-1]
