"""The .npz format of saved ratings and models: a JSON description, and the arrays that it names."""

import hashlib
import json
import zipfile
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

from poprec.data.ids import Vocabulary
from poprec.data.ratings import PARTS, Ratings
from poprec.data.scale import Scale
from poprec.errors import DataError
from poprec.files import atomic

FORMAT = 5
"""Format 1 has no attributes, and its scales are three numbers. Format 2 shares no arrays.
Format 3 has only CSR arrays, and all its times are dates. In format 4, a winner of tuning does
not say how it was chosen."""

_SPARSE = {name: kind for name, kind in vars(sparse).items() if name[3:] in ("_array", "_matrix")}

Packer = Callable[[Any], Any]
Unpacker = Callable[[Any], Any]


def write_archive(
    path: str | Path,
    content: Any,
    describe: Callable[[Any, Packer], dict] | None = None,
    shared: bool = False,
) -> None:
    """Write `content`. `describe` turns any object that this format does not know into a dict.

    With `shared`, the arrays go to ../arrays/ under their checksums, so that the archives of a
    run folder hold each of them once.
    """
    arrays: dict[str, Any] = {}
    packed_ratings: dict[int, Any] = {}  # nested models share their ratings, which are stored once

    def pack(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | tuple | range | set):
            return [pack(part) for part in value]
        if isinstance(value, dict):
            return {"dict": [[pack(key), pack(part)] for key, part in value.items()]}
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if sparse.issparse(value):
            kept = value if value.format == "csc" else value.tocsr()
            cells = pack([kept.data, kept.indices, kept.indptr])
            return {"sparse": cells, "shape": pack(kept.shape), "class": type(value).__name__}
        if isinstance(value, pd.DataFrame):
            columns = [[name, column.tolist()] for name, column in value.items()]
            return {"frame": columns, "index": value.index.tolist(), "kind": value.index.name}
        if isinstance(value, Scale):
            return {"scale": pack(astuple(value))}
        if isinstance(value, Vocabulary):
            return {"ids": value.ids.tolist(), "kind": value.kind}
        if isinstance(value, Ratings):
            if id(value) not in packed_ratings:
                # A model must not carry the users and items that were filtered out before its fit.
                hidden = {"unfiltered": None, "filters": ()} if describe else {}
                parts = {key: getattr(value, key) for key in PARTS} | hidden
                packed_ratings[id(value)] = {key: pack(part) for key, part in parts.items()}
            return {"ratings": list(packed_ratings).index(id(value))}
        if describe is None:
            raise TypeError(f"A {type(value).__name__} cannot be saved.")
        return describe(value, pack)

    header = {"format": FORMAT, "content": pack(content), "ratings": [*packed_ratings.values()]}
    if shared:
        arrays["ratings"] = _as_array(header.pop("ratings"))  # their IDs and titles are large too
        folder = Path(path).parents[1] / "arrays"
        header["shared"] = [(name, _share(array, folder)) for name, array in arrays.items()]
        arrays = {}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=_as_array(header), **arrays)


def read_archive(path: str | Path, build: Callable[[dict, Unpacker], Any] | None = None) -> Any:
    """Read what `write_archive` wrote. `build` undoes its `describe`."""

    def unpack(entry: Any) -> Any:
        match entry:
            case list():
                return [unpack(part) for part in entry]
            case {"dict": pairs}:
                return dict(unpack(pairs))
            case {"array": name}:
                return arrays[name]
            case {"sparse": parts, "shape": shape}:
                kind = entry.get("class", "csr_array")
                stored_as = sparse.csc_array if kind.startswith("csc") else sparse.csr_array
                return _SPARSE[kind](stored_as(tuple(unpack(parts)), shape=tuple(shape)))
            case {"frame": columns, "index": index, "kind": kind}:
                return pd.DataFrame(dict(columns), pd.Index(index, name=kind))
            case {"scale": [low, high, positive]}:
                return Scale.of(low, high, positive)
            case {"scale": parts}:
                return Scale(*parts)
            case {"ids": ids, "kind": kind}:
                return Vocabulary(kind, np.array(ids, object if isinstance(ids[0], str) else int))
            case {"ratings": index}:
                return ratings[index]
            case dict() if build:
                return build(entry, unpack)
        return entry

    try:
        with Path(path).open("rb") as file:
            arrays = dict(np.load(file))
        header = json.loads(arrays["header"].tobytes())
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise DataError(f"{path} was not saved by poprec, or is damaged.") from None
    if header["format"] > FORMAT:
        raise DataError(f"{path} has format {header['format']}; upgrade poprec to open it.")
    if "shared" in header:
        folder = Path(path).absolute().parents[1] / "arrays"
        arrays = {name: _shared(folder / file, shape) for name, (file, shape) in header["shared"]}
        header["ratings"] = json.loads(arrays["ratings"].tobytes())
    ratings: list[Ratings] = []
    for parts in header["ratings"]:  # each may refer to earlier ones
        ratings.append(Ratings.from_parts(**{key: unpack(part) for key, part in parts.items()}))
    return unpack(header["content"])


def _as_array(description: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(description).encode(), np.uint8)


def _share(array: np.ndarray, folder: Path) -> tuple[str, tuple[int, ...]]:
    """Store an array unless it is there, and return its file's name and its shape."""
    values = array.ravel()
    path = folder / f"{hashlib.sha256(values.data).hexdigest()[:24]}-{array.dtype}.parquet"
    if not path.exists():
        with atomic(path) as scratch:
            table = pa.table({"values": values})
            parquet.write_table(table, scratch, compression="zstd", write_page_checksum=True)
    return path.name, array.shape


def _shared(path: Path, shape: list[int]) -> np.ndarray:
    try:
        with parquet.ParquetFile(path, page_checksum_verification=True) as file:
            return np.array(file.read()["values"]).reshape(shape)
    except (OSError, pa.ArrowException):
        raise DataError(
            f"{path} is missing or damaged. A model in a run folder needs the rest of that "
            "folder; run.model(...).save(path) gives a file that stands alone."
        ) from None
