"""The explorer's three tabs. Each dataset has its own first two, so a click names its dataset."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd

from poprec.explore import charts, markup
from poprec.explore.script import script
from poprec.explore.search import TitleSearch
from poprec.explore.session import Session
from poprec.explore.state import Feedback, answers_in, saved_in
from poprec.explore.view import ITEM_CF, View
from poprec.explore.visitor import COMPONENTS
from poprec.explore.widgets import WRAP, button, button_for, pane, reporting, share
from poprec.models.refinement import INTERESTED, NOT_INTERESTED
from poprec.report.style import STYLES

_MATCHES = 5
_UNDO = "×"
_WRAP = WRAP | {"justify_content": "flex-end"}


class ListsTab(widgets.VBox):
    """One user's two lists, and two plots over all test users."""

    def __init__(self, session: Session, act: Callable) -> None:
        layout = {"width": "140px", "flex": "none"}
        self.user = widgets.Text(description="User", continuous_update=False, layout=layout)
        self.user.add_class("poprec-user")
        reporting(self.user, lambda user: act(partial(session.pick_user, user)))
        back = button("‹", lambda: act(partial(session.step_user, -1)), "The previous test user")
        forward = button("›", lambda: act(partial(session.step_user, 1)), "The next test user")
        self.trace = button("Trace", partial(act, session.trace), "Draw the line through the ring")
        in_time = partial(session.choose, dataset=f"{session.view.experiment.source.title} time")
        self.in_time = button("Split in time", partial(act, in_time)).add_class("mod-primary")
        self.remove = {
            name: button(f"× {name}", partial(act, partial(session.remove_line, name)), "Remove")
            for name in session.inputs.rerankers
        }
        self.actions = widgets.HBox(layout={"flex": "none"}).add_class("poprec-small")
        widths = {"history": (1, 0), "base": (4, 340), "reranked": (5, 425), "cost": (1, 730)}
        widths |= {"precision": (1, 320), "tradeoff": (1, 320)}
        self.panes = panes = {name: pane(name, *width) for name, width in widths.items()}
        person = widgets.HBox([self.user, back, forward, panes["history"]])
        lists = widgets.HBox([panes["base"], panes["reranked"]], layout=WRAP)
        cost = widgets.HBox([panes["cost"], self.actions], layout=_WRAP | {"margin": "6px 0 0"})
        plots = widgets.HBox([panes["precision"], panes["tradeoff"]], layout=WRAP)
        super().__init__([person, lists, cost, plots])

    def show(self, view: View) -> None:
        state, implicit, panes = view.state, view.experiment.train.implicit, self.panes
        base, reranked = view.lists.values()
        panes["history"].value = markup.history(view.history, implicit)
        heading = markup.heading(state.model, f"user {state.visit.user} of {state.dataset}")
        panes["base"].value = heading + markup.base_list(base, implicit)
        panes["reranked"].value = markup.heading(view.wording) + markup.new_list(reranked, implicit)
        cost = f"<b>One fitted model, {view.audience}:</b> {markup.text(view.cost)}"
        panes["cost"].value = cost + (view.caveat and f"<br>{markup.text(view.caveat, 'notice')}")
        panes["precision"].value = charts.precision(view)
        panes["tradeoff"].value = charts.tradeoff(view)
        self.user.value = state.visit.user
        self.trace.disabled = view.is_on_line
        offer = [self.in_time] if view.lacks_time_split and not view.experiment.comes_split else []
        others = [self.remove[name] for name in view.lines if name != state.reranker]
        self.actions.children = [*offer, *others, self.trace]


