"""Which code and packages a result came from."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from poprec.files import checksum, digest

PACKAGE = Path(__file__).parents[1]


@cache
def code_digest() -> str:
    """Of the bytes of poprec's source."""
    return digest(sorted(map(checksum, PACKAGE.rglob("*.py"))))


def versions() -> dict[str, str]:
    """Of Python and the packages that compute."""
    packages = ("poprec", "numba", "numpy", "scipy", "pandas")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
