"""The explorer: one user's lists side by side, with sliders that re-rank without retraining."""

from pathlib import Path
from typing import Any

import ipywidgets as widgets

from poprec.errors import PoprecError
from poprec.explore import markup
from poprec.explore.session import LIST_LENGTH, Session
from poprec.explore.visitor import Visitor
from poprec.models.neighbours import ItemKNN
from poprec.models.reranking import BalancedReranker, PBSVDpp, Reranker
from poprec.pipeline import sources
from poprec.pipeline.settings import PRESETS, resolve
from poprec.report import figures
from poprec.report.style import Style

_POOLS = (10, 20, 30, 50, 100, 200, 500, 1000)
_CURVE_STYLE = Style(column=5.6, page=5.6, font_size=9, font="DejaVu Sans")

_RANK, _TITLE = {"rank": ("#", "{}", 24)}, {"title": ("Title", "{}", 0)}
_MOVE, _TEST = {"move": ("Move", "{}", 50)}, {"test_rating": ("Test", "{:g}", 36)}
_TERMS = {"score_term": ("Score term", "{:.4f}", 80), "dpi_term": ("DPI term", "{:.4f}", 68)}


class Explorer(widgets.VBox):
    """Explore the embedded datasets, those of a settings file, or a file of `ratings`."""

    def __init__(
        self,
        config: str | Path | None = None,
        ratings: str | None = None,
        titles: str | None = None,
    ) -> None:
        # A random split comes first, since ra leaves the lowest film IDs out of training.
        embedded = (
            None
            if config or ratings
            else [{"ratings": "ml-small"}, *PRESETS["default"]["datasets"]]
        )
        own = {"ratings": ratings, "titles": titles}
        settings = self.settings = resolve(config, data=own, changes={"datasets": embedded})
        self._sessions: dict[str, Session] = {}
        self._loading = False
        self._drawn: tuple[Session, str] | None = None

        wide = {"style": {"description_width": "130px"}, "layout": {"width": "420px"}}
        sliding = {"continuous_update": False, **wide}
        pools = [(str(size), size) for size in sorted({*_POOLS, settings.pool or 20})]
        self.dataset = widgets.Dropdown(options=settings.labels, description="Dataset", **wide)
        self.user = widgets.Dropdown(description="User", **wide)
        self.pool = widgets.SelectionSlider(
            options=[*pools, ("all", 0)], description="Pool", **sliding
        )
        self.pool.value = settings.pool or 0
        self.window = widgets.FloatSlider(
            settings.window,
            min=0.05,
            max=max(3, settings.window),
            step=0.05,
            description="Window (stars)",
            **sliding,
        )
        self.weight = widgets.FloatSlider(
            1, min=-2, max=2, step=0.05, description="Popularity weight", **sliding
        )
        self.balanced = widgets.Checkbox(description="Balanced: scale both terms to 0..1", **wide)
        self.status = widgets.HTML()
        self.curve = widgets.Image(format="png", layout={"width": "560px"}).add_class(
            "poprec-curve"
        )
        shares = {"history": 8, "svdpp": 10, "reranked": 16, "knn": 10}
        self.panes = {name: markup.pane(name, share) for name, share in shares.items()}
        self.visitor = Visitor(self._reranker)

        sliders = [self.pool.add_class("poprec-pool"), self.window, self.weight, self.balanced]
        controls = widgets.VBox([self.dataset, self.user, *sliders, self.status])
        legend = widgets.HTML(
            "Green rows are in the user's test set, with the rating given. "
            "Move is the change of rank from SVD++."
        )
        known = widgets.VBox([widgets.HBox(list(self.panes.values())), legend])
        tabs = widgets.Tab([known, self.visitor], titles=["A known user", "Be the user"])
        top = widgets.HBox([controls, self.curve], layout={"flex_flow": "row wrap"})
        super().__init__([widgets.HTML(markup.STYLE, layout={"display": "none"}), top, tabs])
        self.add_class("poprec")

        self._open()
        self.dataset.observe(self._change_dataset, "value")
        self.user.observe(lambda _: None if self._loading else self._draw_user(), "value")
        for slider in sliders:
            slider.observe(lambda _: self._draw_reranking(), "value")

    def _change_dataset(self, change: Any) -> None:
        self.status.value = markup.text(f"Training on {change.new}…")
        try:
            self._open()
        except PoprecError as error:  # raised in a callback, it would only reach the log
            self.dataset.value = self.session.name
            self.status.value = markup.text(error)

    def _open(self) -> None:
        label, settings = self.dataset.value, self.settings
        if label not in self._sessions:
            dataset = settings.datasets[settings.labels.index(label)]
            data = sources.read(dataset, settings.data_dir).sample_users(
                dataset.users, settings.seed
            )
            models = settings.svdpp(label), ItemKNN(neighbours=settings.neighbours)
            self._sessions[label] = Session(label, *data.split(dataset, settings.seed), *models)
        session = self.session = self._sessions[label]
        self._loading = True
        self.user.options = session.test.users.ids.tolist()
        self.user.value = session.train.of_users(session.test.users.ids).typical_user()
        self._loading = False
        self.visitor.start(session)
        self._draw_user()
        self._draw_reranking()
        self.status.value = ""

    def _reranker(self) -> tuple[str, Reranker]:
        kind = BalancedReranker if self.balanced.value else PBSVDpp
        options = {"window": self.window.value, "weight": self.weight.value}
        name = "Balanced" if self.balanced.value else "PBSVD++"
        return name, kind(self.session.svdpp, self.pool.value or None, **options)

    def _draw_user(self) -> None:
        session, user = self.session, self.user.value
        history = session.train.history(user)
        self.panes["history"].value = markup.table(
            f"Best of {len(history)} rated",
            history.head(LIST_LENGTH),
            _TITLE | {"rating": ("Rating", "{:g}", 52)},
        )
        score = {"score": ("Score", "{:.2f}", 46)}
        lists = session.lists(user, session.svdpp)
        self.panes["svdpp"].value = markup.table("SVD++", lists, _RANK | _TITLE | score | _TEST)
        lists = markup.moves(session.lists(user, session.knn))
        self.panes["knn"].value = markup.table("Item CF", lists, _RANK | _TITLE | _MOVE | _TEST)
        self._draw_reranked_list()

    def _draw_reranked_list(self) -> None:
        name, reranker = self._reranker()
        lists = markup.moves(self.session.lists(self.user.value, reranker))
        self.panes["reranked"].value = markup.table(
            name, lists, _RANK | _TITLE | _MOVE | _TERMS | _TEST
        )

    def _draw_reranking(self) -> None:
        self._draw_reranked_list()
        self.visitor.redraw()
        name, reranker = self._reranker()
        curves = self.session.curves(name, reranker)
        # Laying out a figure takes longer than re-ranking every user, so it is done only when a
        # label changes. Otherwise the lines are moved.
        if self._drawn != (self.session, name):
            self._drawn, self._figure = (
                (self.session, name),
                figures.precision(curves, _CURVE_STYLE),
            )
            self._figure.draw_without_rendering()
            self._figure.set_layout_engine(None)
        axes = self._figure.axes[0]
        for line in axes.lines:
            line.set_ydata(curves.loc[curves["method"] == line.get_label(), "precision"])
        axes.set_ylim(top=max(axes.get_ylim()[1], 1.05 * curves["precision"].max()))
        self.curve.value = self._figure.png(150)
