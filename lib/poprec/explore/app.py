"""The explorer's menus, controls and tabs. Each shows the session's view, or asks for a step."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args

import ipywidgets as widgets

from poprec.data.ratings import Ratings
from poprec.errors import PoprecError, SettingsError
from poprec.evaluation.held_out import Relevant
from poprec.explore import markup
from poprec.explore.controls import Control
from poprec.explore.export import export
from poprec.explore.inputs import Inputs
from poprec.explore.script import script
from poprec.explore.session import Session
from poprec.explore.tabs import ExportTab, ListsTab, VisitorTab
from poprec.explore.widgets import WRAP, ControlBox, button, pane, reporting, share
from poprec.models.base import Recommender
from poprec.report.style import Style
from poprec.runs.settings import home

_MENUS = {"dataset": "Dataset", "model": "Model", "reranker": "Re-ranker", "relevant": "Relevant"}
_TABS = ("Lists and cost", "Be the user", "Take it away")


class Explorer(widgets.VBox):
    """What a re-ranker does to one person's list, and what it costs over everyone.

    Args:
        config: a settings file. With neither this nor `ratings`, the embedded datasets.
        ratings: a file, a dataset's name, or `Ratings`. Implicit data works too.
        titles: a file of item titles.
        test: the test set, if `ratings` is the training set of a split of your own.
        model: a model of your own, as a class or an object. It is used as it is only if it was
            fitted on the explorer's training set. Otherwise a copy is trained, so that no model
            has seen the test set. Fixed `Scores` cannot be trained, so they need `test`.
        reranker: a re-ranker of your own, which may bring its model. Each number or switch among
            its settings gets a control. A slider has the `stops` of the class, or else runs from
            0 to twice the given value.
        resume: a state that was saved.
        out: the folder for exports and saved states; by default data/explorer.
        options: any other setting of a run or a dataset, such as `columns` or `relevant`.
    """

    def __init__(
        self,
        config: str | Path | None = None,
        ratings: str | Path | Ratings | None = None,
        titles: str | Path | None = None,
        *,
        test: str | Path | Ratings | None = None,
        model: Recommender | type[Recommender] | None = None,
        reranker: Recommender | type[Recommender] | None = None,
        resume: str | Path | None = None,
        out: str | Path | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        try:
            data = {"ratings": ratings, "titles": titles, "test": test}
            inputs = Inputs(config, model=model, reranker=reranker, **data, **options)
            folder = Path(out or home() / "data/explorer").expanduser().absolute()
            self.session = Session(inputs, folder, resume)
        except PoprecError as error:
            # IPython shows these lines in place of the traceback.
            lines = [f"{type(error).__name__}: {error}"]
            vars(error)["_render_traceback_"] = lambda: lines
            raise

        self.menus = {}
        for name, title in _MENUS.items():
            layout = share(3, "150px") if name == "relevant" else share(4, "190px")
            menu = widgets.Dropdown(description=title, layout=layout)
            self.menus[name] = reporting(menu, partial(self._choose, name))
        self._control_boxes: dict[tuple[str, Control], ControlBox] = {}
        self.controls = widgets.HBox(layout=WRAP)
        self.status, self.reading = pane("status", 1), pane("reading")
        self.offer = widgets.Box(layout={"flex": "none"}).add_class("poprec-small")
        if resume is None and (saved := self.session.last_with_ratings()):
            restore = button(f"Restore {saved.summary}", partial(self._resume, saved.path, True))
            self.offer.children = [restore.add_class("mod-primary")]

        self._dataset_tabs: dict[str, tuple[ListsTab, VisitorTab]] = {}
        self.export_tab = ExportTab(self.session, self._act, self._resume)
        self.tabs = widgets.Tab([widgets.VBox(), widgets.VBox(), self.export_tab])
        for place, title in enumerate(_TABS):  # ipywidgets 7 ignores titles=
            self.tabs.set_title(place, title)
        self.tabs.observe(lambda _: self.export_tab.show(self.session.view), "selected_index")
        self.children = [
            widgets.HTML(markup.STYLE, layout={"display": "none"}),
            widgets.HBox(list(self.menus.values()), layout=WRAP),
            self.controls,
            widgets.HBox([self.status, self.offer]),
            self.tabs,
            self.reading,
            widgets.HTML(markup.heading("Working…")).add_class("poprec-working"),
        ]
        self.add_class("poprec")
        self._show()

    def code(self) -> str:
        """A script that prints the lists and metrics on screen, and draws both plots.

        `my_ratings`, `my_test`, `my_model` and `my_reranker` stand for objects that you passed.
        """
        return script(self.session.view)

    def export(self, style: str | Style | None = None) -> Path:
        """Write the plots, lists, answers, script and state to a new folder, and return it."""
        return export(self.session.view, self.session.out, style or self.export_tab.venue.value)

    def save(self, path: str | Path | None = None) -> Path:
        """Write the state as JSON, for `resume`. A file that holds something else is refused."""
        return self.session.save(path)

    def _choose(self, name: str, value: str) -> None:
        self._act(partial(self.session.choose, **{name: value}))

    def _adjust(self, method: str, setting: str, value: Callable[[], Any]) -> None:
        self._act(lambda: self.session.adjust(method, **{setting: value()}), meant_for=method)

    def _resume(self, path: Path, to_ratings: bool = False) -> None:
        if self._act(partial(self.session.resume, path, to_ratings)):
            self.offer.children = []

    def _act(self, step: Callable[[], Any], meant_for: str = "") -> bool:
        """Take a step, then show the session as it is. An error raised here would reach no one.

        `meant_for` is the dataset or method whose widget asked for the step.
        """
        state, problem = self.session.view.state, ""
        # If the kernel dies now, the old lists must not pass for those of the new choice.
        self.add_class("poprec-waiting")
        try:
            if meant_for and meant_for not in (state.dataset, state.model, state.reranker):
                raise SettingsError(f"Ignored: that was for {meant_for}, which is no longer shown.")
            step()
        except KeyboardInterrupt:
            problem = "Stopped. Nothing has changed."
        except PoprecError as error:
            problem = str(error)
        except Exception as error:  # from a method of the user's own, or a full disk
            problem = f"{type(error).__name__}: {error}"
        self._show(problem)
        self.remove_class("poprec-waiting")
        return not problem

    def _show(self, problem: str = "") -> None:
        session, view = self.session, self.session.view
        dataset = view.state.dataset
        self._show_menus()
        self._show_controls()
        if dataset not in self._dataset_tabs:
            act = partial(self._act, meant_for=dataset)
            self._dataset_tabs[dataset] = ListsTab(session, act), VisitorTab(session, act)
        self.lists_tab, self.visitor_tab = self._dataset_tabs[dataset]
        self.lists_tab.show(view)
        self.visitor_tab.show(view)
        self.tabs.children[0].children = [self.lists_tab]
        self.tabs.children[1].children = [self.visitor_tab]
        if self.tabs.selected_index == 2:  # it reads every saved state, so a slider skips it
            self.export_tab.show(view)
        self.reading.value = markup.text(f"{dataset}: {'; '.join(view.experiment.reading)}")

        about = view.reranker.description or (inspect.getdoc(view.reranker) or "").split("\n")[0]
        kind = "problem" if problem else "notice" if session.notice else ""
        self.status.value = markup.status(problem or session.notice or about, kind)

    def _show_menus(self) -> None:
        """A choice that does not apply keeps its place in the menu, and is marked."""
        session = self.session
        state, experiment = session.view.state, session.view.experiment
        choices = {
            "dataset": dict.fromkeys([*session.inputs.settings.labels, *session.experiments]),
            "model": list(experiment.models),
            "reranker": list(experiment.rerankers),
            "relevant": get_args(Relevant),
        }
        marked = {name: f"{name} (does not apply)" for name in experiment.obstacles(state.model)}
        for name, menu in self.menus.items():
            with menu.hold_sync():
                menu.options = [(marked.get(choice, choice), choice) for choice in choices[name]]
                menu.value = getattr(state, name)
        self.menus["relevant"].disabled = experiment.train.implicit

    def _show_controls(self) -> None:
        view, boxes = self.session.view, []
        for name, method in view.methods.items():
            owner = "" if method is view.reranker else f"{name}: "
            controls = view.experiment.controls[name] if owner else view.controls
            for setting, control in controls.items():
                if (name, control) not in self._control_boxes:
                    adjust = partial(self._adjust, name, setting)
                    self._control_boxes[name, control] = ControlBox(control, owner, adjust)
                boxes.append(self._control_boxes[name, control])
                boxes[-1].show(getattr(method, setting))
        self.controls.children = boxes
