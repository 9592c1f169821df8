"""What is known about users and items: titles, and tables of attributes, by ID."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from poprec.data.ids import as_text
from poprec.data.readers.cells import as_meant, is_blank, read_ids
from poprec.data.readers.columns import RECBOLE_TYPE, plain, positions_of
from poprec.data.readers.formats import read_table
from poprec.data.readers.tables import Table, in_pandas, typed
from poprec.errors import DataError
from poprec.resources import within_memory

Titles: TypeAlias = str | Path | Mapping[Any, str] | pd.Series | None
Info: TypeAlias = str | Path | pd.DataFrame | pd.Series | None

_MEMBERS = {"user": r"users\.[\w.]+|u\.user", "item": r"(movies|items|titles)\.[\w.]+|u\.item"}
_GENRES = [
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
]
# MovieLens's older files have no header. They are told by their separator and width.
_MOVIELENS = {
    ("user", "::", 5): ["user", "gender", "age", "occupation", "zip"],
    ("user", "|", 5): ["user", "age", "gender", "occupation", "zip"],
    ("item", "::", 3): ["item", "title", "genres"],
    ("item", "|", 24): ["item", "title", "", "", "", "", *_GENRES],
}


def read_titles(titles: Titles, encoding: str | None = None) -> dict[str, str]:
    """Item ID to title: from a mapping, or a file's columns so named or else its first two."""
    if not isinstance(titles, str | Path):
        known = pd.Series({} if titles is None else titles, dtype=object).dropna().astype(str)
        return dict(zip(as_text(known.index), known, strict=True))
    table = read_table(titles, _MEMBERS["item"], encoding=encoding)
    names = list(table.frame.columns)
    ids, labels = _id_columns("item", names), positions_of("title", names)
    if names[:2] == [0, 1]:
        ids, labels = [0], [1]
    if not (ids and labels):
        raise DataError(f"{titles} has the columns {names}. Name one item and another title.")
    text = typed(table.frame.iloc[:, labels[0]]).str.normalize("NFC")
    if (text == "").all():
        raise DataError(f"{titles} has no title for any item.")
    items = as_meant(as_text(pd.Index(table.frame.iloc[:, ids[0]][text != ""])))
    return dict(zip(items, text[text != ""], strict=True))


@within_memory("Reading the attributes")
def read_info(info: Info, kind: str, encoding: str | None = None) -> pd.DataFrame:
    """A checked frame of attributes, each of numbers or of text, indexed by ascending ID."""
    info = in_pandas(info)
    if isinstance(info, str | Path):
        table = _with_names(read_table(info, _MEMBERS[kind], {kind: kind}, None, encoding), kind)
    elif isinstance(info, pd.DataFrame | pd.Series):
        table = _frame_table(pd.DataFrame(info), kind)
    else:
        raise DataError(f"{kind}_info must be a DataFrame or a file, not {type(info).__name__}.")
    table = table.without(is_blank(table))
    headers = [str(name).strip() for name in table.frame.columns]
    names = [re.sub(RECBOLE_TYPE, "", header) for header in headers]
    ids = _id_columns(kind, names)
    others = [at for at, name in enumerate(names) if at not in ids and plain(name)]
    if len(ids) != 1 or len({names[at] for at in others}) != len(others) or not others:
        raise DataError(
            f"{table.source} has the columns {names}. It needs one named {kind}, with the IDs, "
            "and one for each attribute, under a name of its own."
        )
    if table.frame.empty:
        raise DataError(f"{table.source} has no rows of data.")
    vocabulary, rows = read_ids(table.pick({kind: ids[0]}), kind)
    frame = pd.DataFrame(
        {names[at]: _values(table.frame.iloc[:, at], headers[at]) for at in others}
    )
    kept = ~frame.assign(**{"": rows}).duplicated().to_numpy() & (rows >= 0)
    if (again := pd.Series(rows).where(kept).duplicated().to_numpy() & kept).any():
        at = int(again.argmax())
        raise DataError(
            f"{table.place(at)}: the {kind} {vocabulary.ids[rows[at]]} is listed again, with other "
            f"attributes. Give each {kind} one row, and write several values as a|b."
        )
    order = np.flatnonzero(kept)[np.argsort(rows[kept])]
    return frame.iloc[order].set_axis(pd.Index(vocabulary.ids.tolist(), name=kind))


def flagged_names(flags: pd.DataFrame) -> pd.Series:
    """For each row, the names of the columns that hold a 1, as `a|b`."""
    names = flags.columns.to_numpy(object)
    return pd.Series(["|".join(names[row]) for row in flags.to_numpy() == 1], flags.index)


def _id_columns(kind: str, names: list[Any]) -> list[int]:
    """`movieId` is surer than `id`, but `id` than `artist`, which may be an attribute."""
    found = positions_of(kind, names)
    sure = [at for at in found if plain(names[at]).endswith((kind, "id", "isbn", "asin"))]
    return sure or positions_of("id", names) or found


def _frame_table(frame: pd.DataFrame, kind: str) -> Table:
    """The index holds the IDs if it has a name, or no column does and it is not the default."""
    numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.start == 0
    in_column = _id_columns(kind, list(frame.columns))
    if (frame.index.name not in (None, *frame.columns)) or not (in_column or numbered):
        frame = frame.rename_axis(f"{kind} id").reset_index(allow_duplicates=True)
    return Table(frame, f"{kind}_info")


def _with_names(table: Table, kind: str) -> Table:
    if table.headed:
        return table
    names = _MOVIELENS.get((kind, str(table.notes.get("separator")), table.frame.shape[1]))
    if names is None:
        raise DataError(
            f"{table.source} has no header. Add one that names the column of IDs {kind}, and "
            "names each attribute."
        )
    frame = table.frame.set_axis(names, axis=1)
    if names[-1] in _GENRES:
        genres = flagged_names(frame[_GENRES].isin(["1"]))
        frame = frame[["item", "title"]].assign(genres=genres)
    return replace(table, frame=frame)


def _values(cells: pd.Series, header: str) -> np.ndarray:
    """Numbers if all are, and otherwise text; NaN where unknown. A list becomes `a|b`."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64 if cells.dtype.kind == "f" else None)
    if cells.dtype == object:
        cells = cells.map(lambda c: "|".join(map(str, c)) if pd.api.types.is_list_like(c) else c)
    text = typed(cells).str.normalize("NFC").replace("(no genres listed)", "")
    if re.search(r"(?i):token[_ ]seq$", header) and not positions_of("title", [header]):
        text = text.str.replace(r"\s+", "|", regex=True)
    # A leading zero, as in a postal code, makes it text. Among text, NA may be a place.
    numbers = text.str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(,[0-9]{1,2}|\.[0-9]+([eE][-+]?\d\d)?)?")
    # 1.995 may be a year with a thousands point, unless another value has a true fraction.
    pointed = text[text.str.contains(".", regex=False)]
    doubtful = len(pointed) and pointed.str.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}").all()
    if numbers.any() and not doubtful and text[~numbers].isin(["", "NA"]).all():
        return pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy()
    return text.where(text != "").to_numpy(object, na_value=np.nan)
