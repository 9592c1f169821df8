"""The suite's notebooks, and reading and writing notebook files."""

import ast
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from poprec.errors import SettingsError
from poprec.files import digest, write_text
from poprec.runs.provenance import PACKAGE


class Notebook(NamedTuple):
    title: str
    """Of its section in the report."""
    needs_ratings: bool = False
    gives_verdict: bool = False
    """Whether it reproduces one of the two papers. Then its first finding heads the report."""


SUITE = {  # in the report's order, which puts what matters most first
    "05_figures": Notebook("Saia et al.: PBSVD++", needs_ratings=True, gives_verdict=True),
    "04_item_cf_refinement": Notebook(
        "Almu et al.: refining item CF", needs_ratings=True, gives_verdict=True
    ),
    "06_beyond_the_paper": Notebook("Is the gain more than popularity?"),
    "07_long_tail": Notebook("What does the long tail cost?"),
    "08_random_exposure": Notebook("Does popularity help users?", needs_ratings=True),
    "09_popularity_bias": Notebook("How biased is each model?"),
    "10_recency": Notebook("Does popularity go stale?"),
    "11_debiasing": Notebook("Does training against popularity beat a plain discount?"),
    "12_feedback_loop": Notebook("What do people really get?", needs_ratings=True),
    "03_pbsvdpp": Notebook("How PBSVD++ re-ranks", needs_ratings=True),
    "02_svdpp_baseline": Notebook("The SVD++ baseline", needs_ratings=True),
    "01_data_prep": Notebook("Popularity in the data"),
}
BY_NUMBER = {name[:2]: name for name in sorted(SUITE)}
NEED_TORCH = {"11"}


def notebook_path(name: str) -> Path:
    """In the installed package, or in the checkout of an editable install."""
    packaged = PACKAGE / "notebooks"
    return (packaged if packaged.is_dir() else PACKAGE.parents[1] / "notebooks") / f"{name}.ipynb"


def read_notebook(path: Path) -> dict[str, Any]:
    try:
        notebook = json.loads(path.read_bytes())
        return {"cells": list(notebook["cells"]), "metadata": {}} | notebook
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SettingsError(f"{path} cannot be read as a notebook: {error}") from None


def write_notebook(path: Path, notebook: dict[str, Any]) -> None:
    """Without papermill's times and paths, so that every run gives the same bytes."""
    for part in (notebook, *notebook["cells"]):
        metadata = part["metadata"].items()
        part["metadata"] = {k: v for k, v in metadata if v and k not in ("papermill", "execution")}
    write_text(path, json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n")


def declared(notebook: dict[str, Any]) -> list[str]:
    """The names that the parameters cell sets."""
    cells = filter(_holds_parameters, notebook["cells"])
    return [name for cell in cells for name, _ in _assignments("".join(cell["source"]))]


def set_parameters(notebook: dict[str, Any], values: dict[str, Any]) -> None:
    """Write the values that the parameters cell declares into it, and clear all outputs."""
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
        if _holds_parameters(cell):
            cell["source"] = _assigned("".join(cell["source"]), values).splitlines(True)


def _holds_parameters(cell: dict[str, Any]) -> bool:
    return "parameters" in cell["metadata"].get("tags", [])


def _assignments(source: str) -> Iterator[tuple[str, ast.expr]]:
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise SettingsError(f"A parameters cell must be plain Python: {error}") from None
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], old) | ast.AnnAssign(ast.Name(name), _, old) if old:
                yield name, old


def _assigned(source: str, values: dict[str, Any]) -> str:
    lines = source.encode().split(b"\n")  # ast counts columns in bytes
    for name, old in reversed(list(_assignments(source))):
        if name in values and ast.unparse(old) != repr(values[name]):
            first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
            before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
            lines[first : last + 1] = [before + _literal(values[name]).encode() + after]
    return b"\n".join(lines).decode()


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return "".join(["[\n", *(f"    {each!r},\n" for each in value), "]"])
    return repr(value)


def cells_digest(notebook: dict[str, Any]) -> str:
    """Of the code cells alone, so that running, saving and annotating are no change."""
    code = ("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code")
    return digest([source.strip() for source in code if source.strip()])


def is_edited(notebook: dict[str, Any]) -> bool:
    """Each of the suite's notebooks carries the digest that it was released with."""
    return bool(notebook["metadata"].get("poprec", {}).get("code") != cells_digest(notebook))
