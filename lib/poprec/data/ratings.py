"""A set of ratings under the user's own IDs."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from poprec.arguments import Count, Seed, Share, checked_arguments
from poprec.data.ids import Vocabulary, as_series, match_ids
from poprec.data.readers.attributes import Info, Titles, read_info, read_titles
from poprec.data.readers.cells import Bounds, Missing, MissingIds
from poprec.data.readers.checks import check_table
from poprec.data.readers.columns import Columns, option
from poprec.data.readers.memory import memory_table
from poprec.data.readers.times import TimeUnit
from poprec.data.repeats import rows_where, without_repeats
from poprec.data.scale import IMPLICIT, Scale
from poprec.errors import DataError, NeedsRatingsError, NeedsTimesError, SettingsError

ROW_PARTS = (
    *("users", "items", "user_rows", "item_rows", "values", "times"),
    *("log", "unfiltered", "filters", "notes"),
)
PARTS = (
    *(*ROW_PARTS, "name", "scale", "time_unit", "time_problem", "titles", "user_info"),
    *("item_info", "head", "split_rule", "validation", "test_popularity", "is_selection"),
)
"""What ratings consist of. All else is computed from these."""


class Ratings:
    """Ratings in file order, with at most one per user and item.

    Args:
        frame: a pandas, polars or Arrow table of user, item and optionally a rating and a time,
            found by their column names. Or a SciPy sparse matrix of users x items, whose IDs are
            the numbers of its rows and columns. Or {user: items}, or {user: {item: rating}}.
        columns: which column is which, where the names do not say.
        scale: the lowest and highest possible rating; by default the range observed, if plain.
        positive: the rating from which a preference is positive; by default the midpoint.
        liked: the rating from which an item is liked; by default four stars of five.
        missing: a code, or codes, for "not rated". Their rows are skipped.
        missing_users, missing_items: the IDs that stand for no user or no item, such as "NULL".
            Their rows are skipped, as are those with an empty ID. [] skips only the empty ones.
        implicit: take each row as one interaction, whatever its value. Data with no rating, or
            with one rating value and no stated scale, is implicit anyway.
        time_unit: what the times count, such as "days", if they are numbers and no dates.
        titles: item ID to title, for display, as a mapping or a file.
        user_info, item_info: attributes by ID, as a frame or a file.
        name: what figures and tables call the data.
    """

    name: str
    scale: Scale
    users: Vocabulary
    items: Vocabulary
    user_rows: np.ndarray
    item_rows: np.ndarray
    values: np.ndarray
    """The ratings as given."""
    times: np.ndarray | None
    """Seconds, unless they only give an order. Finer times keep their order."""
    time_unit: str | None = "dates"
    """What the times were: "dates", which count from 1970; numbers in a stated unit, such as
    "days"; or None, for numbers that only give an order."""
    log: dict[str, Any] | None = None
    """If pairs were repeated, the parts from `users` to `times` for all the rows that were read."""
    unfiltered: "Ratings | None" = None
    """For a core with times, the ratings that it was taken from, which a time split cuts."""
    filters: Sequence[Sequence[Any]] = ()
    """The methods, with their arguments, that made these ratings from `unfiltered`."""
    time_problem: str | None
    """Why the times that were given cannot be put in order, for a split that needs them."""
    titles: dict[str, str]
    """Item ID, as text, to title."""
    user_info: pd.DataFrame | None = None
    """Attributes by user ID, one to a column."""
    item_info: pd.DataFrame | None = None
    notes: dict[str, int | str]
    """How the ratings were read or split: rows skipped, duplicates dropped and the like."""
    head: tuple[str, float] = ("ratings", 0.8)
    """The head is the most rated items: so large a share of the "items", or of the "ratings"."""
    split_rule: dict[str, Any] | None = None
    """For a training set, the arguments of `split` that cut it."""
    validation: "Ratings | str | None" = None
    """For a training set, what tuning validates on: a kind of split, or other ratings."""
    test_popularity: float | None = None
    """For a training set that came with its test set, the `relative_popularity` of that."""
    is_selection: bool = False
    """True for a part that was selected from a training set, such as `train.at_least(4)`."""
    training_set: "Ratings | None" = None
    """For a test set, the ratings that it was held out from."""

    @checked_arguments
    def __init__(
        self,
        frame: Any,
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
        name: str = "ratings",
    ) -> None:
        table = memory_table(frame, name, columns, zero_is_clear=(scale, missing) != (None, None))
        parts = check_table(
            table, columns, scale, missing, implicit, missing_users, missing_items, time_unit
        )
        plain = self.from_parts(**parts, name=name).with_thresholds(positive, liked)
        vars(self).update(
            vars(plain.with_info(titles=titles, user_info=user_info, item_info=item_info))
        )

    @classmethod
    def from_parts(cls, **parts: Any) -> Self:
        """Assemble ratings from attributes that have been checked already."""
        ratings = cls.__new__(cls)
        vars(ratings).update(parts)
        return ratings

    def _with(self, **changes: Any) -> Self:
        parts = {part: getattr(self, part) for part in (*PARTS, "training_set")}
        return self.from_parts(**parts | {"notes": dict(self.notes)} | changes)

    @checked_arguments
    def with_thresholds(self, positive: float | None = None, liked: float | None = None) -> Self:
        """The same ratings, positive or liked from other values."""
        if positive is None and liked is None:
            return self
        self._require_ratings("A threshold for positive or liked")
        old = self.scale
        positive = old.positive if positive is None else positive
        liked = old.liked if liked is None else liked
        return self._with(scale=Scale.of(old.low, old.high, positive, liked))

    @checked_arguments
    def with_head(self, *, items: Share | None = None, ratings: Share | None = None) -> Self:
        """The same ratings, with another border between the popular head and the long tail.

        Give one of:
            items: the head is this share of the items, the most rated ones. Most papers use 0.2.
            ratings: the head is the fewest items that hold this share of the ratings. The default
                head has `ratings=0.8`.
        """
        kind, share = ("ratings", ratings) if items is None else ("items", items)
        if (items is None) == (ratings is None):
            raise SettingsError("Give the head one share between 0 and 1: items= or ratings=.")
        return self._with(head=(kind, share))

    @property
    def head_wording(self) -> str:
        """For a caption: which items are the head."""
        kind, share = self.head
        if kind == "items":
            return f"the most rated {100 * share:g}% of the items"
        return f"the most rated items that hold {100 * share:g}% of the ratings"

    def with_info(
        self,
        *,
        titles: Titles = None,
        user_info: Info = None,
        item_info: Info = None,
        encoding: str | None = None,
    ) -> Self:
        """The same ratings with these titles or attributes, in place of any that they had."""
        new = self._with()

        def matches(listed: Any, ids: Vocabulary, source: object) -> int:
            return int(np.count_nonzero(match_ids(listed, [ids], source, least=0)[0] >= 0))

        if titles is not None:
            new.titles = read_titles(titles, encoding)
        if isinstance(titles, str | Path):
            new.notes["items with a title"] = matches(list(new.titles), self.items, titles)
        for ids, info in ((self.users, user_info), (self.items, item_info)):
            if info is not None:
                part, frame = f"{ids.kind}_info", read_info(info, ids.kind, encoding)
                source = info if isinstance(info, str | Path) else part
                new.notes[f"{ids.kind}s with attributes"] = matches(frame.index, ids, source)
                setattr(new, part, frame)
        return new

    def subset(self, keep: np.ndarray) -> Self:
        """The ratings that a mask keeps, on the same scale. IDs left with no rating are dropped."""
        kept = self._with(**rows_where(vars(self), keep), log=None, notes={})
        kept.unfiltered, kept.filters = None, ()
        kept.is_selection = bool(self.split_rule or self.test_popularity)
        if self.log is not None:
            logged = is_in(kept, self._with(**self.log))
            kept.log = rows_where(self.log, logged) if logged.sum() > len(kept) else None
        return kept

    def sorted_by_id(self) -> Self:
        """The same ratings by user and then by item, as in the file of MovieLens 10M."""
        return self._with(**rows_where(vars(self), np.lexsort((self.item_rows, self.user_rows))))

    def before(self, time: float) -> Self:
        """The ratings as they stood before a time in seconds, whatever was changed later."""
        if self.unfiltered is not None:
            return self._filter_again(self.unfiltered.before(time), self.filters)
        rows = self.log or vars(self)
        then = self._with(**without_repeats(rows_where(rows, rows["times"] < time)), notes={})
        if self.implicit and not then.values.all():  # see at_least
            return then.subset(then.values > 0)._with(log=then.log)
        return then

    def without_core(self) -> Self:
        """With the users and items that a core dropped, as a later rating may belong to those."""
        if self.unfiltered is None:
            return self
        return self._filter_again(self.unfiltered, [f for f in self.filters if f[0] == "at_least"])

    def _filter_again(self, ratings: "Ratings", filters: Sequence[Sequence[Any]]) -> Self:
        for method, *arguments in filters:
            ratings = getattr(ratings, method)(*arguments)
        return self._with(**{part: getattr(ratings, part) for part in ROW_PARTS})

    def _remember(self, kept: Self, *call: Any) -> Self:
        """A core depends on later ratings, so `before` repeats it and the filters after it."""
        if self.times is None or not (self.filters or call[0] == "core"):
            return kept
        return kept._with(unfiltered=self.unfiltered or self, filters=[*self.filters, call])

    @checked_arguments
    def at_least(self, rating: float) -> Self:
        """The ratings of `rating` or more, as implicit data."""
        self._require_ratings("at_least")
        keep = self.values >= rating
        if not keep.any():
            raise DataError(
                f"No rating in {self.name} is {rating:g} or more; the highest is "
                f"{self.values.max():g}."
            )
        notes = self.notes | {f"ratings dropped (below {rating:g})": int((~keep).sum())}
        # The log keeps lower ratings as 0, since they replace a pair's earlier, higher one.
        log = self.log and self.log | {"values": (self.log["values"] >= rating).astype(float)}
        kept = self.subset(keep)._with(
            scale=IMPLICIT, values=np.ones(keep.sum()), log=log, notes=notes, training_set=None
        )
        return self._remember(kept, "at_least", rating)

    @checked_arguments
    def core(self, count: Count) -> Self:
        """The largest part in which every user and every item has `count` ratings or more.

        A time split of it trains on the core of the data as it stood at the cut.
        """
        keep = np.ones(len(self), dtype=bool)
        while keep.any():
            few_by = np.bincount(self.user_rows[keep], minlength=len(self.users)) < count
            few_of = np.bincount(self.item_rows[keep], minlength=len(self.items)) < count
            dropped = keep & (few_by[self.user_rows] | few_of[self.item_rows])
            if not dropped.any():
                note = {f"ratings dropped (outside the {count}-core)": int((~keep).sum())}
                kept = self.subset(keep)._with(notes=self.notes | note)
                return self._remember(kept, "core", count)
            keep &= ~dropped
        raise DataError(f"Nothing of {self.name} is left in its {count}-core. Use a lower number.")

    def _require_ratings(self, what: str) -> None:
        if self.implicit:
            raise NeedsRatingsError(f"{what} needs ratings, and {self.name} is implicit data.")

    def times_for(self, purpose: str, *, in_seconds: bool = False) -> np.ndarray:
        """The times, or an error that says why `purpose` cannot have them."""
        if self.time_problem:
            raise NeedsTimesError(f"{purpose} needs times. {self.time_problem}")
        if self.times is None:
            raise NeedsTimesError(
                f"{purpose} needs times, and {self.name} has no times. If a column holds them, "
                'name it, as in columns="timestamp=NAME".'
            )
        if in_seconds and self.time_unit is None:
            days = option("--time-unit days", 'time_unit="days"')
            raise NeedsTimesError(
                f"{purpose} needs to know how far apart times are, and those of {self.name} are "
                f"no dates, but numbers from {self.times.min():g} to {self.times.max():g}. Say "
                f"what they count, as in {days}."
            )
        return self.times

    def of_users(self, users: Any) -> Self:
        """The ratings of those of `users` who have any."""
        return self.subset(np.isin(self.user_rows, self.users.find(users)))

    @checked_arguments
    def sample_users(self, count: Count | None, seed: Seed = 0) -> Self:
        """The ratings of a seeded sample of users; all of them if there are no more than that."""
        if count is None or count >= len(self.users):
            return self
        chosen = np.random.default_rng(seed).choice(len(self.users), count, replace=False)
        return self._remember(self.of_users(self.users.ids[chosen]), "sample_users", count, seed)

    def typical_user(self) -> Any:
        """The ID of a user with the median number of ratings, as an example chosen by rule."""
        row = np.argsort(self.user_counts, kind="stable")[len(self.users) // 2]
        return self.users.ids[[row]].tolist()[0]

    def history(self, user: Any) -> pd.DataFrame:
        """One user's item, title and rating, from the highest rating down."""
        own = self.user_rows == self.users.rows(user)[0]
        items = self.items.ids[self.item_rows[own]]
        table = {"item": items, "title": self.title_of(items), "rating": self.values[own]}
        return pd.DataFrame(table).sort_values(
            "rating", ascending=False, kind="stable", ignore_index=True
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def implicit(self) -> bool:
        """Whether these are interactions without ratings. Each then counts as five stars."""
        return self.scale.implicit

    @cached_property
    def stars(self) -> np.ndarray:
        return self.scale.to_stars(self.values)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Users x items, in stars. A stored zero is a rating."""
        shape = (len(self.users), len(self.items))
        return sparse.csr_array((self.stars, (self.user_rows, self.item_rows)), shape=shape)

    @cached_property
    def rated(self) -> sparse.csr_array:
        """Users x items: 1 for each rating."""
        return as_ones(self.matrix)

    @property
    def interactions(self) -> Self:
        """For models that ignore a rating's value. Every rating is an interaction, except on a
        scale of only two values, such as 0 and 1, where the lower is none. All IDs stay."""
        return self._higher_of_two or self

    def as_interactions(self, stars: sparse.csr_array) -> sparse.csr_array:
        """1 for each of some users' ratings that is an interaction."""
        if self._higher_of_two is None:
            return as_ones(stars)
        return (stars > self.scale.to_stars(self.scale.low)).astype(np.float32)

    @cached_property
    def _higher_of_two(self) -> Self | None:
        is_high = self.values == self.scale.high
        if is_high.all() or not (is_high | (self.values == self.scale.low)).all():
            return None
        rows = {part: getattr(self, part)[is_high] for part in ("user_rows", "item_rows", "values")}
        return self._with(**rows, times=None, log=None) if is_high.any() else None

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.item_rows, minlength=len(self.items))

    @cached_property
    def user_counts(self) -> np.ndarray:
        return np.bincount(self.user_rows, minlength=len(self.users))

    @cached_property
    def is_positive(self) -> np.ndarray:
        return self.stars >= self.scale.positive_stars

    @cached_property
    def is_liked(self) -> np.ndarray:
        return self.stars >= self.scale.liked_stars

    @cached_property
    def positive_counts(self) -> np.ndarray:
        """Positive preferences per item."""
        return np.bincount(self.item_rows[self.is_positive], minlength=len(self.items))

    @property
    def density(self) -> float:
        return len(self) / max(1, len(self.users) * len(self.items))

    def title_of(self, items: Any) -> list[str]:
        """Each item's title, or its ID where there is none."""
        return [self.titles.get(str(item), str(item)) for item in as_series(items)]

    def user_attribute(self, name: str) -> pd.Series:
        """Each user's value of an attribute, by ID in row order; NaN where it is not known."""
        return self._attribute(self.user_info, self.users, name)

    def item_attribute(self, name: str) -> pd.Series:
        """Each item's value of an attribute, by ID in row order; NaN where it is not known."""
        return self._attribute(self.item_info, self.items, name)

    def item_shares(self, name: str) -> sparse.csr_array:
        """Items x an attribute's values. `a|b` is half of each; unknown is all 0."""
        held = self._item_values(name)
        rows, (columns, values) = held.index.to_numpy(), pd.factorize(held, sort=True)
        shape = (len(self.items), len(values))
        return sparse.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), shape=shape)

    def item_values(self, name: str) -> pd.Index:
        """The values of an attribute in ascending order: the columns of `item_shares`."""
        return pd.factorize(self._item_values(name), sort=True)[1].rename(name)

    def _item_values(self, name: str) -> pd.Series:
        """Each value that an item has, under the item's row."""
        held = self.item_attribute(name).reset_index(drop=True).dropna()
        if held.dtype.kind == "O":
            held = held.astype(str).str.split("|").explode().str.strip()
        repeated = pd.MultiIndex.from_arrays([held.index, held]).duplicated()
        return held[(held != "") & ~repeated]

    def _attribute(self, info: pd.DataFrame | None, ids: Vocabulary, name: str) -> pd.Series:
        if info is None or name not in info:
            known = "; ".join(
                f"its {kind}s have {'none' if table is None else ', '.join(map(repr, table))}"
                for kind, table in (("user", self.user_info), ("item", self.item_info))
            )
            raise DataError(
                f"{self.name} has no {ids.kind} attribute {name!r}: {known}. Attributes come "
                f"from {option(f'--{ids.kind}-info', f'{ids.kind}_info=')}."
            )
        rows = ids.find(info.index)
        by_row = info[name][rows >= 0].set_axis(rows[rows >= 0]).reindex(range(len(ids)))
        return by_row.set_axis(pd.Index(ids.ids, name=ids.kind))

    def to_frame(self) -> pd.DataFrame:
        """user, item, rating (and timestamp, in seconds), with the user's own IDs."""
        frame = pd.DataFrame(
            {
                "user": self.users.ids[self.user_rows],
                "item": self.items.ids[self.item_rows],
                "rating": self.values,
            }
        )
        return frame if self.times is None else frame.assign(timestamp=self.times)

    def checksum(self) -> str:
        """A SHA-256 of everything that a result can depend on, but for `unfiltered`."""
        names = (self.users.ids.tolist(), self.items.ids.tolist(), self.scale, self.titles)
        digest = hashlib.sha256(repr(names).encode())
        if tuple(self.head) != Ratings.head:
            digest.update(self.head_wording.encode())
        for info in (self.user_info, self.item_info):
            digest.update(b"" if info is None else info.to_csv(lineterminator="\n").encode())
        for column in (self.user_rows, self.item_rows, self.values, self.times):
            if column is not None:
                digest.update(np.ascontiguousarray(column).data)
        if self.log is not None:
            digest.update(self._with(**self.log, log=None).checksum().encode())
        if self.times is not None and self.time_unit != "dates":
            digest.update(repr(self.time_unit).encode())
        if self.validation is not None:
            given = self.validation
            digest.update((given if isinstance(given, str) else given.checksum()).encode())
        return digest.hexdigest()

    def summary(self) -> dict[str, int | str]:
        """The size of the data, its scale and attributes, and how it was read."""
        attributes = {"user attributes": self.user_info, "item attributes": self.item_info}
        return {
            "ratings": len(self),
            "users": len(self.users),
            "items": len(self.items),
            "density": f"{self.density:.2%}",
            "scale": str(self.scale),
            "positive share": f"{self.is_positive.sum() / max(1, len(self)):.1%}",
            "liked share": f"{self.is_liked.sum() / max(1, len(self)):.1%}",
            **({} if self.times is None else {"times": self._time_wording(self.times)}),
            **{key: ", ".join(info) for key, info in attributes.items() if info is not None},
            **self.notes,
        }

    def _time_wording(self, times: np.ndarray) -> str:
        if self.time_unit == "dates" and len(times):
            first, last = np.array([times.min(), times.max()]).astype("M8[s]").astype("M8[D]")
            return f"dates, {first} to {last}"
        return self.time_unit or "no dates, so only an order unless you give time_unit"

    def __repr__(self) -> str:
        facts = "; ".join(f"{key}: {value}" for key, value in self.summary().items())
        return f"<Ratings {self.name!r}: {facts}>"

    def _repr_html_(self) -> str:
        return pd.DataFrame([self.summary()], index=[self.name]).to_html()


def is_in(train: Ratings, test: Ratings) -> np.ndarray:
    """For each test rating, whether its user has also rated its item in `train`."""
    users = train.users.find(test.users.ids)[test.user_rows]
    items = train.items.find(test.items.ids)[test.item_rows]
    shared = (users >= 0) & (items >= 0)
    if shared.any():
        shared[shared] = train.rated[users[shared], items[shared]] > 0
    return shared


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same cells with other values. Unlike arithmetic on the matrix, this keeps zeros."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def as_ones(matrix: sparse.csr_array) -> sparse.csr_array:
    return with_values(matrix, np.ones_like(matrix.data))


def checked_ratings(ratings: object) -> Ratings:
    if not isinstance(ratings, Ratings):
        kind = type(ratings).__name__
        raise TypeError(f"Expected Ratings, not {kind}. Wrap a DataFrame as poprec.Ratings(frame).")
    return ratings
