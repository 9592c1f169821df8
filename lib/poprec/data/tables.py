"""Files as tables of cells, each row under its line number."""

import csv
import gzip
import io
import re
import statistics
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from poprec.errors import DataError

# Parsers split on one character, so `::` becomes ASCII's unit separator.
_COLONS = "\x1f"
_SEPARATORS = {_COLONS: "::", "\t": "tab", ";": "semicolon", ",": "comma", "|": "|", " ": "spaces"}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HEAD_ROWS = 50


@dataclass
class Table:
    """Cells, and where they came from. Columns with no header are named 0, 1, 2 and so on."""

    frame: pd.DataFrame
    source: str
    unit: str = "row"
    notes: dict[str, int | str] = field(default_factory=dict)

    def place(self, position: int) -> str:
        return f"{self.source}, {self.unit} {self.frame.index[position]}"


@dataclass(frozen=True)
class Layout:
    """What a kind of table looks like."""

    width: int
    """The fewest cells in a row."""
    member: str
    """A pattern for its file's name in a zip of several files."""
    header_score: Callable[[list[str]], int]
    is_data: Callable[[list[str]], bool]


def read_table(path: str | Path, layout: Layout) -> Table:
    try:
        return parse_table(Path(path).expanduser().read_bytes(), str(path), layout)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowInvalid) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read: {reason}.") from error


def parse_table(data: bytes, source: str, layout: Layout) -> Table:
    """Read the bytes of a file in the format that the end of its name, `source`, gives."""
    name = source.lower()
    if name.endswith(".zip"):
        data, member = _unzip(data, source, layout)
        source, name = f"{source}/{member}", member.lower()
    if name.endswith(".gz"):
        data, name = gzip.decompress(data), name.removesuffix(".gz")
    if name.endswith((".xls", ".ods", ".tar", ".tgz", ".bz2", ".xz", ".json", ".jsonl")):
        raise DataError(f"{source} is in a format that is not read. Save it as CSV or .xlsx.")
    if name.endswith((".parquet", ".pq")):
        return frame_table(pd.read_parquet(pa.BufferReader(data)), source)
    if name.endswith((".xlsx", ".xlsm")):
        return _read_workbook(data, source, layout)
    data, encoding = _to_utf8(data, source)
    table = _read_text(data, source, layout)
    table.notes["encoding"] = encoding
    return table


def frame_table(frame: pd.DataFrame, source: str) -> Table:
    """A DataFrame's columns, with those that were moved into its index."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return Table(frame.reset_index(levels) if levels else frame, source)


def _unzip(data: bytes, source: str, layout: Layout) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # macOS adds a hidden twin of each file.
        names = [name for name in archive.namelist() if not re.search(r"(^|/)\.|/$", name)]
        fits = [n for n in names if re.fullmatch(layout.member, PurePosixPath(n).name.lower())]
        if len(fits or names) != 1:
            raise DataError(f"{source} holds {names}. Unpack it, and give the file to read.")
        return archive.read((fits or names)[0]), (fits or names)[0]


def _to_utf8(data: bytes, source: str) -> tuple[bytes, str]:
    if data.isascii() and b"\0" not in data:  # Saves seconds, and two copies, on a large file.
        return data, "ascii"
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        return data.decode(found or "utf-8").encode(), (found or "utf-8").lower()
    except UnicodeError:
        raise DataError(
            f"{source} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8."
        ) from None


def _separator(lines: list[str], width: int) -> str:
    """What `csv.Sniffer` finds most often: asked once, it gives up at a title or a short row."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    lines = [re.sub(r"\"[^\"]*\"|['\"]|(?<= ) +", "", line.strip(" ")) for line in lines if line]
    votes = []
    for at, line in enumerate(lines):
        possible = "".join(mark for mark in _SEPARATORS if line.count(mark) >= width - 1)
        with suppress(csv.Error):
            votes.append(sniffer.sniff("\n".join(lines[at : at + 2]), possible).delimiter)
    return statistics.mode(votes or ",")


def _read_text(data: bytes, source: str, layout: Layout) -> Table:
    separator = _separator(_head(data), layout.width)
    if separator == " " or any(f'{separator} "' in line for line in _head(data)):
        padding = rf'(?m)("[^"\n]*")|(?<=[{separator}]) +|^ +| +(?=\r|$)'
        data = re.sub(padding.encode(), rb"\1", data)
    rows = [
        line.split(_COLONS)
        if separator == _COLONS
        else next(csv.reader([line], delimiter=separator))
        for line in _head(data)
    ]
    header, start = _find_start(rows, source, layout)
    body = [row for row in rows[start:] if _filled(row)]
    width = statistics.mode(len(row) for row in body)
    # The header sets the width, unless it differs from the rows by empty cells alone.
    if header and any(_filled(row[min(width, len(header)) :]) for row in [header, *body]):
        width = len(header)
    frame = _with_header(_parse_rows(data, start, width, separator, source), header)
    notes = {"separator": _SEPARATORS[separator], **_above(rows, start, header)}
    return Table(frame, source, "line", notes)


