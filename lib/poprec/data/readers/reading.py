"""A researcher's own files of ratings and scores."""

import re
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poprec.arguments import checked_arguments
from poprec.data.ids import Column
from poprec.data.ranking import PADDING_ITEM, PADDING_SCORE, best_first
from poprec.data.ratings import Ratings
from poprec.data.readers.attributes import Info, Titles
from poprec.data.readers.cells import Bounds, Missing, MissingIds, is_blank, read_ids, read_numbers
from poprec.data.readers.checks import check_table
from poprec.data.readers.columns import FROM_MEMORY, IMPLICIT_OPTION, Columns, positions_of
from poprec.data.readers.formats import Layout, read_table
from poprec.data.readers.tables import Table, frame_table
from poprec.data.readers.times import TimeUnit
from poprec.data.splits import as_split, relative_popularity
from poprec.errors import DataError

_RATINGS_FILE = r".*ratings\.(csv|tsv|dat|txt)|u\.data"


@checked_arguments
def read_ratings(
    path: str | Path,
    *,
    columns: Columns = None,
    scale: Bounds = None,
    positive: float | None = None,
    liked: float | None = None,
    missing: Missing = None,
    missing_users: MissingIds = None,
    missing_items: MissingIds = None,
    implicit: bool = False,
    time_unit: TimeUnit | None = None,
    titles: Titles = None,
    user_info: Info = None,
    item_info: Info = None,
    layout: Layout = "rows",
    separator: str | None = None,
    encoding: str | None = None,
    name: str | None = None,
) -> Ratings:
    """Read delimited text, JSON lines, Parquet or `.xlsx`, also inside `.gz` or `.zip`.

    For data in memory, use `Ratings` itself. The options are those of `Ratings`, where `name`
    defaults to the file's, and these:
        layout: "rows" has one rating in each row. "adjacency" has a user and all their items on
            each line, as the papers on graph models ship their data.
        separator: what separates the columns of text. By default it is found from the file.
        encoding: needed for text that is not Unicode. It holds for titles and attributes too.
    """
    table = _ratings_table(path, columns, separator, encoding, layout)
    parts = check_table(
        table, columns, scale, missing, implicit, missing_users, missing_items, time_unit
    )
    ratings = Ratings.from_parts(**parts, name=name or _stem(path))
    return ratings.with_thresholds(positive, liked).with_info(
        titles=titles, user_info=user_info, item_info=item_info, encoding=encoding
    )


@checked_arguments
def read_split(
    train_path: str | Path, test_path: str | Path, **options: Any
) -> tuple[Ratings, Ratings]:
    """Read given training and test files, on the first's scale, with `read_ratings`' options."""
    train = read_ratings(train_path, **options)
    test = read_held_out(train, train_path, test_path, **options)
    train.test_popularity = relative_popularity(train, test)
    return train, test


def read_held_out(
    train: Ratings, train_path: str | Path, test_path: str | Path, **options: Any
) -> Ratings:
    """The test or validation set of `train`, which was read with the same options."""
    option = options.get
    file = (option("separator"), option("encoding"), option("layout", "rows"))
    table = _ratings_table(test_path, option("columns"), *file)
    given = {name: options[name] for name in options.keys() & signature(check_table).parameters}
    parts = check_table(table, **given, trained_on=train.scale)
    if parts["scale"].implicit and not train.implicit:
        raise DataError(
            f"{train_path} has ratings, but {test_path} has none. To read both as "
            f"interactions, give {IMPLICIT_OPTION}."
        )
    shared = ("name", "scale", "titles", "user_info", "item_info")
    test = Ratings.from_parts(**parts | {part: getattr(train, part) for part in shared})
    known_users = train.users.find(test.users.ids)[test.user_rows] >= 0
    if not (known_users & (train.items.find(test.items.ids)[test.item_rows] >= 0)).any():
        raise DataError(
            f"No row of {test_path} has a user and an item that {train_path} has. "
            "Check that both have the same columns, and write IDs alike."
        )
    return as_split(train, test, (str(train_path), str(test_path)))[1]


