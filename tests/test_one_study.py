"""One study, by each way in which users run one, on synthetic data."""

import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.cli import main
from poprec.explore import Explorer

ENDS = ["value", "low", "high"]


def test_compare_a_sweep_a_notebook_and_the_explorer_give_the_same_numbers(tmp_path):
    train, test = poprec.split(synthetic.ratings(users=90))
    files = {"ratings": tmp_path / "train.csv", "test": tmp_path / "test.csv"}
    # Twenty test users are not in training, which each way once handled differently.
    train.of_users(train.users.ids[20:]).to_frame().to_csv(files["ratings"], index=False)
    test.to_frame().to_csv(files["test"], index=False)
    train, test = poprec.read_split(*files.values())

    def ndcg(table, method):
        return table.query("method == @method and metric == 'ndcg'")[ENDS].iloc[0].tolist()

    expected = ndcg(poprec.compare({"a": poprec.PureSVD()}, train, test).data, "a")
    assert expected[1] > 0

    report = poprec.sweep({"datasets": [files], "methods": ["PureSVD"]}, tmp_path / "sweep")
    assert ndcg(report.table().data, "PureSVD") == pytest.approx(expected)

    options = [f"--{name}={path}" for name, path in files.items()]
    assert main(["reproduce", *options, "--only", "07", f"--out={tmp_path / 'run'}"]) == 0
    table = poprec.Run(tmp_path / "run").table("long_tail_cost_1")
    assert ndcg(table, "Base model") == pytest.approx(expected)

    explorer = Explorer(**files, model=poprec.PureSVD(), relevant="liked", out=tmp_path)
    assert explorer.session.view.before.ndcg.estimate()[:3] == pytest.approx(tuple(expected))
