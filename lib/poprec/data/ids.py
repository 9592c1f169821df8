"""The user's own IDs, and the row numbers that stand for them inside the library."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from poprec.errors import DataError, UnknownIdError

# Only text that an integer prints back as: "0104257" and "+1" must stay as typed.
_PLAIN_INTEGER = r"(0|-?[1-9][0-9]{0,17})"

LEAST_MATCHING = 0.8


class Vocabulary:
    """Distinct IDs in ascending order, so that the lower row is always the lower ID.

    IDs are integers if all of them are plain integers, and text otherwise. Either way,
    `196` and `"196"` name the same row.
    """

    def __init__(self, kind: str, ids: np.ndarray) -> None:
        self.kind = kind
        self.ids = ids
        self._index = pd.Index(ids)
        # pandas 2.2 builds its table at the first look-up, and crashes if two threads do that.
        self._index.get_indexer(self._index[:1].repeat(2))

    def __reduce__(self) -> tuple:
        return type(self), (self.kind, self.ids)  # so that a worker's copy has the table too

    @classmethod
    def encode(cls, kind: str, ids: Any) -> tuple[Self, np.ndarray]:
        """Return the vocabulary of `ids`, and the row of each of them."""
        codes, distinct = pd.factorize(as_series(ids))
        text = as_text(distinct)
        if text.str.fullmatch(_PLAIN_INTEGER).all():
            ordered = np.unique(text.astype("int64"))
        elif text.str.fullmatch("[0-9]+").all():
            ordered = np.array(sorted(set(text), key=lambda id_: (int(id_), id_)), dtype=object)
        else:
            ordered = np.array(sorted(set(text)), dtype=object)
        vocabulary = cls(kind, ordered)
        return vocabulary, vocabulary.find(text)[codes]

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id_: object) -> bool:
        return bool(self.find([id_])[0] >= 0)

    def find(self, ids: Any) -> np.ndarray:
        """The row of each ID, or -1 for an unknown one."""
        ids = as_series(ids)
        if ids.dtype.kind == "i" and self.ids.dtype.kind == "i":
            return self._index.get_indexer(ids).astype(np.int32)
        codes, distinct = pd.factorize(ids, use_na_sentinel=False)
        texts = self._index.astype(str) if self.ids.dtype.kind == "i" else self._index
        return texts.get_indexer(as_text(distinct)).astype(np.int32)[codes]

    def rows(self, ids: Any) -> np.ndarray:
        """The row of each ID; an unknown one is an error."""
        ids = as_series(ids)
        rows = self.find(ids)
        if (rows < 0).any():
            unknown = ids[rows < 0].unique().tolist()
            more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
            raise UnknownIdError(
                f"No rating is known for {self.kind} {', '.join(map(repr, unknown[:5]))}{more}."
            )
        return rows

    def compact(self, rows: np.ndarray) -> tuple["Vocabulary", np.ndarray]:
        """Drop the IDs that `rows` does not use, and renumber `rows` to match."""
        used = np.zeros(len(self), dtype=bool)
        used[rows] = True
        return Vocabulary(self.kind, self.ids[used]), (np.cumsum(used, dtype=np.int32) - 1)[rows]


@dataclass(frozen=True)
class Column:
    """A column of IDs, as its distinct values and the place of each entry among them."""

    ids: pd.Index
    codes: np.ndarray

    @classmethod
    def of(cls, kind: str, column: pd.Series) -> Self:
        codes, ids = pd.factorize(column)
        if codes.min(initial=0) < 0:
            raise DataError(f"Row {column.index[codes.argmin()]} of the lists has no {kind}.")
        if ids.inferred_type != "integer":  # 196, 196.0 and "196" are one ID
            merged, ids = pd.factorize(as_text(ids))
            codes = merged[codes]
        return cls(ids, codes)

    def at(self, entry: Any) -> str:
        return examples(self.ids[[self.codes[entry]]])


def match_ids(
    ids: Any,
    known: Sequence[Vocabulary],
    source: object,
    least: float | None = LEAST_MATCHING,
    counts: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The row of each of the distinct `ids` in each vocabulary, or -1, unless they are other IDs.

    This is the one rule for IDs from outside: those of lists, scores, titles and attributes.
    An ID that differs from a known one only by leading zeros is refused. Either the share `least`
    of the IDs (each occurs `counts` times) must be known, or they must cover that share of the
    known IDs. With `least=0` one match is enough, and with None no match is needed.
    """
    ids, kind = pd.Index(ids), known[0].kind
    rows = [each.find(ids) for each in known]
    unknown = np.max(rows, axis=0) < 0
    if not unknown.any():
        return rows
    if not all(each.dtype.kind == "i" for each in (ids, *(each.ids for each in known))):
        unused = (np.delete(each.ids, at[at >= 0]) for each, at in zip(known, rows, strict=True))
        bare = {str(id_).lstrip("0"): id_ for part in unused for id_ in part.tolist()}
        for id_ in as_text(ids[unknown]):
            if (twin := bare.get(id_.lstrip("0"))) is not None:
                raise DataError(
                    f"In {source}, the {kind} {id_!r} stands where the ratings have {twin!r}. One "
                    "of them has lost its leading zeros. Read and save IDs as text, as with "
                    f'pd.read_csv(path, dtype={{"{kind}": str}}).'
                )
    matching = np.average(~unknown, weights=counts)
    covered = np.count_nonzero(~unknown) / max(1, *map(len, known))
    if least is not None and (matching == 0 or max(matching, covered) < least):
        raise DataError(
            f"In {source}, {1 - matching:.0%} of the {kind} IDs are not in the ratings, such as "
            f"{examples(ids[unknown])}; known ones are like {examples(known[0].ids)}. Use the "
            "ratings' own IDs, not row numbers or titles."
        )
    return rows


def examples(ids: Any) -> str:
    return ", ".join(map(repr, ids[:3].tolist()))


def as_series(ids: Any) -> pd.Series:
    """One ID, or any collection of them, as a series."""
    if not pd.api.types.is_list_like(ids):
        ids = [ids]
    return pd.Series(ids if hasattr(ids, "dtype") else list(ids), copy=False)


def as_text(ids: pd.Index) -> pd.Index:
    """IDs as text, without the differences that cannot be seen: padding, and how é is stored."""
    # Spreadsheets and frames with a gap hold the ID 196 as 196.0, and floats hold few digits.
    single = np.asarray(ids[:1]).dtype == np.float32
    texts = []
    for id_ in ids.tolist():
        if isinstance(id_, float) and id_.is_integer():
            id_ = int(id_)
            if abs(id_) >= (2**24 if single else 2**53):
                raise DataError(
                    f"The ID {id_} is stored as a float{32 if single else 64}, which cannot tell "
                    "such large numbers apart, so different IDs may have been merged. Read the "
                    "IDs again from their source, as text or integers (dtype=str in pandas)."
                )
        texts.append(unicodedata.normalize("NFC", str(id_).strip()))
    return pd.Index(texts, dtype=str)
