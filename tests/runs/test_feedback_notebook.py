"""Notebook 12 from end to end, on a small synthetic matrix that is complete."""

import poprec
import synthetic_ratings as synthetic
from poprec.cli import main


def test_fame_raises_the_offline_gain_where_every_opinion_is_known(tmp_path):
    synthetic.frame(users=150, items=50, per_user=(50, 51)).to_csv(
        tmp_path / "all.csv", index=False
    )
    config = tmp_path / "run.toml"
    config.write_text('preset = "feedback"\ndatasets = ["all.csv"]\nseeds = 1\nrounds = 2')
    assert main(["reproduce", "--config", str(config), "--out", str(tmp_path / "run")]) == 0

    run = poprec.Run(tmp_path / "run")
    offline = run.table("true_gain").query("test == 'offline' and method == 'PBSVD++'")
    gain = offline.groupby("fame")["difference"].mean()
    assert gain[1.5] > gain[0] + 0.03
    assert set(run.table("loop_rounds")["round"]) == {1, 2}
    assert set(run.table("loop_framework")["vs page down"]) == {"untested"}
