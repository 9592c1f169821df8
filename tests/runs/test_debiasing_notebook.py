"""Notebook 11 from end to end, on synthetic ratings with a tiny budget."""

import pytest

import poprec
from poprec.runs.notebooks import notebook_path, read_notebook


@pytest.mark.torch
def test_the_notebook_runs_on_a_file_of_ones_own(small, tmp_path):
    small.to_frame().to_csv(tmp_path / "mine.csv", index=False)
    cells = read_notebook(notebook_path("11_debiasing"))["cells"]
    parameters, *rest = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    variables = {"__name__": __name__}
    exec(parameters, variables)
    variables |= {"ratings": str(tmp_path / "mine.csv"), "out": tmp_path / "run"}
    variables |= {"seeds": 2, "penalties": [0.001], "most_epochs": {"MF": 2, "LightGCN": 2}}
    for source in rest:
        exec(source.replace('# "MyLoss"', '"MyLoss"'), variables)

    assert variables["mine"].equals(variables["built_in"])
    run = poprec.Run(tmp_path / "run")
    values = run.table("debiasing").set_index(["method", "backbone", "dataset"])["value"]
    assert set(values.index.unique("dataset")) == {"mine, random", "mine, uniform"}
    assert values.count() == 2 * (7 + 7 + 2)
    assert values["MyLoss"].equals(values["IPS"])
    assert set(run.table("debiasing_choices")["trials"]) == {3}
    assert set(run.table("debiasing_mf")["reference"]) == {"MF: Discount"}
