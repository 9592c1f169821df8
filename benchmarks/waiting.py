"""How long a person waits: for a first result, for a refined list, and for a slider."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

import pandas as pd

import poprec
import synthetic
from measuring import agree, duration, machine, marked, once, publish
from poprec.explore import Explorer
from poprec.explore.controls import traced
from poprec.explore.widgets import ControlBox

FIRST_RESULT = """
import json, time
started = time.perf_counter()
import poprec
imported = time.perf_counter()
train, test = poprec.split(poprec.load_dataset("ml-small"), "ra")
poprec.PBSVDpp().fit(train).recommend(20)
print(json.dumps([imported - started, time.perf_counter() - started]))
"""
ANSWER = "A refined list"


def first_results() -> pd.DataFrame:
    columns: dict[str, list[str]] = {"time to": ["import poprec", "PBSVD++ lists"]}
    with tempfile.TemporaryDirectory() as cache:
        for state in ("first use", "later"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, "-c", FIRST_RESULT], env=environment)
            columns[state] = [duration(seconds) for seconds in json.loads(printed)]
    return pd.DataFrame(columns)


def responses(ratings: poprec.Ratings, out: str) -> dict[str, list[float]]:
    """The seconds that each action took, each time."""
    explorer = Explorer(ratings=ratings, out=out)
    session, train = explorer.session, explorer.session.view.experiment.train
    dialogue = poprec.Dialogue(
        poprec.ItemKNN().fit(train), train.users.ids[train.user_counts.argmax()]
    )
    page = [dialogue.show()]

    def answer() -> None:
        rejected = page[0]["item"][0]
        page[0] = dialogue.answer(not_interested=rejected)
        agree(rejected not in page[0]["item"].tolist(), "a rejected item came back")

    def move(box: ControlBox, stop: int) -> float:
        seconds = once(lambda: box.stop.set_state({"value": stop})).seconds
        used = getattr(session.view.reranker, box.control.name)
        agree(used == box.control.stops[stop], "a slider's value was not used")
        return seconds

    times = {ANSWER: [once(answer).seconds for _ in range(21)]}
    for item in train.items.ids[train.item_counts.argsort()[-5:]]:
        session.give(item, 5)  # so that the visitor's lists are redrawn and saved too
    poprec.PBSVDpp(session.view.model, pool=None).recommend()  # compiles, once in an install
    for place, name in enumerate(session.inputs.rerankers):
        explorer.menus["reranker"].set_state({"index": place})
        agree(session.view.state.reranker == name, f"{name} could not be chosen")
        line = traced(session.view.controls)
        seconds = times.setdefault("A slider", [])
        for box in [box for box in explorer.controls.children if box.control.slides]:
            default, stops = box.stop.value, box.control.stops
            # A place that was visited or traced before costs next to nothing, so it is left out.
            drawn = session.view.lines[name] if box.control.name == line.name else ()
            known = [getattr(each, line.name) for each in drawn]
            places = range(len(stops))[:: -max(1, len(stops) // 8)]
            seconds += [move(box, at) for at in places if at != default and stops[at] not in known]
            move(box, default)
    return times


def response_table() -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as out:
        small = responses(poprec.load_dataset("ml-small"), out)
        large = responses(poprec.Ratings(synthetic.like_ml1m()), out)

    def cell(seconds: list[float]) -> str:
        return f"{duration(statistics.median(seconds))} ({duration(max(seconds))})"

    rows = []
    for action, seconds in small.items():
        target = 0.1 if action == ANSWER else 0.3
        own = marked(cell(seconds), max(seconds) <= target)
        rows.append((action, own, duration(target), cell(large[action])))
    return pd.DataFrame(rows, columns=["action", "ml-small", "target", "ML-1M's shape"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["start", "responses"])
    table = parser.parse_args().table
    if table != "responses":
        caption = f"A new process on ml-small ra. {machine()}."
        publish("performance.md", "start", first_results(), caption)
    if table != "start":
        caption = "The median time in the kernel, and the slowest in brackets."
        publish("performance.md", "responses", response_table(), caption)
