"""Notebook 10 from end to end, on a small synthetic log."""

import pytest

import by_hand
import poprec
import synthetic_ratings as synthetic
from poprec.cli import main


def test_it_runs_on_a_log_with_times_and_leaves_out_one_without(tmp_path, capsys):
    frame = synthetic.frame()
    frame.to_csv(tmp_path / "timed.csv", index=False)
    frame.drop(columns="timestamp").to_csv(tmp_path / "timeless.csv", index=False)
    config = tmp_path / "run.toml"
    datasets = 'datasets = ["timed.csv", "timeless.csv"]'
    config.write_text(f'preset = "recency"\n{datasets}\ncuts = 2\nseeds = 2')
    assert main(["reproduce", "--config", str(config), "--out", str(tmp_path / "run")]) == 0
    assert "timeless has no times" in capsys.readouterr().out

    run = poprec.Run(tmp_path / "run")
    shares = run.table("recency_cuts")["training ratings"] / len(frame)
    assert shares.round(2).tolist() == [0.8, 0.9]
    ndcg = run.table("half_life").query("half_life == '7' and cut == 'Cut 2'")["ndcg"].item()
    train, test = poprec.split(poprec.Ratings(frame), "time", share=0.1)
    lists = poprec.TopPop(half_life=7).fit(train).recommend(10)
    assert ndcg == pytest.approx(poprec.evaluate(lists, test, 10, "liked")["ndcg"].item())
    assert run.table("recency_methods")["method"].nunique() == 16
    tuned = run.table("recency_tuning").query("method == 'Recent PBSVD++'")["chosen"]
    assert tuned.str.fullmatch(r"half_life [^,]*").all()
    assert len(tuned)
    tests, wins = run.table("recency_tests"), run.table("recency_wins")
    assert set(tests["cut"]) == {1, 2}
    assert wins["ahead"].sum() + wins["behind"].sum() == (tests["p_adjusted"] < 0.05).sum()

    datasets = [str(tmp_path / name) for name in ("timed.csv", "timeless.csv")]
    by_hand.run_in_reverse("10_recency", datasets=datasets, cuts=2, seeds=2, out=tmp_path / "again")
    clean, again = (by_hand.made_by("10_recency", tmp_path / each) for each in ("run", "again"))
    assert again == clean