def _head(data: bytes) -> list[str]:
    lines = data[: 1 << 17].replace(b"::", _COLONS.encode()).splitlines()
    return [line.decode(errors="ignore") for line in lines[:_HEAD_ROWS]]


def _parse_rows(data: bytes, start: int, width: int, separator: str, source: str) -> pd.DataFrame:
    """The cells after the first `start` lines, as typed, indexed by line."""
    from pyarrow import csv as arrow

    # The `::` format has no quoting, and MovieLens has titles that start with a quote.
    quoted = separator != _COLONS and b'"' in data
    columns = {str(2 * at): pa.large_string() for at in range(width)}
    uneven: list[Any] = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "error" if row.text.replace(separator, "").strip() else "skip"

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

    if separator == _COLONS:
        # Taking `::` as two colons round an empty field saves a second of rewriting the file.
        gapped = {
            str(at): pa.null() if at % 2 else pa.large_string() for at in range(2 * width - 1)
        }
        cells = parse(data, ":", gapped)
    else:
        cells = parse(data, separator, columns)
    if cells is None:
        text = data.replace(b"::", _COLONS.encode()) if separator == _COLONS else data
        cells = parse(text, separator, columns, set_aside)

    lines = pd.RangeIndex(start + 1, start + 1 + len(cells or ()) + len(uneven))
    if quoted and (cells is None or data.count(b"\n", 0, -1) + 1 != start + len(lines)):
        lines = pd.Index(_row_starts(data, start, separator, source))
    if cells is None:
        if not uneven:
            raise DataError(f"{source} has a line too long to be a row of a table.")
        row = uneven[-1]
        raise DataError(
            f"{source}, line {lines[row.number - start - 1] if quoted else row.number}: "
            f"{row.text.replace(_COLONS, '::')[:80]!r} has {row.actual_columns} field(s), where "
            f"the table has {width}. Complete or delete the row, and put quotes round any value "
            "that holds the separator."
        )
    if uneven:
        lines = lines.delete([row.number - start - 1 for row in uneven])
    return cells.to_pandas().set_axis(lines)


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


def _read_workbook(data: bytes, source: str, layout: Layout) -> Table:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except KeyError:
        raise DataError(f"{source} is not an Excel workbook.") from None
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record a wrong size.
        sheets[sheet.title] = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    heads = {title: rows[:_HEAD_ROWS] for title, rows in sheets.items()}
    fits = [t for t in heads if any(layout.header_score(row) >= layout.width for row in heads[t])]
    fits = fits or [t for t in heads if any(_filled(row) >= layout.width for row in heads[t])]
    if len(fits) > 1:
        raise DataError(f"{source} has a table on each of the sheets {fits}. Save one on its own.")
    title = (fits or list(sheets))[0]
    header, start = _find_start(heads[title], source, layout)
    rows = sheets[title]
    frame = pd.DataFrame(dict(enumerate(zip_longest(*rows[start:], fillvalue=""))), dtype=str)
    frame.index += start + 1
    notes = {"sheet": title, **_above(rows, start, header)}
    return Table(_with_header(frame, header), source, "row", notes)


def _shown(cell: Any) -> str:
    """A cell as text. A format such as 0000000 is how a sheet keeps an ID's leading zeros."""
    if type(cell.value) in (int, float) and cell.value % 1 == 0:
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
        return f"{int(cell.value):0{zeros}d}"
    return "" if cell.value is None else str(cell.value)


def _find_start(rows: list[list[str]], source: str, layout: Layout) -> tuple[list[str], int]:
    """The header, if there is one, and how many lines come before the first row of data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    scores = [layout.header_score(row) for row in rows]
    if max(scores, default=0) >= 2:
        first, headed = scores.index(max(scores)), True
    else:
        full = (_filled(row) >= layout.width or "".join(row[:1]).isdigit() for row in rows)
        first = next((at for at, is_full in enumerate(full) if is_full), len(rows))
        headed = first < len(rows) and not layout.is_data(rows[first])
    if not any(map(_filled, rows[first + headed :])):
        raise DataError(
            f"{source} has no rows of data. The models need ratings, in rows of user, item and "
            "rating; a file of titles needs rows of item and title."
        )
    return (rows[first] if headed else []), first + headed


def _with_header(frame: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    width = frame.shape[1]
    if header:
        return frame.set_axis((header + [""] * width)[:width], axis=1)
    # Empty margins are not columns.
    used = [at for at in range(width) if (frame.iloc[:, at] != "").any()] or [0]
    frame = frame.iloc[:, used[0] : used[-1] + 1]
    return frame.set_axis(range(frame.shape[1]), axis=1)


def _above(rows: list[list[str]], start: int, header: list[str]) -> dict[str, int | str]:
    skipped = sum(_filled(row) > 0 for row in rows[:start]) - bool(header)
    return {"lines skipped above the table": skipped} if skipped else {}


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
