"""A Python script that reproduces what is on screen with the library alone."""

import math
import re
from typing import Any

from poprec.data.datasets import COMES_SPLIT, DATASETS, EMBEDDED
from poprec.evaluation.papers.saia import LIST_LENGTHS
from poprec.explore.experiment import Experiment
from poprec.explore.state import answers_in, ratings_in
from poprec.explore.view import CURRENT, ITEM_CF, View
from poprec.explore.visitor import LENGTH, answered
from poprec.models.base import Recommender
from poprec.runs.dataset_settings import READING_SETTINGS


def script(view: View) -> str:
    state, experiment = view.state, view.experiment
    is_given = view.model is experiment.inputs.own_model
    model = "my_model" if is_given else f"{_spelled(view.model, 'my_model')}.fit(train)"
    code = f"""\
import pandas as pd

import poprec
from poprec.report import figures

{_data(experiment)}
model = {model}
reranker = {_spelled(view.reranker, "my_reranker", model="model")}
methods = {{{state.model!r}: model, {state.reranker!r}: reranker}}

def show(name, table):
    print(name, table.to_string(index=False), "", sep="\\n")

for name, method in methods.items():
    show(name, method.recommend({LENGTH}, users=[{state.visit.user!r}], details=True))
{_visitor(view)}
options = dict(relevant={state.relevant!r}, metrics=["precision", "ndcg", "aplt"])
cost = poprec.compare(methods, train, test, **options).data
show("Cost", cost[["method", "metric", "value", "difference_low", "difference_high"]])

def measure(name, method, at):
    lists = method.recommend(max(at), test.of_users(train.users.ids).users.ids)
    table = poprec.evaluate(lists, test, at, train=train, **options)
    return table.assign(dataset={state.dataset!r}, method=name)

curves = {{"TopPop": poprec.TopPop().fit(train)}} | methods
precision = pd.concat(measure(name, each, {LIST_LENGTHS}) for name, each in curves.items())
show("Precision", precision.pivot(index="n", columns="method", values="precision").reset_index())
figures.precision(precision).savefig("reproduced_precision.pdf")

lines = {{
{_lines(view)}
    {state.model!r}: [model],
    {CURRENT!r}: [reranker],
}}
tradeoff = pd.concat(measure(name, each, [{LENGTH}]) for name in lines for each in lines[name])
show("Trade-off", tradeoff[["method", "ndcg", "aplt"]])
figures.frontier(tradeoff).savefig("reproduced_tradeoff.pdf")
print("The plots are in reproduced_precision.pdf and reproduced_tradeoff.pdf.")
"""
    if re.search(r"\bmy_(ratings|model|reranker)\b", code):
        return f"# Names that start with my_ stand for what you gave the explorer.\n{code}"
    return code


def _data(experiment: Experiment) -> str:
    source, settings = experiment.source, experiment.inputs.settings
    parts = ["train", "test"] if experiment.comes_split else ["ratings"]
    thresholds = source.model_dump(include={"positive", "liked"}, exclude_none=True)
    if experiment.inputs.own_data:
        read = "my_ratings, my_test" if experiment.comes_split else "my_ratings"
    elif source.ratings in DATASETS:
        loader = "load_split" if source.ratings in COMES_SPLIT else "load_dataset"
        folder = {} if source.ratings in EMBEDDED else {"data_dir": settings.data_dir}
        read = f"poprec.{loader}({_arguments(source.ratings, **folder)})"
    else:
        options = source.model_dump(include=set(READING_SETTINGS), exclude_defaults=True)
        files = [source.ratings, source.test] if source.test else [source.ratings]
        reader = "read_split" if source.test else "read_ratings"
        read, thresholds = f"poprec.{reader}({_arguments(*files, **options, **thresholds)})", {}

    steps = [
        f".with_thresholds({_arguments(**thresholds)})" if thresholds else "",
        "" if source.at_least is None else f".at_least({source.at_least})",
        f".with_head({_arguments(**source.head)})" if source.head else "",
    ]
    lines = [f"{', '.join(parts)} = {read}"]
    lines += [f"{part} = {part}{step}" for step in steps if step for part in parts]
    if source.core:
        lines.append(f"{parts[0]} = {parts[0]}.core({source.core})")
    if source.users:
        lines.append(f"{parts[0]} = {parts[0]}.sample_users({source.users}, seed={settings.seed})")
    if not experiment.comes_split:
        how = _arguments(source.split or "random", **source.options, seed=settings.seed)
        lines.append(f"train, test = poprec.split(ratings, {how})")
    if experiment.is_sampled:
        sample = _arguments(len(experiment.measured.users), seed=settings.seed)
        lines.append(f"test = test.of_users(train.users.ids).sample_users({sample})")
    return "\n".join(lines)


def _lines(view: View) -> str:
    entries = []
    for name, line in view.lines.items():
        along = view.experiment.traced[name].name
        call = _spelled(line[0], "my_reranker", **{"model": "model", along: "value"})
        values = ", ".join(str(_literal(getattr(each, along))) for each in line)
        entries.append(f"    {name!r}: [{call} for value in [{values}]],")
    return "\n".join(entries)


def _visitor(view: View) -> str:
    visitor, visit, code = view.experiment.visitor, view.state.visit, ""
    if ITEM_CF in view.visitor_lists:
        code += f"""
knn = {_spelled(visitor.item_cf, "knn")}.fit(train)
dialogue = poprec.Dialogue(knn, ratings={ratings_in(visit.refined)!r}, n=len(train.items))
offers = dialogue.answer({_arguments(**answered(visit.refined))})
established = train.items.ids[train.item_counts >= {visitor.fewest_ratings}]
show("For your taste", offers[offers["item"].isin(established)].head({LENGTH}))
"""
    if view.state.model in view.visitor_lists:
        code += f"""
rated, answered = {ratings_in(visit.feedback)!r}, {list(answers_in(visit.feedback))!r}
for name, method in methods.items():
    yours = method.recommend_for(rated, {LENGTH} + len(answered), details=True)
    show(f"Yours from {{name}}", yours[~yours["item"].astype(str).isin(answered)].head({LENGTH}))
"""
    return code


def _spelled(method: Recommender, owner: str, /, **instead: str) -> str:
    """The call that makes a method. A setting that has no literal is taken from `owner`."""
    kind = type(method)
    settings = [
        f"{name}={instead.get(name) or _literal(value) or f'{owner}.{name}'}"
        for name, value in method.settings().items()
    ]
    module = "poprec." if kind.__module__.startswith("poprec.") else ""
    return f"{module}{kind.__name__}({', '.join(settings)})"


def _arguments(*values: Any, **options: Any) -> str:
    named = (f"{name}={value!r}" for name, value in options.items())
    return ", ".join([*map(repr, values), *named])


def _literal(value: Any) -> str | None:
    if type(value) is float and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value) if value is None or type(value) in (bool, int, float, str) else None
