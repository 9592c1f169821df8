"""Datasets x splits x methods x settings x seeds into one tidy table, here or on a Dask cluster."""

import importlib
import inspect
import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pandas as pd
import pydantic
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt
from tqdm.auto import tqdm

from poprec.errors import DataError, DivergenceError, SettingsError, TooLargeError
from poprec.evaluation.bias import popularity_bias
from poprec.evaluation.methods import METHODS, Method
from poprec.evaluation.metrics import Relevant, evaluate
from poprec.evaluation.tuning import combinations, tune
from poprec.files import atomic, checksum, digest, write_text
from poprec.models.base import Recommender
from poprec.pipeline import sources
from poprec.pipeline.run import code_digest, versions
from poprec.pipeline.settings import (
    Cut,
    Source,
    Strict,
    explain,
    home,
    none_for_all,
    read_file,
    validate,
)
from poprec.report.tables import to_csv
from poprec.report.text import key


def _named(field: str) -> BeforeValidator:
    """Lets a bare name stand for a table that holds only that."""
    return BeforeValidator(lambda entry: {field: entry} if isinstance(entry, str) else entry)


class Entry(pydantic.BaseModel, extra="allow"):
    """A method, and a value or a list of values for any of its settings."""

    method: str
    tune: bool = False


class Sweep(Strict):
    datasets: Annotated[list[Source], Field(min_length=1)]
    splits: Annotated[list[Annotated[Cut, _named("split")]], Field(min_length=1)] = [Cut()]
    methods: Annotated[list[Annotated[Entry, _named("method")]], Field(min_length=1)]
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]
    at: Annotated[list[PositiveInt], Field(min_length=1)] = [10]
    relevant: Relevant = "liked"
    data_dir: str | None = None


class Job(NamedTuple):
    dataset: str
    cut: Cut
    method: str
    settings: dict[str, Any]
    tune: bool
    seed: int
    at: list[int]
    relevant: Relevant
    code: str


def sweep(file: str | Path, out: str | Path | None = None, scheduler: str | None = None) -> Path:
    """Run the jobs of a sweep file that have no result yet, and return the table's path.

    Each result is stored under a digest of its job, data and code, so none is ever overwritten.
    """
    plan = validate(Sweep, read_file(file))
    names = [source.title for source in plan.datasets]
    if len(set(names)) < len(names):
        raise SettingsError(f"The datasets are called {names}; give each a name of its own.")
    variants = [variant for entry in plan.methods for variant in _variants(entry)]
    folder = Path(out or home() / "data" / "runs" / f"sweep-{key(Path(file).stem)}").expanduser()
    data_dir = plan.data_dir or str(home() / "data/raw")

    codes = {entry.method: _code(entry.method) for entry in plan.methods}
    helpers, packages = {method: _helpers(method) for method in codes}, versions()
    data, jobs = {}, {}
    for source in plan.datasets:
        read = data[source.title] = sources.read(source, data_dir).sample_users(source.users, 0)
        content = [part.checksum() for part in (read.ratings, read.test) if part]
        cuts = [Cut()] if source.comes_split else plan.splits
        for cut, (method, settings, tuned), seed in product(cuts, variants, plan.seeds):
            job = Job(
                source.title,
                cut,
                method,
                settings,
                tuned,
                seed,
                plan.at,
                plan.relevant,
                codes[method],
            )
            name = digest(job, content, packages, helpers[method])[:24]
            jobs[folder / "jobs" / f"{name}.parquet"] = job

    todo = {path: job for path, job in jobs.items() if not path.exists()}
    print(f"{len(jobs) - len(todo)} of {len(jobs)} jobs are done already", flush=True)
    if scheduler and todo:
        results = _on_cluster(todo, data, scheduler)
    else:
        results = ((path, run_job(job, data[job.dataset])) for path, job in todo.items())
    failed = {}
    for path, result in tqdm(results, "Jobs", len(todo), disable=None):
        if "note" in result:  # not stored, since another machine may have the memory
            failed[path] = result
            print(*result.iloc[0], sep="; ")
            continue
        with atomic(path) as scratch:
            result.to_parquet(scratch)
    table = pd.concat(failed[path] if path in failed else pd.read_parquet(path) for path in jobs)
    write_text(folder / "sweep.csv", to_csv(table.convert_dtypes()))
    return folder / "sweep.csv"


