"""Widgets that show a part of the state, and report only what a person does to them.

A click reaches the kernel late if a model is training, and it names only a widget and a position.
So no position in a widget ever changes its meaning: other choices get another widget.
"""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from poprec.explore.controls import Control, label
from poprec.explore.state import Value

WRAP = {"flex_flow": "row wrap"}


def reporting(widget: Any, report: Callable[[Any], None]) -> Any:
    """Call `report` with each value that the browser sends, and never for one set in Python.

    `observe` would miss a value that the kernel has meanwhile set itself.
    """
    receive = widget.set_state

    def set_state(sent: dict[str, Any]) -> None:
        receive(sent)
        if sent.keys() & {"value", "index"}:
            report(widget.value)

    widget.set_state = set_state
    return widget


class ControlBox(widgets.HBox):
    """A slider with a box for its exact value, or a menu.

    A slider's own readout takes typed text, but shows one value while another is in use.
    """

    def __init__(self, control: Control, owner: str, adjust: Callable[[Callable], None]) -> None:
        self.control, title = control, owner + label(control.name)
        self.typed = widgets.Text(continuous_update=False, layout={"width": "56px", "flex": "none"})
        if control.slides:
            last = len(control.stops) - 1
            self.stop = widgets.IntSlider(max=last, readout=False, description=title)
            super().__init__([self.stop, self.typed], layout=share(3, f"{15 + len(title)}ch"))
        else:
            options = [(control.shown(stop), index) for index, stop in enumerate(control.stops)]
            self.stop = widgets.Dropdown(options=options, description=title)
            super().__init__([self.stop], layout=share(2, "120px"))
        self.stop.layout = share()
        reporting(self.stop, lambda index: adjust(lambda: control.stops[index]))
        reporting(self.typed, lambda typed: adjust(lambda: control.parse(typed)))
        self.add_class(f"poprec-{control.name}")

    def show(self, value: Value) -> None:
        self.stop.value = self.control.nearest(value)
        self.typed.value = self.control.shown(value)


def button_for(selection: widgets.ValueWidget, text: str, use: Callable) -> Any:
    """A button that uses the selected value, and is disabled while there is none."""
    made = button(text, lambda: selection.value and use(selection.value))
    widgets.dlink((selection, "value"), (made, "disabled"), lambda value: value is None)
    return made


def button(text: str, pressed: Callable[[], Any], tooltip: str = "") -> widgets.Button:
    made = widgets.Button(description=text, tooltip=tooltip or text, layout=share(0, "fit-content"))
    made.on_click(lambda _: pressed())
    return made


def pane(name: str, width: float | None = None, least: int = 0) -> widgets.HTML:
    layout = {"margin": "0 4px"} | (share(width, f"min({least}px, 98%)") if width else {})
    return widgets.HTML(layout=layout).add_class(f"poprec-{name}")


def share(width: float = 1, least: str = "0") -> dict[str, str]:
    """The layout of a widget that takes this share of its row."""
    return {"flex": f"{width} 1 0", "min_width": least, "width": "auto"}
