"""Run the suite's notebooks, and save their outputs in notebooks/ for a commit.

Name notebooks by number to run only those. Notebook 11 needs torch and 45 minutes, so it runs
only if it is named. With --check, only list the notebooks whose outputs are missing, come from
other code, hold a path, or are too large; that covers 11 too.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from poprec.runs.batch import reproduce
from poprec.runs.notebooks import (
    BY_NUMBER,
    NEED_TORCH,
    cells_digest,
    is_edited,
    notebook_path,
    read_notebook,
    write_notebook,
)
from poprec.runs.settings import PRESETS, resolve

MOST_BYTES = 700_000
PATH = re.compile(r"(?<![\w/+=<])/(?:home|Users|root|tmp|var|work|opt|mnt)/|\b[A-Z]:\\\\")


def fault(path: Path) -> str:
    notebook = read_notebook(path)
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    if is_edited(notebook) or any(cell["execution_count"] is None for cell in code):
        return "its outputs are missing, or come from other code"
    outputs = [output for cell in code for output in cell["outputs"]]
    if any(output.get("name") == "stderr" or "ename" in output for output in outputs):
        return "an output holds a warning or an error"
    if PATH.search(str(outputs)) or "jupyter.widget" in str(outputs):
        return "an output holds a path or a widget"
    return f"it has over {MOST_BYTES:,} bytes" if path.stat().st_size > MOST_BYTES else ""


def save_outputs(executed: Path, path: Path) -> None:
    notebook, done = read_notebook(path), read_notebook(executed)
    for cell, ran in zip(notebook["cells"], done["cells"], strict=True):
        if cell["cell_type"] == "code":
            cell["execution_count"] = ran["execution_count"]
            # The links lead into a run folder, which a reader of the repository does not have.
            cell["outputs"] = [o for o in ran["outputs"] if "poprec" not in o.get("metadata", {})]
    notebook["metadata"]["poprec"] = {"code": cells_digest(notebook)}
    write_notebook(path, notebook)


def run(numbers: list[str]) -> None:
    """Each notebook runs in the first preset that has it. Its parameters cell shows the same."""
    for preset in PRESETS:
        settings = resolve(preset=preset)
        if todo := [number for number in numbers if number in settings.notebooks]:
            with tempfile.TemporaryDirectory() as folder:
                reproduce(settings, folder, todo)
                for executed in Path(folder).glob("notebooks/*.ipynb"):
                    save_outputs(executed, notebook_path(executed.stem))
            numbers = [number for number in numbers if number not in todo]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    usual = [number for number in BY_NUMBER if options.check or number not in NEED_TORCH]
    numbers = options.numbers or usual
    if not options.check:
        run(numbers)
    faults = {number: fault(notebook_path(BY_NUMBER[number])) for number in numbers}
    if faults := {number: text for number, text in faults.items() if text}:
        lines = [f"{BY_NUMBER[number]}: {text}." for number, text in faults.items()]
        sys.exit("\n".join([*lines, f'Run `make notebooks ONLY="{" ".join(faults)}"`.']))
