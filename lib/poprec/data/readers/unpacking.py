"""The bytes of a file, out of its zip, tar or gzip, within the limits on size."""

import gzip
import io
import re
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

from poprec.errors import DataError, MissingDataError
from poprec.resources import require_memory

EXPANSION = 50
"""How many times its own size a file may expand to. Real ratings pack 3 to 20 times."""
ALWAYS_UNPACKED = 5_000_000
"""The bytes that any file may expand to."""
USE_LESS = "Use a part of it, or a machine with more memory."

_GZIP = b"\x1f\x8b"
_TARS = (".tar", ".tgz", ".tar.gz")


def unpack(path: Path, member: str) -> tuple[bytes, str]:
    """A file's bytes, and its name. Of several in an archive, the one that `member` matches."""
    source, packed = str(path), path.stat().st_size

    def fits(name: str) -> bool:
        return bool(re.fullmatch(member, PurePosixPath(name).name.lower()))

    if source.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            # macOS adds a hidden twin of each file.
            names = [name for name in archive.namelist() if not re.search(r"(^|/)\.|/$", name)]
            name = _only([name for name in names if fits(name)] or names, names, source)
            check_size(size := archive.getinfo(name).file_size, packed, source)
            with archive.open(name) as file:
                data, source = file.read(size + 1), f"{source}/{name}"
    elif source.lower().endswith(_TARS):
        with tarfile.open(path) as tar:
            files, size = {}, 0
            for entry in tar:  # Checked as it goes, since skipping a file means unpacking it.
                check_size(size := size + entry.size + tarfile.BLOCKSIZE, packed, source)
                if content := tar.extractfile(entry) if entry.isfile() else None:
                    files[entry.name] = content
            name = _only([name for name in files if fits(name)], list(files), source)
            data, source = files[name].read(), f"{source}/{name}"
    else:
        require_memory(2 * packed, f"Reading {source}", USE_LESS)
        data = path.read_bytes()
    if data.startswith(_GZIP):  # The name does not tell: x.parquet.gz is plain Parquet.
        unpacked = io.BytesIO()
        with gzip.open(io.BytesIO(data)) as stream:
            while unpacked.write(stream.read(1 << 24)):
                check_size(unpacked.tell(), packed, source)
        data = unpacked.getvalue()
    return data, source


def check_size(unpacked: int, packed: int, source: str) -> None:
    if unpacked > max(ALWAYS_UNPACKED, EXPANSION * packed):
        raise DataError(
            f"{source} expands to more than {EXPANSION} times its size, which is the limit. If "
            "it is sound, unpack it or save it as CSV, and give that file."
        )
    require_memory(unpacked, f"Unpacking {source}", USE_LESS)


def _only(fitting: list[str], names: list[str], source: str) -> str:
    if len(fitting) != 1:
        error = DataError if fitting else MissingDataError
        raise error(f"{source} holds {names[:20]}. Unpack it, and give the file to read.")
    return fitting[0]
