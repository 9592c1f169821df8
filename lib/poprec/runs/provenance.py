"""Which code and packages a result came from."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from poprec.files import checksum, digest

PACKAGE = Path(__file__).parents[1]


@cache
def code_digest() -> str:
    """Of the bytes of poprec's source."""
    return digest(sorted(map(checksum, PACKAGE.rglob("*.py"))))


def versions(with_torch: bool = False) -> dict[str, str]:
    """Of Python and the packages that compute. torch counts only for the work that needs it."""
    packages = ("poprec", "numba", "numpy", "scipy", "pandas")
    found = {"python": platform.python_version()} | {name: version(name) for name in packages}
    if with_torch:
        with suppress(PackageNotFoundError):  # a fit says what to install
            found["torch"] = version("torch")
    return found
