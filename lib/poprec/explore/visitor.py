"""The "be the user" panel: rate a few items, get lists, and answer them."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import numpy as np

from poprec.explore import markup
from poprec.explore.session import LIST_LENGTH, Session
from poprec.models.base import Recommender
from poprec.models.refinement import Dialogue, fill_cells

_TITLES = {"rank": ("#", "{}", 24), "title": ("Title", "{}", 0)}
_MATCHES = 5


class Row(widgets.HBox):
    """An item's title and some buttons. Rows are reused, since widgets are slow to make."""

    def __init__(self, labels: list[str], width: int, pressed: Callable[[Any, int], None]) -> None:
        self.item: Any = None
        self.title = widgets.HTML(layout={"flex": "1 1 0", "min_width": "0"})
        size = {"width": f"{width}px", "height": "24px", "padding": "0"}
        self.buttons = [widgets.Button(description=label, layout=size) for label in labels]
        for index, button in enumerate(self.buttons):
            button.on_click(lambda _, index=index: pressed(self.item, index))
        super().__init__([self.title, *self.buttons], layout={"display": "none"})


class Visitor(widgets.VBox):
    def __init__(self, reranker: Callable[[], tuple[str, Recommender]]) -> None:
        self._reranker = reranker
        self.ratings: dict[Any, float] = {}
        self.dialogue: Dialogue | None = None
        self.search = widgets.Text(description="Search", placeholder="words from a title")
        self.search.observe(lambda _: self._show_matches(), "value")
        again = widgets.Button(description="Start again")
        again.on_click(lambda _: self.start(self.session))
        self.matches = [Row(["1"] * 5, 42, self._rate) for _ in range(_MATCHES)]
        self.offers = [
            Row(["Interested", "Not interested"], 110, self._answer) for _ in range(LIST_LENGTH)
        ]
        self.status, self.said = widgets.HTML(), markup.pane("said")
        self.svdpp, self.reranked = markup.pane("new-svdpp", 2), markup.pane("new-reranked", 2)
        self._heading = widgets.HTML()
        finder = [widgets.HBox([self.search, again]), *self.matches, self.status]
        offers = widgets.VBox([self._heading, *self.offers], layout={"flex": "4 1 0"})
        found = widgets.VBox(finder, layout={"flex": "1 1 0", "margin": "0 16px 0 0"})
        super().__init__(
            [
                widgets.HBox([found.add_class("poprec-matches"), self.said]),
                widgets.HBox([self.svdpp, self.reranked, offers.add_class("poprec-offers")]),
            ]
        )

    def start(self, session: Session) -> None:
        self.session, self.ratings, self.dialogue = session, {}, None
        scale = session.train.scale
        self._levels = np.unique(scale.from_stars([1, 2, 3, 4, 5]).clip(scale.low, scale.high))
        for row in self.matches:
            for index, button in enumerate(row.buttons):
                button.layout.display = "" if index < len(self._levels) else "none"
                button.description = f"{self._levels[min(index, len(self._levels) - 1)]:.3g}"
        self._show_matches()
        self.redraw()

    def redraw(self) -> None:
        train = self.session.train
        if self.dialogue is None:
            self.said.value = "<h4>Rate an item to get your lists.</h4>"
            self.svdpp.value = self.reranked.value = self._heading.value = ""
            self._fill(self.offers, [])
            return
        answers = self.dialogue.answers
        said = {item: f"{rating:g}" for item, rating in self.ratings.items()}
        said = dict(zip(answers["item"], answers["answer"], strict=True)) | said
        listed = (markup.text(f"{train.title_of(item)[0]}: {word}") for item, word in said.items())
        self.said.value = (
            f"<h4>You said</h4><div style='line-height:20px'>{'<br>'.join(listed)}</div>"
        )

        # SVD++ knows only ratings, so for it the answers stand in as estimated ones.
        estimates = fill_cells(train, answers).set_index("item")["estimate"]
        profile = estimates.clip(train.scale.low, train.scale.high).to_dict() | self.ratings
        models = [("SVD++", self.session.svdpp), self._reranker()]
        for pane, (name, model) in zip((self.svdpp, self.reranked), models, strict=True):
            lists = model.recommend_for(profile, LIST_LENGTH, details=True)
            pane.value = markup.table(name, lists, _TITLES)
        self._heading.value = "<h4>Item CF, refined by your answers</h4>"
        self._fill(self.offers, self.dialogue.show()["item"].tolist())

    def _show_matches(self) -> None:
        found = self.session.search(self.search.value, _MATCHES)
        self._fill(self.matches, found)
        self.status.value = "" if found else "No item in the training data has such a title."

    def _rate(self, item: Any, level: int) -> None:
        self.ratings[item] = float(self._levels[level])
        self.dialogue = self.dialogue or Dialogue(self.session.knn, ratings={}, n=LIST_LENGTH)
        self.dialogue.ratings = self.ratings
        self.redraw()

    def _answer(self, item: Any, button: int) -> None:
        if self.dialogue:
            self.dialogue.answer(**{("interested", "not_interested")[button]: item})
        self.redraw()

    def _fill(self, rows: list[Row], items: list[Any]) -> None:
        for row, item, title in zip(rows, items, self.session.train.title_of(items), strict=False):
            row.item = item
            row.title.value = f'<div class="one-line">{markup.text(title)}</div>'
        for index, row in enumerate(rows):
            row.layout.display = "" if index < len(items) else "none"
