"""How long a person waits: for a first result, for a refined list, and for a slider."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle

import pandas as pd

import poprec
from measuring import agree, duration, machine, once, publish
from poprec.explore import Explorer

FIRST_RESULT = """
import json, time
marks = [time.perf_counter()]
import poprec
marks.append(time.perf_counter())
train, test = poprec.split(poprec.load_dataset("ml-small"), "ra")
marks.append(time.perf_counter())
svd = poprec.SVDpp().fit(train)
marks.append(time.perf_counter())
svd.recommend(20)
marks.append(time.perf_counter())
poprec.PBSVDpp(svd).recommend(20)
marks.append(time.perf_counter())
poprec.rating_errors(poprec.ItemKNN().fit(train), test)
marks.append(time.perf_counter())
print(json.dumps(marks))
"""
STEPS = [
    "import poprec",
    "load and split",
    "SVD++ fit",
    "SVD++ lists",
    "PBSVD++ lists",
    "ItemKNN fit and MAE",
]


def first_results() -> pd.DataFrame:
    columns = {}
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "cached"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            marks = json.loads(
                subprocess.check_output([sys.executable, "-c", FIRST_RESULT], env=environment)
            )
            steps = pd.Series(marks).diff().dropna().set_axis(STEPS)
            steps["start to the first lists"] = marks[4] - marks[0]
            columns[state] = steps
    table = pd.DataFrame(columns)
    table["compiling"] = (table["cold"] - table["cached"]).where(~table.index.isin(STEPS[:2]))
    return table.map(duration, na_action="ignore").rename_axis("step").reset_index()


def responses() -> pd.DataFrame:
    explorer = Explorer()
    train = explorer.session.train
    busiest = train.users.ids[train.user_counts.argmax()]
    dialogue = poprec.Dialogue(explorer.session.knn, busiest)
    page = [dialogue.show()]

    def answer() -> None:
        rejected = page[0]["item"][0]
        page[0] = dialogue.answer(not_interested=rejected)
        agree(rejected not in page[0]["item"].tolist(), "a rejected item came back")

    jobs = {"A refined list after an answer": (answer, 0.1)}
    moves = {"pool": (50, 0, 500), "window": (0.5, 2.0), "weight": (-1.0, 0.5, 2.0)}
    for name, values in moves.items():
        slider, places = getattr(explorer, name), cycle(values)
        move = lambda slider=slider, places=places: setattr(slider, "value", next(places))  # noqa: E731
        jobs[f"Lists and curve after the {name} slider"] = (move, 0.3)
    rows = []
    for name, (job, target) in jobs.items():
        times = pd.Series([once(job).seconds for _ in range(21)])
        rows.append(
            (name, *map(duration, (times.median(), times.max(), target)), times.max() <= target)
        )
    return pd.DataFrame(rows, columns=["action", "median", "slowest", "target", "met"])


if __name__ == "__main__":
    publish(
        "performance.md", "start", first_results(), f"A new process on ml-small ra. {machine()}."
    )
    publish(
        "performance.md", "responses", responses(), "On ml-small, 21 times each, in the kernel."
    )
