"""The widgets that the panels are made of."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets

from chpce_lab.errors import LabError
from chpce_lab.explorer import markup


def box(children: Iterable[Any], kind: str, vertical: bool = False) -> Any:
    """Return widgets side by side, or one above the other, with a class of style.css."""
    return (widgets.VBox if vertical else widgets.HBox)(list(children)).add_class(kind)


def frame(*children: Any) -> Any:
    """Return the outermost box of a panel."""
    style = widgets.HTML(markup.STYLE, layout={"display": "none"})
    return box([style, *children], "chpce", vertical=True)


def clicks(clicked: Callable[[dict[str, Any]], None]) -> Any:
    """Return the hidden field of a frame that receives the messages of its links and markers."""
    field = widgets.Text(layout={"display": "none"}).add_class("chpce-clicks")
    # The time before the message makes a second click on the same thing a change too.
    field.observe(lambda change: clicked(json.loads(change["new"].partition(" ")[2])), "value")
    return field


def captioned(caption: str, widget: Any) -> Any:
    """Return a widget with a caption above it."""
    # A widget's own description would be read as a formula.
    text = widgets.HTML(markup.caption(caption), layout={"margin": "0 2px"})
    return box([text, widget], "chpce-field", vertical=True)


def button(text: str, action: Callable[[], object], **look: str) -> Any:
    """Return a button that calls `action`."""
    made = widgets.Button(description=text, layout={"width": "auto"}, **look)
    made.on_click(lambda _: action())
    return made


def set_visible(widget: Any, visible: bool) -> None:
    """Show or hide a widget."""
    widget.layout.display = None if visible else "none"


@contextmanager
def errors_in(pane: Any) -> Iterator[None]:
    """Replace the pane's content with any error, so that no outdated figure stays on show."""
    try:
        yield
    except LabError as error:
        pane.value = markup.paragraph(str(error), "warning")
    except Exception as error:
        pane.value = markup.paragraph(f"{type(error).__name__}: {error}", "warning")
        raise


class Choice:
    """A list with a caption. `changed` is called when the user chooses, and not by `offer`."""

    def __init__(self, caption: str, changed: Callable[[], None], widget: Any = None) -> None:
        self.widget = widget or widgets.Dropdown(layout={"width": "auto", "max_width": "420px"})
        self.widget.layout.min_width = "80px"
        self.box = captioned(caption, self.widget)
        self._offering = False
        self.widget.observe(lambda _: None if self._offering else changed(), "value")

    @property
    def value(self) -> Any:
        """The chosen value."""
        return self.widget.value

    def offer(self, options: Iterable[tuple[str, Any]], *preferred: Any) -> None:
        """Set the labels and values, and choose the first preferred one that is among them."""
        options = tuple(options)
        values = [value for _, value in options]
        self._offering = True
        try:
            with self.widget.hold_sync():
                if options != tuple(self.widget.options):
                    self.widget.options = options
                self.widget.value = next((v for v in (*preferred, *values) if v in values), None)
        finally:
            self._offering = False
        set_visible(self.box, bool(options))
