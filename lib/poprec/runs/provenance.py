"""Which code and packages a result came from."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from poprec.files import checksum, digest

PACKAGE = Path(__file__).parents[1]
_COMPUTES_NOTHING = (
    *("cli.py", "__main__.py", "files.py", "explore/*.py", "runs/sweeps/report.py"),
    *(f"runs/{name}.py" for name in ("batch", "display", "executing", "exports", "store")),
)


@cache
def code_digest() -> str:
    """Of the part of poprec that computes. Drawing, storing and commands change no number."""
    others = {path for pattern in _COMPUTES_NOTHING for path in PACKAGE.glob(pattern)}
    return _digest_of(set(PACKAGE.rglob("*.py")) - others - _drawing_files())


@cache
def drawing_digest() -> str:
    """Of the part that turns tables into figures and files."""
    return _digest_of(_drawing_files())


def versions() -> dict[str, str]:
    """Of Python and the packages that compute."""
    packages = ("poprec", "numba", "numpy", "scipy", "pandas")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def _drawing_files() -> set[Path]:
    return {path for path in PACKAGE.glob("report/*.py") if path.stem != "comparison"}


def _digest_of(paths: set[Path]) -> str:
    return digest(sorted(map(checksum, paths)))
