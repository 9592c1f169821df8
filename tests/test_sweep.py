import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pandas as pd
import pytest

import poprec
import synthetic_ratings as synthetic
from poprec.pipeline import sweep as sweeps
from poprec.pipeline.cli import main

PLAN = """
datasets = ["ratings.csv"]
splits = ["ra", { split = "latest", count = 2 }]
seeds = [0, 1]
at = [5, 10]
methods = [
    "TopPop",
    { method = "PBSVD++", pool = [20, "all"], factors = 20 },
    { method = "EASE binary", tune = true },
]
"""

# Stops in its first job until it is killed, so that the worker surely dies part-way.
STALLING = """
import os, time
from pathlib import Path
import poprec

class Stalling(poprec.TopDPI):
    def learn(self, train):
        if marker := os.environ.get("STALL"):
            Path(marker).touch()
            time.sleep(300)
"""


@pytest.fixture
def plan(tmp_path):
    synthetic.frame().to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


def test_the_table_has_every_combination_with_the_librarys_numbers(plan, small, tmp_path):
    table = pd.read_csv(sweeps.sweep(plan, tmp_path / "out"))
    assert (
        len(table.drop_duplicates(["split", "method", "settings", "seed", "n"]))
        == len(table)
        == 2 * 4 * 2 * 2
    )
    train, test = poprec.split(small, "latest", count=2)
    lists = poprec.PBSVDpp(poprec.SVDpp(20, seed=1), None).fit(train).recommend(10)
    row = (
        table[table["settings"] == '{"pool": null, "factors": 20}']
        .query("seed == 1 and n == 10")
        .iloc[-1]
    )
    assert row["ndcg"] == pytest.approx(poprec.evaluate(lists, test, 10, "liked")["ndcg"].item())
    assert row["gini"] == pytest.approx(poprec.popularity_bias(lists, train)["gini"])


def test_a_sweep_resumes_and_redoes_what_changed(plan, tmp_path, capsys):
    first = sweeps.sweep(plan, tmp_path / "out").read_text()
    for path in sorted(tmp_path.glob("out/jobs/*"))[:3]:
        path.unlink()
    assert sweeps.sweep(plan, tmp_path / "out").read_text() == first
    assert "13 of 16 jobs are done" in capsys.readouterr().out
    synthetic.frame(seed=1).to_csv(tmp_path / "ratings.csv", index=False)
    assert sweeps.sweep(plan, tmp_path / "out").read_text() != first
    assert capsys.readouterr().out.startswith("0 of 16")


def test_a_diverging_job_is_noted_and_the_rest_go_on(plan, tmp_path):
    plan.write_text(
        'datasets = ["ratings.csv"]\nmethods = [{method = "SVD++", learning_rate = [9, 0.01]}]'
    )
    table = pd.read_csv(sweeps.sweep(plan, tmp_path / "out"))
    assert table["ndcg"].isna().tolist() == [True, False]
    assert "diverged" in table["note"][0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"TopPop"', '"Toppop"', "Unknown method"),
        ("factors", "factor", "factor: there is no such"),
        ("seeds", "seed", "seed: there is no such"),
    ],
)
def test_a_mistake_is_found_before_any_job(plan, tmp_path, capsys, old, new, message):
    plan.write_text(PLAN.replace(old, new))
    assert main(["sweep", str(plan), "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_dask_cluster_gives_the_local_table_though_a_worker_is_killed(
    plan, tmp_path, monkeypatch
):
    from distributed import Client

    (tmp_path / "stalling.py").write_text(STALLING)
    monkeypatch.syspath_prepend(tmp_path)
    plan.write_text(
        PLAN.replace("TopPop", "stalling:Stalling").replace("[0, 1]", str(list(range(8))))
    )
    local = sweeps.sweep(plan, tmp_path / "local").read_text()

    with ExitStack() as stack:

        def dask(name, *arguments, **variables):
            (tmp_path / name).mkdir()
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            command += ["--dashboard-address", "127.0.0.1:0"]
            environment = os.environ | {"PYTHONPATH": str(tmp_path), **variables}
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path / name, env=environment)
            )
            stack.callback(process.kill)
            return process

        contact, marker = tmp_path / "scheduler.json", tmp_path / "stalled"
        dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = ("worker", address, "--nthreads", "1", "--no-nanny")
        doomed = dask("doomed", *worker, STALL=str(marker))

        def kill():
            # The second worker joins only now, or it might take every job that stalls.
            wait_for(marker.exists)
            dask("survivor", *worker)
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=90)
            doomed.kill()

        threading.Thread(target=kill, daemon=True).start()
        assert sweeps.sweep(plan, tmp_path / "cluster", address).read_text() == local
        assert doomed.poll() is not None


def test_a_split_that_the_data_does_not_allow_is_noted(plan, tmp_path):
    synthetic.frame().drop(columns="timestamp").to_csv(tmp_path / "ratings.csv", index=False)
    table = pd.read_csv(sweeps.sweep(plan, tmp_path / "out"))
    assert (table["note"].str.contains("needs times") == (table["split"] != "ra")).all()


def test_a_change_beside_a_method_of_ones_own_is_not_reused(plan, tmp_path, monkeypatch, capsys):
    (tmp_path / "own.py").write_text("import poprec\nclass Own(poprec.TopPop): pass")
    monkeypatch.syspath_prepend(tmp_path)
    plan.write_text('datasets = ["ratings.csv"]\nmethods = ["TopPop", "own:Own"]')
    sweeps.sweep(plan, tmp_path / "out")
    (tmp_path / "helper.py").write_text("POWER = 2")
    sweeps.sweep(plan, tmp_path / "out")
    assert "1 of 2 jobs are done" in capsys.readouterr().out
