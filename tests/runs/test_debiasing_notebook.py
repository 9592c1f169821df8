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
    variables |= {"seeds": 2, "budget": 2, "most_epochs": 2}
    for source in rest:
        exec(source.replace('# "MyLoss"', '"MyLoss"'), variables)

    assert variables["mine"].equals(variables["built_in"])
    table = poprec.Run(tmp_path / "run").table("debiasing")
    values = table.pivot(index=["dataset", "metric"], columns="method", values="value")
    assert list(values.index.unique("dataset")) == ["mine random", "mine uniform"]
    assert values.shape[1] == 19 and values.notna().all(axis=None)
    assert values["MyLoss on LightGCN"].equals(values["IPS on LightGCN"])
    assert "split: uniform" not in variables["results"].select("mine random").setup