class Rows(widgets.VBox):
    """Items with buttons. A row serves one item for good, so a late click reaches the item seen."""

    def __init__(self, choices: dict[str, Any], give: Callable, height: int) -> None:
        super().__init__(layout={"min_height": f"{23 * height}px"})
        self._choices, self._give, self._shared = choices, give, widgets.Layout()
        self._rows: dict[str, widgets.HBox] = {}

    def show(self, items: pd.DataFrame, feedback: dict[str, Feedback]) -> None:
        shown = []
        for row in items.to_dict("records"):
            if (item := str(row["item"])) not in self._rows:
                self._rows[item] = self._row(item, markup.item_lines(row))
            given = feedback.get(item)
            self._rows[item].children[1].value = given if given in self._choices.values() else None
            shown.append(self._rows[item])
        self.children = shown

    def _row(self, item: str, line: str) -> widgets.HBox:
        buttons = widgets.ToggleButtons(
            options=[*self._choices.items(), (_UNDO, _UNDO)],
            value=None,
            tooltips=[*self._choices, "Take it back"],
            layout=self._shared,
        )
        reporting(buttons, lambda given: self._give(item, None if given == _UNDO else given))
        title = widgets.HTML(line, layout=self._shared)
        return widgets.HBox([title, buttons], layout=self._shared).add_class("poprec-row")


class VisitorTab(widgets.VBox):
    """An answer moves no row: the list waits for Refine, so quick clicks land where aimed."""

    def __init__(self, session: Session, act: Callable) -> None:
        def rate(item: str, given: Feedback | None, refine: bool = True) -> None:
            act(partial(session.give, item, given, refine))

        def switch(component: str, is_on: bool) -> None:
            act(partial(session.switch, component, is_on))

        self._rate, self._experiment = rate, session.view.experiment
        visitor = self._experiment.visitor
        self._titles = TitleSearch(visitor.train)
        self._found, self._first_match = self._titles.search(""), 0
        self._feedback: dict[str, Feedback] | None = None
        form = "Like" if visitor.train.implicit else "{:g}"
        self._labels: dict[Feedback, str] = {level: form.format(level) for level in visitor.levels}

        self.search = widgets.Text(placeholder="Search for a title", layout=share())
        self.search.observe(lambda _: self._search(0), "value")
        self.count = pane("count")
        self.more = button("More", lambda: self._search(_MATCHES), "The next matches")
        self.matches = Rows({label: at for at, label in self._labels.items()}, rate, _MATCHES)
        finder = [_line(self.search, self.count, self.more), self.matches]

        self.again = button("Start again", lambda: act(session.start_again))
        self._given_heading = widgets.HTML(markup.heading("You said"), layout=share())
        self._given_column = _column([], "feedback", 240)

        answers = {"Interested": INTERESTED, "Not interested": NOT_INTERESTED}
        self.offers = Rows(answers, partial(rate, refine=False), 10)
        self.refine = button("Refine", lambda: act(session.refine), "A new list from your answers")
        self.taste_heading = pane("taste", 1)
        self.switches = {name: widgets.Checkbox(indent=False) for name in COMPONENTS}
        for name, box in self.switches.items():
            box.description, box.tooltip, box.layout = name.capitalize(), COMPONENTS[name], share()
            reporting(box, partial(switch, name))
        switches = _line(*self.switches.values())
        offers = [_line(self.taste_heading, self.refine), self.offers, switches]
        self.base, self.reranked = pane("visitor-base", 1), pane("visitor-reranked", 1)
        self.note = pane("note")
        others = widgets.HBox([self.base, self.reranked], layout={"margin": "7px 0 0"})
        upper = [_column(finder, "matches", 550), self._given_column]
        lower = [_column(offers, "offers", 410), _column([others], "others", 370)]
        super().__init__([*(widgets.HBox(row, layout=_WRAP) for row in (upper, lower)), self.note])

    def show(self, view: View) -> None:
        visit = view.state.visit
        if visit.feedback != self._feedback:
            self._feedback = visit.feedback
            self._show_feedback(visit.feedback)
        self._show_matches()

        offers = view.visitor_lists.get(ITEM_CF, pd.DataFrame())
        self.offers.show(offers, visit.feedback)
        aside = "item CF" if len(offers) else "rate an item above to get it"
        if len(offers) and (guesses := offers["fallback"].sum()):
            aside = f"{guesses} of these are merely popular; rate more"
        self.taste_heading.value = markup.heading("For your taste", aside)
        for name, box in self.switches.items():
            box.value = name not in view.state.switched_off
        self.refine.disabled = answers_in(visit.feedback) == answers_in(visit.refined)
        self.refine.button_style = "" if self.refine.disabled else "primary"

        for html, name in zip((self.base, self.reranked), view.methods, strict=True):
            rows = view.visitor_lists.get(name, pd.DataFrame()).to_dict("records")
            html.value = markup.heading(name) + markup.item_lines(*rows) if rows else ""
        self.note.value = markup.text(view.visitor_note)

    def _show_feedback(self, feedback: dict[str, Feedback]) -> None:
        titles = self._experiment.train.title_of(list(feedback))
        lines = [
            (f"{self._labels.get(given, given)}: {title}", item)
            for (item, given), title in zip(feedback.items(), titles, strict=True)
        ]
        size = {"width": "auto", "height": "113px"}
        self.given = widgets.Select(options=lines[::-1], value=None, rows=6, layout=size)
        self.undo = button_for(self.given, "Undo", lambda item: self._rate(item, None))
        self.again.disabled = not feedback
        heading = _line(self._given_heading, self.undo, self.again)
        self._given_column.children = [heading, self.given]

    def _search(self, step: int) -> None:
        """Show the first matches, or with a step the next ones."""
        self._found, following = self._titles.search(self.search.value), self._first_match + step
        self._first_match = following if step and following < len(self._found) else 0
        self._show_matches()

    def _show_matches(self) -> None:
        experiment, first = self._experiment, self._first_match
        items = self._found[first : first + _MATCHES]
        rows = pd.DataFrame({"item": items, "title": experiment.train.title_of(items)})
        self.matches.show(experiment.with_parts(rows), self._feedback or {})
        shown = f"{first + 1}–{first + len(items)} of {len(self._found):,}"
        self.count.value = shown if items else "No such title in the training data"
        self.more.disabled = len(self._found) <= _MATCHES