def run_job(job: Job, data: sources.Data) -> pd.DataFrame:
    """One row for each list length; or one with a note, if the job cannot be done."""
    if job.code != _code(job.method):
        raise SettingsError("A worker has other code than the client; install the same poprec.")
    method = _method(job.method)
    model = method.build(job.seed, **job.settings)
    grid = {name: values for name, values in method.grid.items() if name not in job.settings}
    labels = {
        "dataset": job.dataset,
        "split": data.wording(job.cut),
        "method": job.method,
        "settings": json.dumps(job.settings),
        "seed": job.seed,
    }
    try:
        train, test = data.split(job.cut, job.seed)
        tuning = tune(model, train, grid if job.tune else {}, relevant=job.relevant, seed=job.seed)
        lists = tuning.model.recommend(max(job.at), test.of_users(train.users.ids).users.ids)
    except (DataError, DivergenceError, TooLargeError) as error:
        return pd.DataFrame([labels | {"note": str(error)}])
    labels["tuned"] = json.dumps(tuning.best) if job.tune else ""
    scores = evaluate(lists, test, job.at, job.relevant).to_dict("records")
    return pd.DataFrame(labels | row | popularity_bias(lists, train, row["n"]) for row in scores)


def _variants(entry: Entry) -> Iterator[tuple[str, dict[str, Any], bool]]:
    grid = {
        name: [none_for_all(each) for each in (value if isinstance(value, list) else [value])]
        for name, value in (entry.model_extra or {}).items()
    }
    if not all(grid.values()):
        raise SettingsError(f"{entry.method} has a setting with no values.")
    if "seed" in grid:
        raise SettingsError(f"{entry.method}: give seeds for the whole sweep, as `seeds`.")
    if entry.tune and entry.method not in METHODS:
        raise SettingsError(f"{entry.method} has no grid to tune; list values for its settings.")
    for settings in combinations(grid):
        try:
            _method(entry.method).build(**settings)
        except pydantic.ValidationError as error:
            raise SettingsError(f"{entry.method}: {explain(error)}") from None
        except TypeError as error:
            raise SettingsError(f"{entry.method}: {error}") from None
        yield entry.method, settings, entry.tune


def _method(name: str) -> Method:
    """One of METHODS, or a class of the user's own as "module:Class"."""
    if name in METHODS:
        return METHODS[name]
    module, _, attribute = name.partition(":")
    try:
        model: Recommender = getattr(importlib.import_module(module), attribute)()
    except (ImportError, AttributeError, ValueError) as error:
        cause = f" ({error})" if attribute else ""
        raise SettingsError(
            f"Unknown method {name!r}{cause}; use module:Class, or one of {', '.join(METHODS)}."
        ) from None
    return Method(model, {})


def _code(method: str) -> str:
    return digest(code_digest(), checksum(_file(method)))


def _helpers(method: str) -> list[str]:
    """Checksums of the modules beside a method's own, which it may import."""
    return [checksum(path) for path in sorted(_file(method).parent.glob("*.py"))]


def _file(method: str) -> Path:
    return Path(inspect.getfile(type(_method(method).model)))


def _on_cluster(
    jobs: dict[Path, Job], data: dict[str, sources.Data], scheduler: str
) -> Iterator[tuple[Path, pd.DataFrame]]:
    try:
        from dask import config, delayed
        from distributed import Client, as_completed
    except ImportError:
        raise SettingsError("--scheduler needs Dask: install poprec's `dask` extra.") from None

    # The ratings go in the graph rather than by `scatter`, so that the scheduler keeps a copy
    # for when the worker that holds them dies. Results come back here, so no disk is shared.
    quiet = config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
    with quiet, Client(scheduler, set_as_default=False) as client:
        held = {name: delayed(each, traverse=False) for name, each in data.items()}
        tasks = [
            delayed(run_job)(delayed(job, traverse=False), held[job.dataset])
            for job in jobs.values()
        ]
        paths = dict(zip(client.compute(tasks), jobs, strict=True))
        for future in as_completed(paths, loop=client.loop):
            yield paths[future], future.result()
