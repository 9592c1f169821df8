"""The `poprec` command."""

import argparse
import io
import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

import yaml

from poprec.data.reading import read_ratings
from poprec.data.splits import SplitName
from poprec.errors import PoprecError, SettingsError
from poprec.files import atomic, write_text
from poprec.pipeline import batch, exports
from poprec.pipeline.run import NEEDS, Run, notebook_path
from poprec.pipeline.settings import PRESETS, Dataset, Settings, resolve
from poprec.pipeline.sweep import sweep
from poprec.report.style import STYLES


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for IDs that the console lacks
    try:
        options.command(options)
    except (PoprecError, OSError) as error:
        print(f"poprec: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("poprec: interrupted. The same command takes up the work again.", file=sys.stderr)
        return 130
    return 0


def _reproduce(options: argparse.Namespace) -> None:
    given = {key: getattr(options, key) for key in ("seed", "style", "data_dir")}
    data = {key: value for key, value in vars(options).items() if key in Dataset.model_fields}
    for key, value in options.set:
        (data if key in Dataset.model_fields.keys() - Settings.model_fields else given)[key] = value
    settings = resolve(options.config, options.preset, data, None, given)
    if options.threads:
        os.environ["NUMBA_NUM_THREADS"] = str(options.threads)  # for the notebooks' processes
    stages = [stage for stage in NEEDS if not options.only or stage[:2] in options.only]
    run = batch.reproduce(settings, options.out, stages)
    if options.figures:
        for path in (run.folder / "figures").glob("[!.]*"):
            with atomic(Path(options.figures, path.name)) as scratch:
                shutil.copyfile(path, scratch)
    print(f"Report: {run.folder / 'report.html'}")


def _redraw(options: argparse.Namespace) -> None:
    folder = Run(options.folder).folder
    with batch.locked(folder):
        manifest = Run(folder).manifest
        manifest["settings"]["style"] = options.style
        write_text(folder / "manifest.json", json.dumps(manifest, indent=2))
        print(f"Report: {exports.refresh(Run(folder))}")


def _inspect(options: argparse.Namespace) -> None:
    reading = {key: getattr(options, key) for key in ("columns", "scale", "positive", "titles")}
    ratings = read_ratings(options.file, **reading)
    facts = ratings.summary()
    facts["times"] = ratings.time_problem or ("none" if ratings.times is None else "yes")
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:<{width}}  {f'{value:,}' if isinstance(value, int) else value}")
    print(f"\n{ratings.to_frame().head().to_string(index=False, float_format='{:.15g}'.format)}")


def _sweep(options: argparse.Namespace) -> None:
    print(f"Table: {sweep(options.file, options.out, options.scheduler)}")


def _notebooks(options: argparse.Namespace) -> None:
    copies = {Path(options.folder, f"{name}.ipynb"): name for name in [*NEEDS, "explore"]}
    if taken := [path for path in copies if path.exists()]:
        raise SettingsError(f"{taken[0]} exists already. Choose another folder.")
    for path, name in copies.items():
        write_text(path, notebook_path(name).read_text(encoding="utf-8"))
    print(f"Notebooks: {Path(options.folder).absolute()}")


def _assignment(text: str) -> tuple[str, object]:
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
    add("--scale", nargs=2, type=float, metavar=("LOW", "HIGH"), help="default: as observed")
    add("--positive", type=float, metavar="X", help="lowest positive rating (default: midpoint)")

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
    add("--preset", choices=list(PRESETS))
    add("--ratings", metavar="FILE", help="your own ratings, or the name of a dataset")
    add("--test", metavar="FILE", help="test ratings that go with --ratings")
    add("--split", choices=get_args(SplitName), help="for --ratings (default: a random 20%%)")
    add("--name", help="what the figures call --ratings")
    add("--config", metavar="FILE", help="settings as TOML, YAML or JSON")
    add(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any setting",
    )
    add("--seed", type=int)
    add("--style", choices=list(STYLES))
    add(
        "--only",
        nargs="+",
        choices=[stage[:2] for stage in NEEDS],
        metavar="NN",
        help="these notebooks and what they need; 05 is Fig. 1 and Fig. 2",
    )
    add("--out", metavar="DIR", help="the run folder (default: one under data/runs)")
    add("--figures", metavar="DIR", help="copy the figures here too")
    add("--data-dir", metavar="DIR", help="downloads and Yahoo R4 (default: data/raw)")
    add("--threads", type=_count, metavar="N", help="default: every core")

    add = command(_redraw, "redraw a run's figures in another style").add_argument
    add("folder", metavar="DIR")
    add("--style", choices=list(STYLES), required=True)

    command(_inspect, "show how a ratings file is read", reading).add_argument(
        "file", metavar="FILE"
    )

    add = command(_sweep, "run many methods, settings and seeds into one table").add_argument
    add("file", metavar="FILE")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler (default: run here)")
    add("--out", metavar="DIR", help="default: data/runs/sweep-FILE")

    command(_notebooks, "copy the notebooks into a folder").add_argument("folder", metavar="DIR")
    return parser
