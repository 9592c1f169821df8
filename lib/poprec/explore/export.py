"""What is on screen as files: plots in a venue's style, lists, answers, script and state."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd

from poprec.data.archive import write_archive
from poprec.evaluation.trials import wording
from poprec.explore.script import script
from poprec.explore.state import answers_in, ratings_in
from poprec.explore.view import CURRENT, View
from poprec.explore.visitor import COMPONENTS, LENGTH
from poprec.files import checksum, drafting, write_text
from poprec.models.configurable import is_built_in
from poprec.report import figures, text
from poprec.report.style import Style, resolve
from poprec.report.tables import Table, to_csv

_PRINTED = ("method", "rank", "title", "part", "base_rank", "test_rating")


def export(view: View, out: Path, style: str | Style) -> Path:
    """Write to a new numbered folder in `out`, so that nothing earlier is touched."""
    style, state = resolve(style), view.state
    folders = (out / f"{text.key(state.dataset) or 'export'}-{number}" for number in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)

    setup = (
        f"\n\nRe-ranker: {view.wording}. Base model: {wording(view.model)}. {view.after.setup} "
        f"One fitted model, with seed {view.experiment.inputs.settings.seed}. {view.caveat}"
    )
    _plots(view, folder, style, setup)
    caption = f"The top {LENGTH} of user {state.visit.user} before and after re-ranking.{setup}"
    _lists(view.lists, caption, folder / "lists", style)
    if view.visitor_lists:
        used = ", ".join(name for name in COMPONENTS if name not in state.switched_off) or "none"
        caption = f"The top {LENGTH} of a new user. Item CF's components: {used}.{setup}"
        _lists(view.visitor_lists, caption, folder / "your_lists", style)
    if feedback := state.visit.feedback:
        table = pd.DataFrame({"item": list(feedback)})
        table["title"] = view.experiment.train.title_of(table["item"])
        table["rating"] = table["item"].map(ratings_in(feedback))
        table["answer"] = table["item"].map(answers_in(feedback))
        write_text(folder / "your_answers.csv", to_csv(table))
    write_text(folder / "reproduce.py", script(view, _given(view, out / "given")))
    write_text(folder / "state.json", view.as_json)
    return folder


def _given(view: View, folder: Path) -> str:
    """Save what was given in memory, and return the lines that load it. It lies outside the
    export, so that sharing that shares no data."""

    def keep(write: Callable[[Path], None]) -> str:
        with drafting(folder) as draft:
            write(path := draft / "given.npz")
            return repr(str(path.replace(folder / f"{checksum(path)[:16]}.npz")))

    lines, inputs = "", view.experiment.inputs
    if data := inputs.own_data:
        path = keep(lambda path: write_archive(path, [data.ratings, data.test]))
        lines += "from poprec.data.archive import read_archive\n\n"
        lines += f"my_ratings, my_test = read_archive({path})\n"
    if view.model is inputs.own_model and is_built_in(type(view.model).__module__):
        lines += f"my_model = poprec.load_model({keep(view.model.save)})\n"
    return lines


def _plots(view: View, folder: Path, style: Style, setup: str) -> None:
    figure = figures.precision(view.precision, replace(style, page=style.column))
    audience = f"for one fitted model on {view.state.dataset}, and {view.audience}"
    caption = f"Precision by list length, {audience}.{setup}"
    figures.export(figure, view.precision, folder / "precision", caption, style)

    figure = figures.frontier(view.tradeoff, style, ring=CURRENT, sqrt=True)
    caption = (
        f"nDCG@{LENGTH} against the long-tail share, {audience}. At the ring, {view.cost}."
        f"{setup.rstrip()} Lines: {'; '.join(map(view.line_wording, view.lines)) or 'none'}."
    )
    figures.export(figure, view.tradeoff, folder / "tradeoff", caption, style)


def _lists(lists: dict[str, pd.DataFrame], caption: str, stem: Path, style: Style) -> None:
    """The CSV holds every column; Markdown and LaTeX hold those that fit a page."""
    data = pd.concat(lists, names=["method"]).reset_index("method").reset_index(drop=True)
    Table(data, Table.of(data.filter(_PRINTED)).cells, caption).save(stem, style=style)
