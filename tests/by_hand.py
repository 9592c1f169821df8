"""A notebook's cells, run in this process and in any order."""

import json
from unittest.mock import patch

import poprec
from poprec.runs.notebooks import notebook_path


def code_of(path):
    cells = json.loads(path.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def run_in_reverse(name, **values):
    """Run all cells with other settings; then the two top cells, and the rest from the last up."""
    parameters, start, *rest = code_of(notebook_path(name))
    variables = {"__name__": "__main__"}
    exec(parameters, variables)
    variables |= values | {"seed": 7, "factors": 4, "pool": 5, "out": f"{values['out']}-before"}
    with patch("poprec.runs.stage.export"), patch("poprec.runs.stage.Shown"):  # drawing is slow
        for source in [start, *rest]:
            exec(source, variables)

    exec(parameters, variables)
    variables |= values
    exec(start, variables)
    for source in reversed(rest):
        exec(source, variables)


def made_by(name, folder):
    """A notebook's findings, notes and exported files."""
    record = poprec.Run(folder).records()[name]
    files = (file for exhibit in record.exhibits for file in exhibit.exports)
    return record.findings, set(record.notes), {f: (folder / f).read_bytes() for f in files}