def _ratings_table(path: str | Path, *options: Any) -> Table:
    try:
        return read_table(path, _RATINGS_FILE, *options)
    except DataError as error:
        if isinstance(error.__cause__, OSError):  # which no other program could load either
            raise
        raise type(error)(f"{error} {FROM_MEMORY}") from None


def read_scores(scores: pd.DataFrame | str | Path) -> pd.DataFrame:
    """User, item and score, each user's best first, from a frame, a file or a TREC run."""
    if isinstance(scores, pd.DataFrame):
        table = frame_table(scores, "scores")
    else:
        table = read_table(scores, r".*(scores|run)\.\w+")
    headed, table = table.headed, table.pick(_score_columns(table))
    table = table.without(is_blank(table))
    if table.frame.empty:
        raise DataError(f"{table.source} has no rows of data.")
    (users, user_rows), (items, item_rows) = read_ids(table, "user"), read_ids(table, "item")
    frame = pd.DataFrame({"user": user_rows, "item": item_rows, "score": _floats(table, "score")})
    frame["rank"] = _floats(table, "rank") if "rank" in table.frame else 0
    # A lone item -1 with a score may be a real item, which only the ratings can tell.
    fill = frame[item_rows == items.find(PADDING_ITEM)[0]]
    frame = frame.drop(fill.index[fill["score"].isna() | fill.duplicated("user", keep=False)])
    frame = frame[~(frame["score"] < PADDING_SCORE) & (frame["user"] >= 0) & (frame["item"] >= 0)]
    for at in frame.index[~np.isfinite(frame["score"])]:
        raise DataError(
            f"{table.place(at)}: the score is missing or infinite. Leave out the items that the "
            "model does not score."
        )
    if not headed and _counts_up(frame):
        raise DataError(
            f"{table.source} has no header, and each user's scores count up by one, as ranks do. "
            "A higher score is better, so negate ranks; or add the header user,item,score."
        )
    if frame.duplicated(["user", "item"]).any():
        frame = frame.sort_values("rank", kind="stable").drop_duplicates(["user", "item", "score"])
        for at in frame.index[frame.duplicated(["user", "item"])]:
            raise DataError(
                f"{table.place(at)}: user {users.ids[user_rows[at]]} has a second, different "
                f"score for item {items.ids[item_rows[at]]}. Give one model's scores, once."
            )
    who, what = (Column(pd.Index(v.ids), frame[v.kind].to_numpy()) for v in (users, items))
    frame = frame.iloc[best_first(who, what, frame["score"].to_numpy(), frame["rank"].to_numpy())]
    ids = {each.kind: each.ids[frame[each.kind]] for each in (users, items)}
    return pd.DataFrame({**ids, "score": frame["score"].to_numpy()})


def _floats(table: Table, column: str) -> np.ndarray:
    if table.frame[column].dtype.kind in "iuf":
        return table.frame[column].to_numpy(np.float64, na_value=np.nan)
    return read_numbers(table, column)[0]


def _counts_up(frame: pd.DataFrame) -> bool:
    steps = frame.groupby("user")["score"].diff().dropna()
    return len(steps) > 1 and bool((steps == 1).all())


def _score_columns(table: Table) -> dict[str, int]:
    names = list(table.frame.columns)
    if not table.headed and len(names) == 3:
        return {"user": 0, "item": 1, "score": 2}
    if not table.headed and len(names) == 6 and table.frame[1].head(1).isin(["Q0", "0"]).all():
        return {"user": 0, "item": 2, "rank": 3, "score": 4}
    found = {role: positions_of(role, names) for role in ("user", "item", "score")}
    found["score"] = found["score"] or positions_of("rating", names)
    for role, fits in found.items():
        if len(fits) != 1:
            has = f"the columns {names}" if table.headed else f"{len(names)} columns and no header"
            raise DataError(
                f"{table.source} has {has}, and no single one is known to be the {role}. Name "
                "them user, item and score, or give a TREC run: user Q0 item rank score tag."
            )
    found["rank"] = positions_of("rank", names)
    return {role: fits[0] for role, fits in found.items() if fits}


def _stem(path: str | Path) -> str:
    return Path(re.sub(r"(?i)\.(gz|gzip|zip)$", "", str(path))).stem
