"""The `poprec` command. Each part imports what it needs, so that --help answers at once."""

import argparse
import io
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from poprec.errors import PoprecError, SettingsError

CHOICES = {
    "preset": ["default", "paper", "exposure", "epinions", "recency", "debiasing", "feedback"],
    "split": ["ra", "rb", "random", "latest", "time", "kfold", "uniform"],
    "baseline": ["koren", "mahout"],
    "style": ["acm", "ieee", "springer", "slides"],
    "only": [f"{number:02}" for number in range(1, 13)],
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for IDs that the console lacks
    try:
        options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `poprec inspect FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PoprecError, OSError) as error:
        print(f"poprec: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("poprec: interrupted. The same command takes up the work again.", file=sys.stderr)
        return 130
    return 0


def _reproduce(options: argparse.Namespace) -> None:
    from poprec.runs import batch
    from poprec.runs.dataset_settings import Dataset
    from poprec.runs.settings import Settings, resolve

    given = {key: getattr(options, key) for key in ("seed", "style", "baseline", "data_dir")}
    data = _dataset_options(options)
    for key, value in options.set:
        (data if key in Dataset.model_fields.keys() - Settings.model_fields else given)[key] = value
    settings = resolve(options.config, options.preset, data, None, given)
    own = [str(Path(path).expanduser().resolve()) for path in options.notebook]
    settings = settings.model_copy(update={"notebooks": [*settings.notebooks, *own]})
    if options.threads:
        os.environ["NUMBA_NUM_THREADS"] = str(options.threads)  # for the notebooks' processes
    run = batch.reproduce(settings, options.out, options.only)
    if options.figures:
        _copy_figures(run.folder, Path(options.figures).expanduser())
    print(f"Report: {run.folder / 'report.html'}")


def _copy_figures(run_folder: Path, folder: Path) -> None:
    from poprec.files import drafting, files_in, move_in, replaced_by, set_aside

    with drafting(folder) as draft:
        for path in (run_folder / "figures").glob("[!.]*.*"):
            shutil.copy(path, draft)
        set_aside(folder, replaced_by(draft, folder), files_in(draft), "other figures")
        move_in(draft, folder)


def _redraw(options: argparse.Namespace) -> None:
    from poprec.runs import batch

    print(f"Report: {batch.redraw(options.folder, options.style)}")


def _inspect(options: argparse.Namespace) -> None:
    from poprec.runs import sources
    from poprec.runs.settings import resolve

    settings = resolve(data=_dataset_options(options))
    ratings = sources.read(settings.datasets[0], settings.data_dir).ratings
    facts = ratings.summary()
    facts.setdefault("times", "none")
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:<{width}}  {f'{value:,}' if isinstance(value, int) else value}")
    print(f"\n{ratings.to_frame().head().to_string(index=False, float_format='{:.15g}'.format)}")


def _sweep(options: argparse.Namespace) -> None:
    from poprec.runs.sweeps.running import sweep

    sys.path.append(str(Path(options.file).expanduser().absolute().parent))  # for module:name
    print(sweep(options.file, options.out, options.scheduler, figures=options.figures))


def _notebooks(options: argparse.Namespace) -> None:
    from poprec.runs import notebooks
    from poprec.runs.settings import resolve

    copies = {Path(options.folder, f"{name}.ipynb"): name for name in [*notebooks.SUITE, "explore"]}
    if taken := [path for path in copies if path.exists()]:
        raise SettingsError(f"{taken[0]} exists already. Choose another folder.")
    settings, defaults = resolve(options.config, options.preset), resolve()
    usual = defaults.as_parameters()
    changed = {k: v for k, v in settings.shared().as_parameters().items() if v != usual[k]}
    for path, name in copies.items():
        notebook = notebooks.read_notebook(notebooks.notebook_path(name))
        # A notebook that neither run includes has data of its own, and keeps its values.
        is_in_run = settings != defaults and name[:2] in (*settings.notebooks, *defaults.notebooks)
        values = settings.as_parameters() if is_in_run else {}
        # `config` takes what the copy does not declare, so that all copies have one folder.
        others = changed.keys() - notebooks.declared(notebook) if is_in_run else {"data_dir"}
        if config := {key: value for key, value in changed.items() if key in others}:
            values["config"] = config
        if values:
            notebooks.set_parameters(notebook, values)
        notebooks.write_notebook(path, notebook)
    print(f"Notebooks: {Path(options.folder).absolute()}")


def _dataset_options(options: argparse.Namespace) -> dict[str, Any]:
    from poprec.runs.dataset_settings import Dataset

    return {key: value for key, value in vars(options).items() if key in Dataset.model_fields}


def _assignment(text: str) -> tuple[str, object]:
    import yaml

    key, _, value = text.partition("=")
    try:
        parsed = yaml.safe_load(value)
    except yaml.YAMLError:
        parsed = None
    if parsed is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE (for no limit, use all)")
    return key.strip(), parsed


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    reading = argparse.ArgumentParser(add_help=False)
    add = reading.add_argument_group("reading a ratings file").add_argument
    add("--titles", metavar="FILE", help="items and their titles")
    add("--columns", help="which column is which, as user,item,-,rating or rating=stars")
    add(
        "--scale",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="default: the range in the file",
    )
    add("--positive", type=float, metavar="X", help="lowest positive rating (default: midpoint)")
    add("--liked", type=float, metavar="X", help="lowest liked rating (default: four stars)")
    add("--missing", nargs="+", action="extend", metavar="CODE", help='codes for "not rated"')
    add("--missing-users", nargs="*", metavar="ID", help="skip rows with no user, or these IDs")
    add("--missing-items", nargs="*", metavar="ID", help="skip rows with no item, or these IDs")
    add("--layout", metavar="NAME", help="adjacency: each line is a user and their items")
    add("--implicit", action="store_true", default=None, help="each row is one interaction")
    add("--separator", metavar="TEXT", help="default: detected")
    add("--encoding", metavar="NAME", help="such as cp1250 (default: UTF-8)")
    add("--time-unit", metavar="UNIT", help="for times that are no dates: days, hours, ...")
    add("--user-info", metavar="FILE", help="users and their attributes")
    add("--item-info", metavar="FILE", help="items and their attributes")
    add("--sort", action="store_true", default=None, help="order the rows by user and item ID")
    add("--at-least", type=float, metavar="X", help="keep ratings from X up, as implicit data")
    add("--core", type=_count, metavar="N", help="keep users and items with N ratings or more")

    parser = argparse.ArgumentParser(
        prog="poprec", description="Popularity in recommender systems."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Callable[[argparse.Namespace], None], purpose: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        name = run.__name__.lstrip("_")
        each = commands.add_parser(name, help=purpose, description=purpose, parents=parents)
        each.set_defaults(command=run)
        return each

    add = command(_reproduce, "run the notebooks and write a run folder", reading).add_argument
    add("--preset", choices=CHOICES["preset"], help="a ready choice of datasets and notebooks")
    add("--ratings", metavar="FILE", help="your own ratings, or the name of a dataset")
    add("--test", metavar="FILE", help="test ratings that go with --ratings")
    add("--split", choices=CHOICES["split"], help="how to split --ratings (default: random)")
    add("--validation", metavar="KIND", help="what tuning tests on: a kind of split, or a file")
    add("--name", help="what the figures call --ratings")
    add("--config", metavar="FILE", help="settings as TOML, YAML or JSON")
    add(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change any setting of docs/settings.md, as in pool=50",
    )
    add("--seed", type=int, help="draws the splits and the models' starts (default: 0)")
    add("--baseline", choices=CHOICES["baseline"], help="whose SVD++ Fig. 1 and Fig. 2 use")
    add("--style", choices=CHOICES["style"], help="the figures' size and font (default: acm)")
    add("--notebook", action="append", default=[], metavar="FILE", help="also run your notebook")
    add(
        "--only",
        nargs="+",
        choices=CHOICES["only"],
        default=[],
        metavar="NN",
        help="run only these notebooks; 05 makes Fig. 1 and Fig. 2",
    )
    add("--out", metavar="DIR", help="the run folder (default: one under data/runs)")
    add("--figures", metavar="DIR", help="copy the figures here too")
    add("--data-dir", metavar="DIR", help="the folder of downloads (default: data/raw)")
    add("--threads", type=_count, metavar="N", help="default: every core")

    add = command(_redraw, "redraw a run's figures in another style").add_argument
    add("folder", metavar="DIR")
    add("--style", choices=CHOICES["style"], required=True)

    command(_inspect, "show how a ratings file is read", reading).add_argument(
        "ratings", metavar="FILE"
    )

    add = command(_sweep, "run many methods, settings and seeds into one report").add_argument
    add("file", metavar="FILE", help="the plan, as TOML, YAML or JSON (see docs/sweeps.md)")
    add("--no-figures", dest="figures", action="store_false", help="tables only")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler (default: run here)")
    add("--out", metavar="DIR", help="the folder for results (default: data/runs/sweep-FILE)")

    add = command(_notebooks, "copy the notebooks into a folder").add_argument
    add("folder", metavar="DIR")
    add("--preset", choices=CHOICES["preset"], help="write its values into the parameters cells")
    add("--config", metavar="FILE", help="write this file's settings into the parameters cells")
    return parser