class ExportTab(widgets.VBox):
    """The script for what is on screen, exports, and saved states."""

    def __init__(self, session: Session, act: Callable, resume: Callable[[Path], None]) -> None:
        self._out, self._resume = session.out, resume
        style = session.inputs.settings.style
        self.venue = widgets.Dropdown(options=list(STYLES), value=style, description="Style")
        self.venue.layout.width = "140px"
        export = partial(act, lambda: session.export_once(self.venue.value))
        self.export = button("Export", export, "Plots, lists, answers and code")
        self.save = button("Save the state", partial(act, session.save))
        self.saved: Any = None
        self._row, self.code = widgets.HBox(), pane("code")
        super().__init__([self._row, self.code])

    def show(self, view: View) -> None:
        self.code.value = f"<pre>{markup.text(script(view))}</pre>"
        options = tuple(
            (f"{saved.summary} ({saved.path.relative_to(self._out)})", saved.path)
            for saved in saved_in(self._out)
        )
        if self.saved is None or options != self.saved.options:
            self.saved = widgets.Dropdown(options=options, description="Saved", layout=share())
            self.resume = button_for(self.saved, "Resume", self._resume)
            self._row.children = [self.venue, self.export, self.save, self.saved, self.resume]


def _line(*children: Any) -> widgets.HBox:
    return widgets.HBox(children, layout={"align_items": "center"})


def _column(children: list[Any], name: str, least_pixels: int) -> widgets.VBox:
    """In a narrow window it moves to the next row, so that its titles can still be read."""
    layout = share(least_pixels, f"min({least_pixels}px, 98%)") | {"margin": "0 4px"}
    return widgets.VBox(children, layout=layout).add_class(f"poprec-{name}")
