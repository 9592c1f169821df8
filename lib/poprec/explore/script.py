"""A Python script that reproduces what is on screen with the library alone."""

import ast
import math
from typing import Any

from poprec.data.datasets import DATASETS, EMBEDDED
from poprec.evaluation.papers.saia import LIST_LENGTHS
from poprec.explore.controls import traced
from poprec.explore.experiment import Experiment
from poprec.explore.state import answers_in, ratings_in
from poprec.explore.view import CURRENT, View
from poprec.explore.visitor import LENGTH
from poprec.models.base import Recommender

_GIVEN = ("my_ratings", "my_test", "my_model", "my_reranker")


def script(view: View, definitions: str = "") -> str:
    state, experiment = view.state, view.experiment
    is_given = view.model is experiment.inputs.own_model
    model = "my_model" if is_given else f"{_call_of(view.model, 'my_model')}.fit(train)"
    code = f"""\
{_data(experiment)}
model = {model}
reranker = {_call_of(view.reranker, "my_reranker", model="model")}
methods = {{{state.model!r}: model, {state.reranker!r}: reranker}}

def show(name, table):
    print(name, table.to_string(index=False), "", sep="\\n")

for name, method in methods.items():
    show(name, method.recommend({LENGTH}, users=[{state.visit.user!r}], details=True))
{_visitor(view) if state.model in view.visitor_lists else ""}
# Finished lists get the paired test over users, which describes this one fitted model.
options = dict(relevant={state.relevant!r}, metrics=["precision", "ndcg", "aplt"])
lists = {{name: method.recommend({LENGTH}) for name, method in methods.items()}}
cost = poprec.compare(lists, train, test, **options).data
show({f"Cost of {view.wording}"!r}, cost.filter(regex="method|metric|^value|^difference"))

def measure(methods, at):
    return poprec.run_trials(methods, {{{state.dataset!r}: (train, test)}}, at=at, **options).rows

precision = measure({{"TopPop": poprec.TopPop()}} | methods, {LIST_LENGTHS})
show("Precision", precision.pivot(index="n", columns="method", values="precision").reset_index())
figures.precision(precision).savefig("reproduced_precision.pdf")

lines = {{
{_lines(view)}    {state.model!r}: {{"": model}},
    {CURRENT!r}: {{{view.wording!r}: reranker}},
}}
points = [(name, *point) for name in lines for point in lines[name].items()]
tradeoff = pd.concat(measure({{n: each}}, {LENGTH}).assign(settings=s) for n, s, each in points)
show("Trade-off", tradeoff[["method", "settings", "ndcg", "aplt"]])
figures.frontier(tradeoff, ring={CURRENT!r}, sqrt=True).savefig("reproduced_tradeoff.pdf")
print("The plots are in reproduced_precision.pdf and reproduced_tradeoff.pdf.")
"""
    imports = "import pandas as pd\n\nimport poprec\nfrom poprec.report import figures\n"
    return f"{imports}{definitions}{_demand(view, definitions + code)}\n{code}"


def _demand(view: View, code: str) -> str:
    """Lines that stop the script unless the user's own objects and classes are there."""
    own = (view.experiment.inputs.own_model, view.experiment.inputs.own_reranker)
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    unset = {name.id for name in names} - {n.id for n in names if isinstance(n.ctx, ast.Store)}
    if not (needed := sorted(unset & {*_GIVEN, *(type(method).__name__ for method in own)})):
        return ""
    return f"""
# What you gave the explorer. Define it above, or run this in your notebook with %run -i.
if missing := [name for name in {needed} if name not in globals()]:
    raise SystemExit(f"First define {{', '.join(missing)}}, as you gave it to the explorer.")
"""


def _data(experiment: Experiment) -> str:
    source, settings = experiment.source, experiment.inputs.settings
    seed, options = settings.seed, source.model_dump(exclude_defaults=True, exclude={"factors"})
    if source.ratings in DATASETS and source.ratings not in EMBEDDED:
        options["data_dir"] = settings.data_dir
    data = f"poprec.load_data({_arguments(**options, seed=seed)})"
    if experiment.inputs.own_data:
        own = f"my_ratings.sample_users({source.users}, {seed})" if source.users else "my_ratings"
        how = _arguments(how=source.split or "random", **source.options, seed=seed)
        data = f"{own}, my_test" if experiment.comes_split else f"poprec.split({own}, {how})"
    if size := experiment.sample:
        data += f"\ntest = test.of_users(train.users.ids).sample_users({size}, {seed})"
    return f"train, test = {data}"


def _lines(view: View) -> str:
    entries = ""
    for name, line in view.lines.items():
        along = traced(view.experiment.controls[name]).name
        call = _call_of(line[0], "my_reranker", **{"model": "model", along: "at"})
        values = ", ".join(str(_literal(getattr(each, along))) for each in line)
        settings = f"{view.line_wording(name)}, {along} "
        entries += f"    {name!r}: {{{settings!r} + str(at): {call} for at in [{values}]}},\n"
    return entries


def _visitor(view: View) -> str:
    feedback = view.state.visit.feedback
    return f"""
rated, answered = {ratings_in(feedback)!r}, {list(answers_in(feedback))!r}
for name, method in methods.items():
    yours = method.recommend_for(rated, {LENGTH} + len(answered), details=True)
    show(f"Yours from {{name}}", yours[~yours["item"].astype(str).isin(answered)].head({LENGTH}))
"""


def _call_of(method: Recommender, owner: str, /, **instead: str) -> str:
    """The call that makes a method. A setting that has no literal is taken from `owner`."""
    kind = type(method)
    settings = [
        f"{name}={instead.get(name) or _literal(value) or f'{owner}.{name}'}"
        for name, value in method.settings().items()
    ]
    module = "poprec." if kind.__module__.startswith("poprec.") else ""
    return f"{module}{kind.__name__}({', '.join(settings)})"


def _arguments(**options: Any) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _literal(value: Any) -> str | None:
    if type(value) is float and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value) if value is None or type(value) in (bool, int, float, str) else None
