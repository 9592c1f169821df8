"""A researcher's own files of ratings and titles."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poprec.data.checks import (
    LIKES,
    Bounds,
    check_table,
    make_scale,
    titles_by_id,
    without_point_zero,
)
from poprec.data.columns import Columns, header_score, named, plain
from poprec.data.ids import as_text
from poprec.data.ratings import Ratings
from poprec.data.tables import Layout, Table, read_table
from poprec.errors import DataError

Titles = str | Path | Mapping[Any, str] | None


def read_ratings(
    path: str | Path,
    *,
    columns: Columns = None,
    scale: Bounds = None,
    positive: float | None = None,
    titles: Titles = None,
    name: str | None = None,
) -> Ratings:
    """Read delimited text, `.gz`, `.zip`, Parquet or `.xlsx`.

    The options are those of `Ratings`, except that `titles` may be a file of items and their
    titles, and that `name` defaults to the file's.
    """
    part = check_table(read_table(path, ratings_layout(columns)), columns, scale)
    return _assemble([part], str(path), scale, positive, titles, name or _stem(path))[0]


def read_split(
    train_path: str | Path,
    test_path: str | Path,
    *,
    columns: Columns = None,
    scale: Bounds = None,
    positive: float | None = None,
    titles: Titles = None,
    name: str | None = None,
) -> tuple[Ratings, Ratings]:
    """Read given training and test files, as `read_ratings` does, on the training file's scale."""
    train, test = (read_table(path, ratings_layout(columns)) for path in (train_path, test_path))
    return split_from_tables(
        train, test, columns, scale, positive, titles, name or _stem(train_path)
    )


def split_from_tables(
    train_table: Table,
    test_table: Table,
    columns: Columns,
    scale: Bounds,
    positive: float | None,
    titles: Titles,
    name: str,
) -> tuple[Ratings, Ratings]:
    parts = [check_table(table, columns, scale) for table in (train_table, test_table)]
    train, test = _assemble(parts, train_table.source, scale, positive, titles, name)
    users = train.users.find(test.users.ids)[test.user_rows].astype(np.int64)
    items = train.items.find(test.items.ids)[test.item_rows]
    known = (users >= 0) & (items >= 0)
    if not known.any():
        raise DataError(
            f"No row of {test_table.source} has a user and an item that {train_table.source} has. "
            "Check that both have the same columns, and write IDs alike."
        )
    trained = train.user_rows.astype(np.int64) * len(train.items) + train.item_rows
    shared = known & pd.Series(users * len(train.items) + items).isin(trained).to_numpy()
    if shared.any():
        at = shared.argmax()
        raise DataError(
            f"{shared.sum():,} of the {len(test):,} user and item pairs in {test_table.source} "
            f"are also in {train_table.source}, first user {train.users.ids[users[at]]} with "
            f"item {train.items.ids[items[at]]}. Remove them from one of the files."
        )
    # A rare lowest or highest rating may occur in the test file alone, but not another scale.
    star = train.scale.step
    if test.values.min() < train.scale.low - star or test.values.max() > train.scale.high + star:
        raise DataError(
            f"{test_table.source} has ratings from {test.values.min():g} to {test.values.max():g}, "
            f"but {train_table.source} from {train.scale.low:g} to {train.scale.high:g}. If they "
            "are on one scale, state it with --scale or scale=."
        )
    return train, test


def ratings_layout(columns: Columns) -> Layout:
    def is_data(row: list[str]) -> bool:
        return any(re.match(r"[-+]?\.?\d", cell) or cell.lower() in LIKES for cell in row)

    member = r".*ratings\.(csv|tsv|dat|txt)|u\.data"
    return Layout(3, member, partial(header_score, columns=columns), is_data)


def read_titles(path: str | Path) -> dict[str, str]:
    """Item ID to title, from columns so named or, with no header, the first two."""

    def id_columns(names: list[Any]) -> list[int]:
        return named("item", names) or [at for at, name in enumerate(names) if plain(name) == "id"]

    def score(row: list[str]) -> int:
        return 2 * bool(named("title", row) and id_columns(row))

    def is_data(row: list[str]) -> bool:
        return not (named("title", row) or id_columns(row))

    frame = read_table(
        path, Layout(2, r"(movies|items|titles)\.[\w.]+|u\.item", score, is_data)
    ).frame
    names = list(frame.columns)
    ids, labels = ([0], [1]) if names[:2] == [0, 1] else (id_columns(names), named("title", names))
    if not (ids and labels):
        raise DataError(f"{path} has the columns {names}. Name one item and another title.")
    text = frame.iloc[:, labels[0]].astype(str).fillna("").str.strip().str.normalize("NFC")
    items = without_point_zero(as_text(pd.Index(frame.iloc[:, ids[0]][text != ""])))
    return dict(zip(items, text[text != ""], strict=True))


def _assemble(
    parts: list[dict[str, Any]],
    source: str,
    scale: Bounds,
    positive: float | None,
    titles: Titles,
    name: str,
) -> list[Ratings]:
    shared = make_scale(parts[0]["values"], scale, positive, source)
    if isinstance(titles, str | Path):
        known = read_titles(titles)
        items = parts[0]["items"]
        count = int((items.find(list(known)) >= 0).sum())
        if not count:
            raise DataError(
                f"{titles} has no title for any item in {source}: its items are such as "
                f"{list(known)[:3]}, and the rated ones such as {items.ids[:3].tolist()}."
            )
        parts[0]["notes"]["items with a title"] = count
    else:
        known = titles_by_id(titles)
    return [Ratings.from_parts(**part, name=name, scale=shared, titles=known) for part in parts]


def _stem(path: str | Path) -> str:
    return Path(re.sub(r"(?i)\.(gz|zip)$", "", str(path))).stem
