"""A file of any format that is read, as a table."""

import io
import json
import re
import tarfile
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from poprec.data.readers.adjacency import read_adjacency
from poprec.data.readers.columns import Columns, header_score, option
from poprec.data.readers.delimited import read_text
from poprec.data.readers.tables import (
    HEAD_ROWS,
    MAX_COLUMNS,
    Table,
    check_width,
    filled,
    find_start,
    frame_table,
    in_pandas,
    with_header,
)
from poprec.data.readers.unpacking import USE_LESS, check_size, unpack
from poprec.errors import DataError
from poprec.resources import require_memory, within_memory

Layout = Literal["rows", "adjacency"]

MAX_SHEET_CELLS = 20_000_000
_PARQUET = b"PAR1\x15"
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error, pa.ArrowInvalid)


@within_memory("Reading the file")
def read_table(
    path: str | Path,
    member: str,
    columns: Columns = None,
    separator: str | None = None,
    encoding: str | None = None,
    layout: Layout = "rows",
) -> Table:
    """Read a file of any format. `member` matches its name in an archive."""
    try:
        data, source = unpack(Path(path).expanduser(), member)
        if layout == "adjacency":
            return read_adjacency(_to_utf8(data, source, encoding), source, separator)
        if data.startswith(_PARQUET):
            return _read_parquet(data, source)
        if source.lower().removesuffix(".gz").endswith((".xlsx", ".xlsm")):
            return _read_workbook(data, source, columns)
        data = _to_utf8(data, source, encoding)
        if re.match(rb'\s*(\[\s*)?\{\s*"', data):
            return _read_json_lines(data, source)
        return read_text(data, source, columns, separator)
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read: {reason}.") from error


def _to_utf8(data: bytes, source: str, encoding: str | None) -> bytes:
    """Only Unicode shows what it is. Any guess among the other encodings would misspell names."""
    if data.isascii() and b"\0" not in data:  # Saves seconds, and two copies, on a large file.
        return data
    try:
        text = data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
        if "\0" not in text:
            return text.encode()
    except LookupError:
        raise DataError(f"{encoding!r} is not an encoding. Try one such as cp1252.") from None
    except UnicodeDecodeError as error:
        if b"\0" not in data:
            line = len(data[: error.start + 1].splitlines())
            raise DataError(
                f"{source}, line {line}: {data[max(0, error.start - 12) : error.end + 12]!r} is "
                f"not {encoding or 'UTF-8'} text. Save the file as UTF-8, or name its encoding "
                f"with {option('--encoding', 'encoding=')}: cp1252 for Western European Windows "
                "and the older MovieLens files, cp1250 for Central European, cp1251 for Cyrillic."
            ) from None
    line = len(data[: data.find(b"\0") + 1].splitlines())
    raise DataError(
        f"{source} is a binary file in a format that is not read, or damaged text: line {line} "
        "holds a NUL byte. Save it as CSV."
    )


def _read_json_lines(data: bytes, source: str) -> Table:
    records = {}
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            if line.strip():
                records[number] = {**json.loads(line)}
        except (ValueError, TypeError, RecursionError):
            raise DataError(
                f"{source}, line {number}: {line.decode().strip()[:80]!r} is not a JSON object. "
                "JSON is read only with one whole object on each line."
            ) from None
    names = list({name: None for record in islice(records.values(), 1000) for name in record})
    check_width(len(names), source)
    frame = pd.DataFrame(list(records.values()), list(records), names, dtype=object)
    return Table(frame, source, "line")


def _read_parquet(data: bytes, source: str) -> Table:
    from pyarrow import parquet

    about = parquet.read_metadata(pa.BufferReader(data))
    unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    cells = about.num_rows * about.num_columns
    check_size(max(unpacked, cells), len(data), source)
    require_memory(unpacked + 16 * cells, f"Reading {source}", USE_LESS)
    # As dictionaries, repeated texts stay as small as they are in the file.
    texts = [column.path for column in about.schema if column.physical_type == "BYTE_ARRAY"]
    table = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read()
    return frame_table(in_pandas(table), source)


def _read_workbook(data: bytes, source: str, columns: Columns) -> Table:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as parts:
        check_size(sum(part.file_size for part in parts.infolist()), len(data), source)
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: _sheet_rows(sheet, source) for sheet in book.worksheets}
    except (KeyError, SyntaxError):
        raise DataError(f"{source} is not an Excel workbook, or is damaged.") from None
    heads = {title: list(rows.values())[:HEAD_ROWS] for title, rows in sheets.items()}
    fits = [t for t in heads if any(header_score(row, columns) >= 2 for row in heads[t])]
    fits = fits or [t for t in heads if any(filled(row) >= 2 for row in heads[t])]
    if len(fits) > 1:
        raise DataError(f"{source} has a table on each of the sheets {fits}. Save one on its own.")
    title = (fits or list(sheets))[0]
    header, start, notes = find_start(heads[title], source, columns)
    rows = dict(islice(sheets[title].items(), start, None))
    frame = pd.DataFrame(list(rows.values()), list(rows)).fillna("")
    return Table(with_header(frame, header), source, "row", {"sheet": title, **notes})


def _sheet_rows(sheet: Any, source: str) -> dict[int, list[str]]:
    """The rows that hold anything, by their number."""
    sheet.reset_dimensions()  # Some programs record a wrong size.
    rows: dict[int, list[str]] = {}
    width = 1
    for number, row in enumerate(sheet.iter_rows(), 1):
        width = max(width, len(row))
        if width > MAX_COLUMNS or max(width * len(rows), number) > MAX_SHEET_CELLS:
            raise DataError(
                f"{source}, row {number}: the sheet {sheet.title!r} passes the limit of "
                f"{MAX_COLUMNS:,} columns or {MAX_SHEET_CELLS:,} cells. Delete any stray cell "
                "beyond the table, or save the table as CSV."
            )
        if any(cells := [_shown(cell) for cell in row]):
            rows[number] = cells
    return rows


def _shown(cell: Any) -> str:
    """A cell as text. A format such as 0000000 is how a sheet keeps an ID's leading zeros."""
    if type(cell.value) in (int, float) and cell.value % 1 == 0:
        if cell.value >= 1e15:  # Excel keeps 15 digits, so as an ID this is a rounded one.
            return f"{cell.value:.15E}"
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
        return f"{int(cell.value):0{zeros}d}"
    return "" if cell.value is None else str(cell.value)
